#include "startd/slots.h"

#include <fmt/core.h>

#include "base/text.h"
#include "classad/match.h"
#include "job/attributes.h"
#include "startd/gpus/assignment.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

// How stale the idle times and load in the collector's ads may get.
constexpr std::int64_t kRefreshSeconds = 60;

}  // namespace

// What to carve for a job. That is what it requests, unless its requirements want more, as in `Memory > 4000` with no
// request_memory: then it is the least that they accept. They accept all that the slot has.
std::vector<std::int64_t> Slots::enough_for(const classad::ClassAd& job, const Slot& slot,
                                            const std::vector<std::int64_t>& request) {
  const std::vector<Resource>& kinds = slot.free.kinds();
  std::vector<std::int64_t> amounts = slot.free.rounded(request);
  classad::ClassAd trial = slot.ad;
  for (std::size_t i = 0; i < kinds.size(); ++i) trial.set(kinds[i].name, amounts[i]);
  if (classad::matches(job, trial)) return amounts;
  trial = slot.ad;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    for (std::int64_t accepted = kinds[i].amount; amounts[i] < accepted;) {
      const std::int64_t middle = amounts[i] + (accepted - amounts[i]) / 2;
      trial.set(kinds[i].name, middle);
      if (classad::matches(job, trial)) {
        accepted = middle;
      } else {
        amounts[i] = middle + 1;
      }
    }
    trial.set(kinds[i].name, amounts[i]);
  }
  return amounts;
}

Slots::Slots(const Settings& settings, const Layout& layout, const classad::ClassAd& abilities, UnixTime now)
    : host_(settings.host), fixed_(abilities) {
  layout.total.describe(fixed_, "Total");
  // A real, as in HTCondor, whose policies divide by it.
  fixed_.set(attr::kTotalCpus, fixed_.get_real(attr::kTotalCpus).value_or(0));
  std::vector<std::string> kinds;
  for (const Resource& kind : layout.total.kinds()) kinds.push_back(kind.name.str());
  fixed_.set(attr::kMachineResources, join(kinds, " "));
  fixed_.set("TotalSlots", layout.slots.size());
  fixed_.set("DaemonStartTime", now);
  for (std::int64_t number = 1; const SlotLayout& slot : layout.slots) {
    add(fmt::format("slot{}@{}", number, host_), slot.partitionable ? Slot::Kind::partitionable : Slot::Kind::fixed,
        slot.resources, number);
    ++number;
  }
  configure(settings);
}

void Slots::configure(const Settings& settings) {
  configured_ = settings.attributes;
  is_owner_ = settings.policy.is_owner;
  kept_ = {settings.kept_cpus, settings.kept_memory};
  keep_for_owner();
  rebuild();
}

void Slots::set_extra(const std::string& source, classad::ClassAd attributes) {
  if (extras_[source] == attributes) return;
  extras_[source] = std::move(attributes);
  rebuild();
}

void Slots::resize_disk(const Layout& layout) {
  constexpr std::size_t kDiskKind = 2;
  if (layout.slots.size() != slots_.size()) return;
  fixed_.set("TotalDisk", layout.total.kinds()[kDiskKind].amount);
  for (auto& [name, slot] : slots_) {
    std::vector<Resource> kinds = slot.free.kinds();
    kinds[kDiskKind] = layout.slots.at(slot.ad.get_int(attr::kSlotID).value_or(1) - 1).resources.kinds()[kDiskKind];
    slot.ad.set("TotalSlotDisk", kinds[kDiskKind].amount);
    slot.free = Resources(std::move(kinds));
    describe_free(slot);
  }
  rebuild();
}

void Slots::rebuild() {
  set_conditions(conditions_, conditions_time_);
  next_refresh_ = 0;
}

