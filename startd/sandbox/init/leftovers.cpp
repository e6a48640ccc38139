// Whether a job has left anything in its namespaces that outlives its processes.
#include <dirent.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "startd/sandbox/init/init.h"

namespace gleaner::startd {
namespace {

// The kernel gives the highest index in use, which is 0 also when none is, and the counts in `info`.
bool lacks_system_v_objects() {
  shm_info memory{};
  seminfo semaphores{};
  msginfo queues{};
  return system_call(SYS_shmctl, 0, SHM_INFO, &memory) == 0 && memory.used_ids == 0 &&
         system_call(SYS_semctl, 0, 0, SEM_INFO, &semaphores) == 0 && semaphores.semusz == 0 &&
         system_call(SYS_msgctl, 0, MSG_INFO, &queues) == 0 && queues.msgpool == 0;
}

// The folder of this IPC namespace's POSIX queues, mounted where no path leads. Or a negated errno.
long open_message_queues() {
  const long context = system_call(SYS_fsopen, "mqueue", FSOPEN_CLOEXEC);
  if (context < 0) return context;
  system_call(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, nullptr, nullptr, 0);
  const long mount = system_call(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
  system_call(SYS_close, context);
  return mount < 0 ? mount : system_call(SYS_openat, mount, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

long message_queues = -1;

bool lacks_message_queues() {
  if (message_queues < 0) message_queues = open_message_queues();
  if (message_queues < 0) return message_queues == -ENODEV;  // The kernel has none.
  alignas(dirent64) char entries[512];
  system_call(SYS_lseek, message_queues, 0, SEEK_SET);
  const long size = system_call(SYS_getdents64, message_queues, entries, sizeof entries);
  int count = 0;
  for (long at = 0; at < size; at += reinterpret_cast<const dirent64*>(entries + at)->d_reclen) ++count;
  return count == 2;  // Its dots.
}

// One that is pending would be taken as meant for the next job.
bool lacks_signals() {
  Signals pending = 0;
  return system_call(SYS_rt_sigpending, &pending, sizeof pending) == 0 && (pending & ~signal_bit(SIGCHLD)) == 0;
}

}  // namespace

bool is_as_new() { return lacks_signals() && lacks_system_v_objects() && lacks_message_queues(); }

}  // namespace gleaner::startd
