// schedd/use_sums.h: core and GPU seconds, summed by period and key from runs and from earlier sums.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "wire/usage.pb.h"

namespace gleaner::schedd {

inline constexpr std::size_t kMostUseRows = 200'000;

class UseSums {
 public:
  static Result<UseSums> of(pb::UseQuery query);

  UnixTime since() const { return *query_.edges().begin(); }
  UnixTime until() const { return *query_.edges().rbegin(); }

  // Each fails once there are more than kMostUseRows sums.
  Status add(const pb::RunRecord& run);
  // Takes the use to be even over its period.
  Status add(const pb::Use& sum);

  // Gives up the first sums, about `bytes` of them.
  pb::UseBatch take(std::size_t bytes);

 private:
  using Key = std::tuple<int, std::string, std::string, std::string>;  // Period, user, group, machine.

  explicit UseSums(pb::UseQuery query) : query_(std::move(query)) {}
  bool wants(const std::string& user, const std::string& group, const std::string& machine) const;
  int first_period(UnixTime from) const;
  Result<pb::Use*> row(int period, const std::string& user, const std::string& group, const std::string& machine);

  pb::UseQuery query_;
  std::map<Key, pb::Use> rows_;
  bool estimated_ = false;
};

}  // namespace gleaner::schedd
