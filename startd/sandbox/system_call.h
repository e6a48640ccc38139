// startd/sandbox/system_call.h: calls to the kernel that need no C library, on the processors where gleaner-init has
// none. Name only calls that every processor has: openat, and not open.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <type_traits>

namespace gleaner::startd {

template <class T>
long as_word(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// A failure is a negated errno.
template <class... Arguments>
long system_call(long number, Arguments... arguments) {
  const long words[6] = {as_word(arguments)...};
#if defined(__x86_64__)
  asm volatile(
      "mov 24(%1), %%r10\n"
      "mov 32(%1), %%r8\n"
      "mov 40(%1), %%r9\n"
      "syscall"
      : "+a"(number)
      : "r"(words), "D"(words[0]), "S"(words[1]), "d"(words[2])
      : "rcx", "r8", "r9", "r10", "r11", "cc", "memory");
  return number;
#else
  const long result = ::syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  return result == -1 ? -errno : result;
#endif
}

}  // namespace gleaner::startd
