#include "startd/settings.h"

#include "base/text.h"
#include "base/version.h"
#include "classad/parse.h"
#include "job/attributes.h"

namespace gleaner::startd {

namespace attr = job::attr;

Result<Settings> Settings::from(const config::Config& config, std::string host) {
  Settings settings{.host = std::move(host), .trusted_submit_hosts = config.list("TRUSTED_SUBMIT_HOSTS")};
  TRY_ASSIGN(settings.policy, Policy::from(config));
  TRY_ASSIGN(settings.simulated_owner, config.boolean("SIMULATED_OWNER"));

  classad::ClassAd& ad = settings.attributes;
  ad.set(attr::kTargetType, "Job");
  ad.set(attr::kCondorVersion, condor_version_line());
  ad.set(attr::kCondorPlatform, condor_platform_line());
  for (const auto& [name, knob] : {std::pair{attr::kArch, "ARCH"},
                                   {attr::kOpSys, "OPSYS"},
                                   {attr::kUidDomain, "UID_DOMAIN"},
                                   {attr::kFileSystemDomain, "FILESYSTEM_DOMAIN"}}) {
    ad.set(name, config.text(knob));
  }
  for (const std::string& name : config.list("STARTD_ATTRS")) {
    if (!classad::is_valid_name(name)) {
      return config.problem("STARTD_ATTRS", "\"" + printable(name) + "\" can't name an attribute",
                            "use letters, digits and _");
    }
    if (!config.find(name)) continue;
    TRY_ASSIGN(classad::Expr value, config.expression(name));
    ad.set(name, std::move(value));
  }
  ad.set(attr::kMachine, settings.host);
  ad.set(attr::kStart, settings.policy.start);
  ad.set(attr::kRank, settings.policy.rank);
  ad.set(attr::kRequirements, classad::Expr::attribute(attr::kStart));
  return settings;
}

}  // namespace gleaner::startd
