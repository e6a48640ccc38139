// This host's certificate, and the hosts that it dials.
#include <fmt/core.h>

#include <future>

#include "base/text.h"
#include "classad/codec.h"
#include "job/attributes.h"
#include "master/doctor/checks.h"
#include "wire/blocking_link.h"
#include "wire/collector.pb.h"
#include "wire/membership.h"
#include "wire/sockets.h"

namespace gleaner::doctor {
namespace {

constexpr Duration kTimeToConnect = 5s, kTimeToAnswer = 10s;
constexpr std::size_t kMostSubmitHosts = 100;
constexpr std::int64_t kDay = 86400;
constexpr const char* kJoinAgain = "run `gleaner hosts token` on the manager, and the line that it prints here";

// `knob` holds the address, on the host that `whose` names.
Result<Fd> dial(const wire::Address& address, wire::Service service, std::string_view knob, std::string_view whose) {
  Result<Fd> socket = wire::connect_tcp(address, {service}, BootClock::now() + kTimeToConnect);
  if (socket) return socket;
  std::string remedy = fmt::format("see that this host's network is up, and that {} {} is right", whose, knob);
  if (socket.error().code == ECONNREFUSED) {
    remedy = fmt::format("run `gleaner start` there, and see that {} {} is right", whose, knob);
  } else if (socket.error().code == ETIMEDOUT || socket.error().code == EHOSTUNREACH) {
    remedy =
        fmt::format("see that it is on, that every firewall lets TCP port {} through to it, and that {} {} is right",
                    address.port, whose, knob);
  }
  return Diagnostic{socket.error().cause, std::move(remedy)};
}

Result<std::vector<classad::ClassAd>> query_ads(wire::BlockingLink& link, pb::AdType type, std::string constraint,
                                                std::size_t limit) {
  pb::ToCollector request;
  request.mutable_query()->set_type(type);
  request.mutable_query()->set_constraint(std::move(constraint));
  request.mutable_query()->set_limit(limit);
  TRY(link.send(wire::make_frame(request)));
  std::vector<classad::ClassAd> ads;
  for (pb::FromCollector reply; !reply.ads().last();) {
    TRY_ASSIGN(const wire::Frame frame, link.receive());
    if (frame.channel == wire::Channel::enrolment) continue;  // That news is for the daemons to keep.
    TRY(frame.parse(reply));
    for (const std::string& text : reply.ads().ads()) {
      if (auto ad = classad::decode(text)) ads.push_back(std::move(*ad));
    }
  }
  return ads;
}

Status consult_collector(Fd socket, Patient& patient) {
  wire::BlockingLink link(wire::host_client_stream(std::move(socket), *patient.credentials, wire::Role::manager),
                          kTimeToAnswer);
  TRY_ASSIGN(const std::vector<classad::ClassAd> collectors, query_ads(link, pb::AD_TYPE_COLLECTOR, "", 1));
  if (!collectors.empty()) patient.manager_name = collectors[0].get_string(job::attr::kName).value_or("");
  TRY_ASSIGN(patient.submit_hosts, query_ads(link, pb::AD_TYPE_SCHEDULER, "", kMostSubmitHosts));
  const std::string own = fmt::format("Machine == \"{}\"", patient.credentials->self().host);
  TRY_ASSIGN(std::vector<classad::ClassAd> slots, query_ads(link, pb::AD_TYPE_MACHINE, own, 1));
  if (!slots.empty()) patient.slot = std::move(slots[0]);
  return {};
}

// No handshake: a schedd would take it for this workstation's new link, and drop the startd's.
Status knock_at_submit_host(const std::string& address) {
  TRY_ASSIGN(const wire::Address parsed, wire::parse_address(address));
  TRY(dial(parsed, wire::Service::schedd, "SUBMIT_ADDRESS", "its"));
  return {};
}

}  // namespace

void check_certificate(Patient& patient, Report& report) {
  Result<wire::Credentials> credentials = wire::Credentials::load(patient.config.text("CREDENTIALS_DIR"));
  if (!credentials) {
    if (credentials.error().code == EACCES) return report.skip("certificate", kNeedsRoot);
    return report.fail("certificate", {credentials.error().cause, kJoinAgain, credentials.error().file});
  }
  patient.credentials = std::move(*credentials);
  const wire::Peer& self = patient.credentials->self();
  std::vector<wire::Role> lacking;
  if (patient.manager && !self.has(wire::Role::manager)) lacking.push_back(wire::Role::manager);
  if (patient.submit_host && !self.has(wire::Role::submit)) lacking.push_back(wire::Role::submit);
  if (patient.workstation && !self.has(wire::Role::workstation)) lacking.push_back(wire::Role::workstation);
  // In a pool on one machine, each startd has a certificate of its own.
  if (!patient.config.scope().local_name.empty())
    std::erase_if(lacking, [](auto role) { return role != wire::Role::workstation; });

  const std::int64_t left = self.expires - Now::read().wall;
  if (patient.credentials->membership().is_revoked(self)) {
    report.fail("certificate", wire::own_revocation());
  } else if (!lacking.empty()) {
    report.fail("certificate", {fmt::format("DAEMON_LIST needs a role that {} lacks: {}", self.host,
                                            join(wire::role_names(lacking), ", ")),
                                "join again with a token that grants it, or take the daemon out of DAEMON_LIST"});
  } else if (left < 0) {
    report.warn("certificate", {fmt::format("by this host's clock, it ended {} days ago", -left / kDay),
                                "it renews itself once the daemons reach the manager, whose clock alone counts"});
  } else {
    Report::pass("certificate", fmt::format("{} ({}), for {} more days", self.host,
                                            join(wire::role_names(self.roles), ", "), left / kDay));
  }
}

void check_manager(Patient& patient, Report& report) {
  const Result<wire::Address> address = wire::parse_address(patient.config.text("COLLECTOR_HOST"));
  if (!address) {
    return report.fail("manager",
                       patient.config.problem("COLLECTOR_HOST", address.error().cause, address.error().remedy));
  }
  Result<Fd> socket = dial(*address, wire::Service::collector, "COLLECTOR_HOST", "this host's");
  if (!socket) return report.fail("manager", socket.error());
  if (!patient.credentials) {
    return report.skip("manager", address->text() + " takes connections, but the rest needs this host's certificate");
  }
  const Status consulted = consult_collector(std::move(*socket), patient);
  if (consulted) return Report::pass("manager", address->text() + " answers, and accepts this host");
  Diagnostic problem = consulted.error();
  problem.cause = fmt::format("at {}, {}", address->text(), problem.cause);
  if (problem.remedy.empty()) {
    problem.remedy = fmt::format("run `gleaner doctor` there; if its pool was made anew, {}", kJoinAgain);
  }
  report.fail("manager", problem);
}

void check_submit_hosts(const Patient& patient, Report& report) {
  struct Knock {
    std::string name, address;
    std::future<Status> outcome;
  };
  std::vector<Knock> knocks;
  for (const classad::ClassAd& ad : patient.submit_hosts) {
    const std::string name = ad.get_string(job::attr::kName).value_or("");
    // The manager may have an address on each of several networks, and each host uses its own way there.
    const std::string address = name == patient.manager_name ? patient.config.text("COLLECTOR_HOST")
                                                             : ad.get_string(job::attr::kMyAddress).value_or("");
    if (!patient.workstation && name != patient.credentials->self().host) continue;
    knocks.push_back({name, address, std::async(std::launch::async, knock_at_submit_host, address)});
  }
  for (Knock& knock : knocks) {
    const Status outcome = knock.outcome.get();
    if (outcome) {
      Report::pass("submit host", fmt::format("{} takes connections at {}", knock.name, knock.address));
    } else {
      report.fail("submit host", {fmt::format("{}: {}", knock.name, outcome.error().cause), outcome.error().remedy});
    }
  }
}

}  // namespace gleaner::doctor
