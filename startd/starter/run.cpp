#include "startd/starter/run.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "job/parallel.h"
#include "startd/starter/disk_usage.h"
#include "startd/starter/job_program.h"
#include "startd/starter/shared.h"

namespace gleaner::startd {
namespace {

using Action = RunState::Action;
using Lock = std::lock_guard<std::mutex>;

void drain(const Fd& event) {
  eventfd_t count = 0;
  ::eventfd_read(event.get(), &count);
}

}  // namespace

Result<RunEvents> RunEvents::make() {
  RunEvents events{Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))};
  if (!events.wake || !events.cancel) return system_error("make an event descriptor");
  return events;
}

pb::RunEnd end_with(const Setback& setback) {
  pb::RunEnd end;
  end.set_kind(setback.hold ? pb::RunEnd::HELD : pb::RunEnd::FAILED);
  end.set_reason(one_line(setback.problem));
  if (setback.hold) {
    end.set_hold_code(static_cast<std::int32_t>(*setback.hold));
    end.set_hold_subcode(setback.problem.code);
  }
  return end;
}

pb::RunEnd evicted(bool checkpointed) {
  pb::RunEnd end;
  end.set_kind(pb::RunEnd::EVICTED);
  end.set_checkpointed(checkpointed);
  return end;
}

pb::RunEnd exited(const Ending& ending) {
  pb::RunEnd end;
  end.set_kind(pb::RunEnd::EXITED);
  end.set_exited(true);
  end.set_by_signal(ending.exit.by_signal);
  end.set_exit_code(ending.exit.code);
  end.set_core_dumped(ending.core_dumped);
  return end;
}

Run::Run(RunSpec spec, const Starter::Reporter& reporter)
    : spec_(std::move(spec)), reporter_(reporter), state_(universe_of(spec_.job) == job::Universe::standard) {}

void Run::order(pb::Order order) {
  const Lock lock(mutex_);
  if (ended_) return;
  switch (order) {
    case pb::ORDER_SUSPEND:
      perform(state_.suspend());
      break;
    case pb::ORDER_CONTINUE:
      perform(state_.resume());
      break;
    case pb::ORDER_CHECKPOINT:
      state_.ask_for_checkpoint();
      break;
    case pb::ORDER_VACATE:
      perform(state_.leave(Fate::vacate));
      break;
    case pb::ORDER_REMOVE:
      perform(state_.leave(Fate::remove));
      break;
    case pb::ORDER_KILL:
      perform(state_.leave(Fate::kill));
      break;
    default:
      break;
  }
  wake();
}

void Run::cue(const pb::Cue& cue) {
  const Lock lock(mutex_);
  if (ended_ || !job::is_parallel(spec_.job)) return;
  if (cue.has_begin() && !crew_) crew_ = cue.begin();
  told_to_finish_ = told_to_finish_ || cue.finish();
  wake();
}

void Run::abandon(Setback setback) { leave_with(std::move(setback), Fate::kill); }

void Run::leave_with(Setback setback, Fate fate) {
  const Lock lock(mutex_);
  if (ended_ || state_.cancelled()) return;
  abandoned_ = std::move(setback);
  perform(state_.leave(fate));
  wake();
}

void Run::perform(const RunState::Actions& actions) {
  for (const Action action : actions) {
    if (action == Action::cancel_transfers) {
      if (events_ != nullptr) ::eventfd_write(events_->cancel.get(), 1);
      for (const auto& cancel : cancel_hooks_) cancel();
    }
    if (!processes_) continue;
    pb::Report report;
    switch (action) {
      case Action::freeze:
        processes_->freeze();
        break;
      case Action::thaw:
        processes_->thaw();
        break;
      case Action::report_suspended:
        report.set_suspended_processes(processes_->list().size());
        break;
      case Action::report_resumed:
        report.set_resumed(true);
        break;
      case Action::send_kill_signal:
        processes_->signal_first_process(kill_signal_of(spec_.job));
        break;
      case Action::send_remove_signal:
        processes_->signal_first_process(remove_signal_of(spec_.job));
        break;
      case Action::kill_processes:
        processes_->kill();
        break;
      case Action::cancel_transfers:
        break;
    }
    if (report.event_case() != pb::Report::EVENT_NOT_SET) send(std::move(report));
  }
}

void Run::wake() const {
  if (events_ != nullptr) ::eventfd_write(events_->wake.get(), 1);
}

void Run::ask_for_sample() {
  const Lock lock(mutex_);
  if (ended_) return;
  // A job that has not had the processor since the last sample has nothing new to tell.
  const Activity activity = processes_ ? activity_of(cgroup_) : std::nullopt;
  if (std::exchange(sampled_activity_, activity) == activity && activity && !usage_is_news_) return;
  sample_asked_ = true;
  wake();
}

