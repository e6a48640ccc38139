// The web server's state machines, with the time passed in.
#include <nlohmann/json.hpp>

#include "classad/codec.h"
#include "classad/parse.h"
#include "tests/support/testing.h"
#include "web/activity.h"
#include "web/metrics.h"
#include "web/tokens.h"

namespace gleaner::web {
namespace {

using test::must;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

pb::WebToken token_for(uid_t uid, pb::WebToken::Kind kind) {
  pb::WebToken token;
  token.set_uid(uid);
  token.set_kind(kind);
  return token;
}

class WebTokens : public ::testing::Test {
 protected:
  Tokens restored() {
    return must(Tokens::restore(disk_, [this](const std::string& bytes) -> Status {
      if (disk_is_full_) return Diagnostic{"the disk is full"};
      disk_ = bytes;
      return {};
    }));
  }

  std::string disk_;
  bool disk_is_full_ = false;
  Tokens tokens_ = restored();
};

TEST_F(WebTokens, EachKindLastsItsTimeAndOnlyScriptsOutlastTheServer) {
  const struct {
    pb::WebToken::Kind kind;
    std::int64_t seconds;
    bool stored;
  } cases[] = {{pb::WebToken::LINK, 600, false},
               {pb::WebToken::BROWSER, 2'592'000, false},
               {pb::WebToken::SCRIPT, 2'592'000, true},
               {pb::WebToken::METRICS, 2'592'000, true}};
  for (const auto& c : cases) {
    const std::string secret = must(tokens_.issue(token_for(7, c.kind), 0, 1000)).secret;
    EXPECT_NE(tokens_.find(secret, 999 + c.seconds), nullptr) << c.kind;
    EXPECT_EQ(tokens_.find(secret, 1000 + c.seconds), nullptr) << c.kind;
    EXPECT_EQ(restored().find(secret, 1000) != nullptr, c.stored) << c.kind;
    EXPECT_THAT(disk_, Not(HasSubstr(secret)));
  }
  EXPECT_FALSE(tokens_.issue(token_for(7, pb::WebToken::SCRIPT), kMaxTokenSeconds + 1, 1000));
}

TEST_F(WebTokens, AChangeThatCannotBeSavedIsRefusedButBrowsersStillSignIn) {
  const std::string secret = must(tokens_.issue(token_for(7, pb::WebToken::SCRIPT), 0, 0)).secret;
  disk_is_full_ = true;
  EXPECT_FALSE(tokens_.issue(token_for(7, pb::WebToken::SCRIPT), 0, 0));
  EXPECT_FALSE(tokens_.revoke([](const pb::WebToken&) { return true; }, 0));
  EXPECT_NE(tokens_.find(secret, 0), nullptr);
  EXPECT_OK(tokens_.issue(token_for(7, pb::WebToken::BROWSER), 0, 0));
}

TEST_F(WebTokens, AtTheLimitAScriptIsRefusedAndABrowserReplacesTheOldest) {
  std::vector<std::string> browsers;
  for (UnixTime now = 0; now < UnixTime{kMaxTokensPerUser}; ++now) {
    browsers.push_back(must(tokens_.issue(token_for(7, pb::WebToken::BROWSER), 0, now)).secret);
    ASSERT_OK(tokens_.issue(token_for(7, pb::WebToken::SCRIPT), 100, now));
  }
  EXPECT_FALSE(tokens_.issue(token_for(7, pb::WebToken::SCRIPT), 0, 99));
  EXPECT_OK(tokens_.issue(token_for(8, pb::WebToken::SCRIPT), 0, 99));
  EXPECT_OK(tokens_.issue(token_for(7, pb::WebToken::SCRIPT), 0, 100));
  EXPECT_OK(tokens_.issue(token_for(7, pb::WebToken::BROWSER), 0, 100));
  EXPECT_EQ(tokens_.find(browsers[0], 100), nullptr);
  EXPECT_NE(tokens_.find(browsers[1], 100), nullptr);
}

TEST_F(WebTokens, TheFirstFormatOpensAndALaterOrDamagedOneIsRefused) {
  disk_ =
      "\x08\x01\x12\x0e\x0a\x01\xab\x18\x07\x22\x03"
      "ann"
      "\x28\x05\x30\x64";
  const std::vector<pb::WebToken> all = restored().list([](const pb::WebToken&) { return true; }, 99);
  ASSERT_EQ(all.size(), 1U);
  EXPECT_EQ(std::tuple(id_of(all[0]), all[0].user(), all[0].uid(), all[0].expires()), std::tuple("ab", "ann", 7U, 100));
  EXPECT_THAT(Tokens::restore("\x08\x02", {}).error().cause, HasSubstr("later version"));
  EXPECT_THAT(Tokens::restore(disk_.substr(0, 9), {}).error().cause, HasSubstr("damaged"));
}

std::vector<std::pair<UnixTime, double>> running_jobs(const Json& activity) {
  std::vector<std::pair<UnixTime, double>> points;
  for (const Json& point : activity["points"]) points.emplace_back(point["time"], point["jobs_running"]);
  return points;
}

TEST(WebActivity, MeansAreWeightedByTimeAndGapsAreLeftOut) {
  Activity activity;
  activity.set(1000, {{.jobs_running = 4}});
  activity.set(1002.5, {{.jobs_running = 8}});
  activity.set(1012, std::nullopt);
  activity.set(1030, {{.jobs_running = 1}});
  using Point = std::pair<UnixTime, double>;
  EXPECT_THAT(running_jobs(activity.json(1034, 60, 6)), ElementsAre(Point{1000, 7}, Point{1010, 8}, Point{1030, 1}));
  EXPECT_THAT(running_jobs(activity.json(1034, 30, 3)), ElementsAre(Point{1010, 8}, Point{1030, 1}));
  EXPECT_THAT(running_jobs(activity.json(1034, 100, 1)), ElementsAre(Point{1000, 5.625}));
  activity.set(1001, std::nullopt);  // The clock is put back.
  EXPECT_THAT(running_jobs(activity.json(1004, 60, 6)), ElementsAre(Point{1000, 7}));
}

TEST(WebActivity, OnlyAWeekIsKept) {
  Activity activity;
  activity.set(0, {{.jobs_running = 1}});
  activity.set(10, std::nullopt);
  activity.set(kActivityKeptSeconds + 5, std::nullopt);
  EXPECT_THAT(running_jobs(activity.json(10, 60, 60)), ElementsAre(std::pair<UnixTime, double>{5, 1}));
}

TEST(WebJobs, ATimeThatIsNoDateIsReplaced) {
  const auto since = [](const std::string& given) {
    return JobRow::from(*classad::parse_ad("[QDate = 100; EnteredCurrentStatus = " + given + "]")).since;
  };
  EXPECT_EQ(since("200"), 200);
  EXPECT_EQ(since("1e15"), 100);
  EXPECT_EQ(since("-1e15"), 100);
}

pb::AdChange slot_change(const std::string& name, const std::string& ad,
                         pb::AdChange::Kind kind = pb::AdChange::REPLACE) {
  pb::AdChange change;
  change.set_name(name);
  change.set_kind(kind);
  change.set_attributes(classad::encode(*classad::parse_ad(ad)));
  return change;
}

TEST(WebMachines, AMachinesStateFollowsFromItsSlots) {
  const std::string job = R"([State = "Claimed"; Activity = "Busy"; Cpus = 1])";
  const std::string frozen = R"([State = "Claimed"; Activity = "Suspended"; Cpus = 1; KeyboardIdle = 900])";
  const std::string free = R"([State = "Unclaimed"; Cpus = 2; Start = TARGET.Owner == "ann"])";
  const std::string owned = R"([State = "Owner"; Cpus = 2])";
  const struct {
    const char* name;
    std::string first, second;
    Use use;
    bool owner_present;
    Cores cores;
  } cases[] = {
      {"choosy", free, free, Use::idle, false, {0, 4, 0, 0}},
      {"part busy", job, free, Use::busy, false, {1, 2, 0, 0}},
      {"frozen for the owner", owned, frozen, Use::owner, true, {0, 0, 3, 0}},
      {"frozen by its user", free, frozen, Use::busy, false, {1, 2, 0, 0}},
      {"running beside the owner", job, owned, Use::busy, true, {1, 0, 2, 0}},
      {"every slot frozen",
       frozen,
       R"([State = "Claimed"; Activity = "Suspended"; Cpus = 1; KeyboardIdle = 0])",
       Use::owner,
       true,
       {0, 0, 2, 0}},
      {"on battery or drained",
       R"([State = "Owner"; OnBattery = true; Cpus = 2])",
       R"([State = "Drained"; Cpus = -5])",
       Use::unavailable,
       false,
       {0, 0, 0, 2}},
  };
  for (const auto& c : cases) {
    MachineTable table;
    ASSERT_OK(table.apply(slot_change("slot1@ws", c.first)));
    ASSERT_OK(table.apply(slot_change("slot2@ws", c.second)));
    ASSERT_THAT(table.settle(), ElementsAre("ws"));
    const MachineRow& row = table.rows().at("ws");
    EXPECT_EQ(std::tuple(row.use, row.owner_present, row.cores), std::tuple(c.use, c.owner_present, c.cores)) << c.name;
  }
}

TEST(WebMachines, OnlyAChangeThatShowsIsNews) {
  MachineTable table;
  ASSERT_OK(table.apply(slot_change("slot1@ws", R"([State = "Unclaimed"; Cpus = 2])")));
  table.settle();
  ASSERT_OK(table.apply(slot_change("slot1@ws", "[MyCurrentTime = 5]", pb::AdChange::UPDATE)));
  EXPECT_THAT(table.settle(), ElementsAre());
  ASSERT_OK(table.apply(slot_change("slot1@ws", "[]", pb::AdChange::REMOVE)));
  EXPECT_THAT(table.settle(), ElementsAre("ws"));
  EXPECT_TRUE(table.rows().empty());
}

TEST(WebMetrics, ANameStaysInItsLabelAndAnAbsentDaemonHasNoGauges) {
  MachineTable table;
  ASSERT_OK(table.apply(slot_change("slot1@ws", R"([State = "Claimed"; Cpus = 2; RemoteUser = "a\"} 9\nb"])")));
  table.settle();
  const std::string text = metrics_text(nullptr, &table);
  EXPECT_THAT(text, HasSubstr(R"(gleaner_user_cores{user="a\"} 9\\nb"} 2)"));
  EXPECT_THAT(text, HasSubstr("gleaner_up{daemon=\"schedd\"} 0\n"));
  EXPECT_THAT(text, Not(HasSubstr("gleaner_jobs")));
}

TEST(WebHttp, ARequestIsReadHoweverItIsCutUp) {
  const std::string wire =
      "POST /x HTTP/1.1\r\nA: 1\r\na: 2\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n";
  RequestReader reader;
  std::string bytes;
  std::optional<Request> head;
  std::optional<std::string> body;
  for (const char c : wire) {
    ASSERT_FALSE(body);
    bytes += c;
    if (!head) head = must(reader.read_head(bytes));
    if (head) body = must(reader.read_body(bytes, 3));
  }
  ASSERT_EQ(body, "abc");
  EXPECT_EQ(std::tuple(head->method, head->target, head->header("a"), bytes), std::tuple("POST", "/x", "1,2", ""));
}

// "" if the pieces make a whole request, and else why not.
std::string reading_of(const std::vector<std::string>& pieces) {
  RequestReader reader;
  std::string bytes;
  bool has_head = false;
  for (const std::string& piece : pieces) {
    bytes += piece;
    if (!has_head) {
      const auto head = reader.read_head(bytes);
      if (!head) return std::to_string(head.error().code);
      has_head = head->has_value();
    }
    if (!has_head) continue;
    const auto body = reader.read_body(bytes, 100);
    if (!body) return std::to_string(body.error().code);
    if (*body) return "";
  }
  return "unfinished";
}

TEST(WebHttp, TheLimitOnHeadersCountsAllOfTheirPieces) {
  const auto head_of = [](std::size_t size) {
    std::vector<std::string> pieces{"GET / HTTP/1.1\r\nA"};
    const std::string field = ": " + std::string(95, 'x') + "\r\nA";
    for (size -= pieces[0].size(); size > 2 * field.size(); size -= field.size()) pieces.push_back(field);
    pieces.push_back(": " + std::string(size - 6, 'x') + "\r\n\r\n");
    return pieces;
  };
  EXPECT_EQ(reading_of(head_of(kMaxHeadBytes)), "");
  EXPECT_EQ(reading_of(head_of(kMaxHeadBytes + 1)), "431");
  EXPECT_EQ(reading_of(head_of(10 * kMaxHeadBytes)), "431");
}

TEST(WebHttp, TheLastChunkMayComeInPiecesAndItsTrailersHaveALimit) {
  const std::string head = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_EQ(reading_of({head, "0\r\n", "", "\r", "\n"}), "");
  EXPECT_EQ(reading_of({head, "0\r\nA: b\r\n\r\n"}), "");
  EXPECT_EQ(reading_of({head, "0\r\nA: " + std::string(70'000, 'x') + "\r\n\r\n"}), "431");
}

}  // namespace
}  // namespace gleaner::web
