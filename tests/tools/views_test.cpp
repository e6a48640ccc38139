// What condor_q, condor_history and condor_status print for ready-made ads.
#include <cstdlib>
#include <ctime>

#include "base/text.h"
#include "classad/parse.h"
#include "tests/support/testing.h"
#include "tests/tools/ads.h"
#include "tools/job_views.h"
#include "tools/manual.h"
#include "tools/pool_views.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;
using Words = std::vector<std::string>;

ClassAd queued(int cluster, int proc, int status, const std::string& more = "") {
  return ad(fmt::format(R"(ClusterId = {}; ProcId = {}; JobStatus = {}; Owner = "ann"; QDate = {}; JobPrio = 0;
      Cmd = "/home/ann/plough"; Args = "north"; ImageSize = 2048; TotalSubmitProcs = 6; {})",
                        cluster, proc, status, kNow, more));
}

ClassAd slot(const std::string& name, const std::string& state, const std::string& more) {
  return ad(fmt::format(R"(Name = "{}"; Machine = "ws1"; State = "{}"; OpSys = "LINUX"; Arch = "X86_64"; LoadAvg = 0.5;
      EnteredCurrentActivity = {}; {})",
                        name, state, kNow - 6, more));
}

class Views : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    ::setenv("TZ", "UTC", 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
    ::tzset();
  }

  // The listing sees only the attributes that it asks for, and those that they refer to.
  std::string shown(const std::unique_ptr<Listing>& listing, const std::vector<ClassAd>& ads) {
    const Words asked_for = listing->attributes();
    std::vector<classad::Name> names(asked_for.begin(), asked_for.end());
    if (!names.empty()) names.emplace_back("Yield");
    for (const ClassAd& whole : ads) {
      ClassAd part;
      for (const auto& [name, expr] : whole) {
        if (std::find(names.begin(), names.end(), name) != names.end()) part.set(name, expr);
      }
      listing->add(names.empty() ? whole : part);
    }
    listing->finish();
    return std::exchange(out_, "");
  }

  Result<std::unique_ptr<Listing>> asked(const Words& words) {
    return requested_listing(test::must(parse_arguments(*find_tool("q"), words)), page_);
  }

  std::string out_;
  Page page_{[this](std::string_view text) { out_ += text; }, kNow};
};

TEST_F(Views, FormsForScripts) {
  const std::vector<ClassAd> ads = {ad(R"(ClusterId = 1; ProcId = 0; Crop = "oats"; Yield = 1.5; Twice = Yield * 2)"),
                                    ad(R"(ClusterId = 1; ProcId = 1; Crop = "rye"; Yield = 4; Twice = Yield * 2)")};
  const struct {
    Words words;
    const char* want;
  } cases[] = {
      {{"-af", "Crop", "Twice", "Missing"}, "oats 3.0 undefined\nrye 8 undefined\n"},
      {{"-af:jr", "Twice"}, "1.0 Yield * 2\n1.1 Yield * 2\n"},
      {{"-af:tV", "Crop", "MY.Yield"}, "\"oats\"\t1.5\n\"rye\"\t4\n"},
      {{"-af:,l", "Crop", "Yield"}, "Crop = oats, Yield = 1.5\nCrop = rye, Yield = 4\n"},
      {{"-af:lng", "Crop", "Yield"}, "\nCrop = oats\nYield = 1.5\n\nCrop = rye\nYield = 4\n"},
      {{"-af:jh", "Crop", "Yield"}, " ID      Crop Yield\n   1.0   oats 1.5\n   1.1   rye  4\n"},
      {{"-af", "Crop", "-af", "Yield > 2"}, "oats false\nrye true\n"},
      {{"-af", "eval(\"Crop\")"}, "oats\nrye\n"},
      {{"-format", "%-5s|", "Crop", "-format", "%6.2f;", "Yield", "-format", "%d!", "Missing"},
       "oats |  1.50;rye  |  4.00;"},
      {{"-format", "%03ld%% ", "Yield", "-format", "%d", "Crop", "-format", "\\n", "true"}, "001% \n004% \n"},
      {{"-format", "%s,", "Twice", "-format", "%v,", "Missing", "-format", "%V;", "Crop"},
       "Yield * 2,undefined,\"oats\";Yield * 2,undefined,\"rye\";"},
      {{"-long", "-attributes", "twice,Crop"},
       "Crop = \"oats\"\nTwice = Yield * 2\n\nCrop = \"rye\"\nTwice = Yield * 2\n\n"},
      {{"-json", "-l", "-attributes", "Crop"}, "[\n{\n  \"Crop\": \"oats\"\n}\n,\n{\n  \"Crop\": \"rye\"\n}\n]\n"},
      {{"-long:jsonl", "-af", "Crop"}, "{\"Crop\": \"oats\"}\n{\"Crop\": \"rye\"}\n"},
  };
  for (const auto& c : cases) EXPECT_EQ(shown(test::must(asked(c.words)), ads), c.want) << join(c.words, " ");
  EXPECT_EQ(shown(test::must(asked({"-json"})), {}), "");
  EXPECT_THAT(shown(test::must(asked({"-xml"})), {}), ::testing::EndsWith("<classads>\n</classads>\n"));
  EXPECT_THAT(test::must(asked({"-af", "A + B", "-format", "%d", "C"}))->attributes(),
              UnorderedElementsAre("A", "B", "C"));
}

