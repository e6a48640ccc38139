#include "negotiator/daemon.h"

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "base/version.h"
#include "job/attributes.h"
#include "negotiator/matchmaker.h"
#include "wire/convert.h"
#include "wire/publisher.h"

namespace gleaner::negotiator {
namespace {

namespace attr = job::attr;

Result<Ranks> read_ranks(const config::Config& config) {
  Ranks ranks;
  TRY_ASSIGN(ranks.pre_job, config.expression("NEGOTIATOR_PRE_JOB_RANK"));
  TRY_ASSIGN(ranks.post_job, config.expression("NEGOTIATOR_POST_JOB_RANK"));
  TRY_ASSIGN(ranks.may_displace, config.boolean("NEGOTIATOR_CONSIDER_PREEMPTION"));
  return ranks;
}

class Negotiator {
 public:
  Negotiator(wire::Daemon& daemon, wire::Address collector, Ranks ranks)
      : host_(daemon.host()),
        ranks_(std::move(ranks)),
        pass_(daemon.loop(), [this] { negotiate(); }),
        wake_(daemon.loop()),
        publisher_(daemon.loop(), daemon.credentials(), std::move(collector),
                   {.connected = [this] { start_over(); },
                    .synchronised = [] {},
                    .message = [this](const pb::FromCollector& message) { receive(message); }}) {
    ad_.set(attr::kMachine, host_);
    ad_.set(attr::kCondorVersion, condor_version_line());
    ad_.set(attr::kCondorPlatform, condor_platform_line());
    ad_.set("DaemonStartTime", Now::read().wall);
  }

  void set_ranks(Ranks ranks) {
    ranks_ = std::move(ranks);
    matchmaker_.set_ranks(ranks_);
    pass_.request();
  }

 private:
  // Changes and answers may have been missed, so nothing learned on an earlier link can be trusted.
  void start_over() {
    matchmaker_ = Matchmaker(random_id());
    matchmaker_.set_ranks(ranks_);
    synchronised_ = false;
    pb::ToCollector request;
    request.mutable_subscribe()->add_types(pb::AD_TYPE_MACHINE);
    request.mutable_subscribe()->add_types(pb::AD_TYPE_DEMAND);
    publisher_.send(std::move(request));
  }

  void receive(const pb::FromCollector& message) {
    if (message.has_changes()) {
      for (const pb::AdChange& change : message.changes().changes()) apply(change);
      if (message.changes().synchronised()) synchronised_ = full_pass_ = true;
    } else if (message.has_answer()) {
      const pb::Answer& answer = message.answer();
      if (answer.from_schedd()) {
        matchmaker_.schedd_answered(MatchId{answer.match()}, answer.demand(), answer.claims() > 0, BootClock::now());
      } else {
        matchmaker_.startd_answered(MatchId{answer.match()}, answer.slot(), answer.claims(), BootClock::now());
      }
    } else if (message.reschedule()) {
      full_pass_ = true;
    }
    pass_.request();
  }

  void apply(const pb::AdChange& change) {
    const bool is_slot = change.type() == pb::AD_TYPE_MACHINE;
    Result<classad::ClassAd> attributes = wire::decode_ad(change.attributes());
    if (!attributes) log::warning("ignoring the ad {}: {}", printable(change.name()), attributes.error().cause);
    if (!attributes || change.kind() == pb::AdChange::REMOVE) {
      is_slot ? matchmaker_.remove_slot(change.name()) : matchmaker_.remove_demand(change.name());
      return;
    }
    AdChange decoded{change.kind() == pb::AdChange::REPLACE, std::move(*attributes), {}};
    decoded.erased.assign(change.erased().begin(), change.erased().end());
    is_slot ? matchmaker_.change_slot(change.name(), std::move(decoded))
            : matchmaker_.change_demand(change.name(), std::move(decoded));
  }

  void negotiate() {
    if (!synchronised_) return;
    const bool full = std::exchange(full_pass_, false);
    const Now start = Now::read();
    if (full) matchmaker_.reconsider_all();
    const Pass pass = matchmaker_.negotiate(start);
    if (full) record_cycle(pass, start);
    if (full || published_significance_ != matchmaker_.significance_version()) {
      published_significance_ = matchmaker_.significance_version();
      ad_.set("SignificantAttributes", join(matchmaker_.significant_attributes(), ","));
      publisher_.publish(pb::AD_TYPE_NEGOTIATOR, host_, ad_);
    }
    for (const Match& match : pass.matches) send(match);
    for (const auto& [demand, jobs, why] : pass.unmatched) {
      log::debug(
          "{} jobs of {} wait; slots: {} taken, {} refused them lately, {} rejected by the job, "
          "{} reject the job, {} too small, {} suitable but used up",
          jobs, printable(demand), why.taken, why.refused_lately, why.rejected_by_job, why.rejected_by_machine,
          why.too_small, why.suitable);
    }
    wake_.cancel();
    if (const std::optional<Time> next = matchmaker_.next_wake()) wake_.at(*next, [this] { negotiate(); });
  }

  void send(const Match& match) {
    log::debug("matched {} jobs of {} to {}", match.count, printable(match.demand), printable(match.slot));
    pb::ToCollector request;
    pb::Match& out = *request.mutable_match();
    out.set_id(static_cast<std::uint64_t>(match.id));
    out.set_slot(match.slot);
    out.set_demand(match.demand);
    out.set_count(static_cast<std::uint32_t>(match.count));
    for (const std::string& name : match.displaced) out.add_displaced(name);
    publisher_.send(std::move(request));
  }

  // Only a full pass is a cycle in HTCondor's sense. The others look at a few changes each.
  void record_cycle(const Pass& pass, Now start) {
    const Now end = Now::read();
    const Totals totals = matchmaker_.totals();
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

  std::string host_;
  Ranks ranks_;
  Matchmaker matchmaker_;
  classad::ClassAd ad_;
  bool synchronised_ = false, full_pass_ = false;
  std::uint64_t published_significance_ = 0;
  wire::Soon pass_;
  wire::Timer wake_;
  wire::Publisher publisher_;
};

}  // namespace

int run(wire::Daemon& daemon) {
  const Result<wire::Address> collector = daemon.collector_address();
  if (!collector) return wire::Daemon::refuse_to_run(collector.error());
  const Result<Ranks> ranks = read_ranks(daemon.config());
  if (!ranks) return wire::Daemon::refuse_to_run(ranks.error());

  Negotiator negotiator(daemon, *collector, *ranks);
  daemon.on_reconfigure([&] {
    const Result<Ranks> changed = read_ranks(daemon.config());
    if (changed) return negotiator.set_ranks(*changed);
    log::error("{}", render(changed.error()));
  });
  daemon.serve(nullptr);  // Nobody calls, but this is also how it learns that the master has gone.
  daemon.ready();
  daemon.loop().run();
  return 0;
}

}  // namespace gleaner::negotiator
