#include "negotiator/daemon.h"

#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "base/version.h"
#include "job/attributes.h"
#include "negotiator/accounts.h"
#include "negotiator/bulletin.h"
#include "negotiator/desk.h"
#include "negotiator/negotiation.h"
#include "negotiator/state_folder.h"
#include "wire/privileges.h"
#include "wire/publisher.h"

namespace gleaner::negotiator {
namespace {

namespace attr = job::attr;

// What people read lags a change by the first, or by fifty times what it takes to work out. As priorities drift it is
// renewed after the second, or sooner with a short half-life.
constexpr Duration kShortestBulletinGap = 200ms, kLongestBulletinGap = 30s;
constexpr int kRestPerBulletin = 50, kBulletinsPerHalfLife = 200;
constexpr Duration kShortestSavingGap = 5s;

void log_edit(const pb::EditAccount& edit, uid_t caller) {
  log::info("uid {} changed an account: {} {} {}", caller, lower(pb::EditAccount::Action_Name(edit.action())),
            printable(edit.submitter()), edit.value());
}

class Negotiator {
 public:
  Negotiator(wire::Daemon& daemon, wire::Address collector, Settings settings, StateFolder folder, uid_t starter)
      : daemon_(daemon),
        starter_(starter),
        folder_(std::move(folder)),
        host_(daemon.host()),
        slot_constraint_(settings.slot_constraint),
        negotiation_(random_id(), std::move(settings)),
        pass_(daemon.loop(), [this] { negotiate(); }),
        wake_(daemon.loop()),
        bulletin_timer_(daemon.loop()),
        desk_(daemon.loop(), [this](const pb::ToNegotiator& request, uid_t caller) { return answer(request, caller); }),
        publisher_(daemon.loop(), daemon.credentials(), std::move(collector),
                   {.connected = [this] { start_over(); },
                    .synchronised = [] {},
                    .message = [this](const pb::FromCollector& message) { receive(message); }}) {
    ad_.set(attr::kMachine, host_);
    ad_.set(attr::kCondorVersion, condor_version_line());
    ad_.set(attr::kCondorPlatform, condor_platform_line());
    ad_.set("DaemonStartTime", Now::read().wall);
  }

  void configure(Settings settings) {
    const bool other_slots = std::exchange(slot_constraint_, settings.slot_constraint) != settings.slot_constraint;
    matchmaker().configure(std::move(settings));
    if (other_slots) start_over();
    pass_.request();
  }

  Status restore() {
    pb::StoredUsage stored;
    TRY(folder_.load("usage", kUsageFormat, stored));
    restore_usage(stored, matchmaker().shares().usage(), matchmaker().holdings(), Now::read());
    saved_hosts_ = matchmaker().holdings().hosts();
    saved_holdings_ = matchmaker().holdings().version();
    pb::StoredReservations reservations;
    TRY(folder_.load("reservations", kReservationsFormat, reservations));
    matchmaker().reservations().set_calendar(Calendar(reservations));
    return {};
  }

  // A full disk must not stop the pool, so a failure is only logged.
  void save_if_changed() {
    if (!has_unsaved_usage()) return;
    const Status saved = save();
    if (!saved && health_) log::error("cannot store usage, and will keep trying: {}", one_line(saved.error()));
    health_ = saved;
  }

  Desk& desk() { return desk_; }

 private:
  Matchmaker& matchmaker() { return negotiation_.matchmaker(); }

  Result<pb::FromNegotiator> answer(const pb::ToNegotiator& request, uid_t caller) {
    if (!wire::administrators(daemon_.config(), starter_).contains(caller)) {
      return Diagnostic{"only the pool's administrators may do that", "run it as root or a user in QUEUE_SUPER_USERS",
                        "", 0, EPERM};
    }
    pb::FromNegotiator reply;
    switch (request.body_case()) {
      case pb::ToNegotiator::kEditAccount:
        TRY(edit(request.edit_account()));
        log_edit(request.edit_account(), caller);
        reply.set_done(true);
        return reply;
      case pb::ToNegotiator::kReserve: {
        TRY_ASSIGN(*reply.mutable_reservations(), reserve(request.reserve()));
        return reply;
      }
      default:
        return Diagnostic{"this negotiator doesn't know that request", "upgrade the pool's manager"};
    }
  }

  Status edit(const pb::EditAccount& request) {
    Usage& usage = matchmaker().shares().usage();
    usage.advance(Now::read());
    Usage before = usage;
    TRY(edit_account(request, matchmaker().shares()));
    if (const Status saved = save(); !saved) {
      usage = std::move(before);
      return saved;
    }
    matchmaker().reconsider_all();
    pass_.request();
    post_bulletin();
    return {};
  }

  Result<pb::Reservations> reserve(const pb::Reserve& request) {
    Reservations& reservations = matchmaker().reservations();
    const UnixTime now = Now::read().wall;
    if (!request.has_add() && !request.has_cancel()) return reservations.listed(now);
    Calendar calendar = reservations.calendar();
    TRY(request.has_add() ? calendar.add(request.add(), now) : calendar.cancel(request.cancel(), now));
    TRY(folder_.save("reservations", kReservationsFormat, calendar.stored()));
    const std::string& name = request.has_add() ? request.add().name() : request.cancel();
    log::info("the reservation {} is {}", printable(name), request.has_add() ? "made" : "cancelled");
    reservations.set_calendar(std::move(calendar));
    negotiate();  // So that the answer says where its room is.
    return reservations.listed(now, name);
  }

  bool has_unsaved_usage() {
    const Holdings& holdings = matchmaker().holdings();
    return !holdings.claims().empty() || holdings.version() != saved_holdings_;
  }

