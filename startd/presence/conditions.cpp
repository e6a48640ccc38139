#include "startd/presence/conditions.h"

#include "job/attributes.h"

namespace gleaner::startd {

Conditions Conditions::after(std::int64_t seconds) const {
  Conditions later = *this;
  later.keyboard_idle += seconds;
  later.console_idle += seconds;
  if (cpu_busy_time) *later.cpu_busy_time += seconds;
  return later;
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
