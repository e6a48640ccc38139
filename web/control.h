// web/control.h: the server's Unix socket, on which users get and revoke their tokens. The kernel says who is calling.
#pragma once

#include <list>
#include <optional>

#include "config/config.h"
#include "web/tokens.h"
#include "wire/link.h"

namespace gleaner::web {

// Where one server keeps its socket, lock and tokens.
struct Places {
  std::string socket, state;

  // Of the server that root or a personal pool's owner runs.
  static Places of_pool(const config::Config& config);
  // Of one that any other user runs for themselves.
  static Places of_user(const config::Config& config);
};

inline constexpr std::size_t kMaxControlLinksPerUser = 16;

class Control {
 public:
  Control(wire::Loop& loop, Fd listener, Tokens& tokens, std::string url, wire::Callback revoked);
  Result<pb::FromWeb> carry_out(uid_t caller, const pb::ToWeb& request);
  const std::string& url() const { return url_; }

 private:
  struct Caller {
    uid_t uid = 0;
    std::optional<wire::Link> link;
  };
  void accept();

  wire::Loop& loop_;
  Fd listener_;
  wire::Watch watch_;
  Tokens& tokens_;
  std::string url_;
  wire::Callback revoked_;
  std::list<Caller> callers_;
};

// Asks the caller's own server, or else the pool's. Nothing if neither runs.
Result<std::optional<pb::FromWeb>> ask_server(const config::Config& config, const pb::ToWeb& request);

}  // namespace gleaner::web
