#include "tools/columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "base/text.h"

namespace gleaner::tools {
namespace {

constexpr std::size_t kRowsBeforeStreaming = 2000;
// The last column keeps this much, however narrow the terminal.
constexpr std::size_t kLeastLastColumn = 16;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

std::size_t characters(std::string_view text) {
  return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), starts_character));
}

std::string_view first_characters(std::string_view text, std::size_t count) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (starts_character(text[i]) && count-- == 0) return text.substr(0, i);
  }
  return text;
}

std::tm local(UnixTime when) {
  const std::time_t time = when;
  std::tm parts{};
  if (!::localtime_r(&time, &parts)) parts = {};
  return parts;
}

}  // namespace

Table::Table(std::vector<Column> columns, Writer writer, Style style)
    : columns_(std::move(columns)), writer_(std::move(writer)), style_(std::move(style)) {
  Row headings;
  for (const Column& column : columns_) {
    widths_.push_back(static_cast<std::size_t>(std::abs(column.width)));
    headings.push_back(column.heading);
  }
  add(std::move(headings));
}

void Table::add(Row row) {
  for (std::size_t i = 0; i < row.size(); ++i) {
    row[i] = printable(row[i]);
    widths_.at(i) = std::max(widths_.at(i), characters(row[i]));
  }
  waiting_.push_back(std::move(row));
  if (streaming_ || waiting_.size() >= kRowsBeforeStreaming) finish();
}

void Table::finish() {
  for (const Row& row : waiting_) write(row);
  waiting_.clear();
  streaming_ = true;
}

void Table::write(const Row& row) const {
  std::string line;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (i > 0) line += style_.separator;
    const std::size_t padding = widths_[i] - characters(row[i]);
    if (columns_[i].width > 0) {
      line.append(padding, ' ') += row[i];
    } else if (i + 1 < row.size()) {
      line.append(row[i]).append(padding, ' ');
    } else if (style_.line_limit != 0) {
      const std::size_t used = characters(line);
      line += first_characters(row[i], std::max(style_.line_limit, used + kLeastLastColumn) - used);
    } else {
      line += row[i];
    }
  }
  line += '\n';
  writer_(line);
}

std::string id_text(job::JobId id) { return fmt::format("{:4}.{:<3}", id.cluster, id.proc); }

std::string date_text(UnixTime when) {
  const std::tm parts = local(when);
  return fmt::format("{:2}/{:<2} {:02}:{:02}", parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min);
}

std::string duration_text(std::int64_t seconds) {
  seconds = std::max<std::int64_t>(seconds, 0);
  return fmt::format("{}+{:02}:{:02}:{:02}", seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

std::string local_time(UnixTime when, const char* form) {
  const std::tm parts = local(when);
  std::string text(64, '\0');
  text.resize(std::strftime(text.data(), text.size(), form, &parts));
  return text;
}

std::string byte_count(std::int64_t bytes) {
  constexpr std::string_view kUnits[] = {"B ", "KB", "MB", "GB", "TB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < std::size(kUnits); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

}  // namespace gleaner::tools
