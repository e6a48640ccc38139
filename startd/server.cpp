#include "startd/server.h"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include "base/files.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "startd/stored_text.h"
#include "wire/membership.h"
#include "wire/startd.pb.h"

namespace gleaner::startd {
namespace {

constexpr StoredText kScheddsFormat{"gleaner submit hosts", 1};
constexpr std::int64_t kLongestTickSeconds = 10;
// When stopping, how long a schedd gets to confirm the last reports.
constexpr Duration kLastWords = 5s;

Claims::Secret make_secret() { return {ClaimId{random_id()}, random_bytes(wire::kClaimKeyBytes)}; }

}  // namespace

Result<std::int64_t> free_kib(const std::string& dir) {
  struct statvfs disk{};
  if (::statvfs(dir.c_str(), &disk) != 0) return system_error("measure " + dir);
  return static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize / 1024);
}

Server::Server(wire::Daemon& daemon, Workstation& workstation, Settings settings, const Layout& layout,
               const wire::Address& collector)
    : daemon_(daemon),
      workstation_(workstation),
      settings_(std::move(settings)),
      slots_(settings_, layout, workstation.abilities(), Now::read().wall),
      claims_(settings_, slots_, make_secret),
      presence_(daemon.loop(), settings_.presence,
                {.changed = [this] { tick(); },
                 .sleep = {.leaving = [this](std::string reason) { leave(std::move(reason), Haste::quick); },
                           .out_of_time = [this](std::string reason) { leave(std::move(reason), Haste::fast); },
                           .returned =
                               [this] {
                                 claims_.reopen(Now::read());
                                 tick();
                               }}}),
      publisher_(daemon.loop(), daemon.credentials(), collector,
                 {.synchronised = [this] { daemon_.ready(); },
                  .message = [this](const pb::FromCollector& message) { collector_said(message); }}),
      owner_(daemon, settings_, slots_, claims_, [this](Settings changed) { adopt(std::move(changed)); }),
      admin_(daemon, slots_, claims_, publisher_),
      publish_(daemon.loop(), [this] { publish(); }),
      tick_(daemon.loop()),
      last_words_(daemon.loop()) {}

Status Server::start() {
  TRY(start_probes());
  TRY(recall_schedds());
  TRY(admin_.start());
  TRY(owner_.start());
  TRY(idle_shutdown_.configure());
  tick();
  daemon_.serve([this](wire::StreamPtr stream) { accept_local(std::move(stream)); });
  daemon_.on_reconfigure([this] { reconfigure(); });
  // A revoked submit host's claims end as if it had released them.
  daemon_.credentials().membership().on_revocation([this](const std::set<std::string>& hosts) {
    pb::ToWorkstation message;
    for (const auto& [claim, starter] : starters_) {
      message.set_release(static_cast<std::uint64_t>(claim));
      for (const std::string& host : hosts) {
        if (claims_.belongs_to(claim, host)) claims_.handle(host, message, Now::read());
      }
    }
    flush();
  });
  daemon_.on_shutdown([this] { shut_down(); });
  return {};
}

Status Server::start_probes() {
  TRY_ASSIGN(std::vector<Cron::Program> programs, Cron::read(daemon_.config()));
  for (const Cron& probe : probes_) {
    if (std::ranges::count(programs, probe.name(), &Cron::Program::name) == 0) slots_.set_extra(probe.name(), {});
  }
  probes_.clear();
  for (Cron::Program& program : programs) {
    probes_.emplace_back(daemon_.loop(), std::move(program),
                         [this](const std::string& name, classad::ClassAd attributes) {
                           slots_.set_extra(name, std::move(attributes));
                           tick();
                         });
  }
  return {};
}

void Server::reconfigure() {
  auto settings = owner_.read_settings();
  const Status probing = settings ? start_probes() : settings.error();
  if (!probing) return log::error("keeping the old policy: {}", one_line(probing.error()));
  if (const Status timed = idle_shutdown_.configure(); !timed) log::error("{}", one_line(timed.error()));
  adopt(std::move(*settings));
}

void Server::adopt(Settings settings) {
  settings_ = std::move(settings);
  slots_.configure(settings_);
  presence_.configure(settings_.presence);
  tick();
}

void Server::shut_down() {
  stopping_ = true;
  claims_.shut_down(Now::read());
  tick();
}

void Server::leave(std::string reason, Haste haste) {
  claims_.withdraw(std::move(reason), Now::read(), haste);
  tick();
}

