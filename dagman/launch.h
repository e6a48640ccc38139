// dagman/launch.h: all that comes before a DAG runs: reading it, checking it, and describing the job that manages it.
#pragma once

#include "dagman/options.h"

namespace gleaner::dagman {

struct FreshRun {
  Dag dag;                   // With what earlier runs did marked as done.
  std::string resumed_from;  // The rescue file, or the journal of a run that left none. Empty if it starts over.
  std::int64_t next_rescue = 1;
};

// Changes nothing on disk.
Result<FreshRun> load_fresh_run(const Options& options);

// What only condor_submit_dag is told.
struct Launch {
  Options options;
  bool update_submit = false;  // Go on although an earlier run's files are there.
  bool import_env = false;
  std::vector<std::string> env_names, env_values;
  std::vector<std::string> statements;  // For the job's description.
  std::string program;                  // Empty: the condor_dagman beside this program.
};

// Clears away an earlier run as far as `launch` says, and writes FILE.condor.sub. Gives its text.
Result<std::string> prepare(const Launch& launch, const FreshRun& run);

}  // namespace gleaner::dagman
