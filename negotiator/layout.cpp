#include "negotiator/layout.h"

#include <algorithm>

#include "job/attributes.h"
#include "job/ids.h"

namespace gleaner::negotiator {
namespace {

const classad::Name kJobStart{"JobStart"};
const classad::Name kTotalJobRunTime{"TotalJobRunTime"};
const classad::Name kTotalJobSuspendTime{"TotalJobSuspendTime"};

constexpr Duration kRepeatEviction = 1min;

Duration believable_seconds(std::int64_t seconds) {
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, INT32_MAX / 4));
}

bool is_claimed(const Slot& slot) {
  if (slot.partitionable()) return false;
  if (slot.name() != slot.whole_name()) return true;
  const std::optional<std::string> state = slot.ad().get_string(job::attr::kState);
  return state == "Claimed" || state == "Matched" || state == "Preempting";
}

std::int64_t amount_in(const Slot& piece, const Slot::Resource& resource) {
  return std::max<std::int64_t>(piece.ad().get_int(resource.name).value_or(0), 0);
}

template <class Measure>
Amounts measure(const Slot& whole, Measure amount_of) {
  std::vector<double> each;
  each.reserve(whole.resources().size());
  for (const Slot::Resource& resource : whole.resources()) each.push_back(static_cast<double>(amount_of(resource)));
  return Amounts(std::move(each));
}

}  // namespace

bool Amounts::covers(const Amounts& other) const {
  for (std::size_t kind = 0; kind < other.kinds(); ++kind) {
    if (!(other[kind] <= (*this)[kind])) return false;
  }
  return true;
}

Amounts& Amounts::operator+=(const Amounts& other) {
  each_.resize(std::max(kinds(), other.kinds()));
  for (std::size_t kind = 0; kind < kinds(); ++kind) each_[kind] += other[kind];
  return *this;
}

Amounts& Amounts::operator-=(const Amounts& other) {
  for (std::size_t kind = 0; kind < kinds(); ++kind) each_[kind] = std::max(0.0, each_[kind] - other[kind]);
  return *this;
}

Amounts Amounts::times(double factor) const {
  Amounts product = *this;
  for (double& amount : product.each_) amount *= factor;
  return product;
}

bool Amounts::can_spare(const Amounts& taken, const Amounts& kept) const {
  for (std::size_t kind = 0; kind < taken.kinds(); ++kind) {
    if (taken[kind] > 0 && taken[kind] + kept[kind] > (*this)[kind]) return false;
  }
  return true;
}

Amounts Machine::unclaimed() const {
  if (!whole->partitionable() && !claimed.empty()) return {};
  return measure(*whole, [](const Slot::Resource& each) { return each.advertised; });
}

Amounts Machine::on_offer() const {
  if (!whole->partitionable() && !claimed.empty()) return {};
  return measure(*whole, [](const Slot::Resource& each) { return each.free; });
}

Amounts Machine::size_of(const Slot& piece) const {
  return measure(*whole, [&](const Slot::Resource& each) { return amount_in(piece, each); });
}

Amounts Machine::capacity() const {
  Amounts all = unclaimed();
  for (const Slot* piece : claimed) all += size_of(*piece);
  return all;
}

Amounts Machine::taken_by(const Demand& demand) const {
  return measure(*whole, [&](const Slot::Resource& each) {
    const double wanted = Slot::wanted_of(each, demand.ad(), whole->ad());
    return whole->partitionable() ? wanted : std::max(wanted, static_cast<double>(each.advertised));
  });
}

bool Machine::needs_several_to_end(const Demand& demand) const {
  if (!whole->partitionable() || claimed.empty()) return false;
  if (!surely_freed) {
    surely_freed = measure(*whole, [this](const Slot::Resource& each) {
      std::int64_t least = INT64_MAX / 2;
      for (const Slot* piece : claimed) least = std::min(least, amount_in(*piece, each));
      return each.name == job::attr::kCpus ? least : least + each.advertised;
    });
  }
  const Amounts wanted = taken_by(demand);
  return !surely_freed->covers(wanted) && !unclaimed().covers(wanted);
}

std::optional<Duration> run_time_limit(const classad::ClassAd& ad) {
  std::optional<Duration> limit;
  for (const classad::Name* name : {&job::attr::kAllowedExecuteDuration, &job::attr::kAllowedJobDuration}) {
    if (const auto seconds = ad.get_int(*name)) {
      limit = std::min(believable_seconds(*seconds), limit.value_or(Duration::max()));
    }
  }
  return limit;
}

Fragility fragility_of(const classad::ClassAd& ad) {
  const std::optional<std::int64_t> universe = ad.get_int(job::attr::kJobUniverse);
  if (universe == static_cast<int>(job::Universe::standard)) return Fragility::standard;
  return universe == static_cast<int>(job::Universe::parallel) ? Fragility::parallel : Fragility::vanilla;
}

