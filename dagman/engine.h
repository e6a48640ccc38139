// dagman/engine.h: a DAG's decisions: what runs next, what a result means, and when it is over.
// No I/O or clock here. The caller reports what has happened, asks for work until there is none, and stores the changed
// nodes' progress before it acts on a submission. Each change costs in step with the edges that it touches.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "dagman/dag.h"
#include "dagman/progress.h"
#include "job/ids.h"

namespace gleaner::dagman {

// Of each phase at once, whatever the limits say: each takes one of the process's 1,024 descriptors.
inline constexpr std::int64_t kMostScripts = 400;

// 0 is no limit.
struct Limits {
  std::int64_t jobs = 0, idle = 0, pre = 0, post = 0;
  bool always_run_post = false;
};

enum class JobState : std::uint8_t { idle, running, held, ended };

struct ScriptRun {
  NodeId node = 0;
  Phase phase = Phase::pre;
  std::vector<std::string> words;  // With $JOB and the like filled in.
};

struct Effects {
  std::vector<NodeId> changed;         // Each once.
  std::vector<std::int32_t> unwanted;  // Clusters to remove from the queue.
  bool kill_scripts = false;           // All that were started before. Their ends are not to be reported.
  std::vector<std::string> notes;      // For the DAG's own log, in the words that HTCondor's monitors look for.
};

class Engine {
 public:
  // `saved` is empty, or has one for each node. Scripts that were running run again, and the jobs of queued nodes are
  // taken to be idle until told otherwise. `dag` must outlive this.
  Engine(const Dag& dag, const Limits& limits, std::vector<Progress> saved = {}, Standing standing = {},
         std::int64_t own_cluster = 0);

  std::optional<ScriptRun> next_script(Time now);
  void script_ended(NodeId id, int result, Time now);
  std::optional<Time> next_deferred_script() const;

  // To be answered at once by queued(), submit_failed() or postpone().
  std::optional<NodeId> next_submission();
  void queued(NodeId id, std::vector<Cluster> clusters);
  void submit_failed(NodeId id, std::string why);
  void postpone(NodeId id);
  // The nodes that were queued with this cluster and later ones never reached the queue. Gives those that are ready
  // again.
  std::vector<NodeId> withdraw_from(std::int32_t cluster);

  // These ignore other jobs, and jobs that have ended, so reports may be repeated.
  void job_changed(job::JobId job, JobState state, int result = 0);
  void cluster_left(std::int32_t cluster);  // Those of its jobs that have not ended never will.
  // The DAG's own job was removed.
  void remove();
  // While it is halted no job or PRE script starts, and it stops once the others have ended. Say so before each round
  // of work.
  void set_halted(bool halted);
  bool is_halted() const;

  Effects take_effects();
  // The exit status, once nothing more will happen.
  std::optional<int> outcome() const;

  const Progress& progress(NodeId id) const { return progress_[id]; }
  const std::vector<Progress>& all_progress() const { return progress_; }
  const Standing& standing() const { return standing_; }
  std::int64_t count(NodeState state) const { return nodes_in_.at(static_cast<std::size_t>(state)); }
  std::int64_t count(JobState state) const { return jobs_in_.at(static_cast<std::size_t>(state)); }
  std::int64_t count(NodeId id, JobState state) const;
  // Of a cluster that has jobs which have not ended.
  std::optional<NodeId> node_of(std::int32_t cluster) const;
  std::vector<std::int32_t> live_clusters() const;

 private:
  // Higher priority first, and then whichever has waited longest.
  using Line = std::set<std::tuple<std::int64_t, std::uint64_t, NodeId>>;
  struct Category {
    std::int64_t queued = 0;
    Line blocked;
  };
  struct LiveCluster {
    NodeId node = 0;
    std::vector<JobState> jobs;
    std::int32_t left = 0;
  };

  void resume(NodeId id);
  void pass_over_lost_script(NodeId id);
  void set_state(NodeId id, NodeState state);
  void line_up(Line& line, NodeId id);
  void await_script(NodeId id, Phase phase);
  std::string fill_in(NodeId id, Phase phase, const std::string& word) const;
  void begin_try(NodeId id);
  void make_ready(NodeId id);
  void take_place(NodeId id);
  void leave_place(NodeId id);
  void track(NodeId id);
  void pre_script_ended(NodeId id, int result);
  void job_failed(NodeId id, job::JobId job, int result);
  void jobs_ended(NodeId id);
  void conclude(NodeId id, int result);
  void finish(NodeId id, bool succeeded);
  void cut_short(NodeId id);
  std::vector<NodeId> release_children(Vertex vertex);
  void doom_descendants(NodeId id);
  void abort_by(NodeId id);
  void stop(DagStatus why);
  bool may_run(NodeId id) const { return !standing_.stopped() || (id == dag_.final_node && !final_stopped_); }
  bool at_rest() const;
  bool final_node_has_begun() const;
  void consider_final_node();
  void note(std::string text) { effects_.notes.push_back(std::move(text)); }

  const Dag& dag_;
  Limits limits_;
  std::vector<Progress> progress_;
  Standing standing_;
  std::int64_t own_cluster_;
  bool final_stopped_ = false, halted_ = false;
  std::vector<std::size_t> parents_left_;
  std::vector<bool> doomed_, changed_;
  std::array<std::int64_t, kNodeStateNames.size()> nodes_in_{};
  std::array<std::int64_t, 4> jobs_in_{};

  std::uint64_t tickets_ = 0;
  Line ready_;
  std::vector<Category> categories_;
  std::int64_t places_taken_ = 0;
  std::map<std::int32_t, LiveCluster> live_;
  std::unordered_map<NodeId, std::size_t> clusters_left_;

  std::array<Line, 2> scripts_due_;  // By phase.
  std::array<std::int64_t, 2> scripts_running_{};
  std::multimap<Time, NodeId> deferred_;
  Effects effects_;
};

}  // namespace gleaner::dagman
