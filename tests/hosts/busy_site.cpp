#include "tests/hosts/busy_site.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace gleaner::test {
namespace {

using job::EventCode;

constexpr int kInputLines = 60'000;  // Several frames each way.

// A job holds a lock named after its slot and one after its GPU, in a folder that all on that workstation share.
constexpr std::string_view kVanillaJob = R"sh(
run=$(sed -n 's/^NumShadowStarts = //p' "$_CONDOR_JOB_AD")
exec 8<>"/opt/witness/$_CONDOR_SLOT" 9<>"/opt/witness/$CUDA_VISIBLE_DEVICES"
flock -n 8 && flock -n 9 || echo "$USER's $1 shares $_CONDOR_SLOT or $CUDA_VISIBLE_DEVICES" >>/opt/witness/clashes
echo "run $run of $1"
until [ -e /opt/witness/go ]; do sleep 0.3 8>&- 9>&-; done
{ echo "run $run of $1"; cat input; echo "run $run of $1"; } >"result.$1"
)sh";

constexpr std::string_view kVanillaDescription = R"(
executable = vanilla
arguments = $(Cluster).$(Process)
environment = USER={}
transfer_input_files = input
output = out.$(Cluster).$(Process)
error = err.$(Cluster).$(Process)
log = log
request_gpus = 1
rank = Machine == strcat("ws", $(Process) + 1)
queue {}
)";

// The count is in its memory and the lines are on the submit host, so they agree only if both were rolled back alike.
constexpr std::string_view kStandardJob = R"sh(
count=0
until [ -e go ]; do
  count=$((count + 1))
  echo $count >>lines || exit
  sleep 0.2
done
echo $count
)sh";

std::string numbers_to(std::int64_t last) {
  std::string lines;
  for (std::int64_t number = 1; number <= last; ++number) lines += fmt::format("{}\n", number);
  return lines;
}

int count_events(const LocalUser& user, const std::string& job, EventCode code) {
  return static_cast<int>(std::ranges::count_if(
      user.events("log"), [&](const job::Event& event) { return event.code == code && event.id.text() == job; }));
}

void add_leftovers(const Machine& host, Words& found) {
  const auto add = [&](std::string_view kind, std::string_view what) {
    found.push_back(fmt::format("{} has the {} {}", host.name(), kind, what));
  };
  for (const Machine::Running& process : host.processes()) {
    if (!process.command.starts_with("gleanerd ")) add("process", process.command);
  }
  for (const std::string& mount : host.mounts()) add("mount", mount);
  for (const std::string& cgroup : host.cgroups()) {
    if (std::ranges::count(cgroup, '/') > 3) add("cgroup", cgroup);  // The master's, the startd's and its jobs'.
  }
  const Captured files = host.run({"find", "/var", "/home", "/tmp", "/dev/shm", "-path",
                                   "/var/lib/gleaner/execute/dir_*", "-o", "-path", "/var/lib/gleaner/spool/users/*/*",
                                   "-o", "-name", ".gleaner*", "-o", "-path", "/tmp/*", "-o", "-path", "/dev/shm/*"});
  for (const std::string& file : split(files.out, "\n")) add("file", file);
}

}  // namespace

