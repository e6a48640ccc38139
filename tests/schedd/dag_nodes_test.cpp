// What the schedd does for DAGs.
#include "tests/schedd/test_schedd.h"

namespace gleaner::schedd {
namespace {

TEST(DagNodes, TheirEventsAlsoGoToTheDagsLogAsFarAsItsMaskAllows) {
  TestSchedd schedd;
  schedd.submit("DAGManNodesLog = \"/nodes\"\nDAGManNodesMask = \"0,9,120\"");
  schedd.submit("DAGManNodesLog = \"/log\"");
  for (const auto action : {pb::Act::HOLD, pb::Act::REMOVE}) ASSERT_OK(schedd.act(action, {1, 0}));
  schedd.turn();
  EXPECT_EQ(schedd.events({1, 0}), "000 000 012 009 009");
  EXPECT_EQ(schedd.events({2, 0}), "000");
}

TEST(DagNodes, TheyLeaveWithARemovedDagUnlessTheyAreAnotherUsers) {
  TestSchedd schedd;
  schedd.submit("JobUniverse = 7\nJobStatus = 5");
  schedd.submit("DAGManJobId = 1\nJobMaterializeLimit = 1", 3);
  schedd.submit("DAGManJobId = 1\nJobUniverse = 7\nJobStatus = 5");
  schedd.submit("DAGManJobId = 3");
  schedd.submit("DAGManJobId = 1", 1, kBob);
  schedd.submit();
  ASSERT_OK(schedd.act(pb::Act::REMOVE, {1, 0}));
  while (schedd.queue().next_wakeup()) schedd.turn();
  std::vector<std::string> left;
  for (const auto& [id, job] : schedd.queue().jobs()) left.push_back(id.text());
  EXPECT_THAT(left, ::testing::ElementsAre("5.0", "6.0"));
}

}  // namespace
}  // namespace gleaner::schedd
