#include "negotiator/explanations.h"

#include <fmt/core.h>

#include <algorithm>

namespace gleaner::negotiator {
namespace {

// Those who have jobs waiting and would be served first. They may want other slots.
std::map<std::string_view, std::string> places_in_line(const View& view) {
  std::set<std::string_view> names;
  for (const Demand* demand : view.waiting) names.insert(demand->submitter());
  std::vector<std::pair<Standing, std::string>> line;
  for (const std::string_view name : names) line.emplace_back(view.shares.standing(std::string(name)), name);
  std::ranges::sort(line);
  const auto describe = [&view](const std::string& submitter) {
    const Group& group = view.shares.groups()[view.shares.groups().of(submitter)];
    std::string text =
        fmt::format("{} cores in use, priority {:.3g}", view.shares.tally().of_submitter(submitter).cores,
                    view.shares.effective_priority(submitter));
    if (&group == &view.shares.groups()[0]) return text;
    return text +
           fmt::format(", in {}, which uses {} of its quota of {:.4g}", group.name, group.use.cores, group.quota);
  };
  std::map<std::string_view, std::string> places;
  for (std::size_t place = 1; place < line.size(); ++place) {
    const std::string& submitter = line[place].second;
    places[*names.find(submitter)] =
        fmt::format("By fair share, {} ({}) is number {} in line. The first is {} ({}).", submitter,
                    describe(submitter), place + 1, line[0].second, describe(line[0].second));
  }
  return places;
}

}  // namespace

Explanations explain_waiting(const View& view, std::span<Policy* const> policies) {
  Explanations explanations;
  const std::map<std::string_view, std::string> places = places_in_line(view);
  for (const Demand* demand : view.waiting) {
    std::vector<std::string> said, reasons;
    for (const Policy* policy : policies) policy->explain(*demand, view, said);
    const auto add = [&reasons](std::string reason) {
      if (reasons.size() < kMaxReasons && std::ranges::count(reasons, reason) == 0)
        reasons.push_back(std::move(reason));
    };
    for (std::string& reason : said) add(std::move(reason));
    if (!demand->shortfall.empty()) add(demand->shortfall);
    for (const std::string& name : demand->vetoed_at) {
      const auto slot = view.slots.find(name);
      if (slot == view.slots.end()) continue;
      for (const Policy* policy : policies) {
        if (auto reason = policy->veto(*demand, slot->second, view)) add(std::move(*reason));
      }
    }
    if (const auto place = places.find(demand->submitter()); place != places.end()) add(place->second);
    if (!reasons.empty()) explanations[demand->name()] = std::move(reasons);
  }
  return explanations;
}

}  // namespace gleaner::negotiator
