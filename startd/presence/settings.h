// startd/presence/settings.h: where to look for the owner.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "config/config.h"

namespace gleaner::startd {

struct PresenceSettings {
  bool simulated = false;
  std::string dev_dir, sys_dir, proc_dir, system_bus;
  std::vector<std::string> ignored_devices;
  Duration sample_interval{}, longest_use{};
  std::string job_cgroup;  // May be empty.
  std::int64_t first_job_id = 0, job_id_count = 0;

  static Result<PresenceSettings> from(const config::Config& config);
  bool operator==(const PresenceSettings&) const = default;
};

}  // namespace gleaner::startd
