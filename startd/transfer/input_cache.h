// startd/transfer/input_cache.h: big input files that this workstation has been sent, so that each is sent once.
// Entries are named by their submitter and their content. One user's are never offered to another, a job gets a copy
// of its own, and the least recently used go when the cache is full. Safe from any thread.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/result.h"

namespace gleaner::startd {

class InputCache {
 public:
  // `dir` is made if need be, for this process's user alone. What an earlier startd left in it is kept.
  static Result<std::unique_ptr<InputCache>> open(const std::string& dir, std::uint64_t limit_bytes);
  ~InputCache();

  std::uint64_t limit_bytes() const;

  struct Content {
    std::string submitter;
    std::string digest;
    std::uint64_t size = 0;
  };
  // Fills the empty, readable file `target` from the cache, or else by `fetch`, and keeps a copy if it has the digest
  // named. Of several that want the same content at once, one fetches and the others wait, unless `cancelled` says to
  // stop.
  Status fill(const Content& content, int target, const std::function<Status()>& fetch,
              const std::function<bool()>& cancelled);

 private:
  class State;
  explicit InputCache(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace gleaner::startd
