#include "dagman/reports.h"

#include <fmt/core.h>

#include "base/text.h"
#include "classad/print.h"

namespace gleaner::dagman {
namespace {

struct StateLabels {
  NodeState state;
  const char* attribute;   // After DAG_Nodes.
  const char* status_key;  // After Nodes.
  const char* status_name;
  const char* dot_mark;
};

constexpr StateLabels kLabels[] = {
    {NodeState::waiting, "Unready", "Unready", "NOT_READY", "I"},
    {NodeState::ready, "Ready", "Ready", "READY", "I"},
    {NodeState::pre, "Prerun", "Pre", "PRERUN", "Pre"},
    {NodeState::queued, "Queued", "Queued", "SUBMITTED", "R"},
    {NodeState::post, "Postrun", "Post", "POSTRUN", "Post"},
    {NodeState::done, "Done", "Done", "DONE", "Done"},
    {NodeState::failed, "Failed", "Failed", "ERROR", "E"},
    {NodeState::futile, "Futile", "Futile", "FUTILE", "F"},
};

const StateLabels& labels_of(NodeState state) { return kLabels[static_cast<std::size_t>(state)]; }

std::string string_literal(const std::string& text) { return classad::to_string(classad::Expr::of(text)); }

std::string dot_string(std::string_view text) {
  std::string escaped = "\"";
  for (const char c : text) escaped.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  return escaped + '"';
}

}  // namespace

classad::ClassAd progress_attributes(const Dag& dag, const Engine& engine) {
  classad::ClassAd ad;
  for (const StateLabels& labels : kLabels)
    ad.set(fmt::format("DAG_Nodes{}", labels.attribute), engine.count(labels.state));
  ad.set("DAG_NodesTotal", dag.nodes.size());
  ad.set("DAG_Status", static_cast<int>(engine.standing().shown()));
  ad.set("DAG_JobsIdle", engine.count(JobState::idle));
  ad.set("DAG_JobsRunning", engine.count(JobState::running));
  ad.set("DAG_JobsHeld", engine.count(JobState::held));
  return ad;
}

std::vector<std::string> progress_table(const Dag& dag, const Engine& engine) {
  constexpr const char* kStatusNames[] = {"OK", "ERROR", "NODE_FAILED", "ABORT", "RM", "CYCLE", "HALTED"};
  const int status = static_cast<int>(engine.standing().shown());
  using enum NodeState;
  return {fmt::format("DAG status: {} (DAG_STATUS_{})", status, kStatusNames[status]),
          fmt::format("Of {} nodes total:", dag.nodes.size()),
          " Done     Pre   Queued    Post   Ready   Un-Ready   Failed   Futile",
          "  ===     ===      ===     ===     ===        ===      ===      ===",
          fmt::format("{:5} {:7} {:8} {:7} {:7} {:10} {:8} {:8}", engine.count(done), engine.count(pre),
                      engine.count(queued), engine.count(post), engine.count(ready), engine.count(waiting),
                      engine.count(failed), engine.count(futile)),
          fmt::format("{} job proc(s) currently held", engine.count(JobState::held))};
}

std::string status_file_text(const Options& options, const Dag& dag, const Engine& engine, UnixTime now) {
  const std::optional<int> outcome = engine.outcome();
  const NodeState overall = !outcome ? NodeState::queued : *outcome == 0 ? NodeState::done : NodeState::failed;
  const auto state_value = [](NodeState state) {
    return fmt::format("{}; /* \"STATUS_{}\" */", static_cast<int>(state), labels_of(state).status_name);
  };
  std::vector<std::string> files;
  for (const std::string& file : options.sources.files) files.push_back(string_literal(file));
  std::string text = fmt::format(
      "[\n  Type = \"DagStatus\";\n  DagFiles = {{\n    {}\n  }};\n  Timestamp = {};\n  DagStatus = {}\n"
      "  NodesTotal = {};\n",
      join(files, ",\n    "), now, state_value(overall), dag.nodes.size());
  for (const StateLabels& labels : kLabels) {
    text += fmt::format("  Nodes{} = {};\n", labels.status_key, engine.count(labels.state));
  }
  const std::int64_t all_held = engine.count(JobState::held);
  text +=
      fmt::format("  JobProcsHeld = {};\n  JobProcsIdle = {};\n]\n", all_held, all_held + engine.count(JobState::idle));
  for (NodeId id = 0; id < dag.nodes.size(); ++id) {
    const Progress& progress = engine.progress(id);
    const std::int64_t held = engine.count(id, JobState::held);
    text += fmt::format(
        "[\n  Type = \"NodeStatus\";\n  Node = {};\n  NodeStatus = {}\n  StatusDetails = {};\n  RetryCount = {};\n"
        "  JobProcsQueued = {};\n  JobProcsHeld = {};\n]\n",
        string_literal(dag.nodes[id].name), state_value(progress.state), string_literal(progress.details),
        progress.retry, held + engine.count(id, JobState::idle) + engine.count(id, JobState::running), held);
  }
  const std::int64_t next = outcome ? 0 : now + dag.status_file->pause.count();
  return text + fmt::format("[\n  Type = \"StatusEnd\";\n  EndTime = {};\n  NextUpdate = {};\n]\n", now, next);
}

std::string dot_text(const Dag& dag, const Engine& engine, std::string_view header) {
  // A node's name has no space, so no join's is the same.
  const auto name = [&dag](Vertex vertex) {
    return dot_string(dag.is_node(vertex) ? dag.nodes[vertex].name : fmt::format("join {}", vertex - dag.nodes.size()));
  };
  std::string text = fmt::format("digraph DAG {{\n{}\n", header);
  for (Vertex vertex = 0; vertex < dag.graph.size(); ++vertex) {
    if (!dag.is_node(vertex)) {
      text += fmt::format("    {} [shape=point];\n", name(vertex));
      continue;
    }
    const char* mark = labels_of(engine.progress(vertex).state).dot_mark;
    text += fmt::format("    {} [shape=ellipse label={}];\n", name(vertex),
                        dot_string(fmt::format("{} ({})", dag.nodes[vertex].name, mark)));
  }
  text += '\n';
  for (Vertex vertex = 0; vertex < dag.graph.size(); ++vertex) {
    for (const Vertex child : dag.graph.children(vertex))
      text += fmt::format("    {} -> {};\n", name(vertex), name(child));
  }
  return text + "}\n";
}

}  // namespace gleaner::dagman
