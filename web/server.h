// web/server.h: the shell that takes connections, learns whose each request is, and hands it to what answers it.
#pragma once

#include <list>

#include "web/errands.h"
#include "web/live_pool.h"
#include "web/site.h"
#include "web/tokens.h"
#include "wire/public_tls.h"

namespace gleaner::web {

// Past this, a new one takes the place of the oldest that has shown no token, so strangers can't keep users out.
inline constexpr std::size_t kMaxConnections = 512;
inline constexpr std::size_t kMaxConnectionsPerUser = 64;
inline constexpr std::size_t kMaxUploadsPerUser = 4;  // Submissions whose bodies are still coming.

struct Settings {
  Site site;
  wire::StreamMaker make_stream;
  Duration patience{};
};

class Server {
 public:
  Server(wire::Loop& loop, const config::Config& config, Settings settings, Fd listener, Tokens& tokens,
         wire::Callback started);
  void tokens_revoked() { pool_.end_disallowed_watches(); }

 private:
  struct Client {
    std::optional<uid_t> user;  // Of the latest token that it showed.
    bool uploads = false;
    Call call;
    std::optional<Connection> connection;
  };

  void accept();
  Result<pb::WebToken> token_of(const Request& request) const;
  Result<std::size_t> admit(Client& client, const Request& request);
  Status serve(Client& client, const Request& request);
  Result<Response> answer(const Call& call, const Request& request, const pb::WebToken& token);
  Result<Response> sign_in(const Request& request);
  Status revoke(const pb::WebToken& token);

  wire::Loop& loop_;
  Settings settings_;
  Fd listener_;
  wire::Watch watch_;
  Tokens& tokens_;
  LivePool pool_;
  Errands errands_;
  std::list<Client> clients_;  // Oldest first.
};

}  // namespace gleaner::web
