#include "job/file_checks.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/files.h"
#include "base/process.h"

namespace gleaner::job {
namespace {

constexpr std::size_t kMaxAnswersKept = 4096;
// A size is only a first guess at the disk that a job needs, so a huge tree is not walked to its end.
constexpr int kMaxFilesSized = 100'000;

Diagnostic failure(std::string_view action, const std::string& path, std::string remedy, int code = errno) {
  Diagnostic problem = system_error(fmt::format("{} {}", action, path), code);
  problem.remedy = std::move(remedy);
  return problem;
}

Diagnostic cannot_write(const std::string& path, int code = errno) {
  return failure(
      "write", path,
      code == ENOENT ? fmt::format("make the folder {} first", parent_of(path)) : "name a file that you may write",
      code);
}

Status check_first_line(const std::string& path, const std::string& shown) {
  const Result<Fd> file = open_file(path, O_RDONLY);
  if (!file) return {};  // A program that runs in place need not be readable.
  TRY_ASSIGN(const std::string start, read_at(file->get(), 256, 0));
  const std::string_view line = std::string_view(start).substr(0, start.find('\n'));
  if (line.starts_with("#!") && line.ends_with('\r')) {
    return Diagnostic{fmt::format("Executable file {} is a script with CRLF (Windows) line ends", shown),
                      fmt::format("convert it with dos2unix {}", shown)};
  }
  if (line.starts_with("\xEF\xBB\xBF#!")) {
    return Diagnostic{fmt::format("Executable file {} has a byte order mark before its #!", shown),
                      "save it as UTF-8 without one"};
  }
  return {};
}

std::int64_t tree_kib(const std::string& path, int& files_left, int (*look)(const char*, struct stat*)) {
  struct stat info{};
  if (--files_left < 0 || look(path.c_str(), &info) != 0) return 0;
  if (!S_ISDIR(info.st_mode)) return (info.st_size + 1023) / 1024;
  std::int64_t total = 0;
  if (const auto names = list_dir(path)) {
    for (const std::string& name : *names) total += tree_kib(join_path(path, name), files_left, ::lstat);
  }
  return total;
}

}  // namespace

template <class Check>
Status FileChecks::once(char kind, const std::string& path, Check check) {
  std::string key = kind + path;
  if (passed_.contains(key)) return {};
  TRY(check());
  if (passed_.size() >= kMaxAnswersKept) passed_.clear();
  passed_.insert(std::move(key));
  return {};
}

Status FileChecks::check_program(const std::string& path, const std::string& shown, bool needs_execute_bit) {
  return once(needs_execute_bit ? 'x' : 'p', path, [&]() -> Status {
    struct stat info{};
    if (::stat(path.c_str(), &info) != 0) {
      if (errno != ENOENT) return failure("read the executable", shown, "check the folders on its path");
      const auto installed = shown.find('/') == std::string::npos ? find_program(shown) : std::nullopt;
      return Diagnostic{fmt::format("Executable file {} does not exist", shown),
                        installed ? fmt::format("PATH is not searched, so write executable = {}", *installed)
                                  : "give its path from the current folder; for a program that only the workstations "
                                    "have, add transfer_executable = false"};
    }
    if (!S_ISREG(info.st_mode) || info.st_size == 0) {
      return Diagnostic{fmt::format("Executable file {} is {}", shown, S_ISREG(info.st_mode) ? "empty" : "not a file"),
                        "name the program or script that the job runs"};
    }
    if (needs_execute_bit && ::access(path.c_str(), X_OK) != 0) {
      return failure("execute", shown, fmt::format("run chmod +x {}", shown));
    }
    return check_first_line(path, shown);
  });
}

Status FileChecks::check_folder(const std::string& path) {
  return once('d', path, [&]() -> Status {
    if (::access((path + "/.").c_str(), X_OK) == 0) return {};
    return failure("enter the folder", path, "make it first, or correct its name");
  });
}

Status FileChecks::check_readable(const std::string& path) {
  return once('r', path, [&]() -> Status {
    if (::access(path.c_str(), R_OK) == 0) return {};
    return failure("read", path, "relative paths start from initialdir, and commas separate the files of a list");
  });
}

Status FileChecks::check_writable(const std::string& path) {
  struct stat info{};
  if (::stat(path.c_str(), &info) == 0) {
    if (S_ISDIR(info.st_mode)) return cannot_write(path, EISDIR);
    return ::access(path.c_str(), W_OK) == 0 ? Status() : cannot_write(path);
  }
  if (errno != ENOENT) return cannot_write(path);
  const std::string folder(parent_of(path));
  return once('w', folder, [&] { return ::access(folder.c_str(), W_OK | X_OK) == 0 ? Status() : cannot_write(path); });
}

Status FileChecks::create_log(const std::string& path) {
  return once('l', path, [&]() -> Status {
    const Result<Fd> log = open_file(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0664);
    return log ? Status() : cannot_write(path, log.error().code);
  });
}

std::int64_t FileChecks::size_in_kib(const std::string& path) {
  if (const auto found = sizes_.find(path); found != sizes_.end()) return found->second;
  if (sizes_.size() >= kMaxAnswersKept) sizes_.clear();
  int files_left = kMaxFilesSized;
  return sizes_[path] = tree_kib(path, files_left, ::stat);
}

}  // namespace gleaner::job