void Server::accept_local(wire::StreamPtr stream) {
  if (local_links_.size() >= kMaxLocalLinks) {  // Idle callers must not lock the owner out.
    presence_.forget(*local_links_.front());
    local_links_.pop_front();
  }
  const auto at = local_links_.emplace(local_links_.end());
  at->emplace(daemon_.loop(), std::move(stream),
              wire::Link::Handlers{.frame = [this, at](const wire::Frame& frame) { local_said(**at, frame); },
                                   .closed =
                                       [this, at](const Diagnostic&) {
                                         presence_.forget(**at);
                                         local_links_.erase(at);
                                       }});
}

void Server::local_said(wire::Link& link, const wire::Frame& frame) {
  if (link.congested()) return link.pause();  // It is not reading its answers.
  pb::ToStartd request;
  const bool parsed = static_cast<bool>(frame.parse(request));
  if (parsed && request.has_owner()) return owner_said(link, request.owner(), frame.id);
  if (parsed && presence_.hear(link, request, frame.id)) return;
  link.refuse({"this startd does not know that request", "use tools of its version"}, frame.id);
}

void Server::owner_said(wire::Link& link, const pb::OwnerRequest& request, std::uint64_t id) {
  tick();
  Result<std::string> words = owner_.answer(request, link.peer().uid.value());
  if (!words) return link.refuse(words.error(), id);
  pb::FromStartd reply;
  reply.set_words(std::move(*words));
  link.send(reply, id);
}

void Server::collector_said(const pb::FromCollector& message) {
  if (message.has_match() && claims_.empty()) tick();  // The last may have been some seconds ago.
  if (message.has_match()) claims_.match(message.match(), Now::read());
  if (!message.has_command()) return flush();
  outcomes_.push_back(admin_.obey(message.command()));
  tick();
}

void Server::schedd_said(const std::string& schedd, const wire::Frame& frame) {
  pb::ToWorkstation message;
  if (const Status parsed = frame.parse(message); !parsed)
    return log::warning("{} says: {}", schedd, one_line(parsed.error()));
  if (!message.has_peek()) {
    claims_.handle(schedd, message, Now::read());
    return flush();
  }
  const auto starter = starters_.find(ClaimId{message.peek().claim()});
  const auto answer = [this, schedd, ticket = message.peek().ticket()](pb::Peeked peeked) {
    pb::FromWorkstation reply;
    reply.mutable_peeked()->set_ticket(ticket);
    *reply.mutable_peeked()->mutable_peeked() = std::move(peeked);
    daemon_.loop().post([this, schedd, reply = std::move(reply)] {
      if (const auto asker = schedds_.find(schedd); asker != schedds_.end()) asker->second.link->send(reply);
    });
  };
  if (starter != starters_.end() && claims_.belongs_to(starter->first, schedd)) {
    return starter->second->peek(message.peek().peek(), answer);
  }
  pb::Peeked refusal;
  refusal.set_problem("the job has not started yet");
  answer(std::move(refusal));
}

void Server::tick() {
  const Now now = Now::read();
  last_tick_ = now.boot;
  if (claims_.empty()) offer_freed_disk();
  slots_.set_conditions(presence_.conditions(now.boot), now.wall);
  claims_.advance(now);
  flush();
}

// A disk that was full when we started must not keep jobs away for good.
void Server::offer_freed_disk() {
  const std::int64_t offered = slots_.machine().get_int("TotalDisk").value_or(0);
  const Result<std::int64_t> room = free_kib(daemon_.config().text("EXECUTE"));
  if (!room || *room <= offered + offered / 10) return;
  if (const auto layout = read_layout(daemon_.config(), *room, workstation_.gpus())) slots_.resize_disk(*layout);
}

void Server::flush() {
  admin_.follow_drain();
  owner_.note_work();
  for (Action& action : claims_.take_actions()) std::visit([this](auto& each) { perform(each); }, action);
  presence_.set_working(!claims_.empty());
  idle_shutdown_.set_working(!claims_.empty());
  publish_.request();
  if (!stopping_ || claims_.any_running()) return;
  if (claims_.empty()) daemon_.loop().stop();
  if (!last_words_.pending()) last_words_.after(kLastWords, [this] { daemon_.loop().stop(); });
}

void Server::perform(const Dial& dial) {
  Schedd& schedd = schedds_[dial.schedd] = {dial.address};
  const auto address = wire::parse_address(dial.address);
  if (!address) return log::warning("{} can't be dialled: {}", dial.schedd, address.error().cause);
  const std::string& name = schedds_.find(dial.schedd)->first;
  schedd.link = std::make_unique<wire::Uplink>(
      daemon_.loop(), daemon_.credentials(), wire::Uplink::Target{*address, wire::Service::schedd, name},
      wire::Link::Handlers{.frame = [this, name](const wire::Frame& frame) { schedd_said(name, frame); },
                           .closed = [this, name](const Diagnostic&) { claims_.link_lost(name); },
                           .opened =
                               [this, name] {
                                 claims_.link_opened(name, Now::read());
                                 flush();
                               }});
  remember_schedds();
}

