#include "negotiator/settings.h"

namespace gleaner::negotiator {

Result<Settings> Settings::from(const config::Config& config) {
  Settings settings;
  TRY_ASSIGN(settings.ranks.pre_job, config.expression("NEGOTIATOR_PRE_JOB_RANK"));
  TRY_ASSIGN(settings.ranks.post_job, config.expression("NEGOTIATOR_POST_JOB_RANK"));
  TRY_ASSIGN(settings.ranks.may_displace, config.boolean("NEGOTIATOR_CONSIDER_PREEMPTION"));
  TRY_ASSIGN(settings.sharing, Sharing::from(config));
  TRY_ASSIGN(settings.ceilings, Ceilings::from(config));
  return settings;
}

}  // namespace gleaner::negotiator
