// base/fd.h: an owned file descriptor, and whole reads and writes on one. Every descriptor is close-on-exec.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace gleaner {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0644);
Result<Fd> open_at(int dir, const std::string& path, int flags, mode_t mode = 0644);
// Like open_at, but `path` can't lead out of `dir` and no part of it may be a symbolic link.
Result<Fd> open_beneath(int dir, const std::string& path, int flags, mode_t mode = 0644);

struct Pipe {
  Fd read, write;
};
Result<Pipe> make_pipe();

Status write_all(int fd, std::string_view data);
Status write_all_at(int fd, std::string_view data, std::uint64_t offset);
// Up to `size` bytes; fewer only at the end of the file.
Result<std::string> read_at(int fd, std::size_t size, std::uint64_t offset);
// Fails with EFBIG past `limit` bytes.
Result<std::string> read_to_end(int fd, std::size_t limit);

void set_nonblocking(int fd);

}  // namespace gleaner
