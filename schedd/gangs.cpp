#include "schedd/gangs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "classad/codec.h"
#include "job/events.h"
#include "job/parallel.h"
#include "schedd/accounting.h"
#include "schedd/run_record.h"
#include "wire/convert.h"

namespace gleaner::schedd {
namespace {

// The whole run is stored at each change, so what a workstation adds to it is kept small.
constexpr std::size_t kMaxNodeAddressBytes = 64;
constexpr std::size_t kMaxNodeOutputListBytes = std::size_t{64} << 10;

constexpr const char* kResourcesOfNode[] = {"Cpus", "Disk", "GPUs", "Memory"};

classad::Name provision_of(const std::string& resource) { return resource + "Provisioned"; }

bool ran_to_its_end(const pb::RunEnd& end) {
  return end.kind() == pb::RunEnd::EXITED || (end.kind() == pb::RunEnd::HELD && end.exited());
}

bool is_ready(const pb::StoredNode& node) { return !node.address().empty(); }

bool all_have_started(const pb::StoredRun& run) {
  return std::ranges::all_of(run.nodes(), [](const pb::StoredNode& node) { return node.executing_since() != 0; });
}

bool ends_with_first_node(const classad::ClassAd& job) {
  return job.get_bool(attr::kRunOnFirstNode) == true ||
         !iequals(job.get_string(attr::kParallelShutdownPolicy).value_or(""), "WAIT_FOR_ALL");
}

std::string of_node(const pb::StoredRun& run, int node, const std::string& text) {
  return fmt::format("Node {} on {}{}{}", node, run.nodes(node).host(), text.empty() ? "" : ": ", text);
}

// A standard stream that all nodes would write to one file is node 0's alone.
void drop_shared_streams(const classad::ClassAd& job, classad::ClassAd& overlay) {
  const std::string folder = job.get_string(attr::kIwd).value_or("/");
  for (const auto& [path, transferred] :
       {std::pair{attr::kOut, attr::kTransferOut}, {attr::kErr, attr::kTransferErr}}) {
    if (job::differs_by_node(join_path(folder, job.get_string(path).value_or("")))) continue;
    overlay.set(path, "/dev/null");
    overlay.set(transferred, false);
  }
}

// Memory and disk are the largest node's, since requests are for each node.
pb::Usage total_usage(const pb::StoredRun& run) {
  pb::Usage total;
  for (const pb::StoredNode& node : run.nodes()) {
    const pb::Usage& own = node.usage();
    total.set_user_cpu_seconds(total.user_cpu_seconds() + own.user_cpu_seconds());
    total.set_system_cpu_seconds(total.system_cpu_seconds() + own.system_cpu_seconds());
    total.set_bytes_sent(total.bytes_sent() + own.bytes_sent());
    total.set_bytes_received(total.bytes_received() + own.bytes_received());
    total.set_peak_memory_kib(std::max(total.peak_memory_kib(), own.peak_memory_kib()));
    total.set_disk_kib(std::max(total.disk_kib(), own.disk_kib()));
  }
  return total;
}

void log_end_of_node(Queue& queue, Job& job, int number, UnixTime now) {
  const pb::StoredNode& node = job.run->nodes(number);
  if (job.run->abandoned() || job.run->broken_by() != 0) return;
  queue.log(job, [&] {
    pb::StoredRun alone;
    *alone.mutable_usage() = node.usage();
    return job::node_terminated_event(job.id, number, now, node.end().by_signal(), node.end().exit_code(),
                                      usage_of(alone, now));
  });
}

pb::Crew crew_of(const pb::StoredRun& run) {
  pb::Crew crew;
  crew.set_key(run.nodes_key());
  for (const pb::StoredNode& node : run.nodes()) {
    pb::Crew::Node& member = *crew.add_nodes();
    member.set_host(node.host());
    member.set_address(node.address());
    member.set_cpus(node.cpus());
  }
  return crew;
}

}  // namespace

bool Gangs::begin(Job& job, std::span<const Placement> placements, const std::string& key) {
  google::protobuf::RepeatedPtrField<pb::StoredNode> nodes;
  std::vector<std::string> slots;
  for (const Placement& placement : placements) {
    std::optional<classad::ClassAd> overlay = runs_.substitute(job, placement.slot);
    if (!overlay) return false;
    overlay->set(attr::kNode, nodes.size());
    overlay->set(attr::kMinHosts, placements.size());  // The job's may be an expression.
    for (const char* resource : kResourcesOfNode) {
      if (const auto amount = placement.slot.get_int(resource)) overlay->set(provision_of(resource), *amount);
    }
    if (!nodes.empty()) drop_shared_streams(job.ad, *overlay);
    pb::StoredNode& node = *nodes.Add();
    node.set_claim(static_cast<std::uint64_t>(placement.claim));
    node.set_host(placement.host);
    node.set_slot(slots.emplace_back(bounded(placement.slot.get_string(attr::kName).value_or(""))));
    node.set_cpus(std::clamp<std::int64_t>(placement.slot.get_int(attr::kCpus).value_or(1), 1, job::kMaxCoresOfNode));
    node.set_overlay(classad::encode(*overlay));
  }
  if (!runs_.begin(job, placements.front())) return false;
  for (const Placement& other : placements.subspan(1)) add_share(*job.run, other.host, other.slot);
  *job.run->mutable_nodes() = std::move(nodes);
  job.run->set_nodes_key(key);
  job.ad.set(attr::kRemoteHosts, join(slots, ","));
  job.ad.set("AllRemoteHosts", join(slots, ","));
  job.ad.set(attr::kCurrentHosts, slots.size());
  return true;
}

void Gangs::report(Job& job, int number, const pb::RunReport& message) {
  pb::StoredNode& node = *job.run->mutable_nodes(number);
  if (job.settling() || message.sequence() <= node.last_report()) return;
  node.set_last_report(message.sequence());
  queue_.changed(job);
  const pb::Report& report = message.report();
  pb::Report whole;
  if (report.has_usage()) {
    *node.mutable_usage() = report.usage();
    *whole.mutable_usage() = total_usage(*job.run);
  }
  if (report.has_transfer() && number == 0) whole.set_transfer(report.transfer());
  if (report.has_note()) whole.set_note(of_node(*job.run, number, report.note()));
  runs_.report(job, whole);

  if (report.has_ready_at() && !is_ready(node)) {
    node.set_address(report.ready_at().substr(0, kMaxNodeAddressBytes));
    if (std::ranges::all_of(job.run->nodes(), is_ready)) cue_all(job);
  }
  if (report.has_executing()) executing(job, number, report.executing());
  if (report.has_suspended_processes() || report.has_resumed())
    set_suspended(job, number, !report.has_resumed(), report);
  if (report.has_end()) ended(job, number, report.end(), false);
}

void Gangs::cue_all(const Job& job) {
  for (int node = 0; node < job.run->nodes_size(); ++node) cue(job, node);
}

void Gangs::cue(const Job& job, int number) {
  const pb::StoredRun& run = *job.run;
  const pb::StoredNode& node = run.nodes(number);
  if (node.has_end() || run.broken_by() != 0 || !std::ranges::all_of(run.nodes(), is_ready)) return;
  const auto send = [&]() -> pb::Cue& {
    pb::RunOrder& order = *context_.outbox.to_workstation(node.host()).mutable_order();
    order.set_claim(node.claim());
    wire::to_wire(job.run_id(), order.mutable_run());
    return *order.mutable_cue();
  };
  if (node.executing_since() == 0) *send().mutable_begin() = crew_of(run);
  if (run.nodes(0).has_end() && ends_with_first_node(job.ad)) send().set_finish(true);
}

void Gangs::executing(Job& job, int number, const pb::Executing& report) {
  pb::StoredNode& node = *job.run->mutable_nodes(number);
  if (node.executing_since() != 0) return;
  node.set_executing_since(context_.now.wall);
  if (job.run->abandoned()) return;
  queue_.log(job, [&] {
    classad::ClassAd slot;
    slot.set(attr::kName, node.slot());
    const auto own = classad::decode(node.overlay());
    for (const char* resource : kResourcesOfNode) {
      if (const auto amount = own ? own->get_int(provision_of(resource)) : std::nullopt) slot.set(resource, *amount);
    }
    if (!report.scratch_dir().empty()) slot.set(attr::kCondorScratchDir, bounded(report.scratch_dir()));
    return job::node_execute_event(job.id, number, context_.now.wall, slot, node.host());
  });
  if (!all_have_started(*job.run)) return;
  pb::Report whole;
  whole.mutable_executing();
  runs_.report(job, whole);
  // A quick node's end has waited for this, so that the log never has it before the job's start.
  for (int early = 0; early < job.run->nodes_size(); ++early) {
    if (job.run->nodes(early).has_end()) log_end_of_node(queue_, job, early, context_.now.wall);
  }
}

// The job is suspended for as long as any node is.
void Gangs::set_suspended(Job& job, int number, bool suspended, const pb::Report& report) {
  job.run->mutable_nodes(number)->set_suspended(suspended);
  pb::Report whole;
  if (suspended) whole.set_suspended_processes(report.suspended_processes());
  if (std::ranges::none_of(job.run->nodes(), &pb::StoredNode::suspended)) whole.set_resumed(true);
  runs_.report(job, whole);
}

void Gangs::set_connected(Job& job, int number, bool connected, const std::string& reason) {
  pb::StoredNode& node = *job.run->mutable_nodes(number);
  if (job.settling() || node.disconnected() != connected) return;
  node.set_disconnected(!connected);
  if (connected) job.add(attr::kNumJobReconnects);
  queue_.changed(job);
  if (job.run->abandoned()) return;
  queue_.log(job, [&] {
    return connected ? job::reconnected_event(job.id, context_.now.wall, node.slot(), node.host())
                     : job::disconnected_event(job.id, context_.now.wall, reason, node.slot(), node.host());
  });
}

void Gangs::lose(Job& job, int node, const std::string& reason) {
  if (job.settling()) return;
  queue_.changed(job);
  pb::RunEnd end;
  end.set_reason(reason);
  ended(job, node, std::move(end), true);
}

void Gangs::ended(Job& job, int number, pb::RunEnd end, bool lost) {
  pb::StoredRun& run = *job.run;
  pb::StoredNode& node = *run.mutable_nodes(number);
  if (end.staged_outputs().size() > kMaxNodeOutputListBytes) {
    Runs::refuse_outputs(end, "The job lists too many output files; pack them in an archive", E2BIG);
    end.clear_staged_outputs();
  }
  end.set_reason(bounded(end.reason()));
  *node.mutable_end() = std::move(end);
  node.set_lost(lost);
  const bool was_told_to_finish = number != 0 && run.nodes(0).has_end() && ends_with_first_node(job.ad);
  if (run.broken_by() == 0 && !ran_to_its_end(node.end())) {
    run.set_broken_by(number + 1);
    queue_.order(job, pb::ORDER_VACATE);
  } else if (all_have_started(run) && !was_told_to_finish) {
    log_end_of_node(queue_, job, number, context_.now.wall);
  }
  if (std::ranges::all_of(run.nodes(), &pb::StoredNode::has_end)) return all_ended(job);
  if (node.suspended()) set_suspended(job, number, false, {});
  if (number == 0) cue_all(job);
}

void Gangs::all_ended(Job& job) {
  pb::StoredRun& run = *job.run;
  for (pb::StoredNode& node : *run.mutable_nodes()) {
    if (run.broken_by() != 0 || run.abandoned()) node.mutable_end()->clear_staged_outputs();
  }
  const auto held =
      std::ranges::find(run.nodes(), pb::RunEnd::HELD, [](const auto& node) { return node.end().kind(); });
  const int deciding = run.broken_by() != 0        ? static_cast<int>(run.broken_by()) - 1
                       : held != run.nodes().end() ? static_cast<int>(held - run.nodes().begin())
                                                   : 0;
  pb::Report whole;
  pb::RunEnd& end = *whole.mutable_end() = run.nodes(deciding).end();
  end.clear_staged_outputs();
  if (end.kind() != pb::RunEnd::EXITED) end.set_reason(of_node(run, deciding, end.reason()));
  if (run.nodes(deciding).lost()) return runs_.lose(job, end.reason());
  runs_.report(job, whole);
}

}  // namespace gleaner::schedd
