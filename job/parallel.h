// job/parallel.h: what a parallel job's ad says of its nodes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "classad/classad.h"
#include "job/attributes.h"
#include "job/ids.h"

namespace gleaner::job {

namespace attr {
inline const classad::Name kAcceptsParallelJobs{"AcceptsParallelJobs"};  // A machine's.
inline const classad::Name kNode{"Node"};                                // In the ad that one node is given.
inline const classad::Name kRemoteHosts{"RemoteHosts"};
inline const classad::Name kParallelShutdownPolicy{"ParallelShutdownPolicy"};
inline const classad::Name kRunOnFirstNode{"RunOnFirstNode"};
}  // namespace attr

inline constexpr std::int64_t kMaxNodes = 1024;
inline constexpr std::uint32_t kMaxCoresOfNode = 4096;  // In a host file.
// What $(Node) is until a node's ad is made, as in HTCondor.
inline constexpr std::string_view kNodeMark = "#pArAlLeLnOdE#";

inline bool is_parallel(const classad::ClassAd& job) {
  return job.get_int(attr::kJobUniverse) == static_cast<int>(Universe::parallel);
}

// How many claims a run of it holds. It reads a demand ad too.
inline std::int64_t node_count(const classad::ClassAd& job) {
  return is_parallel(job) ? std::clamp<std::int64_t>(job.get_int(attr::kMinHosts).value_or(1), 1, kMaxNodes) : 1;
}

inline std::int64_t node_number(const classad::ClassAd& job) {
  return is_parallel(job) ? job.get_int(attr::kNode).value_or(0) : 0;
}

inline std::string with_node_number(std::string_view text, int node) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(kNodeMark)) != std::string_view::npos;
       text.remove_prefix(at + kNodeMark.size())) {
    result.append(text.substr(0, at)).append(std::to_string(node));
  }
  return result.append(text);
}

inline bool differs_by_node(std::string_view text) { return text.find(kNodeMark) != std::string_view::npos; }

}  // namespace gleaner::job
