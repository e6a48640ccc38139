#include "startd/redirect/trails.h"

#include <algorithm>

namespace gleaner::startd {
namespace {

constexpr std::size_t kMaxTrailBytes = std::size_t{1} << 20;
constexpr std::size_t kBytesForStep = 200;  // Beside its paths.

}  // namespace

void Trails::note(const std::string& user, const Question& earlier, const Question& next) {
  const std::scoped_lock lock(mutex_);
  if (bytes_ > kMaxTrailBytes) {
    next_.clear();
    bytes_ = 0;
  }
  const auto [step, fresh] = next_.try_emplace({user, earlier});
  if (fresh) bytes_ += kBytesForStep + earlier.path.size();
  bytes_ = bytes_ - step->second.path.size() + next.path.size();
  step->second = next;
}

std::vector<Trails::Question> Trails::following(const std::string& user, const Question& question,
                                                std::size_t most) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Question> trail;
  for (auto step = next_.find({user, question}); step != next_.end() && trail.size() < most;
       step = next_.find({user, step->second})) {
    if (step->second == question || std::ranges::count(trail, step->second) != 0) break;
    trail.push_back(step->second);
  }
  return trail;
}

}  // namespace gleaner::startd
