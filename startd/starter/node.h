// startd/starter/node.h: what a run does besides when it is one node of a parallel job.
// It listens for the other nodes, but reads nothing from them: that is for gleaner-rsh, inside the sandbox.
#pragma once

#include <optional>

#include "startd/starter/universes.h"

namespace gleaner::startd {

class ParallelNode {
 public:
  ParallelNode(Run& run, Workbench& bench);

  // Waits until every node is ready, and fits the program out to reach them. Gives the run's end if it can't go on.
  std::optional<pb::RunEnd> join_others(Program& program, const JobUser& user, bool in_scratch);
  // Once the sandbox has the listener. A copy here would keep callers waiting after gleaner-rsh had gone.
  void let_go_of_listener() { listener_.reset(); }
  // Stops the program, now that node 0 has ended, and collects it.
  Ending finish();
  bool was_finished() const { return finished_; }
  // Once the processes have ended: whether all that this node ran was gleaner-rsh, and that ended by itself.
  bool failed_to_serve() const { return only_serves_ && !finished_; }

 private:
  Result<std::string> own_address();
  Result<wire::Address> listen();
  Status fit_out(Program& program, const JobUser& user, const pb::Crew& crew, bool in_scratch);

  Run& run_;
  Workbench& bench_;
  const bool only_serves_;
  bool finished_ = false;
  Fd listener_;
};

}  // namespace gleaner::startd
