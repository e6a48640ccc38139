#include "schedd/daemon.h"

#include <sys/file.h>

#include "base/files.h"
#include "schedd/server.h"

namespace gleaner::schedd {
namespace {

// Two schedds on one queue would run each job twice.
Result<Fd> lock_folder(const std::string& dir) {
  TRY_ASSIGN(Fd lock, open_file(dir, O_RDONLY | O_DIRECTORY));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return Diagnostic{"another schedd is using this queue", "stop it, or give this one its own SPOOL", dir};
  }
  return lock;
}

Status serve(wire::Daemon& daemon) {
  TRY_ASSIGN(Settings settings, Settings::from(daemon.config(), daemon.host()));
  TRY_ASSIGN(const wire::Address collector, daemon.collector_address());
  const std::string dir = daemon.config().text("SPOOL") + "/queue";
  TRY(make_dirs(daemon.config().text("SPOOL")));
  TRY(make_dirs(dir, 0700));  // It holds claims' keys.
  TRY_ASSIGN(const Fd lock, lock_folder(dir));
  TRY_ASSIGN(Store writer, Store::open(dir + "/queue.db"));
  TRY_ASSIGN(Store reader, Store::open(dir + "/queue.db"));
  Server server(daemon, std::move(settings), collector, std::move(writer), std::move(reader));
  TRY(server.start());
  daemon.loop().run();
  return {};
}

}  // namespace

int run(wire::Daemon& daemon) {
  const Status status = serve(daemon);
  return status ? 0 : wire::Daemon::refuse_to_run(status.error());
}

}  // namespace gleaner::schedd
