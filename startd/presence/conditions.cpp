#include "startd/presence/conditions.h"

#include <cmath>

#include "job/attributes.h"

namespace gleaner::startd {

double to_hundredths(double value) { return std::round(100 * value) / 100; }

Conditions Conditions::after(std::int64_t seconds) const {
  Conditions later = *this;
  later.keyboard_idle += seconds;
  later.console_idle += seconds;
  if (cpu_busy_time) *later.cpu_busy_time += seconds;
  return later;
}

bool Conditions::is_news_after(const Conditions& published) const {
  constexpr double kNotableLoad = 0.25;
  return keyboard_idle < published.keyboard_idle || console_idle < published.console_idle ||
         std::abs(owner_load - published.owner_load) >= kNotableLoad ||
         std::abs(job_load - published.job_load) >= kNotableLoad || memory_is_short != published.memory_is_short ||
         on_battery != published.on_battery || sources != published.sources || problem != published.problem;
}

classad::ClassAd Conditions::to_ad(UnixTime now) const {
  const auto seconds = static_cast<std::time_t>(now);
  tm local{};
  ::localtime_r(&seconds, &local);

  classad::ClassAd ad;
  ad.set("MyCurrentTime", now);
  ad.set("ClockMin", local.tm_hour * 60 + local.tm_min);
  ad.set("ClockDay", local.tm_wday);
  ad.set(job::attr::kKeyboardIdle, keyboard_idle);
  ad.set(job::attr::kConsoleIdle, console_idle);
  ad.set(job::attr::kLoadAvg, owner_load + job_load);
  ad.set("TotalLoadAvg", owner_load + job_load);
  ad.set(kCondorLoadAvg, job_load);
  ad.set("TotalCondorLoadAvg", job_load);
  ad.set("OwnerLoadAvg", owner_load);
  ad.set("CpuIsBusy", cpu_busy_time.has_value());
  ad.set("CpuBusyTime", cpu_busy_time.value_or(0));
  ad.set("MemoryPressure", memory_pressure);
  ad.set("MemoryIsShort", memory_is_short);
  ad.set("OnBattery", on_battery);
  ad.set("Mips", mips);
  ad.set("KFlops", kflops);
  ad.set("PresenceSources", sources);
  if (available_memory) ad.set("AvailableMemory", *available_memory);
  if (!problem.empty()) ad.set("PresenceProblem", problem);
  return ad;
}

}  // namespace gleaner::startd
