// Laws that hold for any expression, tried on seeded random ones.
#include <bit>
#include <cstdlib>
#include <iterator>
#include <random>
#include <string>

#include "classad/codec.h"
#include "classad/functions.h"
#include "classad/match.h"
#include "classad/print.h"
#include "classad/syntax.h"
#include "classad/table.h"
#include "tests/support/testing.h"

namespace gleaner::classad {
namespace {

class Generator {
 public:
  enum class Values { any, mostly_scalars };
  explicit Generator(unsigned seed, Values values = Values::any) : random_(seed), values_(values) {}

  Expr expr(int depth) {
    if (depth == 0) return below(2) == 0 ? literal() : Expr::attribute(name());
    const auto next = [&] { return expr(static_cast<int>(below(static_cast<std::size_t>(depth)))); };
    const auto several = [&](std::size_t count) {
      std::vector<Expr> items;
      while (count-- > 0) items.push_back(next());
      return items;
    };
    const std::vector<Expr> parts = several(3);
    std::size_t kind = below(14);
    if (values_ == Values::mostly_scalars && kind >= 3 && kind <= 6 && below(8) != 0) kind += 4;
    switch (kind) {
      case 0:
        return Expr::unary(static_cast<Op>(below(4)), parts[0]);
      case 1:
        return Expr::conditional(parts[0], parts[1], parts[2]);
      case 2:
        return Expr::parentheses(parts[0]);
      case 3:
        return Expr::list(several(below(4)));
      case 4:
        return Expr::of(ad(depth - 1));
      case 5:
        return below(4) == 0 ? Expr::absolute(name()) : Expr::subscript(parts[0], parts[1]);
      case 6:
        return Expr::select(parts[0], name());
      case 7: {
        const Expr side = Expr::attribute(pick({"MY", "TARGET"}));
        return Expr::select(side, name());
      }
      case 8:
      case 9: {
        const auto group =
            pick({value_functions, list_functions, string_functions, regexp_functions, time_functions})();
        const Function& function = group[below(group.size())];
        Expr call = Expr::call(function.name, several(std::min(function.fewest + below(2), function.most)));
        return function.name == "random" || is_bad_time_literal(call) ? parts[0] : call;
      }
      case 10:
        return Expr::chain(pick({Op::logical_and, Op::logical_or, Op::elvis}), parts);
      default:
        return Expr::binary(static_cast<Op>(4 + below(22)), parts[0], parts[1]);
    }
  }

  ClassAd ad(int depth) {
    ClassAd result;
    for (std::size_t count = below(6); count > 0; --count) {
      const Name key = name();
      result.set(key, expr(depth));
    }
    return result;
  }

  // Text that is near an expression, and often is one.
  std::string damaged(std::string text) {
    for (std::size_t edits = below(3); edits > 0; --edits) {
      const std::size_t at = below(text.size() + 1);
      text.erase(at, below(3));
      text.insert(at,
                  pick({"",   "",  " ", "\"", "\\", "\\\"", "'", "?", ":",  "?:", "-",  "=",  ".", "0", "e",    "1e",
                        "is", "(", ")", "[",  "]",  ";",    ",", "/", "/*", "*/", "//", "\n", "<", "é", "true", "!"}));
    }
    return text;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }

  Name name() {
    return below(30) == 0 ? pick({"odd 'one'", "error", "self", "parent", "CurrentTime"})
                          : pick({"a", "B", "c", "d", "e1"});
  }

  Expr literal() {
    switch (below(8)) {
      case 0:
        return Expr::of(pick({Value(), Value::error(), Value::of(true), Value::of(false)}));
      case 1:
        return Expr::of(
            pick<std::int64_t>({INT64_MIN, INT64_MAX, INT64_MAX / 3, static_cast<std::int64_t>(random_())}));
      case 2:
        return Expr::of(pick({0.0, -0.0, 0.1, 2.5, 1e21, 5e-324, std::bit_cast<double>(random_())}));
      case 3:
        return Expr::of(pick({"", "a", "A,b 1", "c + 1", "\\", "\"", "é\n", "\377\1", "/Expr(1)/", "%Y", "a*"}));
      default:
        return Expr::of(static_cast<int>(below(6)) - 2);
    }
  }

