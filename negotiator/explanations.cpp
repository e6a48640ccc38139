#include "negotiator/explanations.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace gleaner::negotiator {
namespace {

// A capped user is refused every free slot in the pool, each for the same reason.
constexpr std::size_t kMaxSlotsExplained = 256;

}  // namespace

std::map<std::string, Place> places_in_line(const View& view) {
  const Shares& shares = view.shares;
  std::map<std::string, Place> places;
  std::map<std::string, job::Position> next_jobs;
  for (const Demand* demand : view.waiting) {
    job::Position& next = next_jobs.try_emplace(demand->submitter(), demand->position()).first->second;
    next = std::min(next, demand->position());
  }
  std::vector<std::tuple<Standing, std::int64_t, job::JobId, std::string>> line;
  for (const auto& [submitter, next] : next_jobs)
    line.emplace_back(shares.standing(submitter), next.queued_at, next.id, submitter);
  std::ranges::sort(line);
  for (std::size_t number = 0; const auto& [standing, queued_at, id, submitter] : line) {
    std::string text = fmt::format("{} (priority {:.0f}, cores in use: {}", submitter,
                                   shares.effective_priority(submitter), shares.tally().of_submitter(submitter).cores);
    if (const std::size_t each = shares.groups().of(submitter); each != 0) {
      const Group& group = shares.groups()[each];
      text += fmt::format("; {} uses {} of its quota of {:.4g}", group.name, group.use.cores, group.quota);
    } else if (shares.groups().size() > 1) {
      text += "; in none of the pool's groups";
    }
    places[submitter] = {++number, text + ")"};
  }
  return places;
}

Explanations explain_waiting(const View& view, std::span<Policy* const> policies) {
  Explanations explanations;
  for (const Demand* demand : view.waiting) {
    std::vector<std::string> said, reasons;
    for (const Policy* policy : policies) policy->explain(*demand, view, said);
    const auto add = [&reasons](std::string reason) {
      if (reasons.size() < kMaxReasons && std::ranges::count(reasons, reason) == 0)
        reasons.push_back(std::move(reason));
    };
    for (std::string& reason : said) add(std::move(reason));
    if (!demand->shortfall.empty()) add(demand->shortfall);
    for (std::size_t explained = 0; const std::string& name : demand->vetoed_at) {
      if (explained++ == kMaxSlotsExplained) break;
      const auto slot = view.slots.find(name);
      if (slot == view.slots.end()) continue;
      for (const Policy* policy : policies) {
        if (auto reason = policy->veto(*demand, slot->second, view)) add(std::move(*reason));
      }
    }
    if (!reasons.empty()) explanations[demand->name()] = std::move(reasons);
  }
  return explanations;
}

}  // namespace gleaner::negotiator
