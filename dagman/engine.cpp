#include "dagman/engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace gleaner::dagman {
namespace {

bool has_room(std::int64_t used, std::int64_t limit) { return limit == 0 || used < limit; }

template <class Enum>
std::size_t index_of(Enum value) {
  return static_cast<std::size_t>(value);
}

Phase phase_of(NodeState state) { return state == NodeState::pre ? Phase::pre : Phase::post; }

std::string failure_text(int result) {
  if (result == kJobRemoved) return "was removed";
  return result < 0 ? fmt::format("failed with signal {}", -result) : fmt::format("failed with status {}", result);
}

// The value of a word that only POST scripts have.
std::optional<std::string> result_word(const std::string& name, const Progress& progress) {
  if (name == "RETURN") return std::to_string(progress.result);
  if (name == "PRE_SCRIPT_RETURN") return std::to_string(progress.pre_result);
  if (name == "SUCCESS") return progress.result == 0 ? "True" : "False";
  const Cluster last = progress.clusters.empty() ? Cluster{-1, 0} : progress.clusters.back();
  if (name == "JOBID") return job::JobId{last.id, last.jobs - 1}.text();
  if (name == "CLUSTERID") return std::to_string(last.id);

  int jobs = 0, removed = 0;
  std::vector<std::string> codes;
  for (const auto& [result, count] : progress.ends) {
    jobs += count;
    if (result == kJobRemoved) {
      removed = count;
    } else {
      codes.push_back(name == "EXIT_CODES" ? std::to_string(result) : fmt::format("{}:{}", result, count));
    }
  }
  if (name == "JOB_COUNT") return std::to_string(jobs);
  if (name == "JOB_ABORT_COUNT") return std::to_string(removed);
  if (name == "EXIT_CODES" || name == "EXIT_CODE_COUNTS") return join(codes, ",");
  return std::nullopt;
}

}  // namespace

Engine::Engine(const Dag& dag, const Limits& limits, std::vector<Progress> saved, Standing standing,
               std::int64_t own_cluster)
    : dag_(dag),
      limits_(limits),
      progress_(std::move(saved)),
      standing_(standing),
      own_cluster_(own_cluster),
      parents_left_(dag.graph.size()),
      doomed_(dag.graph.size()),
      changed_(dag.nodes.size()),
      categories_(dag.category_limits.size()) {
  progress_.resize(dag.nodes.size());
  for (Vertex vertex = 0; vertex < dag.graph.size(); ++vertex) parents_left_[vertex] = dag.graph.parents(vertex).size();
  for (Vertex vertex = 0; vertex < dag.graph.size(); ++vertex) {
    if (!dag.is_node(vertex)) {
      if (dag.graph.parents(vertex).empty()) release_children(vertex);
      continue;
    }
    NodeState& state = progress_[vertex].state;
    if (dag.nodes[vertex].done && state == NodeState::waiting) state = NodeState::done;
    ++nodes_in_[index_of(state)];
    if (state == NodeState::done) release_children(vertex);
  }
  for (NodeId id = 0; id < dag.nodes.size(); ++id) resume(id);
  // Last, since it may begin other nodes or stop the DAG.
  for (NodeId id = 0; id < dag.nodes.size(); ++id) pass_over_lost_script(id);
  consider_final_node();
}

void Engine::resume(NodeId id) {
  Progress& progress = progress_[id];
  // The DAG's file may have given it another parent since the progress was saved.
  if (parents_left_[id] > 0 && (progress.state == NodeState::ready || progress.state == NodeState::pre)) {
    set_state(id, NodeState::waiting);
  }
  switch (progress.state) {
    case NodeState::waiting:
      if (parents_left_[id] == 0 && id != dag_.final_node && may_run(id)) begin_try(id);
      return;
    case NodeState::ready:
      return line_up(ready_, id);
    case NodeState::pre:
    case NodeState::post:
      if (dag_.nodes[id].script(phase_of(progress.state))) await_script(id, phase_of(progress.state));
      return;
    case NodeState::queued:
      progress.result = 0;  // The log will tell again.
      progress.details.clear();
      progress.ends.clear();
      take_place(id);
      track(id);
      if (may_run(id)) return;
      for (const Cluster& cluster : progress.clusters) effects_.unwanted.push_back(cluster.id);
      return;
    default:
      return;
  }
}

