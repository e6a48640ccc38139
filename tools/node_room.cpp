#include "tools/node_room.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "job/parallel.h"

namespace gleaner::tools {

std::int64_t nodes_that_fit(const classad::ClassAd& job, const classad::ClassAd& slot) {
  if (slot.get_bool(job::attr::kPartitionableSlot) != true) return 1;
  double most = job::kMaxNodes;
  for (const std::string& resource : resources_of(slot)) {
    const double asked = std::ceil(job.get_real("Request" + resource, &slot).value_or(0));
    const double each = resource == "Cpus" ? std::max(1.0, asked) : asked;
    if (each > 0) most = std::min(most, slot.get_real(resource).value_or(0) / each);
  }
  return static_cast<std::int64_t>(std::max(0.0, most));
}

std::optional<Diagnostic> explain_too_few_slots(const classad::ClassAd& job, const std::vector<classad::Expr>& clauses,
                                                const std::vector<WholeSlot>& slots) {
  const std::int64_t nodes = job::node_count(job);
  if (nodes == 1) return std::nullopt;
  std::int64_t room = 0;
  std::set<std::string_view> suiting, closed;
  for (const WholeSlot& slot : slots) {
    classad::ClassAd opened = slot.ad;
    opened.set(job::attr::kAcceptsParallelJobs, true);
    if (!meets_all(clauses, job, opened)) continue;
    const bool accepts = slot.ad.get_bool(job::attr::kAcceptsParallelJobs) == true;
    (accepts ? suiting : closed).insert(slot.machine);
    if (accepts) room += nodes_that_fit(job, slot.ad);
  }
  if (room >= nodes || (suiting.empty() && closed.empty())) return std::nullopt;

  const std::string ask =
      fmt::format("ask an administrator to set ACCEPT_PARALLEL_JOBS = True on more workstations: {} would suit it",
                  machines(static_cast<int>(closed.size())));
  if (suiting.empty()) return Diagnostic{"no machine that suits it accepts jobs of several nodes", ask};
  return Diagnostic{
      fmt::format("its {} nodes must start together, and the {} that could run them could hold only {}", nodes,
                  machines(static_cast<int>(suiting.size())), room),
      closed.empty() ? "lower machine_count, or ask for less for each node" : "lower machine_count, or " + ask};
}

}  // namespace gleaner::tools
