#include "job/substitution.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "classad/bounds.h"
#include "classad/parse.h"
#include "job/attributes.h"

namespace gleaner::job {
namespace {

using classad::ClassAd;
using classad::Expr;
using classad::Value;

bool mentions_match(const Expr& expr) {
  if (const auto value = expr.literal()) return value->as_string_view().value_or("").find("$$(") != std::string::npos;
  return std::any_of(expr.operands().begin(), expr.operands().end(), mentions_match);
}

// Earlier results, and reasons that quote a $$() which failed, are records and not requests.
bool is_record(const classad::Name& name) {
  return istarts_with(name.text(), "MATCH_") || name == attr::kHoldReason || name == attr::kLastHoldReason ||
         name == attr::kReleaseReason || name == attr::kRemoveReason || name == attr::kVacateReason ||
         name == attr::kExitReason || name == attr::kLastRejMatchReason;
}

std::vector<classad::Attribute> attributes_to_change(const ClassAd& job) {
  std::vector<classad::Attribute> found;
  for (const ClassAd* ad = &job; ad != nullptr; ad = ad->parent().get()) {
    for (const auto& attribute : *ad) {
      if (mentions_match(attribute.expr) && !is_record(attribute.name) && job.find(attribute.name) == &attribute.expr) {
        found.push_back(attribute);
      }
    }
  }
  return found;
}

Expr with_operands(const Expr& expr, std::vector<Expr> operands) {
  switch (expr.kind()) {
    case Expr::Kind::select:
      return Expr::select(operands[0], expr.name());
    case Expr::Kind::subscript:
      return Expr::subscript(operands[0], operands[1]);
    case Expr::Kind::unary:
      return Expr::unary(expr.op(), operands[0]);
    case Expr::Kind::binary:
      return Expr::chain(expr.op(), std::move(operands));
    case Expr::Kind::conditional:
      return Expr::conditional(operands[0], operands[1], operands[2]);
    case Expr::Kind::parentheses:
      return Expr::parentheses(operands[0]);
    case Expr::Kind::call:
      return Expr::call(expr.name(), std::move(operands));
    case Expr::Kind::list:
      return Expr::list(std::move(operands));
    default:
      return expr;
  }
}

std::string plain_text(const Value& value) { return value.as_string().value_or(to_string(value)); }

class Substituter {
 public:
  Substituter(const ClassAd& job, const ClassAd& slot, ClassAd& changes) : job_(job), slot_(slot), changes_(changes) {}

  Result<Expr> in_tree(const Expr& expr) {
    if (!mentions_match(expr)) return expr;
    if (const auto value = expr.literal()) {
      TRY_ASSIGN(const std::string text, in_text(*value->as_string_view()));
      return Expr::of(text);
    }
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) {
      TRY_ASSIGN(operands.emplace_back(), in_tree(operand));
    }
    return with_operands(expr, std::move(operands));
  }

 private:
  // What the slot supplies is never searched for further $$().
  Result<std::string> in_text(std::string_view text) {
    std::string out;
    for (std::size_t open = text.find("$$("); open != std::string::npos; open = text.find("$$(")) {
      out += text.substr(0, open);
      text.remove_prefix(open);
      const bool is_expression = text.starts_with("$$([");
      const std::size_t close = text.find(is_expression ? "])" : ")");
      if (close == std::string::npos) break;
      TRY_ASSIGN(const std::string value,
                 is_expression ? of_expression(text.substr(4, close - 4)) : of_attribute(text.substr(3, close - 3)));
      out += value;
      text.remove_prefix(close + (is_expression ? 2 : 1));
      bytes_ += value.size();
      if (bytes_ > classad::kMaxExpressionBytes) return Diagnostic{"the values of the job's $$() are too large"};
    }
    return out.append(text);
  }

  Result<std::string> of_expression(std::string_view text) const {
    const auto expr = classad::parse_expr(text, classad::Syntax::old);
    if (!expr) return Diagnostic{fmt::format("cannot expand $$([{}]): {}", text, expr.error().message)};
    const Value value = classad::evaluate(*expr, job_, &slot_);
    if (!value.is_undefined() && !value.is_error()) return plain_text(value);
    return Diagnostic{fmt::format("cannot expand $$([{}]): it is {} on {}", text, to_string(value), slot_name()),
                      "check the attributes that it uses with condor_status -long"};
  }

  Result<std::string> of_attribute(std::string_view body) {
    const std::size_t colon = body.find(':');
    const std::string_view name = body.substr(0, colon);
    if (iequals(name, "DOLLARDOLLAR")) return std::string("$$");
    if (!classad::is_valid_name(name)) return fmt::format("$$({})", body);  // Someone else's syntax.
    Value value = slot_.evaluate(name, &job_);
    if (value.is_undefined() || value.is_error()) {
      if (colon == std::string::npos) {
        return Diagnostic{fmt::format("cannot expand $$({0}): {1} has no attribute {0}", name, slot_name()),
                          fmt::format("give a default, as in $$({0}:none), or require {0} =!= undefined", name)};
      }
      value = Value::of(body.substr(colon + 1));
    }
    changes_.set(fmt::format("MATCH_{}", name), value);
    return plain_text(value);
  }

  std::string slot_name() const { return slot_.get_string(attr::kName).value_or("the matched machine"); }

  const ClassAd& job_;
  const ClassAd& slot_;
  ClassAd& changes_;
  std::size_t bytes_ = 0;
};

}  // namespace

bool has_substitutions(const ClassAd& job) { return !attributes_to_change(job).empty(); }

Result<ClassAd> substitute(const ClassAd& job, const ClassAd& slot) {
  ClassAd changes;
  Substituter substituter(job, slot, changes);
  for (const auto& [name, expr] : attributes_to_change(job)) {
    TRY_ASSIGN(const Expr changed, substituter.in_tree(expr));
    changes.set(name, changed);
    if (changed.literal()) changes.set("MATCH_EXP_" + name.str(), changed);
  }
  return changes;
}

}  // namespace gleaner::job
