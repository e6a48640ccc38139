#include "startd/presence/attendance.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace gleaner::startd {
namespace {

constexpr int kContradictionsOfStuckHint = 3;

std::string short_list(std::vector<std::string> items, std::string_view separator) {
  std::erase(items, "");
  if (const std::size_t count = items.size(); count > kMaxListedSources) {
    items.resize(kMaxListedSources);
    items.push_back(fmt::format("and {} more", count - kMaxListedSources));
  }
  return join(items, separator);
}

}  // namespace

void Attendance::touch(Place place, const std::string& by, Time when) {
  if (when > last_touch_) {
    if (last_toucher_.empty() || when - last_touch_ >= kShortestBreak) sitting_since_ = when;
    last_touch_ = when;
    last_toucher_ = by;
  }
  if (when <= (place == Place::console ? console_ : anywhere_)) return;
  anywhere_ = std::max(anywhere_, when);
  if (place == Place::console) console_ = when;
  changed_();
}

void Attendance::set(const std::string& key, Source source, Time now) {
  const auto known = sources_.find(key);
  if (source == (known == sources_.end() ? Source() : known->second.source)) return;
  catch_up(now);
  Entry& entry = sources_[key];
  if (!entry.source.in_use) entry.in_use_since = now;
  entry.source = std::move(source);
  if (entry.source == Source()) sources_.erase(key);
  changed_();
}

void Attendance::forget_all(Time now) {
  catch_up(now);
  sources_.clear();
  hint_.reset();
}

void Attendance::hint(bool idle, Time now) {
  const std::optional<Hint> before = hint_;
  if (!before || before->idle != idle) {
    hint_ = {idle, now, now};
    // It also turns for ssh with no terminal, such as a backup's, so it counts only where nothing sees better.
    const auto sees = [](const auto& named) { return named.second.source.sight == Source::Sight::clear; };
    if (before && !idle && std::ranges::none_of(sources_, sees)) touch(Place::afar, "logind", now);
    return;
  }
  hint_->heard = now;
  if (idle && last_touch_ > before->heard) ++hint_->contradictions;
}

Time Attendance::believed_until(const Entry& entry) const {
  return std::max(entry.in_use_since, last_touch_) + longest_use_;
}

bool Attendance::cannot_tell(Time now) const {
  using Kind = Source::Kind;
  const auto any = [this, now](Kind kind, Source::Sight sight) {
    return std::ranges::any_of(sources_, [&](const auto& named) {
      const Source& source = named.second.source;
      const bool dazzled = source.in_use && source.in_use_hides_input && now > believed_until(named.second);
      return source.kind == kind && (dazzled ? Source::Sight::blind : source.sight) == sight;
    });
  };
  return (any(Kind::devices, Source::Sight::blind) && !any(Kind::desktop, Source::Sight::clear)) ||
         (any(Kind::desktop, Source::Sight::blind) && !any(Kind::devices, Source::Sight::clear));
}

void Attendance::catch_up(Time now) {
  if (cannot_tell(now)) console_ = now;
  for (const auto& [key, entry] : sources_) {
    if (entry.source.in_use) console_ = std::max(console_, std::min(now, believed_until(entry)));
  }
  anywhere_ = std::max(anywhere_, console_);
}

void Attendance::describe(Conditions& conditions, Time now) {
  catch_up(now);
  conditions.keyboard_idle = whole_seconds(now - anywhere_);
  conditions.console_idle = whole_seconds(now - console_);

  std::vector<std::string> watched, problems;
  if (cannot_tell(now))
    problems.emplace_back("nothing can tell whether anyone is here, so the machine counts as in use");
  for (const auto& [key, entry] : sources_) {
    watched.push_back(entry.source.watched);
    problems.push_back(entry.source.problem);
    if (entry.source.in_use && now > believed_until(entry)) {
      problems.push_back(
          fmt::format("{} has been held awake for longer than MAX_INHIBIT_TIME with no touch, which no longer counts",
                      entry.source.watched));
    }
  }
  if (!last_toucher_.empty() && now - last_touch_ < kShortestBreak && last_touch_ - sitting_since_ >= kLongestSitting) {
    problems.push_back(fmt::format("activity has not paused for a day, so {} may be faulty", last_toucher_));
  }
  if (hint_ && hint_->contradictions >= kContradictionsOfStuckHint) {
    problems.emplace_back("logind's IdleHint is stuck at idle, and is ignored");
  } else if (hint_ && !hint_->idle && hint_->heard - std::max(hint_->since, anywhere_) >= kLongestBusyHint) {
    problems.emplace_back("logind's IdleHint is stuck at busy, and is ignored");
  }
  conditions.sources = short_list(std::move(watched), ", ");
  conditions.problem = short_list(std::move(problems), "; ");
}

}  // namespace gleaner::startd
