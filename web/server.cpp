#include "web/server.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/version.h"
#include "web/openapi.h"
#include "wire/sockets.h"

namespace gleaner::web {
namespace {

std::string secret_of(const Request& request) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string header = request.header("authorization");
  return istarts_with(header, kScheme) ? std::string(trim(std::string_view(header).substr(kScheme.size()))) : "";
}

Response server_description() {
  Json routes = Json::array();
  for (const Route& route : all_routes()) routes.push_back(fmt::format("{} {}", route.method, route.path));
  return json_response({{"version", version()}, {"routes", std::move(routes)}});
}

// The name must still be the same user's: accounts are deleted, and their names and numbers given out again.
Result<Account> account_of(const pb::WebToken& token) {
  Result<Account> account = find_account(token.user());
  if (account && account->uid == token.uid()) return account;
  if (!account && account.error().code != 0) return account;  // A directory server's outage must sign nobody out.
  return refusal(Refusal::unknown_caller, {"the token's user is no longer on this machine"});
}

Response refusal_response(const Request& request, const Diagnostic& problem) {
  Response response = problem_response(problem);
  if (response.status == static_cast<int>(Refusal::wrong_method))
    response.allowed_methods = methods_for(request.target);
  return response;
}

}  // namespace

Server::Server(wire::Loop& loop, const config::Config& config, Settings settings, Fd listener, Tokens& tokens,
               wire::Callback started)
    : loop_(loop),
      settings_(std::move(settings)),
      listener_(std::move(listener)),
      watch_(loop, listener_.get()),
      tokens_(tokens),
      pool_(loop, config, std::move(started)),
      errands_(loop) {
  watch_.whenever_readable([this] { accept(); });
}

void Server::accept() {
  std::optional<Fd> socket = wire::accept_connection(listener_.get());
  if (!socket) return;
  if (clients_.size() >= kMaxConnections) {
    const auto stranger = std::ranges::find(clients_, std::optional<uid_t>(), &Client::user);
    if (stranger == clients_.end()) return;
    clients_.erase(stranger);
  }
  const auto client = clients_.emplace(clients_.end());
  const auto serve_or_refuse = [this, client](const Request& request) {
    if (const Status served = serve(*client, request); !served) {
      client->connection->respond(refusal_response(request, served.error()));
    }
  };
  client->connection.emplace(
      loop_, settings_.make_stream(std::move(*socket)), settings_.patience,
      Connection::Handlers{.admit = [this, client](const Request& request) { return admit(*client, request); },
                           .serve = serve_or_refuse,
                           .refusal = refusal_response,
                           .closed = [this, client] { clients_.erase(client); }});
}

Result<pb::WebToken> Server::token_of(const Request& request) const {
  const std::string secret = secret_of(request);
  const pb::WebToken* token = tokens_.find(secret, Now::read().wall);
  if (token != nullptr && token->kind() != pb::WebToken::LINK) return *token;
  return refusal(Refusal::unknown_caller,
                 {secret.empty() ? "the request has no token" : "the token is unknown, has expired or was revoked",
                  "`gleaner web token` prints one, to send as Authorization: Bearer TOKEN"});
}

Result<std::size_t> Server::admit(Client& client, const Request& request) {
  client.user.reset();
  client.uploads = false;
  TRY(settings_.site.check_sender(request));
  TRY_ASSIGN(client.call, parse_call(request.method, request.target));
  const Route* route = client.call.route;
  if (route == nullptr) return std::size_t{0};
  if (route->served == Served::to_anyone) return route->body_limit;

  TRY_ASSIGN(const pb::WebToken token, token_of(request));
  if (token.kind() == pb::WebToken::METRICS && route->operation != Operation::get_metrics) {
    return refusal(Refusal::forbidden, {"this token is good for /metrics alone"});
  }
  std::size_t connections = 0, uploads = 0;
  for (const Client& other : clients_) {
    if (other.user != token.uid()) continue;
    ++connections;
    if (other.uploads) ++uploads;
  }
  if (connections >= kMaxConnectionsPerUser) {
    return refusal(Refusal::too_many, {fmt::format("{} has {} connections open", token.user(), connections)});
  }
  const bool is_upload = route->operation == Operation::submit;
  if (is_upload && uploads >= kMaxUploadsPerUser) {
    return refusal(Refusal::too_many, {fmt::format("{} is sending {} submissions already", token.user(), uploads)});
  }
  client.user = token.uid();
  client.uploads = is_upload;
  return route->body_limit;
}

Status Server::serve(Client& client, const Request& request) {
  client.uploads = false;
  const Call& call = client.call;
  Connection& connection = *client.connection;
  if (!request.body.empty() && !istarts_with(request.header("content-type"), kJsonType)) {
    return refusal(Refusal::not_json, {"the body must be JSON", "send Content-Type: application/json"});
  }
  pb::WebToken token;
  if (client.user) {
    TRY_ASSIGN(token, token_of(request));  // It may have been revoked while the body came.
    TRY_ASSIGN(const Account user, account_of(token));
    if (call.route->served == Served::by_errand) return errands_.start(user, request, connection);
    if (call.route->operation == Operation::watch) {
      return pool_.watch(call, connection,
                         [this, secret = secret_of(request)] { return tokens_.find(secret, Now::read().wall); });
    }
  }
  TRY_ASSIGN(const Response response, call.route ? answer(call, request, token) : settings_.site.page(call.path));
  connection.respond(response);
  return {};
}

Result<Response> Server::answer(const Call& call, const Request& request, const pb::WebToken& token) {
  switch (call.route->operation) {
    case Operation::describe_server:
      return server_description();
    case Operation::get_openapi:
      return Response{.type = "application/yaml", .body = std::string(openapi_text())};
    case Operation::sign_in:
      return sign_in(request);
    case Operation::get_session:
      return json_response({{"user", token.user()}, {"expires", token.expires()}, {"host", pool_.submit_host()}});
    case Operation::sign_out:
      TRY(revoke(token));
      return Response{.status = 204};
    case Operation::list_jobs:
      return pool_.jobs(call);
    case Operation::list_machines:
      return pool_.machines();
    case Operation::get_activity:
      return pool_.activity(call);
    default:
      assert(call.route->operation == Operation::get_metrics);
      return pool_.metrics();
  }
}

Result<Response> Server::sign_in(const Request& request) {
  TRY_ASSIGN(const Json body, parse_object(request.body, {"code"}));
  TRY_ASSIGN(const auto code, string_in(body, "code"));
  const UnixTime now = Now::read().wall;
  const pb::WebToken* link = tokens_.find(code.value_or(""), now);
  if (link == nullptr || link->kind() != pb::WebToken::LINK) {
    return refusal(Refusal::unknown_caller,
                   {"the sign-in link has been used or has expired", "`gleaner web link` prints a new one"});
  }
  pb::WebToken wanted = *link;
  TRY(revoke(wanted));
  wanted.set_kind(pb::WebToken::BROWSER);
  TRY_ASSIGN(const Tokens::Issued issued, tokens_.issue(wanted, 0, now));
  return json_response({{"token", issued.secret}, {"user", wanted.user()}, {"expires", issued.token.expires()}}, 201);
}

Status Server::revoke(const pb::WebToken& token) {
  TRY(tokens_.revoke([&](const pb::WebToken& other) { return other.digest() == token.digest(); }, Now::read().wall));
  tokens_revoked();
  return {};
}

}  // namespace gleaner::web
