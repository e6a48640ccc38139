// The errand that draws a DAG. Its files say what each node has done, and the queue what the queued ones are doing.
#include <map>
#include <nlohmann/json.hpp>

#include "dagman/picture.h"
#include "job/attributes.h"
#include "tools/listing.h"
#include "tools/web_server/errand.h"

namespace gleaner::tools::web_server {
namespace {

// Of the clusters that have a job which is held, or else one which runs.
Result<std::map<std::int32_t, std::string>> states_of_node_clusters(wire::ScheddClient& schedd,
                                                                    const classad::ClassAd& manager) {
  using job::JobStatus;
  namespace attr = job::attr;
  pb::JobQuery query;
  query.mutable_selection()->add_owners(text_of(manager, attr::kOwner));
  query.mutable_selection()->set_constraint(
      fmt::format("DAGManJobId == {} && JobStatus != {}", id_of(manager).cluster, static_cast<int>(JobStatus::idle)));
  for (const classad::Name& name : {attr::kClusterId, attr::kJobStatus}) query.add_projection(name.str());
  std::map<std::int32_t, std::string> states;
  TRY(schedd.query(query, [&](const classad::ClassAd& job) {
    if (number_of(job, attr::kJobStatus) == static_cast<int>(JobStatus::held)) states[id_of(job).cluster] = "held";
    states.try_emplace(id_of(job).cluster, "running");
  }));
  return states;
}

std::string node_state(const dagman::Picture::Node& node, const std::map<std::int32_t, std::string>& clusters) {
  if (node.state != "queued") return node.state;
  std::string state = "submitted";
  for (const std::int32_t cluster : node.clusters) {
    if (const auto found = clusters.find(cluster); found != clusters.end() && state != "held") state = found->second;
  }
  return state;
}

}  // namespace

Result<Response> get_dag(Errand& errand) {
  TRY_ASSIGN(const FoundJob job, find_job(errand));
  if (!dagman::manages_a_dag(job.ad)) {
    return refusal(Refusal::not_found, {fmt::format("job {} manages no DAG", id_of(job.ad).text())});
  }
  const Result<dagman::Picture> picture = dagman::picture_of(job.ad);
  if (!picture) {
    const Diagnostic& problem = picture.error();
    return problem.code != 0 ? file_refusal(problem) : refusal(Refusal::wrong_state, problem);
  }
  TRY_ASSIGN(const auto clusters, states_of_node_clusters(errand.schedd, job.ad));
  Json nodes = Json::array();
  for (const dagman::Picture::Node& node : picture->nodes) {
    nodes.push_back({{"name", node.name},
                     {"state", node_state(node, clusters)},
                     {"details", web::text_or_null(node.details)},
                     {"cluster", node.clusters.empty() ? Json() : Json(node.clusters.back())},
                     {"retries", node.retries},
                     {"is_subdag", node.is_subdag}});
  }
  return web::json_response({{"nodes", std::move(nodes)}, {"joins", picture->joins}, {"edges", picture->edges}});
}

}  // namespace gleaner::tools::web_server
