#include "tests/simulation/starter.h"

#include <algorithm>

#include "job/parallel.h"

namespace gleaner::simulation {
namespace {

bool reaches_shadow(const Host& from, SubmitHost& home, const Request& request) {
  return home.network.is_clear(from, home.host) && home.schedd && home.schedd->serve(request);
}

}  // namespace

Starter::Starter(Host& host, SubmitHost& home, const startd::StartRun& start, bool fails,
                 std::function<void(pb::Report)> report)
    : host_(host),
      home_(home),
      request_{
          start.user, start.claim, start.key, {start.run, static_cast<std::uint32_t>(job::node_number(start.job))}},
      slot_(start.slot),
      work_(1ms * start.job.get_int(kMilliseconds).value()),
      is_node_(job::is_parallel(start.job)),
      report_(std::move(report)),
      next_step_(host) {
  if (request_.part.node != 0) work_ = host.world.between(0s, 2 * work_);
  home.ledger.started(request_.part, job::node_count(start.job), host);
  next_step_.after(host.world.between(0ms, 50ms), [this, fails] {
    if (fails) return end(pb::RunEnd::FAILED);
    ask_shadow(false, [this] { fetched(); });
  });
}

// It asks until it is answered, and a copy of the request may turn up long afterwards.
void Starter::ask_shadow(bool stages, const Callback& then, Duration pause) {
  World& world = host_.world;
  request_.stages = stages;
  if (world.unlucky(4)) {
    world.after(world.between(0s, 10s),
                [&from = host_, &home = home_, request = request_] { reaches_shadow(from, home, request); });
  }
  if (reaches_shadow(host_, home_, request_) && home_.network.is_clear(home_.host, host_)) {
    return next_step_.after(world.between(0ms, 200ms), then);
  }
  next_step_.after(pause, [this, stages, then, pause] { ask_shadow(stages, then, std::min<Duration>(2 * pause, 5s)); });
}

void Starter::fetched() {
  home_.ledger.fetched(request_.part);
  if (!is_node_) return execute();
  stage_ = Stage::ready;
  pb::Report report;
  report.set_ready_at(host_.name);
  report_(std::move(report));
}

void Starter::cue(const pb::Cue& cue) {
  if (cue.has_begin() && stage_ == Stage::ready) execute();
  if (cue.finish() && (stage_ == Stage::computing || stage_ == Stage::frozen)) exit();
}

void Starter::execute() {
  home_.ledger.executes(request_.part);
  pb::Report report;
  report.mutable_executing();
  report_(std::move(report));
  compute();
}

void Starter::compute() {
  stage_ = Stage::computing;
  next_step_.after(work_, [this] { exit(); });
}

void Starter::exit() {
  stage_ = Stage::leaving;
  next_step_.cancel();
  home_.ledger.exited(request_.part);
  send_home(pb::RunEnd::EXITED, kResult);
}

void Starter::order(pb::Order order) {
  World& world = host_.world;
  world.note(host_.name, "{} for run {} of {}", pb::Order_Name(order), request_.part.text(), home_.host.name);
  pb::Report report;
  if (order == pb::ORDER_SUSPEND && stage_ == Stage::computing) {
    stage_ = Stage::frozen;
    next_step_.cancel();
    report.set_suspended_processes(1);
    report_(std::move(report));
  } else if (order == pb::ORDER_CONTINUE && stage_ == Stage::frozen) {
    compute();
    report.set_resumed(true);
    report_(std::move(report));
  } else if ((order == pb::ORDER_VACATE || order == pb::ORDER_REMOVE) && stage_ < Stage::leaving) {
    vacate(order == pb::ORDER_VACATE && stage_ != Stage::fetching && !is_node_ && world.one_in(3));
  } else if (order == pb::ORDER_KILL && stage_ < Stage::dying) {
    stage_ = Stage::dying;
    home_.ledger.stopped(request_.part);
    next_step_.cancel();
    next_step_.after(world.between(0ms, world.unlucky(8) ? 6s : 50ms), [this] { end(pb::RunEnd::EVICTED); });
  }
}

// It may take too long, and be killed.
void Starter::vacate(bool keeps_work) {
  stage_ = Stage::leaving;
  next_step_.cancel();
  next_step_.after(host_.world.between(0s, host_.world.unlucky(4) ? 5s : 200ms), [this, keeps_work] {
    if (!keeps_work) return end(pb::RunEnd::EVICTED);
    send_home(pb::RunEnd::EVICTED, kWorkSoFar);
  });
}

void Starter::send_home(pb::RunEnd::Kind kind, const std::string& output) {
  pb::Report report;
  report.set_transfer(pb::Report::OUTPUT_STARTED);
  report_(std::move(report));
  ask_shadow(true, [this, kind, output] { end(kind, output); });
}

void Starter::end(pb::RunEnd::Kind kind, const std::string& staged) {
  host_.world.note(host_.name, "run {} of {} has {}", request_.part.text(), home_.host.name,
                   pb::RunEnd::Kind_Name(kind));
  stage_ = Stage::ended;
  home_.ledger.stopped(request_.part);
  pb::Report report;
  report.mutable_end()->set_kind(kind);
  report.mutable_end()->set_staged_outputs(staged);
  report_(std::move(report));
}

}  // namespace gleaner::simulation
