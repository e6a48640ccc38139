#include "config/review.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "config/knobs.h"
#include "config/lines.h"

namespace gleaner::config {
namespace {

struct Default {
  std::string_view name, value;
};

// They pace HTCondor's polling. Gleaner acts on events, so there is nothing to warn of.
constexpr Default kTimers[] = {
    {"ALIVE_INTERVAL", "300"},
    {"COLLECTOR_UPDATE_INTERVAL", "900"},
    {"DAGMAN_AGGRESSIVE_SUBMIT", "False"},
    {"DAGMAN_MAX_SUBMITS_PER_INTERVAL", "100"},
    {"DAGMAN_SUBMIT_DELAY", "0"},
    {"DAGMAN_USER_LOG_SCAN_INTERVAL", "5"},
    {"JOB_IS_FINISHED_COUNT", "1"},
    {"JOB_IS_FINISHED_INTERVAL", "0"},
    {"JOB_STOP_COUNT", "1"},
    {"MASTER_UPDATE_INTERVAL", "300"},
    {"MAX_PERIODIC_EXPR_INTERVAL", "1200"},
    {"NEGOTIATOR_CYCLE_DELAY", "20"},
    {"NEGOTIATOR_INTERVAL", "60"},
    {"NEGOTIATOR_MIN_INTERVAL", "5"},
    {"NEGOTIATOR_UPDATE_INTERVAL", "300"},
    {"PERIODIC_EXPR_INTERVAL", "60"},
    {"PERIODIC_EXPR_TIMESLICE", "0.01"},
    {"POLLING_INTERVAL", "5"},
    {"SCHEDD_INTERVAL", "300"},
    {"SCHEDD_INTERVAL_TIMESLICE", "0.05"},
    {"SCHEDD_MIN_INTERVAL", "5"},
    {"SCHEDD_NEGOTIATE_TIMESLICE", ""},
    {"SHADOW_QUEUE_UPDATE_INTERVAL", "900"},
    {"STARTER_INITIAL_UPDATE_INTERVAL", "2"},
    {"STARTER_UPDATE_INTERVAL", "300"},
    {"UPDATE_INTERVAL", "300"},
    {"UPDATE_OFFSET", "0"},
};

constexpr Default kOtherDefaults[] = {
    {"RELEASE_DIR", "/usr"},
    {"LOCK", "$(LOG)"},
};

// Families of HTCondor's knobs. One that is also in config/knobs.cpp is honoured, and never gets here.
struct Family {
  std::string_view patterns, remedy;
};

constexpr Family kFamilies[] = {
    {"SEC_* ALLOW_* DENY_* HOSTALLOW_* HOSTDENY_* AUTH_* KERBEROS_* SCITOKENS_* CERTIFICATE_MAPFILE TRUST_DOMAIN "
     "TRUST_UID_DOMAIN SOFT_UID_DOMAIN CONDOR_IDS QUEUE_ALL_USERS_TRUSTED",
     "remove it: every link is encrypted, and hosts are known by the pool's own certificates"},
    {"CCB_* PRIVATE_NETWORK_* TCP_FORWARDING_HOST *LOWPORT *HIGHPORT LOWPORT HIGHPORT USE_SHARED_PORT SHARED_PORT_* "
     "BIND_ALL_INTERFACES NO_DNS ENABLE_IPV4 ENABLE_IPV6 PREFER_IPV4 UPDATE_COLLECTOR_WITH_TCP",
     "remove it: workstations open no port, and a manager or submit host needs only SHARED_PORT_PORT"},
    {"DedicatedScheduler",
     "set ACCEPT_PARALLEL_JOBS = True, and this workstation takes parallel jobs from any submit host"},
    {"*_DEBUG *_LOG MAX_*_LOG", "remove it: the logs are in $(LOG), and ALL_DEBUG sets their detail"},
    {"MASTER_* COLLECTOR_* NEGOTIATOR_* SCHEDD_* SHADOW_* STARTD_* STARTER_* SUBMIT_* DAGMAN_* KBDD_* CREDD_* PROCD_* "
     "GRIDMANAGER_* HAD_* DEFRAG_* GANGLIA* ROOSTER_* DOCKER* SINGULARITY* VM_* JAVA_* JOB_* SYSTEM_* SLOT* "
     "NUM_SLOTS* NUM_SLOTS MACHINE_RESOURCE_* CONSUMPTION_* MODIFY_REQUEST_EXPR_* GROUP_* PREEMPTION_* FLOCK_* "
     "HIBERNAT* EVENT_LOG* HISTORY HISTORY_* MAX_HISTORY_* MAX_JOBS_* MAX_CONCURRENT_* MAX_TRANSFER_* MAX_NUM_CPUS "
     "CGROUP_* BASE_CGROUP CLAIM_* CONDOR_* RESERVED_* WANT_* APPEND_* DEFAULT_* ENABLE_* "
     "USE_* USER_JOB_WRAPPER USER_CONFIG_FILE FILETRANSFER_* FILE_TRANSFER_* MOUNT_UNDER_SCRATCH CONSOLE_DEVICES "
     "COUNT_HYPERTHREAD_CPUS ASSIGN_CPU_AFFINITY "
     "RUNBENCHMARKS BENCHMARKS_* EMAIL_DOMAIN MAIL_FROM "
     "SENDMAIL SMTP_SERVER START_LOCAL_UNIVERSE START_SCHEDULER_UNIVERSE START_BACKFILL DC_DAEMON_LIST RELEASE_DIR "
     "SBIN LIBEXEC LOCK",
     "remove it, or find its counterpart with `condor_config_val -knobs`"},
};

template <std::size_t N>
const Default* find_default(const Default (&table)[N], std::string_view name) {
  const auto* found = std::find_if(table, table + N, [&](const Default& each) { return iequals(each.name, name); });
  return found == table + N ? nullptr : found;
}

const Family* find_family(std::string_view name) {
  for (const Family& family : kFamilies) {
    for (const std::string& pattern : split(family.patterns)) {
      if (fits_pattern(pattern, name)) return &family;
    }
  }
  return nullptr;
}

// Calls visit(word, text before it) for each word of `text` that could name a macro.
template <class Visit>
void for_each_word(std::string_view text, const Visit& visit) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && is_macro_name(text.substr(end, 1))) ++end;
    if (end > start) visit(text.substr(start, end - start), text.substr(0, start));
  }
}

