#include "schedd/run_record.h"

#include <algorithm>

#include "schedd/accounting.h"
#include "wire/convert.h"

namespace gleaner::schedd {
namespace {

constexpr std::size_t kMostRecordedText = 256;
constexpr std::int64_t kMostRecordedDevices = 1 << 20;  // A slot's ad is a workstation's word.

// Shares and quotas go by AccountingGroup, "GROUP.USER". The other two attributes only say where to split it.
std::string charged_group(const classad::ClassAd& ad) {
  const std::string both = ad.get_string(attr::kAccountingGroup).value_or("");
  if (auto group = ad.get_string(attr::kAcctGroup); group && both.starts_with(*group + ".")) return std::move(*group);
  if (both == ad.get_string(attr::kAcctGroupUser)) return "";
  return both.substr(0, both.rfind('.'));
}

void name_payers(const Job& job, pb::RunRecord& record) {
  record.set_user(job.cluster->owner);
  record.set_group(charged_group(job.ad).substr(0, kMostRecordedText));
}

void describe_share(const std::string& host, const classad::ClassAd& slot, pb::RunRecord::Share& share) {
  const auto amount = [&slot](const classad::Name& name) {
    return static_cast<std::uint32_t>(
        std::clamp<std::int64_t>(slot.get_int(name).value_or(0), 0, kMostRecordedDevices));
  };
  share.set_machine(host);
  share.set_cpus(amount(attr::kCpus));
  share.set_gpus(amount(attr::kGPUs));
}

pb::RunRecord::Ending ending_of(const Job& job, const pb::StoredRun& run) {
  if (!run.has_end()) return pb::RunRecord::RUNNING;
  if (run.abandoned()) return job.status == JobStatus::removed ? pb::RunRecord::REMOVED : pb::RunRecord::HELD;
  switch (run.end().kind()) {
    case pb::RunEnd::EXITED:
      return pb::RunRecord::EXITED;
    case pb::RunEnd::EVICTED:
      return pb::RunRecord::EVICTED;
    case pb::RunEnd::HELD:
      return pb::RunRecord::HELD;
    default:
      return run.lost() ? pb::RunRecord::LOST : pb::RunRecord::FAILED;
  }
}

std::string reason_of(const Job& job, const pb::StoredRun& run, pb::RunRecord::Ending ending) {
  std::optional<std::string> ours;
  if (run.abandoned()) {
    ours = job.ad.get_string(ending == pb::RunRecord::REMOVED ? attr::kRemoveReason : attr::kHoldReason);
  } else if (ending == pb::RunRecord::EVICTED) {
    ours = job.ad.get_string(attr::kVacateReason);
  }
  return ours.value_or(run.end().reason()).substr(0, kMostRecordedText);
}

}  // namespace

void open_record(Job& job) { name_payers(job, *job.run->mutable_record()); }

void add_share(pb::StoredRun& run, const std::string& host, const classad::ClassAd& slot) {
  describe_share(host, slot, *run.mutable_record()->add_shares());
}

void record_checkpoint(pb::RunRecord& record, UnixTime now) {
  auto& times = *record.mutable_checkpoints();
  if (times.size() >= kMostRecordedMoments) {
    // The one that follows its neighbour most closely goes, so what is left stays spread over the run.
    int closest = 1;
    for (int i = 2; i < times.size(); ++i) {
      if (times[i] - times[i - 1] < times[closest] - times[closest - 1]) closest = i;
    }
    times.erase(times.begin() + closest);
  }
  times.Add(now);
  record.set_checkpoint_count(record.checkpoint_count() + 1);
}

void record_suspension(pb::RunRecord& record, UnixTime since, UnixTime until) {
  if (until <= since) return;
  auto& pauses = *record.mutable_suspensions();
  if (pauses.size() >= kMostRecordedMoments) {
    const auto gap_before = [&pauses](int i) { return pauses[i].at() - pauses[i - 1].at() - pauses[i - 1].seconds(); };
    int closest = 1;
    for (int i = 2; i < pauses.size(); ++i) {
      if (gap_before(i) < gap_before(closest)) closest = i;
    }
    pauses[closest - 1].set_seconds(pauses[closest - 1].seconds() + pauses[closest].seconds());
    pauses.DeleteSubrange(closest, 1);
  }
  pb::RunRecord::Pause& pause = *pauses.Add();
  pause.set_at(since);
  pause.set_seconds(until - since);
}

pb::RunRecord record_of(const Job& job, const pb::StoredRun& run, UnixTime now) {
  pb::RunRecord record = run.record();
  if (record.user().empty()) name_payers(job, record);  // It began under a schedd that kept no records.
  if (record.shares().empty()) describe_share(run.host(), provisioned_slot(job), *record.add_shares());
  wire::to_wire(RunId{job.id, run.number()}, record.mutable_id());
  record.set_started(run.started());
  record.set_ended(std::max(run.has_end() ? run.ended() : now, run.started()));
  if (run.suspended_since() != 0) record_suspension(record, run.suspended_since(), record.ended());
  record.set_ending(ending_of(job, run));
  if (run.has_end()) record.set_reason(reason_of(job, run, record.ending()));
  const bool exited = record.ending() == pb::RunRecord::EXITED;
  if (exited) {
    record.set_by_signal(run.end().by_signal());
    record.set_exit_code(run.end().exit_code());
  }
  const UnixTime saved = record.checkpoints().empty() ? run.started() : *record.checkpoints().rbegin();
  record.set_kept_until(exited || run.end().checkpointed() ? record.ended()
                                                           : std::clamp(saved, record.started(), record.ended()));
  return record;
}

}  // namespace gleaner::schedd
