#include "wire/membership.h"

#include <sys/socket.h>

#include "base/files.h"
#include "base/log.h"
#include "wire/enrol.pb.h"
#include "wire/openssl.h"

namespace gleaner::wire {
namespace {

std::string revocations_file(const std::string& dir) { return dir + "/revoked-v1"; }

// A daemon that has given up root can't write beside the key. The host's other daemons hear the same, and do.
void complain_unless_stored(const Status& stored) {
  if (!stored && stored.error().code != EACCES) log::error("{}", one_line(stored.error()));
}

}  // namespace

Diagnostic own_revocation() {
  return {.cause = "this host was revoked",
          .remedy = "to bring it back, run `gleaner join` here with a new token from `gleaner hosts token`",
          .code = EKEYREVOKED};
}

Status Membership::recall() {
  const std::string path = revocations_file(keys_.dir);
  if (!path_exists(path)) return {};
  TRY_ASSIGN(stored_, read_file(path));
  pb::Revocations revocations;
  if (!revocations.ParseFromString(stored_)) {
    return Diagnostic{"this list of revoked hosts is damaged", "delete it: the manager will send it again", path};
  }
  set_revocations(revocations);
  return {};
}

void Membership::hear(const std::string& bytes) {
  pb::Standing standing;
  if (!standing.ParseFromString(bytes)) return log::warning("the collector's news of the pool's hosts is malformed");
  {
    const std::lock_guard lock(mutex_);
    managers_time_ = Now{BootClock::now(), standing.time()};
  }
  manager_ = standing.manager();
  if (!standing.certificate().empty()) complain_unless_stored(renew(standing.certificate()));
  if (!standing.has_revocations()) return;
  std::string list = standing.revocations().SerializeAsString();
  if (list == stored_) return;
  set_revocations(standing.revocations());
  stored_ = std::move(list);
  complain_unless_stored(replace_file_durably(revocations_file(keys_.dir), stored_, 0600));
  std::set<std::string> names = revoked_names();
  names.merge(cut_links());
  if (revoked_) revoked_(names);
}

void Membership::hear_own_revocation() {
  std::unique_lock lock(mutex_);
  const std::set<std::string> names = submit_hosts_;
  lock.unlock();
  if (revoked_) revoked_(names);
}

Status Membership::renew(const std::string& certificate) {
  TRY_ASSIGN(const Certificate checked, checked_certificate(certificate, keys_.key.get(), keys_.authority.get()));
  {
    const std::lock_guard lock(mutex_);
    certificate_ = certificate;
    renewed_ = true;
  }
  log::info("renewed this host's certificate");
  TRY(write_identity(host_file(keys_.dir), keys_.key.get(), checked.get(), keys_.authority.get()));
  if (roles_changed_ && peer_of(checked.get()).roles != keys_.self.roles) roles_changed_();
  return {};
}

void Membership::set_revocations(const pb::Revocations& revocations) {
  Revoked revoked;
  for (const pb::Revocation& entry : revocations.entries()) {
    if (entry.token() != 0) revoked.tokens.insert(entry.token());
    if (!entry.key().empty()) (entry.checkpoint_only() ? revoked.checkpoint_keys : revoked.keys).insert(entry.key());
    if (!entry.name().empty()) revoked.names.insert(entry.name());
  }
  {
    const std::lock_guard lock(mutex_);
    revocations_ = std::move(revoked);
  }
  cut_links();
}

// Gives the names of all that have been cut and are not yet forgotten.
std::set<std::string> Membership::cut_links() {
  const std::lock_guard lock(mutex_);
  std::set<std::string> names;
  for (const auto& [socket, link] : links_) {
    if (!revocations_.holds(link.peer)) continue;
    if (!link.cut->exchange(true)) ::shutdown(socket, SHUT_RDWR);
    names.insert(link.peer.host);
  }
  return names;
}

bool Membership::is_revoked(const Peer& peer, std::optional<Role> role) const {
  const std::lock_guard lock(mutex_);
  return revocations_.holds(peer) || (role == Role::checkpoint && revocations_.checkpoint_keys.contains(peer.key));
}

std::set<std::string> Membership::revoked_names() const {
  const std::lock_guard lock(mutex_);
  return revocations_.names;
}

bool Membership::has_ended(const Peer& peer) const {
  const std::lock_guard lock(mutex_);
  return managers_time_ && peer.expires < managers_time_->wall + whole_seconds(BootClock::now() - managers_time_->boot);
}

std::string Membership::certificate() const {
  const std::lock_guard lock(mutex_);
  return certificate_;
}

std::optional<std::string> Membership::renewed_certificate() const {
  const std::lock_guard lock(mutex_);
  return renewed_ ? std::optional(certificate_) : std::nullopt;
}

void Membership::watch_link(int socket, const Peer& peer, std::atomic<bool>& cut) {
  const std::lock_guard lock(mutex_);
  links_[socket] = {peer, &cut};
  if (peer.has(Role::submit)) submit_hosts_.insert(peer.host);
  cut = revocations_.holds(peer);  // The news may have come during the handshake.
}

void Membership::forget_link(int socket) {
  const std::lock_guard lock(mutex_);
  links_.erase(socket);
}

}  // namespace gleaner::wire
