// What daemons read from a job's ad and write about it: arguments, $$(), schedules and events.
#include <cstdlib>
#include <ctime>

#include "classad/parse.h"
#include "job/arguments.h"
#include "job/event_reader.h"
#include "job/schedule.h"
#include "job/substitution.h"
#include "tests/support/testing.h"

namespace gleaner::job {
namespace {

using classad::ClassAd;
using test::must;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr UnixTime kWhen = 1'800'000'000;  // Friday 2027-01-15 08:00:00 UTC.

ClassAd ad(const std::string& attributes) { return *classad::parse_ad("[" + attributes + "]"); }

// Central European time, by a rule that needs no zone files.
class InZone : public ::testing::Test {
 protected:
  void SetUp() override {
    ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    ::tzset();
  }
  void TearDown() override {
    ::unsetenv("TZ");
    ::tzset();
  }
};
using Events = InZone;
using Schedule = InZone;

TEST(Arguments, EitherStyleIsRead) {
  EXPECT_THAT(must(arguments_of(ad(R"(Arguments = "a 'b c' '' 'it''s'"; Args = "old")"))),
              ElementsAre("a", "b c", "", "it's"));
  EXPECT_THAT(must(arguments_of(ad(R"(Arguments = ""; Args = " 'a  b' ")"))), ElementsAre("'a", "b'"));
  EXPECT_THAT(must(java_vm_arguments_of(ad(R"(JavaVMArgs = "-Xmx1g -ea")"))), ElementsAre("-Xmx1g", "-ea"));
  EXPECT_THAT(must(environment_of(ad(R"(Env = "A=1; B=x y;A=2")"))), ElementsAre("A=2", "B=x y"));
  EXPECT_THAT(must(arguments_of({})), ElementsAre());
  EXPECT_FALSE(arguments_of(ad("Arguments = 3")));
  EXPECT_FALSE(arguments_of(ad(R"(Arguments = "'open")")));
  EXPECT_FALSE(environment_of(ad(R"(Environment = "=x")")));
}

TEST(Substitution, TakesValuesFromTheSlot) {
  const ClassAd slot = ad(R"x(Name = "slot1@ws1"; Cpus = 4; Site = "north"; Sly = "$$(Cpus)")x");
  const std::pair<const char*, const char*> cases[] = {
      {R"x("$$(Site)-$$(cpus)")x", "north-4"},
      {R"x("$$(Rack:r:1) $$(Site:x)")x", "r:1 north"},
      {R"x("$$([TARGET.Cpus * (Factor + 1)])")x", "12"},
      {R"x(toUpper("$$(Site)"))x", "NORTH"},
      {R"x("$$(Sly)")x", "$$(Cpus)"},
      {R"x("$$(DOLLARDOLLAR)(Site) $$(a b) $$(open")x", "$$(Site) $$(a b) $$(open"},
  };
  for (const auto& [expression, want] : cases) {
    const ClassAd job = ad(std::string("Factor = 2; V = ") + expression);
    EXPECT_EQ(must(substitute(job, slot)).get_string("V"), want) << expression;
  }
  EXPECT_EQ(must(substitute(ad(R"x(V = "$$(Site)")x"), slot)),
            ad(R"(V = "north"; MATCH_Site = "north"; MATCH_EXP_V = "north")"));
  EXPECT_THAT(substitute(ad(R"x(V = "$$(Rack)")x"), slot).error().cause, HasSubstr("slot1@ws1 has no attribute Rack"));
  EXPECT_THAT(substitute(ad(R"x(V = "$$([Rack + 1])")x"), slot).error().cause, HasSubstr("undefined"));
}

TEST(Substitution, SeesTheClusterButNotWhatIsHiddenOrQuotedInAReason) {
  ClassAd job = ad(R"x(LastHoldReason = "cannot expand $$(Rack)")x");
  job.chain_to(std::make_shared<const ClassAd>(ad(R"x(Out = "$$(Name)")x")));
  EXPECT_TRUE(has_substitutions(job));
  job.set("Out", "plain");
  EXPECT_FALSE(has_substitutions(job));
}

TEST_F(Schedule, CronGivesTheNextAllowedMinute) {
  const std::pair<const char*, const char*> cases[] = {
      {R"(CronMinute = "*")", "2027-01-15 09:01"},
      {R"(CronMinute = "*/20")", "2027-01-15 09:20"},
      {R"(CronMinute = 0; CronHour = "1-3,9")", "2027-01-16 01:00"},
      {R"(CronMinute = "5"; CronDayOfWeek = "7")", "2027-01-17 00:05"},
      {R"(CronDayOfMonth = "20"; CronDayOfWeek = "1")", "2027-01-18 00:00"},
      {R"(CronMonth = "7"; CronHour = "12")", "2027-07-01 12:00"},
      {R"(CronMonth = "2"; CronDayOfMonth = "29")", "2028-02-29 00:00"},
  };
  for (const auto& [fields, want] : cases) {
    EXPECT_TRUE(is_cron_job(ad(fields)));
    EXPECT_THAT(note_event({}, must(next_cron_time(ad(fields), kWhen)), ""), HasSubstr(want)) << fields;
  }
  EXPECT_FALSE(is_cron_job(ad("CronHour = undefined")));
  for (const char* bad : {"60", "5-1", "*/0", "a", "", "-1"}) {
    EXPECT_FALSE(next_cron_time(ad(std::string("CronMinute = \"") + bad + "\""), kWhen)) << bad;
  }
}

TEST_F(Schedule, MemoryGrowsUntilTheListEnds) {
  EXPECT_EQ(next_request_memory(ad("RequestMemory = 200; RetryRequestMemory = {200, 400}")), 400);
  EXPECT_EQ(next_request_memory(ad("RequestMemory = 400; RetryRequestMemory = {200, 400}")), std::nullopt);
  EXPECT_EQ(next_request_memory(ad("RequestMemory = 1")), std::nullopt);
}

TEST_F(Events, TerminationHasTheLayoutThatScriptsParse) {
  const ClassAd job =
      ad("ExitBySignal = false; ExitCode = 3; CumulativeRemoteUserCpu = 90061.5; BytesRecvd = 99;"
         "RequestCpus = 1; CpusUsage = 0.25; CpusProvisioned = 1;"
         "RequestMemory = 100; MemoryUsage = 5; MemoryProvisioned = 128");
  EXPECT_EQ(terminated_event({12, 3}, kWhen, job, {61, 2, 10, 77, 63, 64}),
            "005 (012.003.000) 2027-01-15 09:00:00 Job terminated.\n"
            "\t(1) Normal termination (return value 3)\n"
            "\t\tUsr 0 00:01:01, Sys 0 00:00:02  -  Run Remote Usage\n"
            "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage\n"
            "\t\tUsr 1 01:01:01, Sys 0 00:00:02  -  Total Remote Usage\n"
            "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Total Local Usage\n"
            "\t10  -  Run Bytes Sent By Job\n"
            "\t77  -  Run Bytes Received By Job\n"
            "\t10  -  Total Bytes Sent By Job\n"
            "\t99  -  Total Bytes Received By Job\n"
            "\tPartitionable Resources :    Usage  Request Allocated \n"
            "\t   Cpus                 :     0.25        1         1 \n"
            "\t   Memory (MB)          :        5      100       128 \n"
            "\t   TimeExecute (s)      :       63                    \n"
            "\t   TimeSlotBusy (s)     :       64                    \n"
            "\n"
            "\tJob terminated of its own accord at 2027-01-15T08:00:00Z with exit-code 3.\n"
            "...\n");
}

TEST_F(Events, EachReadsBackAsOneEventWhateverItsText) {
  const JobId id{1234, 5};
  const std::string sly = "x\n...\n005 (001.000.000) 2027-01-15 09:00:00 Job terminated.\n...\n";
  ClassAd job = ad("ExitBySignal = true; ExitSignal = 9; HoldReasonCode = 3; ImageSize = 7; MemoryUsage = 2; Cpus = 2");
  for (const char* name : {"HoldReason", "ReleaseReason", "RemoveReason", "DAGNodeName", "Name", "CondorScratchDir"}) {
    job.set(name, sly);
  }
  const struct {
    int code;
    std::string text;
    const char* part;
  } cases[] = {
      {0, submit_event(id, kWhen, job, "10.0.0.1:9618"), "from host: <10.0.0.1:9618>\n    DAG Node: x"},
      {1, execute_event(id, kWhen, job, job, sly), "\n\tCpus = 2\n"},
      {3, checkpointed_event(id, kWhen, {}, 42), "\t42  -  Run Bytes Sent By Job For Checkpoint\n"},
      {4, evicted_event(id, kWhen, job, {}, Eviction::with_checkpoint, sly), "evicted.\n\t(1) Job was checkpointed.\n"},
      {4, evicted_event(id, kWhen, job, {}, Eviction::terminated_and_requeued), "Abnormal termination (signal 9)\n"},
      {5, terminated_event(id, kWhen, job, {}), "(signal 9)\n\t(0) No core file\n"},
      {6, image_size_event(id, kWhen, job), "updated: 7\n\t2  -  MemoryUsage of job (MB)\n"},
      {7, shadow_exception_event(id, kWhen, sly), "Shadow exception!\n\tx"},
      {8, note_event(id, kWhen, sly), ":00 x"},
      {9, aborted_event(id, kWhen, job), "Job was aborted.\n\tx"},
      {10, suspended_event(id, kWhen, 2), "actually suspended: 2\n"},
      {11, unsuspended_event(id, kWhen), "Job was unsuspended.\n"},
      {12, held_event(id, kWhen, job), "\n\tCode 3 Subcode 0\n"},
      {13, released_event(id, kWhen, job), "Job was released.\n\tx"},
      {22, disconnected_event(id, kWhen, sly, sly, sly), "\n    Trying to reconnect to x"},
      {23, reconnected_event(id, kWhen, sly, "<h:1>"), "\n    startd address: <h:1>\n"},
      {24, reconnect_failed_event(id, kWhen, sly, sly), ", rescheduling job\n"},
      {40, file_transfer_event(id, kWhen, Transfer::output_finished), "Finished transferring output files\n"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(c.text, HasSubstr(c.part));
    EventReader reader;
    reader.feed(c.text);
    const auto event = reader.next();
    ASSERT_TRUE(event) << c.text;
    EXPECT_EQ(std::tuple(static_cast<int>(event->code), event->id, event->when, event->text),
              std::tuple(c.code, id, kWhen, c.text));
  }
}

TEST_F(Events, ReaderSkipsWhatIsTornHoweverItIsFed) {
  const UnixTime summer = kWhen + 180 * 86400;
  const std::string torn = "005 (001.000.000) 2027-01-15 09:00:00 Job terminated.\n\t(1) Norm\n";
  const std::string log = "stray\n" + cluster_submit_event(1, summer, "h:1") + torn + std::string(9, '\0') +
                          "001 (002.000.000) 01/15 09:00:00 Job executing\r\n...\r\n" + torn;
  for (const std::size_t size : {std::size_t{1}, std::size_t{7}, log.size()}) {
    EventReader reader;
    std::vector<std::pair<JobId, UnixTime>> seen;
    for (std::size_t at = 0; at < log.size(); at += size) {
      reader.feed(std::string_view(log).substr(at, size));
      while (const auto event = reader.next()) seen.emplace_back(event->id, event->when);
    }
    EXPECT_THAT(seen, ElementsAre(std::pair(JobId{1, -1}, summer), std::pair(JobId{2, 0}, 0)));
    EXPECT_EQ(reader.skipped_lines(), 3U);
  }
}

TEST_F(Events, ReaderSkipsAnOversizedEvent) {
  EventReader reader;
  reader.feed("008 (001.000.000) 2027-01-15 09:00:00 " + std::string(2 * kMaxEventBytes, 'x'));
  EXPECT_FALSE(reader.next());
  reader.feed("\n...\n" + unsuspended_event({2, 0}, kWhen));
  EXPECT_EQ(reader.next().value().id, (JobId{2, 0}));
}

}  // namespace
}  // namespace gleaner::job
