// Keeps its state in every kind of mapping and file, with a child that shares them and finds its locks still held.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "steps.h"

enum { kWords = 4096, kBytes = kWords * sizeof(long) };

static int sized(int file) {
  CHECK(file >= 0 && ftruncate(file, kBytes) == 0);
  return file;
}

static int make(const char* path) { return sized(open(path, O_RDWR | O_CREAT | O_EXCL, 0644)); }

static int make_deleted(const char* path) {
  const int file = make(path);
  CHECK(unlink(path) == 0);
  return file;
}

// As sem_open makes its files.
static int make_under_another_name(const char* first, const char* second) {
  const int file = make(first);
  CHECK(link(first, second) == 0 && unlink(first) == 0);
  return file;
}

static unsigned long* map(int file, int flags) {
  void* words = mmap(NULL, kBytes, PROT_READ | PROT_WRITE, flags, file, 0);
  CHECK(words != MAP_FAILED);
  return words;
}

static int lock(int file, int command) { return fcntl(file, command, &(struct flock){.l_type = F_WRLCK, .l_len = 9}); }

static void check_locks(void) {
  const int whole = open("flock", O_RDWR), range = open("fcntl", O_RDWR), own = open("ofd", O_RDWR);
  CHECK(whole >= 0 && range >= 0 && own >= 0);
  CHECK(flock(whole, LOCK_EX | LOCK_NB) != 0 && lock(range, F_SETLK) != 0 && lock(own, F_OFD_SETLK) != 0);
  CHECK(close(whole) == 0 && close(range) == 0 && close(own) == 0);
}

int main(void) {
  show_token();
  char in_tmp[] = "/tmp/sample-XXXXXX", in_shm[] = "/dev/shm/sample-XXXXXX", deleted_in_tmp[] = "/tmp/sample-XXXXXX";
  const int files[] = {make("written"), make_deleted("deleted"), make_under_another_name("draft", "final"),
                       sized(mkstemp(deleted_in_tmp)), sized(open("/tmp", O_RDWR | O_TMPFILE, 0600))};
  CHECK(unlink(deleted_in_tmp) == 0);
  const int segment = shmget(IPC_PRIVATE, kBytes, 0600);
  unsigned long* const maps[] = {map(make("shared"), MAP_SHARED),
                                 map(make("private"), MAP_PRIVATE),
                                 map(make_deleted("deleted-shared"), MAP_SHARED),
                                 map(sized(mkstemp(in_tmp)), MAP_SHARED),
                                 map(sized(mkstemp(in_shm)), MAP_SHARED),
                                 map(sized(memfd_create("sample", 0)), MAP_SHARED),
                                 map(-1, MAP_SHARED | MAP_ANONYMOUS),
                                 map(-1, MAP_PRIVATE | MAP_ANONYMOUS),
                                 shmat(segment, NULL, 0)};
  const size_t map_count = sizeof maps / sizeof *maps;
  CHECK(flock(make("flock"), LOCK_EX) == 0 && lock(make("fcntl"), F_SETLK) == 0 && lock(make("ofd"), F_OFD_SETLK) == 0);

  int orders[2], answers[2];
  CHECK(pipe(orders) == 0 && pipe(answers) == 0);
  unsigned long state = 1;
  if (fork() == 0) {
    close(orders[1]);
    while (read(orders[0], &state, sizeof state) == sizeof state) {
      check_locks();
      for (size_t i = 0; i < map_count; ++i) state = maps[i][state % kWords] = mix(state, maps[i][state % kWords]);
      CHECK(write(answers[1], &state, sizeof state) == sizeof state);
    }
    return 0;
  }
  close(answers[1]);
  for (long step = 1; may_take(step); ++step) {
    CHECK(write(orders[1], &state, sizeof state) > 0 && read(answers[0], &state, sizeof state) > 0);
    for (size_t i = 0; i < map_count; ++i) {
      for (int word = 0; word < kWords; ++word) state = mix(state, maps[i][word]);
      maps[i][step % kWords] = state;
    }
    for (size_t i = 0; i < sizeof files / sizeof *files; ++i) {
      unsigned long words[kWords];
      CHECK(pread(files[i], words, kBytes, 0) == kBytes);
      for (int word = 0; word < kWords; ++word) state = mix(state, words[word]);
      CHECK(pwrite(files[i], &state, sizeof state, state % kWords * sizeof state) == sizeof state);
    }
    CHECK(printf("%ld %lx\n", step, state) > 0 && fflush(stdout) == 0);
  }
  int status = 1;
  CHECK(close(orders[1]) == 0 && wait(&status) > 0 && status == 0);
  CHECK(unlink(in_tmp) == 0 && unlink(in_shm) == 0 && shmctl(segment, IPC_RMID, NULL) == 0);
}
