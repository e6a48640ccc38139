#include "dagman/node_jobs.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "config/lines.h"
#include "dagman/launch.h"
#include "dagman/words.h"
#include "job/attributes.h"

namespace gleaner::dagman {
namespace {

// The events that change a job's state. Those of sizes and transfers would double the log.
constexpr const char* kNodesMask = "0,1,2,4,5,7,8,9,10,11,12,13,16,17,24,27,35,36";
constexpr std::size_t kMostParentBytes = 2000;
constexpr std::size_t kMostJobWarnings = 100;

class CollectingSink : public job::JobSink {
 public:
  CollectingSink(const JobMaker::Reserve& reserve, JobMaker::Warn warn) : reserve_(reserve), warn_(std::move(warn)) {}

  Result<std::int32_t> new_cluster() override { return reserve_(); }
  Status add_cluster(std::int32_t cluster, const classad::ClassAd& ad) override {
    clusters.push_back({cluster, ad});
    return {};
  }
  Status add_job(job::JobId, const classad::ClassAd& differences) override {
    clusters.back().jobs.push_back(differences);
    return {};
  }
  void warn(const Diagnostic& warning) override { warn_(warning); }

  std::vector<NewCluster> clusters;

 private:
  const JobMaker::Reserve& reserve_;
  JobMaker::Warn warn_;
};

bool has_queue_statement(const std::string& text) {
  config::LineReader lines(text, "");
  while (const std::optional<config::Line> line = lines.next()) {
    if (Words words(line->text); words.accept("queue") && !words.rest().starts_with('=')) return true;
  }
  return false;
}

}  // namespace

std::string batch_name_of(const classad::ClassAd& own_job, const Options& options) {
  return own_job.get_string(job::attr::kJobBatchName)
      .value_or(fmt::format("{}+{}", name_of(options.file("")), own_job.get_int(job::attr::kClusterId).value_or(0)));
}

JobMaker::JobMaker(const Dag& dag, const Options& options, const Settings& settings, const config::Config& config,
                   const classad::ClassAd& own_job, std::string folder, Warn warn)
    : dag_(dag),
      options_(options),
      settings_(settings),
      config_(config),
      folder_(std::move(folder)),
      warn_(std::move(warn)),
      own_cluster_(own_job.get_int(job::attr::kClusterId).value_or(0)),
      submission_{.owner = own_job.get_string(job::attr::kOwner).value_or(""),
                  .environment = current_environment(),
                  .may_read_stdin = false} {
  std::erase_if(submission_.environment, [](const std::string& variable) {
    return variable.starts_with("CONDOR_ID=") || variable.starts_with("_CONDOR_SCRATCH_DIR=") ||
           variable.starts_with("_CONDOR_JOB_AD=");
  });
  for (const auto& [command, attribute] :
       {std::pair{"accounting_group", job::attr::kAcctGroup}, {"accounting_group_user", job::attr::kAcctGroupUser}}) {
    if (const auto value = own_job.get_string(attribute)) inherited_.push_back(fmt::format("{} = {}", command, *value));
  }
  defaults_.set(job::attr::kJobBatchName, batch_name_of(own_job, options));
  defaults_.set(job::attr::kJobBatchId,
                own_job.get_string(job::attr::kJobBatchId).value_or(fmt::format("{}.0", own_cluster_)));
}

Result<std::vector<NewCluster>> JobMaker::make(NodeId id, const Engine& engine, const Reserve& reserve) {
  const Node& node = dag_.nodes[id];
  // Each time from the start, since that folder's name may have come to mean another.
  const std::string dir = node.dir.empty() ? folder_ : join_path(folder_, node.dir);
  if (::chdir(dir.c_str()) != 0) return dag_.place(node.origin).locate(system_error("enter " + dir));
  Result<std::vector<NewCluster>> made = make_here(id, engine, reserve);
  if (!node.dir.empty() && ::chdir(folder_.c_str()) != 0) return system_error("return to " + folder_);
  if (made) return made;
  Diagnostic problem = made.error();
  if (node.description && problem.file == submission_.file) problem.line += node.description->origin.line;
  return dag_.place(node.origin).locate(std::move(problem));
}

Result<std::vector<NewCluster>> JobMaker::make_here(NodeId id, const Engine& engine, const Reserve& reserve) {
  const Node& node = dag_.nodes[id];
  const std::string parents = parent_names(id);
  TRY(read_description(node, engine.progress(id).retry == 0));
  set_statements(id, engine, parents);
  submission_.now = Now::read().wall;
  CollectingSink sink(reserve, [&](Diagnostic warning) {
    if (node.description && warning.file == submission_.file) warning.line += node.description->origin.line;
    // VARS are often given to nodes that have no use for them.
    if (warning.line > 0 || warning.cause.find("nothing uses it") == std::string::npos) warn_once(warning);
  });
  TRY(job::submit(submission_, config_, sink));

  classad::ClassAd marks;
  marks.set(job::attr::kDAGManJobId, own_cluster_);
  marks.set(job::attr::kDAGNodeName, node.name);
  marks.set(job::attr::kDAGManNodesLog, join_path(folder_, options_.file(kNodesLogSuffix)));
  marks.set(job::attr::kDAGManNodesMask, kNodesMask);
  marks.set("DAGParentNodeNames", parents);
  for (NewCluster& cluster : sink.clusters) {
    cluster.ad.update(marks);
    for (const classad::Attribute& fallback : defaults_) {
      if (!cluster.ad.contains(fallback.name)) cluster.ad.set(fallback.name, fallback.expr);
    }
    // A job that kept its own would never be heard of.
    for (classad::ClassAd& own : cluster.jobs) {
      for (const classad::Attribute& mark : marks) own.erase(mark.name);
    }
  }
  return std::move(sink.clusters);
}

Status JobMaker::read_description(const Node& node, bool first_try) {
  submission_.file = node.file;
  submission_.queue.reset();
  if (node.description) {
    submission_.file = dag_.files[node.description->origin.file];
    submission_.text = node.description->text;
    if (!has_queue_statement(submission_.text)) submission_.queue = "";
  } else if (node.is_subdag) {
    const Launch launch{.options = {.sources = {{node.file}, options_.sources.use_dag_dir},
                                    .always_run_post = options_.always_run_post,
                                    .priority = options_.priority + node.priority,
                                    .force = options_.force && first_try,
                                    .auto_rescue = options_.auto_rescue,
                                    .suppress_notification = options_.suppress_notification,
                                    .allow_missing = options_.allow_missing},
                        .update_submit = true,
                        .import_env = true};
    TRY_ASSIGN(const FreshRun run, load_fresh_run(launch.options));
    TRY_ASSIGN(submission_.text, prepare(launch, run));
    submission_.file = launch.options.file(kSubmitSuffix);
  } else {
    TRY_ASSIGN(submission_.text, read_file(node.file));
  }
  return {};
}

void JobMaker::set_statements(NodeId id, const Engine& engine, const std::string& parents) {
  const Node& node = dag_.nodes[id];
  submission_.macros = {{"JOB", node.name},
                        {"NODE_NAME", node.name},
                        {"DAG_NODE_NAME", node.name},
                        {"DAG_PARENT_NAMES", parents},
                        {"DAGManJobId", std::to_string(own_cluster_)},
                        {"RETRY", std::to_string(engine.progress(id).retry)},
                        {"MAX_RETRIES", std::to_string(node.retries)},
                        {"DAG_STATUS", std::to_string(static_cast<int>(engine.standing().shown()))},
                        {"FAILED_COUNT", std::to_string(engine.count(NodeState::failed))}};
  submission_.before = inherited_;
  submission_.appends.clear();
  if (const std::int64_t priority = options_.priority + node.priority; priority != 0) {
    submission_.before.push_back(fmt::format("priority = {}", priority));
  }
  for (const auto& line : node.variables) {
    auto& statements = line->append.value_or(settings_.append_variables) ? submission_.appends : submission_.before;
    for (const auto& [name, value] : line->values) {
      // A final backslash would be taken to continue the line, so an empty macro follows it.
      statements.push_back(fmt::format("{} = {}{}", name, value, value.ends_with('\\') ? "$(DAG_NOTHING:)" : ""));
    }
  }
  if (options_.suppress_notification) submission_.appends.emplace_back("notification = never");
}

// Empty if there are too many, as the names of many parents of many children would fill the queue.
std::string JobMaker::parent_names(NodeId id) const {
  std::vector<Vertex> found{id};
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (i > 0 && dag_.is_node(found[i])) continue;
    const std::span<const Vertex> parents = dag_.graph.parents(found[i]);
    if (found.size() + parents.size() > kMostParentBytes / 2) return "";
    std::ranges::copy(parents, std::back_inserter(found));  // g++ 14 wrongly warns of an overflow in insert().
  }
  const std::set<Vertex> distinct(found.begin() + 1, found.end());
  std::string names;
  for (const Vertex parent : distinct) {
    if (dag_.is_node(parent)) names.append(names.empty() ? "" : ",").append(dag_.nodes[parent].name);
  }
  return names.size() > kMostParentBytes ? "" : names;
}

void JobMaker::warn_once(const Diagnostic& warning) {
  if (warned_.size() < kMostJobWarnings && warned_.insert(warning.cause).second) warn_(warning);
}

}  // namespace gleaner::dagman
