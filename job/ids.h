// job/ids.h: the names of jobs, runs and claims, and the numbers that HTCondor gives states and universes.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <utility>

namespace gleaner::job {

struct JobId {
  std::int32_t cluster = 0;
  std::int32_t proc = 0;

  auto operator<=>(const JobId&) const = default;
  std::string text() const { return std::to_string(cluster) + "." + std::to_string(proc); }
};

inline constexpr std::int32_t kLastProc = INT32_MAX;

// The first and last job that an id names. A negative proc names its whole cluster.
inline std::pair<JobId, JobId> range_of(JobId id) {
  return id.proc < 0 ? std::pair(JobId{id.cluster, 0}, JobId{id.cluster, kLastProc}) : std::pair(id, id);
}

// One attempt to run a job on one workstation. Numbers count up from 1, and only the newest run's results count.
struct RunId {
  JobId job;
  std::uint32_t number = 0;

  auto operator<=>(const RunId&) const = default;
  std::string text() const { return job.text() + "." + std::to_string(number); }
};

enum class ClaimId : std::uint64_t {};

enum class JobStatus : std::uint8_t {
  idle = 1,
  running = 2,
  removed = 3,
  completed = 4,
  held = 5,
  transferring_output = 6,
  suspended = 7,
};

enum class Universe : std::uint8_t { standard = 1, vanilla = 5, scheduler = 7, java = 10, parallel = 11, local = 12 };

// HoldReasonCode.
enum class HoldCode : std::int32_t {
  user_request = 1,
  job_policy = 3,
  job_policy_undefined = 5,
  failed_to_create_process = 6,
  unable_to_open_output = 7,
  unable_to_open_input = 8,
  transfer_output_error = 12,
  transfer_input_error = 13,
  iwd_error = 14,
  submitted_on_hold = 15,
  job_shadow_mismatch = 17,
  missed_deferred_execution_time = 20,
  startd_held_job = 21,
  unable_to_init_user_log = 22,
  system_policy = 26,
  input_too_large = 32,
  output_too_large = 33,
  job_out_of_resources = 34,
  job_duration_exceeded = 46,
  job_execute_exceeded = 47,
  // Gleaner's own, well above HTCondor's range.
  checkpoint_error = 2001,
  file_conflict = 2002,
};

}  // namespace gleaner::job