// The DAG's file may have lost the line since the progress was saved.
void Engine::pass_over_lost_script(NodeId id) {
  const NodeState state = progress_[id].state;
  if (state == NodeState::pre && !dag_.nodes[id].pre) make_ready(id);
  if (state == NodeState::post && !dag_.nodes[id].post) conclude(id, progress_[id].result);
}

void Engine::set_state(NodeId id, NodeState state) {
  --nodes_in_[index_of(std::exchange(progress_[id].state, state))];
  ++nodes_in_[index_of(state)];
  if (!changed_[id]) effects_.changed.push_back(id);
  changed_[id] = true;
}

Effects Engine::take_effects() {
  for (const NodeId id : effects_.changed) changed_[id] = false;
  return std::exchange(effects_, {});
}

void Engine::line_up(Line& line, NodeId id) { line.emplace(-std::int64_t{dag_.nodes[id].priority}, ++tickets_, id); }

void Engine::begin_try(NodeId id) {
  progress_[id] = {.state = progress_[id].state, .retry = progress_[id].retry};
  if (dag_.nodes[id].pre) return await_script(id, Phase::pre);
  make_ready(id);
}

void Engine::make_ready(NodeId id) {
  set_state(id, NodeState::ready);
  line_up(ready_, id);
}

// Scripts.

void Engine::await_script(NodeId id, Phase phase) {
  set_state(id, phase == Phase::pre ? NodeState::pre : NodeState::post);
  line_up(scripts_due_[index_of(phase)], id);
}

std::optional<ScriptRun> Engine::next_script(Time now) {
  while (!deferred_.empty() && deferred_.begin()->first <= now) {
    const NodeId id = deferred_.extract(deferred_.begin()).mapped();
    line_up(scripts_due_[index_of(phase_of(progress_[id].state))], id);
  }
  for (const Phase phase : {Phase::post, Phase::pre}) {
    Line& line = scripts_due_[index_of(phase)];
    std::int64_t& running = scripts_running_[index_of(phase)];
    if (line.empty() || !has_room(running, phase == Phase::pre ? limits_.pre : limits_.post)) continue;
    if (running >= kMostScripts || (phase == Phase::pre && is_halted())) continue;
    ++running;
    ScriptRun run{std::get<NodeId>(line.extract(line.begin()).value()), phase};
    const Node& node = dag_.nodes[run.node];
    for (const std::string& word : node.script(phase)->words) run.words.push_back(fill_in(run.node, phase, word));
    note(fmt::format("Running {} script of Node {}...", name_of_phase(phase), node.name));
    return run;
  }
  return std::nullopt;
}

std::string Engine::fill_in(NodeId id, Phase phase, const std::string& word) const {
  if (!word.starts_with('$')) return word;
  const Progress& progress = progress_[id];
  const std::string name = upper(word.substr(1));
  if (name == "JOB" || name == "NODE") return dag_.nodes[id].name;
  if (name == "RETRY") return std::to_string(progress.retry);
  if (name == "MAX_RETRIES") return std::to_string(dag_.nodes[id].retries);
  if (name == "DAG_STATUS") return std::to_string(index_of(standing_.shown()));
  if (name == "FAILED_COUNT") return std::to_string(count(NodeState::failed));
  if (name == "FUTILE_COUNT") return std::to_string(count(NodeState::futile));
  if (name == "QUEUED_COUNT") return std::to_string(count(NodeState::queued));
  if (name == "DONE_COUNT") return std::to_string(count(NodeState::done));
  if (name == "NODE_COUNT") return std::to_string(dag_.nodes.size());
  if (name == "DAGID") return std::to_string(own_cluster_);
  return phase == Phase::pre ? word : result_word(name, progress).value_or(word);
}

std::optional<Time> Engine::next_deferred_script() const {
  return deferred_.empty() ? std::nullopt : std::optional(deferred_.begin()->first);
}

