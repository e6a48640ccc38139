// startd/sandbox/host_ids.h: two ids of this machine, each both a uid and a gid, that no other job has meanwhile.
// The lease is a lock on a file that all of the machine's startds share, so it can't outlive the one that holds it.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/fd.h"

namespace gleaner::startd {

// Root's alone, and shared by all of a machine's startds.
inline constexpr const char* kMachineStateDir = "/run/gleaner";

struct IdRange {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

class HostIds {
 public:
  static Result<HostIds> lease(const IdRange& range);

  uid_t root() const { return first_; }  // The root of the job's user namespace.
  uid_t job() const { return first_ + 1; }

 private:
  HostIds(uid_t first, Fd lock) : first_(first), lock_(std::move(lock)) {}
  uid_t first_;
  Fd lock_;
};

}  // namespace gleaner::startd
