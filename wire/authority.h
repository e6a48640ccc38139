// wire/authority.h: the two sides of getting a certificate. wire/enrol.proto has what they say to each other.
#pragma once

#include <memory>
#include <string>

#include "wire/stream.h"

namespace gleaner::wire {

struct Identity;

// The pool's authority, with its key.
class Authority {
 public:
  static Result<Authority> load(const std::string& dir);  // ENOENT if there is none.

  std::string certificate() const;
  std::string fingerprint() const;
  // A certificate with the name, roles, key, end and token of `host`.
  Result<std::string> certify(const Peer& host) const;

 private:
  explicit Authority(std::shared_ptr<const Identity> identity) : identity_(std::move(identity)) {}
  std::shared_ptr<const Identity> identity_;
};

// Of the authority that issued these.
std::string pool_fingerprint(const Credentials& credentials);

// A host that is asking to join. Its key is on its disk from the start, and goes nowhere else.
class Newcomer {
 public:
  // With the key of an unfinished join, or else of the host's credentials, or else a new one.
  static Result<Newcomer> open(const std::string& host_dir);
  static Result<Newcomer> with_new_key(const std::string& host_dir);

  // Its handshake fails, with EKEYREJECTED, unless the peer is the manager of the pool with this fingerprint.
  StreamPtr stream(Fd socket, const std::string& fingerprint) const;
  // Stores the host's credentials.
  Result<Credentials> settle(std::string_view certificate, std::string_view authority,
                             const std::string& fingerprint) const;

 private:
  Newcomer(std::string dir, Identity identity);
  std::string dir_;
  std::shared_ptr<const Identity> identity_;
};

// All that a newcomer may send, with its handshake.
inline constexpr std::size_t kMaxJoinBytes = 8192;
// The manager's end of a newcomer's stream. Its peer has a key, and no name or role.
StreamPtr welcome_stream(Fd socket, const Credentials& credentials);

}  // namespace gleaner::wire
