#include "job/events.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "base/text.h"
#include "job/attributes.h"

namespace gleaner::job {
namespace {

using classad::ClassAd;

constexpr std::size_t kMaxTextBytes = 8192;

std::string safe(std::string_view text) { return printable(text.substr(0, kMaxTextBytes)); }

std::string bracketed(std::string_view address) {
  return address.starts_with('<') ? safe(address) : "<" + safe(address) + ">";
}

std::string format_time(UnixTime when, const char* format, std::tm* (*convert)(const std::time_t*, std::tm*)) {
  const std::time_t seconds = when;
  std::tm parts{};
  convert(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

// `body` starts on the first line, and ends with a newline.
std::string event(EventCode code, JobId id, UnixTime when, std::string_view body, int node = 0) {
  return fmt::format("{:03} ({:03}.{:03}.{:03}) {} {}...\n", static_cast<int>(code), id.cluster, id.proc, node,
                     format_time(when, "%Y-%m-%d %H:%M:%S", ::localtime_r), body);
}

// Nothing for an empty text.
std::string line(std::string_view indent, std::string_view text) {
  return text.empty() ? "" : fmt::format("{}{}\n", indent, safe(text));
}

std::string cpu_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(seconds > 0 ? std::min(seconds, 1e15) : 0);
  return fmt::format("{} {:02}:{:02}:{:02}", whole / 86400, whole / 3600 % 24, whole / 60 % 60, whole % 60);
}

std::string cpu_lines(std::string_view indent, std::string_view span, double user, double system) {
  return fmt::format("{0}Usr {2}, Sys {3}  -  {1} Remote Usage\n{0}Usr {4}, Sys {4}  -  {1} Local Usage\n", indent,
                     span, cpu_time(user), cpu_time(system), cpu_time(0));
}

std::string byte_lines(std::string_view span, std::int64_t sent, std::int64_t received, std::string_view by = "Job") {
  return fmt::format("\t{1}  -  {0} Bytes Sent By {3}\n\t{2}  -  {0} Bytes Received By {3}\n", span, sent, received,
                     by);
}

bool ended_by_signal(const ClassAd& job) { return job.get_bool(attr::kExitBySignal).value_or(false); }

std::int64_t exit_number(const ClassAd& job) {
  return job.get_int(ended_by_signal(job) ? attr::kExitSignal : attr::kExitCode).value_or(0);
}

std::string exit_lines(bool by_signal, std::int64_t number) {
  if (!by_signal) return fmt::format("\t(1) Normal termination (return value {})\n", number);
  return fmt::format("\t(0) Abnormal termination (signal {})\n\t(0) No core file\n", number);
}

std::string exit_lines(const ClassAd& job) { return exit_lines(ended_by_signal(job), exit_number(job)); }

std::string slot_lines(const ClassAd& slot, std::string_view name) {
  std::string lines = line("\tSlotName: ", name);
  for (const auto* each : {&attr::kCondorScratchDir, &attr::kCpus, &attr::kDisk, &attr::kGPUs, &attr::kMemory}) {
    const classad::Value value = slot.evaluate(*each);
    if (!value.is_undefined()) lines += line("\t", each->str() + " = " + to_string(value));
  }
  return lines;
}

// Blank if it is no number.
std::string figure(const ClassAd& job, const classad::Name& name) {
  const auto value = job.get_real(name);
  if (!value) return "";
  return fmt::format("{:.{}f}", *value, *value == std::floor(*value) ? 0 : 2);
}

std::string resource_table(const ClassAd& job, const RunUsage& run) {
  std::string table = "\tPartitionable Resources :    Usage  Request Allocated \n";
  const auto row = [&](std::string_view title, std::string_view used, std::string_view asked, std::string_view given) {
    table += fmt::format("\t   {:<20} : {:>8} {:>8} {:>9} \n", title, used, asked, given);
  };
  const auto resource = [&](std::string_view title, const classad::Name& used, const classad::Name& asked,
                            const classad::Name& given) {
    if (!job.contains(asked) && !job.contains(given)) return;
    row(title, figure(job, used), figure(job, asked), figure(job, given));
  };
  resource("Cpus", attr::kCpusUsage, attr::kRequestCpus, attr::kCpusProvisioned);
  resource("Disk (KB)", attr::kDiskUsage, attr::kRequestDisk, attr::kDiskProvisioned);
  resource("GPUs", {}, attr::kRequestGPUs, attr::kGPUsProvisioned);
  resource("Memory (MB)", attr::kMemoryUsage, attr::kRequestMemory, attr::kMemoryProvisioned);
  row("TimeExecute (s)", std::to_string(run.execute_seconds), "", "");
  row("TimeSlotBusy (s)", std::to_string(run.slot_busy_seconds), "", "");
  return table;
}

std::string text_of(const ClassAd& ad, const classad::Name& name) { return ad.get_string(name).value_or(""); }

}  // namespace

std::string submit_event(JobId id, UnixTime when, const ClassAd& job, std::string_view address) {
  const std::string node = text_of(job, attr::kDAGNodeName);
  return event(EventCode::submit, id, when,
               "Job submitted from host: " + bracketed(address) + "\n" +
                   line("    ", node.empty() ? text_of(job, attr::kSubmitEventNotes) : "DAG Node: " + node) +
                   line("    ", text_of(job, attr::kSubmitEventUserNotes)));
}

std::string execute_event(JobId id, UnixTime when, const ClassAd& job, const ClassAd& slot, std::string_view address) {
  std::string body = "Job executing on host: " + bracketed(address) + "\n";
  body += slot_lines(slot, slot.get_string(attr::kName).value_or(text_of(job, attr::kRemoteHost)));
  return event(EventCode::execute, id, when, body);
}

std::string checkpointed_event(JobId id, UnixTime when, const RunUsage& run, std::int64_t checkpoint_bytes) {
  return event(EventCode::checkpointed, id, when,
               fmt::format("Job was checkpointed.\n{}\t{}  -  Run Bytes Sent By Job For Checkpoint\n",
                           cpu_lines("\t", "Run", run.user_cpu_seconds, run.system_cpu_seconds), checkpoint_bytes));
}

std::string evicted_event(JobId id, UnixTime when, const ClassAd& job, const RunUsage& run, Eviction how,
                          std::string_view reason) {
  std::string body = "Job was evicted.\n";
  switch (how) {
    case Eviction::without_checkpoint:
      body += "\t(0) CPU times\n";
      break;
    case Eviction::with_checkpoint:
      body += "\t(1) Job was checkpointed.\n";
      break;
    case Eviction::terminated_and_requeued:
      body += "\t(0) Job terminated and was requeued\n";
      break;
  }
  body += cpu_lines("\t\t", "Run", run.user_cpu_seconds, run.system_cpu_seconds);
  body += byte_lines("Run", run.bytes_sent, run.bytes_received);
  if (how == Eviction::terminated_and_requeued) body += exit_lines(job);
  return event(EventCode::evicted, id, when, body + line("\t", reason) + resource_table(job, run));
}

std::string terminated_event(JobId id, UnixTime when, const ClassAd& job, const RunUsage& run) {
  std::string body = "Job terminated.\n" + exit_lines(job);
  body += cpu_lines("\t\t", "Run", run.user_cpu_seconds, run.system_cpu_seconds);
  body += cpu_lines("\t\t", "Total", job.get_real(attr::kCumulativeRemoteUserCpu).value_or(run.user_cpu_seconds),
                    job.get_real(attr::kCumulativeRemoteSysCpu).value_or(run.system_cpu_seconds));
  body += byte_lines("Run", run.bytes_sent, run.bytes_received);
  body += byte_lines("Total", job.get_int(attr::kBytesSent).value_or(run.bytes_sent),
                     job.get_int(attr::kBytesRecvd).value_or(run.bytes_received));
  body += resource_table(job, run);
  body += fmt::format("\n\tJob terminated of its own accord at {} with {} {}.\n",
                      format_time(when, "%Y-%m-%dT%H:%M:%SZ", ::gmtime_r),
                      ended_by_signal(job) ? "signal" : "exit-code", exit_number(job));
  return event(EventCode::terminated, id, when, body);
}

std::string image_size_event(JobId id, UnixTime when, const ClassAd& job) {
  std::string body = fmt::format("Image size of job updated: {}\n", job.get_int(attr::kImageSize).value_or(0));
  if (const auto mb = job.get_int(attr::kMemoryUsage)) body += fmt::format("\t{}  -  MemoryUsage of job (MB)\n", *mb);
  if (const auto kb = job.get_int(attr::kResidentSetSize)) {
    body += fmt::format("\t{}  -  ResidentSetSize of job (KB)\n", *kb);
  }
  return event(EventCode::image_size, id, when, body);
}

std::string shadow_exception_event(JobId id, UnixTime when, std::string_view message, const RunUsage& run) {
  return event(EventCode::shadow_exception, id, when,
               "Shadow exception!\n\t" + safe(message) + "\n" + byte_lines("Run", run.bytes_sent, run.bytes_received));
}

std::string note_event(JobId id, UnixTime when, std::string_view note) {
  return event(EventCode::note, id, when, safe(note) + "\n");
}

std::string aborted_event(JobId id, UnixTime when, const ClassAd& job) {
  return event(EventCode::aborted, id, when, "Job was aborted.\n" + line("\t", text_of(job, attr::kRemoveReason)));
}

std::string suspended_event(JobId id, UnixTime when, int processes) {
  return event(EventCode::suspended, id, when,
               fmt::format("Job was suspended.\n\tNumber of processes actually suspended: {}\n", processes));
}

std::string unsuspended_event(JobId id, UnixTime when) {
  return event(EventCode::unsuspended, id, when, "Job was unsuspended.\n");
}

std::string held_event(JobId id, UnixTime when, const ClassAd& job) {
  const std::string reason = text_of(job, attr::kHoldReason);
  return event(
      EventCode::held, id, when,
      fmt::format("Job was held.\n\t{}\n\tCode {} Subcode {}\n", reason.empty() ? "Reason unspecified" : safe(reason),
                  job.get_int(attr::kHoldReasonCode).value_or(0), job.get_int(attr::kHoldReasonSubCode).value_or(0)));
}

std::string released_event(JobId id, UnixTime when, const ClassAd& job) {
  return event(EventCode::released, id, when, "Job was released.\n" + line("\t", text_of(job, attr::kReleaseReason)));
}

std::string disconnected_event(JobId id, UnixTime when, std::string_view reason, std::string_view slot_name,
                               std::string_view address) {
  return event(EventCode::disconnected, id, when,
               fmt::format("Job disconnected, attempting to reconnect\n    {}\n    Trying to reconnect to {} {}\n",
                           safe(reason), safe(slot_name), bracketed(address)));
}

std::string reconnected_event(JobId id, UnixTime when, std::string_view slot_name, std::string_view address) {
  return event(EventCode::reconnected, id, when,
               fmt::format("Job reconnected to {0}\n    startd address: {1}\n    starter address: {1}\n",
                           safe(slot_name), bracketed(address)));
}

std::string reconnect_failed_event(JobId id, UnixTime when, std::string_view reason, std::string_view slot_name) {
  return event(EventCode::reconnect_failed, id, when,
               fmt::format("Job reconnection failed\n    {}\n    Can not reconnect to {}, rescheduling job\n",
                           safe(reason), safe(slot_name)));
}

std::string node_execute_event(JobId id, int node, UnixTime when, const ClassAd& slot, std::string_view address) {
  return event(EventCode::node_execute, id, when,
               fmt::format("Node {} executing on host: {}\n{}", node, bracketed(address),
                           slot_lines(slot, text_of(slot, attr::kName))),
               node);
}

std::string parallel_execute_event(JobId id, UnixTime when) {
  return event(EventCode::execute, id, when, "Job executing on host: MPI_job\n");
}

std::string node_terminated_event(JobId id, int node, UnixTime when, bool by_signal, int code, const RunUsage& run) {
  std::string body = fmt::format("Node {} terminated.\n{}", node, exit_lines(by_signal, code));
  for (const char* span : {"Run", "Total"})
    body += cpu_lines("\t\t", span, run.user_cpu_seconds, run.system_cpu_seconds);
  for (const char* span : {"Run", "Total"}) body += byte_lines(span, run.bytes_sent, run.bytes_received, "Node");
  return event(EventCode::node_terminated, id, when, body, node);
}

std::string cluster_submit_event(std::int32_t cluster, UnixTime when, std::string_view address) {
  return event(EventCode::cluster_submit, {cluster, -1}, when,
               "Cluster submitted from host: " + bracketed(address) + "\n");
}

std::string cluster_remove_event(std::int32_t cluster, UnixTime when, std::int64_t jobs_materialized, bool complete) {
  return event(EventCode::cluster_remove, {cluster, -1}, when,
               fmt::format("Cluster removed\n\tMaterialized {0} jobs from {0} items.\t{1}\n", jobs_materialized,
                           complete ? "Complete" : "Incomplete"));
}

std::string file_transfer_event(JobId id, UnixTime when, Transfer step, std::string_view address) {
  const bool started = step == Transfer::input_started || step == Transfer::output_started;
  const bool input = step == Transfer::input_started || step == Transfer::input_finished;
  std::string body =
      fmt::format("{} transferring {} files\n", started ? "Started" : "Finished", input ? "input" : "output");
  if (!address.empty()) body += "\tTransferring to host: " + bracketed(address) + "\n";
  return event(EventCode::file_transfer, id, when, body);
}

}  // namespace gleaner::job
