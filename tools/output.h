// tools/output.h: a tool's standard output and error, for one thread.
// Output is buffered until it is large, flushed, or followed by an error, or the tool returns. SIGPIPE is ignored:
// once the reader has gone, output is dropped and the tool goes on. Any other failure to write makes the status 1.
#pragma once

#include <fmt/core.h>

#include <string_view>

#include "base/result.h"

namespace gleaner::tools {

void write_out(std::string_view text);
void write_error(std::string_view text);
void flush_out();
// Whether nobody reads the output any more, so that a tool which only prints can stop.
bool output_closed();
// Flushes, and says whether anything was lost that a reader wanted.
Status finish_output();

template <class... Args>
void print(fmt::format_string<Args...> format, Args&&... args) {
  write_out(fmt::vformat(format, fmt::make_format_args(args...)));
}
template <class... Args>
void print_error(fmt::format_string<Args...> format, Args&&... args) {
  write_error(fmt::vformat(format, fmt::make_format_args(args...)));
}

// On standard error: "condor_q: error: CAUSE", or with a place "a.sub:7: error: CAUSE", and then the remedy.
void report(const Diagnostic& diagnostic, std::string_view severity = "error");
inline void warn(const Diagnostic& diagnostic) { report(diagnostic, "warning"); }
void name_reports(std::string_view program);
// Reports a failure, flushes, and gives the program's exit status.
int conclude(const Result<int>& outcome);

// The width of the terminal on standard output, or 0 if that is no terminal.
std::size_t terminal_width();

}  // namespace gleaner::tools
