// dagman/dag.h: what a DAG's files say. Nothing here changes while it runs.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/files.h"
#include "config/macros.h"
#include "dagman/graph.h"

namespace gleaner::dagman {

using NodeId = Vertex;

// A line of one of Dag::files.
struct Origin {
  std::uint32_t file = 0;
  int line = 0;
};

enum class Phase : std::uint8_t { pre, post };
inline const char* name_of_phase(Phase phase) { return phase == Phase::pre ? "PRE" : "POST"; }

struct Script {
  Origin origin;
  std::vector<std::string> words;   // The program and its arguments.
  std::optional<int> defer_status;  // With this exit status it runs again, after the pause.
  std::chrono::seconds defer_pause{};
  std::string debug_file;
  bool debug_output = false, debug_errors = false;
};

// One VARS line.
struct Variables {
  std::vector<std::pair<std::string, std::string>> values;
  std::optional<bool> append;
};

// A submit description within a DAG's file. Its first line is the one after `origin`.
struct Description {
  Origin origin;
  std::string text;
};

struct Node {
  std::string name;
  Origin origin;
  std::string file;  // Its submit description, or a sub-DAG. Relative to `dir`, as its scripts are.
  std::string dir;   // Relative to the folder in which the DAG runs, which is "".
  // Shared, since ALL_NODES gives one to many.
  std::shared_ptr<const Description> description;  // In place of `file`.
  std::shared_ptr<const Script> pre, post;
  std::vector<std::shared_ptr<const Variables>> variables;

  int retries = 0;
  int priority = 0;
  std::uint32_t category = 0;
  std::optional<int> unless_exit, pre_skip, abort_on;
  int abort_status = 0;
  bool is_subdag = false, noop = false, done = false;

  const Script* script(Phase phase) const { return (phase == Phase::pre ? pre : post).get(); }
};

struct DotFile {
  std::string path, header_file;
  bool update = false, overwrite = true;
};

struct StatusFile {
  std::string path;
  std::chrono::seconds pause{};
  bool always_update = false;
};

struct Dag {
  std::vector<Node> nodes;
  std::unordered_map<std::string, NodeId> by_name;
  Graph graph;
  std::optional<NodeId> final_node;
  std::vector<std::int64_t> category_limits{0};  // 0 is no limit, and category 0 is no category.

  std::optional<DotFile> dot_file;
  std::optional<StatusFile> status_file;
  std::string config_file;
  std::vector<std::string> job_attributes;  // NAME = VALUE, for condor_dagman's own job.
  std::vector<std::string> env_names, env_values;

  std::vector<std::string> files;
  std::vector<Diagnostic> warnings;

  bool is_node(Vertex vertex) const { return vertex < nodes.size(); }
  config::Place place(Origin origin) const { return {files[origin.file], origin.line}; }
};

// `path` as seen from the folder in which the DAG runs, if it is written for `dir`.
inline std::string under(const std::string& dir, const std::string& path) {
  return dir.empty() ? path : join_path(dir, path);
}

}  // namespace gleaner::dagman
