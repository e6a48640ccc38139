#include "config/config.h"

#include <fmt/core.h>

#include <cstdlib>
#include <set>

#include "base/clock.h"
#include "base/files.h"
#include "classad/parse.h"
#include "config/knobs.h"
#include "config/templates.h"
#include "tests/support/testing.h"

namespace gleaner::config {
namespace {

using test::must;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    ::setenv(name, value.c_str(), 1);
  }
  ~Variable() { old_ ? ::setenv(name_, old_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

template <class T>
std::string failure(const Result<T>& result) {
  return result ? "no failure" : render(result.error());
}

std::vector<std::string> warnings_of(std::string_view text) {
  std::vector<std::string> rendered;
  for (const Diagnostic& warning : must(Config::from_text(text)).warnings()) rendered.push_back(render(warning));
  return rendered;
}

TEST(Config, EvaluatesTypedValues) {
  const Config config =
      must(Config::from_text("N = 15 * $(MINUTE)\nB = $(N) > 5\nY = yes\nP = 5m\nL = a, b  c,\n"
                             "BAD = 4 # cores\nE = a &&\nNEG = -1"));
  EXPECT_EQ(must(config.integer("n")), 900);
  EXPECT_EQ(must(config.seconds("N")), 900s);
  EXPECT_EQ(must(config.seconds("P")), 300s);
  EXPECT_TRUE(must(config.boolean("B")));
  EXPECT_TRUE(must(config.boolean("Y")));
  EXPECT_THAT(config.list("L"), ElementsAre("a", "b", "c"));
  EXPECT_EQ(must(config.expression("B")), classad::must_parse("15 * 60 > 5"));
  EXPECT_EQ(must(config.expression("ABSENT")), classad::Expr());
  EXPECT_EQ(config.find("ABSENT"), std::nullopt);
  EXPECT_THAT(failure(config.integer("BAD")), AllOf(HasSubstr("condor_config:6:"), HasSubstr("move the comment")));
  EXPECT_THAT(failure(config.expression("E")), HasSubstr("condor_config:7:"));
  EXPECT_THAT(failure(config.seconds("NEG")), HasSubstr("negative"));
  EXPECT_THAT(failure(config.boolean("ABSENT")), HasSubstr("ABSENT is not set"));
}

TEST(Config, AFaultyKnobIsRefusedAndAnyOtherMacroOnlyWarnedOf) {
  EXPECT_THAT(failure(Config::from_text("A = $(B)\nB = $(A)\nSTART = $(A)")), HasSubstr("in terms of itself"));
  EXPECT_THAT(warnings_of("A = $INT(B)\nC = $(A)"), ElementsAre(HasSubstr("condor_config:1:")));
}

TEST(Config, TheMostSpecificNameWins) {
  const std::string_view text = "WS2.K = $(K) two\nK = all\nSTARTD.K = $(K) startd\nUSE = <$(K)>\nWS2.ONLY = 1";
  EXPECT_EQ(must(Config::from_text(text)).text("USE"), "<all>");
  EXPECT_EQ(must(Config::from_text(text, {"startd", "ws1"})).text("USE"), "<all startd>");
  const Config ws2 = must(Config::from_text(text, {"STARTD", "ws2"}));
  EXPECT_EQ(ws2.text("K"), "two");
  EXPECT_THAT(ws2.names(), AllOf(testing::Contains("ONLY"), testing::Contains("K").Times(1), testing::Contains("LOG")));
}

TEST(Config, DefaultsFollowWhatIsSet) {
  const Config config = must(Config::from_text("NETWORK_HOSTNAME = n1\nDEFAULT_DOMAIN_NAME = lab\nLOCAL_DIR = /p"));
  EXPECT_EQ(config.text("SUBMIT_ADDRESS"), "n1.lab:9618");
  EXPECT_EQ(config.text("HOSTNAME"), "n1");
  EXPECT_EQ(config.text("SPOOL"), "/p/spool");
  EXPECT_GE(must(config.integer("NUM_CPUS")), 1);
  EXPECT_GE(must(config.integer("MEMORY")), 64);
  EXPECT_THAT(must(Config::from_text("NETWORK_HOSTNAME = $(HOSTNAME).lab")).text("FULL_HOSTNAME"),
              testing::EndsWith(".lab"));
}

TEST(Load, ReadsEverySourceInOrder) {
  const test::TempDir dir;
  const auto adds = [&](const std::string& name, const std::string& more = "") {
    return dir.write(name, fmt::format("T = $(T) {}\n{}", name_of(name), more));
  };
  const std::string main = adds("main",
                                "LOCAL_CONFIG_FILE = $(CONFIG_ROOT)/my local\n"
                                "LOCAL_CONFIG_DIR = $(CONFIG_ROOT)/absent $(CONFIG_ROOT)/d\n"
                                "include : beside\ninclude ifexist : absent\n"
                                "include command into $(CONFIG_ROOT)/cache : echo 'T = $(DOLLAR)(T) command'\n");
  for (const char* name : {"beside", "d/9", "d/10", "d/9~", "d/.hidden", "d/9.dpkg-old", "d/sub/x", "chained"})
    adds(name);
  adds("my local", "LOCAL_CONFIG_FILE = $(CONFIG_ROOT)/chained");
  const Variable where("CONDOR_CONFIG", main), last("_condor_t", "$(T) env");
  EXPECT_EQ(must(load()).text("T"), "main beside command 10 9 my local chained env");
  EXPECT_EQ(dir.read("cache"), "T = $(T) command\n");
  dir.write("cache", "T = cached");
  EXPECT_EQ(must(load()).text("T"), "cached 10 9 my local chained env");
}

TEST(Load, NamesTheLineThatAskedForWhatIsMissing) {
  const test::TempDir dir;
  const auto problem = [&](std::string_view text) { return failure(load_file(dir.write("main", text))); };
  EXPECT_THAT(problem("\nLOCAL_CONFIG_FILE = /absent"), AllOf(HasSubstr("main:2:"), HasSubstr("/absent")));
  EXPECT_EQ(problem("LOCAL_CONFIG_FILE = /absent\nREQUIRE_LOCAL_CONFIG_FILE = no"), "no failure");
  EXPECT_THAT(problem("include : /absent"), AllOf(HasSubstr("main:1:"), HasSubstr("ifexist")));
  EXPECT_THAT(problem("include : main"), HasSubstr("includes itself"));
  EXPECT_THAT(problem("include command : sh -c 'echo why >&2; exit 3'"), HasSubstr("status 3: why"));
  EXPECT_THAT(problem("LOCAL_CONFIG_DIR = $(CONFIG_ROOT)\nLOCAL_CONFIG_DIR_EXCLUDE_REGEXP = ("), HasSubstr("main:2:"));
  const Variable where("CONDOR_CONFIG", dir / "absent");
  EXPECT_THAT(failure(load()), HasSubstr("CONDOR_CONFIG"));
}

TEST(Load, FindsThePersonalPool) {
  const test::TempDir dir;
  const Variable unset("CONDOR_CONFIG", ""), state("XDG_STATE_HOME", dir.path());
  dir.write("gleaner/pool/condor_config", "X = personal");
  EXPECT_EQ(must(load()).text("X"), "personal");
  const Variable relative("XDG_STATE_HOME", "state"), home("HOME", "/home/ada");
  EXPECT_EQ(personal_pool_dir(), "/home/ada/.local/state/gleaner/pool");
}

TEST(Warnings, NameWhatDoesNothing) {
  EXPECT_THAT(warnings_of("NUM_CPU = 2"), ElementsAre(HasSubstr("did you mean NUM_CPUS?")));
  EXPECT_THAT(warnings_of("WS2.STRAT = False"), ElementsAre(HasSubstr("did you mean START?")));
  EXPECT_THAT(warnings_of("OwnerAway = 1\nSTART = $(OwnrAway)"), ElementsAre(HasSubstr("$(OwnerAway)?")));
  EXPECT_THAT(warnings_of("\nALLOW_WRITE = *"), ElementsAre(HasSubstr(":2: error: ALLOW_WRITE has no effect")));
  EXPECT_THAT(warnings_of("\nuse SECURITY : Strong"), ElementsAre(HasSubstr("condor_config:2:")));
  EXPECT_THAT(
      warnings_of(
          "use POLICY : Workstation\nNEGOTIATOR_INTERVAL = 2\nRoom = 1\nRack = 2\nSTARTD_ATTRS = Rack\nJOB_CAP = 2\n"
          "START = $(JOB_CAP) > 1\nSTARTD_CRON_A_ARGS = x"),
      IsEmpty());
}

TEST(Warnings, NameAKnobForAGroupThatIsNotThere) {
  const std::string groups = "GROUP_NAMES = physics, physics.theory\n";
  EXPECT_THAT(warnings_of(groups + "GROUP_MEMBERS_phyiscs = ann"), ElementsAre(HasSubstr("did you mean physics?")));
  EXPECT_THAT(warnings_of(groups + "GROUP_QUOTA_art = 2"), ElementsAre(HasSubstr("not in GROUP_NAMES")));
  EXPECT_THAT(warnings_of(groups + "GROUP_QUOTA_DYNAMIC_Physics.theory = 0.5\nGROUP_ACCEPT_SURPLUS = True"), IsEmpty());
  EXPECT_THAT(warnings_of(groups + "MAX_JOBS_PER_GROUP_art = 2"), ElementsAre(HasSubstr("not in GROUP_NAMES")));
  EXPECT_THAT(warnings_of(groups + "GROUP_QUOTA_ROUND_ROBIN_RATE = 2"), ElementsAre(HasSubstr("has no effect")));
  EXPECT_THAT(warnings_of(groups + "GROUP_QUOTA_art ="), IsEmpty());
  EXPECT_THAT(warnings_of("GROUP_MEMBERS_physics = ann"), IsEmpty());
}

// What the startd would do, going by HTCondor's rules.
std::string verdict(const std::string& settings, std::string_view machine) {
  const Config config = must(Config::from_text("use POLICY : Workstation\n" + settings));
  const classad::ClassAd ad = *classad::parse_ad(fmt::format("[EnteredCurrentActivity = 0; {}]", machine));
  const auto holds = [&](std::string_view knob) { return classad::holds(must(config.expression(knob)), ad); };
  const classad::FixedTime now(ad.get_int("Elapsed").value_or(0));
  const std::string activity = ad.get_string("Activity").value_or("Idle");
  if (activity == "Idle") return holds("IS_OWNER") ? "owner" : holds("START") ? "start" : "refuse";
  if (activity == "Suspended") return holds("PREEMPT") ? "evict" : holds("CONTINUE") ? "thaw" : "stay";
  if (holds("WANT_SUSPEND")) return holds("SUSPEND") ? "freeze" : "stay";
  return holds("PREEMPT") ? "evict" : "stay";
}

TEST(Templates, TheWorkstationPolicyYieldsToItsOwner) {
  const struct {
    std::string settings;
    std::string_view machine, want;
  } cases[] = {
      {"", "KeyboardIdle = 900", "start"},
      {"", "KeyboardIdle = 899", "owner"},
      {"", "KeyboardIdle = 900; OnBattery = true", "owner"},
      {"", "Elapsed = 0", "refuse"},
      {"", R"(Activity = "Busy"; KeyboardIdle = 900; Elapsed = 9999)", "stay"},
      {"", R"(Activity = "Busy"; KeyboardIdle = 0)", "freeze"},
      {"", R"(Activity = "Busy")", "freeze"},
      {"", R"(Activity = "Busy"; KeyboardIdle = 900; OnBattery = true)", "freeze"},
      {"", R"(Activity = "Suspended"; KeyboardIdle = 299; Elapsed = 599)", "stay"},
      {"", R"(Activity = "Suspended"; KeyboardIdle = 300; Elapsed = 300)", "thaw"},
      {"", R"(Activity = "Suspended"; KeyboardIdle = 5; Elapsed = 600)", "evict"},
      {"StartIdleTime = 2 + 3", R"(Activity = "Busy"; KeyboardIdle = 5)", "stay"},
      {"MaxSuspendTime = 0", R"(Activity = "Suspended"; KeyboardIdle = 0)", "evict"},
      {"START = True", "KeyboardIdle = 0", "start"},
      {"START = False", "KeyboardIdle = 900", "refuse"},
      {"PREEMPT = Back", R"(Activity = "Busy"; KeyboardIdle = 900; Back = true)", "evict"},
      {"SUSPEND = Back", R"(Activity = "Busy"; KeyboardIdle = 900; Back = true)", "freeze"},
      {"SUSPEND = Back", R"(Activity = "Suspended"; KeyboardIdle = 900; Back = true)", "stay"},
      {"use POLICY : Always_Run_Jobs", R"(Activity = "Busy"; KeyboardIdle = 0)", "stay"},
      {"use POLICY : Limit_Job_Runtimes(60)", R"(Activity = "Busy"; JobStart = 0; Elapsed = 61)", "evict"},
      {"use POLICY : Limit_Job_Runtimes", R"(Activity = "Busy"; JobStart = 0; Elapsed = 61)", "freeze"},
  };
  for (const auto& [settings, machine, want] : cases)
    EXPECT_EQ(verdict(settings, machine), want) << settings << machine;
}

TEST(Templates, TakeArguments) {
  const Config config = must(Config::from_text(
      "use role:Submit Execute\nuse FEATURE : StartdCronPeriodic(T, 5m, $(P), a,b), PartitionableSlot(2)\nP = /bin/t"));
  EXPECT_EQ(config.text("DAEMON_LIST"), "MASTER SCHEDD STARTD");
  EXPECT_EQ(config.text("STARTD_CRON_JOBLIST"), "T");
  EXPECT_EQ(config.text("STARTD_CRON_T_MODE"), "Periodic");
  EXPECT_EQ(config.text("STARTD_CRON_T_EXECUTABLE"), "/bin/t");
  EXPECT_EQ(config.text("STARTD_CRON_T_ARGS"), "a, b");
  EXPECT_EQ(config.text("SLOT_TYPE_2"), "100%");
}

TEST(Templates, EveryOneLoadsAndLeavesAPolicyThatParses) {
  for (const Template& each : templates()) {
    const std::string arguments = each.parameters.empty() || each.parameters.starts_with('[') ? "" : "A, 1, b";
    const Result<Config> config =
        Config::from_text(fmt::format("A = True\nuse {} : {}({})", each.category, each.name, arguments));
    ASSERT_OK(config) << each.name;
    for (const char* knob : {"START", "IS_OWNER", "WANT_SUSPEND", "CONTINUE", "PREEMPT", "WANT_HOLD_REASON"}) {
      EXPECT_OK(config->expression(knob)) << each.name;
    }
  }
}

TEST(Knobs, AreListedOnceAndExpand) {
  std::set<std::string_view, CaseLess> seen;
  for (const Knob& knob : knobs()) {
    EXPECT_TRUE(seen.insert(knob.name).second) << knob.name;
    EXPECT_OK(Config().macros().value(knob.name));
  }
}

std::string cell(std::string_view text, bool code) {
  std::string out;
  for (const char c : text) out += c == '|' ? "\\|" : std::string(1, c);
  return code && !out.empty() ? "`" + out + "`" : out;
}

void replace_between(std::string& page, std::string_view opening, std::string_view closing, const std::string& table) {
  const std::size_t start = page.find('\n', page.find(opening)) + 1;
  page.replace(start, page.find(closing) - start, "\n" + table + "\n");
}

TEST(Knobs, TheManualIsInStep) {
  std::string knob_table = "| Knob | Default | Meaning |\n|---|---|---|\n";
  for (const Knob& knob : knobs()) {
    knob_table +=
        fmt::format("| `{}` | {} | {} |\n", knob.name, cell(knob.default_value, true), cell(knob.meaning, false));
  }
  std::string template_table = "| `use` | What it does |\n|---|---|\n";
  for (const Template& each : templates()) {
    const std::string parameters = each.parameters.empty() ? "" : fmt::format("({})", each.parameters);
    template_table += fmt::format("| `{} : {}{}` | {} |\n", each.category, each.name, parameters, each.meaning);
  }
  const std::string path = test::source_dir() + "/docs/configuration.md";
  std::string page = must(read_file(path));
  replace_between(page, "<!-- Made from config/knobs.cpp", "<!-- End of the knobs", knob_table);
  replace_between(page, "<!-- Made from config/templates.cpp", "<!-- End of the templates", template_table);
  if (std::getenv("UPDATE_DOCS")) must(write_file(path, page));
  EXPECT_TRUE(must(read_file(path)) == page) << "run this test with UPDATE_DOCS=1 to rewrite " << path;
}

}  // namespace
}  // namespace gleaner::config
