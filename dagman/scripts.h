// dagman/scripts.h: the PRE and POST scripts that are running. They die with this process.
#pragma once

#include <map>
#include <vector>

#include "base/process.h"
#include "dagman/engine.h"

namespace gleaner::dagman {

// The result of a script that could not be started, as a shell has it.
inline constexpr int kScriptNotStarted = 127;

class Scripts {
 public:
  // `folder` is that in which the DAG runs.
  Scripts(const Dag& dag, std::string folder) : dag_(dag), folder_(std::move(folder)) {}
  ~Scripts() { kill_all(); }

  Status start(const ScriptRun& run);
  // The nodes whose scripts have ended, with the results. Call it after SIGCHLD.
  std::vector<std::pair<NodeId, int>> reap();
  void kill_all();

 private:
  const Dag& dag_;
  std::string folder_;
  std::map<NodeId, Child> running_;
};

}  // namespace gleaner::dagman
