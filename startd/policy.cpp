#include "startd/policy.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "classad/match.h"
#include "job/attributes.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

// A checkpoint that fails is not reported, so PERIODIC_CHECKPOINT waits only this long for one.
constexpr Duration kPatienceForCheckpoint = 1min;

bool holds(const classad::Expr& expr, const Tenancy::Scene& scene) {
  return classad::holds(expr, scene.slot, &scene.job);
}

classad::Value value_in(const classad::Expr& expr, const Tenancy::Scene& scene) {
  return classad::evaluate(expr, scene.slot, &scene.job);
}

Duration bounded_seconds(std::int64_t seconds) {
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, INT32_MAX));
}

// A job may have longer than the machine allows, as far as what is left of its retirement covers it.
Duration time_to_vacate(const Tenancy::Scene& scene, Duration retirement) {
  const std::int64_t allowed = value_in(scene.policy.max_vacate_time, scene).as_int().value_or(0);
  const std::int64_t wanted = scene.job.get_int(attr::kJobMaxVacateTime, &scene.slot)
                                  .value_or(scene.job.get_int(attr::kKillSigTimeout).value_or(allowed));
  return std::min(bounded_seconds(wanted), std::max(bounded_seconds(allowed), retirement));
}

bool memory_is_short(const Tenancy::Scene& scene) { return scene.slot.get_bool("MemoryIsShort") == true; }

std::string why_preempted(const Tenancy::Scene& scene) {
  if (scene.slot.get_bool(kPausedByOwner) == true) return "The workstation's owner paused it";
  if (scene.slot.get_bool(kOutsideOwnersHours) == true) return "The hours that the workstation's owner allows are over";
  if (memory_is_short(scene)) return "The workstation is short of memory";
  // KeyboardIdle has been reset since the job began, so someone is there.
  const auto idle = scene.slot.get_int(attr::kKeyboardIdle);
  const bool owner_came = idle && scene.now.wall - *idle >= scene.slot.get_int("JobStart").value_or(0) - 1;
  return owner_came ? "The workstation's owner came back" : "The workstation's PREEMPT expression is true";
}

}  // namespace

Result<Policy> Policy::from(const config::Config& config) {
  Policy policy;
  const std::pair<const char*, classad::Expr*> knobs[] = {{"Start", &policy.start},
                                                          {"IS_OWNER", &policy.is_owner},
                                                          {"Rank", &policy.rank},
                                                          {"WANT_SUSPEND", &policy.want_suspend},
                                                          {"SUSPEND", &policy.suspend},
                                                          {"CONTINUE", &policy.resume},
                                                          {"PREEMPT", &policy.preempt},
                                                          {"MaxJobRetirementTime", &policy.max_retirement_time},
                                                          {"WANT_VACATE", &policy.want_vacate},
                                                          {"MachineMaxVacateTime", &policy.max_vacate_time},
                                                          {"KILL", &policy.kill},
                                                          {"WANT_HOLD", &policy.want_hold},
                                                          {"WANT_HOLD_REASON", &policy.hold_reason},
                                                          {"WANT_HOLD_SUBCODE", &policy.hold_subcode},
                                                          {"PERIODIC_CHECKPOINT", &policy.periodic_checkpoint}};
  std::set<classad::Name> shown{attr::kStart, attr::kRank, attr::kMaxJobRetirementTime, "MachineMaxVacateTime"};
  for (const auto& [knob, expr] : knobs) {
    TRY_ASSIGN(*expr, config.expression(upper(knob)));
    const std::vector<classad::Name> read = classad::references(*expr, classad::ClassAd()).target;
    shown.insert(read.begin(), read.end());
  }
  for (const auto& [knob, expr] : knobs) {
    if (shown.contains(knob)) policy.attributes.set(knob, *expr);
  }
  TRY_ASSIGN(policy.killing_timeout, config.seconds("KILLING_TIMEOUT"));
  return policy;
}

