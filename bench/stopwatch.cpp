// Runs a program, and prints the seconds that it took. It is linked statically, so that in a job it has fetched no
// library on the program's behalf.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>

namespace {

double seconds() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

}  // namespace

int main(int count, char** words) {
  if (count < 2) {
    std::fputs("Usage: stopwatch PROGRAM [ARGUMENT...]\n", stderr);
    return 2;
  }
  const double began = seconds();
  if (::fork() == 0) {
    ::execv(words[1], words + 1);
    std::perror(words[1]);
    ::_exit(1);
  }
  int status = 0;
  if (::wait(&status) < 0 || status != 0) return 1;
  std::printf("%.6f\n", seconds() - began);
}
