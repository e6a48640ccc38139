#include "startd/starter/node.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "job/arguments.h"
#include "job/parallel.h"
#include "startd/rsh/names.h"
#include "startd/starter/job_program.h"
#include "wire/sockets.h"

namespace gleaner::startd {
namespace {

constexpr Duration kRouteFindingLimit = 60s;
// Once node 0 has ended, a program has this long to end by itself, and then this long after its kill signal.
constexpr Duration kTimeToEnd = 2s;
constexpr Duration kTimeToDie = 10s;

constexpr const char* kRsh = "gleaner-rsh";
constexpr const char* kHostFile = "hosts";
constexpr const char* kOpenMpiHostFile = "openmpi-hosts";

bool is_loopback(std::string_view address) { return address.starts_with("127.") || address == "::1"; }

// The job may set these itself. OMPI_MCA is for Open MPI 4, and PRTE_MCA for version 5.
std::vector<std::string> open_mpi_settings(const std::string& dir, bool on_one_machine) {
  const std::string hosts = join_path(dir, kOpenMpiHostFile);
  std::vector<std::string> variables{
      fmt::format("OMPI_MCA_plm_rsh_agent={}", kRsh), fmt::format("PRTE_MCA_plm_ssh_agent={}", kRsh),
      "OMPI_MCA_orte_default_hostfile=" + hosts, "PRTE_MCA_prte_default_hostfile=" + hosts,
      "SHELL=/bin/sh",  // Or mpirun complains that the job's user has none.
      // A node's name is not a host's, and the cores that it would bind to are other jobs' too.
      "OMPI_MCA_if_base_do_not_resolve=1", "PRTE_MCA_prte_do_not_resolve=1", "OMPI_MCA_hwloc_base_binding_policy=none",
      "PRTE_MCA_hwloc_default_binding_policy=none"};
  if (on_one_machine) {
    variables.insert(variables.end(), {"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo",
                                       "PRTE_MCA_prte_if_include=lo"});
  }
  return variables;
}

}  // namespace

ParallelNode::ParallelNode(Run& run, Workbench& bench)
    : run_(run),
      bench_(bench),
      only_serves_(job::node_number(run.spec().job) != 0 &&
                   run.spec().job.get_bool(job::attr::kRunOnFirstNode) == true) {}

Result<std::string> ParallelNode::own_address() {
  if (!bench_.workstation.node_address.empty()) return bench_.workstation.node_address;
  TRY_ASSIGN(const Fd socket, wire::connect_tcp(bench_.route.address, {wire::Service::shadow, bench_.route.user},
                                                BootClock::now() + kRouteFindingLimit, run_.cancel_event()));
  const std::string address = wire::own_ip(socket.get());
  return is_loopback(address) ? bench_.workstation.usual_address : address;
}

Result<wire::Address> ParallelNode::listen() {
  TRY_ASSIGN(const std::string dir,
             bench_.sandbox->make_job_dir("nodes", {.uid = ::geteuid(), .gid = ::getegid()}, 0755));
  // Any workstation runs a job of one node, so that must open no port.
  if (job::node_count(run_.spec().job) == 1) {
    TRY_ASSIGN(listener_, wire::listen_local(join_path(dir, rsh::kSocketFile)));
    return wire::Address{.host = "127.0.0.1", .port = 0};
  }
  wire::Address address{.port = 0};
  TRY_ASSIGN(address.host, own_address());
  TRY_ASSIGN(listener_, wire::listen_tcp(address));
  TRY_ASSIGN(address.port, wire::port_of(listener_.get()));
  return address;
}

std::optional<pb::RunEnd> ParallelNode::join_others(Program& program, const JobUser& user, bool in_scratch) {
  const Result<wire::Address> address = listen();
  if (!address) return end_with({address.error()});
  if (!run_.await_clearance()) return evicted();
  pb::Report ready;
  ready.set_ready_at(address->text());
  run_.report(std::move(ready));
  const std::optional<pb::Crew> crew = run_.await_crew();
  if (!crew) return evicted();
  const Status fitted = fit_out(program, user, *crew, in_scratch);
  return fitted ? std::nullopt : std::optional(end_with({fitted.error()}));
}

Status ParallelNode::fit_out(Program& program, const JobUser& user, const pb::Crew& crew, bool in_scratch) {
  const std::vector<std::string> names = rsh::node_names(crew);
  std::string hosts, open_mpi_hosts;
  std::vector<std::string> addresses;
  for (const pb::Crew::Node& node : crew.nodes()) {
    const std::string& name = names[addresses.size()];
    for (std::uint32_t core = 0; core < std::min(node.cpus(), job::kMaxCoresOfNode); ++core) hosts += name + "\n";
    open_mpi_hosts += fmt::format("{} slots={}\n", name, node.cpus());
    TRY_ASSIGN(const wire::Address address, wire::parse_address(node.address()));
    addresses.push_back(address.host);
  }

  // A copy, since the folder of Gleaner's programs may be hidden from the job.
  Sandbox& sandbox = *bench_.sandbox;
  TRY_ASSIGN(const std::string rsh_program, read_file(bench_.workstation.rsh_program));
  TRY(sandbox.write_job_file(join_path("nodes", kRsh), rsh_program, user, 0700));
  TRY(sandbox.write_job_file(join_path("nodes", rsh::kCrewFile), crew.SerializeAsString(), user));
  TRY(sandbox.write_job_file(join_path("nodes", kHostFile), hosts, user));
  TRY(sandbox.write_job_file(join_path("nodes", kOpenMpiHostFile), open_mpi_hosts, user));

  const std::string dir = join_path(sandbox.dir_seen_by(user), "nodes");
  std::vector<std::string> variables = open_mpi_settings(dir, std::ranges::all_of(addresses, is_loopback));
  // Two nodes on one machine would give their shared memory the same names.
  program.own_shared_memory = true;
  if (!bench_.workstation.sandboxes->has_namespaces()) variables.emplace_back("OMPI_MCA_btl=self,tcp");
  for (const std::string& variable : program.environment) {
    variables.push_back(variable.starts_with("PATH=") ? variable + ":" + dir : variable);
  }
  variables.insert(variables.end(),
                   {fmt::format("_CONDOR_PROCNO={}", job::node_number(run_.spec().job)),
                    fmt::format("_CONDOR_NPROCS={}", crew.nodes_size()),
                    "GLEANER_HOSTFILE=" + join_path(dir, kHostFile), "GLEANER_NODE_ADDRESSES=" + join(addresses, ",")});
  program.environment = job::without_repeated_names(std::move(variables));

  program.listener = listener_.get();
  program.companion = {join_path(dir, kRsh), "--serve"};
  // mpirun has its processes start in its own folder or, where that is another node's scratch folder, at home.
  if (in_scratch) program.companion.push_back(program.dir);
  if (only_serves_) {
    program.argv = std::exchange(program.companion, {});
    program.path = program.argv.front();
  }
  return {};
}

Ending ParallelNode::finish() {
  finished_ = true;
  const JobProcesses& processes = run_.processes();
  const auto ends_within = [&](Duration limit) {
    return static_cast<bool>(wire::wait_for(processes.end_event(), POLLIN, BootClock::now() + limit));
  };
  run_.enter(Run::Stage::finishing);  // A suspended node is thawed, as it would be to vacate.
  if (!only_serves_ && !ends_within(kTimeToEnd)) processes.signal_first_process(kill_signal_of(run_.spec().job));
  if (only_serves_ || !ends_within(kTimeToDie)) {
    // Init is spared if it can be, since without a cgroup it alone knows the processor time.
    processes.signal_first_process(SIGKILL);
    if (!ends_within(kTimeToEnd)) processes.kill();
  }
  const std::optional<Ending> ending = run_.collect();
  return only_serves_ ? Ending() : ending.value_or(Ending{.exit = {true, SIGKILL}});
}

}  // namespace gleaner::startd
