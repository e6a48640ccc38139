#include "negotiator/contests.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/amounts.h"
#include "base/text.h"
#include "classad/match.h"
#include "job/attributes.h"
#include "negotiator/layout.h"

namespace gleaner::negotiator {
namespace {

struct Challenge {
  std::tuple<double, Standing, std::int64_t, double, Fragility, std::size_t> order;  // The lowest goes first.
  Award award;
};

// Whose jobs the demand's may push out, with the first to go first: the least favoured, of those the kind that
// loses least, and then the newest.
std::vector<Slot*> outranked_by(const Demand& demand, const std::set<Slot*>& contestable) {
  std::vector<Slot*> slots;
  for (Slot* slot : contestable) {
    if (classad::rank(slot->ad(), demand.ad()) > slot->rank_to_beat()) slots.push_back(slot);
  }
  std::ranges::sort(slots, {}, [](const Slot* slot) {
    return std::tuple(*slot->rank_to_beat(), fragility_of(slot->ad()), ~slot->ad().get_int("JobStart").value_or(0),
                      std::string_view(slot->name()));
  });
  return slots;
}

std::optional<Challenge> challenge(Demand& demand, Slot& whole, const std::set<Slot*>& contestable, const View& view) {
  if (!may_contest(demand, whole, view.now.boot)) return std::nullopt;
  std::vector<Slot*> displaced = fewest_to_displace(demand, whole, outranked_by(demand, contestable));
  if (displaced.empty()) return std::nullopt;
  const double liking = classad::rank(demand.ad(), whole.ad());
  Fragility fragility = Fragility::standard;
  for (const Slot* piece : displaced) fragility = std::max(fragility, fragility_of(piece->ad()));
  return Challenge{{-classad::rank(displaced[0]->ad(), demand.ad()), view.shares.standing(demand.submitter()),
                    ~demand.priority(), std::isnan(liking) ? 0 : -liking, fragility, displaced.size()},
                   {&whole, &demand, {.claims = 1}, std::move(displaced)}};
}

void unlist(std::map<std::string, std::set<Slot*>>& index, const std::string& key, Slot& slot) {
  const auto found = index.find(key);
  if (found != index.end() && found->second.erase(&slot) != 0 && found->second.empty()) index.erase(found);
}

}  // namespace

std::vector<Slot*> fewest_to_displace(const Demand& demand, const Slot& whole, const std::vector<Slot*>& in_order) {
  std::vector<Slot*> chosen;
  do {
    if (chosen.size() == in_order.size()) return {};
    chosen.push_back(in_order[chosen.size()]);
  } while (!whole.would_suit(demand.ad(), chosen));
  for (std::size_t spare = chosen.size() - 1; spare-- > 0;) {
    std::vector<Slot*> fewer = chosen;
    fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(spare));
    if (whole.would_suit(demand.ad(), fewer)) chosen = std::move(fewer);
  }
  return chosen;
}

bool may_contest(const Demand& demand, const Slot& whole, Time now) {
  const auto refusal = demand.refusals.find(whole.name());
  return !whole.held() && (refusal == demand.refusals.end() || refusal->second.until <= now);
}

void Contests::forget(Slot& slot) {
  unlist(contestable_, slot.whole_name(), slot);
  unlist(promised_, slot.promised_to(), slot);
  released_.erase(&slot);
}

void Contests::learn(Slot& slot) {
  if (slot.rank_to_beat()) contestable_[slot.whole_name()].insert(&slot);
  if (!slot.promised_to().empty()) promised_[slot.promised_to()].insert(&slot);
}

void Contests::changed(const Slot& slot) {
  if (contestable_.contains(slot.whole_name())) changed_.insert(slot.whole_name());
}

std::set<Slot*> Contests::promised_to(const std::string& demand) const {
  const auto found = promised_.find(demand);
  return found == promised_.end() ? std::set<Slot*>() : found->second;
}