  std::mt19937_64 random_;
  Values values_;
};

TEST(Property, PrintingThenParsingGivesTheSameTree) {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    const Expr expr = Generator(seed).expr(5);
    const std::string text = to_string(expr);
    for (const Parsed<Expr>& parsed : {parse_expr(text), parse_by_grammar(text, {})}) {
      ASSERT_TRUE(parsed) << text << ": " << to_string(parsed.error());
      ASSERT_TRUE(*parsed == expr) << text << " became " << to_string(*parsed);
    }
  }
}

TEST(Property, TheQuickParserAgreesWithTheGrammar) {
  int taken = 0;
  for (unsigned seed = 0; seed < 6000; ++seed) {
    Generator generator(seed);
    std::string text = to_string(generator.expr(3));
    if (seed % 3 == 0) std::erase_if(text, [](char c) { return c == '(' || c == ')' || c == ' '; });
    text = generator.damaged(text);
    const ParseRules rules{.syntax = seed % 2 == 0 ? Syntax::current : Syntax::old};
    const Parsed<Expr> whole = parse_by_grammar(text, rules);
    if (rules.syntax == Syntax::current && whole && text.find('\n') == std::string::npos) {
      ASSERT_TRUE(*decode("a = " + text) == ClassAd({{"a", *whole}})) << text;
    }
    const std::optional<Expr> quick = parse_quickly(text, rules);
    if (!quick) continue;
    ++taken;
    ASSERT_TRUE(whole) << text << ": " << to_string(whole.error());
    ASSERT_EQ(to_string(*quick), to_string(*whole)) << text;
    ASSERT_TRUE(*quick == *whole) << text;
  }
  EXPECT_GT(taken, 1500);
}

// Reals that are not numbers differ from themselves, but print alike.
std::vector<std::string> printed(const std::vector<Value>& values) {
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const Value& value : values) texts.push_back(to_string(value));
  return texts;
}

TEST(Property, ATableAgreesWithThePlainEvaluator) {
  const FixedTime clock(1'700'000'000);
  std::size_t results = 0, slow = 0;
  const char* wanted = std::getenv("GLEANER_TEST_SEEDS");
  const unsigned seeds = wanted != nullptr ? static_cast<unsigned>(std::atoi(wanted)) : 150;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Generator generator(seed, Generator::Values::mostly_scalars);
    const std::vector<Expr> policies{generator.expr(3), generator.expr(3), generator.expr(1)};
    const auto party = [&](std::size_t index) {
      ClassAd ad = generator.ad(0);
      if (index % 8 == 0) ad.update(generator.ad(1));
      if (index % 7 != 6) ad.set("Requirements", policies[index % 3]);
      if (index % 5 != 4) ad.set("Rank", policies[index % 2]);
      return ad;
    };
    std::vector<ClassAd> ads(seed % 50 == 0 ? 700 : 12);
    std::vector<const ClassAd*> addresses;
    addresses.reserve(ads.size());
    for (ClassAd& ad : ads) addresses.push_back(&(ad = party(addresses.size())));
    Table table(addresses);
    Table::Rows rows = table.all();
    std::erase_if(rows, [](Table::Row row) { return row % 11 == 3; });
    for (std::size_t index = 0; index < 4; ++index) {
      const ClassAd one = party(index);
      const Expr expr = index == 0 ? policies[0] : generator.expr(3);
      SCOPED_TRACE(std::to_string(seed) + ": " + to_string(expr) + " in " + to_string(one));
      std::vector<Value> in_one, in_rows;
      std::vector<double> ranked, ranking;
      Table::Rows accepted, accepting;
      for (const Table::Row row : rows) {
        in_one.push_back(evaluate(expr, one, &ads[row]));
        in_rows.push_back(evaluate(expr, ads[row], &one));
        ranked.push_back(rank(one, ads[row]));
        ranking.push_back(rank(ads[row], one));
        if (accepts(one, ads[row])) accepted.push_back(row);
        if (accepts(ads[row], one)) accepting.push_back(row);
      }
      ASSERT_EQ(printed(table.evaluate_in(one, expr, rows)), printed(in_one));
      ASSERT_EQ(printed(table.evaluate_in_rows(one, expr, rows)), printed(in_rows));
      ASSERT_EQ(table.ranked_by(one, rows), ranked);
      ASSERT_EQ(table.ranking(one, rows), ranking);
      ASSERT_EQ(table.accepted_by(one, rows), accepted);
      ASSERT_EQ(table.accepting(one, rows), accepting);
      results += 6 * rows.size();
    }
    slow += table.slow_results();
  }
  EXPECT_LT(slow, results / 2) << "too few took the quick way to show anything";
}

