// job/dependencies.h: what a job waits for of other jobs in its queue, as JobDependencies spells it:
// "afterok:12.0 afterany:13 afterok:14[5]". An id without a proc is a whole cluster, or with [N] so many of its jobs.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "classad/classad.h"
#include "job/ids.h"

namespace gleaner::job {

namespace attr {
// The schedd takes out each one that has been met.
inline const classad::Name kJobDependencies{"JobDependencies"};
// The most jobs of a cluster that may run at once.
inline const classad::Name kMaxRunningInCluster{"MaxRunningInCluster"};
// The schedd's words for what one of those two makes an idle job wait for.
inline const classad::Name kWaitingFor{"WaitingFor"};
}  // namespace attr

inline constexpr std::size_t kMaxDependencies = 4096;

struct Dependency {
  enum class Order : std::uint8_t {
    after,   // "afterok:12.0"
    before,  // "beforeok:12.0" makes that job wait for this one, in place of one that it awaits by "on".
    on,      // "on:2": until so many jobs have named this one with "before".
  };
  enum class Event : std::uint8_t { start, ok, not_ok, any };

  Order order = Order::after;
  Event event = Event::start;
  JobId job;               // A proc of -1 is the whole cluster.
  std::int32_t count = 0;  // 0: all.

  auto operator<=>(const Dependency&) const = default;
};

// The order and event that a word such as "afterok" or "on" stands for.
std::optional<Dependency> dependency_named(std::string_view word);
std::string keyword_of(const Dependency& dependency);

Result<std::vector<Dependency>> parse_dependencies(std::string_view text);
std::string dependencies_text(const std::vector<Dependency>& dependencies);

}  // namespace gleaner::job
