#include "schedd/shadows.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/log.h"
#include "base/steps.h"
#include "base/text.h"
#include "wire/convert.h"

namespace gleaner::schedd {
namespace {

constexpr Duration kIdleLife = 5min;
constexpr Duration kLongestLogWait = 5s;
constexpr Duration kSteadyLife = 10s;

}  // namespace

Shadows::Shadows(wire::Loop& loop, const config::Config& config, Handlers handlers)
    : loop_(loop), config_(config), handlers_(std::move(handlers)) {}

Shadows::~Shadows() {
  // A shadow exits when its link closes.
  for (auto& [uid, user] : users_) {
    if (user.process) user.process->link.reset();
  }
  const Time deadline = BootClock::now() + 2s;
  for (auto& [uid, user] : users_) {
    if (user.process) user.process->child.wait_for(deadline - BootClock::now());
  }
}

Shadows::User& Shadows::of(uid_t user) { return users_.try_emplace(user, user, loop_).first->second; }

std::string Shadows::spool_of(uid_t user) const { return fmt::format("{}/users/{}", config_.text("SPOOL"), user); }

void Shadows::send(uid_t user, const pb::ToShadow& message) {
  User& state = of(user);
  want(state);
  if (state.process) {
    state.process->link->send(message);
  } else {
    state.unsent.push_back(wire::make_frame(message));
  }
}

void Shadows::route(const wire::RoutedSocket& socket) {
  // Whoever is calling has proved nothing yet, so this starts no shadow. A starter that is turned away dials again.
  const auto found = users_.find(socket.route.user);
  if (found == users_.end() || !found->second.process) return;
  (void)wire::hand_over(found->second.process->handover.get(), socket.route, socket.socket.get());
}

void Shadows::want(User& user) {
  if (!user.process && !user.dying && !user.timer.pending()) start(user);
}

void Shadows::start(User& user) {
  auto process = spawn_for(user);
  if (!process) {
    log::error("cannot start the shadow of uid {}: {}", user.uid, one_line(process.error()));
    user.timer.after(kSteadyLife, [this, &user] { start(user); });
    return;
  }
  user.process = std::move(*process);
  send_events(user);
  for (const job::JobId id : orphans_of(user.uid)) {
    pb::ToShadow message;
    wire::to_wire(id, message.mutable_discard());
    user.process->link->send(message);
  }
  for (const wire::Frame& frame : std::exchange(user.unsent, {})) user.process->link->send(frame);
  user.timer.after(kIdleLife, [this, &user] { stop_if_idle(user); });
}

Result<std::unique_ptr<Shadows::Process>> Shadows::spawn_for(User& user) {
  TRY_ASSIGN(const Account account, find_account(user.uid));
  const std::string spool = spool_of(user.uid);
  if (!path_exists(spool)) {
    const std::string users(parent_of(spool));
    TRY(make_dirs(users, 0711));
    TRY(make_dirs(spool, 0700));
    TRY(sync_dir(users));
    TRY(sync_dir(std::string(parent_of(users))));
  }
  if (::geteuid() == 0 && ::lchown(spool.c_str(), account.uid, account.gid) != 0)
    return system_error("give away " + spool);

  std::vector<std::string> private_dirs;
  for (const char* knob : {"SPOOL", "CREDENTIALS_DIR", "EXECUTE", "LOG", "RUN"})
    private_dirs.push_back(config_.text(knob));
  std::vector<std::string> environment = {"GLEANER_SPOOL=" + spool,
                                          "GLEANER_PRIVATE_DIRS=" + join(private_dirs, ":"),
                                          "GLEANER_MAIL=" + config_.text("MAIL"),
                                          "PATH=/usr/local/bin:/usr/bin:/bin",
                                          "HOME=" + account.home,
                                          "USER=" + account.name};
  if (!config_.text("ALL_DEBUG").empty()) environment.emplace_back("GLEANER_DEBUG=1");
  for (const std::string& variable : current_environment()) {
    const std::string_view name = std::string_view(variable).substr(0, variable.find('='));
    if (name == "TZ" || name == "CONDOR_CONFIG" || name == kStepSocketVariable || name.ends_with("SAN_OPTIONS")) {
      environment.push_back(variable);
    }
  }

  TRY_ASSIGN(auto control, wire::local_stream_pair());
  TRY_ASSIGN(auto handover, wire::handover_pair());
  // By way of /proc, since the user may not be able to reach our program by its name.
  TRY_ASSIGN(Child child, spawn({.argv = {"gleanerd", "shadow"},
                                 .program = "/proc/self/exe",
                                 .environment = std::move(environment),
                                 .dir = "/",
                                 .fds = {{2, 2}, {3, control.second.get()}, {4, handover.second.get()}},
                                 .account = account,
                                 .new_session = true,
                                 .parent_death_signal = SIGKILL}));
  auto process =
      std::unique_ptr<Process>(new Process{std::move(child), std::move(handover.first), {}, BootClock::now()});
  process->link.emplace(loop_, wire::local_stream(std::move(control.first)),
                        wire::Link::Handlers{.frame = [this, &user](const wire::Frame& frame) { receive(user, frame); },
                                             .closed = [this, &user](const Diagnostic&) { died(user); },
                                             .drained = [&user] { send_events(user); }});
  return process;
}

// A crash may have come between a job's end and the deletion of its checkpoints.
std::vector<job::JobId> Shadows::orphans_of(uid_t user) const {
  std::vector<job::JobId> orphans;
  const auto names = list_dir(spool_of(user));
  for (const std::string& name : names ? *names : std::vector<std::string>()) {
    const std::vector<std::string> parts = split(name, ".");
    if (parts.size() != 2) continue;
    const job::JobId id{static_cast<std::int32_t>(parse_int(parts[0]).value_or(0)),
                        static_cast<std::int32_t>(parse_int(parts[1]).value_or(0))};
    if (id.text() == name && handlers_.is_over(id)) orphans.push_back(id);
  }
  return orphans;
}

void Shadows::clear_spools() {
  const auto names = list_dir(std::string(parent_of(spool_of(0))));
  for (const std::string& name : names ? *names : std::vector<std::string>()) {
    const auto uid = parse_int(name);
    if (uid && !orphans_of(static_cast<uid_t>(*uid)).empty()) want(of(static_cast<uid_t>(*uid)));
  }
}

void Shadows::died(User& user) {
  log::warning("lost the shadow of uid {}", user.uid);
  const bool steady = BootClock::now() - user.process->started > kSteadyLife;
  if (user.events_sent > 0) {
    user.replay_through = std::max(user.replay_through, user.events[user.events_sent - 1].sequence);
  }
  user.events_sent = 0;
  user.pause = steady ? 0s : std::clamp<Duration>(2 * user.pause, 2ms, kSteadyLife / 2);
  user.process->child.signal(SIGKILL);
  stop(user, user.pause);
  handlers_.lost(user.uid);
}

void Shadows::stop_if_idle(User& user) {
  if (!user.events.empty() || handlers_.needed(user.uid)) {
    return user.timer.after(kIdleLife, [this, &user] { stop_if_idle(user); });
  }
  stop(user, 0s);
}

// A shadow exits when its link closes. One that is stuck on a hung mount may take any time, so we don't wait here.
void Shadows::stop(User& user, Duration pause) {
  user.dying = std::move(user.process);
  user.dying->link.reset();
  user.timer.after(kSteadyLife, [&user] { user.dying->child.signal(SIGKILL); });
  user.dying->exit.emplace(loop_, user.dying->child.pidfd()).when_readable([this, &user, pause] {
    const Exit exit = user.dying->child.wait();
    if (!exit.success()) log::warning("the shadow of uid {} {}", user.uid, exit.describe());
    user.dying.reset();
    user.timer.after(pause, [this, &user] {
      if (!user.events.empty() || !user.unsent.empty() || !orphans_of(user.uid).empty()) start(user);
    });
  });
}

void Shadows::receive(User& user, const wire::Frame& frame) {
  pb::FromShadow message;
  if (!frame.parse(message)) return died(user);
  if (!message.has_logged()) return handlers_.message(user.uid, message);
  const pb::Logged& logged = message.logged();
  if (!logged.problem().empty()) log::warning("an event log of uid {}: {}", user.uid, logged.problem());
  user.written = std::max(user.written, logged.written());
  std::uint64_t synced = 0;
  for (; user.events_sent > 0 && user.events.front().sequence <= logged.synced(); --user.events_sent) {
    synced = user.events.front().sequence;
    user.events.pop_front();
  }
  if (synced != 0) handlers_.events_synced(user.uid, synced);
  release_waiters(user);
}

void Shadows::log(std::vector<EventRecord> events, bool replayed) {
  std::vector<User*> touched;
  for (EventRecord& event : events) {
    if (touched.empty() || touched.back()->uid != event.user) touched.push_back(&of(event.user));
    if (replayed) touched.back()->replay_through = event.sequence;
    touched.back()->events.push_back(std::move(event));
  }
  for (User* user : touched) {
    want(*user);
    if (user->process) send_events(*user);
  }
}

void Shadows::send_events(User& user) {
  wire::Link& link = *user.process->link;
  while (user.events_sent < user.events.size() && !link.congested()) {
    pb::ToShadow message;
    pb::LogEvents& batch = *message.mutable_log();
    batch.set_replayed(user.events[user.events_sent].sequence <= user.replay_through);
    for (std::size_t bytes = 0; bytes < wire::kBatchBytes && user.events_sent < user.events.size();
         ++user.events_sent) {
      const EventRecord& event = user.events[user.events_sent];
      if (batch.replayed() && event.sequence > user.replay_through) break;
      pb::LogEvent& out = *batch.add_events();
      out.set_sequence(event.sequence);
      out.set_path(event.path);
      out.set_text(event.text);
      bytes += event.path.size() + event.text.size();
    }
    link.send(message);
  }
}

void Shadows::after_logged(uid_t user, wire::Callback callback) {
  const auto found = users_.find(user);
  if (found == users_.end() || found->second.events.empty()) return callback();
  User& state = found->second;
  state.waiters.push_back({state.events.back().sequence, BootClock::now() + kLongestLogWait, std::move(callback)});
  release_waiters(state);
}

void Shadows::release_waiters(User& user) {
  const Time now = BootClock::now();
  while (!user.waiters.empty() &&
         (user.waiters.front().sequence <= user.written || user.waiters.front().deadline <= now)) {
    const wire::Callback callback = std::move(user.waiters.front().callback);
    user.waiters.pop_front();
    callback();
  }
  if (user.waiters.empty()) return user.waiters_timer.cancel();
  user.waiters_timer.at(user.waiters.front().deadline, [this, &user] { release_waiters(user); });
}

}  // namespace gleaner::schedd
