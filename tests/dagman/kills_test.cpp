// Kills condor_dagman, alone or with the schedd, around its commits and at random moments. GLEANER_TEST_KILLS says how
// many times, and GLEANER_TEST_SEED picks the DAG and the moments.
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <random>
#include <thread>

#include "base/steps.h"
#include "base/text.h"
#include "tests/pool/harness/pool.h"
#include "wire/sockets.h"

namespace gleaner::dagman {
namespace {

using test::must;

std::int64_t knob_of_test(const char* name, std::int64_t usual) {
  const char* text = std::getenv(name);
  return text == nullptr ? usual : parse_int(text).value_or(usual);
}

// condor_dagman waits at a step for as long as this lives.
struct HeldStep {
  std::string name;
  pid_t pid = 0;
  Fd hold;
};

std::optional<HeldStep> next_step(const Fd& listener) {
  if (!wire::wait_for(listener.get(), POLLIN, BootClock::now() + 60s)) return std::nullopt;
  Fd hold(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  std::array<char, 64> name{};
  const ssize_t size = ::read(hold.get(), name.data(), name.size());
  ucred peer{};
  socklen_t length = sizeof peer;
  ::getsockopt(hold.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length);
  return HeldStep{std::string(name.data(), std::max<ssize_t>(size, 0)), peer.pid, std::move(hold)};
}

TEST(DagKills, EachTryOfEachNodeIsSubmittedOnceAndInOrder) {
  const auto seed = static_cast<unsigned>(knob_of_test("GLEANER_TEST_SEED", 1));
  const std::int64_t kills = knob_of_test("GLEANER_TEST_KILLS", 8);
  SCOPED_TRACE(fmt::format("GLEANER_TEST_SEED={}", seed));
  std::mt19937 random(seed);
  const test::TempDir scratch;
  ::chmod(scratch.path().c_str(), 0755);
  const Fd listener = must(wire::listen_local(scratch / "steps"));
  const test::Pool pool;

  // Two clusters a try. Every third node's POST script fails its first try.
  pool.script("note", "echo \"$*\" >>trace; [ \"$1 $3 $4\" != 'post 0 again' ]");
  pool.write("node.sub",
             "executable = note\narguments = job $(JOB) $(RETRY)\nshould_transfer_files = NO\n"
             "+Try = $(RETRY)\nqueue 2\nexecutable = ./note\nqueue\n");
  // Each node has the third before it as a parent, so there are enough commits, and some have several nodes.
  const auto nodes = static_cast<int>(2 * kills + 3);
  std::string dag = "RETRY ALL_NODES 1\nSCRIPT PRE ALL_NODES note pre $JOB $RETRY\n";
  std::vector<std::pair<int, int>> edges;
  std::vector<std::string> wanted;
  for (int node = 0; node < nodes; ++node) {
    const bool again = node % 3 == 0;
    dag +=
        fmt::format("JOB n{0} node.sub\nSCRIPT POST n{0} note post $JOB $RETRY {1}\n", node, again ? "again" : "once");
    if (node >= 3) edges.insert(edges.end(), {{node - 3, node}, {static_cast<int>(random() % (node - 1)), node}});
    for (int attempt = 0; attempt <= int{again}; ++attempt)
      wanted.insert(wanted.end(), 3, fmt::format("n{} {}", node, attempt));
  }
  for (const auto& [parent, child] : edges) dag += fmt::format("PARENT n{} CHILD n{}\n", parent, child);
  pool.write("a.dag", dag);
  pool.output(
      {"condor_submit_dag", "-insert_env", fmt::format("{}={}", kStepSocketVariable, scratch / "steps"), "a.dag"});

  // Before the commit, after it, during it and some time later; each alone and with the schedd.
  std::vector<int> plan;
  for (int kill = 0; kill < kills; ++kill) plan.push_back(kill % 8);
  std::ranges::shuffle(plan, random);
  std::map<std::string, int> ends_seen;
  while (ends_seen["dag-finished"] == 0) {
    std::optional<HeldStep> step = next_step(listener);
    ASSERT_TRUE(step) << pool.read("a.dag.dagman.out");
    const Fd process(static_cast<int>(::syscall(SYS_pidfd_open, step->pid, 0)));
    const int how = plan.empty() ? 0 : plan.back() / 2;
    bool with_schedd = false;
    if (step->name.starts_with("dag-finish")) {
      if (ends_seen[step->name]++ > 0) continue;
    } else if (plan.empty() || step->name != (how % 2 == 0 ? "dag-recorded" : "dag-committed")) {
      continue;
    } else {
      with_schedd = plan.back() % 2 == 1;
      plan.pop_back();
      if (how >= 2) step->hold.reset();
      if (how >= 2) std::this_thread::sleep_for(std::chrono::microseconds(random() % (how == 2 ? 2000 : 100'000)));
    }
    if (with_schedd) pool.crash("schedd");
    ::syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
    if (step->name == "dag-recorded" && how == 0) {
      // A job that is none of the DAG's, and may be given a number that the DAG had reserved.
      pool.submit("executable = /bin/false\nuniverse = local\nqueue");
    }
  }
  EXPECT_TRUE(plan.empty()) << "the DAG ended before all the kills";
  ASSERT_TRUE(pool.prints({"condor_history", "1", "-af", "ExitCode", "DAG_NodesDone"}, fmt::format("0 {}", nodes)))
      << pool.read("a.dag.dagman.out");
  EXPECT_TRUE(pool.prints({"condor_q", "-af", "ClusterId"}, ""));
  EXPECT_THAT(split(pool.output({"condor_history", "-const", "DAGManJobId == 1", "-af", "DAGNodeName", "Try"}), "\n"),
              ::testing::UnorderedElementsAreArray(wanted));

  // A script that was killed runs again, but never once what follows it has begun.
  const std::string trace = pool.read("trace");
  for (const auto& [parent, child] : edges) {
    EXPECT_LT(trace.rfind(fmt::format("post n{} ", parent)), trace.find(fmt::format("pre n{} ", child)));
  }
  for (const std::string& attempt : wanted) {
    EXPECT_LT(trace.rfind("pre " + attempt), trace.find("job " + attempt)) << attempt;
    EXPECT_LT(trace.rfind("job " + attempt), trace.find("post " + attempt)) << attempt;
    EXPECT_THAT(trace, ::testing::HasSubstr("post " + attempt));
  }
}

}  // namespace
}  // namespace gleaner::dagman
