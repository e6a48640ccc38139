#include "startd/owner_service.h"

#include <fmt/core.h>

#include <cstdio>

#include "base/amounts.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "config/overlay.h"
#include "startd/owner_report.h"
#include "startd/owners.h"

namespace gleaner::startd {
namespace {

// How much of the contribution a crash may lose: of finished jobs, and of running time.
constexpr Duration kSaveGapForJobs = 1s;
constexpr Duration kSaveGapForTime = 1min;
constexpr Duration kSaveDelay = 20ms;  // What follows a job's end is more pressing.

template <class Stored>
Result<Stored> read_stored(const std::string& path) {
  if (!path_exists(path)) return Stored();
  TRY_ASSIGN(const std::string text, read_file(path));
  Result<Stored> stored = Stored::from_stored(text);
  return stored ? std::move(stored) : config::Place{path}.locate(stored.error());
}

}  // namespace

OwnerService::OwnerService(wire::Daemon& daemon, const Settings& settings, const Slots& slots, Claims& claims,
                           std::function<void(Settings)> adopt)
    : daemon_(daemon),
      settings_(settings),
      slots_(slots),
      claims_(claims),
      adopt_(std::move(adopt)),
      preferences_file_(fmt::format("{}/owner-settings-of-{}", daemon.config().text("SPOOL"), settings.host)),
      contribution_file_(fmt::format("{}/contribution-of-{}", daemon.config().text("SPOOL"), settings.host)),
      accepted_(daemon.config()),
      pause_(daemon.loop()),
      save_soon_(daemon.loop()),
      save_later_(daemon.loop()) {}

Status OwnerService::start() {
  TRY(make_dirs(std::string(parent_of(preferences_file_))));
  // With the owner's wishes unreadable no job may run, but a damaged tally is only begun again.
  TRY_ASSIGN(preferences_, read_stored<Preferences>(preferences_file_));
  const Result<Contribution> given = read_stored<Contribution>(contribution_file_);
  if (!given && given.error().code == ENOTSUP) return given.error();
  if (!given) log::warning("{} is begun again: {}", contribution_file_, given.error().cause);
  saved_ = claims_.contribution() = given ? *given : Contribution();
  if (saved_->since == 0) claims_.contribution().since = Now::read().wall;
  TRY_ASSIGN(Settings settings, read_settings());
  await_end_of_pause();
  adopt_(std::move(settings));
  return {};
}

Result<Settings> OwnerService::read_settings() {
  TRY_ASSIGN(Settings settings, settings_with(preferences_, daemon_.config()));
  accepted_ = daemon_.config();
  return settings;
}

Result<Settings> OwnerService::settings_with(const Preferences& preferences, const config::Config& base) const {
  TRY_ASSIGN(const config::Config config,
             config::overlaid(base, preferences.as_configuration(base), preferences_file_));
  return Settings::from(config, daemon_.host());
}

Result<std::string> OwnerService::answer(const pb::OwnerRequest& request, uid_t user) {
  TRY(check_may_look(user, daemon_.config()));
  if (request.has_status()) return report_to_owner({settings_, slots_, claims_, preferences_, Now::read()});
  if (request.has_expressions()) {
    const std::string text = preferences_.as_configuration(accepted_);
    return text.empty() ? "# There are no settings.\n" : text;
  }
  TRY(check_may_change(user, daemon_.config()));
  TRY_ASSIGN(std::string said, change(request));
  log::info("uid {} changed the owner's settings: {}", user, printable(preferences_.stored()));
  return said;
}

Result<std::string> OwnerService::change(const pb::OwnerRequest& request) {
  Preferences wanted = preferences_;
  const UnixTime now = Now::read().wall;
  if (request.has_pause()) {
    wanted.paused_until = kUntilResumed;
    if (request.pause().has_length()) {
      TRY_ASSIGN(const std::int64_t seconds, parse_seconds(request.pause().length()));
      wanted.paused_until = now + seconds;
    }
    TRY(take_up(wanted));
    const std::int64_t jobs = std::ssize(claims_.running());
    return fmt::format("{} is paused {}.{}\n", settings_.host, describe_pause(*wanted.paused_until, now),
                       jobs == 0 ? "" : fmt::format(" Leaving now: {}.", counted(jobs, "job")));
  }
  if (request.has_resume()) {
    const bool was_paused = std::exchange(wanted.paused_until, std::nullopt).has_value();
    TRY(take_up(wanted));
    return settings_.host + (was_paused ? " is no longer paused.\n" : " was not paused.\n");
  }
  if (!request.has_change()) return Diagnostic{"this startd does not know that request", "use tools of its version"};
  if (request.change().unset_all()) {
    wanted = {};
    wanted.paused_until = preferences_.paused_until;
  }
  for (const std::string& name : request.change().unset()) TRY(wanted.unset(name));
  for (const pb::OwnerRequest::Setting& setting : request.change().set()) {
    Preferences alone;
    TRY(alone.set(setting.name(), setting.value()));
    TRY_ASSIGN(const Settings settings, settings_with(alone, accepted_));
    if (setting.name().starts_with("keep-")) TRY(check_kept(settings));
    TRY(wanted.set(setting.name(), setting.value()));
  }
  TRY(take_up(wanted));
  return describe_preferences(wanted);
}

Status OwnerService::check_kept(const Settings& settings) const {
  const std::int64_t cpus = slots_.machine().get_int("TotalCpus").value_or(0);
  const std::int64_t memory = slots_.machine().get_int("TotalMemory").value_or(0);
  if (settings.kept_cpus < cpus && settings.kept_memory < memory) return {};
  return Diagnostic{fmt::format("that leaves nothing for jobs: {} offers {} and {}", settings.host,
                                counted(cpus, "core"), size_in_words(memory)),
                    "keep less, or stop all jobs with `gleaner owner pause`"};
}

Status OwnerService::take_up(Preferences preferences) {
  TRY_ASSIGN(Settings settings, settings_with(preferences, accepted_));
  const Status stored = replace_file_durably(preferences_file_, preferences.stored());
  // An owner whose disk is full wants the jobs gone all the more.
  preferences_ = std::move(preferences);
  await_end_of_pause();
  adopt_(std::move(settings));
  if (stored) return {};
  return Diagnostic{"the change holds, but will not outlast a restart: " + stored.error().cause,
                    "mend that, and run the command again"};
}

void OwnerService::await_end_of_pause() {
  pause_.cancel();
  if (!preferences_.paused_until || preferences_.paused_until == kUntilResumed) return;
  // At most a minute ahead, since someone may set the wall clock meanwhile.
  const UnixTime now = Now::read().wall;
  pause_.after(std::chrono::seconds(std::clamp(*preferences_.paused_until, now, now + 60) - now), [this] {
    if (preferences_.paused_until > Now::read().wall) return await_end_of_pause();
    Preferences resumed = preferences_;
    resumed.paused_until.reset();
    if (const Status ended = take_up(std::move(resumed)); !ended) log::warning("{}", one_line(ended.error()));
  });
}

void OwnerService::note_work() {
  if (!saved_) return;
  const Contribution& given = claims_.contribution();
  const auto save = [this] { save_contribution(); };
  if (given.finished_jobs != saved_->finished_jobs && !save_soon_.pending()) {
    save_soon_.at(std::max(last_save_ + kSaveGapForJobs, BootClock::now() + kSaveDelay), save);
  }
  if (given.core_seconds != saved_->core_seconds && !save_later_.pending()) save_later_.after(kSaveGapForTime, save);
}

// It is not synced: the policy must not wait for a disk.
void OwnerService::save_contribution() {
  if (!saved_ || saved_ == claims_.contribution()) return;
  saved_ = claims_.contribution();
  last_save_ = BootClock::now();
  const std::string fresh = contribution_file_ + ".new";
  Status written = write_file(fresh, saved_->stored());
  if (written && std::rename(fresh.c_str(), contribution_file_.c_str()) != 0) written = system_error("rename " + fresh);
  if (!written) log::warning("{}", one_line(written.error()));
}

}  // namespace gleaner::startd
