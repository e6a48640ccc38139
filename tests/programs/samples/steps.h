// How every sample behaves. It first draws a token and shows it on standard error, so one that started over shows
// another. It then takes steps, printing one line for each, until it has taken as many as the file `limit` says.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#define CHECK(condition)  \
  do {                    \
    if (condition) break; \
    perror(#condition);   \
    exit(1);              \
  } while (0)

static inline void show_token(void) {
  unsigned long token = 0;
  CHECK(getrandom(&token, sizeof token, 0) == sizeof token);
  fprintf(stderr, "token %lx\n", token);
}

static inline int may_take(long step) {
  long limit = 0;
  FILE* file = fopen("limit", "r");
  CHECK(file != NULL && fscanf(file, "%ld", &limit) == 1 && fclose(file) == 0);
  return step <= limit;
}

static inline unsigned long mix(unsigned long state, unsigned long value) {
  state = (state ^ value) * 0x9e3779b97f4a7c15;
  return state ^ state >> 29;
}
