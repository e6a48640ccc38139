// startd/starter/run_state.h: what each order means at each stage of a run.
// No I/O, clock or threads here: the caller performs the actions, in order. Every order is safe to repeat.
#pragma once

#include <cstdint>
#include <vector>

namespace gleaner::startd {

class RunState {
 public:
  enum class Stage : std::uint8_t {
    preparing,  // The job's program has not begun, so leaving loses nothing.
    executing,
    dumping,    // Frozen, and in CRIU's hands: nobody else may freeze, thaw or signal it.
    nudging,    // Thawed for a moment, whatever the orders, to reach a state that can be dumped.
    finishing,  // Its processes are gone, and its files are on their way home.
  };
  // Rising in urgency. A later order never softens an earlier one.
  enum class Fate : std::uint8_t { stay, vacate, remove, kill };
  enum class Action : std::uint8_t {
    freeze,
    thaw,
    report_suspended,
    report_resumed,
    send_kill_signal,
    send_remove_signal,
    kill_processes,
    cancel_transfers,
  };
  using Actions = std::vector<Action>;

  // A job that can be dumped leaves by a checkpoint, and any other by its kill signal.
  explicit RunState(bool can_dump) : can_dump_(can_dump) {}

  [[nodiscard]] Actions suspend();
  [[nodiscard]] Actions resume();
  [[nodiscard]] Actions leave(Fate fate);
  void ask_for_checkpoint() { checkpoint_asked_ = true; }
  [[nodiscard]] Actions enter(Stage stage);
  // For when someone else may have frozen or thawed the job.
  [[nodiscard]] Actions restate_freezer() const { return {frozen_ ? Action::freeze : Action::thaw}; }

  Fate fate() const { return fate_; }
  bool suspended() const { return suspended_; }
  bool cancelled() const { return cancelled_; }
  bool wants_checkpoint() const;

 private:
  Actions settle();
  bool must_kill() const;
  bool should_be_frozen() const;

  bool can_dump_;
  Stage stage_ = Stage::preparing;
  Fate fate_ = Fate::stay;
  bool suspended_ = false;
  bool checkpoint_asked_ = false;

  // What has been done about all that.
  bool frozen_ = false;
  bool reported_suspended_ = false;
  Fate signalled_ = Fate::stay;
  bool killed_ = false;
  bool cancelled_ = false;
};

}  // namespace gleaner::startd