Tenancy::Tenancy(const Scene& scene) : entered_(scene.now.wall), started_(scene.now.boot), last_checkpoint_(scene.now) {
  const auto asked = scene.job.get_int(attr::kCheckpointInterval);
  takes_checkpoints_ =
      scene.job.get_int(attr::kJobUniverse) == static_cast<int>(job::Universe::standard) && asked.value_or(1) > 0;
  if (asked) asked_interval_ = bounded_seconds(*asked);
}

Tenancy::Orders Tenancy::evaluate(const Scene& scene, const std::optional<Notice>& notice) {
  if (!leaving()) return stay_or_leave(scene, notice);
  if (activity_ == Activity::killing) return {};
  // A job that is vacating is never frozen, so it can't draw on its retirement once it should be.
  const bool must_freeze = holds(scene.policy.want_suspend, scene) && holds(scene.policy.suspend, scene);
  limit_vacating(scene, must_freeze ? Duration() : retirement_left(scene));
  const bool out_of_time = scene.now.boot >= deadline_ || holds(scene.policy.kill, scene);
  return out_of_time ? leave(pb::ORDER_KILL, scene) : Orders();
}

Tenancy::Orders Tenancy::stay_or_leave(const Scene& scene, const std::optional<Notice>& notice) {
  const Policy& policy = scene.policy;
  const bool suspended = activity_ == Activity::suspended;
  const bool may_suspend = holds(policy.want_suspend, scene);
  const bool preempted = !preempted_ && (suspended || !may_suspend) && holds(policy.preempt, scene);
  if (preempted) {
    preempted_ = true;
    retire(why_preempted(scene));
  }
  const bool was_retiring = std::exchange(retiring_, eviction_ || notice);
  if (retiring_ != was_retiring && !suspended) entered_ = scene.now.wall;
  if (auto orders = retiring_ ? end_retirement(scene, notice) : std::nullopt) return std::move(*orders);

  const bool must_freeze = may_suspend && holds(policy.suspend, scene);
  if (suspended) {
    return (preempted && !must_freeze) || holds(policy.resume, scene) ? enter(Activity::busy, scene) : Orders();
  }
  if (must_freeze) return enter(Activity::suspended, scene);
  return checkpoint_is_due(scene) ? checkpoint(scene.now) : Orders();
}

// Nothing while the retirement goes on.
std::optional<Tenancy::Orders> Tenancy::end_retirement(const Scene& scene, const std::optional<Notice>& notice) {
  const Policy& policy = scene.policy;
  const Notice terms = eviction_ ? Notice{.reason = eviction_->reason, .gone_by_then = true} : *notice;
  const Duration left = std::max(retirement_left(scene), terms.grace);
  const bool gently = holds(policy.want_vacate, scene);
  if (left > (terms.gone_by_then && gently ? time_to_vacate(scene, retirement_left(scene)) : Duration())) return {};
  retire(terms.reason);
  if (preempted_ && holds(policy.want_hold, scene)) {
    eviction_ = {
        value_in(policy.hold_reason, scene).as_string().value_or("The workstation's WANT_HOLD expression is true"),
        job::HoldCode::startd_held_job, static_cast<int>(value_in(policy.hold_subcode, scene).as_int().value_or(0))};
  }
  return leave(gently ? pb::ORDER_VACATE : pb::ORDER_KILL, scene, retirement_left(scene));
}

Duration Tenancy::retirement_left(const Scene& scene) const {
  // Frozen for want of memory, a job would use up no retirement and free no memory.
  if ((preempted_ || leaving()) && memory_is_short(scene)) return {};
  const std::int64_t promised = value_in(scene.policy.max_retirement_time, scene).as_int().value_or(0);
  const std::int64_t wanted = scene.job.get_int(attr::kMaxJobRetirementTime, &scene.slot).value_or(promised);
  return std::max(bounded_seconds(std::min(promised, wanted)) - run_time(scene.now.boot), Duration());
}

