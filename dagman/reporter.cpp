#include "dagman/reporter.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/files.h"
#include "base/text.h"
#include "dagman/reports.h"

namespace gleaner::dagman {

Logbook::Logbook(const std::string& path) {
  Result<Fd> opened = open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
  if (opened) {
    file_ = *std::move(opened);
  } else {
    warn(opened.error());
  }
}

void Logbook::write(std::string_view line) {
  if (const std::time_t now = std::time(nullptr); std::exchange(stamped_, now) != now) {
    std::tm local{};
    std::array<char, 32> text{};
    if (::localtime_r(&now, &local) != nullptr) std::strftime(text.data(), text.size(), "%D %T ", &local);
    stamp_ = text.data();
  }
  pending_.append(stamp_).append(printable(line)).push_back('\n');
}

void Logbook::complain(std::string_view severity, const Diagnostic& problem) {
  write(fmt::format("{}: {}", severity, one_line(problem)));
  if (file_) (void)write_all(STDERR_FILENO, render(problem, lower(severity)) + "\n");
}

void Logbook::flush() {
  const std::string text = std::exchange(pending_, {});
  if (!file_ || !write_all(file_.get(), text)) (void)write_all(STDERR_FILENO, text);
}

std::optional<Time> StateFiles::due() const {
  const bool dot = dag_.dot_file && (dag_.dot_file->update || dot_files_ == 0);
  const bool wanted = (stale_ && (dot || dag_.status_file)) || (dag_.status_file && dag_.status_file->always_update);
  return wanted ? std::optional(not_before_) : std::nullopt;
}

void StateFiles::write() {
  const Now began = Now::read();
  Status written = write_dot_file();
  Duration pause = 1s;
  if (dag_.status_file) {
    Status replaced =
        replace_file_durably(dag_.status_file->path, status_file_text(options_, dag_, engine_, began.wall));
    if (!replaced) written = std::move(replaced);
    pause = std::max<Duration>(pause, dag_.status_file->pause);
  }
  if (!written && !std::exchange(warned_, true)) logbook_.warn(written.error());
  stale_ = false;
  not_before_ = began.boot + std::max(pause, 20 * (BootClock::now() - began.boot));
}

Status StateFiles::write_dot_file() {
  if (!dag_.dot_file || (dot_files_ > 0 && !(dag_.dot_file->update && stale_))) return {};
  const DotFile& dot = *dag_.dot_file;
  std::string path = dot.path;
  do {
    if (!dot.overwrite) path = fmt::format("{}.{}", dot.path, dot_files_);
    ++dot_files_;
  } while (!dot.overwrite && path_exists(path));
  std::string header;
  if (!dot.header_file.empty()) {
    TRY_ASSIGN(header, read_file(dot.header_file));
  }
  return replace_file_durably(path, dot_text(dag_, engine_, header));
}

}  // namespace gleaner::dagman
