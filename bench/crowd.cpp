// Usage: crowd COLLECTOR AUTHORITY_DIR OWN_DIR SLOT.ad WORKSTATIONS SLOTS_EACH
// Many light workstations in one process. Each has a certificate and links of its own, and speaks the real protocols.
// Every slot has the ad in SLOT.ad. No program is run: a job whose Cmd is /bin/true ends at once, and any other lasts
// until it is told to leave.
//
// For each line on standard input it prints how many workstations the collector has, how many runs there are, and how
// many workstations' claims a schedd has confirmed on their present link. It ends with its input.
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <deque>

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "classad/codec.h"
#include "classad/parse.h"
#include "wire/claim.pb.h"
#include "wire/publisher.h"

namespace gleaner::bench {
namespace {

using classad::ClassAd;

struct Counts {
  std::size_t published = 0, running = 0, linked = 0;
};

class LightWorkstation {
 public:
  LightWorkstation(wire::Loop& loop, const wire::Credentials& credentials, const wire::Address& collector,
                   const std::shared_ptr<const ClassAd>& common, std::int64_t slots, Counts& counts)
      : loop_(loop),
        credentials_(credentials),
        counts_(counts),
        renewal_(loop),
        publisher_(loop, credentials, collector,
                   {.synchronised = [this] { counts_.published += std::exchange(published_, true) ? 0 : 1; },
                    .message = [this](const pb::FromCollector& message) { take_match(message.match()); }}) {
    const std::string& host = credentials.self().host;
    for (std::int64_t number = 1; number <= slots; ++number) {
      const std::string name = fmt::format("slot{}@{}", number, host);
      Slot& slot = slots_[name];
      slot.ad.chain_to(common);
      slot.ad.set("Name", name);
      slot.ad.set("Machine", host);
      slot.ad.set("SlotID", number);
      show(slot, "Unclaimed", "Idle");
    }
  }

 private:
  struct Slot {
    ClassAd ad;
    std::uint64_t claim = 0;
    std::optional<pb::Offer> unsent_offer;
    pb::RunId run;
    bool running = false;
    std::optional<pb::RunReport> unconfirmed_end;
  };

  void show(Slot& slot, const char* state, const char* activity) {
    slot.ad.set("State", state);
    slot.ad.set("Activity", activity);
    publisher_.publish(pb::AD_TYPE_MACHINE, *slot.ad.get_string("Name"), slot.ad);
  }

  void take_match(const pb::Match& match) {
    const auto found = slots_.find(match.slot());
    const auto demand = classad::decode(match.demand_ad());
    if (found == slots_.end() || !demand || match.count() == 0) return;
    pb::ToCollector reply;
    reply.mutable_answer()->set_match(match.id());
    reply.mutable_answer()->set_slot(match.slot());
    if (Slot& slot = found->second; slot.claim == 0) {
      slot.claim = random_id();
      slot.ad.set("RemoteUser", demand->get_string("User").value_or(""));
      show(slot, "Claimed", "Idle");
      pb::Offer& offer = slot.unsent_offer.emplace();
      offer.set_claim(slot.claim);
      offer.set_key(random_bytes(wire::kClaimKeyBytes));
      offer.set_match(match.id());
      offer.set_demand(match.demand());
      offer.set_slot_ad(classad::encode(slot.ad.flattened()));
      if (!schedd_) dial(*demand);
      if (schedd_->connected()) catch_up(slot);
      reply.mutable_answer()->set_claims(1);
    }
    publisher_.send(std::move(reply));
  }

  void dial(const ClassAd& demand) {
    schedd_.emplace(
        loop_, credentials_,
        wire::Uplink::Target{*wire::parse_address(*demand.get_string("ScheddAddress")), wire::Service::schedd,
                             *demand.get_string("ScheddName")},
        wire::Link::Handlers{
            .frame = [this](const wire::Frame& frame) { hear_schedd(frame); },
            .closed = [this](const Diagnostic&) { counts_.linked -= std::exchange(linked_, false) ? 1 : 0; },
            .opened = [this] { resume(); }});
  }

  void resume() {
    pb::FromWorkstation message;
    pb::Resume& resume = *message.mutable_resume();
    for (const auto& [name, slot] : slots_) {
      if (slot.claim == 0 || slot.unsent_offer) continue;
      resume.add_claims()->set_claim(slot.claim);
      *resume.mutable_claims()->rbegin()->mutable_run() = slot.run;
    }
    schedd_->send(message);
    for (auto& [name, slot] : slots_) catch_up(slot);
    renew();
  }

  void catch_up(Slot& slot) {
    pb::FromWorkstation message;
    if (slot.unconfirmed_end) *message.mutable_report() = *slot.unconfirmed_end;
    if (slot.unsent_offer) *message.mutable_offer() = *std::exchange(slot.unsent_offer, std::nullopt);
    if (message.body_case() != pb::FromWorkstation::BODY_NOT_SET) schedd_->send(message);
  }

