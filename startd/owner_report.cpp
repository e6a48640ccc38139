#include "startd/owner_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "base/amounts.h"
#include "base/files.h"
#include "base/text.h"
#include "classad/match.h"
#include "job/attributes.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

constexpr std::size_t kUsersNamed = 3;
constexpr std::int64_t kLongestIdleWait = 3650 * 86400;

std::string local_time(UnixTime when, const char* form) {
  const auto seconds = static_cast<std::time_t>(when);
  tm local{};
  std::array<char, 64> text{};
  if (::localtime_r(&seconds, &local) == nullptr) return "";
  return {text.data(), std::strftime(text.data(), text.size(), form, &local)};
}

std::string cores_and_memory(std::int64_t cpus, std::int64_t mebibytes) {
  return fmt::format("{} and {}", counted(cpus, "core"), size_in_words(mebibytes));
}

std::string what_it_is_doing(const Claims::Running& running, Now now) {
  const Tenancy& tenancy = running.tenancy;
  if (tenancy.leaving()) return "leaving" + (tenancy.eviction() ? ". " + printable(tenancy.eviction()->reason) : "");
  if (tenancy.activity() == Tenancy::Activity::suspended) {
    return "frozen for the last " + time_in_words(now.wall - tenancy.entered_activity());
  }
  if (tenancy.frozen()) return "frozen by its user";
  return fmt::format("running for {}{}", time_in_words(whole_seconds(tenancy.run_time(now.boot))),
                     tenancy.activity_name() == "Retiring" ? ", and due to leave" : "");
}

std::string describe_jobs(const MachineView& view) {
  const std::vector<Claims::Running> all = view.claims.running();
  if (all.empty()) return view.settings.host + " has no jobs.\n";
  std::string text = fmt::format("{} has {}:\n", view.settings.host, counted(std::ssize(all), "job"));
  for (const Claims::Running& running : all) {
    const classad::ClassAd& slot = running.slot.ad;
    const std::int64_t gpus = slot.get_int("GPUs").value_or(0);
    text +=
        fmt::format("  {} for {} (job {}), with {}{}: {}\n",
                    printable(name_of(running.job.get_string(attr::kCmd).value_or("a program"))),
                    printable(running.job.get_string(attr::kOwner).value_or("someone")),
                    slot.get_string(attr::kJobId).value_or(""), gpus > 0 ? counted(gpus, "GPU") + ", " : "",
                    cores_and_memory(slot.get_int(attr::kCpus).value_or(0), slot.get_int(attr::kMemory).value_or(0)),
                    what_it_is_doing(running, view.now));
  }
  return text;
}

// For a clause that waits for the owner to have been away, the least idle time that will do.
std::optional<std::int64_t> idle_time_wanted(const classad::Expr& clause, classad::ClassAd slot) {
  const auto holds_after = [&](std::int64_t seconds) {
    for (const classad::Name& name : {attr::kKeyboardIdle, attr::kConsoleIdle}) slot.set(name, seconds);
    return classad::holds(clause, slot);
  };
  std::int64_t too_little = -1, enough = kLongestIdleWait;
  if (!holds_after(enough)) return std::nullopt;
  while (enough - too_little > 1) {
    const std::int64_t middle = too_little + (enough - too_little) / 2;
    (holds_after(middle) ? enough : too_little) = middle;
  }
  return enough;
}

std::string explain_clause(const classad::Expr& clause, const classad::ClassAd& slot, const MachineView& view) {
  const std::vector<classad::Name> read = classad::references(clause, slot).mine;
  const auto reads = [&read](const classad::Name& name) { return std::ranges::count(read, name) != 0; };
  if (reads(kPausedByOwner) && view.preferences.paused_until) {
    return fmt::format("It is paused {}. `gleaner owner resume` ends that",
                       describe_pause(*view.preferences.paused_until, view.now.wall));
  }
  if (reads(kOutsideOwnersHours)) {
    return fmt::format("It is {}, which is outside the times that you allow", local_time(view.now.wall, "%H:%M on %A"));
  }
  if (const auto wanted = idle_time_wanted(clause, slot)) {
    return fmt::format("Someone used it {} ago, and jobs wait for {} without a touch",
                       time_in_words(slot.get_int(attr::kKeyboardIdle).value_or(0)), time_in_words(*wanted));
  }
  if (read.size() == 1 && reads("OnBattery")) return "It is on battery power";
  if (read.size() == 1 && reads("MemoryIsShort")) return "It is short of memory";
  if (reads("OwnerLoadAvg") || reads("CondorLoadAvg")) return "Your own programs are keeping it busy";
  return "Its administrator's policy asks for " + printable(classad::to_string(clause));
}

