// What the master tells systemd, and its own log where there is no journal.
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <csignal>

#include "base/files.h"
#include "base/process.h"
#include "tests/support/testing.h"
#include "wire/identity.h"
#include "wire/sockets.h"

namespace gleaner::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// A workstation whose manager takes connections and never answers.
class LoneMaster : public ::testing::Test {
 protected:
  void start(std::string_view config, int output) {
    must(wire::create_authority(dir / "authority"));
    must(wire::issue_credentials(dir / "authority", "ws", {wire::Role::workstation}, dir / "credentials"));
    dir.write("config", fmt::format("LOCAL_DIR = {}\nDAEMON_LIST = STARTD\nCOLLECTOR_HOST = 127.0.0.1:{}\n"
                                    "SIMULATED_OWNER = True\n{}\n",
                                    dir.path(), must(wire::port_of(manager.get())), config));
    sockaddr_un address{.sun_family = AF_UNIX};
    (dir / "notify").copy(address.sun_path, sizeof address.sun_path - 1);
    ASSERT_EQ(::bind(systemd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    master.emplace(must(spawn({.argv = {bin_dir() + "/gleanerd", "master"},
                               .environment = {{"CONDOR_CONFIG=" + dir / "config", "NOTIFY_SOCKET=" + dir / "notify"}},
                               .fds = {{2, output}}})));
  }

  bool hears(std::string_view words) {
    return eventually([&] {
      std::array<char, 4096> message{};
      while (::recv(systemd.get(), message.data(), message.size() - 1, MSG_DONTWAIT) > 0) {
        heard += std::string(message.data()) + "\n";
        message.fill(0);
      }
      return heard.find(words) != std::string::npos;
    });
  }

  Exit stop() {
    master->signal(SIGTERM);
    return master->wait();
  }

  TempDir dir;
  Fd manager = must(wire::listen_tcp({"127.0.0.1", 0}));
  Fd systemd{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  std::optional<Child> master;
  std::string heard;
};

TEST_F(LoneMaster, IsReadyWithoutItsManagerAndAsksForTheTimeThatJobsNeed) {
  start("MachineMaxVacateTime = 1000", 2);
  ASSERT_TRUE(hears("READY=1\n")) << heard;
  EXPECT_TRUE(path_exists(dir / "run/startd.sock"));
  EXPECT_TRUE(hears("STATUS=startd is not in the pool yet\n")) << heard;
  EXPECT_TRUE(stop().success());
  EXPECT_TRUE(hears("STOPPING=1\nEXTEND_TIMEOUT_USEC=1120000000\n")) << heard;
}

TEST_F(LoneMaster, SaysWhyADaemonRefusesToRun) {
  start("JOB_ID_COUNT = 0", 2);
  EXPECT_TRUE(hears("STATUS=startd refuses to run: ")) << heard;
  EXPECT_THAT(heard, HasSubstr("JOB_ID_COUNT"));
  EXPECT_TRUE(stop().success());
}

TEST_F(LoneMaster, AsksToBeStartedAgainOnlyIfThatMayHelp) {
  start("DAEMON_LIST = SCHEDD\nSHARED_PORT_PORT = 0", 2);
  EXPECT_EQ(master->wait().shell_status(), 78) << "the unit's RestartPreventExitStatus";
  // As at a boot, before the network is up.
  SKIP_UNLESS(!wire::listen_tcp({"203.0.113.254", 0}), "this machine lets programs listen at addresses that it lacks");
  dir.write("config", dir.read("config") + "SHARED_PORT_PORT = 9618\nNETWORK_INTERFACE = 203.0.113.254\n");
  const Command early{.argv = {bin_dir() + "/gleanerd", "master"},
                      .environment = {{"CONDOR_CONFIG=" + dir / "config"}}};
  EXPECT_EQ(must(capture(early, 60s)).exit.shell_status(), 1);
}

TEST_F(LoneMaster, SetsItsOwnLogAsideWhileItRuns) {
  const Fd log = must(open_file(dir.write("log/master.log", ""), O_WRONLY | O_APPEND));
  start("MAX_DEFAULT_LOG = 1000", log.get());
  ASSERT_TRUE(hears("STATUS=")) << heard;
  ASSERT_OK(write_all(log.get(), std::string(1000, 'x') + "\n"));
  EXPECT_TRUE(stop().success());
  EXPECT_THAT(dir.read("log/master.log.old"), HasSubstr("started startd"));
  EXPECT_THAT(dir.read("log/master.log"), Not(HasSubstr("xxx")));
}

}  // namespace
}  // namespace gleaner::test
