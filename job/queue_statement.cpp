#include "job/queue_statement.h"

#include <fmt/core.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <unordered_set>

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "classad/parse.h"
#include "config/lines.h"

namespace gleaner::job {
namespace {

using Form = QueueStatement::Form;

constexpr std::string_view kSeparators = ", \t";
constexpr std::string_view kForms =
    "write queue N, queue VAR in (a, b), queue VARS from FILE or queue VAR matching *.dat";

// Takes `word` off the front of `text`, if it stands there whole.
bool take_word(std::string_view& text, std::string_view word, std::string_view followers = " \t([") {
  if (!istarts_with(text, word)) return false;
  if (text.size() > word.size() && followers.find(text[word.size()]) == std::string::npos) return false;
  text = trim(text.substr(word.size()));
  return true;
}

// Sets the form, and gives what stands before its keyword and after it.
std::pair<std::string_view, std::string_view> split_at_keyword(std::string_view text, Form& form) {
  for (std::size_t at = 0; at != std::string::npos;
       at = text.find_first_not_of(kSeparators, text.find_first_of(kSeparators, at))) {
    std::string_view rest = text.substr(at);
    for (const auto& [word, its_form] :
         {std::pair{"in", Form::in}, {"from", Form::from}, {"matching", Form::matching}}) {
      if (!take_word(rest, word)) continue;
      form = its_form;
      return {text.substr(0, at), rest};
    }
  }
  return {text, {}};
}

// Takes the names off the end of `text`.
std::vector<std::string> take_variables(std::string_view& text) {
  std::vector<std::string> names;
  while (true) {
    text = text.substr(0, text.find_last_not_of(kSeparators) + 1);
    const std::string_view word = text.substr(text.find_last_of(kSeparators) + 1);
    if (!config::is_macro_name(word) || parse_real(word)) break;
    names.emplace_back(word);
    text.remove_suffix(word.size());
  }
  std::reverse(names.begin(), names.end());
  return names;
}

Result<std::int64_t> parse_count(std::string_view text) {
  if (text.empty()) return 1;
  const auto expr = classad::parse_expr(text, classad::Syntax::old);
  const classad::Value value = expr ? classad::evaluate(*expr, {}) : classad::Value();
  if (value.is_number() && *value.as_real() >= 0) return *value.as_int();
  return Diagnostic{fmt::format("\"{}\" is not a number of jobs", text), std::string(kForms)};
}

// A bracket that holds anything else is the start of a pattern, as in [ab].dat.
Status take_slice(std::string_view& text, Slice& slice) {
  const std::size_t close = text.find_first_not_of("0123456789:-+ \t", 1);
  if (!text.starts_with('[') || close == std::string::npos || text[close] != ']') return {};
  std::string_view inner = text.substr(1, close - 1);
  const bool single = inner.find(':') == std::string::npos;
  if (single && (!parse_int(trim(inner)) || text.find_first_of(" \t(", close) != close + 1)) return {};
  const Diagnostic malformed{fmt::format("[{}] is not a valid slice", inner),
                             "write [START:END] or [START:END:STEP] with a positive step; any part may be left out"};
  std::optional<std::int64_t> step;
  for (std::optional<std::int64_t>* part : {&slice.start, &slice.end, &step}) {
    const std::size_t colon = inner.find(':');
    const std::string_view number = trim(inner.substr(0, colon));
    *part = parse_int(number);
    if (!*part && !number.empty()) return malformed;
    inner = colon == std::string::npos ? "" : inner.substr(colon + 1);
  }
  slice.step = step.value_or(1);
  if (slice.step < 1 || !inner.empty()) return malformed;
  text = trim(text.substr(close + 1));
  return {};
}

// Such a word with nothing after it is the name of a file.
void take_qualifier(std::string_view& text, Form& form) {
  if (text.find_first_of(" \t(") == std::string::npos) return;
  if (form == Form::from && take_word(text, "table", " \t")) form = Form::from_table;
  if (form != Form::matching) return;
  if (take_word(text, "files", " \t(")) {
    form = Form::matching_files;
  } else if (take_word(text, "dirs", " \t(")) {
    form = Form::matching_dirs;
  } else {
    take_word(text, "any", " \t(");
  }
}

template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    if (const std::string_view line = trim(text.substr(0, end)); !line.empty()) visit(line);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

Result<std::string> read_rows(const QueueStatement& statement, bool may_run_commands, bool may_read_stdin) {
  const std::string& source = statement.source;
  if (statement.parenthesized) return source;
  if (source.ends_with('|')) {
    if (!may_run_commands) return Diagnostic{"items can't come from a command here", "put them in a file"};
    return config::read_command_output(trim(std::string_view(source).substr(0, source.size() - 1)));
  }
  if (source != "-") {
    Result<std::string> rows = config::read_text_file(source);
    if (rows || rows.error().code != ENOENT) return rows;
    return Diagnostic{rows.error().cause, "a list of items is looked for in the current folder, not in initialdir"};
  }
  if (!may_read_stdin) return Diagnostic{"standard input is not free to supply items", "put them in a file"};
  TRY_ASSIGN(std::string bytes, read_to_end(STDIN_FILENO, kMaxWholeFile));
  return config::decode_text(std::move(bytes), "standard input");
}

// The first row names the variables, and only commas separate fields.
Status add_table(std::string_view rows, std::vector<std::string>& variables, ItemList& items) {
  variables.clear();
  for_each_line(rows, [&](std::string_view row) {
    row = row.substr(0, row.find_last_not_of(", \t") + 1);  // A spreadsheet saves its empty rows and columns too.
    if (row.empty()) return;
    if (variables.empty()) {
      variables = split(row, ",");
      for (std::string& name : variables) name = std::string(trim(name));
      return;
    }
    std::string item(row);
    std::size_t comma = 0;
    for (std::size_t i = 1; i < variables.size() && (comma = item.find(',', comma)) != std::string::npos; ++i)
      item[comma] = '\x1F';
    items.add(comma == std::string::npos ? item + '\x1F' : item);
  });
  const auto bad = std::find_if_not(variables.begin(), variables.end(), config::is_macro_name);
  if (bad == variables.end()) return {};
  return Diagnostic{fmt::format("the table's heading \"{}\" can't name a macro", *bad),
                    "start the table with names made of letters, digits and _, separated by commas"};
}

// Folders end in '/'.
std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (::glob(pattern.c_str(), GLOB_MARK | GLOB_NOSORT, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
  std::sort(paths.begin(), paths.end());
  return paths;
}

void add_matches(const QueueStatement& statement, ItemList& items) {
  std::unordered_set<std::string> seen;
  for (const std::string& pattern : split(statement.source)) {
    for (const std::string& path : matches_of(pattern)) {
      const bool unwanted = statement.form == (path.ends_with('/') ? Form::matching_files : Form::matching_dirs);
      const bool is_dots = name_of(path) == "." || name_of(path) == ".." || path == "./" || path == "../" ||
                           path.ends_with("/./") || path.ends_with("/../");
      if (!unwanted && (!is_dots || path.starts_with(pattern)) && seen.insert(path).second) items.add(path);
    }
  }
}

}  // namespace

bool Slice::selects(std::int64_t index, std::int64_t total) const {
  const auto place = [&](std::int64_t bound) { return bound < 0 ? std::max<std::int64_t>(bound + total, 0) : bound; };
  const std::int64_t first = place(start.value_or(0));
  return index >= first && index < place(end.value_or(total)) && (index - first) % step == 0;
}

Status QueueStatement::continue_with(std::string_view line) {
  if (line.starts_with(')')) {
    continues = false;
    const std::string_view rest = trim(line.substr(1));
    if (rest.empty() || rest.starts_with('#')) return {};
    return Diagnostic{fmt::format("\"{}\" follows the end of the list", rest), "put it on a line of its own"};
  }
  // A row of `from` is free text, so only a line of its own ends that list.
  if (form != Form::from && form != Form::from_table && line.ends_with(')') &&
      std::count(line.begin(), line.end(), ')') > std::count(line.begin(), line.end(), '(')) {
    continues = false;
    line.remove_suffix(1);
  }
  source.append("\n").append(line);
  return {};
}

Result<QueueStatement> parse_queue_statement(std::string_view text) {
  QueueStatement statement;
  auto [count, items] = split_at_keyword(trim(text), statement.form);
  if (statement.form != Form::count_only) statement.variables = take_variables(count);
  TRY_ASSIGN(statement.count, parse_count(count));
  if (statement.form == Form::count_only) return statement;

  if (statement.variables.empty()) statement.variables = {"Item"};
  take_qualifier(items, statement.form);
  TRY(take_slice(items, statement.slice));
  take_qualifier(items, statement.form);
  if (items.empty() && statement.form != Form::in) {
    return Diagnostic{"the queue statement does not say where its items are", std::string(kForms)};
  }
  statement.parenthesized = items.starts_with('(');
  if (statement.parenthesized) {
    statement.continues = !items.ends_with(')');
    items = items.substr(1, items.size() - (statement.continues ? 1 : 2));
  }
  statement.source = items;
  return statement;
}

void ItemList::add(std::string_view item) {
  text_ += item;
  ends_.push_back(text_.size());
}

std::string_view ItemList::operator[](std::int64_t index) const {
  const auto at = static_cast<std::size_t>(index);
  const std::size_t begin = at == 0 ? 0 : ends_[at - 1];
  return std::string_view(text_).substr(begin, ends_[at] - begin);
}

Result<ItemList> load_items(QueueStatement& statement, bool may_run_commands, bool may_read_stdin) {
  ItemList items;
  if (statement.form == Form::count_only) {
    items.add("");
  } else if (statement.form == Form::in) {
    for (const std::string& item : split(statement.source)) items.add(item);
  } else if (statement.form == Form::from) {
    TRY_ASSIGN(const std::string rows, read_rows(statement, may_run_commands, may_read_stdin));
    for_each_line(rows, [&](std::string_view row) { items.add(row); });
  } else if (statement.form == Form::from_table) {
    TRY_ASSIGN(const std::string rows, read_rows(statement, may_run_commands, may_read_stdin));
    TRY(add_table(rows, statement.variables, items));
  } else {
    add_matches(statement, items);
  }
  return items;
}

std::optional<Diagnostic> doubt_about(std::string_view row, std::size_t variables) {
  const auto doubt = [&](std::string_view what, const char* remedy) {
    return Diagnostic{fmt::format("the item \"{}\" {}", row.substr(0, 80), what), remedy};
  };
  if (row.starts_with('#'))
    return doubt("is no comment, and makes a job", "remove it, or skip a first row with from [1:]");
  if (variables < 2 || row.find('\x1F') != std::string::npos) return std::nullopt;
  const std::size_t first_end = row.find_first_of(kSeparators);
  if (row.find(';') < first_end)
    return doubt("is not split at semicolons", "separate fields with commas, spaces or tabs");
  if (first_end == std::string::npos)
    return doubt("has only one field", "if it is a title, remove it or skip it with from [1:]");
  const std::size_t comma = row.find(',');
  const bool comma_separated = static_cast<std::size_t>(std::count(row.begin(), row.end(), ',')) == variables - 1;
  if (comma_separated && trim(row.substr(0, comma)).size() > first_end) {
    return doubt("is split at the space in its first field",
                 "add a heading row and use `from table`, which splits only at commas");
  }
  return std::nullopt;
}

void split_item(std::string_view item, std::vector<std::string>& fields) {
  const bool by_unit_separator = item.find('\x1F') != std::string::npos;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const bool last = i + 1 == fields.size();
    const std::size_t end = last ? std::string::npos : item.find_first_of(by_unit_separator ? "\x1F" : kSeparators);
    fields[i] = trim(item.substr(0, end));
    item = end == std::string::npos ? "" : trim(item.substr(end));
    if (item.starts_with(by_unit_separator ? '\x1F' : ',')) item = trim(item.substr(1));
  }
}

}  // namespace gleaner::job