std::int64_t Contests::unpromised_jobs(const Demand& demand) const {
  const auto found = promised_.find(demand.name());
  return demand.unmatched_jobs() - (found == promised_.end() ? 0 : std::ssize(found->second));
}

std::vector<Award> Contests::play(const std::unordered_set<Demand*>& waiting,
                                  std::unordered_map<std::string, Slot>& slots, Referee& referee) {
  const std::set<std::string> changed_wholes = std::exchange(changed_, {});
  if (contestable_.empty()) return {};
  std::vector<Challenge> challenges;
  const auto try_at = [&](Demand& demand, const std::string& name) {
    const auto whole = slots.find(name);
    const auto pieces = contestable_.find(name);
    if (whole == slots.end() || pieces == contestable_.end()) return;
    if (auto made = challenge(demand, whole->second, pieces->second, referee.view()))
      challenges.push_back(std::move(*made));
  };
  for (Demand* demand : waiting) {
    if (unpromised_jobs(*demand) <= 0 || demand->nodes() > 1) {
      demand->tried_displacing = false;
    } else if (std::exchange(demand->tried_displacing, true)) {
      for (const std::string& name : changed_wholes) try_at(*demand, name);
    } else {
      for (const auto& [name, pieces] : contestable_) try_at(*demand, name);
    }
  }

  std::ranges::sort(challenges, {}, [](const Challenge& each) {
    return std::tie(each.order, each.award.demand->name(), each.award.slot->name());
  });
  std::vector<Award> awards;
  for (auto& [order, award] : challenges) {
    if (award.slot->held() || unpromised_jobs(*award.demand) <= 0 ||
        referee.veto(*award.demand, *award.slot, award.displaced))
      continue;
    award.charge = referee.grant(*award.demand, *award.slot, award.portion).charge;
    award.demand->tried_displacing = unpromised_jobs(*award.demand) > 0;
    awards.push_back(std::move(award));
  }
  return awards;
}

void Contests::explain(const Demand& demand, const View& view, std::vector<std::string>& reasons) const {
  std::map<std::string, std::int64_t> retirement;  // Seconds, by whole slot.
  for (const Slot* promised : promised_to(demand.name())) {
    const Machine* machine = view.layout.find(promised->whole_name());
    if (machine == nullptr || !promised->awaited()) continue;
    std::int64_t& left = retirement[promised->whole_name()];
    for (const Slot* piece : machine->claimed) {
      if (piece->awaited()) left = std::max(left, piece->ad().get_int("RetirementTimeRemaining").value_or(0));
    }
  }
  if (retirement.empty()) return;
  const auto& [whole, seconds] = *std::ranges::min_element(retirement, {}, [](auto& each) { return each.second; });
  const std::int64_t minutes = (std::min<std::int64_t>(seconds, INT32_MAX) + 59) / 60;
  reasons.push_back(fmt::format("Jobs on {} are making way for it{}.", printable(whole),
                                minutes == 0 ? "" : ", after up to " + time_in_words(60 * minutes) + " of retirement"));
}

std::vector<const Slot*> Contests::take_needless(const std::unordered_map<std::string, Demand>& demands) {
  std::vector<const Slot*> needless;
  for (const auto& [name, slots] : promised_) {
    const auto demand = demands.find(name);
    std::int64_t jobs = demand == demands.end() ? 0 : demand->second.idle_jobs();
    std::vector<const Slot*> awaited;  // The last are released first: those whose jobs could still stay.
    for (const Slot* slot : slots) {
      if (!slot->awaited() || released_.contains(slot)) continue;
      awaited.push_back(slot);
      --jobs;
    }
    if (jobs >= 0) continue;
    std::ranges::sort(awaited, {}, [](const Slot* slot) {
      return std::pair(slot->ad().get_string(job::attr::kState) == "Claimed", std::string_view(slot->name()));
    });
    for (; jobs < 0 && !awaited.empty(); ++jobs, awaited.pop_back()) {
      released_.insert(awaited.back());
      needless.push_back(awaited.back());
    }
  }
  return needless;
}

}  // namespace gleaner::negotiator
