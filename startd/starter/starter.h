// startd/starter/starter.h: runs a claim's jobs, one after another, each from its input files to its last report.
// A starter has a thread of its own, so slow disks and networks never delay the startd's policy.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "classad/classad.h"
#include "config/config.h"
#include "wire/common.pb.h"
#include "wire/identity.h"
#include "wire/run.pb.h"
#include "wire/shadow_link.h"

namespace gleaner::startd {

// What all of a machine's starters share: the execute folder, cgroups, host ids, caches and CRIU.
class Workstation {
 public:
  // Call before any thread starts. Ends and removes whatever an earlier startd left here.
  static Result<std::unique_ptr<Workstation>> open(const config::Config& config, const wire::Credentials& credentials);
  ~Workstation();

  // What this machine can do, for its ads: HasFileTransfer, HasJava, HasCheckpointing with CheckpointPlatform or else
  // CheckpointingProblem (what is missing, and the remedy), what isolation jobs lack, and each GPU.
  const classad::ClassAd& abilities() const;
  // The names of the GPUs to offer.
  const std::vector<std::string>& gpus() const;

  struct Shared;

 private:
  friend class Starter;
  explicit Workstation(std::unique_ptr<Shared> shared);
  std::unique_ptr<Shared> shared_;
};

struct RunSpec {
  job::RunId run;
  classad::ClassAd job;
  classad::ClassAd slot;
  // The submit host is trusted to name users here, so a vanilla job may run as its Owner and see what that user sees.
  bool trusted_submit_host = false;
  wire::ShadowRoute shadow;
};

class Starter {
 public:
  // Called from any thread, one call at a time, in order. Each run's last report is its end, after which nothing of it
  // is running and start() may be called again.
  using Reporter = std::function<void(const job::RunId&, pb::Report)>;

  // Begins at once to make the claim's folder and cgroup.
  Starter(Workstation& workstation, Reporter reporter);
  ~Starter();  // Waits for the thread, so destroy it after a run's end.

  // None of these waits. Orders apply at any stage of a run, and do nothing between runs.
  void start(RunSpec spec);
  // A suspension takes hold before this returns; a kill also abandons every transfer.
  void order(pb::Order order);
  void cue(const pb::Cue& cue);
  // Has the run report its usage.
  void sample();
  // `reply` is called once, from any thread, at the latest by the destructor.
  void peek(const pb::Peek& peek, std::function<void(pb::Peeked)> reply);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace gleaner::startd
