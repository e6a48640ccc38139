#include "negotiator/daemon.h"

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "base/version.h"
#include "job/attributes.h"
#include "negotiator/negotiation.h"
#include "wire/publisher.h"

namespace gleaner::negotiator {
namespace {

namespace attr = job::attr;

class Negotiator {
 public:
  Negotiator(wire::Daemon& daemon, wire::Address collector, Settings settings)
      : host_(daemon.host()),
        negotiation_(random_id(), std::move(settings)),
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

  void configure(Settings settings) {
    negotiation_.matchmaker().configure(std::move(settings));
    pass_.request();
  }

 private:
  void start_over() {
    negotiation_.start_over(random_id(), BootClock::now());
    publisher_.send(Negotiation::subscription());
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
    wake_.cancel();
    if (const auto next = negotiation_.matchmaker().next_wake()) wake_.at(*next, [this] { negotiate(); });
  }

  // Only a full pass is a cycle in HTCondor's sense. The others look at a few changes each.
  void record_cycle(const Pass& pass, Now start) {
    const Now end = Now::read();
    const Totals totals = negotiation_.matchmaker().totals();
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
  Negotiation negotiation_;
  classad::ClassAd ad_;
  wire::Soon pass_;
  wire::Timer wake_;
  wire::Publisher publisher_;
};

}  // namespace

int run(wire::Daemon& daemon) {
  const Result<wire::Address> collector = daemon.collector_address();
  if (!collector) return wire::Daemon::refuse_to_run(collector.error());
  const Result<Settings> settings = Settings::from(daemon.config());
  if (!settings) return wire::Daemon::refuse_to_run(settings.error());

  Negotiator negotiator(daemon, *collector, *settings);
  daemon.on_reconfigure([&] {
    const Result<Settings> changed = Settings::from(daemon.config());
    if (changed) return negotiator.configure(*changed);
    log::error("{}", render(changed.error()));
  });
  daemon.serve(nullptr);  // Nobody calls, but this is also how it learns that the master has gone.
  daemon.ready();
  daemon.loop().run();
  return 0;
}

}  // namespace gleaner::negotiator
