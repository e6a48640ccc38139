#include "collector/server.h"

#include "base/log.h"
#include "base/text.h"
#include "classad/codec.h"
#include "collector/registrar.h"
#include "collector/relay.h"
#include "wire/convert.h"

namespace gleaner::collector {
namespace {

using wire::Role;

constexpr Duration kTurn = 2ms;

Diagnostic forbidden(std::string cause, std::string remedy = {}) {
  return {std::move(cause), std::move(remedy), "", 0, EPERM};
}

void send_done(wire::Link& link, std::uint64_t id) {
  pb::FromCollector reply;
  reply.set_done(true);
  link.send(reply, id);
}

}  // namespace

Server::Server(wire::Loop& loop, Registrar* registrar)
    : loop_(loop), registrar_(registrar), turns_(loop, [this] { give_turns(); }), expiry_(loop) {}

void Server::configure(Settings settings) {
  settings_ = std::move(settings);
  store_.set_lifetime(settings_.ad_lifetime);
}

Status Server::advertise_self(const std::string& host, const classad::ClassAd& ad) {
  pb::AdChange change;
  change.set_type(pb::AD_TYPE_COLLECTOR);
  change.set_name(host);
  change.set_attributes(classad::encode(ad));
  TRY(store_.apply(change, {LinkId{0}, {.host = host, .roles = {Role::manager}}}, Now::read()));
  announce(change);
  send_changes();
  return {};
}

void Server::accept(wire::StreamPtr stream, wire::Link::Pings pings) {
  if (unproven_.size() >= kMaxUnprovenLinks) close(*unproven_.begin());
  const LinkId id{++last_link_};
  unproven_.insert(id);
  Client& client = clients_[id];
  client.source.link = id;
  client.address = wire::peer_ip(stream->fd());
  wire::Link::Handlers handlers;
  handlers.opened = [this, id] { opened(id); };
  handlers.frame = [this, &client](const wire::Frame& frame) { receive(client, frame); };
  handlers.drained = [this, &client] {
    client.link->resume();
    wants_turn(client.source.link);
  };
  handlers.closed = [this, &client](const Diagnostic& why) {
    if (!client.source.is_tool()) log::info("lost a link from {}: {}", client.caller, why.cause);
    if (client.caller.empty()) log::debug("turned a caller away: {}", why.cause);
    close(client.source.link);
  };
  client.link = std::make_unique<wire::Link>(loop_, std::move(stream), std::move(handlers), pings);
  client.link->set_patience(settings_.patience);
}

void Server::opened(LinkId id) {
  unproven_.erase(id);
  Client& client = clients_.at(id);
  const wire::Peer& peer = client.source.peer = client.link->peer();
  client.caller = peer.uid ? fmt::format("uid {}", *peer.uid) : "the host " + printable(peer.host);
  Status admitted;
  if (++links_by_caller_[client.caller] > kMaxLinksPerCaller) {
    admitted = Diagnostic{fmt::format("{} already has {} links to the collector", client.caller, kMaxLinksPerCaller),
                          "try again when some have finished"};
  } else if (registrar_ != nullptr && !peer.uid) {
    admitted = registrar_->arrived(*client.link, client.address);
  }
  if (admitted) return;
  client.link->refuse(admitted.error());
  close(id);
}

void Server::close(LinkId id) {
  const auto found = clients_.find(id);
  if (found == clients_.end()) return;
  const std::string& caller = found->second.caller;
  if (!caller.empty() && --links_by_caller_[caller] == 0) links_by_caller_.erase(caller);
  if (registrar_ != nullptr) registrar_->departed(*found->second.link);
  unproven_.erase(id);
  subscribers_.erase(id);
  reading_.erase(id);
  const bool was_workstation = found->second.source.peer.has(Role::workstation);
  clients_.erase(found);
  for (auto at = was_workstation ? clients_.begin() : clients_.end(); at != clients_.end(); ++at) {
    Client& asker = at->second;
    if (!asker.errand || asker.errand->workstation != id) continue;
    asker.link->refuse({"the workstation went away before it answered", "try again"},
                       std::exchange(asker.errand, std::nullopt)->request);
  }
  announce_removal(store_.drop_link(id));
}

void Server::receive(Client& client, const wire::Frame& frame) {
  pb::ToCollector request;
  Status status = frame.channel == wire::Channel::main ? frame.parse(request) : Status();
  if (registrar_ != nullptr && frame.channel == wire::Channel::enrolment) {
    status = consult_registrar(client, frame);
  } else if (status) {
    status = handle(client, request, frame.id);
  }
  // Any local user can call, and one who asks without reading must not pile up replies.
  if (client.source.is_tool() && client.link->congested()) client.link->pause();
  if (status) return;
  // A daemon may repeat a mistake with every update, so only its first is logged.
  if (!client.source.is_tool() && !std::exchange(client.refusal_logged, true)) {
    log::warning("refused a request from {}: {}", client.caller, one_line(status.error()));
  }
  client.link->refuse(status.error(), frame.id);
}

Status Server::handle(Client& client, pb::ToCollector& request, std::uint64_t id) {
  switch (request.body_case()) {
    case pb::ToCollector::kPublish:
      TRY(publish(client, *request.mutable_publish()));
      if (request.publish().synchronised()) send_done(*client.link, id);
      return {};
    case pb::ToCollector::kQuery:
      return query(client, request.query(), id);
    case pb::ToCollector::kSubscribe:
      return subscribe(client, request.subscribe(), id);
    case pb::ToCollector::kMatch:
      return relay_match(client, *request.mutable_match());
    case pb::ToCollector::kAnswer:
      return relay_answer(client, *request.mutable_answer());
    case pb::ToCollector::kCommand:
      return relay_command(client, *request.mutable_command(), id);
    case pb::ToCollector::kOutcome:
      relay_outcome(client, request.outcome());
      return {};
    case pb::ToCollector::kReschedule: {
      const wire::Peer& peer = client.source.peer;
      if (!peer.uid && !peer.has(Role::submit) && !peer.has(Role::manager)) {
        return forbidden("a workstation can't ask for a negotiation", "ask from a submit host");
      }
      pb::FromCollector message;
      message.set_reschedule(true);
      tell_negotiators(message);
      send_done(*client.link, id);
      return {};
    }
    default:
      return Diagnostic{"this collector doesn't know that request", "upgrade the pool's manager"};
  }
}

bool Server::is_administrator(const Client& client) const {
  return client.source.peer.uid && settings_.administrators.contains(*client.source.peer.uid);
}

Status Server::consult_registrar(Client& client, const wire::Frame& frame) {
  if (!is_administrator(client)) {
    return forbidden("only the pool's administrators may see or change its hosts",
                     "run it on the manager, as root or a user listed in QUEUE_SUPER_USERS");
  }
  pb::ToRegistrar request;
  TRY(frame.parse(request));
  TRY_ASSIGN(const pb::FromRegistrar answer, registrar_->serve(request));
  client.link->send(wire::make_frame(answer, wire::Channel::enrolment, frame.id));
  return {};
}

// One bad ad doesn't cost the others in its batch their place.
Status Server::publish(Client& client, pb::AdChanges& changes) {
  if (client.source.is_tool() && !is_administrator(client)) {
    return forbidden("only the pool's administrators may advertise", "run it as a user listed in QUEUE_SUPER_USERS");
  }
  const Now now = Now::read();
  Status first_refusal;
  for (pb::AdChange& change : *changes.mutable_changes()) {
    const Result<std::optional<LinkId>> superseded = store_.apply(change, client.source, now);
    if (!superseded) {
      if (first_refusal) first_refusal = superseded.error();
      continue;
    }
    client.is_schedd |= change.type() == pb::AD_TYPE_SCHEDULER || change.type() == pb::AD_TYPE_DEMAND;
    announce(change);
    // A host that lost power comes back before its old link has timed out, and that link's other ads are stale.
    if (*superseded) {
      log::info("{} published {} on a new link, which replaces the old one", client.caller, printable(change.name()));
      close(**superseded);
    }
  }
  send_changes();
  if (client.source.is_tool()) schedule_expiry();
  return first_refusal;
}

Status Server::query(Client& client, const pb::AdQuery& request, std::uint64_t id) {
  if (client.queries.size() >= kMaxQueriesPerLink) {
    return Diagnostic{fmt::format("{} queries are already waiting on this link", kMaxQueriesPerLink),
                      "read their answers first"};
  }
  TRY_ASSIGN(Query query, Query::from(request));
  client.queries.emplace_back(id, std::move(query));
  wants_turn(client.source.link);
  return {};
}

Status Server::subscribe(Client& client, const pb::Subscribe& request, std::uint64_t id) {
  const wire::Peer& peer = client.source.peer;
  std::set<pb::AdType> types;
  for (const int type : request.types()) {
    if (!pb::AdType_IsValid(type) || type == pb::AD_TYPE_ANY) return Diagnostic{"that is not a type of ad to follow"};
    const bool open_to_users = type == pb::AD_TYPE_MACHINE && (peer.uid || peer.has(Role::submit));
    if (!peer.has(Role::manager) && !is_administrator(client) && !open_to_users &&
        !(peer.has(Role::submit) && (type == pb::AD_TYPE_NEGOTIATOR || type == pb::AD_TYPE_RECALL))) {
      return forbidden("only the pool's manager and its administrators may follow those ads", "query them instead");
    }
    types.insert(static_cast<pb::AdType>(type));
  }
  std::optional<classad::Expr> constraint;
  if (!request.machine_constraint().empty()) {
    // It is evaluated at every change, so a costly one would hold up the pool.
    if (!peer.has(Role::manager)) return forbidden("only the pool's manager may follow machines under a constraint");
    TRY_ASSIGN(constraint, wire::decode_constraint(request.machine_constraint()));
  }
  client.subscription.emplace(std::move(types), std::move(constraint));
  client.subscription_id = id;
  subscribers_.insert(client.source.link);
  wants_turn(client.source.link);
  return {};
}

Status Server::relay_match(Client& client, pb::Match& match) {
  if (!client.source.peer.has(Role::manager)) return forbidden("only the pool's manager makes matches");
  const Relayed relayed = relay(store_, std::move(match), client.source.link);
  clients_.at(relayed.link).link->send(relayed.message);
  return {};
}

Status Server::relay_answer(const Client& client, pb::Answer& answer) {
  const wire::Peer& peer = client.source.peer;
  if (!peer.has(client.is_schedd ? Role::submit : Role::workstation) ||
      !belongs_to(client.is_schedd ? answer.demand() : answer.slot(), peer.host)) {
    return forbidden("a host may answer only for its own slots and demands");
  }
  answer.set_from_schedd(client.is_schedd);
  pb::FromCollector message;
  *message.mutable_answer() = std::move(answer);
  tell_negotiators(message);
  return {};
}

Status Server::relay_command(Client& client, pb::Command& command, std::uint64_t id) {
  if (!is_administrator(client)) {
    return forbidden("only the pool's administrators may command a workstation",
                     "run it as a user listed in QUEUE_SUPER_USERS; a machine's own owner can use `gleaner owner`");
  }
  if (client.errand) return Diagnostic{"a command is already waiting on this link", "read its answer first"};
  const Store::Entry* host = store_.find({pb::AD_TYPE_MASTER, command.host()});
  if (!host || !host->link) {
    return Diagnostic{fmt::format("the workstation {} is not in the pool", printable(command.host())),
                      "`condor_status -master` lists those that are"};
  }
  client.errand = {*host->link, id};
  command.set_ticket(static_cast<std::uint64_t>(client.source.link));
  pb::FromCollector message;
  *message.mutable_command() = std::move(command);
  clients_.at(*host->link).link->send(message);
  return {};
}

void Server::relay_outcome(const Client& workstation, const pb::Outcome& outcome) {
  const auto asker = clients_.find(LinkId{outcome.ticket()});
  if (asker == clients_.end()) return;
  Client& client = asker->second;
  if (!client.errand || client.errand->workstation != workstation.source.link) return;
  const std::uint64_t id = std::exchange(client.errand, std::nullopt)->request;
  if (outcome.refusal().empty()) return send_done(*client.link, id);
  client.link->refuse({printable(outcome.refusal()), printable(outcome.remedy())}, id);
}

void Server::tell_negotiators(const pb::FromCollector& message) {
  for (const LinkId id : subscribers_) {
    Client& client = clients_.at(id);
    if (client.source.peer.has(Role::manager) && client.subscription->follows(pb::AD_TYPE_DEMAND)) {
      client.link->send(message);
    }
  }
}

void Server::announce(const pb::AdChange& change) {
  for (const LinkId id : subscribers_) {
    Client& client = clients_.at(id);
    client.subscription->note(change, store_);
    if (client.subscription->full()) send_changes(client);
  }
}

void Server::announce_removal(const std::vector<Key>& keys) {
  pb::AdChange change;
  change.set_kind(pb::AdChange::REMOVE);
  for (const Key& key : keys) {
    change.set_type(key.type);
    change.set_name(key.name);
    announce(change);
  }
  send_changes();
}

void Server::send_changes(Client& subscriber) {
  std::optional<pb::AdChanges> changes = subscriber.subscription->take();
  if (!changes) return;
  pb::FromCollector message;
  *message.mutable_changes() = std::move(*changes);
  subscriber.backlog = subscriber.link->congested() ? subscriber.backlog + message.ByteSizeLong() : 0;
  if (subscriber.backlog > kMaxFollowerBacklog && !subscriber.source.peer.has(Role::manager)) {
    subscriber.subscription.emplace(std::set<pb::AdType>());
    return subscriber.link->refuse({"the follower has fallen too far behind", "subscribe again"},
                                   subscriber.subscription_id);
  }
  subscriber.link->send(message, subscriber.subscription_id);
}

void Server::send_changes() {
  for (const LinkId id : subscribers_) send_changes(clients_.at(id));
}

void Server::schedule_expiry() {
  const std::optional<Time> next = store_.next_expiry();
  if (!next) return;
  expiry_.at(*next, [this] {
    announce_removal(store_.expire(BootClock::now()));
    schedule_expiry();
  });
}

void Server::wants_turn(LinkId id) {
  reading_.insert(id);
  turns_.request();
}

// A congested link leaves the round, and rejoins it when it has drained.
void Server::give_turns() {
  std::erase_if(reading_, [this](LinkId id) {
    Client& client = clients_.at(id);
    return client.link->congested() || !take_turn(client);
  });
  if (!reading_.empty()) turns_.request();
}

// Whether there is more to do.
bool Server::take_turn(Client& client) {
  if (client.subscription && !client.subscription->caught_up()) {
    client.subscription->catch_up(store_);
    send_changes(client);
    return true;
  }
  if (client.queries.empty()) return false;
  auto& [id, query] = client.queries.front();
  const Time end = BootClock::now() + kTurn;
  pb::FromCollector message;
  *message.mutable_ads() = query.next_batch(store_, [end] { return BootClock::now() >= end; });
  if (message.ads().last() || !message.ads().ads().empty()) client.link->send(message, id);
  if (message.ads().last()) client.queries.pop_front();
  return !client.queries.empty();
}

}  // namespace gleaner::collector
