// startd/presence/inotify.h: changes to files and folders, on a Loop.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/fd.h"
#include "wire/loop.h"

namespace gleaner::startd {

// Watching is only a way to hear sooner: it can fail, and events can be lost, so its users also look now and then.
class Inotify {
 public:
  // `callback` gets the number that add() gave.
  Inotify(wire::Loop& loop, std::function<void(int)> callback);

  // Negative if it can't be watched.
  int add(const std::string& path, std::uint32_t events) const;

 private:
  void read();

  std::function<void(int)> callback_;
  Fd fd_;
  std::optional<wire::Watch> watch_;
};

}  // namespace gleaner::startd
