#include "base/amounts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "base/text.h"

namespace gleaner {
namespace {

struct Unit {
  std::string_view spellings;  // From the shortest to the longest.
  std::int64_t size = 0;

  std::string_view letter() const { return spellings.substr(0, 1); }
  std::string_view word() const { return spellings.substr(spellings.rfind(' ') + 1); }
};

constexpr Unit kTimeUnits[] = {{"d day", 86400}, {"h hr hour", 3600}, {"m min minute", 60}, {"s sec second", 1}};
constexpr Unit kSizeUnits[] = {{"t tb tib", 1 << 20}, {"g gb gib", 1 << 10}, {"m mb mib", 1}};
constexpr double kLargestAmount = 3650 * 86400.0;

// Numbers, each with its unit, added up. Only 0 needs none.
std::optional<std::int64_t> parse_amount(std::string_view given, std::span<const Unit> units) {
  const std::string lowered = lower(trim(given));
  if (lowered == "0") return 0;
  constexpr std::string_view kDigits = "0123456789.";
  std::string_view text = lowered;
  double total = 0;
  do {
    const std::size_t digits = std::min(text.find_first_not_of(kDigits), text.size());
    const std::size_t end = std::min(text.find_first_of(kDigits, digits), text.size());
    const auto number = parse_real(text.substr(0, digits));
    const std::string_view word = trim(text.substr(digits, end - digits));
    const auto unit = std::ranges::find_if(units, [word](const Unit& each) {
      return std::ranges::any_of(split(each.spellings), [word](const std::string& spelling) {
        return word == spelling || (spelling.size() > 1 && word == spelling + "s");
      });
    });
    if (!number || unit == units.end()) return std::nullopt;
    total += *number * static_cast<double>(unit->size);
    text.remove_prefix(end);
  } while (!text.empty());
  return total <= kLargestAmount ? std::optional<std::int64_t>(std::llround(total)) : std::nullopt;
}

std::string in_largest_unit(std::int64_t amount, std::span<const Unit> units) {
  const Unit& unit = *std::ranges::find_if(units, [amount](const Unit& each) { return amount % each.size == 0; });
  return amount == 0 ? "0" : fmt::format("{}{}", amount / unit.size, unit.letter());
}

}  // namespace

Result<std::int64_t> parse_seconds(std::string_view text) {
  if (const auto seconds = parse_amount(text, kTimeUnits)) return *seconds;
  return Diagnostic{fmt::format("\"{}\" is not a length of time", printable(text)),
                    "write it with a unit, as in 90s, 10m, 1h30m or 2d, and under ten years"};
}

Result<std::int64_t> parse_mebibytes(std::string_view text) {
  if (const auto size = parse_amount(text, kSizeUnits)) return *size;
  return Diagnostic{fmt::format("\"{}\" is not an amount of memory", printable(text)),
                    "write it with a unit, as in 512M or 4G"};
}

std::optional<int> parse_time_of_day(std::string_view text) {
  if (text.find_first_not_of("0123456789:") != std::string_view::npos) return std::nullopt;
  const std::size_t colon = text.find(':');
  const auto hour = parse_int(text.substr(0, colon));
  const auto minute = colon == std::string_view::npos ? 0 : parse_int(text.substr(colon + 1));
  if (!hour || !minute || *hour > 24 || *minute > 59 || *hour * 60 + *minute > kMinutesInDay) return std::nullopt;
  return static_cast<int>(*hour * 60 + *minute);
}

std::string time_of_day(int minute) { return fmt::format("{:02}:{:02}", minute / 60, minute % 60); }

std::string short_time(std::int64_t seconds) { return in_largest_unit(seconds, kTimeUnits); }

std::string short_size(std::int64_t mebibytes) { return upper(in_largest_unit(mebibytes, kSizeUnits)); }

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string time_in_words(std::int64_t seconds) {
  for (std::size_t i = 0; i + 1 < std::size(kTimeUnits); ++i) {
    const Unit& unit = kTimeUnits[i];
    if (seconds < unit.size) continue;
    const std::int64_t rest = seconds % unit.size / kTimeUnits[i + 1].size;
    return counted(seconds / unit.size, unit.word()) + (rest == 0 ? "" : " " + counted(rest, kTimeUnits[i + 1].word()));
  }
  return counted(std::max<std::int64_t>(seconds, 0), "second");
}

std::string size_in_words(std::int64_t mebibytes) {
  if (mebibytes < 1024) return fmt::format("{} MB", mebibytes);
  return fmt::format("{:g} GB", std::round(static_cast<double>(mebibytes) / 102.4) / 10);
}

}  // namespace gleaner
