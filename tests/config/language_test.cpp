#include <fmt/core.h>

#include <map>
#include <random>

#include "config/config.h"
#include "config/lines.h"
#include "tests/support/testing.h"

namespace gleaner::config {
namespace {

using test::must;
using testing::ElementsAre;
using testing::HasSubstr;

std::string value_of_x(std::string_view text) {
  const Result<Config> config = Config::from_text(text);
  if (!config) return render(config.error());
  const Result<std::string> value = config->macros().value("X");
  return value ? *value : render(value.error());
}

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
    bytes += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
  }
  return bytes;
}

TEST(Language, GivesValues) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"x=1\n\tX\t=  a  b # c \n", "a  b # c"},
      {"X = a \\\n  # gone \\\n# gone\n  b\\ \n c\\\n\nY = 1", "a bc"},
      {"[Site]\n# a comment \\\nX = 1", "1"},
      {"Y = 2\nX @=eof\n if\n\n # gone\n  $(Y)\n@eof", "if\n2"},
      {"if false\nY @=eof\nendif\n@eof\nendif\nX = 1", "1"},
      {"X = $(Y)\nY = early\nY = late", "late"},
      {"X = $(Y)\nX = $(x) $(X:unused)\nY = 1", "1 1"},
      {"X = $(X:first $(X:one))", "first one"},
      {"X = $$(X) $$([$(N) + 1]) $N ${N} $(date +%s) $(N 5$\nN = 2", "$$(X) $$([2 + 1]) $N ${N} $(date +%s) $(N 5$"},
      {"X = $(DOLLAR)(N)\nN = 2", "$(N)"},
      {"E =\nK = B\nA_B = c\nX = $(E:f(1):2) $(A_$(K)) $(A_$(NONE:B):no)", "f(1):2 c c"},
      {"N = 3\nSLOT_$(N) = big\nX = $(SLOT_3)", "big"},
      {"include = 1\nif = 2\nuse = 3\nX = $(include)$(if)$(use)", "123"},
      {"if ! defined N\nX = a\nelif $INT(N)\nX = b\nendif", "a"},
      {"N = 0\nif $(N)\nX = a\nelif defined $(N)\nX = b\nelse\nX = c\nendif", "b"},
      {"if no\nif $INT(bad)\nelse\nX = a\nendif\nelse # why\nX = b\nendif", "b"},
      {"if version == 25.7\nif version < 25.10\nif version > 8\nX = 1\nendif\nendif\nendif", "1"},
      {"N = 7 / 2.0\nX = $INT(N) $INT(N,%03d%%) $REAL(N) $REAL(N,%.2f) $INT(2 * $INT(N))", "3 003% 3.5 3.50 6"},
      {"S = strcat(\"a\", 1)\nT = plain text\nX = $STRING(S,<%3s>) $STRING(T) $EVAL(S) $EVAL(1 < 2)",
       "< a1> plain text a1 true"},
      {"L = a, b c, d\nX = $CHOICE(1, L) $CHOICE(2, $(L)) $RANDOM_CHOICE(q) $RANDOM_INTEGER(3, 4, 2)", "b c d q 3"},
      {"S = abcdef\nX = $SUBSTR(S,2) $SUBSTR(S,1,-2) $SUBSTR(S,-9,2) [$SUBSTR(S,4,-3)$SUBSTR(S,9)]", "cdef bcd ab []"},
      {"F = \"/a/b/c.d.e\"\nX = $Fpb(F) $Fdd(F) $Fn(F) $Fxb(F) $Fqanx(F) $BASENAME(F,.d.e) $Fn(in/x.y) [$Fn(NONE)]",
       "/a/b a/b/ c.d e 'c.d.e' c x []"},
      {"X = $ENV(GLEANER_NOT_SET) $ENV(GLEANER_NOT_SET:a:b)", "UNDEFINED a:b"},
  };
  for (const auto& [text, want] : cases) EXPECT_EQ(value_of_x(text), want) << text;
}