void Engine::script_ended(NodeId id, int result, Time now) {
  const Node& node = dag_.nodes[id];
  const Phase phase = phase_of(progress_[id].state);
  const Script& script = *node.script(phase);
  --scripts_running_[index_of(phase)];
  note(fmt::format("{} Script of node {} {}.", name_of_phase(phase), node.name,
                   result == 0 ? "completed successfully" : failure_text(result)));
  if (result == script.defer_status) {
    deferred_.emplace(now + script.defer_pause, id);
    return;
  }
  progress_[id].details = result == 0 ? "" : fmt::format("{} Script {}", name_of_phase(phase), failure_text(result));
  phase == Phase::pre ? pre_script_ended(id, result) : conclude(id, result);
  consider_final_node();
}

void Engine::pre_script_ended(NodeId id, int result) {
  const Node& node = dag_.nodes[id];
  progress_[id].pre_result = result;
  if (result == node.pre_skip) return finish(id, true);
  if (result == 0) return node.abort_on == 0 ? abort_by(id) : make_ready(id);
  if (result == node.abort_on || !node.post || !limits_.always_run_post) return conclude(id, result);
  progress_[id].result = kPreScriptFailed;
  await_script(id, Phase::post);
}

// Jobs.

std::optional<NodeId> Engine::next_submission() {
  while (!ready_.empty() && !is_halted() && has_room(places_taken_, limits_.jobs) &&
         has_room(count(JobState::idle) + count(JobState::held), limits_.idle)) {
    auto entry = ready_.extract(ready_.begin());
    const NodeId id = std::get<NodeId>(entry.value());
    const Node& node = dag_.nodes[id];
    Category& category = categories_[node.category];
    if (!has_room(category.queued, dag_.category_limits[node.category])) {
      category.blocked.insert(std::move(entry));
      continue;
    }
    take_place(id);
    if (!node.noop) return id;
    queued(id, {});
  }
  return std::nullopt;
}

void Engine::take_place(NodeId id) {
  ++places_taken_;
  ++categories_[dag_.nodes[id].category].queued;
}

void Engine::leave_place(NodeId id) {
  Category& category = categories_[dag_.nodes[id].category];
  --places_taken_;
  --category.queued;
  if (!category.blocked.empty()) ready_.insert(category.blocked.extract(category.blocked.begin()));
}

void Engine::queued(NodeId id, std::vector<Cluster> clusters) {
  progress_[id].clusters = std::move(clusters);
  if (progress_[id].clusters.empty()) return jobs_ended(id);
  set_state(id, NodeState::queued);
  track(id);
}

void Engine::track(NodeId id) {
  for (const Cluster& cluster : progress_[id].clusters) {
    live_[cluster.id] = {id, std::vector(static_cast<std::size_t>(cluster.jobs), JobState::idle), cluster.jobs};
    jobs_in_[index_of(JobState::idle)] += cluster.jobs;
  }
  clusters_left_[id] = progress_[id].clusters.size();
}

void Engine::submit_failed(NodeId id, std::string why) {
  progress_[id].result = kSubmitFailed;
  progress_[id].details = "Job submit failed: " + std::move(why);
  note(fmt::format("ERROR: Node {}: {}", dag_.nodes[id].name, progress_[id].details));
  jobs_ended(id);
}

void Engine::postpone(NodeId id) {
  leave_place(id);
  if (!may_run(id)) return set_state(id, NodeState::waiting);
  set_state(id, NodeState::ready);
  ready_.emplace(-std::int64_t{dag_.nodes[id].priority}, 0, id);  // It keeps its turn.
}

std::vector<NodeId> Engine::withdraw_from(std::int32_t cluster) {
  std::vector<NodeId> withdrawn;
  for (auto at = live_.lower_bound(cluster); at != live_.end(); at = live_.erase(at)) {
    for (const JobState state : at->second.jobs) --jobs_in_[index_of(state)];
    const NodeId id = at->second.node;
    if (clusters_left_.erase(id) == 0) continue;
    progress_[id].clusters.clear();
    postpone(id);
    if (may_run(id)) withdrawn.push_back(id);
  }
  // Another job may be given those numbers.
  std::erase_if(effects_.unwanted, [cluster](std::int32_t id) { return id >= cluster; });
  consider_final_node();
  return withdrawn;
}

