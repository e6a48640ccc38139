#include "simulator/foresight.h"

#include <ctime>

#include "classad/match.h"
#include "job/attributes.h"

namespace gleaner::simulator {
namespace {

using classad::ClassAd;
using classad::Name;

const Name kMyCurrentTime{"MyCurrentTime"}, kClockMin{"ClockMin"}, kClockDay{"ClockDay"};
const Name kTotalJobRunTime{"TotalJobRunTime"}, kTotalJobSuspendTime{"TotalJobSuspendTime"};
const Name kRetirementTimeRemaining{"RetirementTimeRemaining"}, kLastPeriodicCheckpoint{"LastPeriodicCheckpoint"};
const Name kPreemptingRank{"PreemptingRank"};

template <class Changed>
Duration first_change(Duration guess, const Changed& changed) {
  std::int64_t same = 0, differs = whole_seconds(kHorizon);
  for (const std::int64_t seconds : {whole_seconds(guess) - 1, whole_seconds(guess), differs - 1}) {
    if (seconds > same && seconds < differs) (changed(seconds) ? differs : same) = seconds;
  }
  while (differs - same > 1) {
    const std::int64_t middle = same + (differs - same) / 2;
    (changed(middle) ? differs : same) = middle;
  }
  return differs * 1s;
}

// It is chained to the slot's ad, and must not outlive that.
ClassAd ad_after(std::int64_t seconds, const startd::Slot& slot, const Present& present) {
  const std::time_t then = present.now.wall + seconds;
  std::tm local{};
  ::localtime_r(&then, &local);
  ClassAd ad;
  ad.chain_to({std::shared_ptr<void>(), &slot.ad});
  ad.set(kMyCurrentTime, then);
  ad.set(kClockMin, local.tm_hour * 60 + local.tm_min);
  ad.set(kClockDay, local.tm_wday);
  for (const Name& name : {job::attr::kKeyboardIdle, job::attr::kConsoleIdle})
    ad.set(name, present.idle ? *present.idle + seconds : 0);
  return ad;
}

}  // namespace

bool Terms::are_open() const {
  const std::optional<classad::Value> constant = start.literal();
  return !is_owners && (!constant || constant->as_bool() == true);
}

Terms terms_of(const ClassAd& slot, const startd::Policy& policy) {
  return {classad::holds(policy.is_owner, slot), classad::flatten(policy.start, slot)};
}

Duration until_offer_changes(const startd::Slot& slot, const Present& present, Duration guess) {
  const auto terms = terms_of(slot.ad, present.policy);
  return first_change(guess, [&](std::int64_t seconds) {
    const classad::FixedTime fixed(present.now.wall + seconds);
    return terms_of(ad_after(seconds, slot, present), present.policy) != terms;
  });
}

Duration until_next_order(const startd::Claims::Running& running, const Present& present, Duration guess) {
  const startd::Tenancy& tenancy = running.tenancy;
  std::optional<startd::Tenancy::Notice> notice;
  if (running.slot.ad.contains(kPreemptingRank)) notice.emplace();
  if (!notice && running.slot.ad.contains(startd::kPromisedTo)) return 1s;  // That is soon taken out of the ad.
  return first_change(guess, [&](std::int64_t seconds) {
    const Now then{present.now.boot + seconds * 1s, present.now.wall + seconds};
    const classad::FixedTime fixed(then.wall);
    ClassAd ad = ad_after(seconds, running.slot, present);
    const startd::Tenancy::Scene scene{present.policy, ad, running.job, then};
    ad.set(kTotalJobRunTime, whole_seconds(tenancy.run_time(then.boot)));
    ad.set(kTotalJobSuspendTime, whole_seconds(tenancy.suspended_time(then.boot)));
    ad.set(kLastPeriodicCheckpoint, tenancy.last_checkpoint());
    ad.set(kRetirementTimeRemaining, whole_seconds(tenancy.retirement_left(scene)));
    startd::Tenancy copy = tenancy;
    return !copy.evaluate(scene, notice).empty() || copy.activity_name() != tenancy.activity_name();
  });
}

}  // namespace gleaner::simulator
