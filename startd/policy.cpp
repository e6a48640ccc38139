#include "startd/policy.h"

#include <fmt/core.h>

#include <algorithm>

#include "job/attributes.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

bool holds(const classad::Expr& expr, const Tenancy::Scene& scene) {
  return classad::holds(expr, scene.slot, &scene.job);
}

Duration bounded_seconds(std::int64_t seconds) {
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, INT32_MAX));
}

// A job with retry_request_memory has asked to be stopped when its slot proves too small.
bool outgrew_memory(const Tenancy::Scene& scene) {
  return scene.job.contains(attr::kRetryRequestMemory) &&
         scene.slot.get_int(attr::kMemoryUsage) > scene.slot.get_int(attr::kMemory);
}

}  // namespace

Result<Policy> Policy::from(const config::Config& config) {
  Policy policy;
  for (const auto& [knob, expr] : {std::pair{"START", &policy.start},
                                   {"IS_OWNER", &policy.is_owner},
                                   {"RANK", &policy.rank},
                                   {"WANT_SUSPEND", &policy.want_suspend},
                                   {"SUSPEND", &policy.suspend},
                                   {"CONTINUE", &policy.resume},
                                   {"PREEMPT", &policy.preempt},
                                   {"WANT_VACATE", &policy.want_vacate},
                                   {"MachineMaxVacateTime", &policy.max_vacate_time},
                                   {"KILL", &policy.kill},
                                   {"WANT_HOLD", &policy.want_hold},
                                   {"WANT_HOLD_REASON", &policy.hold_reason},
                                   {"WANT_HOLD_SUBCODE", &policy.hold_subcode}}) {
    TRY_ASSIGN(*expr, config.expression(knob));
  }
  return policy;
}

Tenancy::Tenancy(const Scene& scene) : entered_(scene.now.wall), last_checkpoint_(scene.now.boot) {
  if (scene.job.get_int(attr::kJobUniverse) != static_cast<int>(job::Universe::standard)) return;
  const auto asked = scene.job.get_int(attr::kCheckpointInterval);
  adaptive_interval_ = !asked;
  if (!asked || *asked > 0) checkpoint_interval_ = asked ? bounded_seconds(*asked) : kDefaultCheckpointInterval;
}

Tenancy::Orders Tenancy::evaluate(const Scene& scene) {
  const Policy& policy = scene.policy;
  switch (activity_) {
    case Activity::busy:
      if (outgrew_memory(scene)) return evict_for_memory(scene);
      if (holds(policy.want_hold, scene)) return preempt(scene);
      if (holds(policy.want_suspend, scene)) {
        if (holds(policy.suspend, scene)) return enter(Activity::suspended, scene);
      } else if (holds(policy.preempt, scene)) {
        return preempt(scene);
      }
      if (frozen() || !checkpoint_interval_ || scene.now.boot < last_checkpoint_ + *checkpoint_interval_) return {};
      return checkpoint(scene.now.boot);
    case Activity::suspended:
      if (holds(policy.want_hold, scene) || holds(policy.preempt, scene)) return preempt(scene);
      return holds(policy.resume, scene) ? enter(Activity::busy, scene) : Orders();
    case Activity::vacating:
      return scene.now.boot >= vacate_deadline_ || holds(policy.kill, scene) ? leave(pb::ORDER_KILL, scene) : Orders();
    default:
      return {};
  }
}

Tenancy::Orders Tenancy::obey(pb::Order order, const Scene& scene) {
  if (order == pb::ORDER_VACATE || order == pb::ORDER_REMOVE || order == pb::ORDER_KILL) return leave(order, scene);
  if (leaving()) return {};
  if (order == pb::ORDER_CHECKPOINT) return checkpoint(scene.now.boot);
  const bool was_frozen = frozen();
  suspended_by_user_ = order == pb::ORDER_SUSPEND;
  return frozen() == was_frozen ? Orders() : Orders{order};
}

Tenancy::Orders Tenancy::evict(std::string reason, const Scene& scene) {
  if (!eviction_) eviction_ = Eviction{std::move(reason)};
  return leave(holds(scene.policy.want_vacate, scene) ? pb::ORDER_VACATE : pb::ORDER_KILL, scene);
}

Tenancy::Orders Tenancy::preempt(const Scene& scene) {
  const auto value = [&scene](const classad::Expr& expr) { return classad::evaluate(expr, scene.slot, &scene.job); };
  if (holds(scene.policy.want_hold, scene)) {
    eviction_ = {value(scene.policy.hold_reason).as_string().value_or("The workstation's WANT_HOLD expression is true"),
                 job::HoldCode::startd_held_job,
                 static_cast<int>(value(scene.policy.hold_subcode).as_int().value_or(0))};
  }
  // KeyboardIdle has been reset since the job began, so someone is there.
  const auto idle = scene.slot.get_int(attr::kKeyboardIdle);
  const bool owner_came = idle && scene.now.wall - *idle >= scene.slot.get_int("JobStart").value_or(0) - 1;
  return evict(owner_came ? "The workstation's owner came back" : "The workstation's PREEMPT expression is true",
               scene);
}

Tenancy::Orders Tenancy::evict_for_memory(const Scene& scene) {
  constexpr int kMemorySubcode = 102;
  eviction_ = {fmt::format("The job used {} MB of memory, and its slot has {} MB",
                           *scene.slot.get_int(attr::kMemoryUsage), scene.slot.get_int(attr::kMemory).value_or(0)),
               job::HoldCode::job_out_of_resources, kMemorySubcode};
  return leave(pb::ORDER_VACATE, scene);
}

Tenancy::Orders Tenancy::enter(Activity activity, const Scene& scene) {
  const bool was_frozen = frozen();
  activity_ = activity;
  entered_ = scene.now.wall;
  if (leaving() || frozen() == was_frozen) return {};
  return {frozen() ? pb::ORDER_SUSPEND : pb::ORDER_CONTINUE};
}

Tenancy::Orders Tenancy::leave(pb::Order order, const Scene& scene) {
  if (activity_ == Activity::killing || (leaving() && order == pb::ORDER_VACATE)) return {};
  if (!leaving()) {
    const auto allowed = classad::evaluate(scene.policy.max_vacate_time, scene.slot, &scene.job).as_int().value_or(0);
    const auto wanted =
        scene.job.get_int(attr::kJobMaxVacateTime).value_or(scene.job.get_int(attr::kKillSigTimeout).value_or(allowed));
    vacate_deadline_ = scene.now.boot + bounded_seconds(std::min(allowed, wanted));
  }
  enter(order == pb::ORDER_KILL ? Activity::killing : Activity::vacating, scene);
  return {order};
}

Tenancy::Orders Tenancy::checkpoint(Time now) {
  last_checkpoint_ = now;  // If this one fails, the next try is a whole interval away.
  if (!checkpoint_asked_) checkpoint_asked_ = now;
  return {pb::ORDER_CHECKPOINT};
}

void Tenancy::checkpoint_taken(Time now) {
  if (adaptive_interval_ && checkpoint_asked_ == last_checkpoint_) {
    checkpoint_interval_ = std::max(kDefaultCheckpointInterval, kWorkPerCheckpoint * (now - last_checkpoint_));
  }
  checkpoint_asked_.reset();
  last_checkpoint_ = now;
}

}  // namespace gleaner::startd
