#include "tests/hosts/harness/site.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "base/text.h"
#include "wire/client.h"

namespace gleaner::test {
namespace {

constexpr const char* kSiteConfigFile = "/etc/gleaner/condor_config";
constexpr const char* kSiteLogDir = "/var/lib/gleaner/log";

// The real machine's keyboard, load and cards are not these machines'.
constexpr std::string_view kSiteSettings = R"(
SIMULATED_OWNER = True
STARTD_DETECT_GPUS = False
JOB_IDLE_PRIORITY = False
NUM_CPUS = {}
MEMORY = 2048 * $(NUM_CPUS)
)";

bool runs_master(const Machine& host) {
  return host.is_on() && std::ranges::count(host.processes(), "gleanerd master", &Machine::Running::command) != 0;
}

}  // namespace

Site::Site(SiteOptions options) : options_(std::move(options)) {
  add("manager", Network::Place::open);
  for (int number = 1; number <= options_.submit_hosts; ++number) {
    submit_hosts_.push_back(&add(fmt::format("submit{}", number), Network::Place::open));
  }
  for (int number = 1; number <= options_.workstations; ++number) {
    const auto place = number <= options_.reachable_workstations ? Network::Place::open : Network::Place::behind_nat;
    workstations_.push_back(&add(fmt::format("ws{}", number), place));
  }
}

Site::~Site() {
  network_.heal();
  const bool orderly = std::uncaught_exceptions() == 0 && !::testing::Test::HasFailure();
  for (auto host = hosts_.rbegin(); host != hosts_.rend(); ++host) {
    if (orderly && runs_master(**host)) stop(**host);  // So that the daemons reach the leak check at their exit.
    const bool failed = daemon_log(**host, "master").find("master: error: ") != std::string::npos;
    EXPECT_FALSE(failed && !failures_expected_.contains(*host)) << "a daemon failed on " << (*host)->name();
  }
  for (const Machine* host : hosts_) review_logs(host->path(kSiteLogDir), host->name() + ": ");
}

Machine& Site::add(const std::string& name, Network::Place place) {
  Machine& host = *hosts_.emplace_back(&network_.add(name, place));
  if (options_.before) options_.before(host);
  host.write(kSiteConfigFile, fmt::format(kSiteSettings, options_.cpus) + options_.config);
  if (&host == &manager()) {
    host.output({"useradd", "--system", "gleaner"});  // As the package does, so that its daemons give up root.
    const std::string said = host.output({"gleaner", "init"});
    const std::size_t line = said.find("gleaner join ");
    invitation_ = said.substr(line, said.find('\n', line) - line);
  } else if (name.starts_with("submit")) {
    host.output(split(manager().output({"gleaner", "hosts", "token", "--role", "submit"}), " "));
  } else {
    host.output(split(invitation_, " "));
  }
  return host;
}

Machine& Site::host(std::string_view name) const {
  const auto found = std::ranges::find(hosts_, name.substr(name.find('@') + 1), &Machine::name);
  if (found == hosts_.end()) throw std::runtime_error(fmt::format("there is no host \"{}\"", name));
  return **found;
}

void Site::start(const Machine& host) const { host.output({"gleaner", "start"}); }

void Site::boot(Machine& host) {
  network_.power_on(host);
  host.output({"sh", "-c", fmt::format("exec setsid --fork gleanerd master >>{}/master.log 2>&1", kSiteLogDir)});
}

void Site::stop(const Machine& host) const {
  const Captured stopped = host.run({"gleaner", "stop"});
  EXPECT_TRUE(stopped.exit.success()) << host.name() << ": " << stopped.err;
}

void Site::touch(const Machine& workstation) const {
  must(wire::report_owner_activity(workstation.path("/var/lib/gleaner/run/startd.sock")));
}

void Site::kill(const Machine& host, std::string_view daemon) {
  failures_expected_.insert(&host);
  host.signal(fmt::format("gleanerd {}", daemon), SIGKILL);
}

::testing::AssertionResult Site::is_whole() const {
  std::set<std::string> missing;
  const auto listed = [&] {
    for (const Machine* each : hosts_) missing.insert(each->name());
    for (const char* kind : {"-startd", "-schedd"}) {
      for (const std::string& name : split(manager().run({"condor_status", kind, "-af", "Machine"}).out)) {
        missing.erase(name);
      }
    }
    return missing.empty();
  };
  if (eventually(listed, kToolPatience)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the pool lacks " << join({missing.begin(), missing.end()}, ", ");
}

std::string Site::daemon_log(const Machine& host, std::string_view daemon) const {
  return host.read(fmt::format("{}/{}.log", kSiteLogDir, daemon));
}

}  // namespace gleaner::test
