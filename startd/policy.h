// startd/policy.h: the owner's policy, and the state machine that applies it to one running job.
// No I/O or clock here: the caller supplies the time and passes the orders to the starter.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "classad/classad.h"
#include "config/config.h"
#include "job/ids.h"
#include "wire/run.pb.h"

namespace gleaner::startd {

// Each is evaluated in the slot's ad, with the job as its target.
struct Policy {
  classad::Expr start, is_owner, rank, want_suspend, suspend, resume, preempt, want_vacate, max_vacate_time, kill;
  classad::Expr want_hold, hold_reason, hold_subcode, max_retirement_time, periodic_checkpoint;
  Duration killing_timeout{};
  // What the machine's ad must have of the above, for matching, for users, or because another of them reads it.
  classad::ClassAd attributes;

  static Result<Policy> from(const config::Config& config);
};

// Attributes that `gleaner owner` gives the machine. While one is true, it is why jobs leave.
inline const classad::Name kPausedByOwner{"PausedByOwner"};
inline const classad::Name kOutsideOwnersHours{"OutsideOwnersHours"};

// A checkpoint's default interval: this long at least, and long enough that it takes under 2% of the job's time.
inline constexpr Duration kDefaultCheckpointInterval = 15min;
inline constexpr int kWorkPerCheckpoint = 50;

class Tenancy {
 public:
  enum class Activity { busy, suspended, vacating, killing };
  using Orders = std::vector<pb::Order>;

  // Why the machine threw the job out.
  struct Eviction {
    std::string reason;
    std::optional<job::HoldCode> hold_code;  // It is the job's fault.
    int hold_subcode = 0;
  };

  // The slot is wanted when the job's retirement is over. If the notice is taken back before then, the job stays.
  struct Notice {
    std::string reason;
    Duration grace{};           // It may run at least this much longer.
    bool gone_by_then = false;  // Its time to vacate comes out of its retirement, not after it.
  };

  // What the policy is evaluated on.
  struct Scene {
    const Policy& policy;
    const classad::ClassAd& slot;
    const classad::ClassAd& job;
    Now now;
  };

  explicit Tenancy(const Scene& scene);

  // Takes at most one step. The caller updates the slot's ad and calls again, until nothing more happens.
  [[nodiscard]] Orders evaluate(const Scene& scene, const std::optional<Notice>& notice);
  // An order from the job's schedd.
  [[nodiscard]] Orders obey(pb::Order order, const Scene& scene);
  // The machine wants its slot back, whatever the policy says: when the job has retired, when it has vacated, or now.
  void retire(std::string reason);
  [[nodiscard]] Orders evict(std::string reason, const Scene& scene);
  [[nodiscard]] Orders kill(std::string reason, const Scene& scene);
  void checkpoint_taken(Now now);

  // As the policy sees it. A job that its own user suspended is no reason to evict, so it counts as busy.
  Activity activity() const { return activity_; }
  // The same in HTCondor's words, which call a busy job that must leave Retiring.
  std::string_view activity_name() const;
  UnixTime entered_activity() const { return entered_; }
  bool frozen() const { return !leaving() && (activity_ == Activity::suspended || suspended_by_user_); }
  bool leaving() const { return activity_ >= Activity::vacating; }
  const std::optional<Eviction>& eviction() const { return eviction_; }
  // It was killed KILLING_TIMEOUT ago, and is still there.
  bool will_not_die(Time now) const { return activity_ == Activity::killing && now >= deadline_; }

  // Retirement counts from the job's start, and leaves out the time that the policy kept it frozen.
  Duration run_time(Time now) const { return now - started_ - suspended_time(now); }
  Duration suspended_time(Time now) const;
  Duration retirement_left(const Scene& scene) const;
  UnixTime last_checkpoint() const { return last_checkpoint_.wall; }

 private:
  Orders stay_or_leave(const Scene& scene, const std::optional<Notice>& notice);
  std::optional<Orders> end_retirement(const Scene& scene, const std::optional<Notice>& notice);
  Orders enter(Activity activity, const Scene& scene);
  Orders leave(pb::Order order, const Scene& scene, Duration retirement = {});
  void limit_vacating(const Scene& scene, Duration retirement);
  bool checkpoint_is_due(const Scene& scene) const;
  Orders checkpoint(Now now);

  Activity activity_ = Activity::busy;
  UnixTime entered_;
  Time started_, suspended_at_;
  Duration suspended_before_{};
  bool suspended_by_user_ = false;
  bool retiring_ = false;
  bool preempted_ = false;  // PREEMPT has been true.
  std::optional<Eviction> eviction_;
  Time deadline_ = Time::max();  // Of vacating, and then of dying.

  bool takes_checkpoints_ = false;
  std::optional<Duration> asked_interval_;
  Duration default_interval_ = kDefaultCheckpointInterval;
  Now last_checkpoint_;
  std::optional<Time> checkpoint_asked_;
};

}  // namespace gleaner::startd
