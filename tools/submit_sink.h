// tools/submit_sink.h: where the jobs of condor_submit and `gleaner run` go: to the schedd, or for a dry run to a file.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "job/submit.h"
#include "tools/tool.h"
#include "wire/client.h"

namespace gleaner::tools {

// With the caller's name, environment and time, and no text yet.
job::Submission new_submission();

// Keeps count of what was made, and holds the warnings until the tool is ready to print them.
class CountingSink : public job::JobSink {
 public:
  struct Cluster {
    std::int32_t id = 0;
    std::int32_t jobs = 0;
  };

  Status add_cluster(std::int32_t cluster, const classad::ClassAd& ad) override;
  Status add_job(job::JobId id, const classad::ClassAd& differences) override;
  void warn(const Diagnostic& warning) override { warnings.push_back(warning); }
  // Makes it all count. Without this, no job is queued.
  virtual Status commit() = 0;

  // A job's whole ad, for a job of the latest cluster.
  classad::ClassAd whole(classad::ClassAd differences) const;

  std::vector<Cluster> clusters;
  std::vector<Diagnostic> warnings;
  std::function<void(job::JobId, const classad::ClassAd& differences)> on_job;

 private:
  std::shared_ptr<const classad::ClassAd> cluster_ad_;
};

class QueueSink : public CountingSink {
 public:
  QueueSink(config::Config config, Arguments arguments)
      : config_(std::move(config)), arguments_(std::move(arguments)) {}

  Result<std::int32_t> new_cluster() override;
  Status add_cluster(std::int32_t cluster, const classad::ClassAd& ad) override;
  Status add_job(job::JobId id, const classad::ClassAd& differences) override;
  Status commit() override;

  // What the pool's machines say of the first few jobs that ask different things of them.
  std::vector<Diagnostic> advice() const;

 private:
  void sample(const classad::ClassAd& differences);

  config::Config config_;
  Arguments arguments_;
  std::optional<wire::ScheddClient> schedd_;
  std::vector<classad::ClassAd> samples_;
  std::vector<classad::ClassAd> requests_seen_;  // In the latest cluster.
};

class DryRunSink : public CountingSink {
 public:
  // Without `whole_ads`, only a cluster's first job is written whole. An empty `file` is standard output.
  DryRunSink(Fd file, std::int32_t first_cluster, bool whole_ads)
      : file_(std::move(file)), next_cluster_(first_cluster), whole_ads_(whole_ads) {}

  Result<std::int32_t> new_cluster() override { return next_cluster_++; }
  Status add_job(job::JobId id, const classad::ClassAd& differences) override;
  Status commit() override;

 private:
  Fd file_;
  std::int32_t next_cluster_;
  bool whole_ads_;
  std::string pending_;
};

}  // namespace gleaner::tools
