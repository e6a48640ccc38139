// schedd/selection.h: which jobs a tool's request means.
#pragma once

#include <set>

#include "base/result.h"
#include "classad/classad.h"
#include "job/ids.h"
#include "wire/schedd.pb.h"

namespace gleaner::schedd {

class Selection {
 public:
  static Result<Selection> from(const pb::Selection& selection);

  // The first id from `id` on that could be selected, so that a scan can skip the rest.
  std::optional<job::JobId> next_candidate(job::JobId id) const;
  bool selects(job::JobId id, const std::string& owner, const classad::ClassAd& ad) const;
  bool selects_all() const { return ranges_.empty() && owners_.empty() && !constraint_; }

 private:
  std::optional<job::JobId> next_listed(job::JobId id) const;

  std::vector<std::pair<job::JobId, job::JobId>> ranges_;  // In order, and apart.
  std::set<std::string> owners_;
  std::optional<classad::Expr> constraint_;
};

}  // namespace gleaner::schedd
