#include "dagman/queue_link.h"

#include <fmt/core.h>

#include "classad/codec.h"
#include "job/attributes.h"
#include "wire/convert.h"

namespace gleaner::dagman {

template <class Call>
auto QueueLink::ask(const Call& call) -> decltype(call(std::declval<wire::ScheddClient&>())) {
  if (!schedd_) {
    TRY_ASSIGN(wire::ScheddClient schedd, wire::ScheddClient::connect(config_));
    schedd_.emplace(std::move(schedd));
  }
  auto answer = call(*schedd_);
  if (!answer) schedd_.reset();
  return answer;
}

Result<std::int32_t> QueueLink::reserve() {
  return ask([](wire::ScheddClient& schedd) { return schedd.new_cluster(); });
}

Status QueueLink::commit(const std::vector<NewCluster>& clusters) {
  return ask([&clusters](wire::ScheddClient& schedd) -> Status {
    for (const NewCluster& cluster : clusters) {
      TRY(schedd.add_cluster(cluster.id, cluster.ad));
      for (const classad::ClassAd& own : cluster.jobs) TRY(schedd.add_job(own));
    }
    return schedd.commit();
  });
}

// A number that was reserved but never committed may since have been given to someone else's job.
pb::Selection QueueLink::nodes_in(std::span<const std::int32_t> clusters) const {
  pb::Selection selection;
  for (const std::int32_t cluster : clusters) wire::to_wire(job::JobId{cluster, -1}, selection.add_ids());
  selection.set_constraint(fmt::format("DAGManJobId == {}", own_cluster_));
  return selection;
}

pb::Selection QueueLink::own_job() const {
  pb::Selection selection;
  wire::to_wire(job::JobId{own_cluster_, -1}, selection.add_ids());
  return selection;
}

Result<std::vector<classad::ClassAd>> QueueLink::list(pb::Selection selection, bool history) {
  namespace attr = job::attr;
  pb::JobQuery query;
  *query.mutable_selection() = std::move(selection);
  query.set_history(history);
  query.set_oldest_first(true);
  for (const classad::Name& name :
       {attr::kClusterId, attr::kProcId, attr::kJobStatus, attr::kExitBySignal, attr::kExitCode, attr::kExitSignal}) {
    query.add_projection(name.str());
  }
  std::vector<classad::ClassAd> jobs;
  const auto keep = [&jobs](classad::ClassAd ad) { jobs.push_back(std::move(ad)); };
  TRY(ask([&](wire::ScheddClient& schedd) { return schedd.query(query, keep); }));
  return jobs;
}

Result<std::vector<classad::ClassAd>> QueueLink::in_queue(std::span<const std::int32_t> clusters) {
  if (clusters.empty()) return std::vector<classad::ClassAd>();
  return list(nodes_in(clusters), false);
}

Result<std::vector<classad::ClassAd>> QueueLink::in_history(std::int32_t cluster) {
  return list(nodes_in({&cluster, 1}), true);
}

Result<bool> QueueLink::is_removed() {
  TRY_ASSIGN(const auto jobs, list(own_job(), false));
  return !jobs.empty() && jobs[0].get_int(job::attr::kJobStatus) == static_cast<int>(job::JobStatus::removed);
}

Status QueueLink::act(pb::Act::Action action, pb::Selection selection, const std::string& reason,
                      std::string attributes) {
  pb::Act request;
  request.set_action(action);
  *request.mutable_selection() = std::move(selection);
  request.set_reason(reason);
  request.set_attributes(std::move(attributes));
  TRY(ask([&request](wire::ScheddClient& schedd) { return schedd.act(request); }));
  return {};
}

Status QueueLink::remove(std::span<const std::int32_t> clusters, const std::string& reason) {
  if (clusters.empty()) return {};
  pb::Selection selection = nodes_in(clusters);
  *selection.mutable_constraint() += " && JobStatus != 4";  // One that has completed may be left in the queue.
  return act(pb::Act::REMOVE, std::move(selection), reason);
}

Status QueueLink::publish(const classad::ClassAd& attributes) {
  return act(pb::Act::EDIT, own_job(), "", classad::encode(attributes));
}

Status QueueLink::hold(const std::string& reason) { return act(pb::Act::HOLD, own_job(), reason); }

}  // namespace gleaner::dagman
