// startd/starter/peek.h: the end of a running job's file, read with that job's rights and no others.
#pragma once

#include <string>

#include "base/account.h"
#include "wire/common.pb.h"

namespace gleaner::startd {

// Whole paths on this machine.
struct JobOutputs {
  Account user;
  std::string dir, output, error;
};

pb::Peeked peek_at(const JobOutputs& outputs, const pb::Peek& peek);

}  // namespace gleaner::startd
