#include "collector/daemon.h"

#include <unistd.h>

#include "base/account.h"
#include "base/log.h"
#include "base/version.h"
#include "collector/server.h"
#include "job/attributes.h"

namespace gleaner::collector {
namespace {

namespace attr = job::attr;

Result<Settings> read_settings(const config::Config& config) {
  Settings settings{.administrators = {0, ::geteuid()}};
  TRY_ASSIGN(settings.ad_lifetime, config.seconds("CLASSAD_LIFETIME"));
  TRY_ASSIGN(const Duration silence, config.seconds("COLLECTOR_LINK_TIMEOUT"));
  settings.patience = wire::Patience(silence);
  if (settings.patience.silence() != silence) {
    return config.problem("COLLECTOR_LINK_TIMEOUT", "it is not from 2 to 70", "give a number of seconds in that range");
  }
  for (const std::string& user : config.list("QUEUE_SUPER_USERS")) {
    const Result<Account> account = find_account(user.substr(0, user.find('@')));
    if (account) settings.administrators.insert(account->uid);
  }
  return settings;
}

classad::ClassAd own_ad(const std::string& host) {
  classad::ClassAd ad;
  ad.set(attr::kMachine, host);
  ad.set(attr::kCondorVersion, condor_version_line());
  ad.set(attr::kCondorPlatform, condor_platform_line());
  ad.set("DaemonStartTime", Now::read().wall);
  return ad;
}

}  // namespace

int run(wire::Daemon& daemon) {
  Server server(daemon.loop());
  const auto configure = [&]() -> Status {
    TRY_ASSIGN(Settings settings, read_settings(daemon.config()));
    server.configure(std::move(settings));
    return {};
  };
  Status started = configure();
  if (started) started = server.advertise_self(daemon.host(), own_ad(daemon.host()));
  if (!started) return wire::Daemon::refuse_to_run(started.error());
  daemon.on_reconfigure([&] {
    if (const Status configured = configure(); !configured) log::error("{}", render(configured.error()));
  });
  daemon.serve([&](wire::StreamPtr stream) { server.accept(std::move(stream), wire::Link::Pings::no); },
               [&](wire::RoutedSocket routed) {
                 server.accept(wire::host_server_stream(std::move(routed.socket), daemon.credentials()),
                               wire::Link::Pings::yes);
               });
  daemon.ready();
  daemon.loop().run();
  return 0;
}

}  // namespace gleaner::collector
