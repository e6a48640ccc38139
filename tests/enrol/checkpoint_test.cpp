// A real checkpoint whose signer is revoked.
#include "tests/programs/standard_pool.h"

namespace gleaner::test {
namespace {

class RevokedSigner : public StandardPool {
 protected:
  RevokedSigner() : StandardPool(2) {}
};

TEST_F(RevokedSigner, ItsCheckpointIsNotRestored) {
  submit(pool_.script("waiter", kWaiter));
  ASSERT_TRUE(pool_.holds("out", "first"));
  const std::string signer = workstation();
  pool_.output({"condor_checkpoint", "1.0"});
  ASSERT_TRUE(pool_.logs("log", job::EventCode::checkpointed));
  pool_.output({"gleaner", "hosts", "revoke", signer});
  EXPECT_TRUE(pool_.holds("log", "its signer, " + signer + ", was revoked"));
  EXPECT_TRUE(pool_.logs("log", job::EventCode::execute, 2)) << "it starts again on the other workstation";
}

}  // namespace
}  // namespace gleaner::test