TEST(Language, ErrorsGiveTheLineAndTheCause) {
  const struct {
    std::string_view text;
    int line;
    std::string_view cause;
  } cases[] = {
      {"A = 1 \\\n 2\nNUM_CPUS 4", 3, "is not a setting"},
      {"+Site = 1", 1, "STARTD_ATTRS"},
      {"\nif true\n", 2, "no `endif`"},
      {"endif", 1, "has no `if`"},
      {"if true\nelse\nelif true\nendif", 3, "comes after `else`"},
      {"if true\nelse if false\nendif", 2, "write `elif`"},
      {"if 2 > 1\nendif", 1, "$EVAL"},
      {"A @=end\n@End", 1, "@end"},
      {"include maybe : x", 1, "no option"},
      {"N = 2\nerror : only $(N)", 2, "only 2"},
      {"use ROLE : Cook", 1, "CentralManager"},
      {"\nuse FEATURE : StartdCronPeriodic(a, 5)", 2, "name, period, program"},
      {"X = $(Y)\nY = $(Z)\nZ = $(y)", 3, "Y -> Z -> y"},
      {"X = $(Y)\nY = $INT(S)\nS = text", 2, "in $INT(S), `text` is not a number"},
      {"X = $CHOICE(2, a, b)", 1, "0 to 1"},
      {"X = $RANDOM_INTEGER(2, 1)", 1, "range is empty"},
      {"X = $INT(1,%s)", 1, "format"},
      {"X = $INT(1,%n)", 1, "format"},
      {"X = $INT(1,%d%d)", 1, "format"},
      {"X = $INT(1,%99999999d)", 1, "format"},
      {std::string_view("A = 1\nB\0", 8), 2, "zero byte"},
  };
  for (const auto& [text, line, cause] : cases) {
    EXPECT_THAT(value_of_x(text), AllOf(testing::StartsWith(fmt::format("condor_config:{}:", line)), HasSubstr(cause)));
  }
}

TEST(Language, RefusesRunawayExpansion) {
  std::string chain, doubling = "X = 0123456789\n", fan, nest = "X = ";
  for (int i = 0; i < 200; ++i) chain += fmt::format("M{} = $(M{})\n", i, i + 1);
  for (int i = 0; i < 40; ++i) doubling += "X = $(X)$(X)\n";
  for (int i = 0; i < 16; ++i) fan += fmt::format("M{0} = $(M{1})$(M{1})\n", i, i + 1);
  for (int i = 0; i < 5000; ++i) nest += "$(A:";
  EXPECT_THAT(value_of_x(chain + "X = $(M0)"), HasSubstr("deep"));
  EXPECT_THAT(value_of_x(doubling), HasSubstr("16 MiB"));
  EXPECT_THAT(value_of_x(fan + "M16 = x\nX = $(M0)"), HasSubstr("times"));
  EXPECT_THAT(value_of_x(nest + std::string(5000, ')')), HasSubstr("deep"));
}

TEST(Language, ReadsFilesHoweverTheyWereSaved) {
  const std::u16string text = u"# é\r\nX = Hörsaal \\\r\n\t三 😀\r\n";
  for (const std::string& bytes :
       {as_utf16(u"\uFEFF" + text, false), as_utf16(u"\uFEFF" + text, true), as_utf16(text, false),
        as_utf16(text, true), std::string("\xEF\xBB\xBFX = Hörsaal \\\r三 😀\r"),
        std::string("X = Hörsaal \\\r\r\n三 😀\r\r\n")}) {
    EXPECT_EQ(value_of_x(bytes), "Hörsaal 三 😀");
  }
  EXPECT_THAT(value_of_x(as_utf16(u"\uFEFFX = 1", false) + "x"), HasSubstr("UTF-16"));
}

TEST(Macros, LiveVariablesHideTheTableAndUseIsRecorded) {
  Macros macros;
  ASSERT_OK(macros.define("Process", "hidden"));
  ASSERT_OK(macros.define("n", "$(Process) + 1"));
  Usage usage;
  const Expansion how{
      [](std::string_view name) { return iequals(name, "process") ? std::optional<std::string>("4") : std::nullopt; },
      &usage};
  EXPECT_EQ(must(macros.expand("$INT(n)$(absent)", how)), "5");
  EXPECT_THAT(usage.names, ElementsAre("absent", "n", "Process"));
  EXPECT_FALSE(usage.random);
  ASSERT_OK(macros.expand("$RANDOM_INTEGER(-9223372036854775807, 9223372036854775807)", how));
  EXPECT_TRUE(usage.random);
}

TEST(Statements, HandsOverWhatItDoesNotKnow) {
  const Macros macros;
  StatementReader reader(macros);
  ASSERT_OK(reader.push_text("+A = 1\nqueue x from (\nif a=b\\\n)\n", "job.sub"));
  EXPECT_EQ(must(reader.next())->name, "+A");
  const Statement queue = *must(reader.next());
  EXPECT_FALSE(queue.is_assignment());
  EXPECT_EQ(queue.text, "queue x from (");
  EXPECT_EQ(queue.place.line, 2);
  EXPECT_EQ(reader.next_line(false)->text, "if a=b\\");
  EXPECT_EQ(reader.next_line()->text, ")");
  EXPECT_FALSE(must(reader.next()));
}

