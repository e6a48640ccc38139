#include "startd/presence/agents.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace gleaner::startd {
namespace {

constexpr Duration kFloodMemory = 1min, kAgentReviewGap = 30s;

// Not by name: looking that up can wait on the network.
std::string desktop_of(uid_t user) { return fmt::format("the desktop of user {}", user); }
std::string lost_agent_key(uid_t user) { return fmt::format("lost agent {}", user); }

std::string agent_text(const std::string& text) {
  std::size_t size = std::min(text.size(), kMaxAgentText);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;  // Keeps UTF-8 whole.
  return printable(std::string_view(text).substr(0, size));
}

}  // namespace

Agents::Caller& Agents::admit(wire::Link& link, Time now) {
  const auto [entry, is_new] = callers_.try_emplace(&link, loop_);
  Caller& caller = entry->second;
  if (is_new) {
    caller.key = fmt::format("agent {}", ++last_number_);
    caller.user = link.peer().uid.value_or(0);
  }
  caller.heard = now;
  if (!next_review_.pending()) review_later(now);
  if (now >= caller.second_began + 1s) {
    caller.second_began = now;
    caller.messages = 0;
  }
  if (++caller.messages >= kMaxReportsInSecond) {
    caller.flooded = now;
    link.pause();
    caller.pause.at(caller.second_began + 1s, [&link] { link.resume(); });
  }
  return caller;
}

void Agents::touched(wire::Link& link, std::uint64_t milliseconds_ago, Time now) {
  const Caller& caller = admit(link, now);
  const std::chrono::milliseconds ago(std::min<std::uint64_t>(milliseconds_ago, INT32_MAX));
  attendance_.touch(Attendance::Place::console, desktop_of(caller.user), now - ago);
  show(caller, now);
}

void Agents::reported(wire::Link& link, const pb::AgentReport& report, Time now) {
  Caller& caller = admit(link, now);
  caller.report.reset();
  if (!report.leaving()) {
    caller.report = report;
    caller.report->set_watched(agent_text(report.watched()));
    caller.report->set_problem(agent_text(report.problem()));
  }
  show(caller, now);
  stop_missing(caller.user, now);
}

void Agents::forget(const wire::Link& link, Time now) {
  const auto gone = callers_.extract(&link);
  if (!gone) return;
  const Caller& caller = gone.mapped();
  if (caller.report) {
    lost_[caller.user] = now;
    attendance_.set(lost_agent_key(caller.user),
                    {.problem = fmt::format("the agent on {} has died: start gleaner-agent", desktop_of(caller.user)),
                     .kind = Attendance::Source::Kind::desktop,
                     .sight = Attendance::Source::Sight::blind},
                    now);
  }
  attendance_.set(caller.key, {}, now);
}

void Agents::review(Time now) {
  // If we have been asleep, so have they.
  const bool slept = now - reviewed_ > 2 * kAgentReviewGap;
  for (auto& [link, caller] : callers_) {
    if (slept) caller.heard = now;
    show(caller, now);
  }
  for (const auto& [user, since] : std::map(lost_)) {
    if (now - since >= kLostAgentMemory) stop_missing(user, now);
  }
  if (!callers_.empty() || !lost_.empty()) review_later(now);
}

void Agents::review_later(Time now) {
  reviewed_ = now;
  next_review_.after(kAgentReviewGap, [this] { review(BootClock::now()); });
}

void Agents::stop_missing(uid_t user, Time now) {
  if (lost_.erase(user) != 0) attendance_.set(lost_agent_key(user), {}, now);
}

void Agents::show(const Caller& caller, Time now) {
  using Source = Attendance::Source;
  const std::string desktop = desktop_of(caller.user);
  Source source;
  if (const auto& report = caller.report) {
    source.kind = Source::Kind::desktop;
    source.sight = Source::Sight::blind;
    if (now - caller.heard > kAgentSilenceLimit) {
      source.problem = fmt::format("the agent on {} has gone silent: start gleaner-agent again", desktop);
    } else {
      if (report->sees_input()) source.sight = report->remote() ? Source::Sight::none : Source::Sight::clear;
      if (!report->watched().empty()) source.watched = fmt::format("{} ({})", desktop, report->watched());
      if (!report->problem().empty()) source.problem = fmt::format("on {}, {}", desktop, report->problem());
      source.in_use = report->in_use();
      source.in_use_hides_input = report->in_use_hides_input();
    }
  }
  if (caller.flooded && now - *caller.flooded < kFloodMemory) {
    source.problem = fmt::format("a program on {} floods the startd with reports, and is being slowed", desktop);
  }
  attendance_.set(caller.key, std::move(source), now);
}

}  // namespace gleaner::startd
