// The master's parts by themselves. tests/pool has it whole.
#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "master/family.h"
#include "master/log_file.h"
#include "master/restart_policy.h"
#include "master/router.h"
#include "tests/support/testing.h"

namespace gleaner::master {
namespace {

using test::must;

TEST(RestartPolicy, BacksOffOnlyWhileCrashesFollowOneAnother) {
  const Exit crash{true, SIGSEGV};
  const struct {
    Exit exit;
    Duration ran_for;
    std::optional<Duration> delay;
  } steps[] = {
      {crash, 1ms, 0s}, {crash, 1ms, 1s}, {{false, 0}, 59s, 2s}, {{false, 1}, 0s, 4s},
      {crash, 0s, 8s},  {crash, 0s, 16s}, {crash, 0s, 32s},      {crash, 0s, 60s},
      {crash, 0s, 60s}, {crash, 60s, 0s}, {crash, 0s, 1s},       {{false, wire::kExitMisconfigured}, 1h, std::nullopt},
  };
  RestartPolicy policy;
  for (const auto& step : steps)
    EXPECT_EQ(policy.after(step.exit, step.ran_for), step.delay) << "step " << &step - steps;
}

TEST(LogFile, KeepsOneOldLogPastItsLimit) {
  const test::TempDir dir;
  dir.write("a.log", "before\n");
  LogFile log = must(LogFile::open(dir / "a.log", 10));
  log.append("first\n");
  EXPECT_EQ(dir.read("a.log"), "before\nfirst\n");
  for (const char* line : {"second line\n", "third\n"}) log.append(line);
  EXPECT_EQ(dir.read("a.log.old"), "second line\n");
  EXPECT_EQ(dir.read("a.log"), "third\n");
}

TEST(LogFile, GivesTheLastLineWithoutItsPreface) {
  const test::TempDir dir;
  LogFile log = must(LogFile::open(dir / "a.log", 1 << 20));
  EXPECT_EQ(log.last_line(), "");
  log.append("2026-01-02 03:04:05.678 schedd: hello\n2026-01-02 03:04:05.679 schedd: error: c:3: ");
  log.append("bad; mend it\n");
  EXPECT_EQ(log.last_line(), "c:3: bad; mend it");
  log.append("gleanerd: a.cpp:7: Assertion failed\n");
  EXPECT_EQ(log.last_line(), "gleanerd: a.cpp:7: Assertion failed");
  log.forget_last_line();
  EXPECT_EQ(log.last_line(), "");
}

TEST(Family, IsFoundAndKilledByDescentAlone) {
  const Child stranger = must(spawn({.argv = {"sleep", "600"}}));
  Child parent = must(spawn({.argv = {"sh", "-c", "setsid sleep 600 & (sleep 600; :) & wait"}}));
  ASSERT_TRUE(test::eventually([&] { return descendants_of(parent.pid()).size() == 3; }));
  const std::vector<Process> all = descendants_of(::getpid());
  ASSERT_EQ(all.size(), 5);
  const auto spared = std::ranges::find(all, parent.pid(), &Process::pid);
  EXPECT_THAT(descendants_of(::getpid(), {*spared}),
              ::testing::ElementsAre(::testing::Field(&Process::pid, stranger.pid())));
  EXPECT_FALSE(hold(Process{spared->pid, spared->parent, spared->started + 1})) << "as if the pid had been reused";

  const std::vector<Process> family = halt_family(parent.pid());
  std::vector<Fd> held;
  for (const Process& process : family) held.push_back(hold(process));
  EXPECT_EQ(held.size(), 3);
  kill_all(family);
  for (const Fd& pidfd : held) EXPECT_OK(wire::wait_for(pidfd.get(), POLLIN, BootClock::now() + 60s));
  EXPECT_FALSE(wire::wait_for(stranger.pidfd(), POLLIN, BootClock::now() + 1ms));
}

// A router on its own thread, which passes sockets to a channel that the test reads.
class RunningRouter {
 public:
  explicit RunningRouter(Router::Limits limits) : channel_(must(wire::handover_pair())) {
    Fd listener = must(wire::listen_tcp({"127.0.0.1", 0}));
    port_ = must(wire::port_of(listener.get()));
    const auto deliver = [this](const wire::Route& route, int fd) {
      return wire::hand_over(channel_.first.get(), route, fd);
    };
    router_.emplace(loop_, std::move(listener), deliver, limits);
    thread_ = std::jthread([this] { loop_.run(); });
  }
  ~RunningRouter() { loop_.stop(); }

  Fd call(std::string_view first_bytes) const {
    Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    must(write_all(socket.get(), first_bytes));
    return socket;
  }

  wire::RoutedSocket routed() const {
    must(wire::wait_for(channel_.second.get(), POLLIN, BootClock::now() + 60s));
    return must(wire::take_over(channel_.second.get())).value();
  }

 private:
  std::pair<Fd, Fd> channel_;
  std::uint16_t port_ = 0;
  wire::Loop loop_;
  std::optional<Router> router_;
  std::jthread thread_;
};

// Empty if the other end has closed.
std::string next_bytes(const Fd& socket) {
  must(wire::wait_for(socket.get(), POLLIN, BootClock::now() + 60s));
  std::string bytes(64, '\0');
  bytes.resize(std::max<ssize_t>(0, ::read(socket.get(), bytes.data(), bytes.size())));
  return bytes;
}

TEST(Router, ReadsThePreambleAndNoMore) {
  const RunningRouter router({.preamble_time = 1h});
  const wire::Route route{wire::Service::shadow, 1234};
  const std::string preamble = wire::encode_preamble(route);
  const Fd slow = router.call(preamble.substr(0, 5));
  const Fd quick = router.call(wire::encode_preamble({}));
  EXPECT_EQ(router.routed().route, wire::Route{});
  must(write_all(slow.get(), preamble.substr(5) + "hello"));
  const wire::RoutedSocket routed = router.routed();
  EXPECT_EQ(routed.route, route);
  EXPECT_EQ(next_bytes(routed.socket), "hello");
}

TEST(Router, DropsOtherProtocolsAndTheOldestOfTooManySilentCallers) {
  const RunningRouter router({.preamble_time = 1h, .pending = 2});
  EXPECT_EQ(next_bytes(router.call("GET / HTTP/1.1\r\n\r\n")), "");
  const Fd oldest = router.call("");
  const Fd second = router.call("");
  const Fd third = router.call(wire::encode_preamble({wire::Service::schedd}));
  EXPECT_EQ(router.routed().route.service, wire::Service::schedd);
  EXPECT_EQ(next_bytes(oldest), "");
  must(write_all(second.get(), wire::encode_preamble({})));
  EXPECT_EQ(router.routed().route, wire::Route{});
}

TEST(Router, DropsASilentCallerAtTheDeadline) {
  const RunningRouter router({.preamble_time = 10ms});
  EXPECT_EQ(next_bytes(router.call("")), "");
}

}  // namespace
}  // namespace gleaner::master
