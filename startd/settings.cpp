#include "startd/settings.h"

#include "base/text.h"
#include "base/version.h"
#include "classad/parse.h"
#include "job/parallel.h"

namespace gleaner::startd {

namespace attr = job::attr;

Result<Settings> Settings::from(const config::Config& config, std::string host) {
  Settings settings{.host = std::move(host), .trusted_submit_hosts = config.list("TRUSTED_SUBMIT_HOSTS")};
  TRY_ASSIGN(settings.policy, Policy::from(config));
  TRY_ASSIGN(settings.presence, PresenceSettings::from(config));
  for (const auto& [knob, amount] :
       {std::pair{"KEEP_CPUS", &settings.kept_cpus}, {"KEEP_MEMORY", &settings.kept_memory}}) {
    TRY_ASSIGN(*amount, config.integer(knob));
    if (*amount < 0) return config.problem(knob, "it can't be less than 0");
  }
  settings.job_attributes = {attr::kGlobalJobId, attr::kJobUniverse, attr::kAllowedExecuteDuration,
                             attr::kAllowedJobDuration};
  for (const std::string& name : config.list("STARTD_JOB_ATTRS")) {
    if (classad::is_valid_name(name)) settings.job_attributes.emplace_back(name);
  }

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
  TRY_ASSIGN(const bool accepts_parallel_jobs, config.boolean("ACCEPT_PARALLEL_JOBS"));
  ad.set(attr::kAcceptsParallelJobs, accepts_parallel_jobs);
  ad.set(attr::kMachine, settings.host);
  ad.update(settings.policy.attributes);
  ad.set(attr::kRequirements, classad::Expr::attribute(attr::kStart));
  return settings;
}

}  // namespace gleaner::startd
