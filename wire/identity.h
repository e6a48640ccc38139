// wire/identity.h: who is at the other end of a link, and the certificates that prove it.
// A pool has one authority. Each host holds an Ed25519 key and a certificate with its name and roles.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "job/ids.h"

namespace gleaner::wire {

enum class Role : std::uint8_t {
  manager,
  submit,
  workstation,
  checkpoint,  // Its signature on a checkpoint is trusted by those that restore it.
  temporary,  // A glidein: the manager keeps no record of it, and does not take it back once its certificate has ended.
};
// Roles as the words in a certificate, and back. Words from a later version are passed over.
std::vector<std::string> role_names(const std::vector<Role>& roles);
std::vector<Role> roles_named(const std::vector<std::string>& names);

struct Peer {
  std::optional<uid_t> uid;  // On a Unix socket: from the kernel.
  std::string host;          // With a certificate.
  std::vector<Role> roles;
  std::optional<job::ClaimId> claim;  // With a claim's key.
  std::string key;                    // With a certificate: the public key, which outlasts it.
  std::int64_t expires = 0;           // The certificate's end, by the manager's wall clock.
  std::uint64_t token = 0;            // The number of the token that a temporary host joined with.

  bool has(Role role) const;
};

// Makes a new authority in `dir` unless there is one.
Status create_authority(const std::string& dir);
// Writes a host's key, certificate and the authority's certificate into `host_dir`, replacing any that are there.
Status issue_credentials(const std::string& authority_dir, const std::string& host, const std::vector<Role>& roles,
                         const std::string& host_dir);

struct Signature {
  std::string certificate;  // The signer's, in DER.
  std::string bytes;
};

class Membership;

// A host's credentials. Cheap to copy, and safe to share between threads.
class Credentials {
 public:
  static Result<Credentials> load(const std::string& host_dir);

  const Peer& self() const;  // As it was when they were loaded.
  Membership& membership() const;
  // `purpose` keeps a signature made for one use from passing for another.
  Result<Signature> sign(std::string_view purpose, std::string_view data) const;
  // Who signed, if that is a host of this pool with `role`, and has not been revoked.
  Result<Peer> verify(std::string_view purpose, std::string_view data, const Signature& signature, Role role) const;

  struct Keys;
  const Keys& keys() const { return *keys_; }

 private:
  explicit Credentials(std::shared_ptr<const Keys> keys) : keys_(std::move(keys)) {}
  std::shared_ptr<const Keys> keys_;
};

}  // namespace gleaner::wire
