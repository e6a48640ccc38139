// startd/sandbox/init_protocol.h: what a starter and gleaner-init say to each other.
// The starter writes a plan of steps, which init carries out in order, and reads init's reports from a pipe.
// A checkpoint holds the init that was dumped, so InitReport and the signals are a stored format: only add to them.
#pragma once

#include <csignal>
#include <cstdint>

namespace gleaner::startd {

inline constexpr int kReportFd = 3;
inline constexpr int kPlanFd = 4;
inline constexpr int kListenerFd = 5;  // Of a parallel job's node. Init only passes it on.

// Each comment gives the step's texts, and then its numbers.
enum class Op : std::uint32_t {
  mount,                // source, target, type, data; flags, whether a missing target is fine
  graft,                // source, target; IfMissing, the job's uid. A bind mount that follows no symbolic link.
  enter_dir,            // path
  pivot,                // path: the new root
  restart,              // path: a copy of init, which takes the steps that follow
  new_user_namespace,   //
  await_ids,            // Asks the starter to write the id maps.
  become,               // groups; uid, gid
  prefer_to_be_killed,  // When memory runs out.
  fork_job,             // ; whether init may take another job. The job's first process takes the steps that follow.
  idle_priority,        // ; whether to pin the disk priority too, which takes a seccomp filter
  limit,                // ; resource, value
  open,                 // path; descriptor, flags
  duplicate,            // ; from, to
  exec,                 // path, arguments, environment; how many arguments
  exec_beside,          // The same, in another child of init, which alone keeps the listener.
};

// What to do if a graft's source is not there. Unless it is `fail`, the target is made, and a link is copied.
enum class IfMissing : std::uint8_t { fail, skip, make_file };

// Followed by `size` bytes: `texts` strings, each ending in a NUL, and padding to a multiple of 8.
struct StepHeader {
  Op op;
  std::uint32_t texts;
  std::uint64_t size;
  std::int64_t first, second;
};

struct InitReport {
  enum class Kind : std::uint32_t {
    needs_ids,
    failed,   // `step` failed with the errno `value`.
    started,  // Also follows a failure of the job's own steps.
    ended,    // `value` is the job's wait status, and none of its processes is left. `step` is 0 or one of those below.
  };
  Kind kind;
  std::uint32_t step;
  std::int64_t value;
  std::int64_t user_microseconds, system_microseconds, peak_memory_kib;
};

// The status is not the job's own doing. The starter is not the only one to send kEndJob: so do Slurm, a shutdown and
// `pkill gleaner`.
inline constexpr std::uint32_t kEndedFromOutside = 1;
// The job left nothing in the namespaces. The starter may write another plan over the last and send kAnotherJob, and
// init then begins at its fork_job. The steps before that must be the same.
inline constexpr std::uint32_t kAwaitsAnotherJob = 2;

// Signals to init. kAnotherJob is queued, and so are the last two, with a signal's number as their value.
inline constexpr int kIdsWritten = SIGUSR1;
inline constexpr int kAnotherJob = SIGUSR2;
inline constexpr int kEndJob = SIGTERM;
inline constexpr int kSignalFirstProcess = 40;
inline constexpr int kSignalAllProcesses = 41;

}  // namespace gleaner::startd