// A group's own knob does nothing if the group is misspelt. Only the manager need have GROUP_NAMES.
std::optional<Diagnostic> review_group_knob(const std::string& name, const Place& place,
                                            const std::vector<std::string>& groups) {
  if (iequals(name, "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS") || iequals(name, "GROUP_QUOTA_ROUND_ROBIN_RATE")) {
    return place.problem(fmt::format("{} has no effect in Gleaner", name), "remove it");
  }
  const Knob* knob = groups.empty() ? nullptr : find_knob(name);
  if (knob == nullptr || !knob->name.ends_with('*') || knob->name.find("GROUP_") == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string group = name.substr(knob->name.size() - 1);
  if (std::ranges::any_of(groups, [&](const std::string& each) { return iequals(each, group); })) return std::nullopt;
  const std::optional<std::string> meant = likely_meant(group, {groups.begin(), groups.end()});
  return place.problem(fmt::format("{} is for the group {}, which is not in GROUP_NAMES", name, group),
                       meant ? fmt::format("did you mean {}?", *meant) : "list the group there");
}

std::string_view without_prefix(std::string_view name) { return name.substr(name.rfind('.') + 1); }

}  // namespace

std::optional<std::string> htcondor_default(std::string_view name) {
  const Default* found = find_default(kTimers, name);
  if (!found) found = find_default(kOtherDefaults, name);
  return found ? std::optional<std::string>(found->value) : std::nullopt;
}

std::vector<Diagnostic> review(const Macros& macros) {
  std::vector<std::string_view> honoured;
  for (const Knob& knob : knobs()) honoured.push_back(knob.name);
  std::vector<std::string_view> defined = honoured;
  std::set<std::string_view, CaseLess> mentioned;
  for (const auto& [name, macro] : macros.table()) {
    defined.push_back(without_prefix(name));
    for_each_word(macro.value, [&](std::string_view word, auto) { mentioned.insert(without_prefix(word)); });
  }

  const Result<std::string> group_names = macros.value("GROUP_NAMES");
  const std::vector<std::string> groups = split(group_names ? *group_names : "");
  std::vector<Diagnostic> warnings;
  for (const auto& [full_name, macro] : macros.table()) {
    const Place& place = macro.place;
    if (place.line == 0) continue;  // Jobs inherit _CONDOR_ variables that are no settings at all.
    for_each_word(macro.value, [&](std::string_view word, std::string_view before) {
      const bool plain_reference =
          before.ends_with("$(") && !before.ends_with("$$(") && word.data()[word.size()] == ')';
      if (!plain_reference || macros.find(word) || find_knob(word) || htcondor_default(word)) return;
      if (const std::optional<std::string> meant = likely_meant(word, defined)) {
        warnings.push_back(place.problem(fmt::format("$({}) is not defined, so it is empty", word),
                                         fmt::format("did you mean $({})?", *meant)));
      }
    });
    if (macro.value.empty()) continue;
    if (auto warning = review_group_knob(full_name, place, groups)) warnings.push_back(std::move(*warning));
    const std::string_view name = without_prefix(full_name);
    if (mentioned.contains(name) || find_knob(name) || find_default(kTimers, name)) continue;
    if (const std::optional<std::string> meant = likely_meant(name, honoured)) {
      warnings.push_back(place.problem(fmt::format("{} is not a knob, and nothing refers to it", name),
                                       fmt::format("did you mean {}?", *meant)));
    } else if (const Family* family = find_family(name)) {
      warnings.push_back(place.problem(fmt::format("{} has no effect in Gleaner", name), std::string(family->remedy)));
    }
  }
  return warnings;
}

}  // namespace gleaner::config
