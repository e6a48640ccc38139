// master/log_file.h: a daemon's log on disk. Past its limit it becomes NAME.old, so it takes at most twice that.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace gleaner::master {

class LogFile {
 public:
  static Result<LogFile> open(const std::string& path, std::int64_t limit);

  // What a full disk refuses is dropped: the daemon must go on.
  void append(std::string_view text);

  int fd() const { return file_.get(); }
  const std::string& path() const { return path_; }
  // The last line appended since forget_last_line(), less its time and the daemon's name.
  std::string last_line() const;
  void forget_last_line() { tail_.clear(); }

 private:
  LogFile(std::string path, std::int64_t limit) : path_(std::move(path)), limit_(limit) {}
  Status reopen();

  std::string path_;
  std::int64_t limit_;
  std::int64_t size_ = 0;
  Fd file_;
  std::string tail_;
};

}  // namespace gleaner::master
