// job/events.h: the text of HTCondor's job event log. job/event_reader.h reads it back.
// Each function is pure and gives one whole event, down to its "..." line. `job` is the ad as it stands after the
// change that the event reports. Times are written in the local zone. Text from users or peers stays on its own line.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "classad/classad.h"
#include "job/ids.h"

namespace gleaner::job {

enum class EventCode : std::int16_t {
  submit = 0,
  execute = 1,
  checkpointed = 3,
  evicted = 4,
  terminated = 5,
  image_size = 6,
  shadow_exception = 7,
  note = 8,
  aborted = 9,
  suspended = 10,
  unsuspended = 11,
  held = 12,
  released = 13,
  node_execute = 14,
  node_terminated = 15,
  disconnected = 22,
  reconnected = 23,
  reconnect_failed = 24,
  cluster_submit = 35,
  cluster_remove = 36,
  file_transfer = 40,
};

// The figures of one run. Totals over all runs come from the job's ad.
struct RunUsage {
  double user_cpu_seconds = 0;
  double system_cpu_seconds = 0;
  std::int64_t bytes_sent = 0;  // By the job, to the submit host.
  std::int64_t bytes_received = 0;
  std::int64_t execute_seconds = 0;
  std::int64_t slot_busy_seconds = 0;
};

// An `address` is HOST:PORT, with or without the angle brackets that the log puts around it.

// Reads DAGNodeName, SubmitEventNotes and SubmitEventUserNotes.
std::string submit_event(JobId id, UnixTime when, const classad::ClassAd& job, std::string_view address);
// Reads the slot's Name, CondorScratchDir, Cpus, Disk, GPUs and Memory; the job's RemoteHost stands in for Name.
std::string execute_event(JobId id, UnixTime when, const classad::ClassAd& job, const classad::ClassAd& slot,
                          std::string_view address);
std::string checkpointed_event(JobId id, UnixTime when, const RunUsage& run, std::int64_t checkpoint_bytes);

enum class Eviction : std::uint8_t {
  without_checkpoint,
  with_checkpoint,
  terminated_and_requeued,  // The program ended, and its policy runs it again.
};
std::string evicted_event(JobId id, UnixTime when, const classad::ClassAd& job, const RunUsage& run, Eviction how,
                          std::string_view reason = {});
// Reads ExitBySignal, ExitCode or ExitSignal; the totals CumulativeRemote*Cpu, BytesSent and BytesRecvd; and for each
// resource its usage, its request and what was provisioned, as in MemoryUsage, RequestMemory and MemoryProvisioned.
std::string terminated_event(JobId id, UnixTime when, const classad::ClassAd& job, const RunUsage& run);
// Reads ImageSize, MemoryUsage and ResidentSetSize.
std::string image_size_event(JobId id, UnixTime when, const classad::ClassAd& job);
std::string shadow_exception_event(JobId id, UnixTime when, std::string_view message, const RunUsage& run = {});
std::string note_event(JobId id, UnixTime when, std::string_view note);

std::string aborted_event(JobId id, UnixTime when, const classad::ClassAd& job);  // Reads RemoveReason.
std::string suspended_event(JobId id, UnixTime when, int processes = 1);
std::string unsuspended_event(JobId id, UnixTime when);
std::string held_event(JobId id, UnixTime when, const classad::ClassAd& job);      // Reads HoldReason and its codes.
std::string released_event(JobId id, UnixTime when, const classad::ClassAd& job);  // Reads ReleaseReason.

std::string disconnected_event(JobId id, UnixTime when, std::string_view reason, std::string_view slot_name,
                               std::string_view address);
std::string reconnected_event(JobId id, UnixTime when, std::string_view slot_name, std::string_view address);
std::string reconnect_failed_event(JobId id, UnixTime when, std::string_view reason, std::string_view slot_name);

// A parallel job's. Its own execute event follows those of all its nodes. `slot` is as for execute_event().
std::string node_execute_event(JobId id, int node, UnixTime when, const classad::ClassAd& slot,
                               std::string_view address);
std::string parallel_execute_event(JobId id, UnixTime when);
std::string node_terminated_event(JobId id, int node, UnixTime when, bool by_signal, int code, const RunUsage& run);

// A cluster with late materialization opens and closes with these, so that a reader knows that more jobs may come.
std::string cluster_submit_event(std::int32_t cluster, UnixTime when, std::string_view address);
std::string cluster_remove_event(std::int32_t cluster, UnixTime when, std::int64_t jobs_materialized, bool complete);

enum class Transfer : std::uint8_t { input_started, input_finished, output_started, output_finished };
// `address`, if given, is where the files go.
std::string file_transfer_event(JobId id, UnixTime when, Transfer step, std::string_view address = {});

}  // namespace gleaner::job
