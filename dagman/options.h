// dagman/options.h: how a DAG is to be run, and the names of the files that it leaves.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "dagman/engine.h"
#include "dagman/parser.h"

namespace gleaner::dagman {

// What condor_submit_dag passes on to condor_dagman.
struct Options {
  Sources sources;
  std::optional<std::int64_t> max_jobs, max_idle, max_pre, max_post;
  std::optional<bool> always_run_post;
  std::int64_t priority = 0;  // Added to each node's.
  bool force = false;         // Pay no heed to earlier runs.
  bool auto_rescue = true;
  std::int64_t rescue_from = 0;
  bool suppress_notification = false;
  bool allow_missing = false;  // A file that is not there yet is only a warning.
  std::string config_file, outfile_dir;

  std::vector<std::string> to_arguments() const;
  // The first DAG's file, with this after its name.
  std::string file(std::string_view suffix) const { return sources.files.at(0) + std::string(suffix); }
  std::string out_file() const;
};

inline constexpr std::string_view kSubmitSuffix = ".condor.sub";
inline constexpr std::string_view kOwnLogSuffix = ".dagman.log";
inline constexpr std::string_view kNodesLogSuffix = ".nodes.log";
inline constexpr std::string_view kHaltSuffix = ".halt";
inline constexpr std::string_view kJournalSuffix = ".journal";
inline constexpr std::string_view kLockSuffix = ".lock";

// The DAGs' files that to_arguments() named.
Sources sources_in(const std::vector<std::string>& arguments);

struct Settings {
  Limits limits;
  bool append_variables = false;
  std::vector<Diagnostic> warnings;
};

// The options come first, then the DAG's own configuration, then the pool's.
Result<Settings> settings_for(const Options& options, const Dag& dag, const config::Config& pool);

}  // namespace gleaner::dagman
