#include "classad/table.h"

#include <cmath>
#include <numeric>

#include "classad/sweep.h"

namespace gleaner::classad {
namespace {

const Name& requirements_name() {
  static const Name name("Requirements");
  return name;
}

const Name& rank_name() {
  static const Name name("Rank");
  return name;
}

}  // namespace

struct Table::State {
  // An attribute of the ad on that side, or else an expression.
  struct Question {
    Side side;
    const Name* name;
    const Expr* expr;
  };

  explicit State(std::vector<const ClassAd*> ads) : columns(std::move(ads)), sweep(columns) {}

  // Calls take(row, answer) for each row, where the answer is a Cell or a Value.
  template <class Take>
  void ask(const Question& question, const ClassAd& one, std::span<const Row> rows, Take take) {
    while (!rows.empty()) {
      const std::span<const Row> block = rows.first(std::min(rows.size(), Sweep::kLanes));
      rows = rows.subspan(block.size());
      const Cells cells = question.name != nullptr ? sweep.run(*question.name, question.side, one, block)
                                                   : sweep.run(*question.expr, question.side, one, block);
      for (std::size_t lane = 0; lane < block.size(); ++lane) {
        if (cells[lane].known()) {
          take(block[lane], cells[lane]);
        } else {
          take(block[lane], ask_slowly(question, one, columns.ad(block[lane])));
        }
      }
    }
  }

  Value ask_slowly(const Question& question, const ClassAd& one, const ClassAd& row) {
    ++slow_results;
    const ClassAd& my = question.side == Side::one ? one : row;
    const ClassAd& target = question.side == Side::one ? row : one;
    return question.name != nullptr ? my.evaluate(*question.name, &target) : evaluate(*question.expr, my, &target);
  }

  Rows accepted(Side side, const ClassAd& one, std::span<const Row> rows) {
    Rows kept(rows.size());
    std::size_t count = 0;
    ask({side, &requirements_name(), nullptr}, one, rows, [&](Row row, const auto& answer) {
      kept[count] = row;
      count += answer.as_bool().value_or(false) ? 1 : 0;
    });
    kept.resize(count);
    return kept;
  }

  std::vector<double> ranks(Side side, const ClassAd& one, std::span<const Row> rows) {
    std::vector<double> found;
    found.reserve(rows.size());
    ask({side, &rank_name(), nullptr}, one, rows, [&](Row, const auto& answer) {
      const double number = answer.as_real().value_or(0);
      found.push_back(std::isnan(number) ? 0 : number);
    });
    return found;
  }

  std::vector<Value> values(Side side, const ClassAd& one, const Expr& expr, std::span<const Row> rows) {
    std::vector<Value> found;
    found.reserve(rows.size());
    ask({side, nullptr, &expr}, one, rows, [&](Row, const auto& answer) { found.push_back(Value(answer)); });
    return found;
  }

  Columns columns;
  Sweep sweep;
  std::size_t slow_results = 0;
};

Table::Table(std::vector<const ClassAd*> ads) : state_(std::make_unique<State>(std::move(ads))) {}
Table::Table(Table&&) noexcept = default;
Table& Table::operator=(Table&&) noexcept = default;
Table::~Table() = default;

void Table::set(Row row, const ClassAd& ad) { state_->columns.set(row, ad); }

void Table::remove_last() { state_->columns.remove_last(); }

void Table::read_ahead(std::vector<Name> names) { state_->columns.read_ahead(std::move(names)); }

Table::Rows Table::all() const {
  Rows rows(state_->columns.rows());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

Table::Rows Table::accepted_by(const ClassAd& one, std::span<const Row> rows) {
  return state_->accepted(Side::one, one, rows);
}

Table::Rows Table::accepting(const ClassAd& one, std::span<const Row> rows) {
  return state_->accepted(Side::row, one, rows);
}

std::vector<double> Table::ranked_by(const ClassAd& one, std::span<const Row> rows) {
  return state_->ranks(Side::one, one, rows);
}

std::vector<double> Table::ranking(const ClassAd& one, std::span<const Row> rows) {
  return state_->ranks(Side::row, one, rows);
}

std::vector<Value> Table::evaluate_in(const ClassAd& one, const Expr& expr, std::span<const Row> rows) {
  return state_->values(Side::one, one, expr, rows);
}

std::vector<Value> Table::evaluate_in_rows(const ClassAd& one, const Expr& expr, std::span<const Row> rows) {
  return state_->values(Side::row, one, expr, rows);
}

std::size_t Table::slow_results() const { return state_->slow_results; }

}  // namespace gleaner::classad
