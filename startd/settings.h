// startd/settings.h: what the configuration says of this machine, apart from its slots.
#pragma once

#include "startd/policy.h"
#include "startd/presence/settings.h"

namespace gleaner::startd {

struct Settings {
  std::string host;  // As our certificate names us.
  Policy policy;
  classad::ClassAd attributes;  // What every slot's ad has: the platform, the domains, STARTD_ATTRS.
  std::vector<std::string> trusted_submit_hosts;
  std::vector<classad::Name> job_attributes;    // Copied from a running job to its slot.
  std::int64_t kept_cpus = 0, kept_memory = 0;  // For the owner.
  PresenceSettings presence;

  static Result<Settings> from(const config::Config& config, std::string host);
};

}  // namespace gleaner::startd