std::pair<Fragility, double> loss_of(const Piece& piece, Time now) {
  const Fragility fragility = fragility_of(piece.slot->ad());
  if (fragility == Fragility::standard) return {fragility, piece.size.memory()};  // The smallest moves the quickest.
  return {fragility, piece.size.cores() * std::chrono::duration<double>(now - piece.started).count()};
}

std::vector<Slot*> cheapest_to_free(Amounts lacking, std::vector<Piece> pieces, Time now) {
  std::ranges::stable_sort(pieces, {},
                           [now](const Piece& each) { return std::pair(!each.asked_to_leave, loss_of(each, now)); });
  std::vector<Slot*> chosen;
  for (const Piece& piece : pieces) {
    const Amounts before = lacking;
    if (!(lacking -= piece.size).covers(before)) chosen.push_back(piece.slot);
  }
  return chosen;
}

void Layout::forget(Slot& slot) {
  const auto found = machines_.find(slot.whole_name());
  if (found == machines_.end()) return;
  std::erase(found->second.claimed, &slot);
  found->second.surely_freed.reset();
  if (found->second.whole == &slot) found->second.whole = nullptr;
}

void Layout::learn(Slot& slot) {
  Machine& machine = machines_[slot.whole_name()];
  if (changing_.empty() || changing_.back() != slot.whole_name()) changing_.push_back(slot.whole_name());
  if (slot.name() == slot.whole_name()) machine.whole = &slot;
  machine.surely_freed.reset();
  if (!is_claimed(slot)) return;
  machine.claimed.insert(std::ranges::lower_bound(machine.claimed, slot.name(), {}, &Slot::name), &slot);
  const std::optional<UnixTime> job_start = slot.ad().get_int(kJobStart);
  if (Run& run = runs_[&slot]; run.job_start != job_start) {
    run.job_start = job_start;
    if (job_start) run.asked_to_leave.reset();  // With no job, it is still on its way out.
    newly_started_.insert(&slot);
  }
}

void Layout::remove(Slot& slot) {
  forget(slot);
  runs_.erase(&slot);
  newly_started_.erase(&slot);
  changing_.push_back(slot.whole_name());
  const auto found = machines_.find(slot.whole_name());
  if (found != machines_.end() && !found->second.whole && found->second.claimed.empty()) machines_.erase(found);
}

void Layout::advance(Time now) {
  constexpr std::size_t kMostUsersRemembered = 256;
  now_ = now;
  changed_ = std::exchange(changing_, {});
  for (const Slot* slot : std::exchange(newly_started_, {})) {
    const classad::ClassAd& ad = slot->ad();
    Run& run = runs_.at(slot);
    if (!run.job_start) continue;
    run.started = now - believable_seconds(ad.get_int(kTotalJobRunTime).value_or(0)) -
                  believable_seconds(ad.get_int(kTotalJobSuspendTime).value_or(0));
    Machine& machine = machines_.at(slot->whole_name());
    if (machine.whole == nullptr) continue;
    if (machine.latest_starts.size() >= kMostUsersRemembered) machine.latest_starts.clear();
    const auto [latest, is_new] = machine.latest_starts.try_emplace(ad.get_string(job::attr::kRemoteUser).value_or(""));
    if (is_new || latest->second.at <= run.started) latest->second = {run.started, machine.size_of(*slot)};
  }
}

const Machine* Layout::find(const std::string& whole) const {
  const auto found = machines_.find(whole);
  return found == machines_.end() || found->second.whole == nullptr ? nullptr : &found->second;
}

std::vector<Piece> Layout::pieces_of(const Machine& machine) const {
  std::vector<Piece> pieces;
  pieces.reserve(machine.claimed.size());
  for (Slot* slot : machine.claimed) {
    const Run& run = runs_.at(slot);
    Piece& piece = pieces.emplace_back(Piece{slot, machine.size_of(*slot), run.job_start ? run.started : now_});
    if (const auto limit = run_time_limit(slot->ad())) piece.ends_by = piece.started + *limit;
    piece.asked_to_leave = run.asked_to_leave.has_value();
  }
  return pieces;
}

void Layout::evict(const Machine& machine, const std::vector<Slot*>& pieces, pb::Match::Cause cause) {
  // A match that is on its way could make a slot with the name of one that has just gone.
  if (machine.whole->held()) return;
  Eviction eviction{machine.whole->name(), {}, cause};
  for (const Slot* piece : pieces) {
    std::optional<Time>& asked = runs_.at(piece).asked_to_leave;
    if (asked && now_ < *asked + kRepeatEviction) continue;
    asked = now_;
    eviction.pieces.push_back(piece->name());
  }
  if (!eviction.pieces.empty()) evictions_.push_back(std::move(eviction));
}

}  // namespace gleaner::negotiator
