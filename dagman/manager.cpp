#include "dagman/manager.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/files.h"
#include "base/steps.h"
#include "base/text.h"
#include "dagman/reports.h"
#include "dagman/rescue.h"
#include "job/attributes.h"

namespace gleaner::dagman {
namespace {

// The nodes that are made in this time share a commit, and run while the next ones are made.
constexpr Duration kBatchTime = 10ms;
constexpr Duration kPublishPause = 250ms;
constexpr Duration kHaltPause = 1s;  // Nothing tells of the halt file's removal.
constexpr Duration kLongestRetryPause = 1min;
// A full disk can keep an event out of the log for good, so now and then the queue is asked too.
constexpr Duration kReconcilePause = 15min;

struct EventMeaning {
  job::EventCode code;
  const char* name;
  std::optional<JobState> state;
};

constexpr EventMeaning kMeanings[] = {
    {job::EventCode::submit, "SUBMIT", std::nullopt},
    {job::EventCode::execute, "EXECUTE", JobState::running},
    {job::EventCode::evicted, "JOB_EVICTED", JobState::idle},
    {job::EventCode::terminated, "JOB_TERMINATED", JobState::ended},
    {job::EventCode::shadow_exception, "SHADOW_EXCEPTION", JobState::idle},
    {job::EventCode::aborted, "JOB_ABORTED", JobState::ended},
    {job::EventCode::held, "JOB_HELD", JobState::held},
    {job::EventCode::released, "JOB_RELEASED", JobState::idle},
    {job::EventCode::reconnect_failed, "JOB_RECONNECT_FAILED", JobState::idle},
    {job::EventCode::cluster_remove, "CLUSTER_REMOVE", std::nullopt},
};

std::string_view second_line(std::string_view text) {
  text.remove_prefix(text.find('\n') + 1);
  return trim(text.substr(0, text.find('\n')));
}

// "(1) Normal termination (return value 3)", or "(0) Abnormal termination (signal 9)".
int result_of(const job::Event& terminated) {
  const std::string_view line = second_line(terminated.text);
  const std::vector<std::string> words = split(line, " )");
  const auto number = static_cast<int>(words.empty() ? 1 : parse_int(words.back()).value_or(1));
  return line.starts_with("(1)") ? number : -number;
}

job::JobId id_in(const classad::ClassAd& ad) {
  return {static_cast<std::int32_t>(ad.get_int(job::attr::kClusterId).value_or(0)),
          static_cast<std::int32_t>(ad.get_int(job::attr::kProcId).value_or(0))};
}

bool has_completed(const classad::ClassAd& ad) {
  return ad.get_int(job::attr::kJobStatus) == static_cast<int>(job::JobStatus::completed);
}

}  // namespace

Manager::Manager(Run& run, Logbook& logbook)
    : run_(run),
      dag_(run.dag),
      logbook_(logbook),
      engine_(run.dag, run.settings.limits, std::move(run.saved.nodes), run.saved.summary.standing,
              run.saved.header.cluster),
      maker_(run.dag, run.options, run.settings, run.config, run.own_job, run.folder,
             [this](const Diagnostic& warning) { logbook_.warn(warning); }),
      schedd_(run.config, static_cast<std::int32_t>(run.saved.header.cluster)),
      scripts_(run.dag, run.folder),
      state_files_(run.options, run.dag, engine_, logbook),
      unconfirmed_(run.saved.summary.unconfirmed) {}

Result<int> Manager::run() {
  TRY(start());
  while (true) {
    TRY(step());
    if (const std::optional<int> status = engine_.outcome()) return finish(*status);
    wait();
  }
}

Status Manager::start() {
  const std::string log = run_.options.file(kNodesLogSuffix);
  TRY(open_file(log, O_WRONLY | O_CREAT, 0666));
  TRY_ASSIGN(nodes_log_, job::LogFollower::open(join_path(run_.folder, log)));
  TRY_ASSIGN(journal_, Journal::create(run_.options.file(kJournalSuffix), dag_, run_.saved.header,
                                       engine_.all_progress(), summary()));
  logbook_.write(fmt::format("Dag contains {} total jobs", dag_.nodes.size()));
  logbook_.write(fmt::format("Number of pre-completed nodes: {}", engine_.count(NodeState::done)));
  return {};
}

Status Manager::step() {
  busy_ = false;
  if (retry_at_ <= BootClock::now()) retry_at_.reset();
  if (schedd_is_ready() && (unconfirmed_ != 0 || BootClock::now() >= reconcile_at_)) TRY(reconcile());
  TRY(read_events());
  engine_.set_halted(path_exists(run_.options.file(kHaltSuffix)));
  TRY(record(false));
  if (schedd_is_ready() && unconfirmed_ == 0) TRY(remove_unwanted());
  if (schedd_is_ready() && unconfirmed_ == 0) TRY(submit_some());
  // What led to a script is recorded before it starts, so that a crash repeats no more than the script itself.
  // Only the journal knows that one has ended, so that is synced.
  TRY(record(script_end_unsynced_));
  start_scripts();
  TRY(record(false));
  if (engine_.outcome()) return {};
  if (unpublished_ && schedd_is_ready() && BootClock::now() >= publish_at_) publish();
  if (const auto due = state_files_.due(); due && *due <= BootClock::now()) state_files_.write();
  return {};
}

void Manager::wait() {
  logbook_.flush();
  const Time now = BootClock::now();
  Time until = busy_ || unconfirmed_ != 0 || !unwanted_.empty() ? now : reconcile_at_;
  if (unpublished_) until = std::min(until, publish_at_);
  if (retry_at_) until = *retry_at_;
  if (engine_.is_halted()) until = std::min(until, now + kHaltPause);
  for (const std::optional<Time>& due : {engine_.next_deferred_script(), state_files_.due()}) {
    until = std::min(until, due.value_or(until));
  }
  const int signal = nodes_log_->wait_for_local_writer(until - now, {SIGUSR1, SIGCHLD});
  if (signal == SIGUSR1) hear_of_removal();
  if (signal != SIGCHLD) return;
  for (const auto& [id, result] : scripts_.reap()) {
    script_end_unsynced_ = true;
    // One of them may have aborted the DAG.
    const NodeState state = engine_.progress(id).state;
    if (state == NodeState::pre || state == NodeState::post) engine_.script_ended(id, result, BootClock::now());
  }
}

Result<int> Manager::finish(int status) {
  for (NodeId id = 0; id < dag_.nodes.size(); ++id) {
    const Progress& progress = engine_.progress(id);
    if (progress.state != NodeState::failed) continue;
    logbook_.write(fmt::format("ERROR: node {} failed: {}", dag_.nodes[id].name, progress.details));
  }
  // A FINAL node that succeeds does not make up for what is left to do.
  if (status != 0 || engine_.standing().shown() != DagStatus::ok) {
    const std::string path = rescue_file(run_.options, run_.saved.header.next_rescue);
    logbook_.write(fmt::format("Writing Rescue DAG to {}...", path));
    TRY(replace_file_durably(path, rescue_text(run_.options, dag_, engine_)));
  } else {
    logbook_.write("All jobs Completed!");
  }
  state_files_.changed();
  state_files_.write();
  publish();
  reach_step("dag-finishing");
  exit_status_ = status;
  TRY(record(true));
  reach_step("dag-finished");
  return status;
}

// What has happened.

Status Manager::read_events() {
  while (true) {
    TRY_ASSIGN(const std::optional<job::Event> event, nodes_log_->next());
    if (!event) return {};
    hear(*event);
  }
}

void Manager::hear(const job::Event& event) {
  const std::optional<NodeId> node = engine_.node_of(event.id.cluster);
  const auto* meaning = std::ranges::find(kMeanings, event.code, &EventMeaning::code);
  if (!node || meaning == std::end(kMeanings)) return;
  if (event.id.cluster >= unconfirmed_) unconfirmed_ = 0;
  logbook_.write(fmt::format("Event: ULOG_{} for HTCondor Node {} ({}.0)", meaning->name, dag_.nodes[*node].name,
                             event.id.text()));
  if (event.code == job::EventCode::held) logbook_.write(fmt::format("  Hold reason: {}", second_line(event.text)));
  const bool removed = event.code == job::EventCode::aborted;
  // If we were removed along with it, the signal may not have come yet.
  if (removed && !engine_.standing().stopped() && engine_.progress(*node).result == 0) {
    if (const Result<bool> we_too = schedd_.is_removed(); we_too && *we_too) hear_of_removal();
  }
  if (event.code == job::EventCode::cluster_remove) engine_.cluster_left(event.id.cluster);
  if (meaning->state) {
    const bool terminated = event.code == job::EventCode::terminated;
    engine_.job_changed(event.id, *meaning->state, removed ? kJobRemoved : terminated ? result_of(event) : 0);
  }
  unpublished_ = true;
  state_files_.changed();
}

void Manager::hear_of_removal() {
  if (engine_.standing().status == DagStatus::removed) return;
  logbook_.write("Received SIGUSR1: the DAG was removed");
  engine_.remove();
  unpublished_ = true;
}

void Manager::learn(const classad::ClassAd& job) {
  const bool by_signal = job.get_bool(job::attr::kExitBySignal).value_or(false);
  const auto number =
      static_cast<int>(job.get_int(by_signal ? job::attr::kExitSignal : job::attr::kExitCode).value_or(1));
  engine_.job_changed(id_in(job), JobState::ended, !has_completed(job) ? kJobRemoved : by_signal ? -number : number);
}

// Makes up for what the log does not say: whether the last commit arrived, and how jobs ended whose events are lost.
Status Manager::reconcile() {
  const auto queued = schedd_.in_queue(engine_.live_clusters());
  if (!answered(queued)) return {};
  TRY(read_events());
  // A schedd whose disk is full still answers queries, but a job that has just ended is then in neither the queue nor
  // the history, and its refusals are no node's fault. It accepts a change only once all that it has said is stored.
  if (engine_.count(NodeState::queued) > 0) publish();
  if (!schedd_is_ready()) {
    refusal_.reset();
    return {};
  }
  std::set<std::int32_t> present;
  for (const classad::ClassAd& job : *queued) {
    if (id_in(job).cluster >= unconfirmed_) unconfirmed_ = 0;
    if (has_completed(job)) {
      learn(job);
    } else {
      present.insert(id_in(job).cluster);
    }
  }
  for (const std::int32_t cluster : engine_.live_clusters()) {
    if (present.contains(cluster) || !engine_.node_of(cluster)) continue;
    const auto past = schedd_.in_history(cluster);
    if (!answered(past)) return {};
    if (cluster == unconfirmed_ && past->empty()) withdraw_unconfirmed();
    if (cluster == unconfirmed_) unconfirmed_ = 0;
    for (const classad::ClassAd& job : *past) learn(job);
    engine_.cluster_left(cluster);
  }
  unconfirmed_ = 0;
  reconcile_at_ = BootClock::now() + kReconcilePause;
  return {};
}

void Manager::withdraw_unconfirmed() {
  const std::vector<NodeId> nodes = engine_.withdraw_from(unconfirmed_);
  std::erase_if(unwanted_, [this](std::int32_t cluster) { return cluster >= unconfirmed_; });
  logbook_.write(fmt::format("The last {} node(s) never reached the queue", nodes.size()));
  const std::optional<Diagnostic> refusal = std::exchange(refusal_, std::nullopt);
  if (!refusal) return;
  if (nodes.size() == 1 && refusal->code == 0) refused_[nodes[0]] = one_line(*refusal);
  to_submit_singly_ = std::max(to_submit_singly_, nodes.size());
}

// What is to be done.

Status Manager::record(bool durably) {
  const Effects effects = engine_.take_effects();
  if (effects.kill_scripts) scripts_.kill_all();
  for (const std::string& note : effects.notes) logbook_.write(note);
  unwanted_.insert(unwanted_.end(), effects.unwanted.begin(), effects.unwanted.end());
  if (!effects.changed.empty()) {
    unpublished_ = true;
    state_files_.changed();
  }
  TRY(journal_->append(effects.changed, engine_.all_progress(), summary()));
  if (!durably) return {};
  script_end_unsynced_ = false;
  return journal_->sync();
}

void Manager::start_scripts() {
  while (const std::optional<ScriptRun> script = engine_.next_script(BootClock::now())) {
    const Status started = scripts_.start(*script);
    if (started) continue;
    logbook_.error(dag_.place(dag_.nodes[script->node].script(script->phase)->origin).locate(started.error()));
    engine_.script_ended(script->node, kScriptNotStarted, BootClock::now());
    busy_ = true;
    return;
  }
}

template <class T>
bool Manager::answered(const Result<T>& answer) {
  if (!answer) wait_for("the schedd", answer.error());
  return static_cast<bool>(answer);
}

void Manager::wait_for(std::string_view what, const Diagnostic& problem) {
  retry_pause_ = std::clamp<Duration>(2 * retry_pause_, 100ms, kLongestRetryPause);
  retry_at_ = BootClock::now() + retry_pause_;
  logbook_.write(fmt::format("Waiting for {}: {}", what, problem.cause));
}

Status Manager::remove_unwanted() {
  if (unwanted_.empty()) return {};
  TRY(record(true));  // Or after a power cut their ends would look like failures, to be retried.
  const DagStatus status = engine_.standing().status;
  const char* reason = status == DagStatus::removed   ? "its DAG was removed"
                       : status == DagStatus::aborted ? "its DAG was aborted"
                                                      : "another job of its DAG node failed";
  if (answered(schedd_.remove(unwanted_, reason))) unwanted_.clear();
  return {};
}

Status Manager::submit_some() {
  std::vector<NewCluster> batch;
  bool link_works = true;
  const JobMaker::Reserve reserve = [&] {
    Result<std::int32_t> cluster = schedd_.reserve();
    link_works = answered(cluster);
    return cluster;
  };
  const Time deadline = BootClock::now() + kBatchTime;
  while (const std::optional<NodeId> id = engine_.next_submission()) {
    busy_ = true;
    logbook_.write(fmt::format("Submitting HTCondor Node {} job(s)...", dag_.nodes[*id].name));
    const auto refused = refused_.extract(*id);
    auto made = refused ? Diagnostic{refused.mapped()} : maker_.make(*id, engine_, reserve);
    if (!link_works) {
      // The numbers that the link had reserved went with it.
      engine_.postpone(*id);
      if (!batch.empty()) engine_.withdraw_from(batch.front().id);
      return {};
    }
    if (made) {
      std::vector<Cluster> clusters;
      for (NewCluster& cluster : *made) {
        clusters.push_back({cluster.id, static_cast<std::int32_t>(cluster.jobs.size())});
        logbook_.write(fmt::format("  assigned HTCondor ID ({}.0.0)", cluster.id));
        batch.push_back(std::move(cluster));
      }
      engine_.queued(*id, std::move(clusters));
    } else if (made.error().code == ENOSPC || made.error().code == EDQUOT) {
      // Or every node that is ready would use up its retries in an instant.
      engine_.postpone(*id);
      wait_for("room on the disk", made.error());
      break;
    } else {
      engine_.submit_failed(*id, one_line(made.error()));
    }
    if (to_submit_singly_ > 0 || BootClock::now() >= deadline) break;
  }
  if (batch.empty()) return {};
  if (to_submit_singly_ > 0) --to_submit_singly_;

  unconfirmed_ = batch.front().id;
  TRY(record(true));
  reach_step("dag-recorded");
  const Status committed = schedd_.commit(batch);
  reach_step("dag-committed");
  refusal_.reset();
  if (answered(committed)) {
    unconfirmed_ = 0;
    retry_pause_ = {};
  } else if (committed.error().code == 0 || committed.error().code == EAGAIN) {
    refusal_ = committed.error();
    if (refusal_->code == 0) retry_at_ = BootClock::now();
  }
  return {};
}

void Manager::publish() {
  if (std::vector<std::string> table = progress_table(dag_, engine_); table != last_table_) {
    for (const std::string& line : table) logbook_.write(line);
    last_table_ = std::move(table);
  }
  classad::ClassAd attributes = progress_attributes(dag_, engine_);
  for (const auto& [name, limit] : kLimitAttributes) {
    if (publish_at_ == Time()) attributes.set(name, run_.settings.limits.*limit);
  }
  attributes.set(job::attr::kJobBatchName, batch_name_of(run_.own_job, run_.options));
  attributes.set("DAG_AdUpdateTime", Now::read().wall);
  unpublished_ = !answered(schedd_.publish(attributes));
  publish_at_ = BootClock::now() + kPublishPause;
}

}  // namespace gleaner::dagman
