// tools/torque/resources.h: what `qsub -l` asks for.
#pragma once

#include <map>
#include <optional>

#include "tools/torque/groups.h"

namespace gleaner::tools::torque {

struct Resources {
  std::int64_t nodes = 1, cpus = 1, gpus = 0;  // The last two for each node.
  std::vector<std::string> properties, features;
  std::optional<std::string> host;
  std::optional<std::int64_t> job_kib, core_kib, virtual_job_kib, virtual_core_kib, disk_kib;
  std::optional<std::int64_t> walltime, cpu_time;
  std::map<std::string, std::string> as_given;

  // "nodes=2:ppn=4,mem=8gb". What is given again replaces what was.
  Status take(std::string_view list);

  std::optional<std::int64_t> node_mebibytes() const;
  // What each node's machine must be.
  Result<std::vector<classad::Expr>> conditions(const config::Config& config) const;

 private:
  Status take_one(const std::string& name, const std::string& value);
  Status take_nodes(std::string_view value);

  std::optional<std::int64_t> ppn_, ncpus_;
};

}  // namespace gleaner::tools::torque
