// tools/pool_analysis.h: asks the pool for all that tools/analysis.h needs to say why a job waits.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "job/line.h"
#include "tools/analysis.h"
#include "tools/mismatch.h"
#include "wire/client.h"

namespace gleaner::tools {

// Sees the pool as it was when it was opened.
class PoolAnalyser {
 public:
  // With `machine`, as if that were the only one.
  static Result<PoolAnalyser> open(const config::Config& config, wire::ScheddClient& schedd,
                                   const std::optional<std::string>& machine = std::nullopt);
  PoolAnalyser(PoolAnalyser&&) = default;

  Result<Analysis> analyse(const classad::ClassAd& job);

 private:
  // One user's jobs that wait for a slot. One that is deferred does not.
  struct Line {
    std::map<job::JobId, std::pair<job::Position, std::string>> jobs;  // With its demand.
    std::map<std::string, std::vector<job::Position>> by_demand;       // In order.
  };

  explicit PoolAnalyser(wire::ScheddClient& schedd) : schedd_(schedd) {}
  Result<const Line*> line_of(const std::string& owner);
  const std::vector<bool>& slots_for(const std::string& demand);
  bool compete(const std::string& demand, const std::string& other);
  std::string describe_share(const std::string& demand);

  wire::ScheddClient& schedd_;
  std::vector<classad::ClassAd> slots_;
  std::vector<WholeSlot> wholes_;
  std::map<std::string, classad::ClassAd> demands_, explanations_;
  std::map<std::string, std::vector<bool>> suitable_;  // By demand, of each whole slot.
  std::map<std::string, Line> lines_;
};

Result<Analysis> analyse_in_pool(const config::Config& config, wire::ScheddClient& schedd, const classad::ClassAd& job);

}  // namespace gleaner::tools
