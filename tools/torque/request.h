// tools/torque/request.h: all that qsub is asked, by a script's directives and then by its own options.
#pragma once

#include <set>

#include "base/clock.h"
#include "tools/tool.h"
#include "tools/torque/resources.h"

namespace gleaner::tools::torque {

struct Request {
  explicit Request(UnixTime present) : now(present) {}

  // Each replaces what an earlier one with the same letter, resource or variable said.
  Status take(const Given& option);
  // The lines that begin with `prefix`, up to the script's first command. Errors name the line in `file`.
  Status take_directives(std::string_view script, const std::string& file, std::string_view prefix);

  UnixTime now;
  Arguments plain;  // The options that need no more reading.
  Resources resources;
  std::set<std::int64_t> indices;
  std::optional<std::int64_t> most_running, priority;
  std::optional<UnixTime> start_time;
  std::vector<std::string> variables;  // NAME=value, or NAME for the caller's own.
  std::vector<std::string> script_arguments;
  std::optional<std::string> depend, umask;
  std::vector<Diagnostic> warnings;

 private:
  Status take_value(char letter, const std::string& value);
  Status take_attributes(std::string_view list);
  Status take_line(std::string_view written, const std::string& file, int number);
};

}  // namespace gleaner::tools::torque
