// Ads as values and as text, and the program classad_eval.
#include <memory>
#include <string>
#include <thread>

#include "base/process.h"
#include "classad/bounds.h"
#include "classad/codec.h"
#include "classad/parse.h"
#include "classad/print.h"
#include "tests/classad/ads.h"
#include "tests/support/testing.h"

namespace gleaner::classad {
namespace {

struct TextCase {
  std::string text;
  std::string want;
};

template <class T>
std::string shown(const Parsed<T>& parsed) {
  return parsed ? to_string(*parsed) : to_string(parsed.error());
}

std::string shown(const Parsed<std::vector<ClassAd>>& parsed) {
  if (!parsed) return to_string(parsed.error());
  std::string text;
  for (const ClassAd& each : *parsed) text += to_string(each);
  return text;
}

std::string repeated(std::string_view text, std::size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST(Name, IgnoresCaseAndKeepsSpelling) {
  EXPECT_EQ(Name("RequestMemory"), Name("requestMEMORY"));
  EXPECT_EQ(Name("requestMEMORY").text(), "requestMEMORY");
  EXPECT_NE(Name("a@"), Name("a`"));  // They differ in the bit that is case in a letter.
  EXPECT_EQ(Name(""), Name());
  EXPECT_EQ(Name(std::string(300, 'x')), Name(std::string(300, 'X')));
}

TEST(Name, WorksPastAFullTableOnManyThreads) {
  const Name early("MadeEarly");
  std::vector<ClassAd> ads(3);
  {
    std::vector<std::jthread> threads;
    for (ClassAd& result : ads) {
      threads.emplace_back([&result] {
        std::string text;
        for (int i = 0; i < 20'000; ++i) text += 'n' + std::to_string(i) + " = \"" + std::to_string(i) + "\"\n";
        result = *decode(text);
      });
    }
  }
  EXPECT_EQ(ads[0].size(), 20'000U);
  EXPECT_TRUE(ads[0] == ads[1] && ads[1] == ads[2]);
  EXPECT_EQ(ads[0].get_string("N19999"), "19999");
  EXPECT_EQ(early, Name("MADEEARLY"));
}

TEST(ClassAd, SetsAndChains) {
  auto cluster = std::make_shared<const ClassAd>(ad("[Size = 1; Twice = Size * 2]"));
  ClassAd job;
  job.chain_to(cluster);
  job.set("Size", 20U);
  job.set("SIZE", std::int64_t{21});
  job.set("Note", "text");
  job.set("Done", false);
  EXPECT_EQ(job.size(), 3U);
  EXPECT_EQ(job.get_int("twice"), 42);
  EXPECT_EQ(job.get_int("Note"), std::nullopt);
  EXPECT_EQ(to_string(job), R"([ Done = false; Note = "text"; Size = 21; Twice = Size * 2 ])");
  EXPECT_NE(job, job.flattened());
  EXPECT_EQ(decode(encode(job))->size(), 3U);

  EXPECT_TRUE(job.erase("size"));
  EXPECT_FALSE(job.erase("size"));
  job.update(ad("[done = true; New = 0.1]"));
  EXPECT_EQ(job.flattened(), ad(R"([Done = true; New = 0.1; Note = "text"; Size = 1; Twice = Size * 2])"));
}

TEST(Expr, BuildersAddTheParenthesesNeeded) {
  EXPECT_EQ(to_string(Expr::binary(Op::logical_and, must_parse("a || b"), must_parse("c ? d : e"))),
            "(a || b) && (c ? d : e)");
  EXPECT_EQ(Expr::binary(Op::subtract, must_parse("a - b"), must_parse("c - d")), must_parse("a - b - (c - d)"));
  EXPECT_EQ(conjuncts(must_parse("((a && (b || c)) && (d))")),
            (std::vector{must_parse("a"), must_parse("b || c"), must_parse("d")}));
}

TEST(Parse, PrintsWhatItRead) {
  const TextCase cases[] = {
      {"((a))+-b*.5e1", "((a)) + -b * 5.0"},
      {"x IS 1 // why\n&& /* not */ f( 1 , {} )", "x =?= 1 && f(1,{  })"},
      {R"("a\tb" "\101\q" "é")", R"("a\tbAq\303\251")"},
      {"[;b=1;;'odd one'=.x;B=2;]", "[ b = 2; 'odd one' = .x ]"},
      {"'plain' + 'true'", "plain + 'true'"},
      {"a + b ? : c", "(a + b) ?: c"},
      {"-9223372036854775808", "-9223372036854775808"},
      {"1e999", R"(real("INF"))"},
  };
  for (const TextCase& c : cases) EXPECT_EQ(shown(parse_expr(c.text)), c.want);
}

TEST(Parse, OldSyntaxEscapesOnlyQuotes) {
  const TextCase cases[] = {
      {R"("C:\new\")", R"(C:\new\)"}, {R"("say \"hi\"")", R"(say "hi")"}, {R"("a\\b")", R"(a\\b)"}};
  for (const TextCase& c : cases) {
    EXPECT_EQ(*parse_expr(c.text, Syntax::old), Expr::of(c.want));
    EXPECT_EQ(*parse_expr("/* by the grammar */" + c.text, Syntax::old), Expr::of(c.want));
    EXPECT_EQ(to_old_string(Expr::of(c.want)), c.text);
  }
}

TEST(Parse, ErrorsNameThePlaceAndCause) {
  const TextCase cases[] = {
      {" ", "line 1, column 1: the expression is empty"},
      {"a &&", R"(line 1, column 5: expected a value after "&&")"},
      {"a &&\r\n  * b", R"(line 2, column 3: unexpected "*" after "&&")"},
      {R"(OpSys = "LINUX")", R"(line 1, column 7: unexpected "=" after "OpSys"; to compare, write ==)"},
      {"a AND b", R"(line 1, column 3: unexpected "AND" after "a"; write &&)"},
      {"f((1), {2}", R"-(line 1, column 2: this "(" has no matching ")")-"},
      {"a ? b", R"(line 1, column 3: this "?" has no matching ":")"},
      {"x > 4GB",
       R"(line 1, column 5: "4GB" is not a number; write one such as 17, 0.5 or 2e3, with no unit or leading zero)"},
      {"9223372036854775808",
       R"(line 1, column 1: "9223372036854775808" is too large for an integer; add .0 to make it a real)"},
      {R"(x == "é)", R"(line 1, column 6: this quote is never closed; end it with ")"},
      {"1 /* so", "line 1, column 3: this comment is never closed; end it with */"},
      {"x == “a”", "line 1, column 6: unexpected character outside ASCII; put text between plain double quotes"},
      {R"("\0")", "line 1, column 1: text can't hold a NUL character"},
      {R"(relTime("soon"))",
       R"(line 1, column 1: this is not a time; write absTime("2024-05-17T09:30:00Z") or relTime("1+02:30:00"))"},
  };
  for (const TextCase& c : cases) EXPECT_EQ(shown(parse_expr(c.text)), c.want);
  EXPECT_EQ(shown(parse_ad("{1}")), "line 1, column 1: expected an ad, such as [ a = 1; b = 2 ]");
  EXPECT_TRUE(is_valid_name("_a1"));
  for (const char* name : {"", "1a", "a-b", "TRUE", "isnt"}) EXPECT_FALSE(is_valid_name(name)) << name;
}

TEST(Bounds, LongChainsAreOrdinary) {
  std::string text = "false";
  for (int i = 0; i < 5000; ++i) text += " || TARGET.Machine == \"ws" + std::to_string(i) + '"';
  const ClassAd machine = ad(R"([Machine = "ws4999"])");
  ClassAd job;
  job.set("Requirements", *parse_expr(text));
  EXPECT_EQ(job.get_bool("Requirements", &machine), true);
  EXPECT_TRUE(*decode(encode(job)) == job);
  EXPECT_TRUE(*parse_expr("/* by the grammar */" + text) == *job.find("Requirements"));
}

TEST(Bounds, DeepTextIsRefused) {
  const struct {
    const char* before;
    const char* after;
  } shapes[] = {{"(", ")"}, {"!", ""}, {"{", "}"}, {"[a=", "]"}, {"f(", ")"}, {"a?b:", ""}, {"", ".a"}, {"", "[0]"}};
  for (const auto& shape : shapes) {
    const auto nested = [&](std::size_t depth) {
      return parse_expr(repeated(shape.before, depth - 1) + "x" + repeated(shape.after, depth - 1));
    };
    EXPECT_TRUE(nested(kMaxDepth)) << shape.before << shape.after;
    for (const std::size_t depth : {kMaxDepth + 1, 5000}) {
      EXPECT_THAT(nested(depth).error().message, ::testing::HasSubstr("nested more than 400 levels")) << shape.before;
    }
  }
  EXPECT_FALSE(parse_expr("1" + repeated("+1-1", 5000)));
  EXPECT_FALSE(parse_ads(repeated(R"({"a":[)", 5000)));
}

TEST(Bounds, LargeTextIsRefused) {
  EXPECT_EQ(parse_expr(std::string(kMaxExpressionBytes + 1, 'a')).error().message,
            "the expression is longer than 4 MiB");
  EXPECT_EQ(parse_expr("1" + repeated("+1", kMaxExpressionTokens / 2)).error().message,
            "the expression has more than 200000 names, values and operators");
}

TEST(ParseAds, ReadsEveryForm) {
  const std::string two = R"([ A = 1; B = "x\\y" ][ C = { a + 1,undefined } ])";
  const TextCase cases[] = {
      {"\xef\xbb\xbf# two ads\r\nA = 1\r\n\tB=\"x\\y\"\r\n\r\n\r\nC = {a + 1, undefined}", two},
      {"A = 1\nB = \"x\\y\"\n*** Offset = 0\nC = {a + 1, undefined}\n", two},
      {"[A = 1; /* ] */ B = \"x\\\\y\"]\r\n// ]\n[C = {a + 1, undefined}]", two},
      {R"({ [A = 1; B = "x\\y"], [C = {a + 1, undefined}] })", two},
      {R"([{"A": 1, "B": "x\\y"}, {"C": ["\/Expr(a + 1)\/", null]}])", two},
      {"{\"A\": 1, \"B\": \"x\\\\y\"}\n{\"C\": [\"/Expr(a + 1)/\", null]}\n", two},
      {"", ""},
      {"[\n]\n", ""},
      {"A = 1\n  B = 2 +\n", R"(line 2, column 10: expected a value after "+")"},
      {"A = 1\nB 2\n", R"(line 2, column 3: expected "=" after the attribute's name)"},
      {"[A = 1]\n [B = ]", R"(line 2, column 7: unexpected "]" after "=")"},
      {"[A = 1] B", R"(line 1, column 9: expected "[" to start an ad)"},
      {"[{\"A\": 1},\n 2]", "line 2, column 3: expected a JSON object, one for each ad"},
      {"{\"A\": 1,\n}", "line 2, column 1: not valid JSON: unexpected '}'; expected string literal"},
  };
  for (const TextCase& c : cases) EXPECT_EQ(shown(parse_ads(c.text)), c.want) << c.text;
}

TEST(Print, Forms) {
  const ClassAd job = ad(R"([b = "é <\"\n"; A = x < 1e20; c = {true, 0.5}; D = undefined; e = "\377"])");
  EXPECT_EQ(to_long(job), "A = x < 1E+20\nb = \"é <\\\"\\n\"\nc = { true,0.5 }\nD = undefined\ne = \"\377\"\n");
  EXPECT_EQ(to_json(job), R"-({
  "A": "\/Expr(x < 1e+20)\/",
  "b": "é <\"\n",
  "c": [
    true,
    0.5
  ],
  "D": null,
  "e": "\/Expr(\"\\377\")\/"
})-");
  EXPECT_EQ(to_xml(job), R"(<c>
    <a n="A"><e>x &lt; 1e+20</e></a>
    <a n="b"><s>é &lt;"
</s></a>
    <a n="c"><l><b v="t"/><r>0.5</r></l></a>
    <a n="D"><un/></a>
    <a n="e"><e>"\377"</e></a>
</c>
)");
}

TEST(Codec, SharesEqualExpressionsAndRefusesDamage) {
  const ClassAd first = *decode("Requirements = Memory > 4\n");
  const ClassAd second = *decode("Start = Memory > 4\n");
  EXPECT_EQ(first.find("Requirements")->identity(), second.find("Start")->identity());
  EXPECT_EQ(shown(decode("A = 1\nB = (2\n")), R"-(line 2, column 5: this "(" has no matching ")")-");
  EXPECT_EQ(shown(decode("= 1\n")), "line 1, column 1: expected a line of the form Name = value");
  EXPECT_EQ(decode(R"(A = "text")")->find("A")->identity(), decode(R"(B = "text")")->find("B")->identity());
  for (const char* bad : {"017", "5.", ".", "1.2.3", "9223372036854775808", "\"", "\"a\"b\"", "\"a\\\"", ""}) {
    EXPECT_FALSE(decode(std::string("A = ") + bad)) << bad;
  }
}

TEST(Codec, KeepsWhatOnlyAProgramCanBuild) {
  ClassAd odd;
  odd.set("new\nline = 'x'", std::string_view("a\0b", 3));
  odd.set("true", Expr::call("absTime", {Expr::of("soon")}));
  odd.set("Wrapped", Expr::binary(Op::logical_and, *parse_expr(repeated("!", kMaxDepth - 1) + "a"), Expr::of(true)));
  EXPECT_TRUE(*decode(encode(odd)) == odd);
}

Captured classad_eval(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), test::bin_dir() + "/classad_eval");
  return test::must(capture({.argv = std::move(arguments)}, std::chrono::minutes(1)));
}

TEST(ClassAdEval, ActsFromLeftToRight) {
  const test::TempDir dir;
  const std::string machine = dir.write("a machine.ad", "Memory = 8\r\n");
  EXPECT_EQ(
      classad_eval({"a = 1; b = a + 1", "b", "-quiet", "[a = 5]", "-b", "-target-file", machine, "Memory * b"}).out,
      "[ a = 1; b = a + 1 ]\n2\n-6\n48\n");
  EXPECT_THAT(classad_eval({"--help"}).out, ::testing::StartsWith("Usage: classad_eval"));
}

TEST(ClassAdEval, ExplainsWhatItRefuses) {
  const test::TempDir dir;
  const struct {
    std::vector<std::string> arguments;
    const char* want;
  } cases[] = {
      {{"1 +"}, R"(in '1 +', line 1, column 4: expected a value after "+")"},
      {{"a = 2K"}, R"(column 5: "2K" is not a number)"},
      {{"a = 1 +"}, R"(column 8: expected a value after "+")"},
      {{"--loud"}, "unknown option --loud"},
      {{"-my-file"}, "-my-file needs the name of a file"},
      {{"-my-file", dir / "absent"}, "absent"},
      {{"-my-file", dir.write("two", "[a = 1][a = 2]")}, "holds 2 ads"},
  };
  for (const auto& c : cases) {
    const Captured result = classad_eval(c.arguments);
    EXPECT_EQ(result.exit.shell_status(), 1) << c.want;
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, ::testing::HasSubstr(c.want));
  }
}

}  // namespace
}  // namespace gleaner::classad