TEST_F(Views, BadFormsAreRefused) {
  const struct {
    Words words;
    const char* want;
  } cases[] = {
      {{"-format", "%n", "A"}, "\"%n\" is no conversion"},
      {{"-format", "%*d", "A"}, "\"%*\" is no conversion"},
      {{"-format", "50%", "A"}, "\"%\" is no conversion"},
      {{"-format", "%s %s", "A"}, "more than one conversion"},
      {{"-format", "%.99999999999999999999f", "A"}, "above 9999"},
      {{"-af:z", "A"}, "-af has no flag \"z\""},
      {{"-af", "1 +"}, "cannot read the value for -af"},
      {{"-long:yaml"}, "-long has no form \"yaml\""},
  };
  for (const auto& c : cases) {
    const auto listing = asked(c.words);
    ASSERT_FALSE(listing) << c.want;
    EXPECT_THAT(listing.error().cause, HasSubstr(c.want));
  }
}

TEST_F(Views, JobTables) {
  const ClassAd running = queued(1, 2, 2, R"(ShadowBday = 1699999996; RemoteWallClockTime = 60.0;
      RemoteHost = "slot1_1@ws2"; NumCkpts = 3; LastCkptTime = 1699999999;
      JobCurrentStartExecutingDate = 1699999997)");
  const ClassAd held = queued(1, 5, 5, R"(EnteredCurrentStatus = 1672900000; HoldReason = "wet field")");
  EXPECT_EQ(shown(job_table(JobView::jobs, {}, page_), {running, held}),
            " ID      OWNER            SUBMITTED     RUN_TIME ST PRI SIZE CMD\n"
            "   1.2   ann            11/14 22:13   0+00:01:04 R  0    2.0 plough north\n"
            "   1.5   ann            11/14 22:13   0+00:00:00 H  0    2.0 plough north\n");
  EXPECT_EQ(shown(job_table(JobView::held, {}, page_), {held}),
            " ID      OWNER          HELD_SINCE  HOLD_REASON\n"
            "   1.5   ann             1/5  06:26 wet field\n");
  EXPECT_EQ(shown(job_table(JobView::running, {.current_run = true}, page_), {running}),
            " ID      OWNER            SUBMITTED     RUN_TIME HOST(S)\n"
            "   1.2   ann            11/14 22:13   0+00:00:04 slot1_1@ws2\n");
  EXPECT_THAT(shown(job_table(JobView::checkpoints, {}, page_), {running}),
              HasSubstr("R      3       0 11/14 22:13   0+00:00:01 slot1_1@ws2\n"));
  EXPECT_EQ(shown(job_table(JobView::history, {}, page_),
                  {queued(2, 0, 3), queued(1, 0, 4, "RemoteWallClockTime = 90061.0; CompletionDate = 1700000060")}),
            " ID     OWNER          SUBMITTED   RUN_TIME     ST COMPLETED   CMD            \n"
            "2.0     ann            11/14 22:13              X              /home/ann/plough north\n"
            "1.0     ann            11/14 22:13   1+01:01:01 C  11/14 22:14 /home/ann/plough north\n");
}

TEST_F(Views, TheWorkAtRiskIsWhatWasExecutedSinceTheLastCheckpoint) {
  const std::string run = "ShadowBday = 1699999900; JobCurrentStartExecutingDate = 1699999950; ";
  const struct {
    int status;
    std::string attributes;
    const char* want;
  } cases[] = {
      {2, run + "LastCkptTime = 1699990000", "0+00:00:50"},
      {2, run + "LastCkptTime = 1699999970", "0+00:00:30"},
      {2, run + "LastCkptTime = 1699999970; UncommittedSuspensionTime = 12", "0+00:00:18"},
      {7, run + "LastSuspensionTime = 1699999957", "0+00:00:07"},
      {7, run + "LastSuspensionTime = 1699999957; LastCkptTime = 1699999970", "0+00:00:00"},
      {2, "ShadowBday = 1699999900; JobCurrentStartExecutingDate = 1699990000", "0+00:00:00"},  // Being restored.
      {1, "JobCurrentStartExecutingDate = 1699999950", "0+00:00:00"},
  };
  for (const auto& c : cases) {
    const ClassAd job = queued(1, 0, c.status, c.attributes + R"(; RemoteHost = "here")");
    EXPECT_THAT(shown(job_table(JobView::checkpoints, {}, page_), {job}), HasSubstr(c.want + std::string(" here\n")))
        << c.attributes;
  }
}

