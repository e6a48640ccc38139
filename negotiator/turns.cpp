#include "negotiator/turns.h"

#include <algorithm>

namespace gleaner::negotiator {

Turns::Turns(Referee& referee) : referee_(referee) {
  std::map<std::string, std::vector<Demand*>> by_submitter;
  for (Demand* demand : referee.view().waiting) by_submitter[demand->submitter()].push_back(demand);
  for (auto& [submitter, demands] : by_submitter) {
    std::ranges::sort(demands, [](const Demand* a, const Demand* b) { return goes_before(*a, *b); });
    demands.resize(std::min(demands.size(), kFrontOfLine));
    lines_.push_back({submitter, referee.view().shares.standing(submitter), std::move(demands)});
  }
  std::ranges::stable_sort(lines_, [](const Line& a, const Line& b) {
    return a.standing != b.standing ? a.standing < b.standing : a.demands[0]->queued_at() < b.demands[0]->queued_at();
  });
}

bool Turns::could_have(Demand& demand, const Machine& machine) {
  const auto [verdict, is_new] = verdicts_.try_emplace({&demand, &machine});
  if (is_new) verdict->second = machine.could_run(demand) && !referee_.veto(demand, *machine.whole);
  return verdict->second;
}

bool Turns::is_rival(Demand& demand, const Machine& machine) {
  return demand.unmatched_jobs() > demand.promises && !passed_over_.contains(&demand) && could_have(demand, machine);
}

bool Turns::leads_own_line(const Line& line, const Demand& demand, const Machine& machine) {
  return std::none_of(line.demands.begin(), std::ranges::find(line.demands, &demand),
                      [&](Demand* ahead) { return is_rival(*ahead, machine); });
}

bool Turns::leads_others(const Line& line, const Standing& standing, const Machine& machine) {
  for (const Line& other : lines_) {
    if (!(other.standing < standing)) break;
    if (&other != &line && std::ranges::any_of(other.demands, [&](Demand* each) { return is_rival(*each, machine); })) {
      return false;
    }
  }
  return true;
}

}  // namespace gleaner::negotiator