  void renew() {
    pb::FromWorkstation message;
    message.mutable_renew()->set_stamp(BootClock::now().time_since_epoch().count());
    message.mutable_renew()->set_last_report(std::max<std::uint64_t>(last_report_, 1));
    schedd_->send(message);
    renewal_.after(60s, [this] { renew(); });
  }

  void hear_schedd(const wire::Frame& frame) {
    pb::ToWorkstation message;
    if (!frame.parse(message)) return;
    if (message.has_confirmed()) counts_.linked += std::exchange(linked_, true) ? 0 : 1;
    for (auto& [name, slot] : slots_) {
      if (slot.claim == 0) continue;
      if (slot.claim == message.start().claim() && !slot.running) start(slot, message.start());
      if (slot.claim == message.order().claim() && slot.running) end(slot, pb::RunEnd::EVICTED);
      if (slot.claim == message.release()) release(slot);
    }
  }

  pb::RunReport report(const Slot& slot, pb::Report event) {
    pb::FromWorkstation message;
    pb::RunReport& report = *message.mutable_report();
    report.set_claim(slot.claim);
    *report.mutable_run() = slot.run;
    report.set_sequence(++last_report_);
    *report.mutable_report() = std::move(event);
    schedd_->send(message);
    return report;
  }

  void start(Slot& slot, const pb::Start& start) {
    slot.run = start.run();
    slot.running = true;
    slot.unconfirmed_end.reset();
    ++counts_.running;
    show(slot, "Claimed", "Busy");
    pb::Report executing;
    executing.mutable_executing();
    report(slot, std::move(executing));
    if (start.job_ad().find("Cmd = \"/bin/true\"") != std::string::npos) end(slot, pb::RunEnd::EXITED);
  }

  void end(Slot& slot, pb::RunEnd::Kind kind) {
    slot.running = false;
    --counts_.running;
    pb::Report last;
    last.mutable_end()->set_kind(kind);
    last.mutable_end()->set_exited(kind == pb::RunEnd::EXITED);
    slot.unconfirmed_end = report(slot, std::move(last));
  }

  void release(Slot& slot) {
    counts_.running -= slot.running ? 1 : 0;
    slot = {.ad = std::move(slot.ad)};
    slot.ad.erase("RemoteUser");
    show(slot, "Unclaimed", "Idle");
  }

  wire::Loop& loop_;
  wire::Credentials credentials_;
  Counts& counts_;
  std::map<std::string, Slot> slots_;
  bool published_ = false, linked_ = false;
  std::uint64_t last_report_ = 0;
  wire::Timer renewal_;
  wire::Publisher publisher_;
  std::optional<wire::Uplink> schedd_;
};

Status run_crowd(const std::vector<std::string>& words) {
  const auto workstations = words.size() == 6 ? parse_int(words[4]) : std::nullopt;
  const auto slots = words.size() == 6 ? parse_int(words[5]) : std::nullopt;
  if (!workstations || !slots) {
    return Diagnostic{"usage: crowd COLLECTOR AUTHORITY_DIR OWN_DIR SLOT.ad WORKSTATIONS SLOTS_EACH"};
  }
  TRY_ASSIGN(const wire::Address collector, wire::parse_address(words[0]));
  TRY_ASSIGN(const std::string text, read_file(words[3]));
  const auto ads = classad::parse_ads(text);
  if (!ads || ads->empty()) return Diagnostic{.cause = "this holds no ad", .file = words[3]};
  const auto common = std::make_shared<const ClassAd>(ads->front());

  std::vector<wire::Credentials> hosts;
  for (std::int64_t number = 1; number <= *workstations; ++number) {
    const std::string name = fmt::format("light{}", number);
    TRY(wire::issue_credentials(words[1], name, {wire::Role::workstation}, join_path(words[2], name)));
    TRY_ASSIGN(wire::Credentials credentials, wire::Credentials::load(join_path(words[2], name)));
    hosts.push_back(std::move(credentials));
  }
  wire::Loop loop;
  Counts counts;
  std::deque<LightWorkstation> crowd;
  for (const wire::Credentials& host : hosts) crowd.emplace_back(loop, host, collector, common, *slots, counts);
  wire::Watch input(loop, STDIN_FILENO);
  input.whenever_readable([&] {
    std::array<char, 256> line{};
    if (::read(STDIN_FILENO, line.data(), line.size()) <= 0) return loop.stop();
    (void)write_all(STDOUT_FILENO, fmt::format("{} {} {}\n", counts.published, counts.running, counts.linked));
  });
  loop.run();
  return {};
}

}  // namespace
}  // namespace gleaner::bench

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  const gleaner::Status status = gleaner::bench::run_crowd({argv + 1, argv + argc});
  if (!status) fmt::print(stderr, "crowd: {}\n", render(status.error()));
  return status ? 0 : 1;
}