// Empty if it takes jobs.
std::vector<std::string> obstacles(const MachineView& view, const classad::ClassAd& slot) {
  if (const auto& drain = view.claims.drain()) {
    const bool off = drain->then == Drain::Then::turn_off;
    return {fmt::format("An administrator has {} ({}). `{}` ends that", off ? "turned it off" : "drained it",
                        printable(drain->reason), off ? "condor_on" : "condor_drain -cancel")};
  }
  if (view.slots.closed()) return {"It is going to sleep, or shutting down"};
  std::vector<std::string> reasons;
  for (const classad::Expr& clause : classad::conjuncts(view.settings.policy.start)) {
    if (classad::evaluate(clause, slot).as_bool() == false) reasons.push_back(explain_clause(clause, slot, view));
  }
  if (reasons.empty() && classad::holds(view.settings.policy.is_owner, slot)) {
    reasons.push_back("Its administrator's policy keeps it for you while " +
                      printable(classad::to_string(view.settings.policy.is_owner)));
  }
  return reasons;
}

std::string describe_offer(const MachineView& view) {
  std::int64_t cpus = 0, memory = 0;
  const Slot* sample = nullptr;
  for (const auto& [name, slot] : view.slots.all()) {
    if (sample == nullptr || (sample->lent && !slot.lent)) sample = &slot;
    if (slot.lent || slot.ad.get_string(attr::kState) != "Unclaimed") continue;
    cpus += slot.ad.get_int(attr::kCpus).value_or(0);
    memory += slot.ad.get_int(attr::kMemory).value_or(0);
  }
  if (const std::vector<std::string> reasons = obstacles(view, sample->ad); !reasons.empty()) {
    return fmt::format("It takes no new jobs:\n  {}.\n", join(reasons, ".\n  "));
  }
  return fmt::format(
      "Its policy allows jobs now, and it was last touched {} ago. {}\n",
      time_in_words(sample->ad.get_int(attr::kKeyboardIdle).value_or(0)),
      cpus > 0 && memory > 0 ? "On offer: " + cores_and_memory(cpus, memory) + "." : "It has no room for more.");
}

std::string describe_machine(const classad::ClassAd& machine) {
  std::string text;
  if (const std::int64_t gpus = machine.get_int("TotalGPUs").value_or(0); gpus > 0) {
    text += fmt::format("Jobs may use its {}.\n", counted(gpus, "GPU"));
  }
  for (const auto& [name, opening] : {std::pair{"PresenceSources", "It knows that you are here from"},
                                      {"PresenceProblem", "Warning"},
                                      {"MissingIsolation", "Jobs here are not fully isolated. They lack"}}) {
    const std::string value = machine.get_string(name).value_or("");
    if (!value.empty()) text += fmt::format("{}: {}\n", opening, printable(value));
  }
  return text;
}

std::string describe_contribution(const Contribution& given) {
  const std::string since = local_time(given.since, "%Y-%m-%d");
  if (given.core_seconds <= 0) return fmt::format("It has had no jobs since it began, on {}.\n", since);
  std::vector<std::pair<double, std::string>> users;
  for (const auto& [user, seconds] : given.core_seconds_by_user) users.emplace_back(seconds, user);
  std::ranges::sort(users, std::greater());
  std::string text = fmt::format("Since {} it has given {} of core time, and finished {}.\n", since,
                                 time_in_words(std::llround(given.core_seconds)), counted(given.finished_jobs, "job"));
  for (const auto& [seconds, user] : std::span(users).first(std::min(users.size(), kUsersNamed))) {
    text += fmt::format("  {} for {}\n", time_in_words(std::llround(seconds)), user);
  }
  return text;
}

}  // namespace

std::string describe_pause(UnixTime until, UnixTime now) {
  if (until == kUntilResumed) return "until you resume it";
  return fmt::format("until {}, {} from now", local_time(until, until - now < 86400 ? "%H:%M" : "%Y-%m-%d %H:%M"),
                     time_in_words(until - now));
}

std::string describe_preferences(const Preferences& preferences) {
  const std::vector<Preferences::Shown> all = preferences.listed();
  if (all.empty()) return "You have made no settings, so its administrator's apply.\n";
  std::string text = "Your settings:\n";
  for (const auto& [name, value, meaning] : all) {
    text += fmt::format("  {:<22} {}.\n", fmt::format("--{} {}", name, value), meaning);
  }
  return text;
}

std::string report_to_owner(const MachineView& view) {
  const classad::FixedTime fixed(view.now.wall);
  return describe_jobs(view) + describe_offer(view) + describe_machine(view.slots.machine()) +
         describe_preferences(view.preferences) + describe_contribution(view.claims.contribution());
}

}  // namespace gleaner::startd
