#include "startd/presence/load.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/cgroup.h"
#include "base/files.h"
#include "base/process_tree.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

// The numbers that follow `label`, as far as the end of its line.
std::vector<double> numbers_after(std::string_view text, std::string_view label) {
  std::vector<double> numbers;
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return numbers;
  text.remove_prefix(at + label.size());
  for (const std::string& word : split(text.substr(0, text.find('\n')))) {
    const auto number = parse_real(word);
    if (!number) break;
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<std::int64_t> meminfo_mebibytes(std::string_view meminfo, std::string_view label) {
  const auto numbers = numbers_after(meminfo, label);
  return numbers.empty() ? std::nullopt : std::optional(std::llround(numbers[0] / 1024));
}

// Pressure alone is not enough: a job that runs into a limit of its own causes that too.
bool is_short_of_memory(const LoadReading& reading) {
  if (!reading.available_memory) return false;
  const std::int64_t percent_left = 100 * *reading.available_memory / std::max<std::int64_t>(reading.total_memory, 1);
  return percent_left < 2 || (percent_left < 10 && reading.memory_pressure >= 10);
}

}  // namespace

Result<LoadReading> read_load(const PresenceSettings& settings, pid_t master) {
  LoadReading reading{BootClock::now()};
  const auto tick = 1 / static_cast<double>(::sysconf(_SC_CLK_TCK));
  TRY_ASSIGN(const std::string stat, read_file(settings.proc_dir + "/stat"));
  // User, nice and system time. Interrupts, which a job's traffic causes, are nobody's.
  const auto ticks = numbers_after(stat, "cpu ");
  if (ticks.size() < 3) return Diagnostic{settings.proc_dir + "/stat gives no processor times"};
  reading.machine = tick * (ticks[0] + ticks[1] + ticks[2]);

  for (const Process& process : process_tree(master)) {
    reading.family += tick * static_cast<double>(process.own_ticks + process.reaped_ticks);
    if (process.parent == master) reading.daemons += tick * static_cast<double>(process.own_ticks);
  }
  if (const auto cgroup = Cgroup::open(settings.job_cgroup)) {
    if (const auto time = cgroup->cpu_time()) reading.jobs = time->user_seconds + time->system_seconds;
  }

  if (const auto meminfo = read_file(settings.proc_dir + "/meminfo")) {
    reading.total_memory = meminfo_mebibytes(*meminfo, "MemTotal:").value_or(0);
    reading.available_memory = meminfo_mebibytes(*meminfo, "MemAvailable:");
  }
  if (const auto pressure = read_file(settings.proc_dir + "/pressure/memory")) {
    const auto numbers = numbers_after(*pressure, "some avg10=");
    if (!numbers.empty()) reading.memory_pressure = numbers[0];
  }
  return reading;
}

void LoadMeter::add(const LoadReading& reading) {
  if (is_short_of_memory(reading)) short_until_ = reading.when + kShortageLasts;
  const std::optional<LoadReading> last = std::exchange(last_, reading);
  if (!last || reading.when <= last->when) return;

  using Seconds = std::chrono::duration<double>;
  const Seconds gap = reading.when - last->when;
  const double all = std::max(0.0, reading.machine - last->machine);
  // Each of the two ways to count can miss some of Gleaner's work, and neither takes in any of the owner's.
  const double by_descent = reading.family - last->family;
  const double by_cgroup = reading.jobs - last->jobs + std::max(0.0, reading.daemons - last->daemons);
  // A killed job takes its time with it. With no cgroup to count that, it would all pass for the owner's.
  if (by_descent < 0 && reading.jobs == 0) return;
  const double ours = std::clamp(std::max(by_descent, by_cgroup), 0.0, all);

  measured_ += reading.when - last->when;
  const double weight = std::max(1 - std::exp(-gap / kLoadMemory), gap / measured_);  // At first, a plain mean.
  gleaner_ += weight * (ours / gap.count() - gleaner_);
  owner_ += weight * ((all - ours) / gap.count() - owner_);
  if (to_hundredths(owner_) < kBusyLoad) {
    busy_since_.reset();
  } else if (!busy_since_) {
    busy_since_ = reading.when;
  }
}

void LoadMeter::describe(Conditions& conditions, Time now) const {
  if (!last_) return;
  conditions.owner_load = to_hundredths(owner_);
  conditions.job_load = to_hundredths(gleaner_);
  if (busy_since_) conditions.cpu_busy_time = whole_seconds(now - *busy_since_);
  conditions.memory_pressure = last_->memory_pressure;
  conditions.available_memory = last_->available_memory;
  conditions.memory_is_short = now < short_until_;
}

}  // namespace gleaner::startd
