#include "schedd/runs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "classad/codec.h"
#include "job/overrun.h"
#include "job/parallel.h"
#include "job/resumption.h"
#include "job/schedule.h"
#include "job/substitution.h"
#include "schedd/accounting.h"
#include "schedd/failed_restores.h"
#include "schedd/mail.h"
#include "schedd/run_record.h"
#include "wire/convert.h"

namespace gleaner::schedd {
namespace {

constexpr std::size_t kMaxOutputListBytes = std::size_t{8} << 20;  // With the job's ad, it must fit in a frame.
constexpr int kMostDoublings = 9;  // So the longest pause between failing runs is some eight minutes.

Result<classad::ClassAd> substitutions_for(const Job& job, const classad::ClassAd& slot) {
  if (!job::has_substitutions(job.ad)) return classad::ClassAd();
  auto overlay = job::substitute(job.ad, slot);
  if (overlay && classad::encode(*overlay).size() > kMaxJobAdBytes / 2) {
    return Diagnostic{"the job's $$() expand to too much text", "pass large values in input files"};
  }
  return overlay;
}

bool is_clean(const pb::StoredRun& run) {
  return !run.lost() && (run.end().kind() == pb::RunEnd::EXITED || run.end().kind() == pb::RunEnd::REFUSED);
}

classad::ClassAd overlay_of(const Job& job) {
  auto overlay = classad::decode(job.run->overlay());
  return overlay ? std::move(*overlay) : classad::ClassAd();
}

std::string slot_name(const Job& job, const classad::Name& attribute) {
  return job.ad.get_string(attribute).value_or("");
}

}  // namespace

std::optional<classad::ClassAd> Runs::substitute(Job& job, const classad::ClassAd& slot) {
  auto overlay = substitutions_for(job, slot);
  if (overlay) return std::move(*overlay);
  queue_.hold(job, {HoldCode::job_shadow_mismatch, 0, one_line(overlay.error())});
  return std::nullopt;
}

bool Runs::begin(Job& job, const Placement& placement) {
  const auto overlay = substitute(job, placement.slot);
  if (!overlay) return false;
  for (const classad::Attribute& attribute : *overlay) {
    if (istarts_with(attribute.name.text(), "MATCH_")) job.ad.set(attribute.name, attribute.expr);
  }
  job.run = std::make_unique<pb::StoredRun>();
  job.run->set_number(++job.runs);
  job.run->set_claim(static_cast<std::uint64_t>(placement.claim));
  job.run->set_host(placement.host);
  job.run->set_user(placement.user);
  job.run->set_overlay(classad::encode(*overlay));
  job.run->set_started(context_.now.wall);
  account_start(job, placement.slot, context_.now.wall);
  open_record(job);
  add_share(*job.run, placement.host, placement.slot);
  queue_.set_status(job, JobStatus::running);
  return true;
}

classad::ClassAd Runs::as_given(const Job& job) {
  classad::ClassAd ad = job.ad.flattened();
  for (const classad::Attribute& attribute : overlay_of(job)) {
    if (!is_identity(attribute.name)) ad.set(attribute.name, attribute.expr);
  }
  return ad;
}

std::string Runs::ad_for_run(const Job& job, int node) {
  classad::ClassAd ad = as_given(job);
  if (job.run->nodes().empty()) return classad::encode(ad);
  if (const auto own = classad::decode(job.run->nodes(node).overlay())) ad.update(*own);
  return job::with_node_number(classad::encode(ad), node);
}

void Runs::keep_given_values(Job& job, const classad::ClassAd& edits) {
  classad::ClassAd overlay = overlay_of(job);
  for (const classad::Attribute& edit : edits) {
    const classad::Expr* given = job.ad.find(edit.name);
    if (!overlay.contains(edit.name)) overlay.set(edit.name, given != nullptr ? *given : classad::Expr());
  }
  job.run->set_overlay(classad::encode(overlay));
}

void Runs::report(Job& job, const pb::Report& report) {
  if (job.settling()) return;
  const UnixTime now = context_.now.wall;
  queue_.changed(job);
  if (report.has_usage() && account_usage(job, report.usage()) && job.executing() && !report.has_end()) {
    queue_.log(job, [&] { return job::image_size_event(job.id, now, job.ad); });
  }
  switch (report.event_case()) {
    case pb::Report::kExecuting:
      return executing(job, report.executing());
    case pb::Report::kSuspendedProcesses:
      return set_suspended(job, true, static_cast<int>(report.suspended_processes()));
    case pb::Report::kResumed:
      return set_suspended(job, false, 0);
    case pb::Report::kCheckpointed:
      return checkpointed(job, report.checkpointed());
    case pb::Report::kTransfer:
      if (report.transfer() == pb::Report::OUTPUT_STARTED) job.run->set_staging(true);
      if (!pb::Report::Transfer_IsValid(report.transfer()) || job.run->abandoned()) return;
      job.ad.erase(kBytesTransferred);
      job.ad.set(attr::kTransferringInput, report.transfer() == pb::Report::INPUT_STARTED);
      job.ad.set(attr::kTransferringOutput, report.transfer() == pb::Report::OUTPUT_STARTED);
      return queue_.log(job, [&] {
        const bool says_where = report.transfer() == pb::Report::INPUT_STARTED;
        return job::file_transfer_event(job.id, now, static_cast<job::Transfer>(report.transfer()),
                                        says_where ? job.run->host() : "");
      });
    case pb::Report::kNote:
      return queue_.log(job, [&] { return job::note_event(job.id, now, bounded(report.note())); });
    case pb::Report::kEnd:
      return ended(job, report.end(), false);
    default:
      return;
  }
}

void Runs::executing(Job& job, const pb::Executing& report) {
  pb::StoredRun& run = *job.run;
  const bool again = run.executing_since() != 0;  // A job that checkpoints by exiting is started again in one run.
  run.set_executing_since(context_.now.wall);
  if (again) return;
  job.add(attr::kNumJobStarts);
  run.mutable_record()->set_from_checkpoint(report.from_checkpoint());
  if (report.from_checkpoint()) job.add(attr::kNumRestarts);
  job.ad.erase(attr::kRestoreFailedOn);
  job.ad.erase(attr::kAcceptFileChanges);  // It was said of the conflicts that this run has got past.
  job.ad.set(attr::kJobCurrentStartExecutingDate, context_.now.wall);
  if (run.abandoned()) return;
  queue_.log(job, [&] {
    if (!run.nodes().empty()) return job::parallel_execute_event(job.id, context_.now.wall);
    classad::ClassAd slot = provisioned_slot(job);
    if (!report.scratch_dir().empty()) slot.set(attr::kCondorScratchDir, bounded(report.scratch_dir()));
    return job::execute_event(job.id, context_.now.wall, job.ad, slot, run.host());
  });
}

void Runs::set_suspended(Job& job, bool suspended, int processes) {
  const UnixTime now = context_.now.wall;
  pb::StoredRun& run = *job.run;
  if (suspended == (run.suspended_since() != 0)) return;
  if (suspended) {
    job.add(attr::kTotalSuspensions);
  } else {
    record_suspension(*run.mutable_record(), run.suspended_since(), now);
    job.add(attr::kCumulativeSuspensionTime, std::max<std::int64_t>(now - run.suspended_since(), 0));
    const UnixTime since = std::max(run.suspended_since(), job.ad.get_int(attr::kLastCkptTime).value_or(0));
    job.add(kUncommittedSuspensionTime, std::max<std::int64_t>(now - since, 0));
  }
  run.set_suspended_since(suspended ? now : 0);
  job.ad.set(attr::kLastSuspensionTime, run.suspended_since());
  if (run.abandoned() || job.settling()) return;
  queue_.set_status(job, suspended ? JobStatus::suspended : JobStatus::running);
  queue_.log(job, [&] {
    return suspended ? job::suspended_event(job.id, now, processes) : job::unsuspended_event(job.id, now);
  });
}

void Runs::checkpointed(Job& job, const pb::Checkpointed& report) {
  const UnixTime now = context_.now.wall;
  if (!report.platform().empty()) {
    job.ad.set(attr::kLastCheckpointPlatform, bounded(report.platform()));
    // With no images it is not a new checkpoint, but word of what an earlier one needs.
    if (report.image_bytes() == 0) return queue_.changed(job);
  }
  job.failures = 0;
  record_checkpoint(*job.run->mutable_record(), now);
  job.add(attr::kNumCkpts);
  job.ad.set(attr::kLastCkptTime, now);
  job.ad.erase(kUncommittedSuspensionTime);
  queue_.log(job, [&] {
    return job::checkpointed_event(job.id, now, usage_of(*job.run, now),
                                   static_cast<std::int64_t>(report.image_bytes()));
  });
}

void Runs::set_connected(Job& job, bool connected, const std::string& reason) {
  if (job.settling() || job.run->disconnected() != connected) return;
  job.run->set_disconnected(!connected);
  if (connected) job.add(attr::kNumJobReconnects);
  queue_.changed(job);
  if (job.run->abandoned()) return;
  queue_.log(job, [&] {
    const std::string slot = slot_name(job, attr::kRemoteHost);
    return connected ? job::reconnected_event(job.id, context_.now.wall, slot, job.run->host())
                     : job::disconnected_event(job.id, context_.now.wall, reason, slot, job.run->host());
  });
}

void Runs::lose(Job& job, const std::string& reason) {
  if (job.settling()) return;
  pb::RunEnd end;
  end.set_reason(reason);
  ended(job, end, true);
}

void Runs::cut_off(Job& job) {
  queue_.order(job, pb::ORDER_KILL);
  lose(job, "the job was removed by force");
  if (!job.run) return;
  if (!job.run->lost()) repeat_settle(job);
  conclude(job);
}

void Runs::ended(Job& job, const pb::RunEnd& end, bool lost) {
  pb::StoredRun& run = *job.run;
  queue_.changed(job);
  *run.mutable_end() = end;
  run.mutable_end()->set_reason(bounded(end.reason()));
  run.set_ended(context_.now.wall);
  run.set_lost(lost);
  set_suspended(job, false, 0);
  // A held job keeps what an eviction brings back, but its result must come from the run that completes it.
  const bool unwanted = job.status == JobStatus::removed || (run.abandoned() && end.kind() == pb::RunEnd::EXITED);
  const bool too_many = end.staged_outputs().size() > kMaxOutputListBytes;
  if (too_many) refuse_outputs(*run.mutable_end(), "The job has too many output files; pack them in an archive", E2BIG);
  if ((unwanted || too_many) && !end.staged_outputs().empty()) {
    run.mutable_end()->clear_staged_outputs();
    run.set_lost(true);
  }
  if (run.claim() == 0) return conclude(job);
  send_settle(job, false);
  // Once the run is forgotten nobody would delete what it has left half sent, should the shadow die first.
  const bool left_files = run.lost() || !run.end().staged_outputs().empty() || (run.staging() && !is_clean(run));
  if (!left_files && run.nodes().empty()) conclude(job);
}

void Runs::send_settle(const Job& job, bool with_ad) {
  const pb::StoredRun& run = *job.run;
  // Node 0 comes last, so its file wins over another's of the same name, and its answer is that of all.
  for (int node = std::max(run.nodes_size(), 1); node-- > 0;) {
    pb::Settle& settle = *context_.outbox.to_shadow(run.user()).mutable_settle();
    wire::to_wire(job.run_id(), settle.mutable_run());
    settle.set_node(node);
    // A node that ended early has no claim, so a new shadow was not told of it.
    if (with_ad || !run.nodes().empty()) settle.set_job_ad(ad_for_run(job, node));
    if (run.nodes().empty()) {
      settle.set_staged_outputs(run.end().staged_outputs());
      settle.set_clean(is_clean(run));
    } else if (!run.lost()) {
      settle.set_staged_outputs(run.nodes(node).end().staged_outputs());
    }
  }
}

void Runs::refuse_outputs(pb::RunEnd& end, const std::string& reason, int error_number) {
  if (end.kind() != pb::RunEnd::EXITED) return;
  end.set_kind(pb::RunEnd::HELD);
  end.set_exited(true);
  end.set_hold_code(static_cast<int>(HoldCode::transfer_output_error));
  end.set_hold_subcode(error_number);
  end.set_reason(bounded(reason));
}

void Runs::settled(Job& job, const pb::Settled& settled) {
  if (!job.settling()) return;
  if (!settled.problem().empty()) refuse_outputs(*job.run->mutable_end(), settled.problem(), settled.error_number());
  if (settled.node() == 0) conclude(job);
}

void Runs::conclude(Job& job) {
  const classad::FixedTime fixed(context_.now.wall);
  const std::unique_ptr<pb::StoredRun> run = std::move(job.run);
  const pb::RunEnd& end = run->end();
  if (end.kind() != pb::RunEnd::REFUSED) context_.changes.runs.push_back(record_of(job, *run, context_.now.wall));
  account_end(job, *run);
  if (!run->nodes().empty()) job.ad.set(attr::kCurrentHosts, 0);
  queue_.changed(job);
  if (run->abandoned()) {
    if (job.status == JobStatus::removed) queue_.log_removal(job);
  } else if (end.kind() == pb::RunEnd::EXITED) {
    exited(job, *run);
  } else if (end.kind() == pb::RunEnd::EVICTED) {
    evicted(job, *run, job.ad.get_string(attr::kVacateReason).value_or(end.reason()));
  } else if (end.kind() != pb::RunEnd::HELD) {
    failed(job, *run);
  } else if (const auto memory = job::next_request_memory(job.ad);
             memory && end.hold_code() == static_cast<int>(HoldCode::job_out_of_resources) &&
             end.hold_subcode() == job::kOutOfMemory) {
    job.ad.set(attr::kRequestMemory, *memory);
    evicted(job, *run, fmt::format("{}; trying again with {} MB", end.reason(), *memory));
  } else {
    queue_.hold(job, {static_cast<HoldCode>(end.hold_code()), end.hold_subcode(), end.reason()});
  }
}

void Runs::exited(Job& job, const pb::StoredRun& run) {
  const UnixTime now = context_.now.wall;
  const job::RunUsage usage = usage_of(run, run.ended());
  job.failures = 0;
  job.ad.erase(kLastFailedMachine);
  job.ad.erase(attr::kLastCheckpointPlatform);
  job.add(attr::kNumJobCompletions);
  queue_.discard_spool(job);  // Should it run again, it starts from the beginning.
  const Verdict verdict = exit_verdict(job);
  if (verdict.kind == Verdict::Kind::none) {
    job.ad.set(attr::kCompletionDate, now);
    queue_.set_status(job, JobStatus::completed);
    queue_.log(job, [&] { return job::terminated_event(job.id, now, job.ad, usage); });
    return notify(job, context_);
  }
  if (job::is_cron_job(job.ad)) job.ad.set(attr::kDeferralTime, classad::Expr());
  if (verdict.kind == Verdict::Kind::hold) return queue_.hold(job, verdict.why);
  queue_.set_status(job, JobStatus::idle);
  // A program that fails at once would otherwise be run a thousand times a second.
  const bool hasty = usage.slot_busy_seconds < 2 && job.ad.get_int(attr::kNumJobCompletions) > 10;
  if (hasty) job.not_before = now + 2;
  queue_.log(job, [&] {
    return job::evicted_event(job.id, now, job.ad, usage, job::Eviction::terminated_and_requeued, verdict.why.reason);
  });
}

void Runs::evicted(Job& job, const pb::StoredRun& run, const std::string& reason) {
  const UnixTime now = context_.now.wall;
  job.ad.set(attr::kLastVacateTime, now);
  if (!reason.empty()) job.ad.set(attr::kVacateReason, reason);
  queue_.set_status(job, JobStatus::idle);
  // A policy that starts a job and at once evicts it would otherwise do so in a tight loop.
  const bool hasty = run.ended() - run.started() < 2;
  job.failures = hasty ? std::min(job.failures + 1, kMostDoublings) : 0;
  if (job.failures > 3) job.not_before = now + job.failures;
  queue_.log(job, [&] {
    const auto how = run.end().checkpointed() ? job::Eviction::with_checkpoint : job::Eviction::without_checkpoint;
    return job::evicted_event(job.id, now, job.ad, usage_of(run, run.ended()), how, reason);
  });
}

void Runs::failed(Job& job, const pb::StoredRun& run) {
  const UnixTime now = context_.now.wall;
  const std::string& reason = run.end().reason();
  const std::string slot = run.broken_by() != 0 ? run.nodes(static_cast<int>(run.broken_by()) - 1).slot()
                                                : slot_name(job, attr::kLastRemoteHost);
  queue_.set_status(job, JobStatus::idle);
  job.failures = std::min(job.failures + 1, kMostDoublings + 2);
  if (job.failures > 2) job.not_before = now + (std::int64_t{1} << (job.failures - 2));
  if (run.end().kind() == pb::RunEnd::REFUSED) return;
  if (run.lost() && run.claim() != 0) {
    return queue_.log(job, [&] { return job::reconnect_failed_event(job.id, now, reason, slot); });
  }
  job.add(attr::kNumShadowExceptions);
  if (run.claim() != 0) job.ad.set(kLastFailedMachine, slot.substr(slot.find('@') + 1));
  queue_.log(job, [&] {
    return job::shadow_exception_event(
        job.id, now, run.nodes().empty() ? fmt::format("Error from {}: {}", run.host(), reason) : reason,
        usage_of(run, run.ended()));
  });
  if (run.end().hold_code() == static_cast<int>(HoldCode::checkpoint_error)) {
    note_failed_restore(queue_, context_.outbox, job, slot.substr(slot.find('@') + 1), reason);
  }
}

}  // namespace gleaner::schedd
