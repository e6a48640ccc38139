#include "simulator/chance.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/amounts.h"
#include "base/text.h"
#include "simulator/agenda.h"

namespace gleaner::simulator {

std::optional<Duration> parse_time(std::string_view text) {
  if (text.find(':') != std::string_view::npos) {
    const std::optional<int> minute = parse_time_of_day(trim(text));
    return minute ? std::optional<Duration>(*minute * 1min) : std::nullopt;
  }
  const Result<std::int64_t> seconds = parse_seconds(text);
  return seconds ? std::optional<Duration>(*seconds * 1s) : std::nullopt;
}

std::optional<Spread> Spread::parse(std::string_view text) {
  const std::string words = join(split(lower(text), " \t"), " ");
  constexpr std::string_view kAbout = "about ", kTo = " to ";
  const bool about = words.starts_with(kAbout);
  const std::size_t to = about ? std::string::npos : words.find(kTo);
  const auto least = parse_time(about ? words.substr(kAbout.size()) : words.substr(0, to));
  const auto most = to == std::string::npos ? least : parse_time(words.substr(to + kTo.size()));
  if (!least || !most || *most < *least) return std::nullopt;
  return Spread{*least, *most, about};
}

Chance::Chance(std::uint64_t seed, std::string_view name) {
  std::vector<std::uint32_t> words{static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32)};
  for (const char letter : name) words.push_back(static_cast<unsigned char>(letter));
  std::seed_seq sequence(words.begin(), words.end());
  random_.seed(sequence);
}

// The standard fixes what its engines give, but not what its distributions make of that.
double Chance::fraction() { return std::ldexp(static_cast<double>(random_() >> 11), -53); }

Duration Chance::draw(const Spread& spread) {
  const double least = seconds_in(spread.least);
  const double drawn = spread.exponential ? -least * std::log1p(-fraction())
                                          : least + fraction() * seconds_in(spread.most - spread.least);
  return std::chrono::round<std::chrono::milliseconds>(from_seconds(std::min(drawn, seconds_in(kLongestTime))));
}

}  // namespace gleaner::simulator
