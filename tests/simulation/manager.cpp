#include "tests/simulation/manager.h"

#include "collector/relay.h"
#include "tests/simulation/words.h"

namespace gleaner::simulation {

using collector::LinkId;

Collector::Collector(Network& network, Host& host) : network_(network), host_(host), timers_(host) {
  network.listen(host, [this](Socket& socket) { accept(socket); });
}

void Collector::accept(Socket& socket) {
  const LinkId id{socket.number};
  Client& client = clients_[id];
  client.source = {id, {.host = socket.remote.name, .roles = {socket.remote.role}}};
  client.link.emplace(
      socket,
      Socket::Handlers{
          .opened = [] {},
          .message = [this, &client](const std::string& bytes) { receive(client, parse<pb::ToCollector>(bytes)); },
          .closed = [this, id] { close(id); }});
}

void Collector::receive(Client& client, pb::ToCollector request) {
  World& world = host_.world;
  if (world.traced()) world.note(host_.name, "from {}: {}", client.source.peer.host, words_for(request));
  if (request.has_publish()) publish(client, *request.mutable_publish());
  if (request.has_match()) relay(client.source.link, request.match());
  if (request.has_subscribe()) {
    std::set<pb::AdType> types;
    for (const int type : request.subscribe().types()) types.insert(static_cast<pb::AdType>(type));
    client.subscription.emplace(std::move(types)).catch_up(store_);
  }
  if (request.has_answer()) {
    pb::FromCollector message;
    *message.mutable_answer() = request.answer();
    message.mutable_answer()->set_from_schedd(client.source.peer.has(wire::Role::submit));
    for (auto& [id, other] : clients_) {
      if (other.subscription && other.subscription->follows(pb::AD_TYPE_DEMAND)) other.link->send(message);
    }
  }
  send_changes();
}

void Collector::publish(Client& client, pb::AdChanges& changes) {
  for (pb::AdChange& change : *changes.mutable_changes()) {
    const auto superseded = store_.apply(change, client.source, host_.now());
    if (!superseded) throw Violation("the collector refuses a daemon: " + superseded.error().cause);
    announce(change);
    if (*superseded) close(**superseded);
  }
}

// A match is only advice, so it may come again at any later time, and on another link.
void Collector::relay(LinkId negotiator, const pb::Match& match) {
  const collector::Relayed relayed = collector::relay(store_, match, negotiator);
  clients_.at(relayed.link).link->send(relayed.message);
  if (!relayed.message.has_match() || !host_.world.unlucky(6)) return;
  timers_.after(host_.world.between(0s, 8s), [this, message = relayed.message] {
    const collector::Store::Entry* slot = store_.find({pb::AD_TYPE_MACHINE, message.match().slot()});
    if (slot != nullptr) clients_.at(*slot->link).link->send(message);
  });
}

void Collector::close(LinkId id) {
  clients_.erase(id);
  pb::AdChange change;
  change.set_kind(pb::AdChange::REMOVE);
  for (const collector::Key& key : store_.drop_link(id)) {
    change.set_type(key.type);
    change.set_name(key.name);
    announce(change);
  }
  send_changes();
}

void Collector::announce(const pb::AdChange& change) {
  for (auto& [id, client] : clients_) {
    if (client.subscription) client.subscription->note(change, store_);
  }
}

void Collector::send_changes() {
  for (auto& [id, client] : clients_) {
    std::optional<pb::AdChanges> changes = client.subscription ? client.subscription->take() : std::nullopt;
    if (!changes) continue;
    pb::FromCollector message;
    *message.mutable_changes() = std::move(*changes);
    client.link->send(message);
  }
}

Negotiator::Negotiator(Network& network, Host& host)
    : host_(host),
      pass_(host, [this] { negotiate(); }),
      wake_(host),
      publisher_(
          network, host, host,
          [this] {
            negotiation_.start_over(1000 * host_.world.below(1'000'000), host_.now().boot);
            publisher_.send(negotiator::Negotiation::subscription());
          },
          [this](const pb::FromCollector& message) {
            negotiation_.receive(message, host_.now().boot);
            pass_.request();
          }) {}

void Negotiator::negotiate() {
  auto step = negotiation_.negotiate(host_.now());
  if (!step) return;
  if (step->significant) {
    classad::ClassAd ad;
    ad.set("SignificantAttributes", *step->significant);
    publisher_.ads().publish(pb::AD_TYPE_NEGOTIATOR, host_.name, std::move(ad));
  }
  if (!step->ads.empty()) publisher_.ads().update(std::move(step->ads));
  for (pb::ToCollector& match : step->matches) publisher_.send(std::move(match));
  wake_.cancel();
  if (const auto next = matchmaker().next_wake()) wake_.only_at(*next, [this] { negotiate(); });
}

}  // namespace gleaner::simulation
