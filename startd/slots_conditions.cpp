// The part of Slots that follows the machine's conditions.
#include <algorithm>

#include "classad/match.h"
#include "job/attributes.h"
#include "startd/slots.h"

namespace gleaner::startd {

classad::ClassAd Slots::machine_under(const Conditions& conditions, UnixTime now) const {
  classad::ClassAd machine = fixed_;
  machine.update(conditions.to_ad(now));
  machine.update(configured_);  // A site's own settings and probes know better.
  for (const auto& [source, attributes] : extras_) machine.update(attributes);
  return machine;
}

void Slots::set_conditions(const Conditions& conditions, UnixTime now) {
  conditions_ = conditions;
  conditions_time_ = now;
  *machine_ = machine_under(conditions, now);
  share_load();
  if (conditions.is_news_after(published_)) next_refresh_ = 0;
  conditions_changed_ = true;
}

// As in HTCondor, the slots' loads add up to the machine's, and the owner's falls first on the cores that have no job.
void Slots::share_load() {
  const double total = conditions_.owner_load + conditions_.job_load;
  const bool shares = total > 0 && machine_->get_real(job::attr::kLoadAvg) == total;
  if (!std::exchange(load_is_shared_, shares) && !shares) return;

  const auto cores_of = [](const Slot& slot) { return slot.ad.get_real(job::attr::kCpus).value_or(0); };
  double lent_cores = 0, free_cores = 0;
  for (const auto& [name, slot] : slots_) (slot.lent ? lent_cores : free_cores) += cores_of(slot);
  const double owners_on_free = lent_cores > 0 ? std::min(conditions_.owner_load, free_cores) : conditions_.owner_load;
  const double jobs_on_free = lent_cores > 0 ? 0 : conditions_.job_load;
  for (auto& [name, slot] : slots_) {
    if (!shares) {
      slot.ad.erase(job::attr::kLoadAvg);
      slot.ad.erase(kCondorLoadAvg);
      continue;
    }
    const double part = cores_of(slot) / std::max(slot.lent ? lent_cores : free_cores, 1.0);
    const double owners = part * (slot.lent ? conditions_.owner_load - owners_on_free : owners_on_free);
    const double jobs = part * (slot.lent ? conditions_.job_load : jobs_on_free);
    slot.ad.set(job::attr::kLoadAvg, to_hundredths(owners + jobs));
    slot.ad.set(kCondorLoadAvg, to_hundredths(jobs));
  }
}

bool Slots::steady_for(std::int64_t seconds) const {
  const UnixTime then = conditions_time_ + seconds;
  const auto machine = std::make_shared<classad::ClassAd>(machine_under(conditions_.after(seconds), then));
  const auto outlook = [this](const classad::ClassAd& ad, UnixTime time) {
    const classad::FixedTime fixed(time);
    return std::pair(classad::holds(is_owner_, ad), classad::flatten(classad::Expr::attribute(job::attr::kStart), ad));
  };
  return std::ranges::all_of(slots_, [&](const auto& entry) {
    classad::ClassAd later = entry.second.ad;
    later.chain_to(machine);
    return outlook(later, then) == outlook(entry.second.ad, conditions_time_);
  });
}

}  // namespace gleaner::startd
