// classad/evaluator.h (internal): one evaluation, with its scopes and its budget.
// Here a list or an ad is unevaluated and remembers its scope; detach() makes it a value that stands alone.
// Once the budget is spent everything is `error`, and so is the result, whatever isError() made of that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "classad/bounds.h"
#include "classad/classad.h"
#include "classad/node.h"

namespace gleaner::classad {

enum class Scope : std::int32_t { none = -1, my = 0, target = 1 };  // Nested ads follow.

class Evaluator {
 public:
  static constexpr std::size_t kBytesPerStep = 32;

  Evaluator(const ClassAd& my, const ClassAd* target) : my_(&my), target_(target) {}

  Value run(const Expr& expr);

  Value evaluate(const Expr& expr, Scope scope);

  struct Definition {
    const Expr* expr = nullptr;
    Scope scope = Scope::none;
  };
  // The attribute that a reference names. Empty if there is none, or if `reference` is another kind of expression.
  Definition definition(const Expr& reference, Scope scope);

  static std::span<const Expr> items(const Value& list) { return list.tree_.operands(); }
  Value item(const Value& list, std::size_t index) { return evaluate(items(list)[index], scope_of(list)); }
  static Scope scope_of(const Value& list_or_ad) { return static_cast<Scope>(list_or_ad.extra_); }
  const ClassAd& ad_of(Scope scope) const;
  Scope other_side(Scope scope) const;  // None, if there is no target.

  // A scope for the ad in which a name that it and its enclosing ads lack is looked up on the other side too.
  Scope open_context(const Value& ad);

  // These charge for what they build.
  Value make_string(std::string_view text);
  Value make_list(std::vector<Value> values, Scope scope);
  Value make_ad(const ClassAd& ad, Scope scope) { return open_ad(Expr::of(ad), scope); }
  // The list or ad as it was written, or any other value as a literal.
  Expr as_written(const Value& value);

  void allow_only(std::size_t steps, std::size_t bytes) {
    steps_left_ = steps;
    bytes_left_ = bytes;
  }
  // Each is false once the budget is spent.
  bool spend(std::size_t steps) {
    if (steps >= steps_left_) return give_up();
    steps_left_ -= steps;
    return true;
  }
  bool spend_reading(std::size_t bytes) { return spend(bytes / kBytesPerStep); }
  bool spend_memory(std::size_t bytes);
  bool spent() const { return steps_left_ == 0; }
  bool give_up() {
    steps_left_ = 0;
    return false;
  }

  // A binary operator other than &&, || and ?:.
  Value combine(Op op, const Value& left, const Value& right);

  // Holds back levels of depth for work that recurses by itself, and gives them back.
  class Descent {
   public:
    explicit Descent(Evaluator& evaluator, int levels = 1) : evaluator_(evaluator), levels_(levels) {
      evaluator_.depth_ += levels_;
      if (evaluator_.depth_ > kMaxEvaluationDepth) evaluator_.give_up();
    }
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { evaluator_.depth_ -= levels_; }

   private:
    Evaluator& evaluator_;
    int levels_;
  };

 private:
  struct NestedAd {
    Expr tree;
    Scope parent;
    Scope root;
    bool sees_other_side;
  };

  const NestedAd* nested(Scope scope) const;
  Scope root_of(Scope scope) const;

  Value ad_value(Scope scope) const;
  Value open_ad(Expr tree, Scope parent, bool sees_other_side = false);

  Definition search(const Name& name, Scope scope);
  Definition search_both_sides(const Name& name, Scope scope);
  Value value_of(Definition found, Keyword meaning, Scope scope);
  Value attribute(const TreeNode& node, Scope scope);
  Value select_base(const Expr& base, Scope scope);
  Value select(const TreeNode& node, Scope scope);
  Value select_from(const Value& base, const TreeNode& node);
  Value subscript(const TreeNode& node, Scope scope);
  Value unary(const TreeNode& node, Scope scope);
  Value binary(const TreeNode& node, Scope scope);
  Value logic(const TreeNode& node, Scope scope);
  Value elvis(const TreeNode& node, Scope scope);
  Value conditional(const TreeNode& node, Scope scope);
  Value call(const TreeNode& node, Scope scope);
  Value detach(Value value);

  const ClassAd* my_;
  const ClassAd* target_;
  std::vector<NestedAd> nested_;
  int depth_ = 0;
  std::size_t steps_left_ = kMaxEvaluationSteps;
  std::size_t bytes_left_ = kMaxEvaluationBytes;
};

}  // namespace gleaner::classad
