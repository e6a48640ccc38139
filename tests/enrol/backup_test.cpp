// `gleaner backup` of running hosts, and `gleaner restore` after the loss of their disks.
#include "master/mirror.h"
#include "tests/enrol/machine.h"

namespace gleaner::test {
namespace {

using ::testing::HasSubstr;

void lose_disk(const Machine& host) {
  host.output({"gleaner", "stop", "--now"});
  must(remove_tree(host.state("")));
  must(remove_tree(host.config_file()));
}

TEST(Backup, AManagerComesBackWithItsHostsQueueAndHistory) {
  const Machine manager("boss", "Colour = red"), desk("desk"), thief("thief");
  desk.join(manager.init());
  thief.join(manager.token());
  manager.output({"gleaner", "hosts", "revoke", "thief"});
  manager.submit("executable = /bin/true\nlog = done.log\nqueue");
  ASSERT_TRUE(manager.finishes("done.log"));
  manager.submit("executable = /bin/true\nhold = true\nqueue 3");
  manager.submit("executable = /bin/sleep\narguments = 600\nqueue");
  ASSERT_TRUE(manager.reaches("3.0", "NumJobStarts", "1"));
  manager.output({"gleaner", "reserve", "add", "class", "--user", "bob", "--cores", "1", "--from", "7d"});
  manager.output({"condor_userprio", "-setaccum", "bob@lab", "7200"});

  manager.output({"gleaner", "backup", "été 1"});
  EXPECT_THAT(manager.run({"gleaner", "backup", "été 1"}).err, HasSubstr("exists already"));
  EXPECT_THAT(manager.run({"gleaner", "backup", manager.state("spool/b")}).err, HasSubstr("can't be inside"));
  EXPECT_THAT(manager.run({"gleaner", "restore", "été 1"}).err, HasSubstr("are running"));
  // The pool goes on, so the workstation ends up with a run that the backup knows nothing of.
  manager.submit("executable = /bin/sleep\narguments = 600\nqueue");
  manager.output({"condor_rm", "3"});
  ASSERT_TRUE(manager.reaches("4.0", "NumJobStarts", "1"));
  manager.output({"gleaner", "stop", "--now"});
  EXPECT_THAT(manager.run({"gleaner", "restore", "été 1"}).err, HasSubstr("replaces nothing"));
  lose_disk(manager);

  EXPECT_THAT(manager.run({"gleaner", "restore", "."}).err, HasSubstr("not a backup"));
  manager.write("future/format", "gleaner backup 2\n");
  EXPECT_THAT(manager.run({"gleaner", "restore", "future"}).err, HasSubstr("upgrade Gleaner"));
  manager.output({"gleaner", "restore", "été 1"});
  manager.output({"gleaner", "start"});
  EXPECT_EQ(manager.output({"condor_config_val", "Colour"}), "red");
  EXPECT_EQ(manager.output({"condor_history", "-af:j", "ExitCode"}), "1.0 0");
  EXPECT_TRUE(manager.prints({"condor_q", "-af:j", "JobStatus", "NumJobStarts"}, "2.0 5 0\n2.1 5 0\n2.2 5 0\n3.0 2 2"));
  EXPECT_TRUE(manager.prints({"condor_status", "-claimed", "-af", "JobId"}, "3.0"));
  EXPECT_THAT(manager.listed("thief"), HasSubstr("revoked"));
  EXPECT_THAT(manager.output({"gleaner", "reserve"}), HasSubstr("class  bob  1 core  waiting"));
  EXPECT_TRUE(manager.prints({"condor_userprio", "bob", "-af", "AccumulatedUsage"}, "7200.0"));
  EXPECT_GT(manager.submit("executable = /bin/true\nhold = true\nqueue"), 4) << "ids in users' logs stay unique";
  Machine("late").join(manager.token(), {"--no-start"});
}

TEST(Backup, NoUsersFolderCostsTheHostItsRestore) {
  const Machine manager("boss");
  manager.init({"--no-start"});
  const auto nest = [](const std::string& job, int depth) {
    return fmt::format("spool/users/1500/{}/{}", job, join(Words(depth, "d"), "/"));
  };
  const std::string deepest = nest("1.0", master::kMaxMirrorDepth);
  for (const std::string& folder : {deepest, nest("2.0", master::kMaxMirrorDepth + 1)}) {
    must(make_dirs(manager.state(folder)));
  }
  EXPECT_THAT(manager.run({"gleaner", "backup", "copy"}).err, HasSubstr("1500/2.0 is left out"));
  lose_disk(manager);
  manager.output({"gleaner", "restore", "copy"});
  EXPECT_TRUE(path_exists(manager.state(deepest)));
  EXPECT_EQ(must(list_dir(manager.state("spool/users/1500"))), Words{"1.0"});
}

TEST(Mirror, FollowsChangesAndNoLinks) {
  const TempDir dir;
  must(make_dirs(dir / "from/inner"));
  dir.write("secret", "key");
  dir.write("from/inner/log", "one");
  dir.write("from/old", "x");
  ASSERT_EQ(::symlink((dir / "secret").c_str(), (dir / "from/link").c_str()), 0);
  ASSERT_EQ(::mkfifo((dir / "from/pipe").c_str(), 0600), 0);
  ASSERT_EQ(::chmod((dir / "from/old").c_str(), 04750), 0);
  const auto pass = [&] { return must(master::mirror(dir / "from", dir / "to")); };
  const auto mode_of = [&](const char* name) {
    struct stat info{};
    return ::lstat((dir / name).c_str(), &info) == 0 ? info.st_mode : 0;
  };

  EXPECT_TRUE(pass());
  EXPECT_TRUE(S_ISLNK(mode_of("to/link")));
  EXPECT_EQ(mode_of("to/old"), S_IFREG | 0750);
  dir.write("from/inner/log", "one two");
  EXPECT_FALSE(pass()) << "a file that grows is no new name";
  EXPECT_EQ(text_of(dir / "to/inner/log"), "one two");
  must(remove_tree(dir / "from/old"));
  EXPECT_TRUE(pass());
  EXPECT_EQ(must(list_dir(dir / "to")), (Words{"inner", "link"}));
}

}  // namespace
}  // namespace gleaner::test
