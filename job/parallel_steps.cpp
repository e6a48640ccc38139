#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "job/parallel.h"
#include "job/steps.h"

namespace gleaner::job {
namespace {

void set_node_count(Draft& job) {
  const bool parallel = job.universe() == Universe::parallel;
  const auto machines = job.integer("machine_count", 1, parallel ? kMaxNodes : INT32_MAX);
  if (parallel && !machines) {
    job.refuse("universe", {"the parallel universe needs machine_count", "add machine_count = N"});
  } else if (!parallel && machines.value_or(1) != 1) {
    job.warn("machine_count", {"machine_count has no effect outside the parallel universe",
                               "add universe = parallel, or for several cores of one machine use request_cpus"});
  }
  const std::int64_t hosts = parallel ? machines.value_or(1) : 1;
  job.set(attr::kMinHosts, hosts);
  job.set(attr::kMaxHosts, hosts);
}

void set_running_nodes(Draft& job) {
  if (job.universe() == Universe::parallel) {
    if (choice(job, "run_on", {"every_node", "first_node"}) == 1) job.set(attr::kRunOnFirstNode, true);
  } else if (job.text("run_on")) {
    job.warn("run_on", {"run_on has no effect outside the parallel universe", "remove it"});
  }
}

void check_nodes_files(Draft& job) {
  if (job.universe() != Universe::parallel) return;
  const std::string remedy = "remove it: all nodes start afresh when one is lost";
  if (job.has(attr::kSuccessCheckpointExitCode)) {
    job.refuse("checkpoint_exit_code", {"a parallel job can't use checkpoint_exit_code", remedy});
  }
  if (job.string(attr::kWhenToTransferOutput) == "ON_EXIT_OR_EVICT") {
    job.refuse("when_to_transfer_output", {"a parallel job can't use ON_EXIT_OR_EVICT", remedy});
  }
  if (differs_by_node(job.string(attr::kUserLog))) {
    job.refuse("log",
               {"the log's path has $(Node) in it, but all nodes share one log", "give a whole path without it"});
  }
  if (job.evaluate(attr::kMinHosts).as_int() == 1 || job.has(attr::kRunOnFirstNode)) return;
  for (const auto& [command, name] : {std::pair{"output", &attr::kOut}, {"error", &attr::kErr}}) {
    const std::string path = join_path(job.string(attr::kIwd), job.string(*name));
    if (path == "/dev/null" || differs_by_node(path)) continue;
    job.warn(command, {fmt::format("only node 0's {} is kept, since all nodes would write one file", command),
                       "put $(Node) in its name"});
  }
}

void check_shutdown_policy(Draft& job) {
  if (job.universe() != Universe::parallel || !job.has(attr::kParallelShutdownPolicy)) return;
  const std::string policy = job.string(attr::kParallelShutdownPolicy);
  if (iequals(policy, "WAIT_FOR_ALL") && job.has(attr::kRunOnFirstNode)) {
    job.warn("MY.ParallelShutdownPolicy",
             {"WAIT_FOR_ALL has no effect with run_on = first_node: the job ends with node 0",
              "have node 0 wait for the commands that it starts"});
  }
  if (iequals(policy, "WAIT_FOR_ALL") || iequals(policy, "WAIT_FOR_NODE0")) return;
  job.refuse("MY.ParallelShutdownPolicy", {"ParallelShutdownPolicy is not one of its choices",
                                           R"(use "WAIT_FOR_ALL" or "WAIT_FOR_NODE0", in quotes)"});
}

void check_scheduling_groups(Draft& job) {
  if (job.universe() != Universe::parallel || job.evaluate("WantParallelSchedulingGroups").as_bool() != true) return;
  job.warn("MY.WantParallelSchedulingGroups",
           {"WantParallelSchedulingGroups has no effect: nodes may come from several groups",
            R"(name one, as in requirements = ParallelSchedulingGroup == "lab1")"});
}

}  // namespace

void add_parallel_steps(std::vector<Step>& steps) {
  steps.insert(steps.end(),
               {set_node_count, set_running_nodes, check_nodes_files, check_shutdown_policy, check_scheduling_groups});
}

}  // namespace gleaner::job
