// Preloaded, it puts a program's wall clock WRONG_CLOCK_SECONDS ahead, and leaves its other clocks alone.
// libfaketime would do, but that it allocates, which a sanitizer that is starting up can't bear.
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (::syscall(SYS_clock_gettime, clock, now) != 0) return -1;
  if (clock != CLOCK_REALTIME && clock != CLOCK_REALTIME_COARSE) return 0;
  if (const char* ahead = std::getenv("WRONG_CLOCK_SECONDS")) now->tv_sec += std::strtol(ahead, nullptr, 10);
  return 0;
}

int gettimeofday(timeval* now, void* /*zone*/) noexcept {
  timespec precise{};
  clock_gettime(CLOCK_REALTIME, &precise);
  *now = {precise.tv_sec, precise.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* now) noexcept {
  timespec precise{};
  clock_gettime(CLOCK_REALTIME, &precise);
  if (now != nullptr) *now = precise.tv_sec;
  return precise.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}
