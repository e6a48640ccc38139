#include "master/gateway.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "classad/print.h"
#include "job/attributes.h"
#include "master/supervisor.h"
#include "wire/collector.pb.h"
#include "wire/connection.h"
#include "wire/convert.h"
#include "wire/link.h"
#include "wire/master.pb.h"
#include "wire/privileges.h"
#include "wire/sockets.h"

namespace gleaner::master {
namespace {

struct Standing {
  wire::Credentials credentials;
  wire::Address manager;
};

Result<Standing> own_standing() {
  TRY_ASSIGN(const config::Config config, config::load(kMasterScope));
  TRY_ASSIGN(wire::Credentials credentials, wire::Credentials::load(config.text("CREDENTIALS_DIR")));
  TRY(wire::give_up_root(config));
  TRY_ASSIGN(wire::Address manager, wire::parse_address(config.text("COLLECTOR_HOST")));
  return Standing{std::move(credentials), std::move(manager)};
}

// The collector would believe anything that this host's certificate says, so the request is made anew.
Result<pb::ToCollector> question_in(const wire::Frame& frame) {
  pb::ToCollector asked, question;
  if (frame.channel == wire::Channel::main) TRY(frame.parse(asked));
  if (asked.has_query()) {
    *question.mutable_query() = asked.query();
  } else if (asked.has_subscribe() && std::ranges::equal(asked.subscribe().types(), std::array{pb::AD_TYPE_MACHINE})) {
    question.mutable_subscribe()->add_types(pb::AD_TYPE_MACHINE);
  } else if (asked.has_reschedule()) {
    question.set_reschedule(true);
  } else {
    return Diagnostic{.cause = "from this host the pool can only be read",
                      .remedy = "run the command on the pool's manager",
                      .code = EPERM};
  }
  return question;
}

class Gateway {
 public:
  explicit Gateway(Result<Standing> standing)
      : standing_(std::move(standing)),
        tool_(loop_, wire::local_stream(Fd(STDIN_FILENO)),
              {.frame = [this](const wire::Frame& frame) { check(tool_said(frame)); },
               .closed = [this](const Diagnostic&) { loop_.stop(); },
               .drained = [this] { pace(); }}) {}

  void run() { loop_.run(); }

 private:
  enum class Stage : std::uint8_t { unasked, looking_up, dialling, to_collector, to_schedd };

  void check(const Status& status) {
    if (status) return;
    tool_.refuse(status.error());
    loop_.stop();
  }

  Status tool_said(const wire::Frame& frame) {
    if (stage_ == Stage::unasked) return begin(frame);
    if (stage_ == Stage::to_schedd) {
      daemon_->send(frame);  // The schedd lets no other host change anything.
    } else {
      TRY_ASSIGN(const pb::ToCollector question, question_in(frame));
      daemon_->send(question, frame.id);
    }
    pace();
    return {};
  }

  Status begin(const wire::Frame& frame) {
    pb::Reach reach;
    TRY(frame.parse(reach));
    TRY(standing_);
    submit_host_ = lower(reach.submit_host());
    const wire::Peer& self = standing_->credentials.self();
    if (!submit_host_.empty() && !self.has(wire::Role::submit) && !self.has(wire::Role::manager)) {
      return Diagnostic{"a workstation may not read the pool's queues", "run the command on a submit host"};
    }
    stage_ = submit_host_.empty() ? Stage::dialling : Stage::looking_up;
    tool_.pause();
    return dial("the pool's manager", standing_->manager, wire::Service::collector, "");
  }

  Status dial(const std::string& whom, const wire::Address& address, wire::Service service, const std::string& name) {
    const auto lost = [place = fmt::format("{} at {}", whom, address.text())](const Diagnostic& why) {
      return Diagnostic{fmt::format("no link to {}: {}", place, why.cause),
                        why.remedy.empty() ? "`gleaner doctor` checks this host's links" : why.remedy};
    };
    daemon_.reset();
    Result<Fd> socket = wire::connect_tcp(address, {service}, BootClock::now() + wire::Patience().for_connecting());
    if (!socket) return lost(socket.error());
    const wire::Role role = service == wire::Service::collector ? wire::Role::manager : wire::Role::submit;
    daemon_.emplace(loop_, wire::host_client_stream(std::move(*socket), standing_->credentials, role, name),
                    wire::Link::Handlers{.frame = [this](const wire::Frame& frame) { check(daemon_said(frame)); },
                                         .closed = [this, lost](const Diagnostic& why) { check(lost(why)); },
                                         .opened = [this] { opened(); },
                                         .drained = [this] { pace(); }},
                    wire::Link::Pings::yes);
    return {};
  }

