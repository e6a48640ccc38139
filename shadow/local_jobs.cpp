#include "shadow/local_jobs.h"

#include <csignal>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "shadow/keeper.h"
#include "wire/convert.h"
#include "wire/link.h"
#include "wire/sockets.h"

namespace gleaner::shadow {

struct LocalJobs::Keeper {
  Keeper(wire::Loop& loop, Child child) : process(std::move(child)), exit(loop, process.pidfd()) {}

  Child process;
  wire::Watch exit;
  std::optional<wire::Link> link;
  bool ended = false;
};

LocalJobs::LocalJobs(wire::Loop& loop, Reporter reporter) : loop_(loop), reporter_(std::move(reporter)) {}

LocalJobs::~LocalJobs() { stop_all(); }

void LocalJobs::start(const pb::RunLocal& run) {
  const job::RunId id = wire::from_wire(run.run());
  if (keepers_.contains(id)) return;
  if (const Status spawned = spawn_keeper(id, run); !spawned) report_failure(id, one_line(spawned.error()));
}

Status LocalJobs::spawn_keeper(const job::RunId& run, const pb::RunLocal& message) {
  TRY_ASSIGN(auto sockets, wire::local_stream_pair());
  TRY_ASSIGN(const std::string command_line, read_file("/proc/self/cmdline"));
  Command command{.argv = split(command_line, std::string_view("\0", 1)),
                  .program = "/proc/self/exe",
                  .environment = current_environment(),
                  .fds = {{2, 2}, {kScheddFd, sockets.second.get()}},
                  .new_session = true};
  command.argv.at(0) = kKeeperName;
  command.environment->push_back(std::string(kKeeperVariable) + "=1");
  TRY_ASSIGN(Child child, spawn(command));

  Keeper* keeper = (keepers_[run] = std::make_unique<Keeper>(loop_, std::move(child))).get();
  const auto on_frame = [this, run](const wire::Frame& frame) {
    pb::LocalReport report;
    if (frame.parse(report)) hear(run, report);
  };
  const auto on_closed = [this, run, keeper](const Diagnostic&) {
    keeper->exit.when_readable([this, run] { reap(run); });
  };
  keeper->link.emplace(loop_, wire::local_stream(std::move(sockets.first)), wire::Link::Handlers{on_frame, on_closed});
  pb::ToShadow request;
  *request.mutable_run_local() = message;
  keeper->link->send(request);
  return {};
}

void LocalJobs::order(const pb::OrderLocal& order) {
  const auto found = keepers_.find(wire::from_wire(order.run()));
  if (found == keepers_.end() || !found->second->link) return;
  pb::ToShadow request;
  *request.mutable_order_local() = order;
  found->second->link->send(request);
}

void LocalJobs::hear(const job::RunId& run, const pb::LocalReport& report) {
  Keeper& keeper = *keepers_.at(run);
  if (report.report().has_end()) {
    keeper.ended = true;
    keeper.link.reset();
    keeper.exit.when_readable([this, run] { reap(run); });
  }
  reporter_(report);
}

void LocalJobs::reap(const job::RunId& run) {
  const std::unique_ptr<Keeper> keeper = std::move(keepers_.extract(run).mapped());
  const Exit exit = keeper->process.wait();
  if (!keeper->ended) report_failure(run, "the process that watched over the job " + exit.describe());
}

void LocalJobs::report_failure(const job::RunId& run, const std::string& reason) {
  pb::LocalReport report;
  wire::to_wire(run, report.mutable_run());
  report.mutable_report()->mutable_end()->set_kind(pb::RunEnd::FAILED);
  report.mutable_report()->mutable_end()->set_reason(reason);
  reporter_(report);
}

void LocalJobs::stop_all() {
  for (auto& [run, keeper] : keepers_) keeper->link.reset();
  const Time deadline = BootClock::now() + 5s;
  for (auto& [run, keeper] : keepers_) keeper->process.wait_for(deadline - BootClock::now());
  keepers_.clear();
}

}  // namespace gleaner::shadow
