#include "schedd/selection.h"

#include <algorithm>

#include "wire/convert.h"

namespace gleaner::schedd {

using job::JobId;

Result<Selection> Selection::from(const pb::Selection& selection) {
  Selection made;
  std::vector<JobId> ids;
  for (const pb::JobId& id : selection.ids()) ids.push_back(wire::from_wire(id));
  std::ranges::sort(ids);  // A whole cluster sorts before its jobs, and covers them.
  for (const JobId id : ids) {
    const auto range = job::range_of(id);
    if (made.ranges_.empty() || made.ranges_.back().second < range.first) made.ranges_.push_back(range);
  }
  for (const std::string& owner : selection.owners()) made.owners_.insert(owner.substr(0, owner.find('@')));
  if (!selection.constraint().empty()) {
    TRY_ASSIGN(made.constraint_, wire::decode_constraint(selection.constraint()));
  }
  return made;
}

std::optional<JobId> Selection::next_listed(JobId id) const {
  const auto range = std::ranges::lower_bound(ranges_, id, {}, &std::pair<JobId, JobId>::second);
  if (range == ranges_.end()) return std::nullopt;
  return std::max(id, range->first);
}

std::optional<JobId> Selection::next_candidate(JobId id) const {
  return ranges_.empty() || !owners_.empty() ? id : next_listed(id);
}

bool Selection::selects(JobId id, const std::string& owner, const classad::ClassAd& ad) const {
  const bool named = (ranges_.empty() && owners_.empty()) || owners_.contains(owner) || next_listed(id) == id;
  return named && (!constraint_ || classad::holds(*constraint_, ad));
}

}  // namespace gleaner::schedd
