#include "dagman/scripts.h"

#include <unistd.h>

#include <csignal>

#include "base/files.h"

namespace gleaner::dagman {

Status Scripts::start(const ScriptRun& run) {
  const Node& node = dag_.nodes[run.node];
  const Script& script = *node.script(run.phase);
  const std::string dir = node.dir.empty() ? folder_ : join_path(folder_, node.dir);
  Fd debug;
  if (!script.debug_file.empty()) {
    TRY_ASSIGN(debug, open_file(join_path(dir, script.debug_file), O_WRONLY | O_CREAT | O_APPEND, 0666));
  }
  TRY_ASSIGN(Child child, spawn({.argv = run.words,
                                 .program = join_path(dir, run.words.at(0)),
                                 .dir = dir,
                                 .fds = {{STDOUT_FILENO, script.debug_output ? debug.get() : STDOUT_FILENO},
                                         {STDERR_FILENO, script.debug_errors ? debug.get() : STDERR_FILENO}},
                                 .new_session = true,
                                 .parent_death_signal = SIGKILL}));
  running_.emplace(run.node, std::move(child));
  return {};
}

std::vector<std::pair<NodeId, int>> Scripts::reap() {
  std::vector<std::pair<NodeId, int>> ended;
  for (auto& [id, child] : running_) {
    if (const auto exit = child.wait_for(0s)) ended.emplace_back(id, exit->by_signal ? -exit->code : exit->code);
  }
  for (const auto& [id, result] : ended) running_.erase(id);
  return ended;
}

void Scripts::kill_all() {
  // None is reaped, so each pid still names its process group.
  for (const auto& [id, child] : running_) ::kill(-child.pid(), SIGKILL);
  running_.clear();
}

}  // namespace gleaner::dagman