void Engine::job_changed(job::JobId job, JobState state, int result) {
  const auto found = live_.find(job.cluster);
  if (found == live_.end() || job.proc < 0 || std::cmp_greater_equal(job.proc, found->second.jobs.size())) return;
  LiveCluster& cluster = found->second;
  const NodeId id = cluster.node;
  JobState& known = cluster.jobs[static_cast<std::size_t>(job.proc)];
  if (known == JobState::ended) return;
  --jobs_in_[index_of(std::exchange(known, state))];
  ++jobs_in_[index_of(state)];
  if (state != JobState::ended) return;

  note(fmt::format("Node {} job proc ({}.0) {}.", dag_.nodes[id].name, job.text(),
                   result == 0 ? "completed successfully" : failure_text(result)));
  ++progress_[id].ends[result];
  if (--cluster.left == 0) {
    live_.erase(found);
    --clusters_left_.at(id);
  }
  if (result != 0 && progress_[id].result == 0) job_failed(id, job, result);
  if (clusters_left_.at(id) > 0) return;
  clusters_left_.erase(id);
  jobs_ended(id);
}

// The node's other jobs can no longer make it succeed.
void Engine::job_failed(NodeId id, job::JobId job, int result) {
  Progress& progress = progress_[id];
  progress.result = result;
  progress.details = fmt::format("Job proc ({}.0) {}", job.text(), failure_text(result));
  for (const Cluster& cluster : progress.clusters) {
    if (live_.contains(cluster.id) && may_run(id)) effects_.unwanted.push_back(cluster.id);
  }
}

void Engine::cluster_left(std::int32_t cluster) {
  for (std::int32_t proc = 0; live_.contains(cluster); ++proc)
    job_changed({cluster, proc}, JobState::ended, kJobRemoved);
}

void Engine::jobs_ended(NodeId id) {
  leave_place(id);
  const bool has_post = dag_.nodes[id].post != nullptr;
  if (!may_run(id)) {
    const int result = progress_[id].result;
    has_post || result == kJobRemoved ? cut_short(id) : finish(id, result == 0);
  } else if (has_post) {
    await_script(id, Phase::post);
  } else {
    conclude(id, progress_[id].result);
  }
  consider_final_node();
}

// Results.

void Engine::conclude(NodeId id, int result) {
  const Node& node = dag_.nodes[id];
  Progress& progress = progress_[id];
  if (result == node.abort_on) {
    abort_by(id);
  } else if (result != 0 && result != node.unless_exit && progress.retry < node.retries) {
    note(fmt::format("Retrying node {} (retry #{} of {})...", node.name, ++progress.retry, node.retries));
    return begin_try(id);
  }
  finish(id, result == 0);
}

void Engine::finish(NodeId id, bool succeeded) {
  Progress& progress = progress_[id];
  set_state(id, succeeded ? NodeState::done : NodeState::failed);
  if (succeeded) {
    progress.details.clear();
    for (const NodeId child : release_children(id)) {
      if (progress_[child].state == NodeState::waiting && may_run(child)) begin_try(child);
    }
    return;
  }
  if (progress.retry > 0) progress.details += fmt::format(" (after {} node retries)", progress.retry);
  if (standing_.status == DagStatus::ok) standing_.status = DagStatus::node_failed;
  doom_descendants(id);
}

// It has not failed, and is left to a later run. The FINAL node fails, or a restart would begin it again.
void Engine::cut_short(NodeId id) {
  progress_[id].details = "The DAG was stopped";
  set_state(id, id == dag_.final_node ? NodeState::failed : NodeState::waiting);
}

