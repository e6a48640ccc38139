// `gleaner pool` and the master, with real daemons.
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "master/family.h"
#include "tests/pool/harness/pool.h"

namespace gleaner::test {
namespace {

using ::testing::HasSubstr;

Command gleaner_pool(Words words, Words environment = {}) {
  words.insert(words.begin(), {bin_dir() + "/gleaner", "pool"});
  environment.insert(environment.end(), {"PATH=/usr/bin:/bin", "HOME=/nonexistent", "_CONDOR_JOB_IDLE_PRIORITY=False"});
  return {.argv = std::move(words), .environment = std::move(environment), .parent_death_signal = SIGTERM};
}

Captured run(Command command, std::string_view input = {}) { return must(capture(std::move(command), 120s, input)); }

bool has_ended(const Fd& pidfd) {
  pollfd ended{pidfd.get(), POLLIN, 0};
  return !pidfd || ::poll(&ended, 1, 0) == 1;
}

// `gleaner pool status`, by name: NAME, STATE, PID and RESTARTS.
std::map<std::string, Words> rows_of(const std::string& status) {
  std::map<std::string, Words> rows;
  for (const std::string& line : split(status, "\n")) {
    if (const Words words = split(line); words.size() == 4) rows[words[0]] = words;
  }
  return rows;
}

Words row(const Pool& pool, const std::string& name) {
  return rows_of(pool.run({"gleaner", "pool", "status"}).out)[name];
}

bool comes_back(const Pool& pool, const std::string& name, int restarts) {
  return eventually([&] {
    const Words now = row(pool, name);
    return now.at(1) == "running" && now.at(3) == std::to_string(restarts);
  });
}

// A throw-away pool with a job running in it and a stray process of the command's, to be ended in some way.
class BusyPool {
 public:
  BusyPool() : input_(must(make_pipe())) {
    ::chmod(notes_.path().c_str(), 0755);
    const Fd report = must(open_file(notes_.write("report", ""), O_WRONLY));
    const std::string user = ::geteuid() == 0 ? "nobody" : must(find_account(::geteuid())).name;
    Command command = gleaner_pool({"run", "--user", user, "--", "sh", "-ec", R"(
        printf 'executable = /bin/sleep\narguments = 600\nlog = log\nqueue\n' | condor_submit - >/dev/null
        setsid sleep 600 &
        until grep -q '^001' log; do sleep 0.1; done
        echo "$CONDOR_CONFIG"
        exec cat)"});
    command.fds = {{0, input_.read.get()}, {1, report.get()}, {2, STDERR_FILENO}};
    keeper_.emplace(must(spawn(command)));
    if (!eventually([&] { return notes_.read("report").ends_with('\n'); }, 120s))
      throw std::runtime_error("no job ran");
    dir_ = parent_of(parent_of(trim(notes_.read("report"))));

    for (const Process& process : master::descendants_of(keeper_->pid())) {
      const auto name = read_file(fmt::format("/proc/{}/comm", process.pid));
      const auto environment = read_file(fmt::format("/proc/{}/environ", process.pid));
      if (name && *name == "gleaner-master\n") master_ = process.pid;
      for (const std::string& entry : split(environment ? *environment : "", std::string_view("\0", 1))) {
        if (entry.starts_with("_CONDOR_JOB_CGROUP=")) cgroup_ = parent_of(entry.substr(entry.find('=') + 1));
      }
      processes_.emplace_back(name ? *name : "", master::hold(process));
    }
  }

  Child& keeper() { return *keeper_; }
  pid_t master() const { return master_; }
  void end_command() { input_.write.reset(); }

  Words leftovers() const {
    Words left;
    for (const auto& [name, pidfd] : processes_) {
      if (!has_ended(pidfd)) left.emplace_back(trim(name));
    }
    for (const std::string& path : {dir_, cgroup_}) {
      if (path_exists(path)) left.push_back(path);
    }
    if (must(read_file("/proc/self/mountinfo")).find(dir_) != std::string::npos) left.emplace_back("a mount");
    return left;
  }

  void kill_leftovers() const {
    for (const auto& [name, pidfd] : processes_) ::syscall(SYS_pidfd_send_signal, pidfd.get(), SIGKILL, nullptr, 0);
  }

 private:
  TempDir notes_;
  Pipe input_;
  std::optional<Child> keeper_;
  pid_t master_ = 0;
  std::string dir_, cgroup_;
  std::vector<std::pair<std::string, Fd>> processes_;
};

TEST(PoolRun, PassesOnStreamsAndExitStatus) {
  const Captured ran = run(gleaner_pool({"run", "--", "sh", "-c", "cat; echo $0 >&2; exit 7", "--help"}), "typed\n");
  EXPECT_EQ(ran.exit, (Exit{false, 7}));
  EXPECT_EQ(ran.out, "typed\n");
  EXPECT_EQ(ran.err, "--help\n");
  EXPECT_EQ(run(gleaner_pool({"run", "sh", "-c", "kill -KILL $$"})).exit, (Exit{false, 137}));
  EXPECT_EQ(run(gleaner_pool({"run", "--", "no-such-program"})).exit, (Exit{false, 127}));
}

TEST(PoolRun, IsReadyWhenTheCommandStartsAlsoBesideOthers) {
  const TempDir dir;
  const std::string config = dir.write("a $(name) é", "NUM_CPUS = 3\r\nWS2.MEMORY = 1000\r\n");
  std::list<Child> pools;
  for (const char* name : {"a", "b", "c"}) {
    const Fd out = must(open_file(dir.write(name, ""), O_WRONLY));
    Command command = gleaner_pool({"run", "--workstations=2", "--cpus", "8", "--config", config, "--", "condor_status",
                                    "-af", "Machine", "Cpus", "Memory"});
    command.fds = {{1, out.get()}, {2, out.get()}};
    pools.push_back(must(spawn(command)));
  }
  for (Child& pool : pools) EXPECT_EQ(pool.wait(), Exit{});
  for (const char* name : {"a", "b", "c"}) EXPECT_EQ(dir.read(name), "ws1 3 6144\nws2 3 1000\n");
}

TEST(PoolRun, ExplainsMisuse) {
  const TempDir dir;
  const std::string broken = dir.write("broken", "# fine\nthis is no setting\n");
  const std::string senseless = dir.write("senseless", "\n\nNUM_CPUS = many\n");
  const struct {
    Words words;
    int status;
    std::string message;
  } cases[] = {
      {{}, 2, "Usage: gleaner pool"},
      {{"begin"}, 2, "there is no command \"begin\""},
      {{"run"}, 2, "a command is missing"},
      {{"run", "--cpus", "--", "true"}, 2, "--cpus needs a value"},
      {{"run", "--workstations", "0", "true"}, 2, "from 1 to 256"},
      {{"start", "--user", "nobody"}, 2, "there is no option --user"},
      {{"touch", "ws1", "ws2"}, 2, "\"ws2\" was not expected"},
      {{"run", "--user", "no-such-user", "true"}, 1, "no user no-such-user"},
      {{"run", "--config", dir / "absent", "true"}, 1, "absent\": No such file"},
      {{"run", "--config", broken, "true"}, 1, broken + ":2: error:"},
      {{"run", "--config", senseless, "true"}, 1, "ws1 refuses to run: " + senseless + ":3"},
      {{"status"}, 1, "no pool of yours is running"},
  };
  for (const auto& c : cases) {
    const Captured ran = run(gleaner_pool(c.words));
    EXPECT_EQ(ran.exit, (Exit{false, c.status})) << join(c.words, " ");
    EXPECT_THAT(ran.err, HasSubstr(c.message));
  }
  for (const std::string name : {"run", "start", "stop", "status", "touch", "crash"}) {
    EXPECT_THAT(run(gleaner_pool({name, "--help"})).out, ::testing::StartsWith("Usage: gleaner pool " + name));
  }
}

TEST(PoolRun, GivesAnotherUserAFolderAndAConfigurationThatItCouldNotRead) {
  SKIP_UNLESS(::geteuid() == 0, "only root can become another user");
  const TempDir dir;
  const std::string config = dir.write("private", "Colour = blue\nNUM_CPSU = 2\n", 0600);
  const Captured ran =
      run(gleaner_pool({"run", "--user", "nobody", "--config", config, "--", "sh", "-ec",
                        "id -un; ls -A; touch mine; condor_config_val Colour; ls ../state/credentials"}));
  EXPECT_EQ(ran.out, "nobody\nblue\n");
  EXPECT_THAT(ran.err, HasSubstr(config + ":2: warning:"));
  EXPECT_THAT(ran.err, HasSubstr("credentials': Permission denied"));
  EXPECT_EQ(run(gleaner_pool({"run", "id", "-un"}, {"SUDO_USER=nobody"})).out, "nobody\n");
}

TEST(PoolRun, WorksWithoutRoot) {
  const Pool outer;  // For its unprivileged user, who can run the programs.
  outer.write("job.sub", "executable = /bin/echo\narguments = hello\noutput = out\nlog = log\nqueue\n");
  outer.output({"gleaner", "pool", "run", "sh", "-ec", "condor_submit job.sub; condor_wait -wait 100 log"});
  EXPECT_EQ(outer.read("out"), "hello\n");
}

TEST(PoolRun, SparesWhatItsShellStartedBeforeIt) {
  Command command = gleaner_pool({"run", "echo", "through"});
  command.argv.insert(command.argv.begin(), {"bash", "-c", R"(sleep 600 >&- 2>&- & echo $!; exec "$@")", "bash"});
  const Words said = split(run(command).out);
  ASSERT_EQ(said.size(), 2);
  const Fd sleeper = master::hold(std::stoi(said[0]));
  EXPECT_FALSE(has_ended(sleeper));
  ::syscall(SYS_pidfd_send_signal, sleeper.get(), SIGKILL, nullptr, 0);
}

TEST(NothingIsLeft, WhenTheCommandEnds) {
  BusyPool pool;
  EXPECT_THAT(pool.leftovers(), ::testing::Contains("sleep").Times(2));
  pool.end_command();
  EXPECT_EQ(pool.keeper().wait(), Exit{});
  EXPECT_EQ(pool.leftovers(), Words{});
}

TEST(NothingIsLeft, AfterASignal) {
  for (const int signal : {SIGINT, SIGTERM}) {
    BusyPool pool;
    pool.keeper().signal(signal);
    EXPECT_EQ(pool.keeper().wait(), (Exit{false, 128 + signal}));
    EXPECT_EQ(pool.leftovers(), Words{});
  }
}

TEST(NothingIsLeft, WhenTheMasterIsKilled) {
  BusyPool pool;
  ASSERT_GT(pool.master(), 0);
  ::kill(pool.master(), SIGKILL);
  EXPECT_TRUE(eventually([&] { return std::ranges::count(pool.leftovers(), "gleanerd") == 0; }))
      << join(pool.leftovers(), " ");
  pool.end_command();
  EXPECT_EQ(pool.keeper().wait(), Exit{});
  EXPECT_EQ(pool.leftovers(), Words{});
}

TEST(NothingIsLeft, OfThePoolWhenPoolRunIsKilled) {
  BusyPool pool;
  pool.keeper().signal(SIGKILL);
  // Nobody is left to end the command's stray.
  EXPECT_TRUE(eventually([&] { return pool.leftovers() == Words{"sleep"}; })) << join(pool.leftovers(), " ");
  pool.kill_leftovers();
}

TEST(PersonalPool, KeepsItsQueueFromStopToStart) {
  const Pool outer;  // For its unprivileged user, who has no personal pool yet.
  const auto personal = [&](Words words) {
    words.insert(words.begin(), {"env", "-u", "CONDOR_CONFIG"});
    return outer.run(std::move(words));
  };
  ASSERT_THAT(personal({"gleaner", "pool", "start", "--workstations", "2"}).out, HasSubstr("2 workstations"));
  const auto rows = rows_of(personal({"gleaner", "pool", "status"}).out);
  const Fd master = master::hold(std::stoi(rows.at("master").at(2)));
  const std::shared_ptr<void> backstop(nullptr, [&](void*) { personal({"gleaner", "pool", "stop", "--now"}); });
  for (const char* name : {"collector", "negotiator", "schedd", "ws1", "ws2"})
    EXPECT_EQ(rows.at(name).at(1), "running");
  EXPECT_THAT(personal({"gleaner", "pool", "start"}).err, HasSubstr("running already"));
  outer.write("job.sub", "executable = /bin/true\nhold = true\nlog = log\nqueue\n");
  EXPECT_EQ(personal({"condor_submit", "job.sub"}).exit, Exit{});
  const std::string execute = outer.output({"readlink", ".local/state/gleaner/pool/execute"});

  EXPECT_EQ(personal({"gleaner", "pool", "stop"}).exit, Exit{});
  EXPECT_TRUE(has_ended(master));
  EXPECT_FALSE(path_exists(execute));
  EXPECT_THAT(personal({"gleaner", "pool", "status"}).err, HasSubstr("no pool of yours is running"));

  ASSERT_EQ(personal({"gleaner", "pool", "start"}).exit, Exit{});
  EXPECT_EQ(personal({"condor_release", "1"}).exit, Exit{});
  EXPECT_TRUE(outer.finishes("log"));

  // A job that dies with the pool runs again at the next start, and does not wait for its lease to end.
  outer.write("long.sub", "executable = /bin/sleep\narguments = 600\nlog = long.log\nqueue\n");
  EXPECT_EQ(personal({"condor_submit", "long.sub"}).exit, Exit{});
  ASSERT_TRUE(outer.logs("long.log", job::EventCode::execute));
  EXPECT_EQ(personal({"gleaner", "pool", "stop", "--now"}).exit, Exit{});
  ASSERT_EQ(personal({"gleaner", "pool", "start"}).exit, Exit{});
  EXPECT_TRUE(outer.logs("long.log", job::EventCode::execute, 2));
}

TEST(Master, StartsAgainWhatIsCrashed) {
  const Pool pool({.workstations = 2});
  for (const std::string name : {"collector", "negotiator", "schedd", "ws1"}) {
    const Fd before = master::hold(std::stoi(row(pool, name).at(2)));
    pool.crash(name);
    EXPECT_TRUE(has_ended(before)) << name;
    EXPECT_TRUE(comes_back(pool, name, 1)) << name;
  }
  EXPECT_EQ(row(pool, "ws2").at(3), "0");
  pool.submit("executable = /bin/true\nrequirements = Machine == \"ws1\"\nlog = log\nqueue");
  EXPECT_TRUE(pool.finishes("log"));
  EXPECT_THAT(pool.run({"gleaner", "pool", "crash", "ws3"}).err, HasSubstr("name one of ws1, ws2, schedd"));
  EXPECT_THAT(pool.run({"gleaner", "pool", "touch", "schedd"}).err, HasSubstr("name one of ws1, ws2\n"));
}

TEST(Master, CrashesShadowsAndWorkstationsByDescent) {
  const Pool pool;
  EXPECT_THAT(pool.run({"gleaner", "pool", "crash", "shadow"}).err, HasSubstr("no shadow is running"));
  pool.submit("executable = /bin/sleep\narguments = 600\nlog = log\nqueue");
  ASSERT_TRUE(pool.logs("log", job::EventCode::execute));
  const auto family_of = [&](const std::string& name) {
    std::vector<Fd> held;
    for (const auto& process : master::descendants_of(std::stoi(row(pool, name).at(2))))
      held.push_back(master::hold(process));
    return held;
  };
  const std::vector<Fd> shadows = family_of("schedd"), jobs = family_of("ws1");
  ASSERT_EQ(shadows.size(), 1);
  ASSERT_FALSE(jobs.empty());

  pool.crash("shadow");
  EXPECT_TRUE(has_ended(shadows[0]));
  EXPECT_FALSE(std::ranges::any_of(jobs, has_ended));
  EXPECT_EQ(row(pool, "schedd").at(3), "0");
  pool.crash("ws1");
  EXPECT_TRUE(std::ranges::all_of(jobs, has_ended));
}

TEST(Master, ReportsADaemonThatFailsAndRetriesItOnceMended) {
  Pool pool;
  pool.expect_failures();
  ::kill(std::stoi(row(pool, "collector").at(2)), SIGKILL);
  EXPECT_TRUE(comes_back(pool, "collector", 1));
  EXPECT_THAT(pool.output({"gleaner", "pool", "status"}), HasSubstr("collector was ended by signal 9"));

  const Captured refused = pool.reconfigure("this is no setting\n");
  EXPECT_FALSE(refused.exit.success());
  EXPECT_THAT(refused.err, HasSubstr("config:1"));
  pool.crash("ws1");
  ASSERT_TRUE(eventually([&] { return row(pool, "ws1").at(1) == "failed"; }));
  const Captured status = pool.run({"gleaner", "pool", "status"});
  EXPECT_EQ(status.exit, (Exit{false, 1}));
  EXPECT_THAT(status.out, ::testing::ContainsRegex("ws1 refuses to run: .*is not a setting"));

  EXPECT_EQ(pool.reconfigure("STARTD_ATTRS = Floor\nFloor = 1\n").exit, Exit{});
  EXPECT_TRUE(pool.prints({"condor_status", "-af", "Floor"}, "1"));
  EXPECT_EQ(pool.reconfigure("STARTD_ATTRS = Floor\nFloor = 2\n").exit, Exit{});
  EXPECT_TRUE(pool.prints({"condor_status", "-af", "Floor"}, "2"));
  EXPECT_EQ(row(pool, "ws1").at(3), "2");
}

TEST(Master, ObeysOnlyAdministrators) {
  SKIP_UNLESS(::geteuid() == 0, "only root can become another user");
  const Pool pool;
  for (const Words& words :
       {Words{"condor_reconfig"}, {"gleaner", "pool", "crash", "schedd"}, {"gleaner", "pool", "stop"}}) {
    Command command = pool.command(words);
    command.account = must(find_account("daemon"));
    const Captured ran = run(command);
    EXPECT_FALSE(ran.exit.success());
    EXPECT_THAT(ran.err, HasSubstr("only the pool's administrators"));
  }
  EXPECT_EQ(row(pool, "schedd").at(3), "0");
}

TEST(Demo, MovesAJob) {
  const Captured ran = must(capture({.argv = {source_dir() + "/scripts/demo", bin_dir() + "/.."}}, 280s));
  ASSERT_EQ(ran.exit, Exit{}) << ran.out << ran.err;
  EXPECT_THAT(ran.out, HasSubstr("left no process, mount, cgroup or file behind"));
  const std::size_t excuse = ran.out.find("This machine can't checkpoint");
  SKIP_UNLESS(excuse == std::string::npos, ran.out.substr(excuse));
  EXPECT_THAT(ran.out, HasSubstr("it did not start over"));
}

}  // namespace
}  // namespace gleaner::test
