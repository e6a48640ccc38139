// collector/roster.h: who belongs to the pool, who may join it, and who has been put out.
// A host is its key: the name and roles are the roster's to give. No I/O, clock or cryptography here.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "wire/enrol.pb.h"
#include "wire/identity.h"

namespace gleaner::collector {

inline constexpr std::size_t kMaxHosts = 50'000;
inline constexpr std::size_t kMaxTokens = 1000;
inline constexpr std::size_t kMaxHostName = 200;
inline constexpr std::int64_t kMaxTokenSeconds = std::int64_t{366} * 86400;
inline constexpr std::int64_t kMaxTemporarySeconds = std::int64_t{2} * 86400;  // A temporary host's certificate.

Status check_host_name(std::string_view name);
// A host as a listing shows it.
pb::HostRecord record_of(const wire::Peer& host, const std::string& address, UnixTime now);

class Roster {
 public:
  explicit Roster(const pb::Roster& stored = {});
  pb::Roster stored() const;
  const pb::Revocations& revocations() const { return revocations_; }
  bool is_revoked_name(const std::string& name) const;
  void set_certificate_seconds(std::int64_t seconds) { certificate_seconds_ = seconds; }

  // `digest` is that of the token's secret.
  Result<pb::TokenRecord> add_token(const std::string& digest, const std::vector<wire::Role>& roles,
                                    std::int64_t seconds, UnixTime now);
  struct Request {
    std::string key, digest, name, address;
  };
  // What to certify. A member that asks again keeps its name, and gains the token's roles.
  Result<wire::Peer> join(const Request& request, UnixTime now);

  // A host with a certificate of this pool is connected. One that was certified by other means is taken in.
  void saw(const wire::Peer& host, const std::string& address, UnixTime now);
  // What to certify anew, if its certificate is half used or has the wrong roles.
  std::optional<wire::Peer> renewal(const wire::Peer& host, UnixTime now);

  // Also withdraws the token that the host joined with, or it could join again, and gives that if it was still good.
  // `connected` are the hosts of that name that have links, which is all that is known of a temporary one.
  Result<std::optional<pb::TokenRecord>> revoke(const pb::ToRegistrar::Revoke& request,
                                                const std::vector<wire::Peer>& connected, UnixTime now);
  // Temporary hosts go with their token. Others stay.
  Status revoke_token(std::uint64_t number, UnixTime now);
  // Drops tokens that have run out, and revocations that no certificate is left for.
  void prune(UnixTime now);

 private:
  wire::Peer certified(wire::Peer host, UnixTime now) const;
  const pb::Revocation* revocation_of(const std::string& key, bool checkpoint_only) const;
  void free_name(const std::string& name);
  std::optional<pb::TokenRecord> withdraw(std::uint64_t token);

  std::map<std::string, pb::HostRecord> hosts_;
  std::map<std::uint64_t, pb::TokenRecord> tokens_;
  pb::Revocations revocations_;
  std::uint64_t last_token_ = 0;
  std::int64_t certificate_seconds_ = 0;
};

}  // namespace gleaner::collector
