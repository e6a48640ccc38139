#include "base/fd.h"

#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace gleaner {

void Fd::reset(int fd) {
  const int saved = errno;  // A caller may still be about to report the failure that led here.
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
  errno = saved;
}

Result<Fd> open_file(const std::string& path, int flags, mode_t mode) { return open_at(AT_FDCWD, path, flags, mode); }

Result<Fd> open_at(int dir, const std::string& path, int flags, mode_t mode) {
  Fd fd(static_cast<int>(TEMP_FAILURE_RETRY(::openat(dir, path.c_str(), flags | O_CLOEXEC, mode))));
  if (!fd) return system_error("open " + path);
  return fd;
}

Result<Fd> open_beneath(int dir, const std::string& path, int flags, mode_t mode) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC),
               .mode = creates ? (mode & 07777) : 0,
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  for (;;) {
    Fd fd(static_cast<int>(::syscall(SYS_openat2, dir, path.c_str(), &how, sizeof how)));
    if (fd) return fd;
    // EAGAIN: a rename elsewhere raced with the lookup of a "..".
    if (errno != EINTR && (errno != EAGAIN || (flags & O_NONBLOCK) != 0)) return system_error("open " + path);
  }
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_error("make a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Status write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, data.data(), data.size()));
    if (count < 0) return system_error("write");
    data.remove_prefix(count);
  }
  return {};
}

Status write_all_at(int fd, std::string_view data, std::uint64_t offset) {
  while (!data.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pwrite(fd, data.data(), data.size(), static_cast<off_t>(offset)));
    if (count < 0) return system_error("write");
    data.remove_prefix(count);
    offset += count;
  }
  return {};
}

Result<std::string> read_at(int fd, std::size_t size, std::uint64_t offset) {
  std::string data(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::pread(fd, data.data() + filled, size - filled, static_cast<off_t>(offset + filled)));
    if (count < 0) return system_error("read");
    if (count == 0) break;
    filled += count;
  }
  data.resize(filled);
  return data;
}

Result<std::string> read_to_end(int fd, std::size_t limit) {
  std::string data;
  std::array<char, 16384> buffer;
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
    if (count < 0) return system_error("read");
    if (count == 0) return data;
    if (data.size() + count > limit) return system_error("read over " + std::to_string(limit) + " bytes", EFBIG);
    data.append(buffer.data(), count);
  }
}

void set_nonblocking(int fd) { ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK); }

}  // namespace gleaner