::testing::AssertionResult is_tidy(const Site& site) {
  if (::testing::AssertionResult whole = site.is_whole(); !whole) return whole;
  Words found;
  const auto nothing_is_left = [&] {
    const std::string in_use = "DynamicSlot || Cpus != TotalCpus || Memory != TotalMemory || GPUs != TotalGPUs";
    found = split(site.manager().output({"condor_status", "-constraint", in_use, "-af", "Name", "State"}), "\n");
    for (const Machine* host : site.hosts()) add_leftovers(*host, found);
    return found.empty();
  };
  if (eventually(nothing_is_left)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << join(found, "\n");
}

std::optional<std::string> checkpointing_problem(const Site& site) {
  std::string problem = site.manager().output({"condor_status", "-af", "CheckpointingProblem"});
  if (problem.starts_with("undefined")) return std::nullopt;
  return problem;
}

void BusySite::get_busy(std::chrono::seconds lease, SiteOptions options) {
  options.cpus = 4;
  options.config +=
      fmt::format("MACHINE_RESOURCE_GPUs = GPU-a, GPU-b\nJOB_DEFAULT_LEASE_DURATION = {}\nCOLLECTOR_LINK_TIMEOUT = 6\n",
                  lease.count());
  site_.emplace(std::move(options));
  const auto problem = checkpointing_problem(site());
  SKIP_UNLESS(!problem, *problem);
  for (const Machine* workstation : site().workstations()) {
    for (const char* name : {"clashes", "GPU-a", "GPU-b"}) workstation->write(fmt::format("/opt/witness/{}", name), "");
    for (int slot = 1; slot <= 9; ++slot) workstation->write(fmt::format("/opt/witness/slot1_{}", slot), "");
    workstation->output({"chmod", "-R", "a+w", "/opt/witness"});
  }
  alice_.emplace(submit(1), "alice", 1500);
  bob_.emplace(submit(2), "bob", 1500);
  for (const LocalUser* user : {&alice(), &bob()}) {
    user->script("vanilla", kVanillaJob);
    user->write("input", numbers_to(kInputLines));
    user->submit(fmt::format(kVanillaDescription, user->user().name, 2));
    ASSERT_TRUE(user->logs("log", EventCode::execute, 2));
  }
  bob().submit(fmt::format(kVanillaDescription, "bob", 1));
  alice().script("standard", kStandardJob);
  alice().submit(
      "universe = standard\nexecutable = standard\noutput = count\nlog = log\nrank = Machine == \"ws1\"\nqueue");
  ASSERT_TRUE(standard_job_advances());
  alice().output({"condor_checkpoint", "2.0"});
  ASSERT_TRUE(sees(alice(), "2.0", EventCode::checkpointed));
  ASSERT_TRUE(standard_job_advances());
  const Words where{"condor_q", "-run", "-af", "splitSlotName(RemoteHost)[1]"};
  ASSERT_EQ(alice().output(where) + " " + bob().output(where), "ws1\nws2\nws1 ws1\nws2");
}

void BusySite::let_go(const Machine& workstation) { workstation.write("/opt/witness/go", ""); }

bool BusySite::runs_jobs(const Machine& workstation) {
  return std::ranges::any_of(workstation.processes(),
                             [](const Machine::Running& process) { return process.command.starts_with("sh "); });
}

::testing::AssertionResult BusySite::sees(const LocalUser& user, const std::string& job, EventCode code, int times) {
  if (eventually([&] { return count_events(user, job, code) >= times; })) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << fmt::format("{}'s {} lacks {} of event {:03}:\n{}", user.user().name, job,
                                                      times, static_cast<int>(code), user.read("log"));
}

::testing::AssertionResult BusySite::standard_job_advances() const {
  return alice().holds("lines", fmt::format("\n{}\n", split(alice().read("lines")).size() + 2));
}

void BusySite::expect_a_clean_finish() {
  for (const Machine* workstation : site().workstations()) let_go(*workstation);
  alice().write("go", "");
  for (const LocalUser* user : {&alice(), &bob()}) {
    ASSERT_TRUE(user->finishes("log"));
    EXPECT_TRUE(user->prints({"condor_q", "-af", "ClusterId"}, ""));
  }
  // A stale run has until now to do its harm.
  EXPECT_TRUE(is_tidy(site()));
  for (const char* job : {"1.0", "1.1", "2.0"}) {
    for (const LocalUser* user : {&alice(), &bob()}) expect_finished_once(*user, job);
    expect_whole_output(bob(), job);
  }
  for (const char* job : {"1.0", "1.1"}) expect_whole_output(alice(), job);
  expect_unbroken_lines();
  for (const Machine* workstation : site().workstations()) EXPECT_EQ(workstation->read("/opt/witness/clashes"), "");
}

void BusySite::expect_finished_once(const LocalUser& user, const std::string& job) const {
  SCOPED_TRACE(fmt::format("{}'s {}: {}", user.user().name, job, user.event_codes("log", job)));
  EXPECT_EQ(count_events(user, job, EventCode::submit), 1);
  EXPECT_EQ(count_events(user, job, EventCode::terminated), 1);
  EXPECT_THAT(user.event_codes("log", job), ::testing::EndsWith("005"));
  EXPECT_EQ(user.output({"condor_history", job, "-af", "JobStatus", "ExitCode", "NumJobCompletions"}), "4 0 1");
}

void BusySite::expect_whole_output(const LocalUser& user, const std::string& job) const {
  SCOPED_TRACE(fmt::format("{}'s {}: {}", user.user().name, job, user.event_codes("log", job)));
  const std::string mark =
      fmt::format("run {} of {}\n", user.output({"condor_history", job, "-af", "NumShadowStarts"}), job);
  EXPECT_EQ(user.read("out." + job), mark);
  EXPECT_EQ(user.read("err." + job), "");
  const std::string result = user.read("result." + job);
  EXPECT_TRUE(result == mark + numbers_to(kInputLines) + mark) << result.size() << " bytes: " << result.substr(0, 40);
}

void BusySite::expect_unbroken_lines() const {
  const std::int64_t count = parse_int(trim(alice().read("count"))).value_or(0);
  EXPECT_GT(count, 0) << alice().read("count");
  EXPECT_EQ(alice().read("lines"), numbers_to(count));
}

void BusySite::expect_no_restart(std::initializer_list<int> workstations) {
  const auto expect_one_run = [](const LocalUser& user, const std::string& job) {
    EXPECT_EQ(user.attribute(job, "NumShadowStarts"), "1") << user.user().name << "'s " << job << ":\n"
                                                           << user.read("log");
  };
  for (const int number : workstations) {
    for (const LocalUser* user : {&alice(), &bob()}) expect_one_run(*user, fmt::format("1.{}", number - 1));
    if (number == 1) expect_one_run(alice(), "2.0");
  }
}

}  // namespace gleaner::test
