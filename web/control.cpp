#include "web/control.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/account.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/text.h"
#include "wire/blocking_link.h"
#include "wire/client.h"
#include "wire/sockets.h"

namespace gleaner::web {

Places Places::of_pool(const config::Config& config) {
  return {wire::socket_path(config, "web"), join_path(config.text("SPOOL"), "web")};
}

Places Places::of_user(const config::Config& config) {
  constexpr std::size_t kNameBytes = 6;
  // Submit hosts may share their users' homes.
  const std::string pool = to_hex(sha256(config.text("FULL_HOSTNAME") + config.text("RUN")).substr(0, kNameBytes));
  const std::string state = fmt::format("{}/web/{}", parent_of(config::personal_pool_dir()), pool);
  return {state + "/web.sock", state};
}

Control::Control(wire::Loop& loop, Fd listener, Tokens& tokens, std::string url, wire::Callback revoked)
    : loop_(loop),
      listener_(std::move(listener)),
      watch_(loop, listener_.get()),
      tokens_(tokens),
      url_(std::move(url)),
      revoked_(std::move(revoked)) {
  watch_.whenever_readable([this] { accept(); });
}

void Control::accept() {
  std::optional<Fd> socket = wire::accept_connection(listener_.get());
  if (!socket) return;
  wire::StreamPtr stream = wire::local_stream(std::move(*socket));
  if (!stream->handshake()) return;
  const uid_t uid = stream->peer().uid.value();
  if (static_cast<std::size_t>(std::ranges::count(callers_, uid, &Caller::uid)) >= kMaxControlLinksPerUser) return;
  const auto caller = callers_.emplace(callers_.end());
  caller->uid = uid;
  const auto answer = [this, caller](const wire::Frame& frame) {
    pb::ToWeb request;
    const Status parsed = frame.parse(request);
    const Result<pb::FromWeb> reply = parsed ? carry_out(caller->uid, request) : parsed.error();
    reply ? caller->link->send(*reply, frame.id) : caller->link->refuse(reply.error(), frame.id);
    callers_.erase(caller);
  };
  caller->link.emplace(
      loop_, std::move(stream),
      wire::Link::Handlers{.frame = answer, .closed = [this, caller](const Diagnostic&) { callers_.erase(caller); }});
}

Result<pb::FromWeb> Control::carry_out(uid_t caller, const pb::ToWeb& request) {
  TRY_ASSIGN(const Account user, request.user().empty() ? find_account(caller) : find_account(request.user()));
  if (caller != 0 && user.uid != caller) return Diagnostic{"only root may act for another user"};
  if (::geteuid() != 0 && ::geteuid() != user.uid) {
    return Diagnostic{"this web server is another user's own", "root can run one for everybody"};
  }
  const UnixTime now = Now::read().wall;
  pb::FromWeb reply;
  reply.set_url(url_);
  if (request.has_issue()) {
    if (!pb::WebToken::Kind_IsValid(request.issue().kind())) return Diagnostic{"that is no kind of token"};
    pb::WebToken wanted;
    wanted.set_kind(request.issue().kind());
    wanted.set_uid(user.uid);
    wanted.set_user(user.name);
    TRY_ASSIGN(const Tokens::Issued issued, tokens_.issue(wanted, request.issue().lifetime(), now));
    reply.set_secret(issued.secret);
    *reply.add_tokens() = issued.token;
    return reply;
  }
  const bool by_id = request.has_revoke() && request.revoke() != "all";
  const bool anyones = caller == 0 && request.user().empty() && (by_id || !request.has_revoke());
  const auto chosen = [&](const pb::WebToken& token) {
    return (anyones || token.uid() == user.uid) && (!by_id || id_of(token) == request.revoke());
  };
  TRY_ASSIGN(const auto found, request.has_revoke() ? tokens_.revoke(chosen, now) : tokens_.list(chosen, now));
  if (by_id && found.empty()) {
    return Diagnostic{"you have no token with that id", "`gleaner web tokens` lists the ids"};
  }
  if (request.has_revoke()) revoked_();
  reply.mutable_tokens()->Add(found.begin(), found.end());
  return reply;
}

Result<std::optional<pb::FromWeb>> ask_server(const config::Config& config, const pb::ToWeb& request) {
  for (const Places& places : {Places::of_user(config), Places::of_pool(config)}) {
    const auto link = wire::BlockingLink::to_local(places.socket, "web server", 60s);
    if (!link) continue;
    pb::FromWeb reply;
    TRY((*link)->call(request, reply));
    return reply;
  }
  return std::nullopt;
}

}  // namespace gleaner::web
