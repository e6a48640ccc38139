#include "startd/presence/inotify.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace gleaner::startd {

Inotify::Inotify(wire::Loop& loop, std::function<void(int)> callback)
    : callback_(std::move(callback)), fd_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (fd_) watch_.emplace(loop, fd_.get()).whenever_readable([this] { read(); });
}

int Inotify::add(const std::string& path, std::uint32_t events) const {
  return ::inotify_add_watch(fd_.get(), path.c_str(), events);
}

void Inotify::read() {
  std::array<char, 4096> bytes{};
  const ssize_t size = ::read(fd_.get(), bytes.data(), bytes.size());
  for (ssize_t at = 0; at < size;) {
    inotify_event event;
    std::memcpy(&event, bytes.data() + at, sizeof event);
    at += static_cast<ssize_t>(sizeof event + event.len);
    if ((event.mask & IN_ALL_EVENTS) != 0) callback_(event.wd);
  }
}

}  // namespace gleaner::startd
