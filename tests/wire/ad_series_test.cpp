#include "wire/ad_series.h"

#include <random>

#include "classad/codec.h"
#include "tests/support/testing.h"
#include "wire/collector.pb.h"

namespace gleaner::wire {
namespace {

using classad::ClassAd;
using test::must;
using testing::ElementsAre;

pb::AdBatch batch_of(const std::vector<ClassAd>& ads, const std::vector<std::string>& names, bool takes_differences) {
  pb::AdQuery query;
  for (const std::string& name : names) query.add_projection(name);
  query.set_takes_differences(takes_differences);
  AdSeries series(query);
  pb::AdBatch batch;
  for (const ClassAd& ad : ads) series.add(ad, batch);
  return batch;
}

std::vector<std::string> texts_in(const pb::AdBatch& batch) {
  std::vector<std::string> texts;
  EXPECT_OK(read_series(batch, [&](const ClassAd& ad) { texts.push_back(classad::encode(ad)); }));
  return texts;
}

std::string tidy(std::string_view text) { return classad::encode(must(decode_ad(text))); }

TEST(AdSeries, SendsOnlyWhatDiffersFromTheLastAd) {
  const ClassAd first = must(decode_ad("Owner = \"ann\"\nProcId = 0\n"));
  ClassAd second = first;
  second.set("ProcId", 1);
  const pb::AdBatch batch = batch_of({first, second, second}, {}, true);
  EXPECT_THAT(batch.ads(), ElementsAre(classad::encode(first), "ProcId = 1\n", ""));
  EXPECT_THAT(texts_in(batch), ElementsAre(classad::encode(first), classad::encode(second), classad::encode(second)));
}

TEST(AdSeries, GivesTheNamedAttributesWithThoseThatTheyNeed) {
  const ClassAd ad = must(decode_ad("A = B + 1\nB = C\nC = 3\nD = 4\nE = eval(\"D\")\n"));
  EXPECT_THAT(texts_in(batch_of({ad}, {"A", "Missing", "A"}, true)), ElementsAre(tidy("A = B + 1\nB = C\nC = 3\n")));
  EXPECT_THAT(texts_in(batch_of({ad}, {"E"}, true)), ElementsAre(classad::encode(ad)));
}

TEST(AdSeries, BeginsEachBatchWithAWholeAd) {
  pb::AdQuery query;
  query.set_takes_differences(true);
  AdSeries series(query);
  const ClassAd ad = must(decode_ad("A = 1\n"));
  for (pb::AdBatch batch : {pb::AdBatch(), pb::AdBatch()}) {
    series.add(ad, batch);
    EXPECT_THAT(texts_in(batch), ElementsAre("A = 1\n"));
  }
}

TEST(AdSeries, DifferencesGiveWhatAnOlderReaderGetsWhole) {
  const std::vector<std::string> names{"A", "a", "B", "C", "D"};
  const std::vector<std::string> values{"1", "1.0", "2", "true", "\"x\"", "\"X\"", "undefined", "B", "C + D", "{1}"};
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  const auto pick = [&](const std::vector<std::string>& all) { return all[random() % all.size()]; };
  std::vector<ClassAd> ads;
  for (ClassAd ad; ads.size() < 2000; ads.push_back(ad)) {
    const std::string name = pick(names);
    if (random() % 4 == 0) ad.erase(name);
    if (random() % 4 != 0) ad.set(name, must(decode_constraint(pick(values))));
  }
  for (const auto& projection : std::vector<std::vector<std::string>>{{}, {"A"}, {"d", "B"}}) {
    const pb::AdBatch whole = batch_of(ads, projection, false);
    const pb::AdBatch differences = batch_of(ads, projection, true);
    EXPECT_THAT(whole.is_difference(), testing::IsEmpty());
    EXPECT_GT(std::ranges::count(differences.is_difference(), true), 500);
    EXPECT_THAT(texts_in(differences), testing::ElementsAreArray(whole.ads()));
  }
}

}  // namespace
}  // namespace gleaner::wire
