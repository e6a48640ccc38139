#include "job/draft.h"

#include <fmt/core.h>

#include <algorithm>

#include "classad/parse.h"
#include "config/lines.h"
#include "job/attributes.h"

namespace gleaner::job {
namespace {

using classad::Expr;
using classad::Name;
using classad::Value;

constexpr std::size_t kMaxParsedKept = 1024;
constexpr std::size_t kMaxQuotedBytes = 200;

std::string syntax_advice(std::string_view value) {
  if (value.find('#') != std::string_view::npos) return "a comment needs a line of its own";
  if (value.find("“") != std::string_view::npos || value.find("”") != std::string_view::npos) {
    return "use straight double quotes";
  }
  return "put text in double quotes, compare with ==, and close every bracket";
}

}  // namespace

Draft::Draft(const Submission& submission, const config::Config& config, Description& description, std::string folder,
             Warn warn)
    : submission_(submission),
      config_(config),
      description_(description),
      folder_(std::move(folder)),
      warn_(std::move(warn)) {
  for (const SubmitCommand& command : submit_commands()) {
    if (command.default_knob.empty()) continue;
    if (auto value = config.find(command.default_knob)) site_defaults_.emplace(command.name, *std::move(value));
  }
}

void Draft::reset(const classad::ClassAd& defaults, std::vector<Step> steps) {
  ad_ = defaults_ = defaults;
  steps_.clear();
  for (Step& step : steps) steps_.push_back({.run = std::move(step)});
}

bool Draft::is_current(const StepState& step) const {
  return step.done && !step.always && std::all_of(step.read.begin(), step.read.end(), [&](const Reading& reading) {
           const Expr absent;
           const Expr* found = ad_.find(reading.name);
           const Expr& now = found ? *found : absent;
           if (now.identity() == reading.expr.identity()) return true;
           return reading.presence_only ? (now == absent) == (reading.expr == absent) : now == reading.expr;
         });
}

Status Draft::update() {
  for (StepState& step : steps_) {
    if (is_current(step)) continue;
    for (const Name& name : step.written) {
      if (const Expr* fallback = defaults_.find(name)) {
        ad_.set(name, *fallback);
      } else {
        ad_.erase(name);
      }
    }
    step.written.clear();
    step.read.clear();
    running_ = &step;
    step.run(*this);
    step.done = true;
    if (refusal_) return *refusal_;
  }
  return {};
}

std::optional<std::string> Draft::text(std::string_view command) {
  const auto value_of = [&](std::string_view macro) -> std::optional<std::string> {
    if (refusal_) return std::nullopt;
    Result<std::string> value = description_.value(macro, running_->always);
    if (!value) refusal_ = value.error();
    if (!value || value->empty()) return std::nullopt;
    return *std::move(value);
  };
  const auto spellings = description_.spellings(command);
  for (const std::string& spelling : spellings) {
    if (auto value = value_of(spelling)) return value;
  }
  if (const auto found = site_defaults_.find(command); found != site_defaults_.end()) return found->second;
  const bool is_custom = command.starts_with("MY.") || command.starts_with("request_");
  return is_custom && spellings.empty() ? value_of(command) : std::nullopt;
}

std::optional<bool> Draft::boolean(std::string_view command) {
  const auto value = text(command);
  if (!value) return std::nullopt;
  if (const auto plain = config::parse_boolean(*value)) return plain;
  const auto expr = classad::parse_expr(*value, classad::Syntax::old);
  const auto result = expr ? classad::evaluate(*expr, {}).as_bool() : std::nullopt;
  if (!result) refuse_value(command, *value, "is neither true nor false", "write true or false");
  return result;
}

std::optional<std::int64_t> Draft::integer(std::string_view command, std::int64_t least, std::int64_t most) {
  const auto value = text(command);
  if (!value) return std::nullopt;
  std::optional<std::int64_t> number = parse_int(*value);
  if (!number) {
    const auto expr = classad::parse_expr(*value, classad::Syntax::old);
    const Value result = expr ? classad::evaluate(*expr, {}) : Value();
    if (result.is_number()) number = result.as_int();
  }
  if (number && *number >= least && *number <= most) return number;
  refuse_value(command, *value, number ? "is out of range" : "is not a whole number",
               fmt::format("give a number from {} to {}", least, most));
  return std::nullopt;
}

std::optional<Expr> Draft::parse(std::string_view command, const std::string& value) {
  if (const auto found = parsed_.find(value); found != parsed_.end()) return found->second;
  const auto expr = classad::parse_expr(value, classad::Syntax::old);
  if (!expr) {
    refuse_value(command, value, "is not a valid expression: " + expr.error().message, syntax_advice(value));
    return std::nullopt;
  }
  if (parsed_.size() >= kMaxParsedKept) parsed_.clear();
  if (expr->kind() != Expr::Kind::literal) parsed_.emplace(value, *expr);
  return *expr;
}

std::optional<Expr> Draft::expression(std::string_view command) {
  const auto value = text(command);
  return value ? parse(command, *value) : std::nullopt;
}

std::optional<Expr> Draft::amount(std::string_view command) {
  auto expr = expression(command);
  if (!expr) return std::nullopt;
  const Value constant = classad::evaluate(*expr, {});
  const bool unknown = !expr->literal() && (constant.is_undefined() || constant.is_error());
  if (unknown || *expr == Expr() || (constant.is_number() && *constant.as_real() >= 0)) return expr;
  refuse_value(command, to_string(*expr), "is not a number of zero or more", "give a number, without quotes");
  return std::nullopt;
}

const Expr* Draft::find(const Name& name) {
  const Expr* found = ad_.find(name);
  running_->read.push_back({name, found ? *found : Expr()});
  return found;
}

bool Draft::has(const Name& name) {
  const Expr* found = find(name);
  running_->read.back().presence_only = true;
  return found != nullptr && *found != Expr();
}

Value Draft::evaluate(const Name& name) {
  const Expr* found = find(name);
  if (!found) return {};
  if (auto value = found->literal()) return *std::move(value);
  running_->always = true;  // It may depend on any other attribute.
  return ad_.evaluate(name);
}

Universe Draft::universe() {
  return static_cast<Universe>(evaluate(attr::kJobUniverse).as_int().value_or(static_cast<int>(Universe::vanilla)));
}

void Draft::set(const Name& name, Expr expr) {
  if (!description_.custom_attributes().contains(name.text())) set_custom(name, std::move(expr));
}

void Draft::set_custom(const Name& name, Expr expr) {
  ad_.set(name, std::move(expr));
  running_->written.push_back(name);
}

Diagnostic Draft::locate(std::string_view command, Diagnostic problem) const {
  const auto spellings = description_.spellings(command);
  if (spellings.empty() && site_defaults_.contains(command)) {
    const std::string_view knob = find_submit_command(command)->default_knob;
    return config_.problem(knob, fmt::format("{} (the pool's {})", problem.cause, knob), problem.remedy);
  }
  return description_.place_of(spellings.empty() ? command : spellings.front()).locate(std::move(problem));
}

void Draft::refuse(std::string_view command, Diagnostic problem) {
  if (!refusal_) refusal_ = locate(command, std::move(problem));
}

void Draft::refuse_value(std::string_view command, std::string_view value, std::string_view fault, std::string remedy) {
  const std::string_view more = value.size() > kMaxQuotedBytes ? "..." : "";
  refuse(command,
         {fmt::format("{} = {}{} {}", command, value.substr(0, kMaxQuotedBytes), more, fault), std::move(remedy)});
}

void Draft::check(std::string_view command, const Status& status) {
  if (!status) refuse(command, status.error());
}

void Draft::warn(std::string_view command, Diagnostic problem) { warn_(locate(command, std::move(problem))); }

const std::string& Draft::knob(std::string_view name) {
  const auto found = knobs_.find(name);
  return (found != knobs_.end() ? found : knobs_.emplace(name, config_.text(name)).first)->second;
}

std::optional<Expr> Draft::knob_expression(std::string_view name) {
  const std::string& value = knob(name);
  if (value.empty()) return std::nullopt;
  if (const auto found = parsed_.find(value); found != parsed_.end()) return found->second;
  const Result<Expr> expr = config_.expression(name);
  if (expr) return parsed_.emplace(value, *expr).first->second;
  if (!refusal_) refusal_ = expr.error();
  return std::nullopt;
}

}  // namespace gleaner::job
