// config/lines.h: from a file as someone saved it to the statements of the configuration or submit language.
// LineReader joins continued lines and drops comments. StatementReader, on top of it, carries out if/elif/else/endif,
// include, error and warning, gathers @= blocks, and hands every other statement to the language that is being read.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/macros.h"

namespace gleaner::config {

inline constexpr std::size_t kMaxIncludeDepth = 20;
inline constexpr std::size_t kMaxIncludes = 10'000;

// Drops a byte order mark, turns UTF-16 into UTF-8, and ends lines with '\n' alone. Refuses what is not text.
// `file` names the source in errors.
Result<std::string> decode_text(std::string bytes, const std::string& file);
Result<std::string> read_text_file(const std::string& path);
// What a command prints, decoded. `command_line` is split at spaces outside quotes; there is no shell.
// Fails unless it exits with 0 within five minutes.
Result<std::string> read_command_output(std::string_view command_line);

struct Line {
  std::string text;  // Trimmed, and never empty.
  Place place;       // Of its first physical line.
};

class LineReader {
 public:
  LineReader(std::string decoded_text, std::string file) : text_(std::move(decoded_text)), file_(std::move(file)) {}

  // The next logical line. With `join` false a final backslash is ordinary text.
  std::optional<Line> next(bool join = true);

 private:
  std::optional<std::string_view> next_physical();

  std::string text_;
  std::string file_;
  std::size_t offset_ = 0;
  int line_ = 0;
};

struct Statement {
  // Of `name = value` or `name @=tag`: one word, which may start with '+' or '-'. Empty for any other statement.
  std::string name;
  // The unexpanded value of an assignment, or else the whole line, as in "queue 3" or "use ROLE : Submit".
  std::string text;
  Place place;

  bool is_assignment() const { return !name.empty(); }
};

class StatementReader {
 public:
  // Conditions and includes expand against `macros`, which must outlive this. The caller defines the assignments.
  explicit StatementReader(const Macros& macros, Expansion how = {});

  // Reads this next, and then goes on with what was being read. `text` need not be decoded.
  Status push_text(std::string text, const std::string& file);
  Status push_file(const std::string& path);
  // Lets a relative `include` that is not in the current folder be found beside the file that names it.
  void include_beside_source() { beside_source_ = true; }
  // Makes `include command` an error, for text that must not run programs.
  void refuse_commands() { commands_refused_ = true; }

  // Nothing at the end.
  Result<std::optional<Statement>> next();
  // The next line of the current source with no meaning given to it, for a list that follows a statement.
  std::optional<Line> next_line(bool join = true);

  // From `warning :` statements.
  const std::vector<Diagnostic>& warnings() const { return warnings_; }
  // Every file and command read so far.
  const std::vector<std::string>& sources_read() const { return sources_read_; }

 private:
  struct Conditional {
    Place place;
    bool active = false;   // The current branch is being read.
    bool decided = false;  // No later branch can be.
    bool in_else = false;
  };
  struct Source {
    LineReader lines;
    std::vector<Conditional> conditionals;
  };

  bool skipping() const;
  Result<std::string> read_block(std::string_view tag, const Place& start);
  Status branch(std::string_view keyword, std::string_view condition, const Place& place);
  Result<bool> test(std::string_view condition) const;
  Status directive(std::string_view keyword, std::string_view options, std::string_view argument, const Place& place);
  Status include(std::string_view options, std::string_view target, const Place& place);

  const Macros& macros_;
  Expansion how_;
  std::vector<Source> sources_;
  std::vector<Diagnostic> warnings_;
  std::vector<std::string> sources_read_;
  bool beside_source_ = false;
  bool commands_refused_ = false;
};

// true, yes, t, false, no or f in any case, or a number.
std::optional<bool> parse_boolean(std::string_view text);

// The candidate that `word` is most likely a misspelling of, if any is that close.
std::optional<std::string> likely_meant(std::string_view word, const std::vector<std::string_view>& candidates);

}  // namespace gleaner::config
