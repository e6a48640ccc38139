#include "startd/starter/run_state.h"

#include <algorithm>
#include <utility>

namespace gleaner::startd {

RunState::Actions RunState::suspend() {
  suspended_ = true;
  return settle();
}

RunState::Actions RunState::resume() {
  suspended_ = false;
  return settle();
}

RunState::Actions RunState::leave(Fate fate) {
  fate_ = std::max(fate_, fate);
  return settle();
}

RunState::Actions RunState::enter(Stage stage) {
  // A checkpoint that was asked for while another was being made, or before the job began, would hold nothing new.
  if (stage == Stage::executing) checkpoint_asked_ = false;
  stage_ = stage;
  return settle();
}

bool RunState::wants_checkpoint() const {
  return can_dump_ && stage_ == Stage::executing && !killed_ && (checkpoint_asked_ || fate_ == Fate::vacate);
}

bool RunState::must_kill() const {
  if (fate_ == Fate::stay) return false;
  // A removed job's redirected files are no longer served, so it could do nothing with a signal.
  return fate_ == Fate::kill || stage_ == Stage::preparing || (can_dump_ && fate_ == Fate::remove);
}

bool RunState::should_be_frozen() const {
  if (stage_ == Stage::dumping) return true;
  if (stage_ != Stage::executing) return false;
  return fate_ == Fate::stay ? suspended_ : can_dump_;
}

RunState::Actions RunState::settle() {
  Actions actions;
  if (must_kill() && !std::exchange(killed_, true)) actions.push_back(Action::kill_processes);
  if ((killed_ || fate_ == Fate::remove) && !std::exchange(cancelled_, true)) {
    actions.push_back(Action::cancel_transfers);
  }
  // A frozen process can be killed, but the cgroup must be thawed for the next job.
  const bool freeze = !killed_ && should_be_frozen();
  if (std::exchange(frozen_, freeze) != freeze) actions.push_back(freeze ? Action::freeze : Action::thaw);
  if (stage_ != Stage::executing || killed_) return actions;

  if (fate_ == Fate::stay && std::exchange(reported_suspended_, suspended_) != suspended_) {
    actions.push_back(suspended_ ? Action::report_suspended : Action::report_resumed);
  }
  if (!can_dump_ && std::exchange(signalled_, fate_) != fate_) {
    actions.push_back(fate_ == Fate::remove ? Action::send_remove_signal : Action::send_kill_signal);
  }
  return actions;
}

}  // namespace gleaner::startd
