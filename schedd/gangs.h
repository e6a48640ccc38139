// schedd/gangs.h: the nodes of a parallel run, each on a claim of its own. To Runs they look like one.
//
// No node starts its program until all have their inputs. The run ends when every node has. It counts only if each
// ended of its own accord, or was told to finish because node 0 had; otherwise the first that was cut short decides.
// So a node 0 that fails for want of a lost node does not complete the job, whichever of the two is heard of first.
#pragma once

#include <span>

#include "schedd/runs.h"

namespace gleaner::schedd {

// It keeps no state of its own: all is in the job.
class Gangs {
 public:
  Gangs(Queue& queue, Context& context) : queue_(queue), context_(context), runs_(queue, context) {}

  // False if the job was held instead. `key` is for the nodes to know one another by.
  bool begin(Job& job, std::span<const Placement> placements, const std::string& key);
  void report(Job& job, int number, const pb::RunReport& message);
  void lose(Job& job, int node, const std::string& reason);
  void set_connected(Job& job, int number, bool connected, const std::string& reason = {});
  // Tells the node all that it is owed, as after a lost link.
  void cue(const Job& job, int number);

 private:
  void cue_all(const Job& job);
  void executing(Job& job, int number, const pb::Executing& report);
  void set_suspended(Job& job, int number, bool suspended, const pb::Report& report);
  void ended(Job& job, int number, pb::RunEnd end, bool lost);
  void all_ended(Job& job);

  Queue& queue_;
  Context& context_;
  Runs runs_;
};

}  // namespace gleaner::schedd
