#include "config/lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/files.h"
#include "base/process.h"

namespace gleaner::config {
namespace {

void append_utf8(char32_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const int trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> trailing) | (code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

std::optional<std::string> from_utf16(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  const auto unit = [&](std::size_t at) -> char32_t {
    const auto byte = [&](std::size_t i) { return char32_t{static_cast<unsigned char>(bytes[at + i])}; };
    return big_endian ? byte(0) << 8 | byte(1) : byte(1) << 8 | byte(0);
  };
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xF800) == 0xD800) {
      at += 2;
      if (code >= 0xDC00 || at == bytes.size() || (unit(at) & 0xFC00) != 0xDC00) return std::nullopt;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(code, out);
  }
  return out;
}

void normalise_line_ends(std::string& text) {
  if (text.find('\r') == std::string::npos) return;
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r') {
      text[kept++] = text[at];
    } else if (at + 1 == text.size() || (text[at + 1] != '\n' && text.compare(at + 1, 2, "\r\n") != 0)) {
      text[kept++] = '\n';  // A lone CR ends a line; CR CR LF is a CRLF file that was converted twice.
    }
  }
  text.resize(kept);
}

Result<std::vector<std::string>> split_command(std::string_view line) {
  std::vector<std::string> words;
  char quote = 0;
  bool in_word = false;
  for (const char c : line) {
    if (!quote && (c == ' ' || c == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == quote) {
      quote = 0;
    } else if (!quote && (c == '"' || c == '\'')) {
      quote = c;
    } else {
      words.back() += c;
    }
  }
  if (quote) return Diagnostic{fmt::format("the command `{}` has an unclosed quote", printable(line)), "close it"};
  if (words.empty()) return Diagnostic{"the command to run is empty", "name a program"};
  return words;
}

// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
    std::swap(older, last);
    std::swap(last, row);
  }
  return last[b.size()];
}

}  // namespace

Result<std::string> decode_text(std::string bytes, const std::string& file) {
  const Place place{file};
  // Without a mark, UTF-16 shows itself by the zero half of a first, ASCII, character.
  const bool unmarked = bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0');
  if (unmarked || bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    std::optional<std::string> text = from_utf16(bytes, bytes[0] == '\xFE' || bytes[0] == '\0');
    if (!text) return place.problem("this looks like UTF-16 text, but is damaged", "save it as UTF-8");
    bytes = std::move(*text);
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  normalise_line_ends(bytes);
  if (const std::size_t zero = bytes.find('\0'); zero != std::string::npos) {
    const std::string_view before = std::string_view(bytes).substr(0, zero);
    const int line = 1 + static_cast<int>(std::count(before.begin(), before.end(), '\n'));
    return Place{file, line}.problem("this is not a text file: it holds a zero byte",
                                     "check that it is the right file, and save it as UTF-8 text");
  }
  return bytes;
}

Result<std::string> read_text_file(const std::string& path) {
  TRY_ASSIGN(std::string bytes, read_file(path));
  return decode_text(std::move(bytes), path);
}

Result<std::string> read_command_output(std::string_view command_line) {
  Command command;
  TRY_ASSIGN(command.argv, split_command(command_line));
  TRY_ASSIGN(Captured result, capture(std::move(command), 5min));
  if (!result.exit.success()) {
    const std::string_view said = trim(result.err).substr(0, 500);
    return Diagnostic{fmt::format("the command `{}` {}{}{}", printable(trim(command_line)), result.exit.describe(),
                                  said.empty() ? "" : ": ", printable(said)),
                      "run it by hand to see why"};
  }
  return decode_text(std::move(result.out), std::string(command_line));
}

std::optional<std::string_view> LineReader::next_physical() {
  if (offset_ >= text_.size()) return std::nullopt;
  const std::size_t end = std::min(text_.find('\n', offset_), text_.size());
  std::string_view line = std::string_view(text_).substr(offset_, end - offset_);
  offset_ = end + 1;
  ++line_;
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);  // Left where files were joined with cat.
  return trim(line);
}

std::optional<Line> LineReader::next(bool join) {
  std::string text;
  int first = 0;
  while (const std::optional<std::string_view> line = next_physical()) {
    if (line->starts_with('#')) continue;
    if (text.empty()) first = line_;
    const bool continues = join && line->ends_with('\\');
    text += line->substr(0, line->size() - (continues ? 1 : 0));
    if (!continues && !text.empty()) break;
  }
  if (text.empty()) return std::nullopt;
  text.resize(trim(text).size());
  return Line{std::move(text), {file_, first}};
}

std::optional<bool> parse_boolean(std::string_view text) {
  text = trim(text);
  if (iequals(text, "true") || iequals(text, "yes") || iequals(text, "t")) return true;
  if (iequals(text, "false") || iequals(text, "no") || iequals(text, "f")) return false;
  if (const std::optional<double> number = parse_real(text)) return *number != 0;
  return std::nullopt;
}

std::optional<std::string> likely_meant(std::string_view word, const std::vector<std::string_view>& candidates) {
  // Short words are too often one letter away from each other by chance.
  std::size_t allowed = word.size() < 4 ? 0 : word.size() < 10 ? 1 : 2;
  const std::string folded = lower(word);
  std::optional<std::string> best;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() > word.size() + allowed || word.size() > candidate.size() + allowed) continue;
    const std::size_t distance = edit_distance(folded, lower(candidate));
    if (distance == 0) return std::nullopt;
    if (distance < allowed || (distance == allowed && !best)) {
      best = candidate;
      allowed = distance;
    }
  }
  return best;
}

}  // namespace gleaner::config