// Writes a random program in a random style, and works out what it means by other means than the expander's.
class Author {
 public:
  explicit Author(unsigned seed) : random_(seed), line_end_(pick(2) ? "\n" : "\r\n") { block(true, 0); }

  const std::string& text() const { return text_; }
  std::string meaning(int macro) {
    std::string out;
    for (const Piece& piece : table_[macro]) out += piece.macro < 0 ? piece.text : meaning(piece.macro);
    return out;
  }

  static constexpr int kMacros = 6;

 private:
  struct Piece {
    int macro = -1;
    std::string text;
  };

  int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
  std::string name(int macro) { return (pick(2) ? "m" : "M") + std::to_string(macro); }
  std::string blank() { return std::string(pick(3), pick(2) ? ' ' : '\t'); }
  void line(const std::string& content) {
    if (pick(5) == 0) text_ += blank() + "# note \\" + line_end_;
    text_ += blank() + content + blank() + line_end_;
  }

  void assignment(bool live) {
    const int target = pick(kMacros);
    std::string content = name(target) + blank() + "=" + blank();
    std::vector<Piece> value;
    for (int pieces = pick(4); pieces > 0; --pieces) {
      if (pick(4) == 0) line(std::exchange(content, "") + "\\");
      const int used = pick(2) ? -1 : pick(target + 1);  // Never a later macro, so there is no cycle.
      const std::string word(1, "ab=:\")"[pick(6)]);
      content += used < 0 ? word : "$(" + name(used) + ")";
      const std::vector<Piece> added = used == target ? table_[target] : std::vector<Piece>{{used, word}};
      value.insert(value.end(), added.begin(), added.end());
    }
    line(content);
    if (live) table_[target] = value;
  }

  void block(bool live, int depth) {
    for (int statements = pick(depth == 0 ? 20 : 4); statements > 0; --statements) {
      if (depth == 3 || pick(4) != 0) {
        assignment(live);
        continue;
      }
      const int tested = pick(kMacros);
      const bool holds = !table_[tested].empty();
      line("if defined " + name(tested));
      block(live && holds, depth + 1);
      line(pick(2) ? "else" : "ELIF true");
      block(live && !holds, depth + 1);
      line("endif");
    }
  }

  std::mt19937 random_;
  std::string line_end_, text_;
  std::map<int, std::vector<Piece>> table_;
};

TEST(LanguageProperty, AgreesWithAModelAndReadsBackWhatItHolds) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Author author(seed);
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, author.text()));
    const Config config = must(Config::from_text(author.text()));
    std::string printed;
    for (const auto& [name, macro] : config.macros().table()) printed += name + " = " + macro.value + "\n";
    const Config again = must(Config::from_text(printed));
    for (int macro = 0; macro < Author::kMacros; ++macro) {
      ASSERT_EQ(config.text(fmt::format("M{}", macro)), author.meaning(macro));
      ASSERT_EQ(again.text(fmt::format("M{}", macro)), author.meaning(macro));
    }
  }
}

TEST(LanguageProperty, EveryRefusalOfNonsenseHasAPlace) {
  constexpr std::string_view kTokens[] = {"A",      "START",      "=",        " = ",      "\n",
                                          "\nA = ", "\nSTART = ", "$(",       ")",        ")",
                                          ":",      ",",          "\\",       "$INT(",    "$Fpdnx(",
                                          "$$",     "%",          "-1",       "\nif ",    "\nendif",
                                          "@=x",    "\n@x",       "$SUBSTR(", "$CHOICE(", "/",
                                          "\"",     "defined ",   "version ", "$EVAL(",   "\nuse POLICY : Preempt_If("};
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = "A = ";
    for (auto count = random() % 12; count > 0; --count) text += kTokens[random() % std::size(kTokens)];
    const Result<Config> config = Config::from_text(text);
    refused += config ? 0 : 1;
    for (const Diagnostic& problem : config ? config->warnings() : std::vector{config.error()}) {
      ASSERT_EQ(problem.file, "condor_config") << text;
      ASSERT_GT(problem.line, 0) << text;
    }
  }
  EXPECT_GT(refused, 300);
  EXPECT_LT(refused, 2700);
}

}  // namespace
}  // namespace gleaner::config
