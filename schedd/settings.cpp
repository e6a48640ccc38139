#include "schedd/context.h"
#include "wire/sockets.h"

namespace gleaner::schedd {

Result<Settings> Settings::from(const config::Config& config, std::string host) {
  const auto address = wire::parse_address(config.text("SUBMIT_ADDRESS"));
  if (!address) return config.problem("SUBMIT_ADDRESS", address.error().cause, address.error().remedy);
  Settings settings{std::move(host), address->text(), config.text("UID_DOMAIN"), config.list("QUEUE_SUPER_USERS")};
  for (const auto& [knob, expr] : {std::pair{"SYSTEM_PERIODIC_HOLD", &settings.system_hold},
                                   {"SYSTEM_PERIODIC_HOLD_REASON", &settings.system_hold_reason},
                                   {"SYSTEM_PERIODIC_HOLD_SUBCODE", &settings.system_hold_subcode},
                                   {"SYSTEM_PERIODIC_RELEASE", &settings.system_release},
                                   {"SYSTEM_PERIODIC_REMOVE", &settings.system_remove}}) {
    TRY_ASSIGN(*expr, config.expression(knob));
  }
  for (const auto& [knob, number] : {std::pair{"JOB_DEFAULT_LEASE_DURATION", &settings.default_lease_seconds},
                                     {"CLAIM_WORKLIFE", &settings.claim_life_seconds},
                                     {"FAILING_MACHINE_PAUSE", &settings.failing_machine_pause_seconds},
                                     {"MAX_JOBS_SUBMITTED", &settings.max_jobs},
                                     {"MAX_JOBS_PER_SUBMISSION", &settings.max_jobs_per_submission},
                                     {"MAX_LOCAL_JOBS_RUNNING", &settings.max_local_jobs},
                                     {"MAX_HISTORY_JOBS", &settings.max_history_jobs}}) {
    TRY_ASSIGN(*number, config.integer(knob));
    if (*number < 0 && number != &settings.claim_life_seconds)
      return config.problem(knob, "it is negative", "give 0 or more");
  }
  TRY_ASSIGN(settings.caps, QueueCaps::from(config));
  TRY_ASSIGN(settings.accounts, AccountRules::from(config));
  return settings;
}

}  // namespace gleaner::schedd
