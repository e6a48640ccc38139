#include "simulator/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/amounts.h"
#include "base/text.h"

namespace gleaner::simulator {
namespace {

struct Waits {
  double mean = 0, most_jobs = 0, longest = 0;  // Seconds. `most_jobs` is the 95th percentile.
};

Waits waits_of(const Account& account) {
  std::vector<Duration> waits = account.waits;
  if (waits.empty()) return {};
  std::ranges::sort(waits);
  double sum = 0;
  for (const Duration wait : waits) sum += seconds_in(wait);
  return {sum / static_cast<double>(waits.size()), seconds_in(waits[(95 * waits.size() - 1) / 100]),
          seconds_in(waits.back())};
}

double percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

double total_hours(const Books& books) {
  return static_cast<double>(books.cores) * seconds_in(books.end - books.counted_from) / 3600;
}

double held_hours(const Books& books) {
  double hours = 0;
  for (const auto& [name, account] : books.accounts) hours += account.held.hours();
  return hours;
}

struct Fate {
  std::string_view key, words;
  double hours;
};

std::vector<Fate> fates_of_offered_time(const Books& books) {
  std::vector<Fate> fates{{"kept", "work that was kept", books.kept.hours()},
                          {"unsaved", "work under way at the end", books.unsaved.hours()},
                          {"lost", "work lost to eviction", books.lost.hours()},
                          {"checkpointing", "checkpoints and restores", books.checkpointing.hours()}};
  double idle = books.offered.hours();
  for (const Fate& fate : fates) idle -= fate.hours;
  fates.push_back({"idle", "no job", std::abs(idle) < 1e-6 ? 0 : idle});
  return fates;
}

std::string rough_time(double seconds) {
  if (seconds < 99.5) return fmt::format("{:.0f}s", seconds);
  if (seconds < 99.5 * 60) return fmt::format("{:.0f}m", seconds / 60);
  return seconds < 48 * 3600 ? fmt::format("{:.1f}h", seconds / 3600) : fmt::format("{:.1f}d", seconds / 86'400);
}

}  // namespace

std::string report_text(const Books& books) {
  std::string text = fmt::format("{} with {}, for {}", counted(books.machines, "machine"), counted(books.cores, "core"),
                                 rough_time(seconds_in(books.end - books.counted_from)));
  if (books.counted_from > 0s) text += " after a warm-up of " + rough_time(seconds_in(books.counted_from));
  const double offered = books.offered.hours();
  text += fmt::format("\n\nPolicy offered {:.0f} core hours, {:.1f}% of all. They went to:\n", offered,
                      percent(offered, total_hours(books)));
  for (const Fate& fate : fates_of_offered_time(books))
    text += fmt::format("  {:<26}{:>10.0f}{:>7.1f}%\n", fate.words, fate.hours, percent(fate.hours, offered));

  std::size_t width = 4;
  for (const auto& [name, account] : books.accounts) width = std::max(width, printable(name).size());
  constexpr std::string_view kRow = "{:<{}} {:>6} {:>8} {:>7} {:>8} {:>7} {:>7} {:>7} {:>6} {:>6} {:>7}\n";
  text += '\n';
  text += fmt::format(kRow, "JOBS", width, "SHARE", "KEPT", "LOST", "FINISHED", "WAITING", "DROPPED", "EVICTED", "WAIT",
                      "95%", "LONGEST");
  const double held = held_hours(books);
  for (const auto& [name, account] : books.accounts) {
    const Waits waits = waits_of(account);
    text += fmt::format(kRow, printable(name), width, fmt::format("{:.1f}%", percent(account.held.hours(), held)),
                        std::llround(account.kept.hours()), std::llround(account.lost.hours()), account.finished,
                        account.unstarted, account.dropped, account.evictions, rough_time(waits.mean),
                        rough_time(waits.most_jobs), rough_time(waits.longest));
  }
  return text;
}

std::string report_json(const Books& books) {
  nlohmann::ordered_json report{{"machines", books.machines},
                                {"cores", books.cores},
                                {"warm_up_seconds", seconds_in(books.counted_from)},
                                {"seconds", seconds_in(books.end - books.counted_from)},
                                {"core_hours", {{"all", total_hours(books)}, {"offered", books.offered.hours()}}}};
  for (const Fate& fate : fates_of_offered_time(books)) report["core_hours"][std::string(fate.key)] = fate.hours;
  const double held = held_hours(books);
  for (const auto& [name, account] : books.accounts) {
    const Waits waits = waits_of(account);
    report["jobs"][name] = {
        {"share", percent(account.held.hours(), held) / 100},
        {"core_hours",
         {{"held", account.held.hours()}, {"kept", account.kept.hours()}, {"lost", account.lost.hours()}}},
        {"finished", account.finished},
        {"waiting", account.unstarted},
        {"dropped", account.dropped},
        {"evicted", account.evictions},
        {"checkpoints", account.checkpoints},
        {"wait_seconds", {{"mean", waits.mean}, {"p95", waits.most_jobs}, {"longest", waits.longest}}}};
  }
  return report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace gleaner::simulator
