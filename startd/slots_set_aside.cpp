// What is free but not on offer: the owner's share, and what is gathered for a job that displaces others.
#include <algorithm>
#include <ranges>

#include "classad/match.h"
#include "job/attributes.h"
#include "startd/gpus/assignment.h"
#include "startd/slots.h"

namespace gleaner::startd {
namespace {

constexpr std::size_t kCpusKind = 0, kMemoryKind = 1;

}  // namespace

void Slots::Kept::take_off(const Resources& part) {
  cpus = std::max<std::int64_t>(cpus - part.kinds()[kCpusKind].amount, 0);
  memory = std::max<std::int64_t>(memory - part.kinds()[kMemoryKind].amount, 0);
}

// The last slots are the first to be kept.
void Slots::keep_for_owner() {
  missing_ = kept_;
  for (auto& [name, slot] : std::views::reverse(slots_)) {
    if (slot.lent || (!slot.kept && !missing_)) continue;
    conditions_changed_ = true;
    if (slot.kind == Slot::Kind::fixed) {
      slot.kept = missing_ ? std::optional(slot.free) : std::nullopt;
    } else {
      if (slot.kept) slot.free.give_back(*std::exchange(slot.kept, std::nullopt));
      std::vector<std::int64_t> amounts(slot.free.kinds().size());
      amounts[kCpusKind] = missing_.cpus;
      amounts[kMemoryKind] = missing_.memory;
      if (missing_) slot.kept = set_aside(slot, amounts);
      describe_free(slot);
    }
    if (slot.kept) missing_.take_off(*slot.kept);
  }
}

Resources Slots::set_aside(Slot& whole, std::vector<std::int64_t> amounts, const std::vector<std::string>& devices) {
  for (std::size_t i = 0; i < amounts.size(); ++i) {
    amounts[i] = std::clamp<std::int64_t>(amounts[i], 0, whole.free.kinds()[i].amount);
  }
  Resources part = whole.free.take(amounts, devices);
  describe_free(whole);
  return part;
}

Resources Slots::set_aside_for(const classad::ClassAd& job, Slot& whole, Parts coming) {
  const Slot trial = joined(whole, coming);
  const auto request = trial.free.request_of(job, trial.ad);
  // With random() in it, a request may fit once and not again. Then nothing is kept for it.
  if (!request) return set_aside(whole, std::vector<std::int64_t>(whole.free.kinds().size()));
  std::vector<std::int64_t> amounts = enough_for(job, trial, *request);
  const GpuNames gpus = suitable_gpus(job, trial.ad);
  const auto suits = [&gpus](const std::string& gpu) { return std::ranges::count(gpus, gpu) != 0; };
  for (const Resources* part : coming) {
    for (std::size_t i = 0; i < amounts.size(); ++i) {
      const Resource& kind = part->kinds()[i];
      amounts[i] -= kind.name == job::attr::kGPUs ? std::ranges::count_if(kind.devices, suits) : kind.amount;
    }
  }
  return set_aside(whole, std::move(amounts), gpus);
}

void Slots::put_back(Slot& whole, const Resources& part) {
  whole.free.give_back(part);
  describe_free(whole);
  keep_for_owner();
}

bool Slots::would_lend(const Slot& slot, Parts coming, const classad::ClassAd& job) const {
  if (slot.kind == Slot::Kind::dynamic || closure_ || missing_ || classad::holds(is_owner_, slot.ad)) return false;
  const Slot trial = joined(slot, coming);
  return trial.free.request_of(job, trial.ad) && classad::matches(job, trial.ad);
}

Slot Slots::joined(Slot slot, Parts coming) {
  if (slot.kind != Slot::Kind::partitionable) return slot;
  for (const Resources* part : coming) slot.free.give_back(*part);
  slot.free.describe(slot.ad);
  return slot;
}

}  // namespace gleaner::startd