void Server::perform(const HangUp& hang_up) {
  schedds_.erase(hang_up.schedd);
  remember_schedds();
}

void Server::perform(const Tell& tell) {
  schedds_.at(tell.schedd).link->send(tell.message);
  // It gets ready while the schedd writes down its answer.
  if (tell.message.has_offer()) starter_for(ClaimId{tell.message.offer().claim()});
}

Starter& Server::starter_for(ClaimId claim) {
  std::unique_ptr<Starter>& starter = starters_[claim];
  if (!starter) {
    starter = std::make_unique<Starter>(workstation_, [this, claim](const RunId& run, pb::Report report) {
      daemon_.loop().post([this, claim, run, report = std::move(report)]() mutable {
        claims_.report(claim, run, std::move(report), Now::read());
        flush();
      });
    });
  }
  return *starter;
}

void Server::perform(StartRun& start) {
  log::debug("starting run {}", start.run.text());
  const auto address = wire::parse_address(start.address);  // It was good enough to reach the schedd.
  wire::ShadowRoute shadow{*address, start.user, start.claim, start.key, wire::Patience::within(start.lease)};
  starter_for(start.claim)
      .start({start.run, std::move(start.job), std::move(start.slot), start.trusted, std::move(shadow)});
}

void Server::perform(const OrderRun& order) {
  Starter& starter = *starters_.at(order.claim);
  order.cue ? starter.cue(*order.cue) : starter.order(order.order);
}

void Server::perform(const SampleRun& sample) { starters_.at(sample.claim)->sample(); }

void Server::perform(const EndClaim& end) {
  // A starter may still be deleting its last job's files, and the policy can't wait for that.
  std::erase_if(retiring_,
                [](const std::future<void>& done) { return done.wait_for(0s) == std::future_status::ready; });
  if (auto ended = starters_.extract(end.claim)) {
    retiring_.push_back(
        std::async(std::launch::async, [starter = std::move(ended.mapped())]() mutable { starter.reset(); }));
  }
}

void Server::perform(pb::Answer& answer) { answers_.push_back(std::move(answer)); }

void Server::publish() {
  // Policy reads the clock, so it is applied every second while that can matter, as well as at each change.
  const bool steady = claims_.empty() && slots_.steady_for(kLongestTickSeconds);
  tick_.at(last_tick_ + 1s * (steady ? kLongestTickSeconds : 1), [this] { tick(); });
  for (const auto& [name, schedd] : schedds_) {
    const std::optional<Duration> lease = claims_.shortest_lease(name);
    if (lease && schedd.link) schedd.link->set_patience(wire::Patience::within(*lease));
  }
  for (const Slots::Change& change : slots_.take_changes(Now::read().wall)) {
    if (change.slot != nullptr) {
      publisher_.publish(pb::AD_TYPE_MACHINE, change.name, change.slot->ad);
    } else {
      publisher_.withdraw(pb::AD_TYPE_MACHINE, change.name);
    }
  }
  for (pb::Answer& answer : std::exchange(answers_, {})) {
    pb::ToCollector message;
    *message.mutable_answer() = std::move(answer);
    publisher_.send(std::move(message));
  }
  for (pb::Outcome& outcome : std::exchange(outcomes_, {})) {
    pb::ToCollector message;
    *message.mutable_outcome() = std::move(outcome);
    publisher_.send(std::move(message));
  }
}

// The schedds that we have links to. After a crash we dial them, or their jobs would wait out their leases.
// Losing the file costs only that wait, so it is not synced.
std::string Server::schedds_file() const {
  return fmt::format("{}/submit-hosts-of-{}", daemon_.config().text("SPOOL"), settings_.host);
}

Status Server::recall_schedds() {
  const auto text = read_file(schedds_file());
  const auto lines = kScheddsFormat.read(text ? *text : "");
  if (!lines) return lines.error().code == ENOTSUP ? config::Place{schedds_file()}.locate(lines.error()) : Status();
  for (const auto& [name, address] : *lines) claims_.recall(name, address, Now::read());
  return {};
}

void Server::remember_schedds() const {
  std::string text = kScheddsFormat.heading();
  for (const auto& [name, schedd] : schedds_)
    text += fmt::format("{} {}\n", printable(name), printable(schedd.address));
  Status written = make_dirs(daemon_.config().text("SPOOL"));
  if (written) written = write_file(schedds_file(), text);
  if (!written) log::warning("{}", one_line(written.error()));
}

}  // namespace gleaner::startd
