#include "collector/daemon.h"

#include <unistd.h>

#include "base/log.h"
#include "base/version.h"
#include "collector/registrar.h"
#include "collector/server.h"
#include "job/attributes.h"
#include "wire/privileges.h"

namespace gleaner::collector {
namespace {

namespace attr = job::attr;

Result<Settings> read_settings(const config::Config& config, uid_t starter) {
  Settings settings{.administrators = wire::administrators(config, starter)};
  TRY_ASSIGN(settings.ad_lifetime, config.seconds("CLASSAD_LIFETIME"));
  TRY_ASSIGN(const Duration silence, config.seconds("COLLECTOR_LINK_TIMEOUT"));
  settings.patience = wire::Patience(silence);
  if (settings.patience.silence() != silence) {
    return config.problem("COLLECTOR_LINK_TIMEOUT", "it is not from 2 to 70", "give a number of seconds in that range");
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

Result<std::optional<wire::Authority>> find_authority(const wire::Daemon& daemon) {
  const std::string dir = daemon.config().text("AUTHORITY_DIR");
  Result<wire::Authority> authority = wire::Authority::load(dir);
  if (!authority && authority.error().code == ENOENT) return std::optional<wire::Authority>();
  TRY(authority);
  if (authority->fingerprint() != wire::pool_fingerprint(daemon.credentials())) {
    return Diagnostic{"this authority is not that of this host's certificate", "restore both from one backup", dir};
  }
  return std::optional(std::move(*authority));
}

Status serve(wire::Daemon& daemon) {
  const uid_t starter = ::geteuid();
  TRY_ASSIGN(std::optional<wire::Authority> authority, find_authority(daemon));
  TRY_ASSIGN(RosterFile file, RosterFile::open(daemon.config()));
  TRY(daemon.give_up_root(file.folder()));
  Registrar registrar(daemon, std::move(file), std::move(authority));
  TRY(registrar.start());
  Server server(daemon.loop(), &registrar);
  const auto configure = [&]() -> Status {
    TRY_ASSIGN(Settings settings, read_settings(daemon.config(), starter));
    server.configure(std::move(settings));
    return registrar.configure();
  };
  TRY(configure());
  TRY(server.advertise_self(daemon.host(), own_ad(daemon.host())));
  daemon.on_reconfigure([&] {
    if (const Status configured = configure(); !configured) log::error("{}", render(configured.error()));
  });
  daemon.serve([&](wire::StreamPtr stream) { server.accept(std::move(stream), wire::Link::Pings::no); },
               [&](wire::RoutedSocket routed) {
                 if (routed.route.service == wire::Service::enrolment)
                   return registrar.welcome(std::move(routed.socket));
                 server.accept(wire::host_server_stream(std::move(routed.socket), daemon.credentials()),
                               wire::Link::Pings::yes);
               });
  daemon.ready();
  daemon.loop().run();
  registrar.save();
  return {};
}

}  // namespace

int run(wire::Daemon& daemon) {
  const Status status = serve(daemon);
  return status ? 0 : wire::Daemon::refuse_to_run(status.error());
}

}  // namespace gleaner::collector
