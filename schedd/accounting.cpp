#include "schedd/accounting.h"

#include <algorithm>
#include <array>

namespace gleaner::schedd {
namespace {

std::array<std::pair<classad::Name, classad::Name>, 4> provisions() {
  return {{{attr::kCpus, attr::kCpusProvisioned},
           {attr::kMemory, attr::kMemoryProvisioned},
           {attr::kDisk, attr::kDiskProvisioned},
           {attr::kGPUs, attr::kGPUsProvisioned}}};
}

// A workstation's figures are input: keep them to what sums and logs can hold.
std::int64_t sane(std::uint64_t figure) { return static_cast<std::int64_t>(std::min(figure, std::uint64_t{1} << 50)); }
double sane(double seconds) { return seconds >= 0 ? std::min(seconds, 1e12) : 0; }

void account_exit(Job& job, const pb::RunEnd& end) {
  job.ad.set(attr::kExitBySignal, end.by_signal());
  job.ad.erase(end.by_signal() ? attr::kExitCode : attr::kExitSignal);
  job.ad.set(end.by_signal() ? attr::kExitSignal : attr::kExitCode, end.exit_code());
  job.ad.set(attr::kExitStatus, end.by_signal() ? 0 : end.exit_code());
  if (end.by_signal()) job.ad.set(attr::kJobCoreDumped, end.core_dumped());
}

}  // namespace

void account_start(Job& job, const classad::ClassAd& slot, UnixTime now) {
  if (const auto name = slot.get_string(attr::kName)) job.ad.set(attr::kRemoteHost, *name);
  for (const auto& [resource, provisioned] : provisions()) {
    if (const auto amount = slot.get_int(resource)) job.ad.set(provisioned, *amount);
  }
  if (!job.ad.contains(attr::kJobStartDate)) job.ad.set(attr::kJobStartDate, now);
  job.rename(attr::kJobCurrentStartDate, attr::kJobLastStartDate);
  job.ad.erase(attr::kVacateReason);
  for (const classad::Name& date : {attr::kJobCurrentStartDate, attr::kShadowBday, attr::kLastMatchTime}) {
    job.ad.set(date, now);
  }
  for (const classad::Name& counter : {attr::kNumShadowStarts, attr::kJobRunCount, attr::kNumJobMatches}) {
    job.ad.set(counter, job.runs);
  }
}

bool account_usage(Job& job, const pb::Usage& usage) {
  const std::int64_t before = job.ad.get_int(attr::kResidentSetSize).value_or(0);
  const std::int64_t memory = sane(usage.peak_memory_kib());
  *job.run->mutable_usage() = usage;
  job.ad.set(attr::kRemoteUserCpu, sane(usage.user_cpu_seconds()));
  job.ad.set(attr::kRemoteSysCpu, sane(usage.system_cpu_seconds()));
  if (job.ad.get_bool(attr::kTransferringInput) == true) job.ad.set(kBytesTransferred, sane(usage.bytes_received()));
  if (job.ad.get_bool(attr::kTransferringOutput) == true) job.ad.set(kBytesTransferred, sane(usage.bytes_sent()));
  if (usage.disk_kib() > 0) job.ad.set(attr::kDiskUsage, sane(usage.disk_kib()));
  if (memory <= before) return false;
  job.ad.set(attr::kResidentSetSize, memory);
  job.ad.set(attr::kImageSize, memory);
  job.ad.set(attr::kMemoryUsage, (memory + 1023) / 1024);
  return memory > before + before / 10;
}

void account_end(Job& job, const pb::StoredRun& run) {
  const job::RunUsage usage = usage_of(run, run.ended());
  const auto seconds = static_cast<double>(usage.slot_busy_seconds);
  job.add_real(attr::kRemoteWallClockTime, seconds);
  job.add_real(attr::kCumulativeSlotTime, seconds);
  job.ad.set(attr::kLastRemoteWallClockTime, seconds);
  job.add_real(attr::kCumulativeRemoteUserCpu, usage.user_cpu_seconds);
  job.add_real(attr::kCumulativeRemoteSysCpu, usage.system_cpu_seconds);
  job.add_real(attr::kBytesSent, static_cast<double>(usage.bytes_sent));
  job.add_real(attr::kBytesRecvd, static_cast<double>(usage.bytes_received));
  if (usage.execute_seconds > 0) {
    job.ad.set(attr::kCpusUsage,
               (usage.user_cpu_seconds + usage.system_cpu_seconds) / static_cast<double>(usage.execute_seconds));
  }
  if (run.end().kind() == pb::RunEnd::EXITED || run.end().checkpointed()) {
    job.add(attr::kCommittedTime, usage.slot_busy_seconds);
  } else if (const UnixTime saved = job.ad.get_int(attr::kLastCkptTime).value_or(0); saved > run.started()) {
    job.add(attr::kCommittedTime, saved - run.started());
  }
  if (run.end().exited() || run.end().kind() == pb::RunEnd::EXITED) account_exit(job, run.end());
  job.rename(attr::kRemoteHost, attr::kLastRemoteHost);
  for (const classad::Name& name : {attr::kShadowBday, attr::kTransferringInput, attr::kTransferringOutput,
                                    kBytesTransferred, kUncommittedSuspensionTime}) {
    job.ad.erase(name);
  }
}

job::RunUsage usage_of(const pb::StoredRun& run, UnixTime until) {
  const auto since = [until](UnixTime start) { return start == 0 ? 0 : std::max<std::int64_t>(until - start, 0); };
  const pb::Usage& usage = run.usage();
  return {sane(usage.user_cpu_seconds()), sane(usage.system_cpu_seconds()), sane(usage.bytes_sent()),
          sane(usage.bytes_received()),   since(run.executing_since()),     since(run.started())};
}

classad::ClassAd provisioned_slot(const Job& job) {
  classad::ClassAd slot;
  for (const auto& [resource, provisioned] : provisions()) {
    if (const classad::Expr* amount = job.ad.find(provisioned)) slot.set(resource, *amount);
  }
  return slot;
}

}  // namespace gleaner::schedd
