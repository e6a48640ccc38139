// dagman/progress.h: how far a DAG has come. With the nodes' event log, this is all that it needs to go on.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gleaner::dagman {

// Numbered as in HTCondor's node status file. A futile node has an ancestor that failed.
enum class NodeState : std::uint8_t { waiting, ready, pre, queued, post, done, failed, futile };
inline constexpr std::array<std::string_view, 8> kNodeStateNames{"waiting", "ready", "pre",    "queued",
                                                                 "post",    "done",  "failed", "futile"};
inline std::string_view name_of_state(NodeState state) { return kNodeStateNames.at(static_cast<std::size_t>(state)); }

// $DAG_STATUS.
enum class DagStatus : std::uint8_t { ok, error, node_failed, aborted, removed, halted = 6 };

// A result is an exit status, or minus a signal's number, or one of these.
inline constexpr int kNoScript = -1;
inline constexpr int kSubmitFailed = -1001;
inline constexpr int kJobRemoved = -1002;
inline constexpr int kPreScriptFailed = -1004;

struct Cluster {
  std::int32_t id = 0, jobs = 0;
  bool operator==(const Cluster&) const = default;
};

// Of a node's latest try.
struct Progress {
  NodeState state = NodeState::waiting;
  int retry = 0;
  int pre_result = kNoScript;
  int result = 0;  // That of its first job to fail.
  std::vector<Cluster> clusters;
  std::string details;      // Why it failed.
  std::map<int, int> ends;  // How many of its jobs had each result.

  bool operator==(const Progress&) const = default;
};

struct Standing {
  DagStatus status = DagStatus::ok;
  int abort_status = 0;

  bool stopped() const { return status >= DagStatus::aborted; }
  // An abort that returns 0 is a way to succeed early.
  DagStatus shown() const { return status == DagStatus::aborted && abort_status == 0 ? DagStatus::ok : status; }
  bool operator==(const Standing&) const = default;
};

}  // namespace gleaner::dagman