Duration Tenancy::suspended_time(Time now) const {
  return suspended_before_ + (activity_ == Activity::suspended ? now - suspended_at_ : Duration());
}

std::string_view Tenancy::activity_name() const {
  constexpr std::string_view kNames[] = {"Busy", "Suspended", "Vacating", "Killing"};
  return activity_ == Activity::busy && retiring_ ? "Retiring" : kNames[static_cast<int>(activity_)];
}

Tenancy::Orders Tenancy::obey(pb::Order order, const Scene& scene) {
  if (order == pb::ORDER_VACATE || order == pb::ORDER_REMOVE || order == pb::ORDER_KILL) {
    return leave(order, scene, retirement_left(scene));
  }
  if (leaving()) return {};
  if (order == pb::ORDER_CHECKPOINT) return checkpoint(scene.now);
  const bool was_frozen = frozen();
  suspended_by_user_ = order == pb::ORDER_SUSPEND;
  return frozen() == was_frozen ? Orders() : Orders{order};
}

void Tenancy::retire(std::string reason) {
  if (!eviction_) eviction_ = Eviction{std::move(reason)};
}

Tenancy::Orders Tenancy::evict(std::string reason, const Scene& scene) {
  retire(std::move(reason));
  return leave(holds(scene.policy.want_vacate, scene) ? pb::ORDER_VACATE : pb::ORDER_KILL, scene);
}

Tenancy::Orders Tenancy::kill(std::string reason, const Scene& scene) {
  retire(std::move(reason));
  return leave(pb::ORDER_KILL, scene);
}

Tenancy::Orders Tenancy::enter(Activity activity, const Scene& scene) {
  const bool was_frozen = frozen();
  suspended_before_ = suspended_time(scene.now.boot);
  suspended_at_ = scene.now.boot;
  activity_ = activity;
  entered_ = scene.now.wall;
  if (leaving() || frozen() == was_frozen) return {};
  return {frozen() ? pb::ORDER_SUSPEND : pb::ORDER_CONTINUE};
}

Tenancy::Orders Tenancy::leave(pb::Order order, const Scene& scene, Duration retirement) {
  if (activity_ == Activity::killing) return {};
  if (order == pb::ORDER_KILL) {
    deadline_ = scene.now.boot + scene.policy.killing_timeout;
  } else {
    limit_vacating(scene, retirement);
  }
  if (leaving() && order == pb::ORDER_VACATE) return {};
  enter(order == pb::ORDER_KILL ? Activity::killing : Activity::vacating, scene);
  return {order};
}

void Tenancy::limit_vacating(const Scene& scene, Duration retirement) {
  deadline_ = std::min(deadline_, scene.now.boot + time_to_vacate(scene, retirement));
}

// The machine's PERIODIC_CHECKPOINT replaces the default interval, and adds to one that the job asked for.
bool Tenancy::checkpoint_is_due(const Scene& scene) const {
  if (!takes_checkpoints_ || frozen()) return false;
  const Duration since = scene.now.boot - last_checkpoint_.boot;
  if (asked_interval_ && since >= *asked_interval_) return true;
  if (scene.policy.periodic_checkpoint == classad::Expr()) return !asked_interval_ && since >= default_interval_;
  return since >= (checkpoint_asked_ ? kPatienceForCheckpoint : 1s) && holds(scene.policy.periodic_checkpoint, scene);
}

Tenancy::Orders Tenancy::checkpoint(Now now) {
  last_checkpoint_ = now;  // If this one fails, the next try is a whole interval away.
  if (!checkpoint_asked_) checkpoint_asked_ = now.boot;
  return {pb::ORDER_CHECKPOINT};
}

void Tenancy::checkpoint_taken(Now now) {
  if (checkpoint_asked_ == last_checkpoint_.boot) {
    default_interval_ = std::max(kDefaultCheckpointInterval, kWorkPerCheckpoint * (now.boot - last_checkpoint_.boot));
  }
  checkpoint_asked_.reset();
  last_checkpoint_ = now;
}

}  // namespace gleaner::startd
