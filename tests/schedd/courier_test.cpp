#include "schedd/courier.h"

#include "tests/schedd/test_schedd.h"

namespace gleaner::schedd {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Holding : public testing::Test, public TestSchedd {
 protected:
  void release_claim(std::uint64_t claim) {
    context().changes.claims[ClaimId{claim}] = std::nullopt;
    context().outbox.to_workstation("ws").set_release(claim);
  }

  std::vector<std::uint64_t> sent_;
  Courier courier_{
      queue(),
      dispatcher(),
      context(),
      {.to_workstation = [this](const std::string&, const auto& message) { sent_.push_back(message.release()); },
       .commit = [](const Transaction&) {}}};
};

TEST_F(Holding, AMessageWaitsForItsOwnCommit) {
  release_claim(1);
  courier_.end_turn();
  release_claim(2);
  courier_.end_turn();
  EXPECT_THAT(sent_, IsEmpty());
  courier_.committed();
  courier_.end_turn();
  EXPECT_THAT(sent_, ElementsAre(1));
  courier_.committed();
  EXPECT_THAT(sent_, ElementsAre(1, 2));
}

TEST_F(Holding, ALinkReplacesOnlyThoseThatWereAcceptedBeforeIt) {
  ASSERT_TRUE(courier_.link_opened("ws", 1));
  release_claim(1);
  ASSERT_TRUE(courier_.link_opened("ws", 4));
  release_claim(2);
  EXPECT_FALSE(courier_.link_opened("ws", 3));
  EXPECT_TRUE(courier_.link_opened("other", 2));
  courier_.end_turn();
  courier_.committed();
  EXPECT_THAT(sent_, ElementsAre(2));
}

}  // namespace
}  // namespace gleaner::schedd
