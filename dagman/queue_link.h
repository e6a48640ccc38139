// dagman/queue_link.h: all that a DAG asks of the schedd, over one link. After a failure it dials again, and what it
// had added is forgotten.
#pragma once

#include <optional>
#include <span>

#include "dagman/node_jobs.h"
#include "wire/client.h"

namespace gleaner::dagman {

class QueueLink {
 public:
  QueueLink(config::Config config, std::int32_t own_cluster) : config_(std::move(config)), own_cluster_(own_cluster) {}

  Result<std::int32_t> reserve();
  // All or none, though after a failure it is not known which.
  Status commit(const std::vector<NewCluster>& clusters);
  Status remove(std::span<const std::int32_t> clusters, const std::string& reason);
  // The DAG's jobs in these clusters, with their ids, states and exits.
  Result<std::vector<classad::ClassAd>> in_queue(std::span<const std::int32_t> clusters);
  Result<std::vector<classad::ClassAd>> in_history(std::int32_t cluster);

  // Of the DAG's own job.
  Status publish(const classad::ClassAd& attributes);
  Status hold(const std::string& reason);
  Result<bool> is_removed();

 private:
  template <class Call>
  auto ask(const Call& call) -> decltype(call(std::declval<wire::ScheddClient&>()));
  pb::Selection nodes_in(std::span<const std::int32_t> clusters) const;
  Result<std::vector<classad::ClassAd>> list(pb::Selection selection, bool history);
  pb::Selection own_job() const;
  Status act(pb::Act::Action action, pb::Selection selection, const std::string& reason, std::string attributes = {});

  config::Config config_;
  std::int32_t own_cluster_;
  std::optional<wire::ScheddClient> schedd_;
};

}  // namespace gleaner::dagman
