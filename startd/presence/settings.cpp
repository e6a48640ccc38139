#include "startd/presence/settings.h"

#include "base/text.h"

namespace gleaner::startd {

Result<PresenceSettings> PresenceSettings::from(const config::Config& config) {
  PresenceSettings settings{.dev_dir = config.text("PRESENCE_DEV_DIR"),
                            .sys_dir = config.text("PRESENCE_SYS_DIR"),
                            .proc_dir = config.text("PRESENCE_PROC_DIR"),
                            .system_bus = config.text("PRESENCE_SYSTEM_BUS"),
                            .job_cgroup = config.text("JOB_CGROUP")};
  for (const std::string& name : split(config.text("PRESENCE_IGNORED_DEVICES"), ",")) {
    if (!trim(name).empty()) settings.ignored_devices.push_back(lower(trim(name)));
  }
  TRY_ASSIGN(settings.simulated, config.boolean("SIMULATED_OWNER"));
  TRY_ASSIGN(settings.first_job_id, config.integer("FIRST_JOB_ID"));
  TRY_ASSIGN(settings.job_id_count, config.integer("JOB_ID_COUNT"));
  for (const auto& [knob, duration] : {std::pair{"PRESENCE_SAMPLE_INTERVAL", &settings.sample_interval},
                                       {"MAX_INHIBIT_TIME", &settings.longest_use}}) {
    TRY_ASSIGN(const std::chrono::seconds value, config.seconds(knob));
    if (value < 1s || value > std::chrono::days(365)) {
      return config.problem(knob, std::string(knob) + " is not from a second to a year",
                            "give a time such as 5s or 6h");
    }
    *duration = value;
  }
  return settings;
}

}  // namespace gleaner::startd
