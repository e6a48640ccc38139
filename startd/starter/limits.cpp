#include "startd/starter/limits.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "classad/match.h"
#include "job/attributes.h"
#include "job/overrun.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

// The default requests are tiny, and follow the job's usage. They are a guess and no promise.
bool is_a_guess(const classad::ClassAd& job, const classad::Name& request, const classad::Name& usage) {
  const classad::Expr* expr = job.find(request);
  if (expr == nullptr) return true;
  const classad::References read = classad::references(*expr, job);
  return std::ranges::count(read.mine, usage) + std::ranges::count(read.target, usage) > 0;
}

bool memory_is_a_guess(const classad::ClassAd& job) {
  return is_a_guess(job, attr::kRequestMemory, attr::kMemoryUsage) && !job.contains(attr::kRetryRequestMemory);
}

bool disk_is_a_guess(const classad::ClassAd& job) { return is_a_guess(job, attr::kRequestDisk, attr::kDiskUsage); }

std::uint64_t megabytes(std::uint64_t kib) { return (kib + 1023) / 1024; }

Setback overrun(int subcode, std::string cause, std::string remedy) {
  return {{.cause = std::move(cause), .remedy = std::move(remedy), .code = subcode},
          job::HoldCode::job_out_of_resources};
}

}  // namespace

Result<LimitRules> LimitRules::from(const config::Config& config) {
  classad::ClassAd slot;
  for (const char* name : {"Cpus", "Memory", "Disk", "TotalCpus", "TotalMemory", "TotalDisk"}) slot.set(name, 1);
  LimitRules rules;
  for (const auto& [rule, knob] : {std::pair{&rules.memory, "JOB_MEMORY_LIMIT"},
                                   {&rules.memory_allowance, "JOB_MEMORY_ALLOWANCE"},
                                   {&rules.disk, "JOB_DISK_LIMIT"},
                                   {&rules.disk_allowance, "JOB_DISK_ALLOWANCE"},
                                   {&rules.threads, "JOB_PROCESS_LIMIT"}}) {
    TRY_ASSIGN(*rule, config.expression(knob));
    const classad::Value sample = classad::evaluate(*rule, slot);
    if (sample.as_string() || sample.as_real().value_or(0) < 0) {
      return config.problem(knob, fmt::format("{} is not an amount", knob), "give a number with no unit, or 0");
    }
  }
  if (iequals(config.text("CGROUP_MEMORY_LIMIT_POLICY"), "none")) rules.memory = {};
  return rules;
}

Limits LimitRules::for_job(const classad::ClassAd& job, const classad::ClassAd& slot) const {
  const auto amount = [&](const classad::Expr& rule) {
    const double value = classad::evaluate(rule, slot, &job).as_real().value_or(0);
    return value > 0 ? static_cast<std::uint64_t>(std::clamp(value, 1.0, 0x1p40)) : 0;
  };
  Limits limits{amount(memory) << 10, amount(disk), amount(threads)};
  if (limits.memory_kib == 0 && job.contains(attr::kRetryRequestMemory)) {  // It has asked to be stopped.
    limits.memory_kib = amount(classad::Expr::attribute(attr::kMemory)) << 10;
  }
  if (limits.memory_kib != 0 && memory_is_a_guess(job)) {
    limits.memory_kib = std::max(limits.memory_kib, amount(memory_allowance) << 10);
  }
  if (limits.disk_kib != 0 && disk_is_a_guess(job)) limits.disk_kib = std::max(limits.disk_kib, amount(disk_allowance));
  return limits;
}

// Scripts look for HTCondor's words around these figures.
Setback over_memory(const classad::ClassAd& job, const Limits& limits, std::uint64_t used_kib) {
  return overrun(job::kOutOfMemory,
                 fmt::format("Job has gone over cgroup memory limit of {} megabytes. Peak usage: {} megabytes",
                             megabytes(limits.memory_kib), megabytes(used_kib)),
                 memory_is_a_guess(job) ? "say what it needs with request_memory" : "raise its request_memory");
}

Setback over_disk(const classad::ClassAd& job, const Limits& limits, std::uint64_t used_kib) {
  return overrun(job::kOutOfDisk,
                 fmt::format("Job has exceeded request_disk: its limit is {} megabytes. Peak usage: {} megabytes",
                             megabytes(limits.disk_kib), megabytes(used_kib)),
                 disk_is_a_guess(job) ? "say what it needs with request_disk" : "raise its request_disk");
}

// A job with a whole machine's disk for its limit can never pass it, and would be run again for ever.
std::optional<Setback> filled_disk(const classad::ClassAd& slot, std::uint64_t used_kib) {
  const auto used = static_cast<double>(used_kib);
  const double whole = slot.get_real(attr::kTotalDisk).value_or(0);
  if (whole <= 0 || used < whole / 2 || used < 0.9 * slot.get_real(attr::kDisk).value_or(0)) return std::nullopt;
  return overrun(job::kOutOfDisk,
                 fmt::format("Job has filled the workstation's disk. Peak usage: {} megabytes", megabytes(used_kib)),
                 "say what it needs with request_disk");
}

Setback over_threads(const Limits& limits, std::uint64_t threads) {
  return overrun(
      job::kOutOfProcesses,
      fmt::format("Job has gone over its limit of {} processes and threads. Peak usage: {}", limits.threads, threads),
      "start fewer at once, or ask for a higher JOB_PROCESS_LIMIT on the workstations");
}

}  // namespace gleaner::startd
