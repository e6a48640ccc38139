#include "web/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace gleaner::web {
namespace {

class Gauges {
 public:
  void begin(std::string_view name, std::string_view help) {
    name_ = name;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, help);
  }

  // With no control character left, a JSON string is escaped just as a label is.
  template <class Number>
  void add(std::initializer_list<std::pair<std::string_view, std::string_view>> labels, Number value) {
    std::vector<std::string> pairs;
    for (const auto& [key, label] : labels) pairs.push_back(fmt::format("{}={}", key, json_text(printable(label))));
    text += fmt::format("{}{{{}}} {}\n", name_, join(pairs, ","), value);
  }

  std::string text;

 private:
  std::string_view name_;
};

void add_job_gauges(Gauges& gauges, const JobTable& jobs) {
  gauges.begin("gleaner_jobs", "Jobs in this submit host's queue.");
  for (const auto& [state, count] : jobs.totals().by_name()) gauges.add({{"state", state}}, count);
  gauges.begin("gleaner_user_jobs", "The same, for each user who has any.");
  for (const auto& [owner, totals] : jobs.totals_by_owner()) {
    for (const auto& [state, count] : totals.by_name()) gauges.add({{"user", owner}, {"state", state}}, count);
  }
}

void add_machine_gauges(Gauges& gauges, const MachineTable& machines) {
  gauges.begin("gleaner_machines", "Workstations in the pool.");
  for (std::size_t use = 0; use < kUseNames.size(); ++use) {
    const auto is_so = [&](const auto& entry) { return entry.second.use == static_cast<Use>(use); };
    gauges.add({{"state", kUseNames.at(use)}}, std::ranges::count_if(machines.rows(), is_so));
  }
  gauges.begin("gleaner_cores", "Their cores.");
  const Cores cores = machines.cores();
  for (std::size_t use = 0; use < kUseNames.size(); ++use) gauges.add({{"state", kUseNames.at(use)}}, cores.at(use));

  const auto add_amount = [&](MachineRow::Amount MachineRow::* amount, double unit) {
    MachineRow::Amount sum;
    for (const auto& [name, row] : machines.rows()) {
      sum.total += (row.*amount).total;
      sum.used += (row.*amount).used;
    }
    gauges.add({{"state", "claimed"}}, unit * static_cast<double>(sum.used));
    gauges.add({{"state", "unclaimed"}}, unit * static_cast<double>(sum.total - sum.used));
  };
  gauges.begin("gleaner_memory_bytes", "Their memory.");
  add_amount(&MachineRow::memory_mib, 1 << 20);
  gauges.begin("gleaner_gpus", "Their GPUs.");
  add_amount(&MachineRow::gpus, 1);

  std::map<std::string, std::int64_t> held;
  for (const auto& [name, row] : machines.rows()) {
    for (const MachineRow::Claim& claim : row.claims) held[claim.user] += claim.cpus;
  }
  gauges.begin("gleaner_user_cores", "Cores that each user has claimed, from any submit host.");
  for (const auto& [user, cpus] : held) gauges.add({{"user", user}}, cpus);
}

}  // namespace

std::string metrics_text(const JobTable* jobs, const MachineTable* machines) {
  Gauges gauges;
  gauges.begin("gleaner_up", "Whether the daemon is in reach.");
  gauges.add({{"daemon", "schedd"}}, jobs != nullptr ? 1 : 0);
  gauges.add({{"daemon", "collector"}}, machines != nullptr ? 1 : 0);
  if (jobs != nullptr) add_job_gauges(gauges, *jobs);
  if (machines != nullptr) add_machine_gauges(gauges, *machines);
  return std::move(gauges.text);
}

}  // namespace gleaner::web
