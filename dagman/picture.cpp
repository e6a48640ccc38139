#include "dagman/picture.h"

#include "base/files.h"
#include "config/lines.h"
#include "dagman/journal.h"
#include "dagman/options.h"
#include "job/arguments.h"
#include "job/attributes.h"

namespace gleaner::dagman {
namespace {

Sources sources_of(const classad::ClassAd& job) {
  if (job.get_int(job::attr::kJobUniverse) != static_cast<int>(job::Universe::scheduler)) return {};
  const Result<std::vector<std::string>> arguments = job::arguments_of(job);
  return arguments ? sources_in(*arguments) : Sources();
}

}  // namespace

bool manages_a_dag(const classad::ClassAd& job) { return !sources_of(job).files.empty(); }

Result<Picture> picture_of(const classad::ClassAd& job) {
  const Options options{sources_of(job)};
  if (options.sources.files.empty()) return Diagnostic{"this job does not manage a DAG"};
  const std::string folder = job.get_string(job::attr::kIwd).value_or("/");
  const auto read = [&folder](const std::string& file) { return config::read_text_file(join_path(folder, file)); };
  TRY_ASSIGN(const Dag dag, parse_dag(options.sources, read));
  TRY_ASSIGN(std::optional<SavedRun> saved, read_journal(join_path(folder, options.file(kJournalSuffix)), dag));
  if (const JournalHeader ours = JournalHeader::of(job); saved && !saved->header.same_job(ours)) {
    if (std::pair(saved->header.queue_date, saved->header.cluster) > std::pair(ours.queue_date, ours.cluster)) {
      return Diagnostic{"this DAG has since been run again", "see job " + std::to_string(saved->header.cluster)};
    }
    saved.reset();  // This job has not started yet.
  }

  Picture picture{.joins = dag.graph.size() - dag.nodes.size()};
  for (NodeId id = 0; id < dag.nodes.size(); ++id) {
    const Progress progress = saved ? std::move(saved->nodes[id]) : Progress();
    picture.nodes.push_back({dag.nodes[id].name, std::string(name_of_state(progress.state)), progress.details,
                             progress.retry, dag.nodes[id].is_subdag});
    for (const Cluster& cluster : progress.clusters) picture.nodes.back().clusters.push_back(cluster.id);
  }
  for (Vertex vertex = 0; vertex < dag.graph.size(); ++vertex) {
    for (const Vertex child : dag.graph.children(vertex)) picture.edges.emplace_back(vertex, child);
  }
  return picture;
}

}  // namespace gleaner::dagman
