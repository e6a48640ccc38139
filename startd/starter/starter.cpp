#include "startd/starter/starter.h"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <thread>

#include "base/allocator.h"
#include "base/log.h"
#include "startd/sandbox/priority.h"
#include "startd/starter/job_program.h"
#include "startd/starter/universes.h"

namespace gleaner::startd {

class Starter::State {
 public:
  State(const Workstation::Shared& workstation, Reporter reporter)
      : reporter_(std::move(reporter)), bench_{workstation}, worker_([this] { work(); }) {}

  ~State() {
    if (const auto run = newest()) run->order(pb::ORDER_KILL);
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_one();
    worker_.join();
  }

  void start(RunSpec spec) {
    keep_requested_gpus(spec.job, spec.slot);
    auto run = std::make_shared<Run>(std::move(spec), reporter_);
    {
      const std::lock_guard lock(mutex_);
      assert(!waiting_);
      waiting_ = run;
      newest_.swap(run);
    }
    changed_.notify_one();
  }

  std::shared_ptr<Run> newest() {
    const std::lock_guard lock(mutex_);
    return newest_;
  }

  Peeks peeks;

 private:
  std::shared_ptr<Run> await_run() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return waiting_ || stopping_; });
    return std::move(waiting_);
  }

  void work() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    // The threads and programs that move and dump the job's data inherit it.
    if (bench_.workstation.sandboxes->settings().idle_priority) lower_thread_priority(0);
    (void)make_sandbox();  // A failure is met again by the first run, which reports it.
    while (const auto run = await_run()) {
      if (const Status ready = set_up(run->spec()); !ready) {
        run->end(end_with({ready.error()}));
        continue;
      }
      run->begin(bench_.events, *bench_.sandbox, bench_.workstation);
      bench_.link->begin(run->spec().run);
      const Run::CancelHook hook(*run, [this] { bench_.link->cancel(); });
      (universe_of(run->spec().job) == job::Universe::standard ? run_standard : run_vanilla)(*run, bench_);
      if (const Status cleared = bench_.sandbox->clear(); !cleared) {
        log::warning("{}", render(cleared.error(), "warning"));
        bench_.sandbox.reset();  // The next job must not find this one's files.
      }
    }
    bench_.sandbox.reset();
    return_freed_buffers();
  }

  Status set_up(const RunSpec& spec) {
    const wire::ShadowRoute last = std::exchange(bench_.route, spec.shadow);
    if (last.patience != spec.shadow.patience || last.address.text() != spec.shadow.address.text()) bench_.link.reset();
    if (!bench_.link) {
      TRY_ASSIGN(bench_.events, RunEvents::make());
      bench_.link = std::make_unique<wire::ShadowLink>(bench_.route);
    }
    return make_sandbox();
  }

  Status make_sandbox() {
    if (bench_.sandbox) return {};
    TRY_ASSIGN(bench_.sandbox, Sandbox::create(*bench_.workstation.sandboxes));
    return {};
  }

  const Reporter reporter_;
  Workbench bench_;  // The worker's alone.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Run> waiting_, newest_;
  bool stopping_ = false;

  std::thread worker_;
};

Starter::Starter(Workstation& workstation, Reporter reporter)
    : state_(std::make_unique<State>(*workstation.shared_, std::move(reporter))) {}

Starter::~Starter() = default;

void Starter::start(RunSpec spec) { state_->start(std::move(spec)); }

void Starter::order(pb::Order order) {
  if (const auto run = state_->newest()) run->order(order);
}

void Starter::cue(const pb::Cue& cue) {
  if (const auto run = state_->newest()) run->cue(cue);
}

void Starter::sample() {
  if (const auto run = state_->newest()) run->ask_for_sample();
}

void Starter::peek(const pb::Peek& peek, std::function<void(pb::Peeked)> reply) {
  const auto run = state_->newest();
  if (!run) return reply(failed_peek("the job is not running"));
  Result<JobOutputs> outputs = run->outputs();
  if (!outputs) return reply(failed_peek(outputs.error().cause));
  state_->peeks.start(std::move(*outputs), peek, std::move(reply));
}

}  // namespace gleaner::startd
