#include "agent/desktop.h"

#include <fmt/core.h>

#include <vector>

#include "base/text.h"

namespace gleaner::agent {

void Desktop::set(const std::string& name, Source source) {
  if (std::exchange(sources_[name], source) != source) handlers_.changed();
}

pb::AgentReport Desktop::report() const {
  pb::AgentReport report;
  std::vector<std::string> watched, problems;
  bool starting = false, hidden = true;
  for (const auto& [name, source] : sources_) {
    starting = starting || source.state == Source::State::starting;
    if (source.state == Source::State::broken)
      problems.push_back(fmt::format("{} has failed ({})", name, source.problem));
    if (source.state != Source::State::watching) continue;
    watched.push_back(name);
    if (source.in_use) report.set_in_use(true);
    if (source.sees_input) report.set_sees_input(true);
    if (source.sees_input && !source.in_use_hides_input) hidden = false;
  }
  report.set_in_use_hides_input(report.sees_input() && hidden);
  if (!report.sees_input() && !starting && problems.empty()) {
    problems.emplace_back("neither X11, Wayland's ext-idle-notify-v1 nor GNOME's idle monitor is on offer");
  }
  report.set_watched(join(watched, ", "));
  report.set_problem(join(problems, " and "));
  return report;
}

}  // namespace gleaner::agent