Result<JobOutputs> Run::outputs() const {
  const Lock lock(mutex_);
  if (outputs_ && !ended_) return *outputs_;
  return Diagnostic{.cause = universe_of(spec_.job) == job::Universe::standard
                                 ? "a standard job writes straight to the submit host; read its files there"
                                 : "the job is not running"};
}

void Run::show(JobOutputs outputs) {
  const Lock lock(mutex_);
  outputs_ = std::move(outputs);
}

void Run::send(pb::Report report) {
  if (ended_) return;
  ended_ = report.has_end();
  if (std::exchange(usage_is_news_, false) || ended_) *report.mutable_usage() = usage_;
  reporter_(spec_.run, std::move(report));
}

void Run::report(pb::Report report) {
  const Lock lock(mutex_);
  send(std::move(report));
}

void Run::note(const std::string& text) {
  pb::Report noted;
  noted.set_note(text);
  report(std::move(noted));
}

void Run::announce(const std::string& scratch, bool from_checkpoint) {
  pb::Report executing;
  executing.mutable_executing()->set_scratch_dir(scratch);
  executing.mutable_executing()->set_from_checkpoint(from_checkpoint);
  report(std::move(executing));
}

Run::Fate Run::fate() const {
  const Lock lock(mutex_);
  return state_.fate();
}

bool Run::cancelled() const {
  const Lock lock(mutex_);
  return state_.cancelled();
}

void Run::begin(const RunEvents& events, const Sandbox& sandbox, const Workstation::Shared& workstation) {
  workstation_ = &workstation;
  limits_ = workstation.limit_rules.for_job(spec_.job, spec_.slot);
  cgroup_ = sandbox.cgroup();
  // However the claim's last job ended, this one must not be born frozen.
  if (const Status thawed = cgroup_ != nullptr ? cgroup_->thaw() : Status(); !thawed) {
    log::warning("{}", one_line(thawed.error()));
  }
  cgroup_time_before_ = cgroup_time();
  drain(events.cancel);
  const Lock lock(mutex_);
  events_ = &events;
  if (state_.cancelled()) ::eventfd_write(events.cancel.get(), 1);
}

std::unique_ptr<JobProcesses> Run::end(pb::RunEnd end) {
  warden_.reset();
  const Lock lock(mutex_);
  // Whatever went wrong after a cancellation is its effect.
  if (state_.cancelled() && (end.kind() == pb::RunEnd::FAILED || end.kind() == pb::RunEnd::HELD)) end = evicted();
  // A job that finished before it could be made to leave has its result.
  if (abandoned_ && (state_.cancelled() || end.kind() != pb::RunEnd::EXITED)) {
    const bool checkpointed = end.checkpointed();
    end = end_with(*abandoned_);
    end.set_checkpointed(checkpointed);
  }
  pb::Report last;
  *last.mutable_end() = std::move(end);
  send(std::move(last));
  return std::move(processes_);
}

Run::CancelHook::CancelHook(Run& run, std::function<void()> cancel) : run_(run) {
  const Lock lock(run_.mutex_);
  if (run_.state_.cancelled()) cancel();
  place_ = run_.cancel_hooks_.insert(run_.cancel_hooks_.end(), std::move(cancel));
}

Run::CancelHook::~CancelHook() {
  const Lock lock(run_.mutex_);
  run_.cancel_hooks_.erase(place_);
}

bool Run::await_clearance() {
  enter(Stage::preparing);
  return await([this] { return !state_.suspended(); });
}

std::optional<pb::Crew> Run::await_crew() {
  return await([this] { return crew_.has_value(); }) ? crew_ : std::nullopt;
}

// False if the job is told to leave first.
bool Run::await(const std::function<bool()>& condition) {
  while (true) {
    {
      const Lock lock(mutex_);
      if (state_.fate() != Fate::stay) return false;
      if (condition()) return true;
    }
    pollfd ordered{events_->wake.get(), POLLIN, 0};
    ::poll(&ordered, 1, -1);
    drain(events_->wake);
  }
}

void Run::adopt(std::unique_ptr<JobProcesses> processes) {
  const Lock lock(mutex_);
  processes_.swap(processes);
  if (state_.cancelled()) processes_->kill();
}

std::optional<Setback> Run::start(Launched launched) {
  adopt(std::move(launched.processes));
  std::optional<Setback> setback = processes_->await_start(launched.plan, launched.maps);
  if (setback) {
    processes_->kill();
    collect();
  }
  return setback;
}

void Run::guard(Guarding guarding) {
  const SandboxHost& host = *workstation_->sandboxes;
  const bool idle_priority = host.settings().idle_priority;
  if (idle_priority) lower_session_priority(processes_->init_pid());
  if (guarding.was_restored) processes_->demote(idle_priority);
  // A job that leaves by a checkpoint is frozen at once, so it grows no more and loses nothing.
  const Fate over_memory = universe_of(spec_.job) == job::Universe::standard ? Fate::vacate : Fate::kill;
  Warden::Calls calls{
      .over_memory = [this, over_memory](Setback setback) { leave_with(std::move(setback), over_memory); },
      .stop = [this](Setback setback) { abandon(std::move(setback)); },
      .disk_is_due =
          [this] {
            const Lock lock(mutex_);
            disk_is_due_ = true;
            wake();
          },
  };
  const Gauge::Subject subject{*processes_, cgroup_, guarding.owns_shared_memory, idle_priority};
  warden_ = std::make_unique<Warden>(spec_.job, limits_, subject, host.controllers(), *workstation_->patrol,
                                     std::move(calls));
}