Slot& Slots::add(std::string name, Slot::Kind kind, const Resources& resources, std::int64_t number) {
  Slot& slot = slots_[name] = {name, kind, resources};
  slot.ad.chain_to(machine_);
  slot.ad.set(attr::kName, std::move(name));
  slot.ad.set(attr::kSlotID, number);
  slot.ad.set(attr::kSlotType, kind == Slot::Kind::fixed     ? "Static"
                               : kind == Slot::Kind::dynamic ? "Dynamic"
                                                             : "Partitionable");
  if (kind != Slot::Kind::fixed)
    slot.ad.set(kind == Slot::Kind::dynamic ? attr::kDynamicSlot : attr::kPartitionableSlot, true);
  resources.describe(slot.ad, "TotalSlot");
  describe_free(slot);
  describe_common_properties(slot.ad, assigned_gpus(slot.ad));
  return slot;
}

void Slots::describe_free(Slot& slot) {
  for (const Resource& kind : slot.free.kinds()) slot.ad.erase("Assigned" + kind.name.str());
  slot.free.describe(slot.ad);
  changed(slot);
}

Slot* Slots::lend(const std::string& name, const classad::ClassAd& job, UnixTime now) {
  const auto found = slots_.find(name);
  if (found == slots_.end() || found->second.lent) return nullptr;
  Slot& slot = found->second;
  review_unlent(slot, now);
  const auto request = slot.free.request_of(job, slot.ad);
  if (!request || slot.ad.get_string(attr::kState) != "Unclaimed" || !classad::matches(job, slot.ad)) return nullptr;
  if (slot.kind == Slot::Kind::fixed) {
    slot.lent = true;
    return &slot;
  }
  const std::int64_t number = slot.ad.get_int(attr::kSlotID).value_or(0);
  std::string piece_name;
  for (int piece = 1; piece_name.empty() || slots_.contains(piece_name); ++piece) {
    piece_name = fmt::format("slot{}_{}@{}", number, piece, host_);
  }
  Slot& piece = add(piece_name, Slot::Kind::dynamic,
                    slot.free.take(enough_for(job, slot, *request), suitable_gpus(job, slot.ad)), number);
  piece.parent = &slot;
  piece.lent = true;
  describe_free(slot);
  return &piece;
}

void Slots::take_back(Slot& slot, UnixTime now) {
  changed(slot);
  slot.lent = false;
  Slot* whole = slot.parent;
  if (whole != nullptr) {
    whole->free.give_back(slot.free);
    describe_free(*whole);
    slots_.erase(std::string(slot.name));
  }
  if (kept_) keep_for_owner();
  if (whole == nullptr) review_unlent(slot, now);
}

void Slots::set_state(Slot& slot, std::string_view state, std::string_view activity, UnixTime now) {
  const bool new_state = slot.ad.get_string(attr::kState) != state;
  if (!new_state && slot.ad.get_string(attr::kActivity) == activity) return;
  if (new_state) slot.ad.set(attr::kEnteredCurrentState, now);
  slot.ad.set(attr::kState, state);
  slot.ad.set(attr::kActivity, activity);
  slot.ad.set(attr::kEnteredCurrentActivity, now);
  changed(slot);
}

void Slots::review_unlent(Slot& slot, UnixTime now) {
  const bool owners = missing_ || (slot.kept && slot.kind == Slot::Kind::fixed) || classad::holds(is_owner_, slot.ad);
  const Closure shown = closure_.value_or(Closure{owners ? "Owner" : "Unclaimed", "Idle"});
  set_state(slot, shown.state, shown.activity, now);
  classad::Expr start = classad::flatten(classad::Expr::attribute(attr::kStart), slot.ad);
  if (std::exchange(slot.published_start, start) != start) changed(slot);
}

std::vector<Slots::Change> Slots::take_changes(UnixTime now) {
  const bool refresh = now >= next_refresh_ || now < next_refresh_ - kRefreshSeconds;
  if (refresh) {
    next_refresh_ = now + kRefreshSeconds;
    published_ = conditions_;
  }
  if (std::exchange(conditions_changed_, false) || refresh) {
    for (auto& [name, slot] : slots_) {
      if (!slot.lent) review_unlent(slot, now);
      if (refresh) changed(slot);
    }
  }
  if (!changed_.empty()) share_load();
  std::vector<Change> changes;
  for (const std::string& name : std::exchange(changed_, {})) {
    const auto found = slots_.find(name);
    changes.push_back({name, found == slots_.end() || hidden_ ? nullptr : &found->second});
  }
  return changes;
}

}  // namespace gleaner::startd
