// Starts the web server as the command line describes it.
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "tools/web_server/command.h"
#include "web/control.h"
#include "web/server.h"
#include "wire/client.h"
#include "wire/sockets.h"

namespace gleaner::tools::web_server {
namespace {

constexpr std::uint16_t kUsualWebPort = 8618;
constexpr std::int64_t kUsualPatienceSeconds = 30;
constexpr std::int64_t kMaxPatienceSeconds = 3600;

Result<web::Settings> server_settings(const Arguments& arguments) {
  web::Settings settings{.site = {.has_tls = arguments.has("certificate")}, .make_stream = wire::local_stream};
  if (settings.site.has_tls != arguments.has("key")) return Diagnostic{"TLS takes both -certificate and -key"};
  if (settings.site.has_tls) {
    TRY_ASSIGN(settings.make_stream,
               wire::public_server_streams(*arguments.value("certificate"), *arguments.value("key")));
  }
  if (const auto pages = arguments.value("pages"); pages && !path_exists(*pages)) {
    return Diagnostic{"there is no folder " + printable(*pages)};
  }
  settings.site.pages = arguments.value("pages").value_or(program_dir() + "/../dashboard");
  if (const auto url = arguments.value("url")) {
    const std::vector<std::string> parts = split(*url, "/");
    if (parts.size() != 2 || (parts[0] != "http:" && parts[0] != "https:") || !wire::parse_address(parts[1])) {
      return Diagnostic{"-url can't be " + printable(*url), "write it with no path, as in https://pool.example.org"};
    }
    settings.site.url = parts[0] + "//" + parts[1];
  }
  TRY_ASSIGN(const auto patience, arguments.number("patience", 1));
  if (patience > kMaxPatienceSeconds) return Diagnostic{fmt::format("-patience is at most {}", kMaxPatienceSeconds)};
  settings.patience = std::chrono::seconds(patience.value_or(kUsualPatienceSeconds));
  return settings;
}

// Gives the site its URL, if it has none.
Result<Fd> open_port(const config::Config& config, const Arguments& arguments, web::Site& site) {
  TRY_ASSIGN(const auto port, arguments.number("port"));
  if (port > UINT16_MAX) return Diagnostic{fmt::format("-port is at most {}", UINT16_MAX)};
  wire::Address address{arguments.value("listen").value_or(site.has_tls ? "" : "127.0.0.1"),
                        static_cast<std::uint16_t>(port.value_or(kUsualWebPort))};
  if (!site.has_tls && !web::is_loopback(address.host)) {
    return Diagnostic{"without TLS the server listens only on loopback, since tokens would cross the network in clear",
                      "give -certificate and -key, or forward the port with ssh -L"};
  }
  Result<Fd> listener = wire::listen_tcp(address);
  if (!listener && listener.error().code == EADDRINUSE && !port && site.url.empty()) {
    warn({fmt::format("another program has port {}, so this server takes another", kUsualWebPort),
          "send tokens only to the address in the link: that program may be another user's"});
    listener = wire::listen_tcp({address.host, 0});
  }
  TRY(listener);
  TRY_ASSIGN(address.port, wire::port_of(listener->get()));
  if (address.host.empty() || address.host == "0.0.0.0" || address.host == "::") {
    address.host = config.text("FULL_HOSTNAME");
  }
  if (site.url.empty()) site.url = (site.has_tls ? "https://" : "http://") + address.text();
  return listener;
}

Result<Fd> lock_state(const web::Places& places) {
  TRY(make_dirs(places.state, 0700));
  TRY_ASSIGN(Fd lock, open_file(places.state + "/lock", O_RDWR | O_CREAT, 0600));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  return Diagnostic{"your web server for this pool is running already", "`gleaner web link` prints a link to it"};
}

Result<web::Tokens> stored_tokens(const web::Places& places) {
  const std::string path = places.state + "/tokens";
  TRY_ASSIGN(const std::string saved, path_exists(path) ? read_file(path) : std::string());
  Result<web::Tokens> tokens =
      web::Tokens::restore(saved, [path](const std::string& bytes) { return replace_file_durably(path, bytes, 0600); });
  return tokens ? std::move(tokens) : Diagnostic{tokens.error().cause, tokens.error().remedy, path};
}

// Others can read the journal, and would be signed in by a link in it.
bool prints_to_journal() {
  const char* journal = std::getenv("JOURNAL_STREAM");
  struct stat out{};
  return journal != nullptr && ::fstat(STDOUT_FILENO, &out) == 0 &&
         fmt::format("{}:{}", out.st_dev, out.st_ino) == journal;
}

Status announce(web::Control& control, const pb::ToWeb& link_request) {
  if (prints_to_journal()) {
    print("Serving at {}; `gleaner web link` prints a sign-in link.\n", control.url());
  } else {
    TRY_ASSIGN(const pb::FromWeb link, control.carry_out(::geteuid(), link_request));
    print("Sign in as {} at {}\n", link.tokens(0).user(), sign_in_link(link));
    print("The link works once; `gleaner web link` prints another. Ctrl-C stops the server.\n");
  }
  flush_out();
  return {};
}

}  // namespace

Status serve(const config::Config& config, const Arguments& arguments, const pb::ToWeb& link_request) {
  TRY_ASSIGN(web::Settings settings, server_settings(arguments));
  TRY(wire::ScheddClient::connect(config));
  const bool owns_pool = ::access(config.text("RUN").c_str(), W_OK) == 0;
  const web::Places places = owns_pool ? web::Places::of_pool(config) : web::Places::of_user(config);
  TRY_ASSIGN(const Fd lock, lock_state(places));
  TRY_ASSIGN(web::Tokens tokens, stored_tokens(places));
  TRY_ASSIGN(Fd listener, open_port(config, arguments, settings.site));
  TRY_ASSIGN(Fd control_listener, wire::listen_local(places.socket));
  log::configure("web", log::Level::info);

  wire::Loop loop;
  for (const int number : {SIGINT, SIGTERM}) loop.on_signal(number, [&] { loop.stop(); });
  Status outcome;
  std::optional<web::Server> server;
  web::Control control(loop, std::move(control_listener), tokens, settings.site.url, [&] { server->tokens_revoked(); });
  server.emplace(loop, config, std::move(settings), std::move(listener), tokens, [&] {
    outcome = announce(control, link_request);
    if (!outcome) loop.stop();
  });
  loop.run();
  ::unlink(places.socket.c_str());
  return outcome;
}

}  // namespace gleaner::tools::web_server
