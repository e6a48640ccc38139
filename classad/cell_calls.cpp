#include "classad/cell_calls.h"

#include <algorithm>

#include "classad/functions.h"

namespace gleaner::classad {
namespace {

// Looks for the last letter first, since a list's items tend to begin alike.
bool is_part_of(std::string_view item, std::string_view list) {
  if (item.empty()) return true;
  const std::size_t before = item.size() - 1;
  for (auto at = list.find(item.back(), before); at != std::string_view::npos; at = list.find(item.back(), at + 1)) {
    if (list.substr(at - before, item.size()) == item) return true;
  }
  return false;
}

}  // namespace

Cell CellCalls::run(const Function& function, std::span<const Expr> arguments) {
  static const ClassAd kNothing;
  Evaluator evaluator(kNothing, nullptr);
  evaluator.allow_only(kMaxSteps, kMaxBytes);
  const Value result = function.run(Call{evaluator, Scope::my, arguments});
  if (evaluator.spent()) return Cell::of(Cell::Type::unknown);
  if (result.type() != Value::Type::string) return Cell::of_scalar(result);
  remembered_ += 1 + text(result).size() / sizeof(Memo::Entry);
  return Cell::of(strings_.emplace_back(Expr::of(result)));
}

Cell CellCalls::run_in_lane(const Function& function, std::span<const Cells> arguments, Lane lane) {
  scratch_.clear();
  for (const Cells& argument : arguments) {
    if (argument[lane].type == Cell::Type::unknown) return argument[lane];
    scratch_.push_back(argument[lane].expr());
  }
  return run(function, scratch_);
}

CellCalls::Memo* CellCalls::memo_for(const Function& function, std::span<const Cells> arguments) {
  Memo wanted{&function, arguments.size(), {}, {}};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].uniform()) {
      if (arguments[i][0].type == Cell::Type::unknown) return nullptr;
      wanted.others.push_back(arguments[i][0].expr());
    } else if (std::exchange(wanted.varying, i) != arguments.size()) {
      return nullptr;
    }
  }
  const auto found = std::ranges::find_if(memos_, [&](const Memo& memo) {
    return memo.function == wanted.function && memo.varying == wanted.varying && memo.others == wanted.others;
  });
  if (found != memos_.end()) return &*found;
  return memos_.size() < kMaxMemos ? &memos_.emplace_back(std::move(wanted)) : nullptr;
}

Cells CellCalls::call(const Function& function, std::span<const Cells> arguments, Lanes lanes, Cell* out) {
  if (std::ranges::all_of(arguments, &Cells::uniform)) return run_in_lane(function, arguments, 0);
  // What isn't even a part of the list's text is no member, and seeing that is quicker than remembering it.
  if (function.name == "stringListMember" && arguments.size() == 2) {
    for (const Lane lane : lanes) {
      const Cell item = arguments[0][lane];
      const Cell list = arguments[1][lane];
      const bool missing =
          item.type == Cell::Type::string && list.type == Cell::Type::string && !is_part_of(item.text(), list.text());
      out[lane] = missing ? Cell::of(false) : run_in_lane(function, arguments, lane);
    }
    return Cells(out);
  }
  Memo* memo = memo_for(function, arguments);
  for (const Lane lane : lanes) {
    const Cell varying = memo != nullptr ? arguments[memo->varying][lane] : Cell();
    if (!varying.known()) {
      out[lane] = run_in_lane(function, arguments, lane);
      continue;
    }
    const auto [entry, is_new] = memo->entries.try_emplace(varying.bits);
    if (is_new || entry->second.type != varying.type) {
      entry->second = {varying.type, varying.expr(), run_in_lane(function, arguments, lane)};
      ++remembered_;
    }
    out[lane] = entry->second.result;
  }
  return Cells(out);
}

void CellCalls::trim() {
  if (remembered_ <= kMaxRemembered) return;
  memos_.clear();
  strings_.clear();
  remembered_ = 0;
}

}  // namespace gleaner::classad
