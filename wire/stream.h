// wire/stream.h: a non-blocking stream of bytes to a known peer, plain or encrypted. Links are built on these.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "base/fd.h"
#include "wire/identity.h"

namespace gleaner::wire {

class Stream {
 public:
  enum class Wait { none, readable, writable };
  struct Progress {
    std::size_t bytes = 0;
    Wait wait = Wait::none;  // What must happen before trying again.
  };

  virtual ~Stream() = default;
  virtual int fd() const = 0;
  // Call until it asks for no wait. After that the peer is known.
  virtual Result<Wait> handshake() = 0;
  virtual const Peer& peer() const = 0;
  // The end of the stream is the failure link_closed(), whose code is ECONNRESET.
  virtual Result<Progress> read(std::span<char> buffer) = 0;
  virtual Result<Progress> write(std::string_view bytes) = 0;
};

using StreamPtr = std::unique_ptr<Stream>;

Diagnostic link_closed();

// A Unix socket, whose peer the kernel names.
StreamPtr local_stream(Fd socket);

// TLS 1.3 between hosts of one pool. A client says which role the server must have, and may say which name.
StreamPtr host_server_stream(Fd socket, const Credentials& credentials);
StreamPtr host_client_stream(Fd socket, const Credentials& credentials, Role role, const std::string& host = {});

// TLS 1.3 between a starter and a shadow, with the claim's key as the only proof.
inline constexpr std::size_t kClaimKeyBytes = 32;
using ClaimKeyLookup = std::function<std::optional<std::string>(job::ClaimId)>;
StreamPtr claim_server_stream(Fd socket, ClaimKeyLookup find_key);
StreamPtr claim_client_stream(Fd socket, job::ClaimId claim, const std::string& key);

}  // namespace gleaner::wire
