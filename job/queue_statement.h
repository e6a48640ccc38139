// job/queue_statement.h: queue [COUNT] [VARIABLES in|from|matching [table|files|dirs] [SLICE] ITEMS], and its items.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gleaner::job {

// [start:end:step], as in Python.
struct Slice {
  std::optional<std::int64_t> start, end;
  std::int64_t step = 1;

  bool selects(std::int64_t index, std::int64_t total) const;
};

struct QueueStatement {
  enum class Form : std::uint8_t { count_only, in, from, from_table, matching, matching_files, matching_dirs };

  Form form = Form::count_only;
  std::int64_t count = 1;  // Jobs for each item.
  std::vector<std::string> variables;
  Slice slice;
  std::string source;  // Items, patterns, a file's name or a command; without the parentheses.
  bool parenthesized = false;
  bool continues = false;  // The list goes on in the following lines.

  // Takes the next of those lines.
  Status continue_with(std::string_view line);
};

// `text` is what follows the word "queue", with its macros expanded.
Result<QueueStatement> parse_queue_statement(std::string_view text);

// Items, packed so that a million take little more room than their text.
class ItemList {
 public:
  void add(std::string_view item);
  std::int64_t size() const { return static_cast<std::int64_t>(ends_.size()); }
  std::string_view operator[](std::int64_t index) const;

 private:
  std::string text_;
  std::vector<std::size_t> ends_;
};

// Reads the file, runs the command or matches the patterns. A statement with only a count has one empty item.
// A table's heading replaces the statement's variables.
Result<ItemList> load_items(QueueStatement& statement, bool may_run_commands, bool may_read_stdin);

// What is odd about a row, for a statement with so many variables: a title, a comment or another separator.
std::optional<Diagnostic> doubt_about(std::string_view row, std::size_t variables);

// Fills each of `fields`. Commas and white space separate them, or U+001F alone if the item has one.
// The last takes all that is left.
void split_item(std::string_view item, std::vector<std::string>& fields);

}  // namespace gleaner::job
