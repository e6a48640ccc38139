#include "job/resumption.h"

#include <algorithm>

#include "base/text.h"
#include "classad/parse.h"

namespace gleaner::job {

std::vector<classad::Expr> resumption_clauses(const classad::ClassAd& job) {
  std::vector<classad::Expr> clauses;
  if (job.get_string(attr::kLastCheckpointPlatform)) {
    static const classad::Expr kSuits = classad::must_parse(
        "MY.LastCheckpointPlatform =?= TARGET.CheckpointPlatformV1 || "
        "stringListSubsetMatch(MY.LastCheckpointPlatform, TARGET.CheckpointPlatform, \" \")");
    clauses.push_back(kSuits);
  }
  if (job.get_string(attr::kRestoreFailedOn)) {
    static const classad::Expr kUntried = classad::must_parse("!stringListMember(TARGET.Machine, MY.RestoreFailedOn)");
    clauses.push_back(kUntried);
  }
  return clauses;
}

bool can_resume(const classad::ClassAd& job, const classad::ClassAd& machine) {
  return std::ranges::all_of(resumption_clauses(job),
                             [&](const classad::Expr& clause) { return classad::holds(clause, job, &machine); });
}

std::vector<std::string> lacking_for(std::string_view platform, const classad::ClassAd& machine) {
  if (machine.get_string(attr::kCheckpointPlatformV1) == platform) return {};
  const std::vector<std::string> offered = split(machine.get_string(attr::kCheckpointPlatform).value_or(""), " ");
  std::vector<std::string> words = split(platform, " ");
  std::erase_if(words, [&](const std::string& word) { return std::ranges::count(offered, word) > 0; });
  return words;
}

}  // namespace gleaner::job
