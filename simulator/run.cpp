#include "simulator/run.h"

#include <algorithm>

#include "job/parallel.h"

namespace gleaner::simulator {
namespace {

Duration scaled(double seconds, double factor) { return from_seconds(std::min(seconds * factor, seconds_in(kWeek))); }

}  // namespace

Run::Run(Site& site, SubmitHost& home, startd::StartRun start, std::function<void(pb::Report)> report)
    : site_(site),
      start_(std::move(start)),
      report_(std::move(report)),
      work_(home.start_work(start_.run.job)),
      slot_name_(start_.slot.get_string(job::attr::kName).value_or("")),
      cores_(start_.slot.get_real(job::attr::kCpus).value_or(1)),
      gib_(std::max(start_.job.get_real(job::attr::kRequestMemory, &start_.slot).value_or(0), 1.0) / 1024),
      standard_(start_.job.get_int(job::attr::kJobUniverse) == static_cast<int>(job::Universe::standard)),
      began_(site.agenda.now()),
      accounted_until_(began_),
      next_stage_(site.agenda, [this] { next_stage(); }),
      download_(site.link, [this] { next_stage(); }),
      upload_(site.link, [this] { stored(); }) {
  if (site.witness.run_began) site.witness.run_began(start_.slot, start_.job);
  if (!work_) {
    end(pb::RunEnd::EVICTED);
    return;
  }
  if (job::is_parallel(start_.job)) {
    stage_ = Stage::gathering;
    pb::Report ready;
    ready.set_ready_at("192.0.2.1:9000");
    report_(std::move(ready));
    return;
  }
  done_ = work_->saved;
  if (done_ == 0s) {
    next_stage_.after(0s);
  } else {
    download_.start(gib_, scaled(site.study.checkpoints.move_seconds / 2, gib_));
  }
}

Run::Doing Run::doing() const {
  if (stage_ == Stage::gathering || stage_ == Stage::ended) return Doing::nothing;
  if (stage_ != Stage::executing || leaving_) return Doing::checkpointing;
  return suspended_ ? Doing::nothing : Doing::computing;
}

// Call before any change to what it is doing.
void Run::account() {
  const Stretch stretch{std::exchange(accounted_until_, site_.agenda.now()), site_.agenda.now()};
  if (doing() == Doing::checkpointing) site_.books.checkpointing.add(stretch, cores_);
  if (doing() != Doing::computing) return;
  unsaved_.push_back(stretch);
  done_ += stretch.until - stretch.from;
}

// Call after any.
void Run::proceed() {
  if (stage_ != Stage::executing) return;
  next_stage_.cancel();
  if (leaving_) {
    if (!upload_.pending()) dump();
    return;
  }
  if (!suspended_) next_stage_.after(work_->runtime - done_);
  if (std::exchange(said_suspended_, suspended_) == suspended_) return;
  pb::Report report;
  suspended_ ? report.set_suspended_processes(1) : report.set_resumed(true);
  report_(std::move(report));
}

void Run::order(pb::Order order) {
  if (stage_ == Stage::ended) return;
  account();
  if (order == pb::ORDER_SUSPEND || order == pb::ORDER_CONTINUE) {
    suspended_ = order == pb::ORDER_SUSPEND;
  } else if (order == pb::ORDER_CHECKPOINT) {
    if (standard_ && stage_ == Stage::executing && !upload_.pending()) dump();
  } else if (order == pb::ORDER_VACATE && standard_ && stage_ != Stage::resuming) {
    leaving_ = true;
    dumped_to_leave_ = dumped_to_leave_ || stage_ == Stage::dumping;
  } else {
    return end(pb::RunEnd::EVICTED);
  }
  proceed();
}

void Run::cue(const pb::Cue& cue) {
  if (stage_ == Stage::ended) return;
  account();
  if (cue.finish()) return finish();
  if (stage_ != Stage::gathering) return;
  stage_ = Stage::resuming;
  next_stage();
}

void Run::next_stage() {
  account();
  if (stage_ == Stage::executing) return finish();
  if (stage_ == Stage::resuming) {
    pb::Report report;
    report.mutable_executing()->set_from_checkpoint(done_ > 0s);
    report_(std::move(report));
  } else {
    const CheckpointCosts& costs = site_.study.checkpoints;
    const double sent = gib_ * (work_->saved > 0s ? costs.changed : 1);
    upload_.start(sent, scaled(costs.move_seconds / 2 - costs.freeze_seconds, sent));
  }
  stage_ = Stage::executing;
  proceed();
}

void Run::dump() {
  stage_ = Stage::dumping;
  dumped_ = done_;
  dumped_to_leave_ = leaving_;
  being_saved_ = std::exchange(unsaved_, {});
  next_stage_.after(scaled(site_.study.checkpoints.freeze_seconds, gib_));
}

void Run::stored() {
  account();
  work_->saved = dumped_;
  book(being_saved_, site_.books.kept, &work_->account.kept);
  if (site_.counting()) ++work_->account.checkpoints;
  pb::Report report;
  report.mutable_checkpointed()->set_image_bytes(static_cast<std::uint64_t>(gib_ * (1 << 30)));
  report.mutable_checkpointed()->set_platform(kPlatform);
  report_(std::move(report));
  dumped_to_leave_ ? end(pb::RunEnd::EVICTED, true) : proceed();
}

void Run::finish() {
  for (auto* stretches : {&being_saved_, &unsaved_}) book(*stretches, site_.books.kept, &work_->account.kept);
  work_->saved = 0s;
  if (!std::exchange(work_->exited, true) && site_.counting()) ++work_->account.finished;
  end(pb::RunEnd::EXITED);
}

void Run::end(pb::RunEnd::Kind kind, bool checkpointed) {
  stage_ = Stage::ended;
  next_stage_.cancel();
  download_.cancel();
  upload_.cancel();
  if (work_) {
    Account& own = work_->account;
    for (auto* stretches : {&being_saved_, &unsaved_}) book(*stretches, site_.books.lost, &own.lost);
    own.held.add({began_, site_.agenda.now()}, cores_);
    if (kind == pb::RunEnd::EVICTED && job::node_number(start_.job) == 0 && site_.counting()) ++own.evictions;
  }
  if (site_.witness.run_ended) site_.witness.run_ended(start_.slot, start_.job);
  pb::Report report;
  report.mutable_end()->set_kind(kind);
  report.mutable_end()->set_checkpointed(checkpointed);
  report_(std::move(report));
}

void Run::book(std::vector<Stretch>& stretches, Series& pool, Series* own) {
  for (const Stretch& stretch : std::exchange(stretches, {})) {
    pool.add(stretch, cores_);
    if (own != nullptr) own->add(stretch, cores_);
  }
}

void Run::close_books() {
  if (stage_ == Stage::ended) return;
  account();
  for (auto* stretches : {&being_saved_, &unsaved_}) book(*stretches, site_.books.unsaved, nullptr);
  work_->account.held.add({began_, site_.agenda.now()}, cores_);
}

}  // namespace gleaner::simulator
