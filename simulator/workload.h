// simulator/workload.h: the jobs of a study: generated, from a Standard Workload Format trace, or from a history.
#pragma once

#include <memory>

#include "config/config.h"
#include "simulator/sections.h"

namespace gleaner::simulator {

inline constexpr std::int64_t kMostJobsAtOnce = 1'000'000;

struct JobKind {
  std::string user, account;
  std::string ad;  // Encoded, as condor_submit sends it.
  config::Place place;
};

struct Arrival {
  Duration at{}, runtime{};
  std::shared_ptr<const JobKind> kind;
};

// Submits `batch` jobs at `from` and then after each gap, or else keeps `backlog` jobs waiting for their first start.
struct Stream {
  JobKind kind;
  Spread runtime;
  std::optional<Spread> every;
  std::int64_t batch = 1, backlog = 0;
  std::int64_t count = INT64_MAX;  // In all.
  Duration from{}, until = kLongestTime;

  bool endless() const { return count == INT64_MAX && until == kLongestTime; }
};

class Workload {
 public:
  // Each reads one section of that kind.
  Status add_jobs(Section section, const config::Config& config);
  // A job with more processors than `largest_machine` has becomes a parallel one.
  Status add_trace(Section section, const config::Config& config, std::int64_t largest_machine);
  Status add_history(Section section);

  std::vector<Stream> streams;
  std::vector<Arrival> arrivals;
  std::vector<Diagnostic> warnings;

 private:
  // What condor_submit would make of `defaults`, followed by what is left of the section.
  Result<JobKind> describe(const Section& section, std::vector<std::string> defaults, const std::string& user,
                           const config::Config& config);
};

// A file that a study names is looked for beside the study.
std::string path_named_at(const config::Place& place, const std::string& name);

}  // namespace gleaner::simulator
