#include "simulator/sections.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/lines.h"

namespace gleaner::simulator {
namespace {

Diagnostic bad_value(const Section::Entry& entry, std::string_view wanted, std::string remedy) {
  return entry.place.problem(
      fmt::format("{} = {} is not {}", entry.name, printable(entry.value), wanted),
      entry.value.find('#') != std::string::npos ? "move the comment to a line of its own" : std::move(remedy));
}

Result<Section> read_heading(std::string_view text, const config::Place& place) {
  if (!text.ends_with(']')) return place.problem("this heading is never closed", "end it with ]");
  text = trim(text.substr(1, text.size() - 2));
  const std::size_t gap = std::min(text.find_first_of(" \t"), text.size());
  Section section;
  section.kind = lower(text.substr(0, gap));
  section.name = trim(text.substr(gap));
  section.place = place;
  return section;
}

}  // namespace

std::optional<Section::Entry> Section::take(std::string_view key) {
  asked_.push_back(key);
  std::optional<Entry> last;
  std::erase_if(entries, [&](const Entry& entry) {
    if (iequals(entry.name, key)) last = entry;
    return iequals(entry.name, key);
  });
  return last && !last->value.empty() ? last : std::nullopt;
}

Status Section::take(std::string_view key, std::int64_t& value, std::int64_t least, std::int64_t most) {
  const std::optional<Entry> entry = take(key);
  if (!entry) return {};
  const std::optional<std::int64_t> number = parse_int(entry->value);
  if (!number || *number < least || *number > most)
    return bad_value(*entry, fmt::format("a whole number from {} to {}", least, most), "give one");
  value = *number;
  return {};
}

Status Section::take(std::string_view key, double& value, double most) {
  const std::optional<Entry> entry = take(key);
  if (!entry) return {};
  const std::optional<double> number = parse_real(entry->value);
  if (!number || !(*number >= 0 && *number <= most))
    return bad_value(*entry, fmt::format("a number from 0 to {}", most), "give one, with no unit");
  value = *number;
  return {};
}

Status Section::take(std::string_view key, Duration& value) {
  const std::optional<Entry> entry = take(key);
  if (!entry) return {};
  const std::optional<Duration> time = parse_time(entry->value);
  if (!time) return bad_value(*entry, "a time of up to ten years", "write it as 90s, 15m, 12h or 30d");
  value = *time;
  return {};
}

Status Section::take(std::string_view key, Spread& value) {
  const std::optional<Entry> entry = take(key);
  if (!entry) return {};
  const std::optional<Spread> spread = Spread::parse(entry->value);
  if (!spread) return bad_value(*entry, "a time", "write it as 12h, 8:30, 10m to 2h, or about 30m");
  value = *spread;
  return {};
}

Status Section::take_percentage(std::string_view key, double& fraction) {
  const std::optional<Entry> entry = take(key);
  if (!entry) return {};
  const std::string_view text = entry->value;
  const auto number = text.ends_with('%') ? parse_real(trim(text.substr(0, text.size() - 1))) : std::nullopt;
  if (!number || !(*number >= 0 && *number <= 100)) return bad_value(*entry, "a percentage", "give 0% to 100%");
  fraction = *number / 100;
  return {};
}

Status Section::finish() const {
  if (entries.empty()) return {};
  const Entry& entry = entries.front();
  const std::optional<std::string> meant = config::likely_meant(entry.name, asked_);
  return entry.place.problem(
      fmt::format("{} is no setting of {}", printable(entry.name), kind.empty() ? "a study" : "[" + kind + "]"),
      meant ? fmt::format("did you mean {}?", *meant)
            : "here there are " + join({asked_.begin(), asked_.end()}, ", ") + "; knobs go in the configuration");
}

Result<std::vector<Section>> read_sections(std::string text, const std::string& file,
                                           const std::vector<std::string>& definitions) {
  config::Macros macros;
  for (const std::string& definition : definitions) {
    const std::size_t equals = definition.find('=');
    TRY(macros.define(trim(definition.substr(0, equals)), trim(definition.substr(equals + 1))));
  }
  TRY_ASSIGN(text, config::decode_text(std::move(text), file));
  config::LineReader lines(std::move(text), file);
  config::Usage usage;
  std::vector<Section> sections(1);
  while (const std::optional<config::Line> line = lines.next()) {
    const Result<std::string> expanded = macros.expand(line->text, {.usage = &usage});
    if (!expanded) return line->place.locate(expanded.error());
    const std::string_view words = trim(*expanded);
    if (words.starts_with('[')) {
      TRY_ASSIGN(sections.emplace_back(), read_heading(words, line->place));
      continue;
    }
    const std::size_t equals = words.find('=');
    if (equals == std::string_view::npos || equals == 0) {
      return line->place.problem(fmt::format("\"{}\" is not a setting", printable(words.substr(0, 200))),
                                 "write NAME = VALUE, or a heading such as [jobs alice]");
    }
    sections.back().entries.push_back(
        {std::string(trim(words.substr(0, equals))), std::string(trim(words.substr(equals + 1))), line->place});
  }
  for (const auto& [name, macro] : macros.table()) {
    if (usage.names.contains(name)) continue;
    return Diagnostic{fmt::format("the study has no $({0}), so {0}= would change nothing", printable(name)),
                      "check its spelling; -set changes a knob of the configuration", file};
  }
  return sections;
}

}  // namespace gleaner::simulator
