// What a job may see and change, asked of the file service as a workstation would ask.
#include "shadow/files/served_paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "job/attributes.h"
#include "tests/redirect/submit_host.h"

namespace gleaner::test {
namespace {

namespace attr = job::attr;
using Info = pb::FileInfo;
using Shape = shadow::Rule::Shape;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

void make_link(const std::string& target, const std::string& path) {
  must(make_dirs(std::string(parent_of(path))));
  ASSERT_EQ(::symlink(target.c_str(), path.c_str()), 0);
}

std::vector<std::string> names_in(SubmitHost& host, const std::string& path) {
  std::vector<std::string> names;
  const pb::FilesReply reply = host.ask(request::list(path));
  for (const auto& entry : reply.entries()) {
    if (entry.has_info()) names.push_back(entry.name());
  }
  return names;
}

TEST(ServedPaths, TheNearestRuleWins) {
  const shadow::ServedPaths paths({{"/usr", Info::SYSTEM},
                                   {"/etc", Info::SYSTEM},
                                   {"/net/al", Info::WRITABLE},
                                   {"/net/al/venv", Info::PROGRAM},
                                   {"/net/al/in", Info::READ_ONLY, Shape::file},
                                   {"/net/al/.cache/models", Info::READ_ONLY},
                                   {"/home", Info::READ_ONLY},
                                   {"/data", Info::READ_ONLY},
                                   {"/data", Info::WRITABLE},
                                   {"/logs/out", Info::WRITABLE, Shape::file},
                                   {"/proc/1", Info::READ_ONLY}},
                                  {"/etc/gleaner", "/net/al/pool"}, "/net/al");
  const std::pair<const char*, std::optional<shadow::Access>> cases[] = {
      {"/", Info::BARE},
      {"/usr/lib/libc.so.6", Info::SYSTEM},
      {"/usr2", std::nullopt},
      {"/etc/gleaner/host.key", std::nullopt},
      {"/net", Info::BARE},
      {"/net/bo", std::nullopt},
      {"/net/al/results/.hidden", Info::WRITABLE},
      {"/net/al/venv/bin/python", Info::PROGRAM},
      {"/net/al/in", Info::READ_ONLY},
      {"/net/al/pool", std::nullopt},
      {"/net/al/.ssh/id_ed25519", std::nullopt},
      {"/net/al/.cache", Info::BARE},
      {"/net/al/.cache/tokens", std::nullopt},
      {"/net/al/.cache/models/a", Info::READ_ONLY},
      {"/home/bo/notes", Info::READ_ONLY},
      {"/home/bo/.netrc", std::nullopt},
      {"/data/x", Info::WRITABLE},
      {"/logs", Info::BARE},
      {"/logs/out", Info::WRITABLE},
      {"/logs/out/x", std::nullopt},
      {"/logs/other", std::nullopt},
      {"/proc", Info::BARE},
      {"/proc/1", std::nullopt},
      {"/tmp", Info::BARE},
  };
  for (const auto& [path, access] : cases) EXPECT_EQ(paths.access(path), access) << path;
  EXPECT_TRUE(paths.worth_a_note("/net/al/.ssh"));
  EXPECT_TRUE(paths.worth_a_note("/var/lib/genomes"));
  EXPECT_TRUE(paths.worth_a_note("/var/tmp/genomes"));
  EXPECT_FALSE(paths.worth_a_note("/var/tmp"));
  for (const char* probe : {"/net/al/.local", "/run", "/var/run", "/var/lib/sss", "/etc/gleaner"}) {
    EXPECT_FALSE(paths.worth_a_note(probe)) << probe;
  }
}

TEST(ServedPaths, NothingLeadsOutside) {
  SubmitHost host;
  const std::string secret = host.dir.write("private/secret", "secret");
  const std::string input = host.dir.write("work/sub/input", "input");
  host.dir.write("work/file", "file");
  make_link(host.dir / "private", host.work("door"));
  make_link(secret, host.work("window"));
  ASSERT_EQ(::mkfifo(host.work("pipe").c_str(), 0600), 0);
  host.job.set(attr::kIn, "sub/input");
  host.job.set(attr::kOut, host.dir / "private/out");
  host.job.set(attr::kSubmitHostPaths, host.dir / "state:rw");
  host.begin();
  const auto before = describe_tree(host.dir / "private");

  const std::pair<pb::FilesRequest, int> cases[] = {
      {request::read(secret), ENOENT},
      {request::read(host.work("../private/secret")), EINVAL},
      {request::read("work/file"), EINVAL},
      {request::read(host.work(std::string("file\0x", 6))), EINVAL},
      {request::read("/" + std::string(5000, 'x')), ENAMETOOLONG},
      {request::read(host.work("door/secret")), ELOOP},
      {request::read(host.work("window")), EINVAL},
      {request::read(host.work("pipe")), EINVAL},
      {request::read(host.spool() + "/files/ledger"), ENOENT},
      {request::read("/etc/shadow"), ENOENT},
      {request::read("/proc/self/environ"), ENOENT},
      {request::list(host.work("door")), ELOOP},
      {request::write(host.work("window"), 0, "x"), EINVAL},
      {request::write(host.work("file"), UINT64_MAX, "x"), EFBIG},
      {request::write(input, 0, "x"), EROFS},
      {request::truncate(host.work("window"), 0), EINVAL},
      {request::chmod(host.work("window"), 0), EOPNOTSUPP},
      {request::make(host.work("door/new")), ELOOP},
      {request::make(host.dir / "private/new"), EACCES},
      {request::make(host.dir / "private/out", S_IFLNK, secret), EACCES},
      {request::make(host.work("device"), S_IFCHR | 0666), EPERM},
      {request::make("/usr/new"), EROFS},
      {request::link(input, host.work("copy")), EROFS},
      {request::link(secret, host.work("copy")), EACCES},
      {request::rename(host.work("file"), secret), EACCES},
      {request::rename(host.work("sub"), host.work("moved")), EBUSY},
      {request::remove(input), EROFS},
      {request::remove(host.work(), true), EBUSY},
      {pb::FilesRequest(), ENOSYS},
  };
  for (const auto& [asked, error] : cases) {
    EXPECT_EQ(host.ask(asked).error(), error) << asked.path().substr(0, 80) << " " << asked.body_case();
  }
  EXPECT_EQ(describe_tree(host.dir / "private"), before);
  EXPECT_THAT(names_in(host, host.dir.path()), ElementsAre("private", "work"));
  EXPECT_THAT(names_in(host, host.dir / "private"), IsEmpty());
  EXPECT_EQ(host.ask(request::make(host.dir / "private/out")).error(), 0);
  EXPECT_EQ(host.ask(request::make(host.work("program"), S_IFREG | 06777)).info().mode(), S_IFREG | 0777U);
}

TEST(ServedPaths, AnUnservedPathIsNamedOnce) {
  SubmitHost host;
  host.dir.write("data set/a", "a");
  host.begin();
  const pb::FilesRequest asked = request::stat(host.dir / "data set");
  const auto note = ElementsAre(HasSubstr("submit_host_paths = " + host.dir / "data set:ro"));
  EXPECT_THAT(host.ask(asked).notes(), note);
  host.restart_service();
  EXPECT_THAT(must(host.handle(host.last_request, asked)).notes(), note) << "the first reply may have been lost";
  EXPECT_THAT(host.ask(asked).notes(), IsEmpty());
  EXPECT_THAT(host.ask(request::stat(host.dir / "data set/a")).notes(), IsEmpty()) << "it would tell what is there";
  EXPECT_THAT(host.ask(request::stat(host.dir / "missing")).notes(), IsEmpty());
  host.begin();
  EXPECT_THAT(host.ask(asked).notes(), IsEmpty());

  host.job.set(attr::kSubmitHostPaths, " " + host.dir / "data set:RO, ");
  host.begin();
  EXPECT_EQ(host.ask(request::read(host.dir / "data set/a")).data(), "a");
  EXPECT_THAT(host.ask(request::make(host.dir / "data set/b")).notes(),
              ElementsAre(AllOf(HasSubstr("read-only"), HasSubstr(host.dir / "data set:rw"))));
}

TEST(ServedPaths, AScriptBringsItsVirtualenvAndThatOnesPython) {
  SubmitHost host;
  host.dir.write("python/bin/python3", "", 0755);
  host.dir.write("python/lib/python3.12/os.py", "");
  host.dir.write("venv/pyvenv.cfg", "");
  host.dir.write("tools/other", "");
  make_link("../../python/bin/python3", host.dir / "venv/bin/python");
  host.job.set(attr::kCmd, host.dir.write("tools/bin/run", "#! " + host.dir / "venv/bin/python -u\r\n", 0755));
  EXPECT_THAT(host.begin().under_tmp(), ElementsAre(host.dir.path()));
  for (const char* name : {"tools/bin/run", "venv/pyvenv.cfg", "venv/bin/python", "python/lib/python3.12/os.py"}) {
    EXPECT_EQ(host.ask(request::stat(host.dir / name)).info().access(), Info::PROGRAM) << name;
  }
  EXPECT_EQ(host.ask(request::stat(host.dir / "tools/other")).error(), ENOENT);
}

TEST(ServedPaths, NamedPathsMayPassThroughLinksButTheJobCannotRedirectThem) {
  SubmitHost host;
  const std::string secret = host.dir.write("private/secret", "secret");
  make_link("work", host.dir / "shortcut");
  host.job.set(attr::kIwd, host.dir / "shortcut");
  host.job.set(attr::kOut, "out");
  host.begin();
  EXPECT_EQ(host.ask(request::stat(host.dir / "shortcut")).info().target(), "work");
  EXPECT_EQ(host.ask(request::make(host.work("out"), S_IFLNK, secret)).error(), 0);
  host.restart_service();
  EXPECT_EQ(host.ask(request::read(secret)).error(), ENOENT);
  host.begin(host.start_epoch());
  EXPECT_EQ(host.ask(request::read(secret)).error(), ENOENT);
}

TEST(ServedPaths, ABadJobIsToldWhy) {
  const std::tuple<classad::Name, const char*, const char*> cases[] = {
      {attr::kIwd, "/no/such/folder", "/no/such/folder, is missing"},
      {attr::kIwd, "/dev/shm", "/dev/shm can't be"},
      {attr::kSubmitHostPaths, "data:ro", "\"data:ro\" in SubmitHostPaths"},
  };
  for (const auto& [name, value, cause] : cases) {
    SubmitHost host;
    host.job.set(name, value);
    pb::FilesRequest begin;
    begin.mutable_begin();
    const auto reply = host.handle(1, begin);
    ASSERT_FALSE(reply) << value;
    EXPECT_THAT(reply.error().cause, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace gleaner::test
