#include "schedd/policy.h"

#include <fmt/core.h>

#include <algorithm>

#include "classad/match.h"

namespace gleaner::schedd {
namespace {

using classad::ClassAd;
using classad::Expr;
using Kind = Verdict::Kind;

bool is_literal(const Expr& expr) { return expr.kind() == Expr::Kind::literal; }

std::string because(std::string_view source, std::string_view name, const Expr& expr, std::string_view value = "TRUE") {
  return fmt::format("The {} {} expression '{}' evaluated to {}", source, name, to_string(expr), value);
}

// Puts a job's expressions to the test one at a time, and keeps the first that holds.
class Tribunal {
 public:
  Tribunal(const Job& job, UnixTime now) : job_(job), now_(now) {}

  Verdict verdict;

  bool own(const classad::Name& name, Kind kind) {
    const Expr* expr = job_.ad.find(name);
    if (expr == nullptr || !holds(*expr)) return false;
    decide(kind, {HoldCode::job_policy, 0, because("job attribute", name.text(), *expr)});
    return true;
  }

  bool system(std::string_view knob, const Expr& expr, Kind kind) {
    if (!holds(expr)) return false;
    decide(kind, {HoldCode::system_policy, 0, because("system macro", knob, expr)});
    return true;
  }

  bool overran(const classad::Name& limit, UnixTime since, HoldCode code, std::string_view what) {
    const auto allowed = job_.ad.get_int(limit);
    if (!allowed || since == 0) return false;
    verdict.timed = true;
    if (now_ - since <= *allowed) return false;
    decide(Kind::hold, {code, 0, fmt::format("The job exceeded allowed {} duration of {} seconds", what, *allowed)});
    return true;
  }

  void explain(const Expr& reason, const Expr& subcode) {
    const auto text = classad::evaluate(reason, ad()).as_string();
    if (text && !text->empty()) verdict.why.reason = *text;
    verdict.why.subcode = classad::evaluate(subcode, ad()).as_int().value_or(0);
  }

  // Two expressions that undo each other would otherwise send a job round as fast as we can write.
  void not_within(std::int64_t seconds, UnixTime since) {
    if (now_ - since < seconds) verdict = {.timed = true};
  }

 private:
  void decide(Kind kind, Hold why) { verdict = {kind, std::move(why), verdict.timed}; }

  bool holds(const Expr& expr) {
    if (is_literal(expr)) return classad::holds(expr, job_.ad);
    verdict.timed = verdict.timed || job_.run || classad::references(expr, job_.ad).reads_clock;
    return classad::holds(expr, ad());
  }

  // A running job's totals count its present run, though the queue adds that only when the run ends.
  const ClassAd& ad() {
    if (!job_.run) return job_.ad;
    if (!live_) {
      live_ = job_.ad;
      const auto count_since = [this](const classad::Name& total, UnixTime since) {
        if (since != 0) live_->set(total, live_->get_real(total).value_or(0) + static_cast<double>(now_ - since));
      };
      count_since(attr::kRemoteWallClockTime, job_.run->started());
      count_since(attr::kCumulativeSuspensionTime, job_.run->suspended_since());
    }
    return *live_;
  }

  const Job& job_;
  UnixTime now_;
  std::optional<ClassAd> live_;
};

void judge_held(Tribunal& tribunal, const Job& job, const Settings& settings) {
  constexpr std::int64_t kLongestPause = 60;
  if (job.ad.get_int(attr::kHoldReasonCode) == static_cast<int>(HoldCode::user_request)) return;
  if (tribunal.own(attr::kPeriodicRelease, Kind::release) ||
      tribunal.system("SYSTEM_PERIODIC_RELEASE", settings.system_release, Kind::release)) {
    tribunal.not_within(std::clamp<std::int64_t>(job.ad.get_int(attr::kNumHolds).value_or(1), 1, kLongestPause),
                        job.ad.get_int(attr::kEnteredCurrentStatus).value_or(0));
  }
}

void judge_running(Tribunal& tribunal, const pb::StoredRun& run) {
  if (tribunal.overran(attr::kAllowedJobDuration, run.started(), HoldCode::job_duration_exceeded, "job") ||
      tribunal.overran(attr::kAllowedExecuteDuration, run.executing_since(), HoldCode::job_execute_exceeded,
                       "execute")) {
    return;
  }
  if (run.order() < pb::ORDER_VACATE && tribunal.own(attr::kPeriodicVacate, Kind::vacate)) {
    tribunal.not_within(2, run.started());
  }
}

}  // namespace

Verdict periodic_verdict(const Job& job, const Settings& settings, UnixTime now) {
  Tribunal tribunal(job, now);
  const bool held = job.status == JobStatus::held;
  const bool can_be_held = !held && job.status != JobStatus::completed;
  if (can_be_held && tribunal.own(attr::kPeriodicHold, Kind::hold)) {
    tribunal.explain(Expr::attribute(attr::kPeriodicHoldReason), Expr::attribute(attr::kPeriodicHoldSubCode));
  } else if (can_be_held && tribunal.system("SYSTEM_PERIODIC_HOLD", settings.system_hold, Kind::hold)) {
    tribunal.explain(settings.system_hold_reason, settings.system_hold_subcode);
  } else if (held) {
    judge_held(tribunal, job, settings);
  }
  if (tribunal.verdict.kind != Kind::none || tribunal.own(attr::kPeriodicRemove, Kind::remove) ||
      tribunal.system("SYSTEM_PERIODIC_REMOVE", settings.system_remove, Kind::remove)) {
    return tribunal.verdict;
  }
  if (job.executing()) judge_running(tribunal, *job.run);
  return tribunal.verdict;
}

Verdict exit_verdict(const Job& job) {
  Tribunal tribunal(job, 0);
  if (tribunal.own(attr::kOnExitHold, Kind::hold)) {
    tribunal.explain(Expr::attribute(attr::kOnExitHoldReason), Expr::attribute(attr::kOnExitHoldSubCode));
    return tribunal.verdict;
  }
  if (job.ad.get_bool(attr::kOnExitRemove).value_or(true)) return {};
  return {Kind::run_again,
          {.reason = because("job attribute", "OnExitRemove", *job.ad.find(attr::kOnExitRemove), "FALSE")}};
}

Stay leave_in_queue(const Job& job) {
  const Expr* expr = job.ad.find(attr::kLeaveJobInQueue);
  if (expr == nullptr || !classad::holds(*expr, job.ad)) return {};
  return {true, classad::references(*expr, job.ad).reads_clock};
}

}  // namespace gleaner::schedd
