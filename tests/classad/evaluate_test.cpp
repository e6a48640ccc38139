#include <initializer_list>
#include <string>

#include "classad/bounds.h"
#include "classad/match.h"
#include "classad/parse.h"
#include "tests/classad/ads.h"
#include "tests/support/testing.h"

namespace gleaner::classad {
namespace {

struct Case {
  const char* expr;
  const char* want;
};

void expect_values(std::initializer_list<Case> cases, const ClassAd& my = {}, const ClassAd* target = nullptr) {
  for (const Case& c : cases) EXPECT_EQ(to_string(evaluate(must_parse(c.expr), my, target)), c.want) << c.expr;
}

// a0 is `first`, and each of a1, a2... is `step` with every @ standing for the one before.
ClassAd ladder(std::string_view first, std::string_view step, int rungs) {
  ClassAd result;
  result.set("a0", must_parse(first));
  for (int i = 1; i <= rungs; ++i) {
    std::string text;
    for (const char c : step) text += c == '@' ? 'a' + std::to_string(i - 1) : std::string(1, c);
    result.set('a' + std::to_string(i), must_parse(text));
  }
  return result;
}

TEST(Evaluate, Operators) {
  expect_values({
      {"3 + 4 * 5 - 6 / 4 % 3", "22"},
      {"-23 / 4", "-5"},
      {"23 / 4.0", "5.75"},
      {"true + true + 0.5", "2.5"},
      {"11.0 % 4", "error"},
      {"3 / 0", "error"},
      {"3.0 / 0", "error"},
      {"-3.0 / 0", R"(real("-INF"))"},
      {"9223372036854775807 + 1", "-9223372036854775808"},
      {"-9223372036854775808 % -1", "0"},
      {"-(-9223372036854775808)", "-9223372036854775808"},
      {"5 | 3 ^ 9 & 8", "15"},
      {"-32 >> 2", "-8"},
      {"-2 >>> 62", "3"},
      {"1 << 65", "2"},
      {"-true", "error"},
      {R"("Linux" == "LINUX")", "true"},
      {R"("Linux" =?= "LINUX")", "false"},
      {R"("7" == 7)", "error"},
      {"7 == 7.0", "true"},
      {"7 is 7.0", "false"},
      {"{7} is {7}", "error"},
      {"nothing < 3", "undefined"},
      {"nothing =!= undefined", "false"},
      {"nothing && false", "false"},
      {"nothing || false", "undefined"},
      {"false && error", "false"},
      {"error || true", "error"},
      {"nothing ? 1 : 2", "undefined"},
      {"0.0 ? 1 : 2", "2"},
      {"3 ?: 10 + 1", "4"},
      {"3 ? : 10 + 1", "3"},
      {"nothing ?: none ?: -2", "-2"},
      {"{5, 1 / 0, 2 + 2}[2]", "4"},
      {"{5}[1]", "error"},
      {"{[n = 1 + 1], [m = 1]}.n", "{ 2,undefined }"},
      {"absTime(100, 0) - absTime(40, 3600)", R"(relTime("01:00"))"},
      {"absTime(0, 3600) + relTime(30) * 3", R"(absTime("1970-01-01T01:01:30+01:00"))"},
      {"relTime(1) / 0", "error"},
  });
}

TEST(Evaluate, FunctionsOnNumbersAndLists) {
  expect_values({
      {R"(int("12 cores"))", "12"},
      {R"(int("9007199254740995"))", "9007199254740995"},
      {"int(1e300)", "9223372036854775807"},
      {R"(int(real("NaN")))", "error"},
      {R"({bool("FALSE"), bool("no"), bool(3)})", "{ false,undefined,true }"},
      {"{floor(-1.5), ceiling(-1.5), round(4.5), round(5.5), floor(nothing)}", "{ -2,-1,4,6,error }"},
      {"{pow(-3, 3), pow(4, -1), pow(9, 0.5)}", "{ -27,0.25,3.0 }"},
      {"{quantize(130, 64), quantize(1.1, 0.5), quantize(3, {2, 8}), quantize(17, {2, 8})}", "{ 192,1.5,8,24 }"},
      {"random(5) < 5 && random() < 1 && isError(random(0))", "true"},
      {"ifThenElse(1 > 2, 1 / 0, 8)", "8"},
      {"{isList({}), isClassAd([]), isString(1), isError(unheardOf(1)), isError(size())}",
       "{ true,true,false,true,true }"},
      {"{sum({1, nothing, 2}), avg({1, 2}), min({4, 2.5}), max({4, 2.5}), max({})}", "{ 3,1.5,2.5,4.0,undefined }"},
      {R"({member("B", {1, "b"}), identicalMember("B", {"b"})})", "{ true,false }"},
      {R"({anyCompare(">", {1, 9}, 5), allCompare(">", {1, 9}, 5)})", "{ true,false }"},
      {R"(eval("2 * " "21 /* by the grammar */"))", "42"},
      {R"(eval("2 *"))", "error"},
  });
}

TEST(Evaluate, FunctionsOnText) {
  expect_values({
      {R"(strcat("n", 2, true, 0.25, {1 + 1}))", R"("n2true2.500000000000000E-01{ 1 + 1 }")"},
      {R"(strcat("n", nothing))", "undefined"},
      {R"(join("/", {"usr", nothing, "bin"}))", R"("usr/bin")"},
      {R"({substr("gleaner", 1, 4), substr("gleaner", -2), substr("gleaner", 2, -9)})", R"({ "lean","er","" })"},
      {R"(substr("ab", -9223372036854775808, 9223372036854775807))", R"("ab")"},
      {R"({toUpper("a1"), strcmp("b", "B"), stricmp("b", "B"), size("é")})", R"({ "A1",1,0,2 })"},
      {R"(split(",,x,, y z,"))", R"({ "","x","","y","z" })"},
      {R"({splitUserName("kim"), splitSlotName("s1@a@b")})", R"({ { "kim","" },{ "s1","a@b" } })"},
      {R"({stringListSize("x, y,,z"), stringListSum("1;2.5", ";"), stringListMax("-3,-2")})", "{ 3,3.5,-2 }"},
      {R"({stringListMember("y", "x\ty"), stringListMember("Y", "x,y"), stringListIMember("Y", "x,y")})",
       "{ true,false,true }"},
      {R"({stringListSubsetMatch("z,x", "x,y,z"), stringListSubsetMatch("w", "x")})", "{ true,false }"},
      {R"({stringListsIntersect("x y", "y"), stringListsIntersect("x; y", "y", ";")})", "{ true,false }"},
      {R"({versionGT("1.10", "1.9"), version_in_range("2.1", "2.0", "2.0.9")})", "{ true,false }"},
      {R"({regexp("^WS\\d+$", "ws12", "i"), regexp("(", ""), regexp("(*UTF).", "\377")})", "{ true,error,error }"},
      {R"(regexpMember("^g", {"c", nothing}))", "undefined"},
      {R"(stringList_regexpMember("^y$", "x, y"))", "true"},
      {R"-(regexps("(\\w+)\\.(\\w+)", "see job.log", "\\2/\\1"))-", R"("log/job")"},
      {R"({replace("l", "hello", "L"), replaceAll("l", "hello", "L"), replaceAll("x*", "ab", "-")})",
       R"({ "heLlo","heLLo","-a-b-" })"},
      {R"(mergeEnvironment(envV1ToV2("X=a b;Y=1"), "Y='o''k'"))", R"("X=a' 'b Y=o''''k")"},
      {R"({userHome("no such user", "/none"), userMap("m", "u", "a", "b")})", R"({ "/none","b" })"},
  });
}

TEST(Evaluate, FunctionsOnTimes) {
  const FixedTime now(1'000'000'000);
  expect_values({
      {"{time(), CurrentTime, int(absTime())}", "{ 1000000000,1000000000,1000000000 }"},
      {R"(int(absTime("2001-09-09T03:46:40+02:00")))", "1000000000"},
      {R"(formatTime(absTime(time(), 0), "%F %T"))", R"("2001-09-09 01:46:40")"},
      {R"(formatTime(splitTime(absTime(time(), -3600)), "%H"))", R"("00")"},
      {"{getYear(absTime(time(), 0)), getDayOfWeek(absTime(time(), 0))}", "{ 2001,0 }"},
      {R"({int(relTime("2+00:01:05")), int(relTime("1h 5s")), int(relTime("-3:00"))})", "{ 172865,3605,-180 }"},
      {"{interval(7), interval(3661), interval(-90000)}", R"({ "7","1:01:01","-1+01:00:00" })"},
      {"splitTime(relTime(-65))", R"([ Days = 0; Hours = 0; Minutes = -1; Seconds = 5.0; Type = "RelativeTime" ])"},
      {"{absTime(1e30), relTime(1e30), formatTime(9223372036854775807)}", "{ error,error,error }"},
  });
  {
    const FixedTime inner(5);
    EXPECT_EQ(current_time(), 5);
  }
  EXPECT_EQ(current_time(), 1'000'000'000);
}

TEST(Evaluate, Scopes) {
  const ClassAd job =
      ad(R"([Size = 1; Need = 8; Target = "a user's own"; Box = [Size = 2; Up = parent.Size; Far = Cores];
                             Fits = Memory >= Need; Wish = TARGET.Disk > 1 && Color =?= "red"; Loop = TARGET.Loop])");
  const ClassAd machine = ad(R"([Size = 10; Cores = 4; Double = Size * 2; Theirs = TARGET.Size; Loop = TARGET.Loop;
                                 Sizes = {Size, TARGET.Size}; Cards = {A, B}; A = [Memory = 4]; B = [Memory = 16]])");
  expect_values(
      {
          {"{Size, MY.Size, TARGET.Size, other.Size, Cores, MY.Cores}", "{ 1,1,10,10,4,undefined }"},
          {"{Double, Theirs, TARGET.Sizes}", "{ 20,1,{ 10,1 } }"},
          {R"({Box.Size, Box.Up, Box.Far, Box.Need, Box["Need"], [x = .Size; Size = 3].x})",
           "{ 2,1,undefined,8,undefined,1 }"},
          {"Target", R"("a user's own")"},
          {"isError(Loop)", "error"},
          {"countMatches(Fits, TARGET.Cards)", "1"},
          {"evalInEachContext((Memory), Cards)", "{ 4,16 }"},
          {"evalInEachContext(Memory, Cards)", "undefined"},
          {"unparse(Wish)", R"("TARGET.Disk > 1 && Color is \"red\"")"},
          {R"({unresolved(Wish), unresolved(Wish, "^col")})", R"({ "Color,Disk",true })"},
      },
      job, &machine);
  expect_values({{"evalInEachContext(Memory, Cards)", "{ 4,16 }"}, {"TARGET.Size", "undefined"}}, machine);
}

TEST(Evaluate, ResultsOutliveTheirAd) {
  const Value value = ad(R"([n = 2; l = {n * 2, "s", [k = n], {relTime(n / 4.0)}}])").evaluate("l");
  const std::vector<Value> items = value.as_list().value();
  ASSERT_EQ(items.size(), 4U);
  EXPECT_EQ(items[0].as_int(), 4);
  EXPECT_EQ(items[1].as_string(), "s");
  EXPECT_EQ(*items[2].as_ad(), ad("[k = n]"));
  EXPECT_EQ(items[3].as_list(), std::vector{Value::of(RelativeTime{0.5})});
}

TEST(Bounds, BlowUpsEndInError) {
  const struct {
    const char* first;
    const char* step;
  } cases[] = {
      {"1", "@ + @"},
      {"1", "isError(@) || isError(@)"},
      {R"("text")", "strcat(@, @)"},
      {R"("aa")", R"(replaceAll("a", @, "aaaa"))"},
      {"{1}", "{@, @}"},

      {R"("\"")", "string(evalInEachContext((@), {[], []}))"},
      {"1", R"(eval("@ + @"))"},
  };
  for (const auto& c : cases) {
    EXPECT_FALSE(ladder(c.first, c.step, 4).evaluate("a4").is_error()) << c.step;
    EXPECT_TRUE(ladder(c.first, c.step, 60).evaluate("a60").is_error()) << c.step;
  }
}

TEST(Bounds, EndlessRecursionEndsInError) {
  for (const char* text : {"a", "-a", "{a}", "{a}.x", "[b = a].b", "sum({a})", R"(eval("a"))", "string(a)", "MY.a ?: 1",
                           "regexp(a, a)", "countMatches((a), {[]})", "join(a, a)", "formatTime([Seconds = a])"}) {
    ClassAd looped;
    looped.set("a", must_parse(text));
    EXPECT_TRUE(looped.evaluate("a").is_error()) << text;
    EXPECT_TRUE(evaluate(flatten(must_parse("a"), looped), looped).is_error()) << text;
  }
  EXPECT_EQ(ladder("0", "@ + 1", 500).get_int("a500"), 500);
  EXPECT_TRUE(ladder("0", "@", kMaxEvaluationDepth).evaluate('a' + std::to_string(kMaxEvaluationDepth)).is_error());
}

TEST(Bounds, PatternsAreCharged) {
  ClassAd my;
  my.set("Text", std::string(5000, 'a') + '!');
  std::string hosts = "^(ws0";
  for (int i = 1; i < 2000; ++i) hosts += "|ws" + std::to_string(i);
  my.set("Hosts", hosts + ")$");
  expect_values({{R"(regexp("^a+!$", Text))", "true"},
                 {R"(regexp("(a+)+$", Text))", "error"},
                 {R"(regexp(Hosts, "ws1999"))", "true"},
                 {R"(regexp(Hosts, "ws2000"))", "false"}},
                my);
}

TEST(Match, NeedsBothSides) {
  const ClassAd job = ad(R"([Owner = "kim"; Requirements = Memory >= 8; Rank = Memory / 2.0])");
  const ClassAd machine = ad(R"([Memory = 9; Requirements = Owner != "lee"; Rank = Owner == "kim"])");
  EXPECT_TRUE(matches(job, machine));
  EXPECT_FALSE(matches(job, ad("[Memory = 9]")));
  EXPECT_FALSE(matches(job, ad("[Requirements = true]")));
  EXPECT_EQ(rank(job, machine), 4.5);
  EXPECT_EQ(rank(machine, job), 1);
  EXPECT_EQ(rank(ad("[Rank = 0.0 / 0]"), job), 0);
  EXPECT_EQ(rank(ad(R"([Rank = "high"])"), job), 0);
}

std::string summary(References found) {
  std::string text;
  for (std::vector<Name>* names : {&found.mine, &found.target}) {
    std::sort(names->begin(), names->end(), [](const Name& a, const Name& b) { return Name::alphabetical(a, b) < 0; });
    for (const Name& name : *names) text += name.str() + ' ';
    text += '/';
  }
  return text + (found.reads_clock ? " clock" : "") + (found.dynamic ? " dynamic" : "");
}

TEST(Match, References) {
  const ClassAd my =
      ad("[A = B + TARGET.X; B = A + Y; Age = time() - Born; Born = 1; Fits = Mem > Born; Box = [v = 1]]");
  const Case cases[] = {
      {"A", "A B /X Y /"},
      {"MY.Absent + TARGET.A", "Absent /A /"},
      {"Age > 5", "Age Born // clock"},
      {"CurrentTime", "// clock"},
      {"formatTime(Born)", "Born //"},
      {"formatTime()", "// clock"},
      {R"(eval("A"))", "// dynamic"},
      {"TARGET[Y]", "/Y / dynamic"},
      {"Box.v + Box.Born", "Born Box //"},
      {"countMatches(MY.Fits, Cards)", "Born Fits /Born Cards Fits Mem /"},
  };
  for (const Case& c : cases) EXPECT_EQ(summary(references(must_parse(c.expr), my)), c.want) << c.expr;
  EXPECT_EQ(references(must_parse("a5000"), ladder("1", "@ + @", 5000)).mine.size(), 5001U);
}

TEST(Match, Flatten) {
  const ClassAd my = ad("[Need = max({2, Used}) * 512; Used = 4; Gpu = false; Either = A || B]");
  const Case cases[] = {
      {"(TARGET.Memory >= Need) && (Used > 1)", "(TARGET.Memory >= 2048)"},
      {"Gpu && HasGpu", "false"},
      {"HasGpu && Gpu && Other1", "HasGpu && false"},
      {"!Gpu && Count", "true && Count"},
      {"Either && C", "(A || B) && C"},
      {"ifThenElse(Gpu, A, MY.Absent ?: B)", "B"},
      {"time() > Used", "time() > 4"},
  };
  for (const Case& c : cases) EXPECT_EQ(to_string(flatten(must_parse(c.expr), my)), c.want) << c.expr;
  EXPECT_LT(to_string(flatten(must_parse("a60"), ladder("X", "@ + @", 60))).size(), kMaxExpressionBytes);
}

}  // namespace
}  // namespace gleaner::classad
