#include "negotiator/settings.h"

namespace gleaner::negotiator {

Result<Settings> Settings::from(const config::Config& config) {
  Settings settings;
  TRY_ASSIGN(const classad::Expr slot_constraint, config.expression("NEGOTIATOR_SLOT_CONSTRAINT"));
  if (slot_constraint != classad::Expr()) settings.slot_constraint = to_string(slot_constraint);
  TRY_ASSIGN(settings.ranks.pre_job, config.expression("NEGOTIATOR_PRE_JOB_RANK"));
  TRY_ASSIGN(settings.ranks.post_job, config.expression("NEGOTIATOR_POST_JOB_RANK"));
  TRY_ASSIGN(settings.ranks.may_displace, config.boolean("NEGOTIATOR_CONSIDER_PREEMPTION"));
  TRY_ASSIGN(settings.sharing, Sharing::from(config));
  TRY_ASSIGN(settings.ceilings, Ceilings::from(config));
  TRY_ASSIGN(settings.preemption.requirements, config.expression("PREEMPTION_REQUIREMENTS"));
  TRY_ASSIGN(settings.preemption.rank, config.expression("PREEMPTION_RANK"));
  TRY_ASSIGN(const bool holds_room, config.boolean("HOLD_ROOM"));
  TRY_ASSIGN(const std::chrono::seconds patience, config.seconds("HOLD_ROOM_AFTER"));
  if (patience > 24h * 365) return config.problem("HOLD_ROOM_AFTER", "it is over a year", "set HOLD_ROOM = False");
  if (holds_room) settings.hold_room_after = patience;
  return settings;
}

}  // namespace gleaner::negotiator
