// schedd/context.h: what the schedd's state machines are told, and where they leave what must be done.
// They do no I/O and read no clock: the shell sets `now`, calls them, and then empties `outbox` and `changes`.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "classad/classad.h"
#include "config/config.h"
#include "schedd/account_rules.h"
#include "schedd/queue_caps.h"
#include "schedd/records.h"
#include "wire/claim.pb.h"
#include "wire/collector.pb.h"
#include "wire/shadow.pb.h"

namespace gleaner::schedd {

struct Settings {
  std::string host;     // As our certificate names us.
  std::string address;  // What workstations dial.
  std::string uid_domain;
  std::vector<std::string> super_users;
  classad::Expr system_hold, system_hold_reason, system_hold_subcode, system_release, system_remove;
  std::int64_t default_lease_seconds = 0, claim_life_seconds = 0, failing_machine_pause_seconds = 0;
  std::int64_t max_jobs = 0, max_jobs_per_submission = 0, max_local_jobs = 0, max_history_jobs = 0;
  QueueCaps caps;
  AccountRules accounts;

  static Result<Settings> from(const config::Config& config, std::string host);
};

struct Outbox {
  // Sent only once `changes` is on disk.
  std::vector<std::pair<uid_t, pb::ToShadow>> shadows;
  std::vector<std::pair<std::string, pb::ToWorkstation>> workstations;
  // These promise nothing about the queue, so they go at once.
  std::vector<std::pair<std::string, pb::ToWorkstation>> echoes;
  std::vector<pb::Answer> answers;
  std::vector<job::JobId> failed_restores;  // To be judged against the pool's workstations.
  std::vector<job::JobId> recalls;          // Jobs or clusters to look up in the history, for the gates.

  pb::ToShadow& to_shadow(uid_t user) { return shadows.emplace_back(user, pb::ToShadow()).second; }
  pb::ToWorkstation& to_workstation(const std::string& host) {
    return workstations.emplace_back(host, pb::ToWorkstation()).second;
  }
};

struct Context {
  Settings settings;
  Now now;
  Outbox outbox;
  Transaction changes;
  // Long work stops when this says so and goes on in a later turn, so that one caller can't keep the others waiting.
  std::function<bool()> turn_is_over = [] { return false; };
};

}  // namespace gleaner::schedd