TEST_F(Views, Batches) {
  const std::string barn = R"(JobBatchName = "barn"; TotalSubmitProcs = 1)";
  EXPECT_EQ(shown(batch_table(true, page_),
                  {queued(1, 2, 2), queued(1, 3, 7), queued(1, 4, 1), queued(1, 5, 5), queued(2, 0, 1, barn),
                   queued(3, 0, 1, barn), queued(4, 1, 1, "JobMaterializeNextProcId = 2")}),
            "OWNER BATCH_NAME    SUBMITTED   DONE   RUN    IDLE   HOLD  TOTAL JOB_IDS\n"
            "ann   ID: 1       11/14 22:13      2      2      1      1      6 1.2-5\n"
            "ann   barn        11/14 22:13      _      _      2      _      2 2.0 ... 3.0\n"
            "ann   ID: 4       11/14 22:13      1      _      1      _      6 4.1\n");
  // Jobs that a constraint hides are not done.
  EXPECT_EQ(shown(batch_table(false, page_), {queued(1, 2, 2)}),
            "OWNER BATCH_NAME    SUBMITTED   DONE   RUN    IDLE  TOTAL JOB_IDS\n"
            "ann   ID: 1       11/14 22:13      _      1      _      6 1.2\n");

  BatchTally tally(true);
  tally.add(queued(1, 2, 2));
  tally.restart();
  EXPECT_EQ(tally.batches().at(0).done, 6);
}

TEST_F(Views, Slots) {
  const std::vector<ClassAd> slots = {
      slot("slot1@ws1", "Unclaimed", R"(Activity = "Idle"; Memory = 1920; Cpus = 3; PartitionableSlot = true)"),
      slot("slot1_1@ws1", "Claimed", R"(Activity = "Busy"; Memory = 128; Cpus = 1)")};
  EXPECT_EQ(shown(pool_table(PoolView::slots, false, page_), slots),
            "Name               OpSys      Arch   State     Activity LoadAv Mem   ActvtyTime\n\n"
            "slot1@ws1          LINUX      X86_64 Unclaimed Idle      0.500 1920  0+00:00:06\n"
            "slot1_1@ws1        LINUX      X86_64 Claimed   Busy      0.500  128  0+00:00:06\n\n"
            "               Total Owner Claimed Unclaimed Matched Preempting  Drain Backfill BkIdle\n\n"
            "  X86_64/LINUX     2     0       1         1       0          0      0        0      0\n\n"
            "         Total     2     0       1         1       0          0      0        0      0\n");
  EXPECT_THAT(shown(pool_table(PoolView::compact, false, page_), slots),
              HasSubstr("\nws1          X86_64/LINUX     1    4    0     2.00      3    1.88    1.000 Cb\n"));
  EXPECT_EQ(shown(pool_table(PoolView::slots, false, page_), {}), "");
  // A workstation whose clock is an hour fast.
  const ClassAd skewed = slot("s", "Owner",
                              "MyCurrentTime = 1700003590; EnteredCurrentActivity = 1700003585;"
                              "LastHeardFrom = 1699999990");
  EXPECT_THAT(shown(pool_table(PoolView::slots, false, page_), {skewed}), HasSubstr(" 0+00:00:15\n"));

  Words names = {"ws10", "slot1_10@a", "ws2", "slot1_2@a", "slot1@a", "ws"};
  std::sort(names.begin(), names.end(), natural_less);
  EXPECT_EQ(join(names, " "), "slot1@a slot1_2@a slot1_10@a ws ws2 ws10");
}

TEST_F(Views, UsersTextCannotDriveATerminal) {
  const ClassAd job = queued(1, 0, 5, R"(HoldReason = "a\033[2Jb\nc\302\233d")");
  const std::string safe = R"(a\x1b[2Jb\nc\u009bd)";
  EXPECT_THAT(shown(job_table(JobView::held, {}, page_), {job}), HasSubstr(safe));
  EXPECT_EQ(shown(test::must(asked({"-af", "HoldReason"})), {job}), "a\033[2Jb\nc\302\233d\n");
  page_.terminal = true;
  EXPECT_EQ(shown(test::must(asked({"-af", "HoldReason"})), {job}), safe + "\n");
  EXPECT_THAT(shown(test::must(asked({"-long"})), {job}), ::testing::Not(HasSubstr("\033")));
}

TEST_F(Views, TablesCountCharactersAndStream) {
  Table table({{"A"}, {"B"}}, page_.write, {.line_limit = 20});
  table.add({"é", "ééééééééééééééééééé."});
  table.finish();
  EXPECT_EQ(std::exchange(out_, ""), "A B\né éééééééééééééééééé\n");

  Table long_table({{"N"}}, page_.write);
  for (int i = 0; i < 5000; ++i) long_table.add({"x"});
  EXPECT_EQ(out_.size(), 2U * 5001);
}

}  // namespace
}  // namespace gleaner::tools
