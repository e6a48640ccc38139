// wire/membership.h: what changes about a host's credentials while its daemons run: its certificate, who has been
// revoked, and the manager's time. All of it comes from the collector, and the first two are kept beside the key.
// Links to a revoked host are cut here, so no daemon can overlook one. Safe from any thread.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "wire/identity.h"

namespace gleaner::pb {
class Revocations;
}

namespace gleaner::wire {

// What a host is told when it calls after it was revoked. The code is EKEYREVOKED.
Diagnostic own_revocation();

class Membership {
 public:
  Membership(const Credentials::Keys& keys, std::string certificate)
      : keys_(keys), certificate_(std::move(certificate)) {}

  Status recall();                      // Reads the revocations that were last heard.
  void hear(const std::string& bytes);  // A Standing message.
  void hear_own_revocation();           // Which ends the work of every submit host here.
  void set_revocations(const pb::Revocations& revocations);

  // These are called on the thread that hears. The first gets the names of hosts whose work must end.
  void on_revocation(std::function<void(const std::set<std::string>&)> callback) { revoked_ = std::move(callback); }
  void on_new_roles(std::function<void()> callback) { roles_changed_ = std::move(callback); }

  // Wholly, or in that role.
  bool is_revoked(const Peer& peer, std::optional<Role> role = std::nullopt) const;
  std::set<std::string> revoked_names() const;
  // False until the manager's time has been heard.
  bool has_ended(const Peer& peer) const;

  const std::string& manager() const { return manager_; }  // Its name, once heard. For hear()'s thread.
  std::string certificate() const;
  std::optional<std::string> renewed_certificate() const;  // Since the credentials were loaded.

  // Once the peer is revoked, `cut` is set and the socket is shut down.
  void watch_link(int socket, const Peer& peer, std::atomic<bool>& cut);
  void forget_link(int socket);

 private:
  struct Watched {
    Peer peer;
    std::atomic<bool>* cut;
  };
  struct Revoked {
    std::set<std::string> keys, checkpoint_keys, names;
    std::set<std::uint64_t> tokens;

    bool holds(const Peer& peer) const { return keys.contains(peer.key) || tokens.contains(peer.token); }
  };

  std::set<std::string> cut_links();
  Status renew(const std::string& certificate);

  const Credentials::Keys& keys_;
  std::function<void(const std::set<std::string>&)> revoked_;
  std::function<void()> roles_changed_;
  std::string stored_;  // The revocations, as on disk.
  std::string manager_;

  mutable std::mutex mutex_;  // For all below.
  std::string certificate_;
  bool renewed_ = false;
  Revoked revocations_;
  std::optional<Now> managers_time_;
  std::map<int, Watched> links_;
  std::set<std::string> submit_hosts_;  // All that there has been a link to.
};

}  // namespace gleaner::wire
