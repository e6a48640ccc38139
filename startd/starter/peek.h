// startd/starter/peek.h: the end of a running job's file, read with that job's rights and no others.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/account.h"
#include "wire/common.pb.h"

namespace gleaner::startd {

// Whole paths on this machine.
struct JobOutputs {
  Account user;
  std::string dir, output, error;
};

pb::Peeked failed_peek(const std::string& problem);

// One claim's peeks. Each has a thread that nobody waits for, as the file may be on a mount that hangs.
class Peeks {
 public:
  // Called once, from any thread, and not after the destructor has returned.
  using Reply = std::function<void(pb::Peeked)>;

  Peeks();
  Peeks(const Peeks&) = delete;
  ~Peeks();  // Fails those that are unanswered.

  // Refuses at once if too many are unanswered.
  void start(JobOutputs outputs, const pb::Peek& peek, Reply reply);

 private:
  struct Waiting;
  std::shared_ptr<Waiting> waiting_;
};

}  // namespace gleaner::startd
