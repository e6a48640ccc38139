// base/text.h: small operations on text. Letter case means ASCII case, as it does in HTCondor's languages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gleaner {

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
bool iequals(std::string_view a, std::string_view b);
bool istarts_with(std::string_view text, std::string_view prefix);

// Orders a map's keys without regard to case.
struct CaseLess {
  using is_transparent = void;
  bool operator()(std::string_view a, std::string_view b) const;
};

// The pieces between any of `separators`, without the empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators = ", \t\r\n");
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// The whole text as a number, or nothing.
std::optional<std::int64_t> parse_int(std::string_view text);
std::optional<double> parse_real(std::string_view text);

std::string to_hex(std::string_view bytes);
// Control characters become escapes, so that someone's text stays on its line and can't drive a terminal.
std::string printable(std::string_view text);

}  // namespace gleaner
