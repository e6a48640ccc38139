#include "tools/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <string>

#include "base/fd.h"
#include "base/text.h"

namespace gleaner::tools {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{64} << 10;

struct Streams {
  std::string pending;
  int failure = 0;  // The errno of the first write that failed.
  std::string program = "gleaner";
};

Streams& streams() {
  static Streams streams;
  return streams;
}

}  // namespace

void write_out(std::string_view text) {
  streams().pending += text;
  if (streams().pending.size() >= kBufferBytes) flush_out();
}

void flush_out() {
  Streams& out = streams();
  if (out.failure == 0 && !out.pending.empty()) {
    if (const Status written = write_all(STDOUT_FILENO, out.pending); !written) out.failure = written.error().code;
  }
  out.pending.clear();
}

void write_error(std::string_view text) {
  flush_out();
  (void)write_all(STDERR_FILENO, text);  // There is nowhere left to complain.
}

bool output_closed() { return streams().failure != 0; }

Status finish_output() {
  flush_out();
  const int failure = streams().failure;
  if (failure != 0 && failure != EPIPE) return system_error("write the output", failure);
  return {};
}

void report(const Diagnostic& diagnostic, std::string_view severity) {
  Diagnostic placed = diagnostic;
  if (placed.file.empty()) placed.file = streams().program;
  write_error(render(placed, severity) + "\n");
}

int conclude(const Result<int>& outcome) {
  if (!outcome) report(outcome.error());
  if (const Status written = finish_output(); !written) {
    report(written.error());
    return 1;
  }
  return outcome ? *outcome : 1;
}

void name_reports(std::string_view program) { streams().program = program; }

std::size_t terminal_width() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col != 0 ? size.ws_col : 80;
}

}  // namespace gleaner::tools