TEST(Property, ATableKeepsToTheBoundsOfEvaluation) {
  ClassAd doubling, deep, wordy;
  for (int level = 0; level < 700; ++level) {
    const Expr next = Expr::attribute("x" + std::to_string(level + 1));
    if (level < 30) doubling.set("x" + std::to_string(level), Expr::binary(Op::add, next, next));
    deep.set("x" + std::to_string(level), Expr::unary(Op::plus, next));
  }
  wordy.set("x0", must_parse(R"(regexp("(a*)*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaacb"))"));
  const ClassAd circular({{"x0", Expr::attribute("x0")}});
  const std::vector<const ClassAd*> ads{&doubling, &deep, &wordy, &circular};
  Table table(ads);
  const std::vector<Value> values = table.evaluate_in(ClassAd(), must_parse("isError(x0) || true"), table.all());
  EXPECT_EQ(values, std::vector(ads.size(), Value::error()));
}

TEST(Property, AdsSurviveTheCodecAndJson) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    const ClassAd ad = Generator(seed).ad(static_cast<int>(seed % 3));
    const Parsed<ClassAd> decoded = decode(encode(ad));
    ASSERT_TRUE(decoded && *decoded == ad) << encode(ad);
    const Parsed<std::vector<ClassAd>> read = parse_ads('[' + to_json(ad) + ']');
    ASSERT_TRUE(read && *read == std::vector{ad}) << to_json(ad);
  }
}

ClassAd only(const ClassAd& ad, const References& used) {
  ClassAd kept;
  for (const std::vector<Name>* names : {&used.mine, &used.target}) {
    for (const Name& name : *names) {
      if (const Expr* expr = ad.find(name)) kept.set(name, *expr);
    }
  }
  return kept;
}

TEST(Property, FlatteningAndDroppingUnreferencedAttributesKeepTheValue) {
  const FixedTime now(1'000'000'000);
  for (unsigned seed = 0; seed < 6000; ++seed) {
    Generator generator(seed);
    const ClassAd my = generator.ad(static_cast<int>(seed % 3));
    ClassAd target;  // Of constants, since the target's own references are not followed.
    for (const auto& [name, expr] : generator.ad(0)) target.set(name, evaluate(expr, ClassAd()));
    const Expr expr = generator.expr(3);
    const std::string want = to_string(evaluate(expr, my, &target));
    SCOPED_TRACE(to_string(expr) + " in " + to_string(my) + " against " + to_string(target));

    const Expr flat = flatten(expr, my);
    ASSERT_EQ(to_string(evaluate(flat, my, &target)), want) << to_string(flat);
    if (const References used = references(expr, my); !used.dynamic) {
      const ClassAd less = only(target, {.target = used.target});
      ASSERT_EQ(to_string(evaluate(expr, only(my, {.mine = used.mine}), &less)), want);
    }
  }
}

}  // namespace
}  // namespace gleaner::classad