  Status save() {
    const Now now = Now::read();
    const Holdings& holdings = matchmaker().holdings();
    matchmaker().shares().usage().advance(now);
    next_saving_ = now.boot + kShortestSavingGap;
    saved_hosts_ = holdings.hosts();
    TRY(folder_.save("usage", kUsageFormat, stored_usage(matchmaker().shares().usage(), holdings, now.wall)));
    saved_holdings_ = holdings.version();
    return {};
  }

  void post_bulletin() {
    const Now start = Now::read();
    publisher_.update(bulletin_.compose(matchmaker(), start));
    const Time end = BootClock::now();
    next_bulletin_ = end + std::max(kShortestBulletinGap, kRestPerBulletin * (end - start.boot));
    // The next negotiator must know whom to wait for.
    if (end >= next_saving_ || saved_hosts_ != matchmaker().holdings().hosts()) save_if_changed();

    const Usage& usage = matchmaker().shares().usage();
    Time next = end + std::clamp<Duration>(usage.half_life() / kBulletinsPerHalfLife, 1s, kLongestBulletinGap);
    if (matchmaker().holdings().version() != saved_holdings_) next = std::min(next, next_saving_);
    if (!usage.empty()) post_bulletin_at(next);
  }

  void post_bulletin_at(Time when) {
    bulletin_timer_.at(std::max(when, next_bulletin_), [this] { post_bulletin(); });
  }

  void start_over() {
    negotiation_.start_over(random_id(), BootClock::now());
    pb::ToCollector request = Negotiation::subscription();
    request.mutable_subscribe()->set_machine_constraint(slot_constraint_);
    publisher_.send(std::move(request));
  }

  void receive(const pb::FromCollector& message) {
    negotiation_.receive(message, BootClock::now());
    pass_.request();
  }

  void negotiate() {
    const Now start = Now::read();
    std::optional<Negotiation::Step> step = negotiation_.negotiate(start);
    if (!step) return;
    if (step->full) record_cycle(step->pass, start);
    if (step->significant) {
      ad_.set("SignificantAttributes", *step->significant);
      publisher_.publish(pb::AD_TYPE_NEGOTIATOR, host_, ad_);
    }
    publisher_.update(std::move(step->ads));
    for (pb::ToCollector& match : step->matches) publisher_.send(std::move(match));
    for (const Match& match : step->pass.matches) {
      log::debug("matched {} jobs of {} to {}", match.count, printable(match.demand), printable(match.slot));
    }
    for (const auto& [demand, jobs, why] : step->pass.unmatched) {
      log::debug(
          "{} jobs of {} wait; slots: {} taken, {} refused them lately, {} rejected by the job, "
          "{} reject the job, {} too small, {} suitable but used up",
          jobs, printable(demand), why.taken, why.refused_lately, why.rejected_by_job, why.rejected_by_machine,
          why.too_small, why.suitable);
    }
    if (step->full) {
      post_bulletin();
    } else {
      post_bulletin_at(start.boot);
    }
    wake_.cancel();
    if (const auto next = matchmaker().next_wake()) wake_.at(*next, [this] { negotiate(); });
  }

  // Only a full pass is a cycle in HTCondor's sense. The others look at a few changes each.
  void record_cycle(const Pass& pass, Now start) {
    const Now end = Now::read();
    const Totals totals = matchmaker().totals();
    std::int64_t matched = 0;
    for (const Match& match : pass.matches) matched += match.count;
    ad_.set("LastNegotiationCycleTime0", start.wall);
    ad_.set("LastNegotiationCycleEnd0", end.wall);
    ad_.set("LastNegotiationCycleDuration0", std::chrono::duration<double>(end.boot - start.boot).count());
    ad_.set("LastNegotiationCycleTotalSlots0", totals.slots);
    ad_.set("LastNegotiationCycleNumIdleJobs0", totals.idle_jobs);
    ad_.set("LastNegotiationCycleActiveSubmitterCount0", totals.submitters);
    ad_.set("LastNegotiationCycleMatches0", matched);
    ad_.set("LastNegotiationCycleRejections0", pass.unmatched.size());
  }

  wire::Daemon& daemon_;
  uid_t starter_;
  StateFolder folder_;
  std::string host_, slot_constraint_;
  Negotiation negotiation_;
  classad::ClassAd ad_;
  wire::Soon pass_;
  wire::Timer wake_, bulletin_timer_;
  Bulletin bulletin_;
  Time next_bulletin_, next_saving_;  // No sooner than these.
  std::set<std::string> saved_hosts_;
  std::uint64_t saved_holdings_ = 0;
  Status health_;
  Desk desk_;
  wire::Publisher publisher_;
};

Status serve(wire::Daemon& daemon) {
  const uid_t starter = ::geteuid();
  TRY_ASSIGN(StateFolder folder, StateFolder::open(daemon.config()));
  TRY(daemon.give_up_root(folder.descriptor()));
  TRY_ASSIGN(wire::Address collector, daemon.collector_address());
  TRY_ASSIGN(Settings settings, Settings::from(daemon.config()));

  Negotiator negotiator(daemon, std::move(collector), std::move(settings), std::move(folder), starter);
  TRY(negotiator.restore());
  daemon.on_reconfigure([&] {
    const Result<Settings> changed = Settings::from(daemon.config());
    if (changed) return negotiator.configure(*changed);
    log::error("{}", render(changed.error()));
  });
  daemon.serve([&](wire::StreamPtr stream) { negotiator.desk().accept(std::move(stream)); });
  daemon.ready();
  daemon.loop().run();
  negotiator.save_if_changed();
  return {};
}

}  // namespace

int run(wire::Daemon& daemon) {
  const Status status = serve(daemon);
  return status ? 0 : wire::Daemon::refuse_to_run(status.error());
}

}  // namespace gleaner::negotiator
