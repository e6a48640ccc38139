// A redirected root as a job and its starter use it: real programs, pinned files, the cache, and failures.
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "job/attributes.h"
#include "tests/redirect/mounted.h"

namespace gleaner::test {
namespace {

namespace attr = job::attr;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct stat status_of(const Fd& file) {
  struct stat status{};
  EXPECT_EQ(::fstat(file.get(), &status), 0);
  return status;
}

std::string content_of(const Fd& file) { return must(read_at(file.get(), 8 << 20, 0)); }

TEST(RedirectedRoot, RunsTheSubmitHostsPrograms) {
  SKIP_WITHOUT_FUSE();
  SubmitHost host;
  host.dir.write("elsewhere/data", "data");
  host.dir.write("work/job.sh", R"(set -e
    seq 200000 | gzip > numbers.gz
    mkdir -p a/b && mv numbers.gz a/b && tar cf all.tar a && rm -r a && tar xf all.tar
    mkfifo pipe && { gzip -dc a/b/numbers.gz > pipe & } && tail -n 1 pipe
    cp /bin/echo . && flock lock ./echo copied
    touch /usr/new || echo read-only
    cat ../elsewhere/data || cat ../elsewhere/data || echo hidden
    ls -A /proc /sys | grep -vc '^/\|^$' || true)");
  const auto before = describe_tree(host.work(), true);
  Mounted mounted(host, 0.01);
  ASSERT_OK(mounted.start());
  // The shell needs /dev/null for a command in the background.
  ASSERT_EQ(::mount("/dev", mounted.at("/dev").c_str(), nullptr, MS_BIND, nullptr), 0);
  const Captured job = must(
      capture({.argv = {"/usr/sbin/chroot", mounted.at(""), "/bin/sh", "-c", "cd " + host.work() + " && . ./job.sh"},
               .environment = std::vector<std::string>{"PATH=/usr/bin:/bin"}},
              200s));
  EXPECT_EQ(job.out, "200000\ncopied\nread-only\nhidden\n0\n") << job.err;
  EXPECT_OK(mounted.finish());
  EXPECT_THAT(mounted.notes(), ElementsAre(HasSubstr("submit_host_paths = " + host.dir / "elsewhere:ro")));
  EXPECT_EQ(::setxattr(mounted.work("lock").c_str(), "user.a", "b", 1, 0) == 0 ? 0 : errno, EOPNOTSUPP);
  ASSERT_OK(mounted.start());
  EXPECT_EQ(describe_tree(host.work(), true), before);
}

TEST(RedirectedRoot, ALaterRunAsksAheadAndStillSeesWhatHasChanged) {
  SKIP_WITHOUT_FUSE();
  constexpr int kPackages = 90;
  SubmitHost host;
  host.dir.write("venv/pyvenv.cfg", "");
  host.job.set(attr::kCmd, host.dir.write("venv/bin/python", "", 0755));
  const auto module = [](int number) { return "venv/lib/package" + std::to_string(number) + "/module"; };
  for (int number = 0; number < kPackages; ++number) host.dir.write(module(number), "old");
  Mounted mounted(host);
  const auto total_size = [&] {
    must(mounted.start());
    off_t bytes = 0;
    for (int number = 0; number < kPackages; ++number) {
      struct stat status{};
      if (::stat(mounted.at(host.dir / module(number)).c_str(), &status) == 0) bytes += status.st_size;
    }
    return bytes;
  };
  EXPECT_EQ(total_size(), 3 * kPackages);
  EXPECT_GT(mounted.shadow().round_trips, kPackages);

  host.dir.write(module(5), "longer");
  must(remove_tree(host.dir / "venv/lib/package6"));
  EXPECT_EQ(total_size(), 3 * kPackages);
  EXPECT_LT(mounted.shadow().round_trips, kPackages / 5);
  EXPECT_THAT(mounted.notes(), IsEmpty());
}

TEST(RedirectedRoot, ASnapshotHoldsWhatWasWrittenThroughASharedMapping) {
  SKIP_WITHOUT_FUSE();
  SKIP_UNLESS(find_program("python3"), "needs python3");
  SubmitHost host;
  host.dir.write("work/mapped", "........");
  Mounted mounted(host);
  ASSERT_OK(mounted.start());
  const Pipe said = must(make_pipe());
  const char* program = R"(
import mmap, os, signal, sys
with open(sys.argv[1], "r+b") as file:
    mapping = mmap.mmap(file.fileno(), 0)
mapping[2:4] = b"ok"
os.write(1, b"!")
signal.pause())";
  const Child job =
      must(spawn({.argv = {"python3", "-c", program, mounted.work("mapped")}, .fds = {{1, said.write.get()}}}));
  set_nonblocking(said.read.get());
  char mark = 0;
  ASSERT_TRUE(eventually([&] { return ::read(said.read.get(), &mark, 1) == 1; }));
  ASSERT_OK(mounted.snapshot());
  EXPECT_EQ(host.dir.read("work/mapped"), "..ok....");
}

TEST(RedirectedRoot, ALibraryInUseOutlivesItsUpgrade) {
  SKIP_WITHOUT_FUSE();
  const std::string old_content = std::string(2 << 20, 'o') + "ld";
  for (const std::string name : {"software/v1/libx.so", "work/v1/libx.so"}) {
    for (const bool before_snapshot : {true, false}) {
      SCOPED_TRACE(name + (before_snapshot ? " before the snapshot" : " after it"));
      SubmitHost host;
      const std::string library = host.dir.write(name, old_content);
      host.job.set(attr::kSubmitHostPaths, host.dir / "software:ro");
      Mounted mounted(host, 0.2);
      ASSERT_OK(mounted.start());
      Fd file = must(open_file(mounted.at(library), O_RDONLY));
      const struct stat then = status_of(file);
      if (before_snapshot) must(replace_file_durably(library, "new"));
      EXPECT_TRUE(content_of(file) == old_content);
      const auto snapshot = must(mounted.snapshot());
      file.reset();
      must(remove_tree(std::string(parent_of(library))));

      for (int move = 0; move < 2; ++move) {
        mounted.empty_cache();
        ASSERT_OK(mounted.start(snapshot));
        file = must(open_file(mounted.at(library), O_RDONLY));
        EXPECT_TRUE(content_of(file) == old_content);
        EXPECT_EQ(status_of(file).st_nlink, then.st_nlink);
        EXPECT_EQ(status_of(file).st_ino, then.st_ino);
        EXPECT_OK(mounted.snapshot());
        file.reset();
      }
      const std::string stored = host.spool() + "/files/contents";
      EXPECT_EQ(must(list_dir(stored)).size(), 1U);
      const auto later = must(mounted.snapshot());
      mounted.as_startd([&](auto& root) { EXPECT_OK(root.forget_before(later.epoch)); });
      EXPECT_THAT(must(list_dir(stored)), IsEmpty());
    }
  }
}

TEST(RedirectedRoot, AnOpenFileKeepsItsOtherNameAcrossMoves) {
  SKIP_WITHOUT_FUSE();
  SubmitHost host;
  Mounted mounted(host);
  ASSERT_OK(mounted.start());
  Fd file = must(open_file(mounted.work("draft"), O_RDWR | O_CREAT, 0644));
  ASSERT_EQ(::link(mounted.work("draft").c_str(), mounted.work("final").c_str()), 0);
  for (int move = 0; move < 2; ++move) {
    const auto snapshot = must(mounted.snapshot());
    file.reset();
    ASSERT_OK(mounted.start(snapshot));
    file = must(open_file(mounted.work("draft"), O_RDWR));
  }
  ASSERT_EQ(::unlink(mounted.work("draft").c_str()), 0);
  ASSERT_OK(write_all(file.get(), "result"));
  file.reset();
  ASSERT_OK(mounted.finish());
  EXPECT_EQ(host.dir.read("work/final"), "result");
}

TEST(RedirectedRoot, AWarmCacheSavesTheReads) {
  SKIP_WITHOUT_FUSE();
  SubmitHost host;
  Mounted mounted(host);
  for (const bool warm : {false, true}) {
    ASSERT_OK(mounted.start());
    EXPECT_TRUE(must(read_file(mounted.at("/usr/bin/env"))) == must(read_file("/usr/bin/env")));
    EXPECT_EQ(mounted.shadow().reads == 0, warm);
  }
  EXPECT_FALSE(path_exists(mounted.at("/usr/share/missing")));
  const int waits = mounted.shadow().waits;
  for (int name = 0; name < 20; ++name)
    EXPECT_FALSE(path_exists(mounted.at("/usr/share/missing" + std::to_string(name))));
  EXPECT_EQ(mounted.shadow().waits, waits);
}

TEST(RedirectedRoot, AnOpenFileLooksTheSameAfterARollback) {
  SKIP_WITHOUT_FUSE();
  SubmitHost host(SubmitHost::Disks::two);
  host.dir.write("work/database", "rows");
  Mounted mounted(host);
  ASSERT_OK(mounted.start());
  Fd file = must(open_file(mounted.work("database"), O_RDWR));
  const struct stat then = status_of(file);
  const auto snapshot = must(mounted.snapshot());
  must(remove_tree(mounted.work("database")));
  file.reset();
  ASSERT_OK(mounted.start(snapshot));
  ASSERT_EQ(::chmod(host.work("database").c_str(), 0666), 0);

  ASSERT_OK(mounted.start(snapshot));
  file = must(open_file(mounted.work("database"), O_RDWR));
  EXPECT_EQ(content_of(file), "rows");
  EXPECT_EQ(status_of(file).st_ino, then.st_ino);
  EXPECT_EQ(status_of(file).st_mode, then.st_mode);
  file.reset();

  host.dir.write("work/database", "someone else's rows");
  const Status refused = mounted.start(snapshot);
  ASSERT_FALSE(refused);
  EXPECT_TRUE(startd::is_file_conflict(refused.error()));
  EXPECT_THAT(refused.error().cause, HasSubstr(host.work("database")));
}

TEST(RedirectedRoot, AWriteThatIsLostIsNeverCheckpointed) {
  SKIP_WITHOUT_FUSE();
  SubmitHost host(SubmitHost::Disks::two);
  ASSERT_EQ(::mount("tmpfs", host.work().c_str(), "tmpfs", 0, "size=64k"), 0);
  Mounted mounted(host, 0.3);
  ASSERT_OK(mounted.start());
  const auto snapshot = must(mounted.snapshot());
  {
    const Fd file = must(open_file(mounted.work("large"), O_WRONLY | O_CREAT | O_APPEND));
    (void)write_all(file.get(), std::string(200'000, 'x'));  // It may hear of the failure now, or only later.
    EXPECT_EQ(::fsync(file.get()) == 0 ? 0 : errno, ENOSPC);
  }
  EXPECT_FALSE(mounted.snapshot());
  const Status finished = mounted.finish();
  ASSERT_FALSE(finished);
  EXPECT_THAT(finished.error().cause, HasSubstr(host.work("large") + " on the submit host: No space left"));
  ASSERT_OK(mounted.start(snapshot));
  EXPECT_THAT(describe_tree(host.work()), IsEmpty());
}

TEST(RedirectedRoot, WithAFullSpoolNothingIsOverwritten) {
  SKIP_WITHOUT_FUSE();
  SubmitHost host(SubmitHost::Disks::two);
  ASSERT_EQ(::mount(nullptr, (host.dir / "state").c_str(), nullptr, MS_REMOUNT, "size=64k"), 0);
  host.dir.write("work/large", std::string(200'000, 'x'));
  const auto before = describe_tree(host.work(), true);
  Mounted mounted(host);
  for (const bool removing : {false, true}) {
    ASSERT_OK(mounted.start());
    const std::string large = mounted.work("large");
    EXPECT_NE(removing ? ::unlink(large.c_str()) : ::truncate(large.c_str(), 0), 0);
    EXPECT_FALSE(mounted.finish()) << "the run must not count";
  }
  EXPECT_THAT(mounted.notes(), ::testing::Contains(HasSubstr("can't be journalled")).Times(2));
  EXPECT_EQ(describe_tree(host.work(), true), before);
}

TEST(RedirectedRoot, AnOutageBlocksTheJobUntilItIsAborted) {
  SKIP_WITHOUT_FUSE();
  SubmitHost host;
  Mounted mounted(host);
  ASSERT_OK(mounted.start());
  const int waits = mounted.shadow().waits;
  mounted.shadow().down = true;
  Child job = must(spawn({.argv = {"mkdir", mounted.work("folder")}}));
  EXPECT_TRUE(eventually([&] { return mounted.shadow().waits > waits; }));
  mounted.as_startd([](auto& root) { root.abort(); });
  EXPECT_FALSE(job.wait().success());
  EXPECT_FALSE(mounted.snapshot());
  EXPECT_THAT(mounted.notes(), IsEmpty());
}

TEST(RedirectedRoot, SmallWritesArriveInOrderWhileTheFileStaysOpen) {
  SKIP_WITHOUT_FUSE();
  SubmitHost host;
  Mounted mounted(host, 0.2);
  ASSERT_OK(mounted.start());
  const Fd log = must(open_file(mounted.work("log"), O_WRONLY | O_CREAT | O_APPEND));
  const Fd table = must(open_file(mounted.work("table"), O_RDWR | O_CREAT));
  std::string lines, rows;
  for (int number = 0; number < 3000; ++number) {
    const std::string text = std::to_string(number) + std::string(number % 500, '.') + "\n";
    const bool to_log = number % 100 < 90;
    must(write_all(to_log ? log.get() : table.get(), text));
    (to_log ? lines : rows) += text;
  }
  EXPECT_TRUE(eventually([&] { return host.dir.read("work/log") == lines && host.dir.read("work/table") == rows; }));
}

TEST(RedirectedRoot, ListsAFolderOfSeveralPages) {
  SKIP_WITHOUT_FUSE();
  SubmitHost host(SubmitHost::Disks::one_in_memory);
  for (int name = 0; name < 9000; ++name) must(write_file(host.work(std::to_string(name)), ""));
  Mounted mounted(host, 0.3);
  ASSERT_OK(mounted.start());
  EXPECT_TRUE(must(list_dir(mounted.work())) == must(list_dir(host.work())));
}

TEST(ContentCache, KeepsOnlyCheckedContentWithinItsLimit) {
  const TempDir dir;
  auto cache = must(startd::ContentCache::open(dir.path(), 25'000));
  const auto key = [](char letter, const char* scope = "") {
    return startd::ContentCache::Key{sha256(std::string(10'000, letter)), scope};
  };
  const auto insert = [&](const startd::ContentCache::Key& claimed, char letter) {
    Fd file = must(cache->make_file());
    must(write_all(file.get(), std::string(10'000, letter)));
    return cache->insert(claimed, std::move(file));
  };
  EXPECT_FALSE(insert(key('a'), 'x'));
  EXPECT_FALSE(cache->find(key('a')));
  EXPECT_FALSE(write_all(must(insert(key('a'), 'a')).get(), "poison"));
  ASSERT_OK(insert(key('b', "al"), 'b'));
  EXPECT_TRUE(cache->find(key('b', "al")));
  EXPECT_FALSE(cache->find(key('b', "bo")));
  EXPECT_FALSE(cache->find(key('b')));

  EXPECT_TRUE(cache->find(key('a')));
  ASSERT_OK(insert(key('c'), 'c'));
  EXPECT_FALSE(cache->find(key('b', "al"))) << "it was the least recently used";
  EXPECT_EQ(must(list_dir(dir.path())).size(), 2U);

  dir.write(to_hex(key('c').digest), "damaged by a power cut");
  cache = must(startd::ContentCache::open(dir.path(), 25'000));
  EXPECT_EQ(content_of(cache->find(key('a'))), std::string(10'000, 'a'));
  EXPECT_FALSE(cache->find(key('c')));
}

}  // namespace
}  // namespace gleaner::test
