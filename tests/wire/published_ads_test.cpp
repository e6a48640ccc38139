#include "wire/published_ads.h"

#include <gtest/gtest.h>

namespace gleaner::wire {
namespace {

TEST(PublishedAds, OnlyChangesToKnownMachinesAndDemandsCanWait) {
  PublishedAds ads;
  int version = 0;
  const auto can_wait = [&](pb::AdType type) {
    ads.publish(type, "a", classad::ClassAd({{"Version", classad::Expr::of(++version)}}));
    const bool could = ads.news_can_wait();
    EXPECT_TRUE(ads.take_batch());
    return could;
  };
  for (const pb::AdType type : {pb::AD_TYPE_MACHINE, pb::AD_TYPE_DEMAND, pb::AD_TYPE_RECALL}) {
    EXPECT_FALSE(can_wait(type));
    EXPECT_EQ(can_wait(type), type != pb::AD_TYPE_RECALL);
  }
  ads.withdraw(pb::AD_TYPE_DEMAND, "a");
  EXPECT_FALSE(can_wait(pb::AD_TYPE_MACHINE));
}

}  // namespace
}  // namespace gleaner::wire
