#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "job/attributes.h"
#include "job/charge.h"
#include "job/schedule.h"
#include "job/steps.h"

namespace gleaner::job {
namespace {

using classad::Expr;
using classad::Name;
using classad::Op;

void set_hold(Draft& job) {
  if (!job.boolean("hold").value_or(false)) return;
  job.set(attr::kJobStatus, static_cast<int>(JobStatus::held));
  job.set(attr::kHoldReason, "submitted on hold at user's request");
  job.set(attr::kHoldReasonCode, static_cast<int>(HoldCode::submitted_on_hold));
}

void set_materialization(Draft& job) {
  if (const auto limit = job.integer("max_materialize", 1)) job.set(attr::kJobMaterializeLimit, *limit);
  if (const auto limit = job.integer("max_idle", 1)) job.set(attr::kJobMaterializeMaxIdle, *limit);
}

Expr exit_code_is(Expr code) { return Expr::binary(Op::is, Expr::attribute(attr::kExitCode), std::move(code)); }

// After a signal ExitCode is undefined, which must mean another try.
Expr is_true(Expr condition) { return Expr::binary(Op::is, Expr::parentheses(std::move(condition)), Expr::of(true)); }

void set_retries(Draft& job) {
  const auto remove = job.expression("on_exit_remove");
  const auto retries = job.integer("max_retries", 0);
  const auto success = job.integer("success_exit_code", 0, 255);
  const auto until = job.expression("retry_until");
  if (!retries && !success && !until) {
    if (remove) job.set(attr::kOnExitRemove, *remove);
    return;
  }
  const Expr site_retries = job.knob_expression("DEFAULT_JOB_MAX_RETRIES").value_or(Expr::of(2));
  job.set(attr::kJobMaxRetries, retries ? Expr::of(*retries) : site_retries);
  if (success) job.set(attr::kJobSuccessExitCode, *success);
  std::vector<Expr> reasons{
      Expr::binary(Op::greater, Expr::attribute(attr::kNumJobCompletions), Expr::attribute(attr::kJobMaxRetries)),
      exit_code_is(success ? Expr::attribute(attr::kJobSuccessExitCode) : Expr::of(0))};
  if (until) {
    const classad::Value constant = classad::evaluate(*until, {});
    if (constant.as_string()) {
      job.refuse_value("retry_until", to_string(*until), "is text", "give an exit code, or a condition");
    }
    reasons.push_back(constant.is_number() ? exit_code_is(Expr::of(*constant.as_int())) : is_true(*until));
  }
  if (remove) reasons.push_back(is_true(*remove));
  job.set(attr::kOnExitRemove, Expr::chain(Op::logical_or, std::move(reasons)));
}

void set_cron(Draft& job) {
  classad::ClassAd schedule;
  for (const auto& [command, name] : {std::pair{"cron_minute", &attr::kCronMinute},
                                      {"cron_hour", &attr::kCronHour},
                                      {"cron_day_of_month", &attr::kCronDayOfMonth},
                                      {"cron_month", &attr::kCronMonth},
                                      {"cron_day_of_week", &attr::kCronDayOfWeek}}) {
    const auto field = job.text(command);
    if (!field) continue;
    job.set(*name, unquoted(*field));
    schedule.set(*name, unquoted(*field));
    if (const auto next = next_cron_time(schedule, job.submission().now); !next) job.refuse(command, next.error());
  }
}

void set_deferral(Draft& job) {
  constexpr int kDefaultPrepSeconds = 300;
  const bool deferred = job.has(attr::kDeferralTime) || job.has(attr::kCronMinute) || job.has(attr::kCronHour) ||
                        job.has(attr::kCronDayOfMonth) || job.has(attr::kCronMonth) || job.has(attr::kCronDayOfWeek);
  if (!deferred) return;
  job.set(attr::kDeferralWindow, job.amount("deferral_window").value_or(Expr::of(0)));
  job.set(attr::kDeferralPrepTime, job.amount("deferral_prep_time").value_or(Expr::of(kDefaultPrepSeconds)));
}

void set_signal(Draft& job, std::string_view command, const Name& attribute) {
  const auto text = job.text(command);
  if (!text) return;
  for (int number = 1; number < NSIG; ++number) {
    const char* abbreviation = ::sigabbrev_np(number);
    if (abbreviation == nullptr) continue;
    const std::string name = std::string("SIG") + abbreviation;
    if (iequals(*text, name) || iequals(*text, abbreviation) || parse_int(*text) == number) {
      return job.set(attribute, name);
    }
  }
  job.refuse_value(command, *text, "is not a signal", "give a name such as SIGTERM, or its number");
}

void set_signals(Draft& job) {
  set_signal(job, "kill_sig", attr::kKillSig);
  set_signal(job, "remove_kill_sig", attr::kRemoveKillSig);
  set_signal(job, "hold_kill_sig", attr::kHoldKillSig);
}

std::optional<std::string> accounting_name(Draft& job, std::string_view command) {
  const auto text = job.text(command);
  if (!text) return std::nullopt;
  std::string name(unquoted(*text));
  if (name.find_first_of(" \t\n\"") != std::string::npos) {
    job.refuse_value(command, *text, "is not one word", "use a name without spaces or quotes");
  }
  return name;
}

void set_accounting(Draft& job) {
  const bool nice = job.boolean("nice_user").value_or(false);
  std::optional<std::string> group = accounting_name(job, "accounting_group");
  const std::optional<std::string> user = accounting_name(job, "accounting_group_user");
  if (nice && group) job.warn("nice_user", {"nice_user has no effect beside accounting_group", "remove one of them"});
  if (nice && !group) group = "nice-user";
  if (const auto retirement = job.amount("max_job_retirement_time"); retirement || nice) {
    job.set(attr::kMaxJobRetirementTime, retirement.value_or(Expr::of(0)));
  }
  if (!group && !user) return;
  const std::string member = user.value_or(job.submission().owner);
  if (group) job.set(attr::kAcctGroup, *group);
  job.set(attr::kAcctGroupUser, member);
  job.set(attr::kAccountingGroup, group ? *group + "." + member : member);
}

void set_concurrency_limits(Draft& job) {
  const auto list = job.text("concurrency_limits");
  if (const auto expr = job.expression("concurrency_limits_expr")) {
    if (list) job.refuse("concurrency_limits", {"both concurrency_limits and its _expr form are given", "keep one"});
    return job.set(attr::kConcurrencyLimits, *expr);
  }
  if (!list) return;
  std::vector<std::string> limits = split(lower(unquoted(*list)));
  if (limits.size() > kMaxLimitsPerJob) {
    job.refuse("concurrency_limits", {fmt::format("concurrency_limits names {} limits", limits.size()),
                                      fmt::format("name at most {}", kMaxLimitsPerJob)});
  }
  for (const std::string& limit : limits) {
    const std::size_t colon = limit.find(':');
    const bool counted = colon == std::string::npos || parse_real(limit.substr(colon + 1)).value_or(0) > 0;
    if (!counted || !config::is_macro_name(limit.substr(0, colon))) {
      job.refuse_value("concurrency_limits", *list, fmt::format("has a malformed limit, \"{}\"", limit),
                       "write NAME or NAME:COUNT");
    }
  }
  std::sort(limits.begin(), limits.end());
  job.set(attr::kConcurrencyLimits, join(limits, ","));
}

void set_notification(Draft& job) {
  // In the order of JobNotification's values.
  const std::size_t when = choice(job, "notification", {"Never", "Always", "Complete", "Error", "Start"}).value_or(0);
  job.set(attr::kJobNotification, when);
  if (when == 4) job.warn("notification", {"Gleaner sends no mail when a job starts", "use Complete, Error or Always"});
}

void warn_of_commands_without_effect(Draft& job) {
  for (const std::string_view command : commands_without_effect()) {
    if (iequals(job.text(command).value_or("false"), "false")) continue;
    job.warn(command, {fmt::format("{} is put in the job's ad, but Gleaner does not act on it", command),
                       "remove the line, unless an expression reads its attribute"});
  }
}

}  // namespace

void add_policy_steps(std::vector<Step>& steps) {
  steps.insert(steps.end(),
               {set_hold, set_materialization, set_retries, set_cron, set_deferral, set_signals, set_accounting,
                set_concurrency_limits, set_notification, warn_of_commands_without_effect});
}

}  // namespace gleaner::job
