// dagman/node_jobs.h: makes a node's jobs from its submit description, as condor_submit would, in this process.
#pragma once

#include <functional>
#include <set>

#include "classad/classad.h"
#include "dagman/options.h"
#include "job/submit.h"

namespace gleaner::dagman {

struct NewCluster {
  std::int32_t id = 0;
  classad::ClassAd ad;
  std::vector<classad::ClassAd> jobs;  // How each differs from it.
};

// The batch under which condor_q shows a DAG's jobs.
std::string batch_name_of(const classad::ClassAd& own_job, const Options& options);

class JobMaker {
 public:
  using Reserve = std::function<Result<std::int32_t>()>;
  using Warn = std::function<void(const Diagnostic&)>;

  // All must outlive this. `folder` is the current one, and `warn` hears each warning once.
  JobMaker(const Dag& dag, const Options& options, const Settings& settings, const config::Config& config,
           const classad::ClassAd& own_job, std::string folder, Warn warn);

  // All of the node's clusters, or none. `reserve` gives their numbers. The current folder is the node's meanwhile.
  Result<std::vector<NewCluster>> make(NodeId id, const Engine& engine, const Reserve& reserve);

 private:
  Result<std::vector<NewCluster>> make_here(NodeId id, const Engine& engine, const Reserve& reserve);
  Status read_description(const Node& node, bool first_try);
  void set_statements(NodeId id, const Engine& engine, const std::string& parents);
  std::string parent_names(NodeId id) const;
  void warn_once(const Diagnostic& warning);

  const Dag& dag_;
  const Options& options_;
  const Settings& settings_;
  const config::Config& config_;
  std::string folder_;
  Warn warn_;
  std::int64_t own_cluster_;
  job::Submission submission_;
  std::vector<std::string> inherited_;  // Statements that come before every description.
  classad::ClassAd defaults_;           // For a job that does not set them.
  std::set<std::string> warned_;
};

}  // namespace gleaner::dagman
