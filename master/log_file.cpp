#include "master/log_file.h"

#include <unistd.h>

#include <cctype>
#include <cstdio>

#include "base/text.h"

namespace gleaner::master {
namespace {

constexpr std::size_t kTailBytes = 4096;

}  // namespace

Result<LogFile> LogFile::open(const std::string& path, std::int64_t limit) {
  LogFile log(path, limit);
  TRY(log.reopen());
  return log;
}

Status LogFile::reopen() {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_APPEND;
  TRY_ASSIGN(file_, open_file(path_, kFlags));
  size_ = ::lseek(file_.get(), 0, SEEK_END);
  if (size_ < limit_) return {};
  if (::rename(path_.c_str(), (path_ + ".old").c_str()) != 0) return system_error("set aside " + path_);
  TRY_ASSIGN(file_, open_file(path_, kFlags));
  size_ = 0;
  return {};
}

void LogFile::append(std::string_view text) {
  tail_ += text;
  if (tail_.size() > kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
  if (size_ >= limit_ && !reopen()) return;
  if (write_all(file_.get(), text)) size_ += static_cast<std::int64_t>(text.size());
}

std::string LogFile::last_line() const {
  std::string_view line = trim(tail_);
  line.remove_prefix(line.rfind('\n') + 1);
  const std::size_t name_end = line.find(": ");
  if (name_end != std::string_view::npos && std::isdigit(static_cast<unsigned char>(line[0])) != 0) {
    line.remove_prefix(name_end + 2);
  }
  if (constexpr std::string_view kLabel = "error: "; line.starts_with(kLabel)) line.remove_prefix(kLabel.size());
  return std::string(line);
}

}  // namespace gleaner::master
