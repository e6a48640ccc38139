// The jobs that a pool has completed, submitted again at the same times of the week.
#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/files.h"
#include "classad/codec.h"
#include "job/attributes.h"
#include "simulator/agenda.h"
#include "simulator/workload.h"
#include "wire/client.h"

namespace gleaner::simulator {
namespace {

using classad::ClassAd;

Result<std::vector<ClassAd>> ask_for_history() {
  TRY_ASSIGN(const config::Config config, config::load());
  TRY_ASSIGN(wire::ScheddClient schedd, wire::ScheddClient::connect(config));
  pb::JobQuery query;
  query.set_history(true);
  std::vector<ClassAd> ads;
  TRY(schedd.query(query, [&ads](ClassAd ad) { ads.push_back(std::move(ad)); }));
  return ads;
}

Result<std::vector<ClassAd>> read_history(const std::string& path) {
  TRY_ASSIGN(const std::string text, read_file(path));
  auto ads = classad::parse_ads(text);
  if (ads) return *std::move(ads);
  return Diagnostic{ads.error().message, "give what `condor_history -long` prints", path, ads.error().line};
}

// Users' own attributes must stay, as policies read them. What goes is what its runs left, and what tied it to a date.
ClassAd as_submitted(const ClassAd& finished) {
  constexpr std::string_view kDropped[] = {"Committed",    "Completion", "Cron",           "Cumulative", "Deferral",
                                           "Exit",         "Hold",       "JobCurrent",     "JobLast",    "JobRunCount",
                                           "JobStartDate", "JobStatus",  "JobMaterialize", "Last",       "LeaveJob",
                                           "Num",          "OnExit",     "RestoreFailed",  "UserLog"};
  ClassAd ad;
  for (const auto& [name, expr] : finished) {
    const std::string_view text = name.text();
    if (std::ranges::none_of(kDropped, [text](std::string_view start) { return istarts_with(text, start); }))
      ad.set(name, expr);
  }
  return ad;
}

std::optional<Duration> runtime_of(const ClassAd& ad) {
  namespace attr = job::attr;
  const auto universe = static_cast<job::Universe>(ad.get_int(attr::kJobUniverse).value_or(5));
  const auto seconds = ad.get_real(attr::kCommittedTime);
  if (ad.get_int(attr::kJobStatus) != static_cast<int>(job::JobStatus::completed) || !seconds ||
      !ad.get_string(attr::kOwner) || ad.get_int(attr::kQDate) <= 0 || universe == job::Universe::local ||
      universe == job::Universe::scheduler || !(*seconds >= 0 && *seconds <= seconds_in(kLongestTime))) {
    return std::nullopt;
  }
  // Only a job that lost no work is known to have been frozen during the time that counted.
  const bool lost_none = ad.get_real(attr::kRemoteWallClockTime) == seconds;
  const double frozen = lost_none ? ad.get_real(attr::kCumulativeSuspensionTime).value_or(0) : 0;
  return from_seconds(frozen > 0 && frozen <= *seconds ? *seconds - frozen : *seconds);
}

UnixTime monday_before(UnixTime when) {
  const std::time_t time = when;
  std::tm local{};
  ::localtime_r(&time, &local);
  return when - whole_seconds((local.tm_wday + 6) % 7 * kDay + local.tm_hour * 1h + local.tm_min * 1min) - local.tm_sec;
}

}  // namespace

Status Workload::add_history(Section section) {
  namespace attr = job::attr;
  Duration last = kLongestTime - kWeek;
  TRY(section.take("last", last));
  TRY(section.finish());
  auto ads = section.name.empty() ? ask_for_history() : read_history(path_named_at(section.place, section.name));
  if (!ads) return section.place.locate(ads.error());
  const std::size_t skipped = std::erase_if(*ads, [](const ClassAd& ad) { return !runtime_of(ad); });
  if (ads->empty()) return section.place.problem("the history has no job that completed on a workstation");
  if (skipped > 0) {
    warnings.push_back(section.place.problem(
        fmt::format("{} of the history's jobs are left out, as they did not complete on a workstation", skipped)));
  }
  const auto submitted = [](const ClassAd& ad) { return ad.get_int(attr::kQDate).value_or(0); };
  std::ranges::stable_sort(*ads, {}, [&](const ClassAd& ad) {
    return std::tuple(submitted(ad), ad.get_int(attr::kClusterId), ad.get_int(attr::kProcId));
  });
  const UnixTime since = submitted(ads->back()) - whole_seconds(std::min(last, kLongestTime - kWeek));
  std::erase_if(*ads, [&](const ClassAd& ad) { return submitted(ad) < since; });
  const UnixTime monday = monday_before(submitted(ads->front()));
  for (const ClassAd& ad : *ads) {
    const std::string user = ad.get_string(attr::kOwner).value_or("");
    arrivals.push_back(
        {(submitted(ad) - monday) * 1s, runtime_of(ad).value_or(0s),
         std::make_shared<const JobKind>(JobKind{user, user, classad::encode(as_submitted(ad)), section.place})});
  }
  return {};
}

}  // namespace gleaner::simulator
