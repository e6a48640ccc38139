#include "startd/contribution.h"

#include <fmt/core.h>

#include <vector>

#include "base/text.h"
#include "startd/stored_text.h"

namespace gleaner::startd {
namespace {

constexpr StoredText kContributionFormat{"gleaner contribution", 1};

}  // namespace

void Contribution::credit(const std::string& user, double seconds) {
  core_seconds += seconds;
  if (core_seconds_by_user.size() < kMaxUsersCredited || core_seconds_by_user.contains(user)) {
    core_seconds_by_user[user] += seconds;
  }
}

std::string Contribution::stored() const {
  std::string text = kContributionFormat.heading();
  text += fmt::format("since {}\nfinished {}\ncore-seconds {}\n", since, finished_jobs, core_seconds);
  for (const auto& [user, seconds] : core_seconds_by_user) text += fmt::format("user {} {}\n", seconds, user);
  return text;
}

Result<Contribution> Contribution::from_stored(std::string_view text) {
  TRY_ASSIGN(const std::vector<StoredText::Line> lines, kContributionFormat.read(text));
  Contribution given;
  for (const auto& [key, value] : lines) {
    const std::size_t space = std::min(value.find(' '), value.size());
    const auto number = parse_real(value.substr(0, space));
    if (!(number >= 0 && number < 1e18)) return Diagnostic{fmt::format("\"{}\" is not an amount", printable(value))};
    if (key == "since") given.since = static_cast<UnixTime>(*number);
    if (key == "finished") given.finished_jobs = static_cast<std::int64_t>(*number);
    if (key == "core-seconds") given.core_seconds = *number;
    if (key == "user") given.core_seconds_by_user[std::string(trim(value.substr(space)))] = *number;
  }
  return given;
}

}  // namespace gleaner::startd
