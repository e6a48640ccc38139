#include "collector/store.h"

#include <fmt/core.h>

#include <random>

#include "classad/parse.h"
#include "collector/readers.h"
#include "tests/collector/changes.h"
#include "tests/support/testing.h"
#include "wire/convert.h"

namespace gleaner::collector {
namespace {

using test::must;
using testing::ElementsAre;
using testing::IsEmpty;
using wire::Role;

const Source kWorkstation{LinkId{1}, {.host = "ws1", .roles = {Role::workstation}}};
const Source kSubmitHost{LinkId{2}, {.host = "sub", .roles = {Role::submit}}};
const Source kTool{LinkId{3}, {.uid = 0}};

Key machine_key(const std::string& name) { return {pb::AD_TYPE_MACHINE, name}; }

pb::AdChange update(const std::string& name, const std::string& attributes) {
  return change(pb::AdChange::UPDATE, pb::AD_TYPE_MACHINE, name, attributes);
}

pb::AdChange removal(const std::string& name) { return change(pb::AdChange::REMOVE, pb::AD_TYPE_MACHINE, name); }

// 0, or the refusal's code.
int outcome(Store& store, pb::AdChange change, const Source& source, Duration when = {}) {
  const auto applied = store.apply(change, source, {Time(when), 1000});
  return applied ? 0 : applied.error().code == 0 ? -1 : applied.error().code;
}

TEST(Store, HostsPublishOnlyWhatIsTheirs) {
  const struct {
    const Source& source;
    pb::AdType type;
    std::string name;
    int want;
  } cases[] = {
      {kWorkstation, pb::AD_TYPE_MACHINE, "slot1@ws1", 0},
      {kWorkstation, pb::AD_TYPE_MASTER, "ws1", 0},
      {kWorkstation, pb::AD_TYPE_MACHINE, "slot1@ws2", EPERM},
      {kWorkstation, pb::AD_TYPE_MACHINE, "slot1@xws1", EPERM},
      {kWorkstation, pb::AD_TYPE_DEMAND, "1@ws1", EPERM},
      {kWorkstation, pb::AD_TYPE_NEGOTIATOR, "ws1", EPERM},
      {kSubmitHost, pb::AD_TYPE_SCHEDULER, "sub", 0},
      {kSubmitHost, pb::AD_TYPE_DEMAND, "ada@lab#1@sub", 0},
      {kSubmitHost, pb::AD_TYPE_SCHEDULER, "other", EPERM},
      {kSubmitHost, pb::AD_TYPE_MACHINE, "slot1@sub", EPERM},
      {kTool, pb::AD_TYPE_MACHINE, "anything", 0},
      {kTool, pb::AD_TYPE_ANY, "anything", -1},
      {kTool, static_cast<pb::AdType>(99), "anything", -1},
      {kTool, pb::AD_TYPE_MACHINE, "", -1},
  };
  for (const auto& [source, type, name, want] : cases) {
    Store store;
    EXPECT_EQ(outcome(store, change(pb::AdChange::REPLACE, type, name), source), want) << name;
    EXPECT_EQ(store.ads().size(), want == 0 ? 1 : 0) << name;
  }
}

TEST(Store, UpdatesChangeAllButTheName) {
  Store store;
  EXPECT_EQ(outcome(store, update("s@ws1", "A = 1\n"), kWorkstation), ENOENT);
  ASSERT_EQ(outcome(store, machine("s@ws1", "A = 1\nB = 2\nC = 3\nName = \"s@ws2\"\n"), kWorkstation), 0);
  pb::AdChange difference = update("s@ws1", "A = 5\nMyType = \"Scheduler\"\n");
  difference.add_erased("b");
  difference.add_erased("name");
  ASSERT_EQ(outcome(store, difference, kWorkstation), 0);
  EXPECT_EQ(outcome(store, update("s@ws1", "A = (\n"), kWorkstation), EPROTO);
  EXPECT_EQ(store.find(machine_key("s@ws1"))->ad,
            must(wire::decode_ad("A = 5\nC = 3\nName = \"s@ws1\"\nMyType = \"Machine\"\nLastHeardFrom = 1000\n")));
}

TEST(Store, ADaemonsAdsLastAsLongAsItsLinkAndAToolsExpire) {
  Store store;
  store.set_lifetime(60s);
  ASSERT_EQ(outcome(store, machine("s@ws1"), kTool), 0);
  ASSERT_EQ(outcome(store, machine("s@ws1"), kWorkstation), 0);
  EXPECT_EQ(outcome(store, removal("s@ws1"), kTool), EPERM);
  ASSERT_EQ(outcome(store, machine("made-up"), kTool), 0);
  ASSERT_EQ(outcome(store, machine("made-up"), kTool, 30s), 0);
  EXPECT_THAT(store.drop_link(kTool.link), IsEmpty());
  EXPECT_EQ(store.next_expiry(), Time(90s));
  EXPECT_THAT(store.expire(Time(89s)), IsEmpty());
  EXPECT_THAT(store.expire(Time(90s)), ElementsAre(machine_key("made-up")));
  EXPECT_EQ(store.next_expiry(), std::nullopt);
  EXPECT_THAT(store.drop_link(kWorkstation.link), ElementsAre(machine_key("s@ws1")));
  EXPECT_THAT(store.ads(), IsEmpty());
}

TEST(Store, ANewLinkTakesOverItsHostsAds) {
  Store store;
  ASSERT_EQ(outcome(store, machine("s@ws1"), kWorkstation), 0);
  pb::AdChange again = machine("s@ws1");
  EXPECT_EQ(must(store.apply(again, {LinkId{9}, kWorkstation.peer}, {})), kWorkstation.link);
  EXPECT_EQ(outcome(store, removal("s@ws1"), kWorkstation), EPERM);
  EXPECT_THAT(store.drop_link(kWorkstation.link), IsEmpty());
  EXPECT_TRUE(store.find(machine_key("s@ws1")));
}

TEST(Store, BoundsWhatOneHostHolds) {
  Store store({.ad_bytes = 1000, .workstation_ads = 3, .workstation_bytes = 1900});
  EXPECT_EQ(outcome(store, machine("a@ws1", padding(1000)), kWorkstation), EFBIG);
  ASSERT_EQ(outcome(store, machine("a@ws1", padding(600)), kWorkstation), 0);
  for (int i = 0; i < 20; ++i) ASSERT_EQ(outcome(store, update("a@ws1", padding(600)), kWorkstation), 0);
  EXPECT_EQ(outcome(store, update("a@ws1", padding(600, "More")), kWorkstation), EFBIG);
  EXPECT_FALSE(store.find(machine_key("a@ws1"))->ad.contains("More"));
  ASSERT_EQ(outcome(store, machine("b@ws1", padding(600)), kWorkstation), 0);
  EXPECT_EQ(outcome(store, machine("c@ws1", padding(600)), kWorkstation), EDQUOT);
  ASSERT_EQ(outcome(store, machine("c@ws1"), kWorkstation), 0);
  EXPECT_EQ(outcome(store, machine("d@ws1"), kWorkstation), EDQUOT);
  EXPECT_EQ(outcome(store, machine("c@ws1"), kWorkstation), 0);
  ASSERT_EQ(outcome(store, removal("a@ws1"), kWorkstation), 0);
  EXPECT_EQ(outcome(store, machine("d@ws1", padding(600)), kWorkstation), 0);
}

TEST(Query, KeepsItsPlaceWhileTheStoreChanges) {
  Store store;
  for (const char* name : {"b", "c", "d", "e", "f"}) ASSERT_EQ(outcome(store, machine(name, "N = 1\n"), kTool), 0);
  ASSERT_EQ(outcome(store, change(pb::AdChange::REPLACE, pb::AD_TYPE_GENERIC, "g"), kTool), 0);
  pb::AdQuery request;
  request.set_type(pb::AD_TYPE_MACHINE);
  request.set_constraint("Name != \"d\"");
  request.add_projection("Name");
  const auto names_read = [&] {
    Query query = must(Query::from(request));
    std::string names;
    for (pb::AdBatch batch; !batch.last();) {
      batch = query.next_batch(store, [] { return true; });
      for (const std::string& bytes : batch.ads()) {
        const classad::ClassAd ad = must(wire::decode_ad(bytes));
        EXPECT_EQ(ad.size(), 1);
        names += *ad.get_string("Name");
        EXPECT_EQ(outcome(store, removal("b"), kTool), 0);
      }
    }
    return names;
  };
  EXPECT_EQ(names_read(), "bcef");
  request.set_type(pb::AD_TYPE_ANY);
  EXPECT_EQ(names_read(), "cefg");
  request.set_limit(2);
  EXPECT_EQ(names_read(), "ce");
  request.set_constraint("Name !=");
  EXPECT_FALSE(Query::from(request));
}

TEST(SubscriptionProperty, AFollowerEndsUpWithTheStoresAds) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    Store store, mirror;
    const std::optional constraint = seed % 2 == 0 ? std::optional(classad::must_parse("A0 % 2 =!= 1")) : std::nullopt;
    Subscription subscription({pb::AD_TYPE_MACHINE, pb::AD_TYPE_DEMAND}, constraint);
    int batches = 0, synchronised = 0;
    for (int step = 0; step < 400 || !subscription.caught_up(); ++step) {
      const auto kind = static_cast<pb::AdChange::Kind>(step < 100 ? 0 : random() % 3);
      const std::string attributes = fmt::format("A{} = {}\n", random() % 3, step) + padding(kind == 0 ? 40'000 : 0);
      pb::AdChange made =
          change(kind, static_cast<pb::AdType>(1 + random() % 5), std::to_string(random() % 20), attributes);
      const bool applied = static_cast<bool>(store.apply(made, kTool, {}));
      if (step < 100) continue;
      if (applied) subscription.note(made, store);
      if (!subscription.caught_up() && random() % 20 == 0) {
        subscription.catch_up(store);
        ++batches;
      }
      pb::AdChanges changes = subscription.take().value_or(pb::AdChanges());
      synchronised += changes.synchronised() ? 1 : 0;
      for (pb::AdChange& each : *changes.mutable_changes()) ASSERT_OK(mirror.apply(each, kTool, {})) << seed;
    }
    EXPECT_GT(batches, 1);
    EXPECT_EQ(synchronised, 1);
    std::size_t followed = 0;
    for (const auto& [key, entry] : store.ads()) {
      if (!subscription.follows(key.type)) continue;
      if (constraint && key.type == pb::AD_TYPE_MACHINE && !classad::holds(*constraint, entry.ad)) continue;
      ++followed;
      ASSERT_TRUE(mirror.find(key) && mirror.find(key)->ad == entry.ad) << seed;
    }
    EXPECT_EQ(mirror.ads().size(), followed) << seed;
  }
}

}  // namespace
}  // namespace gleaner::collector
