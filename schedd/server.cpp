#include "schedd/server.h"

#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "base/version.h"
#include "job/resumption.h"
#include "schedd/failed_restores.h"
#include "schedd/tool_session.h"
#include "wire/convert.h"
#include "wire/membership.h"

namespace gleaner::schedd {
namespace {

constexpr Duration kLongestTurn = 5ms;
// The totals that condor_status shows lag the queue by no more than this.
constexpr Duration kSummaryDelay = 200ms;

}  // namespace

Server::Server(wire::Daemon& daemon, Settings settings, const wire::Address& collector, Store writer, Store reader)
    : daemon_(daemon),
      context_{std::move(settings)},
      queue_(context_),
      dispatcher_(queue_, context_),
      courier_(queue_, dispatcher_, context_,
               {.to_workstation =
                    [this](const std::string& host, const pb::ToWorkstation& message) {
                      const auto found = workstations_.find(host);
                      if (found != workstations_.end()) found->second->link->send(message);
                    },
                .to_shadow = [this](uid_t user, const pb::ToShadow& message) { shadows_.send(user, message); },
                .commit =
                    [this](Transaction changes) {
                      commit_timing_.committing(context_.now.boot);
                      committer_.commit(std::move(changes), context_.settings.max_history_jobs);
                    }}),
      reader_(std::move(reader)),
      shadows_(daemon.loop(), daemon.config(),
               {.message =
                    [this](uid_t user, const pb::FromShadow& message) {
                      enter();
                      dispatcher_.handle(user, message);
                    },
                .lost =
                    [this](uid_t user) {
                      enter();
                      courier_.shadow_lost(user);
                    },
                .events_synced = [this](uid_t user, std::uint64_t last) { enter().changes.synced_events[user] = last; },
                .needed = [this](uid_t user) { return courier_.committing() || dispatcher_.needs_shadow(user); },
                .is_over =
                    [this](JobId id) {
                      const Job* job = queue_.find(id);
                      if (job == nullptr) return !reader_.may_have(id);
                      const bool ended = job->status == JobStatus::completed || job->status == JobStatus::removed;
                      return ended && !job->run && !job->unsaved && !courier_.committing();
                    }}),
      publisher_(daemon.loop(), daemon.credentials(), collector,
                 {.connected =
                      [this] {
                        publisher_.send(dispatcher_.subscribe());
                        // A collector that has just started lacks workstations, so these jobs stay idle.
                        failed_restores_.clear();
                      },
                  .synchronised = [this] { daemon_.ready(); },
                  .message = [this](const pb::FromCollector& message) { collector_said(message); }}),
      turn_(daemon.loop(), [this] { turn(); }),
      deadline_(daemon.loop()),
      summary_timer_(daemon.loop()),
      committer_(daemon.loop(), std::move(writer),
                 [this](const Status& status, Transaction done) { committed(status, std::move(done)); }) {}

Server::~Server() = default;

Status Server::start() {
  TRY_ASSIGN(Snapshot snapshot, reader_.load());
  TRY_ASSIGN(const std::string boot_id, read_file("/proc/sys/kernel/random/boot_id"));
  enter();
  context_.turn_is_over = [this] { return BootClock::now() - context_.now.boot > kLongestTurn; };
  for (const JobId id : queue_.restore(snapshot))
    log::error("job {} is left out: its stored record is damaged", id.text());
  TRY(dispatcher_.restore(snapshot, boot_id));
  const auto revoke = [this](const std::set<std::string>& hosts) {
    enter();
    for (const std::string& host : hosts) dispatcher_.revoke(host);
  };
  revoke(daemon_.credentials().membership().revoked_names());
  daemon_.credentials().membership().on_revocation(revoke);
  log::info("serving {} jobs and {} claims", queue_.jobs().size(), snapshot.claims.size());
  shadows_.log(std::move(snapshot.events), true);
  shadows_.clear_spools();
  publish_summary();
  daemon_.serve([this](wire::StreamPtr stream) { accept_tool(std::move(stream)); },
                [this](wire::RoutedSocket routed) { accept_remote(std::move(routed)); });
  daemon_.on_reconfigure([this] { reconfigure(); });
  return {};
}

void Server::reconfigure() {
  auto settings = Settings::from(daemon_.config(), daemon_.host());
  if (!settings) return log::error("keeping the old settings: {}", one_line(settings.error()));
  enter().settings = std::move(*settings);
  queue_.review_all();
}

Context& Server::enter() {
  context_.now = Now::read();
  turn_.request();
  return context_;
}

void Server::accept_tool(wire::StreamPtr stream) {
  if (!stream->handshake()) return;
  const uid_t user = stream->peer().uid.value();
  if (sessions_[user].size() < kMaxToolLinksPerUser) open_session(user, std::move(stream));
}

void Server::open_session(uid_t user, wire::StreamPtr stream) {
  const std::uint64_t number = ++last_link_;
  sessions_[user][number] = std::make_shared<ToolSession>(*this, user, number, std::move(stream));
}

void Server::end_session(uid_t user, std::uint64_t number) { sessions_.at(user).erase(number); }

// Anyone on the network can call, so when there are too many the oldest goes, and can't keep others out.
void Server::accept_remote(wire::RoutedSocket routed) {
  if (routed.route.service == wire::Service::shadow) return shadows_.route(routed);
  if (routed.route.service == wire::Service::queue) {
    auto& readers = sessions_[kOnAnotherHost];
    if (readers.size() >= kMaxToolLinksPerUser) readers.erase(readers.begin());
    return open_session(kOnAnotherHost, wire::host_server_stream(std::move(routed.socket), daemon_.credentials()));
  }
  if (unproven_.size() >= kMaxUnprovenLinks) unproven_.erase(unproven_.begin());
  Workstation& workstation = *(unproven_[++last_link_] = std::make_shared<Workstation>());
  workstation.number = last_link_;
  workstation.link.emplace(
      loop(), wire::host_server_stream(std::move(routed.socket), daemon_.credentials()),
      wire::Link::Handlers{
          .frame = [this, &workstation](const wire::Frame& frame) { workstation_said(workstation, frame); },
          .closed = [this, &workstation](const Diagnostic& why) { workstation_closed(workstation, why.cause); },
          .opened = [this, &workstation] { workstation_opened(workstation); }},
      wire::Link::Pings::yes);
}

void Server::workstation_opened(Workstation& workstation) {
  const WorkstationPtr owned = std::move(unproven_.extract(workstation.number).mapped());
  const wire::Peer& peer = workstation.link->peer();
  if (!peer.has(wire::Role::workstation)) return log::warning("refused {}, which is not a workstation", peer.host);
  if (!courier_.link_opened(peer.host, workstation.number)) return;
  if (const auto old = workstations_.find(peer.host); old != workstations_.end()) {
    workstation_closed(*old->second, "the workstation dialled again");
  }
  workstations_[peer.host] = owned;
}

void Server::workstation_said(Workstation& workstation, const wire::Frame& frame) {
  pb::FromWorkstation message;
  if (const Status parsed = frame.parse(message); !parsed) return workstation_closed(workstation, parsed.error().cause);
  if (message.has_peeked()) {
    if (const auto waiting = workstation.peeks.extract(message.peeked().ticket()))
      waiting.mapped()(message.peeked().peeked());
    return;
  }
  enter();
  dispatcher_.handle(workstation.link->peer().host, message);
}

void Server::workstation_closed(Workstation& workstation, const std::string& reason) {
  if (const auto stranger = unproven_.extract(workstation.number))
    return log::debug("a caller failed its handshake: {}", reason);
  const std::string host = workstation.link->peer().host;
  pb::Peeked failure;
  failure.set_problem("the link to the workstation was lost");
  for (const auto& [ticket, reply] : std::exchange(workstation.peeks, {})) reply(failure);
  log::debug("lost {}: {}", host, reason);
  enter();
  dispatcher_.link_lost(host, "The link to the workstation was lost: " + reason);
  workstations_.erase(host);
}

Status Server::peek(const Job& job, const pb::Peek& peek, PeekReply reply) {
  const auto found = workstations_.find(job.run->host());
  if (found == workstations_.end()) return Diagnostic{"the job's workstation is out of reach", "try again later"};
  pb::ToWorkstation message;
  if (last_peek_ == 0) last_peek_ = random_id();  // A late answer to an earlier schedd must match no ticket.
  message.mutable_peek()->set_ticket(++last_peek_);
  message.mutable_peek()->set_claim(job.run->claim());
  *message.mutable_peek()->mutable_peek() = peek;
  found->second->peeks[last_peek_] = std::move(reply);
  found->second->link->send(message);
  return {};
}

void Server::ask_for_workstations() {
  listed_workstations_.clear();
  pb::ToCollector message;
  pb::AdQuery& query = *message.mutable_query();
  query.set_type(pb::AD_TYPE_MACHINE);
  query.set_constraint("HasCheckpointing && DynamicSlot =!= true");
  for (const classad::Name& name : {attr::kMachine, attr::kCheckpointPlatform, attr::kCheckpointPlatformV1}) {
    query.add_projection(name.str());
  }
  publisher_.send(std::move(message));
}

void Server::take_workstations(const pb::AdBatch& batch) {
  for (const std::string& bytes : batch.ads()) {
    if (auto ad = wire::decode_ad(bytes)) listed_workstations_.push_back(std::move(*ad));
  }
  if (!batch.last()) return;
  enter();
  const std::vector<classad::ClassAd> listed = std::exchange(listed_workstations_, {});
  for (const JobId id : std::exchange(failed_restores_, {})) {
    if (Job* job = queue_.find(id)) hold_unless_another_can_restore(queue_, *job, listed);
  }
}

void Server::collector_said(const pb::FromCollector& message) {
  if (message.has_ads()) return take_workstations(message.ads());
  enter();
  dispatcher_.hear(message.changes());
}

Status Server::check_room() const {
  const std::string dir = daemon_.config().text("SPOOL") + "/queue";
  if (!is_nearly_full(dir, ::geteuid() == 0)) return {};
  return Diagnostic{.cause = "the schedd takes no jobs while the disk of " + dir + " is full",
                    .remedy = "free some space on that disk",
                    .code = ENOSPC};
}

void Server::after_durable(uid_t user, wire::Callback callback) {
  enter();
  commit_timing_.tool_waits();
  courier_.after_commit([this, user, callback = std::move(callback)] { shadows_.after_logged(user, callback); });
}

void Server::turn() {
  context_.now = Now::read();
  dispatcher_.advance();
  for (const std::string& warning : dispatcher_.take_warnings()) log::warning("{}", printable(warning));
  // A match is only advice, so matching need not wait for the disk.
  publisher_.update(dispatcher_.take_ads());
  for (pb::Answer& answer : std::exchange(context_.outbox.answers, {})) {
    pb::ToCollector message;
    *message.mutable_answer() = std::move(answer);
    publisher_.send(std::move(message));
  }
  for (const JobId id : std::exchange(context_.outbox.failed_restores, {})) {
    if (failed_restores_.empty()) ask_for_workstations();
    failed_restores_.insert(id);
  }
  if (!context_.outbox.recalls.empty()) {
    courier_.after_commit([this, watched = std::exchange(context_.outbox.recalls, {})] {
      recalls_.add(watched);
      recall_timer_.after(0s, [this] { recall(); });
    });
  }
  commit_when_due();
  if (const auto deadline = dispatcher_.next_deadline()) deadline_.at(*deadline, [this] { enter(); });
  if (!summary_timer_.pending() && published_totals_ != queue_.totals_by_owner()) {
    summary_timer_.after(kSummaryDelay, [this] { publish_summary(); });
  }
}

void Server::commit_when_due() {
  for (const auto& [host, message] : context_.outbox.workstations) {
    if (message.has_start()) commit_timing_.slot_waits();
  }
  if (courier_.committing()) return courier_.end_turn();
  const Time now = context_.now.boot;
  const Time due = courier_.has_changes() || courier_.holds_up_messages()
                       ? commit_timing_.due(now, courier_.holds_up_messages(), queue_.totals()[JobStatus::running])
                       : now;
  if (due <= now) {
    commit_timing_.released();
    commit_timer_.cancel();
  } else {
    commit_timer_.at(due, [this] { enter(); });
  }
  courier_.end_turn(due <= now);
}

void Server::recall() {
  const Status read = recalls_.proceed(reader_, queue_.gates(), enter());
  if (!read) log::error("cannot read the history, for jobs that depend on others: {}", one_line(read.error()));
  if (recalls_.pending()) recall_timer_.after(read ? 0s : 10s, [this] { recall(); });
}

void Server::committed(const Status& status, Transaction transaction) {
  if (!status && health_) log::error("cannot write the queue, and will keep trying: {}", one_line(status.error()));
  if (status && !health_) log::info("the queue can be written again");
  health_ = status;
  if (!status) return;
  followers_.tell(transaction);
  shadows_.log(std::move(transaction.events));
  courier_.committed();
  turn_.request();
}

void Server::publish_summary() {
  const auto describe = [this](const Totals& totals, const std::string& prefix) {
    classad::ClassAd ad;
    ad.set(attr::kMachine, settings().host);
    ad.set(attr::kMyAddress, "<" + settings().address + ">");
    ad.set(attr::kCondorVersion, condor_version_line());
    ad.set(prefix + "RunningJobs", totals[JobStatus::running] + totals[JobStatus::suspended]);
    ad.set(prefix + "IdleJobs", totals[JobStatus::idle]);
    ad.set(prefix + "HeldJobs", totals[JobStatus::held]);
    return ad;
  };
  classad::ClassAd schedd = describe(queue_.totals(), "Total");
  schedd.set("TotalJobAds", queue_.jobs().size());
  publisher_.publish(pb::AD_TYPE_SCHEDULER, settings().host, std::move(schedd));
  published_totals_ = queue_.totals_by_owner();
  for (const auto& [owner, totals] : published_totals_) {
    const std::string name = owner + "@" + settings().host;
    if (totals == Totals()) {
      publisher_.withdraw(pb::AD_TYPE_SUBMITTER, name);
      continue;
    }
    classad::ClassAd submitter = describe(totals, "");
    submitter.set("ScheddName", settings().host);
    submitter.set(attr::kUser, owner + "@" + settings().uid_domain);
    publisher_.publish(pb::AD_TYPE_SUBMITTER, name, std::move(submitter));
  }
}

}  // namespace gleaner::schedd
