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
  classad::Expr want_hold, hold_reason, hold_subcode;

  static Result<Policy> from(const config::Config& config);
};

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

  // What the policy is evaluated on.
  struct Scene {
    const Policy& policy;
    const classad::ClassAd& slot;
    const classad::ClassAd& job;
    Now now;
  };

  explicit Tenancy(const Scene& scene);

  // Takes at most one step. The caller updates the slot's ad and calls again, until nothing more happens.
  [[nodiscard]] Orders evaluate(const Scene& scene);
  // An order from the job's schedd.
  [[nodiscard]] Orders obey(pb::Order order, const Scene& scene);
  // The machine wants its slot back, whatever the policy says.
  [[nodiscard]] Orders evict(std::string reason, const Scene& scene);
  void checkpoint_taken(Time now);

  // As the policy sees it. A job that its own user suspended is no reason to evict, so it counts as busy.
  Activity activity() const { return activity_; }
  UnixTime entered_activity() const { return entered_; }
  bool frozen() const { return !leaving() && (activity_ == Activity::suspended || suspended_by_user_); }
  bool leaving() const { return activity_ >= Activity::vacating; }
  const std::optional<Eviction>& eviction() const { return eviction_; }

 private:
  Orders enter(Activity activity, const Scene& scene);
  Orders preempt(const Scene& scene);
  Orders evict_for_memory(const Scene& scene);
  Orders leave(pb::Order order, const Scene& scene);
  Orders checkpoint(Time now);

  Activity activity_ = Activity::busy;
  UnixTime entered_;
  bool suspended_by_user_ = false;
  std::optional<Eviction> eviction_;
  Time vacate_deadline_;

  bool adaptive_interval_ = false;
  std::optional<Duration> checkpoint_interval_;
  Time last_checkpoint_;
  std::optional<Time> checkpoint_asked_;
};

}  // namespace gleaner::startd
