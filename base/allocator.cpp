#include "base/allocator.h"

#include <malloc.h>

#include <cstdlib>

namespace gleaner {
namespace {

constexpr int kLargestHeapBuffer = 4 << 20;
constexpr int kKeptFreeBytes = 16 << 20;
constexpr int kTrimmingBytes = 128 << 10;

}  // namespace

void keep_freed_buffers() {
  ::mallopt(M_MMAP_THRESHOLD, kLargestHeapBuffer);
  ::mallopt(M_TRIM_THRESHOLD, kKeptFreeBytes);
}

void return_freed_buffers() {
  // malloc_trim() leaves the end of a thread's own heap alone. Only freeing a large block shortens that.
  ::mallopt(M_TRIM_THRESHOLD, kTrimmingBytes);
  void* volatile block = std::malloc(kTrimmingBytes);
  std::free(block);
  ::mallopt(M_TRIM_THRESHOLD, kKeptFreeBytes);
  // AddressSanitizer leaves glibc's heap unused, and two threads that trimmed it would race to set it up.
#ifndef __SANITIZE_ADDRESS__
  ::malloc_trim(0);
#endif
}

}  // namespace gleaner