// Gives the nodes that now have no parent left.
std::vector<NodeId> Engine::release_children(Vertex vertex) {
  std::vector<NodeId> released;
  for (std::vector<Vertex> passed{vertex}; !passed.empty();) {
    const Vertex parent = passed.back();
    passed.pop_back();
    for (const Vertex child : dag_.graph.children(parent)) {
      if (--parents_left_[child] == 0) (dag_.is_node(child) ? released : passed).push_back(child);
    }
  }
  return released;
}

void Engine::doom_descendants(NodeId id) {
  for (std::vector<Vertex> reached{id}; !reached.empty();) {
    const Vertex parent = reached.back();
    reached.pop_back();
    for (const Vertex child : dag_.graph.children(parent)) {
      if (doomed_[child] || (dag_.is_node(child) && progress_[child].state != NodeState::waiting)) continue;
      doomed_[child] = true;
      if (dag_.is_node(child)) set_state(child, NodeState::futile);
      reached.push_back(child);
    }
  }
}

// The end.

void Engine::abort_by(NodeId id) {
  const Node& node = dag_.nodes[id];
  note(fmt::format("Aborting DAG because we got the ABORT-DAG-ON value, {}, from node {}", node.abort_on.value_or(0),
                   node.name));
  standing_.abort_status = node.abort_status;
  set_state(id, NodeState::waiting);  // So that stopping passes it by.
  stop(DagStatus::aborted);
}

void Engine::remove() {
  final_stopped_ = final_node_has_begun();
  stop(DagStatus::removed);
  consider_final_node();
}

void Engine::set_halted(bool halted) {
  halted_ = halted;
  const std::int64_t busy = count(NodeState::queued) + count(NodeState::post) + scripts_running_[index_of(Phase::pre)];
  if (!is_halted() || busy > 0 || at_rest()) return;
  note("The DAG is halted, and its jobs and scripts have ended");
  stop(DagStatus::halted);
  consider_final_node();
}

bool Engine::is_halted() const { return halted_ && !standing_.stopped() && !final_node_has_begun(); }

bool Engine::final_node_has_begun() const {
  return dag_.final_node && progress_[*dag_.final_node].state != NodeState::waiting;
}

void Engine::stop(DagStatus why) {
  standing_.status = why;
  ready_.clear();
  for (Category& category : categories_) category.blocked.clear();
  scripts_due_ = {};
  scripts_running_ = {};
  deferred_.clear();
  effects_.kill_scripts = true;
  effects_.unwanted = live_clusters();
  for (NodeId id = 0; id < progress_.size(); ++id) {
    const NodeState state = progress_[id].state;
    if (state == NodeState::ready || state == NodeState::pre || state == NodeState::post) cut_short(id);
  }
}

bool Engine::at_rest() const {
  return count(NodeState::ready) + count(NodeState::pre) + count(NodeState::queued) + count(NodeState::post) == 0;
}

void Engine::consider_final_node() {
  if (!dag_.final_node || !at_rest() || !may_run(*dag_.final_node)) return;
  if (!final_node_has_begun()) begin_try(*dag_.final_node);
}

std::optional<int> Engine::outcome() const {
  if (!at_rest()) return std::nullopt;
  if (standing_.status == DagStatus::removed) return 2;
  if (dag_.final_node) return progress_[*dag_.final_node].state == NodeState::done ? 0 : 1;
  if (standing_.status == DagStatus::aborted) return standing_.abort_status;
  return standing_.status == DagStatus::ok ? 0 : 1;
}

std::int64_t Engine::count(NodeId id, JobState state) const {
  std::int64_t jobs = 0;
  for (const Cluster& cluster : progress_[id].clusters) {
    if (const auto found = live_.find(cluster.id); found != live_.end())
      jobs += std::ranges::count(found->second.jobs, state);
  }
  return jobs;
}

std::optional<NodeId> Engine::node_of(std::int32_t cluster) const {
  const auto found = live_.find(cluster);
  return found == live_.end() ? std::nullopt : std::optional(found->second.node);
}

std::vector<std::int32_t> Engine::live_clusters() const {
  std::vector<std::int32_t> ids;
  for (const auto& [id, cluster] : live_) ids.push_back(id);
  return ids;
}

}  // namespace gleaner::dagman
