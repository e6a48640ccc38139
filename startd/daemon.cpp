#include "startd/daemon.h"

#include "base/allocator.h"
#include "startd/server.h"

namespace gleaner::startd {
namespace {

Status serve(wire::Daemon& daemon) {
  const config::Config& config = daemon.config();
  TRY_ASSIGN(Settings settings, Settings::from(config, daemon.host()));
  TRY_ASSIGN(const wire::Address collector, daemon.collector_address());
  TRY_ASSIGN(const std::unique_ptr<Workstation> workstation, Workstation::open(config, daemon.credentials()));
  TRY_ASSIGN(const std::int64_t disk, free_kib(config.text("EXECUTE")));
  TRY_ASSIGN(const Layout layout, read_layout(config, disk, workstation->gpus()));
  Server server(daemon, *workstation, std::move(settings), layout, collector);
  TRY(server.start());
  daemon.loop().run();
  return {};
}

}  // namespace

int run(wire::Daemon& daemon) {
  keep_freed_buffers();
  const Status status = serve(daemon);
  return status ? 0 : wire::Daemon::refuse_to_run(status.error());
}

}  // namespace gleaner::startd
