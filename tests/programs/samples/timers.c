// Each step waits for every kind of timer, so a timer that a move lost would stop it for good.
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "steps.h"

enum { kMillisecond = 1000000 };

static long now(void) {
  struct timespec time;
  CHECK(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
  return time.tv_sec * 1000 * kMillisecond + time.tv_nsec;
}

static volatile sig_atomic_t arrived[NSIG];

static void note(int number) { arrived[number] = 1; }

static void await(int number) {
  sigset_t others;
  CHECK(sigprocmask(SIG_BLOCK, NULL, &others) == 0 && sigdelset(&others, number) == 0);
  while (!arrived[number]) sigsuspend(&others);
  arrived[number] = 0;
}

static timer_t make_timer(int number) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
  timer_t timer;
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  return timer;
}

int main(void) {
  show_token();
  sigset_t blocked;
  sigemptyset(&blocked);
  const int numbers[] = {SIGALRM, SIGUSR1, SIGUSR2};
  for (int i = 0; i < 3; ++i) CHECK(sigaddset(&blocked, numbers[i]) == 0 && signal(numbers[i], note) != SIG_ERR);
  CHECK(sigprocmask(SIG_BLOCK, &blocked, NULL) == 0);

  const struct itimerspec periodic = {{0, 3 * kMillisecond}, {0, kMillisecond}}, once = {{0, 0}, {0, 2 * kMillisecond}};
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 1000}}, NULL) == 0);
  CHECK(timer_settime(make_timer(SIGUSR1), 0, &periodic, NULL) == 0);
  const timer_t single = make_timer(SIGUSR2);
  const int ticks = timerfd_create(CLOCK_MONOTONIC, 0), tick = timerfd_create(CLOCK_MONOTONIC, 0);
  const int unarmed = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
  CHECK(timerfd_settime(unarmed, TFD_TIMER_ABSTIME, &(struct itimerspec){0}, NULL) == 0);
  const int watcher = epoll_create1(0);
  CHECK(timerfd_settime(ticks, 0, &periodic, NULL) == 0);
  CHECK(epoll_ctl(watcher, EPOLL_CTL_ADD, ticks, &(struct epoll_event){.events = EPOLLIN}) == 0);

  unsigned long state = 1, count = 0;
  for (long step = 1; may_take(step); ++step) {
    CHECK(read(unarmed, &count, sizeof count) < 0 && errno == EAGAIN);
    await(SIGALRM);
    await(SIGUSR1);
    CHECK(timer_settime(single, 0, &once, NULL) == 0);
    await(SIGUSR2);
    struct epoll_event ready;
    while (epoll_wait(watcher, &ready, 1, -1) != 1) CHECK(errno == EINTR);
    CHECK(read(ticks, &count, sizeof count) == sizeof count);
    CHECK(timerfd_settime(tick, 0, &once, NULL) == 0 && read(tick, &count, sizeof count) == sizeof count);

    const long before = now();
    struct timespec rest = once.it_value;
    while (nanosleep(&rest, &rest) != 0) CHECK(errno == EINTR);
    CHECK(now() - before >= once.it_value.tv_nsec);
    state = mix(state, step);
    CHECK(printf("%ld %lx\n", step, state) > 0 && fflush(stdout) == 0);
  }
}