Run::Fate Run::enter(Stage stage) {
  const Lock lock(mutex_);
  perform(state_.enter(stage));
  return state_.fate();
}

void Run::restate_freezer() {
  const Lock lock(mutex_);
  perform(state_.restate_freezer());
}

Run::Woken Run::wait(int also_watch) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (told_to_finish_) return Woken::told_to_finish;
    const bool wants_checkpoint = state_.wants_checkpoint();
    const bool wants_sample = std::exchange(sample_asked_, false);
    const bool disk_is_due = std::exchange(disk_is_due_, false);
    lock.unlock();
    if (wants_sample) {
      measure();
      report({});
    }
    if (disk_is_due) measure_disk();  // Even after a sample, which may have had no need to: the warden waits for it.
    std::array<pollfd, 3> watched{
        {{processes_->end_event(), POLLIN, 0}, {also_watch, POLLIN, 0}, {events_->wake.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), wants_checkpoint ? 0 : -1);
    if (watched[0].revents != 0) return Woken::ended;
    if (wants_checkpoint) return Woken::checkpoint;
    if (watched[1].revents != 0) return Woken::readable;
    drain(events_->wake);
  }
}

std::optional<Ending> Run::collect() {
  const std::optional<Ending> ending = processes_->await_end();
  Gauge::Peaks peaks;
  if (const std::unique_ptr<Warden> warden = std::move(warden_)) {
    peaks = warden->gauge().peaks();
    if (auto verdict = warden->kernels_verdict()) abandon(std::move(*verdict));
  }
  told_to_leave_ = enter(Stage::finishing) != Fate::stay;
  if (ending) {
    collected_time_.user_seconds += ending->cpu.user_seconds;
    collected_time_.system_seconds += ending->cpu.system_seconds;
    // The kernel's figure misses no peak between two readings, but it counts mapped files.
    peaks.memory_kib =
        std::max(peaks.memory_kib + peaks.mapped_files_kib, ending->peak_memory_kib) - peaks.mapped_files_kib;
  }
  measure();
  const Lock lock(mutex_);
  usage_.set_peak_memory_kib(std::max(usage_.peak_memory_kib(), peaks.memory_kib));
  return ending && ending->from_outside ? std::nullopt : ending;
}

CpuTime Run::cgroup_time() const {
  if (cgroup_ == nullptr) return {};
  const auto time = cgroup_->cpu_time();
  return time ? *time : CpuTime{};
}

void Run::measure() {
  CpuTime cpu;
  Activity activity;
  if (cgroup_ != nullptr) {
    const CpuTime total = cgroup_time();
    if (warden_) activity = total.user_seconds + total.system_seconds;
    cpu = {total.user_seconds - cgroup_time_before_.user_seconds,
           total.system_seconds - cgroup_time_before_.system_seconds};
  } else {
    const CpuTime living = processes_->has_ended() ? CpuTime{} : processes_->cpu_time();
    cpu = {collected_time_.user_seconds + living.user_seconds, collected_time_.system_seconds + living.system_seconds};
  }
  const std::uint64_t memory_kib = warden_ ? warden_->gauge().read_now(activity).memory_kib : 0;
  if (!activity || activity != activity_at_disk_) measure_disk();
  const Lock lock(mutex_);
  usage_.set_user_cpu_seconds(std::max(usage_.user_cpu_seconds(), cpu.user_seconds));
  usage_.set_system_cpu_seconds(std::max(usage_.system_cpu_seconds(), cpu.system_seconds));
  usage_.set_peak_memory_kib(std::max(usage_.peak_memory_kib(), memory_kib));
  usage_is_news_ = true;
}

void Run::measure_disk() {
  const Time began = BootClock::now();
  activity_at_disk_ = warden_ ? activity_of(cgroup_) : std::nullopt;
  const std::uint64_t kib = disk_kib_of(disk_dirs_, warden_ ? processes_->list() : std::vector<pid_t>());
  if (warden_) warden_->check_disk(kib, BootClock::now() - began);
  const Lock lock(mutex_);
  usage_.set_disk_kib(std::max(usage_.disk_kib(), kib));
}

void Run::count_bytes(std::uint64_t sent, std::uint64_t received) {
  const Lock lock(mutex_);
  usage_.set_bytes_sent(sent);
  usage_.set_bytes_received(received);
  usage_is_news_ = true;
}

}  // namespace gleaner::startd
