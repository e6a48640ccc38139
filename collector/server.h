// collector/server.h: the collector's side of wire/collector.proto, for any number of links.
// Readers take short turns and stop while their link is congested, so a slow or costly one holds up nobody else.
#pragma once

#include <sys/types.h>

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "collector/readers.h"
#include "collector/store.h"
#include "wire/link.h"

namespace gleaner::collector {

inline constexpr std::size_t kMaxLinksPerCaller = 256;  // A host, or a local user.
inline constexpr std::size_t kMaxQueriesPerLink = 16;
inline constexpr std::size_t kMaxFollowerBacklog = std::size_t{8} << 20;
inline constexpr std::size_t kMaxUnprovenLinks = 4096;  // Past that the oldest goes, so they can't keep others out.

struct Settings {
  Duration ad_lifetime = 900s;
  std::set<uid_t> administrators;
  wire::Patience patience;
};

class Registrar;

class Server {
 public:
  // The registrar hears of hosts' links, and serves what administrators send on Channel::enrolment.
  explicit Server(wire::Loop& loop, Registrar* registrar = nullptr);

  void configure(Settings settings);
  void accept(wire::StreamPtr stream, wire::Link::Pings pings);
  // The collector's own ad, which stays for good.
  Status advertise_self(const std::string& host, const classad::ClassAd& ad);

 private:
  // A command that a workstation has still to answer.
  struct Errand {
    LinkId workstation{};
    std::uint64_t request = 0;
  };
  struct Client {
    Source source;
    std::string caller;  // For the log and for counting links. Empty until the peer is known.
    std::string address;
    std::unique_ptr<wire::Link> link;
    std::deque<std::pair<std::uint64_t, Query>> queries;  // With their requests' ids.
    std::optional<Subscription> subscription;
    std::uint64_t subscription_id = 0;
    std::size_t backlog = 0;  // Bytes of changes sent since its link became congested.
    std::optional<Errand> errand;
    bool is_schedd = false;
    bool refusal_logged = false;
  };

  void opened(LinkId id);
  void close(LinkId id);
  void receive(Client& client, const wire::Frame& frame);
  Status handle(Client& client, pb::ToCollector& request, std::uint64_t id);

  Status consult_registrar(Client& client, const wire::Frame& frame);
  Status publish(Client& client, pb::AdChanges& changes);
  Status query(Client& client, const pb::AdQuery& request, std::uint64_t id);
  Status subscribe(Client& client, const pb::Subscribe& request, std::uint64_t id);
  Status relay_match(Client& client, pb::Match& match);
  Status relay_answer(const Client& client, pb::Answer& answer);
  Status relay_command(Client& client, pb::Command& command, std::uint64_t id);
  void relay_outcome(const Client& workstation, const pb::Outcome& outcome);
  bool is_administrator(const Client& client) const;

  void announce(const pb::AdChange& change);
  void announce_removal(const std::vector<Key>& keys);
  static void send_changes(Client& subscriber);
  void send_changes();
  void tell_negotiators(const pb::FromCollector& message);
  void schedule_expiry();

  void wants_turn(LinkId id);
  void give_turns();
  bool take_turn(Client& client);

  wire::Loop& loop_;
  Registrar* registrar_;
  Settings settings_;
  Store store_;
  std::uint64_t last_link_ = 0;
  std::map<LinkId, Client> clients_;
  std::map<std::string, std::size_t> links_by_caller_;
  std::set<LinkId> unproven_, subscribers_, reading_;
  wire::Soon turns_;
  wire::Timer expiry_;
};

}  // namespace gleaner::collector
