// simulator/study.h: all that one simulation is given: the configuration, the machines, their owners and the jobs.
#pragma once

#include "negotiator/settings.h"
#include "schedd/context.h"
#include "simulator/office.h"
#include "simulator/workload.h"
#include "startd/resources.h"
#include "startd/settings.h"

namespace gleaner::simulator {

inline constexpr std::int64_t kMostMachines = 10'000;
inline const std::string kSubmitHostName = "submit";

// The times are for each GiB of a job's memory. The defaults are those measured in docs/standard-universe.md.
struct CheckpointCosts {
  double move_seconds = 16.7;        // Half of it to save a job, and half to resume it.
  double freeze_seconds = 4.7;       // The part of saving for which the job stands still.
  double changed = 0.01;             // What a later checkpoint sends, beside the first.
  std::int64_t link_mbits = 10'000;  // The submit host's.
};

// Machines that are alike.
struct Fleet {
  std::string name;
  std::int64_t count = 1;
  startd::Settings settings;
  startd::Layout layout;
  std::optional<OfficeHours> owners;

  std::int64_t cores() const { return layout.total.kinds().front().amount; }
};

struct Study {
  std::int64_t seed = 1;
  Duration warm_up{};
  Duration duration{};  // 0: until the jobs have finished, or for a week after the last has come.
  CheckpointCosts checkpoints;
  negotiator::Settings negotiator;
  schedd::Settings schedd;
  std::vector<Fleet> fleets;
  Workload workload;
  std::vector<Diagnostic> warnings;
};

// From the command line.
struct Variations {
  std::vector<std::string> definitions;  // NAME=VALUE, for the study's $(NAME).
  std::vector<std::string> knobs;        // Statements that come after the configuration.
  std::optional<std::string> config_file, seed, duration;
};

Result<Study> read_study(std::string text, const std::string& file, const Variations& variations = {});

}  // namespace gleaner::simulator
