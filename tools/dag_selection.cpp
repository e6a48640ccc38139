#include "tools/dag_selection.h"

#include <set>

#include "job/attributes.h"
#include "wire/convert.h"

namespace gleaner::tools {

Status select_dag_nodes(wire::ScheddClient& schedd, pb::Selection& selection) {
  if (selection.ids().empty()) return {};
  pb::JobQuery query;
  for (const classad::Name& name : {job::attr::kClusterId, job::attr::kDAGManJobId}) query.add_projection(name.str());
  *query.mutable_selection()->mutable_ids() = selection.ids();
  query.mutable_selection()->set_constraint("DAG_NodesTotal =!= undefined");
  std::set<std::int64_t> family;
  TRY(schedd.query(
      query, [&](const classad::ClassAd& dag) { family.insert(dag.get_int(job::attr::kClusterId).value_or(0)); }));
  if (family.empty()) return {};

  query.mutable_selection()->clear_ids();
  query.mutable_selection()->set_constraint("DAGManJobId >= " + std::to_string(*family.begin()));
  // In order of id, so a sub-DAG comes before its nodes.
  TRY(schedd.query(query, [&](const classad::ClassAd& node) {
    const auto cluster = static_cast<std::int32_t>(node.get_int(job::attr::kClusterId).value_or(0));
    if (family.contains(node.get_int(job::attr::kDAGManJobId).value_or(0)) && family.insert(cluster).second) {
      wire::to_wire(job::JobId{cluster, -1}, selection.add_ids());
    }
  }));
  return {};
}

}  // namespace gleaner::tools
