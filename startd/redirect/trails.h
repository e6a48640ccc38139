// startd/redirect/trails.h: what each user's jobs have asked next, after each question about the system's and their
// programs' files. Programs start the same way each time, so a run can ask many questions in one round trip.
// Only questions are kept here, never answers. Safe from any thread.
#pragma once

#include <compare>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace gleaner::startd {

class Trails {
 public:
  struct Question {
    std::string path;
    bool listing = false;  // Otherwise it is about that one name.

    auto operator<=>(const Question&) const = default;
  };

  void note(const std::string& user, const Question& earlier, const Question& next);
  // In order, and none twice.
  std::vector<Question> following(const std::string& user, const Question& question, std::size_t most) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, Question>, Question> next_;
  std::size_t bytes_ = 0;
};

}  // namespace gleaner::startd
