// startd/sandbox/census.h: what some processes use, as /proc tells it. One that has gone counts for nothing.
// Memory is what the kernel can't just drop: private and shared pages, in RAM or in swap, and no file's cache.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace gleaner::startd {

struct Memory {
  std::uint64_t private_kib = 0, shared_kib = 0;
};

// Quick, whatever the processes' size.
struct Census {
  struct Process {
    pid_t pid = 0, parent = 0;
    pid_t living_thread = 0;  // The first may have ended before the others.
    Memory memory;
  };
  std::vector<Process> processes;
  std::vector<pid_t> session_members;  // One of each session.
  std::uint64_t threads = 0;
  Memory memory;                       // At most: a page counts for each process that has it.
  std::uint64_t mapped_files_kib = 0;  // Of the process that has the most.
};
Census take_census(const std::vector<pid_t>& processes);

// Counts each page once. It takes time in proportion to the memory.
Memory measure_exactly(const Census& census);

}  // namespace gleaner::startd
