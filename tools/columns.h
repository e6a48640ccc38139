// tools/columns.h: text tables, and the forms in which they show times and ids.
// Whatever a cell holds, it stays on its line and can't drive a terminal.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "job/ids.h"

namespace gleaner::tools {

using Writer = std::function<void(std::string_view)>;
using Row = std::vector<std::string>;

struct Column {
  std::string heading;
  int width = 0;  // The least. As in printf, a positive width aligns to the right.
};

// Columns widen to fit. A long table streams: it is laid out for its first rows, and later ones may widen it.
class Table {
 public:
  struct Style {
    std::string separator = " ";
    std::size_t line_limit = 0;  // The last column is cut to end here. 0: never.
  };

  Table(std::vector<Column> columns, Writer writer) : Table(std::move(columns), std::move(writer), Style{}) {}
  Table(std::vector<Column> columns, Writer writer, Style style);

  void add(Row row);  // An empty row is an empty line.
  void finish();

 private:
  void write(const Row& row) const;

  std::vector<Column> columns_;
  Writer writer_;
  Style style_;
  std::vector<std::size_t> widths_;
  std::vector<Row> waiting_;
  bool streaming_ = false;
};

std::string byte_count(std::int64_t bytes);               // "1.5 GB"
std::string id_text(job::JobId id);                       // "  12.3  ", so that the dots line up.
std::string date_text(UnixTime when);                     // "12/25 11:56", always two words.
std::string duration_text(std::int64_t seconds);          // "0+00:00:04"
std::string local_time(UnixTime when, const char* form);  // By strftime.

}  // namespace gleaner::tools