  void opened() {
    if (stage_ == Stage::looking_up) {
      pb::ToCollector request;
      request.mutable_query()->set_type(pb::AD_TYPE_SCHEDULER);
      request.mutable_query()->set_constraint("Name == " + classad::quote(submit_host_));
      return daemon_->send(request);
    }
    stage_ = submit_host_.empty() ? Stage::to_collector : Stage::to_schedd;
    tool_.send(wire::Frame());
    pace();
  }

  Status daemon_said(const wire::Frame& frame) {
    if (frame.channel == wire::Channel::enrolment) return {};  // This host's daemons hear that for themselves.
    if (stage_ == Stage::looking_up) return dial_schedd(frame);
    tool_.send(frame);
    pace();
    return {};
  }

  // The address is the collector's word, never the tool's.
  Status dial_schedd(const wire::Frame& frame) {
    pb::FromCollector reply;
    TRY(frame.parse(reply));
    if (reply.ads().ads().empty()) {
      if (!reply.ads().last()) return {};
      return Diagnostic{fmt::format("no submit host named {} is in the pool", printable(submit_host_)),
                        "`condor_status -schedd` lists those that are"};
    }
    TRY_ASSIGN(const classad::ClassAd ad, wire::decode_ad(reply.ads().ads(0)));
    TRY_ASSIGN(wire::Address address, wire::parse_address(ad.get_string(job::attr::kMyAddress).value_or("")));
    if (daemon_->peer().host == submit_host_) address = standing_->manager;  // It can advertise only one of several.
    stage_ = Stage::dialling;
    return dial(submit_host_, address, wire::Service::queue, submit_host_);
  }

  void pace() {
    if (stage_ != Stage::to_collector && stage_ != Stage::to_schedd) return;
    daemon_->congested() ? tool_.pause() : tool_.resume();
    tool_.congested() ? daemon_->pause() : daemon_->resume();
  }

  Result<Standing> standing_;
  wire::Loop loop_;
  wire::Link tool_;
  std::optional<wire::Link> daemon_;
  Stage stage_ = Stage::unasked;
  std::string submit_host_;
};

void turn_away(wire::StreamPtr stream, const Diagnostic& problem) {
  wire::Connection connection(std::move(stream));
  connection.queue(wire::failure_frame(problem));
  (void)connection.flush();
}

}  // namespace

Gateways::Gateways(wire::Loop& loop, Fd listener) : listener_(std::move(listener)), watch_(loop, listener_.get()) {
  watch_.whenever_readable([this] { accept(); });
}

void Gateways::accept() {
  std::optional<Fd> socket = wire::accept_connection(listener_.get());
  if (!socket) return;
  wire::StreamPtr stream = wire::local_stream(std::move(*socket));
  if (!stream->handshake()) return;
  const uid_t user = stream->peer().uid.value();
  if (running_.size() >= kMaxGateways ||
      static_cast<std::size_t>(std::ranges::count(running_, user, &Running::user)) >= kMaxGatewaysPerUser) {
    return turn_away(std::move(stream), {"too many commands on this host are reading from other hosts",
                                         "try again when some have finished"});
  }
  Result<Child> process = spawn({.argv = {"gleanerd", "gateway"},
                                 .program = join_path(program_dir(), "gleanerd"),
                                 .fds = {{STDIN_FILENO, stream->fd()}},
                                 .parent_death_signal = SIGKILL});
  if (!process) return turn_away(std::move(stream), process.error());
  running_.push_back({user, std::move(*process)});
}

bool Gateways::reap(pid_t pid) {
  return running_.remove_if([pid](const Running& each) { return each.process.pid() == pid; }) > 0;
}

int run_gateway() {
  (void)std::signal(SIGPIPE, SIG_IGN);
  Gateway(own_standing()).run();
  return 0;
}

}  // namespace gleaner::master
