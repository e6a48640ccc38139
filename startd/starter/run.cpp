#include "startd/starter/run.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/log.h"
#include "startd/starter/job_program.h"

namespace gleaner::startd {
namespace {

using Action = RunState::Action;
using Lock = std::lock_guard<std::mutex>;

void drain(const Fd& event) {
  eventfd_t count = 0;
  ::eventfd_read(event.get(), &count);
}

// An estimate for a tree that is deeper or larger than a sample has time for.
std::uint64_t disk_kib_under(int dir, int depth_left, int& entries_left) {
  const auto names = list_dir(dir);
  if (!names) return 0;
  std::uint64_t kib = 0;
  for (const std::string& name : *names) {
    struct stat info{};
    if (--entries_left < 0) break;
    if (::fstatat(dir, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) continue;
    kib += info.st_blocks / 2;
    if (!S_ISDIR(info.st_mode) || depth_left == 0) continue;
    if (const auto child = open_at(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW)) {
      kib += disk_kib_under(child->get(), depth_left - 1, entries_left);
    }
  }
  return kib;
}

std::uint64_t disk_kib_under(const std::string& path) {
  constexpr int kDeepest = 32;
  int entries_left = 200'000;
  const auto dir = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  return dir ? disk_kib_under(dir->get(), kDeepest, entries_left) : 0;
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

void Run::abandon(Setback setback) {
  const Lock lock(mutex_);
  if (ended_ || state_.cancelled()) return;
  abandoned_ = std::move(setback);
  perform(state_.leave(Fate::kill));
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

void Run::begin(const RunEvents& events, const Sandbox& sandbox) {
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

void Run::end(pb::RunEnd end) {
  std::unique_lock lock(mutex_);
  // Whatever went wrong after a cancellation is its effect.
  if (state_.cancelled() && (end.kind() == pb::RunEnd::FAILED || end.kind() == pb::RunEnd::HELD)) end = evicted();
  if (abandoned_) end = end_with(*abandoned_);
  pb::Report last;
  *last.mutable_end() = std::move(end);
  send(std::move(last));
  const auto spent = std::move(processes_);
  lock.unlock();  // Taking down the namespaces takes a while.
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
  while (true) {
    {
      const Lock lock(mutex_);
      if (state_.fate() != Fate::stay) return false;
      if (!state_.suspended()) return true;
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
    const bool wants_checkpoint = state_.wants_checkpoint();
    const bool wants_sample = std::exchange(sample_asked_, false);
    lock.unlock();
    if (wants_sample) {
      measure();
      report({});
    }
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
  told_to_leave_ = enter(Stage::finishing) != Fate::stay;
  if (ending) {
    collected_time_.user_seconds += ending->cpu.user_seconds;
    collected_time_.system_seconds += ending->cpu.system_seconds;
    const Lock lock(mutex_);
    usage_.set_peak_memory_kib(std::max(usage_.peak_memory_kib(), ending->peak_memory_kib));
  }
  measure();
  return ending;
}

CpuTime Run::cgroup_time() const {
  if (cgroup_ == nullptr) return {};
  const auto time = cgroup_->cpu_time();
  return time ? *time : CpuTime{};
}

void Run::measure() {
  const JobProcesses::Sample sample = processes_->has_ended() ? JobProcesses::Sample{} : processes_->sample();
  CpuTime cpu{collected_time_.user_seconds + sample.cpu.user_seconds,
              collected_time_.system_seconds + sample.cpu.system_seconds};
  if (cgroup_ != nullptr) {
    const CpuTime total = cgroup_time();
    cpu = {total.user_seconds - cgroup_time_before_.user_seconds,
           total.system_seconds - cgroup_time_before_.system_seconds};
  }
  const std::uint64_t disk_kib = disk_kib_under(disk_dir_);
  const Lock lock(mutex_);
  usage_.set_user_cpu_seconds(std::max(usage_.user_cpu_seconds(), cpu.user_seconds));
  usage_.set_system_cpu_seconds(std::max(usage_.system_cpu_seconds(), cpu.system_seconds));
  usage_.set_peak_memory_kib(std::max(usage_.peak_memory_kib(), sample.memory_kib));
  usage_.set_disk_kib(std::max(usage_.disk_kib(), disk_kib));
  usage_is_news_ = true;
}

void Run::count_bytes(std::uint64_t sent, std::uint64_t received) {
  const Lock lock(mutex_);
  usage_.set_bytes_sent(sent);
  usage_.set_bytes_received(received);
  usage_is_news_ = true;
}

}  // namespace gleaner::startd
