// schedd/runs.h: the life of one run of a job, from its start to what its end means for the job.
//
// A result counts once because the schedd alone decides which run's does. A run stages its output and reports its end;
// the schedd stores that end; and only then is the shadow told to put the files in place. A crash at any point
// repeats the last step or discards the run whole.
#pragma once

#include "schedd/queue.h"

namespace gleaner::schedd {

// Where a run goes.
struct Placement {
  ClaimId claim{};  // None: the submit host.
  std::string host;
  uid_t user = 0;  // Whose shadow serves it.
  const classad::ClassAd& slot;
};

// It keeps no state of its own: all is in the job.
class Runs {
 public:
  Runs(Queue& queue, Context& context) : queue_(queue), context_(context) {}

  // False if the job was held instead.
  bool begin(Job& job, const Placement& placement);
  // What the job's $$() come to on that slot. Nothing if the job was held instead.
  std::optional<classad::ClassAd> substitute(Job& job, const classad::ClassAd& slot);
  void report(Job& job, const pb::Report& report);
  // Nothing more will be heard of the run.
  void lose(Job& job, const std::string& reason);
  // Ends the run of a removed job without waiting for anyone.
  void cut_off(Job& job);
  void settled(Job& job, const pb::Settled& settled);
  // Tells a new shadow to finish putting the run's files in place.
  void repeat_settle(const Job& job) { send_settle(job, true); }
  void set_connected(Job& job, bool connected, const std::string& reason = {});

  // The job's ad as its run was given it, whatever has been edited since.
  static classad::ClassAd as_given(const Job& job);
  // The same for that node of it, encoded.
  static std::string ad_for_run(const Job& job, int node = 0);
  // Call before editing a running job, so that the run goes on seeing what it was given.
  static void keep_given_values(Job& job, const classad::ClassAd& edits);
  // A run that exited but whose output can't be put in place holds its job.
  static void refuse_outputs(pb::RunEnd& end, const std::string& reason, int error_number);

 private:
  void executing(Job& job, const pb::Executing& report);
  void set_suspended(Job& job, bool suspended, int processes);
  void checkpointed(Job& job, const pb::Checkpointed& report);
  void ended(Job& job, const pb::RunEnd& end, bool lost);
  void send_settle(const Job& job, bool with_ad);
  void conclude(Job& job);
  void exited(Job& job, const pb::StoredRun& run);
  void evicted(Job& job, const pb::StoredRun& run, const std::string& reason);
  void failed(Job& job, const pb::StoredRun& run);

  Queue& queue_;
  Context& context_;
};

}  // namespace gleaner::schedd
