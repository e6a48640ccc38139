// Random operations on a redirected root and on a local folder must have the same results, while the shadow crashes;
// and a rollback must bring back exactly what a snapshot saw.
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>

#include "base/digest.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "tests/redirect/mounted.h"

namespace gleaner::test {
namespace {

struct Outcome {
  std::string succeeded;  // The kind of call, if it did.
  std::string text;       // What was done, and what came of it.
};

// One side of the comparison. Two of them with one seed make the same calls.
class Actor {
 public:
  static constexpr std::size_t kKindsOnFiles = 12, kKindsOnPaths = 12;
  static constexpr std::size_t kKinds = kKindsOnFiles + kKindsOnPaths + 2;  // With open and mkfifo.

  Actor(std::string root, unsigned seed) : root_(std::move(root)), random_(seed) {}

  void close_all() { files_ = {}; }

  Outcome step() {
    const std::size_t kind = pick(kKindsOnFiles + kKindsOnPaths + 10);
    if (kind < kKindsOnFiles) return use_open_file(kind);
    if (kind < kKindsOnFiles + kKindsOnPaths) return use_path(kind - kKindsOnFiles);
    return kind % 2 == 0 ? open() : use_open_file(0);
  }

 private:
  Fd& pick_file() { return files_[pick(files_.size())]; }

  Outcome open() {
    constexpr std::array kFlags{O_RDONLY,           O_RDWR,
                                O_RDWR | O_CREAT,   O_WRONLY | O_CREAT | O_TRUNC,
                                O_RDWR | O_APPEND,  O_WRONLY | O_CREAT | O_APPEND,
                                O_WRONLY | O_CREAT, O_RDWR | O_CREAT | O_EXCL,
                                O_RDWR | O_TRUNC,   O_RDWR | O_CREAT | O_NOFOLLOW};
    const std::string path = pick_path();
    const int flags = kFlags[pick(kFlags.size())];
    const mode_t mode = pick(5) == 0 ? 0444 : 0644;
    Fd opened(::open((root_ + path).c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode));
    Outcome done = outcome("open", opened ? 0 : -1, fmt::format("{} {:o}", path, flags));
    if (opened) pick_file() = std::move(opened);
    return done;
  }

  Outcome use_open_file(std::size_t kind) {
    const int file = pick_file().get(), other = pick_file().get();
    auto offset = static_cast<off_t>(pick_size());
    const std::size_t size = pick_size();
    const unsigned choice = pick(1000);
    const std::string range = fmt::format("{}@{}", size, offset);
    struct stat status{};
    if (::fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return {};
    switch (kind) {
      case 0:
        return outcome("pwrite", ::pwrite(file, noise(size, choice).data(), size, offset), range);
      case 1:
        return outcome("write", ::write(file, noise(size, choice).data(), size), range);
      case 2: {
        const auto data = read_at(file, size, offset % (status.st_size + 10));
        return outcome("pread", data ? 0 : -1, data ? to_hex(sha256(*data)) : range);
      }
      case 3:
        return outcome("lseek", ::lseek(file, 0, choice % 2 == 0 ? SEEK_END : SEEK_CUR));
      case 4:
        return outcome("ftruncate", ::ftruncate(file, static_cast<off_t>(size)), range);
      case 5:
        return outcome("fchmod", ::fchmod(file, 0600 | (choice & 077)));
      case 6: {
        const std::array<timespec, 2> times{{{choice, 1}, {choice, 2}}};
        const int result = ::futimens(file, times.data()) | ::fstat(file, &status);
        return outcome("futimens", result, fmt::format("{}.{}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
      }
      case 7:
        return outcome("fstat", 0, looks(status));
      case 8:
        return outcome("fsync", ::fsync(file));
      case 9: {
        off_t from = 0;
        return outcome("copy_file_range", ::copy_file_range(file, &from, other, &offset, size % 9000, 0), range);
      }
      case 10:
        return outcome("flock", ::flock(file, std::array{LOCK_SH, LOCK_EX, LOCK_UN}[choice % 3] | LOCK_NB));
      default:
        return outcome("mmap", change_through_mapping(file, status.st_size, choice));
    }
  }

  // In a child: this process serves the mount, and must not wait for it with its own memory map locked.
  static int change_through_mapping(int file, std::size_t size, unsigned seed) {
    const pid_t child = ::fork();
    if (child == 0) {
      void* const mapping =
          ::mmap(nullptr, size, PROT_READ | PROT_WRITE, seed % 4 == 0 ? MAP_PRIVATE : MAP_SHARED, file, 0);
      if (mapping == MAP_FAILED) ::_exit(errno);
      for (std::size_t at = seed % size; at < size; at += 1 + size / 7)
        static_cast<unsigned char*>(mapping)[at] += seed | 1;
      ::_exit(::munmap(mapping, size) == 0 ? 0 : errno);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    EXPECT_TRUE(WIFEXITED(status)) << "signal " << WTERMSIG(status);
    errno = WEXITSTATUS(status);
    return errno == 0 ? 0 : -1;
  }

  Outcome use_path(std::size_t kind) {
    const std::string a = pick_path(), b = pick_path(), both = a + " " + b;
    const std::string whole_a = root_ + a, whole_b = root_ + b;
    const char *const path = whole_a.c_str(), *const to = whole_b.c_str();
    const unsigned choice = pick(1000);
    switch (kind) {
      case 0:
        return outcome("unlink", ::unlink(path), a);
      case 1:
        return outcome("rename", ::rename(path, to), both);
      case 2:
        return outcome("rename, not replacing", ::renameat2(AT_FDCWD, path, AT_FDCWD, to, RENAME_NOREPLACE), both);
      case 3:
        return outcome("mkdir", ::mkdir(path, 0750), a);
      case 4:
        return outcome("rmdir", ::rmdir(path), a);
      case 5:
        return outcome("link", ::link(path, to), both);
      case 6:
        if (choice % 4 == 0) return outcome("mkfifo", ::mkfifo(path, 0640), a);
        return outcome("symlink", ::symlink(std::string(name_of(b)).c_str(), path), both);
      case 7: {
        std::array<char, 64> target{};
        const ssize_t size = ::readlink(path, target.data(), target.size() - 1);
        return outcome("readlink", size, target.data());
      }
      case 8:
        return outcome("truncate", ::truncate(path, static_cast<off_t>(pick_size())), a);
      case 9:
        return outcome("chmod", ::chmod(path, 0700 | (choice & 077)), a);
      case 10: {
        const auto names = list_dir(std::string(parent_of(whole_a)));
        return outcome("list", names ? 0 : -1, names ? join(*names, "/") : a);
      }
      default: {
        struct stat status{};
        const int result = choice % 2 == 0 ? ::stat(path, &status) : ::lstat(path, &status);
        return outcome("stat", result, a + " " + looks(status));
      }
    }
  }

  static std::string looks(const struct stat& status) {
    if (S_ISDIR(status.st_mode)) return fmt::format("{:o}", status.st_mode);
    return fmt::format("{:o} {} {}", status.st_mode, status.st_size, status.st_nlink);
  }

  unsigned pick(std::size_t count) { return random_() % count; }
  std::size_t pick_size() { return pick(std::array{20, 9000, 300'000, 20, 9000, 1'500'000}[pick(6)]); }

  std::string pick_path() {
    std::string path;
    for (unsigned depth = 1 + pick(5) / 3 + pick(9) / 8; depth > 0; --depth) {
      path += std::array{"/a", "/b", "/c", "/d é", "/e"}[pick(5)];
      if (depth > 1 && pick(8) == 0) path += "/..";
    }
    return path;
  }

  static std::string noise(std::size_t size, unsigned seed) {
    std::string data = sha256(std::to_string(seed)) + "odd";
    while (data.size() < size) data += data;
    return data.substr(0, size);
  }

  // Callers make `result` and `detail` in either order, so making the detail must leave errno alone.
  static Outcome outcome(const char* kind, ssize_t result, const std::string& detail = {}) {
    return {result < 0 ? "" : kind,
            fmt::format("{} {}: {}", kind, detail, result < 0 ? std::strerror(errno) : std::to_string(result))};
  }

  std::string root_;
  std::mt19937 random_;
  std::array<Fd, 5> files_;
};

struct Checkpoint {
  std::optional<startd::FileSnapshot> snapshot;
  std::map<std::string, std::string> tree;
};

void run_model(unsigned seed, std::set<std::string>& succeeded) {
  SubmitHost host(
      std::array{SubmitHost::Disks::one, SubmitHost::Disks::two, SubmitHost::Disks::one_in_memory}[seed % 3]);
  host.dir.write("work/a", std::string(200'000, 'a'));
  host.dir.write("work/b/c", "there from the start");
  const std::string model = host.dir / "model";
  Mounted mounted(host, 0.05, seed);
  Actor local(model, seed), remote(mounted.work(), seed);
  std::mt19937 random(seed);
  std::vector<Checkpoint> kept{{std::nullopt, describe_tree(host.work(), true)}};

  for (int run = 0; run < 4; ++run) {
    kept.resize(kept.size() - random() % std::min<std::size_t>(kept.size(), 2));  // The newest may be unusable.
    ASSERT_OK(mounted.start(kept.back().snapshot));
    ASSERT_EQ(describe_tree(host.work(), true), kept.back().tree) << "at the start of run " << run;
    must(remove_tree(model));
    ASSERT_TRUE(must(capture({.argv = {"cp", "-a", host.work(), model}}, 60s)).exit.success());
    ASSERT_EQ(describe_tree(mounted.work()), describe_tree(model));

    std::string story;
    for (int step = 0; step < 300; ++step) {
      const Outcome expected = local.step();
      if (!expected.succeeded.empty()) succeeded.insert(expected.succeeded);
      story += expected.text + "\n";
      ASSERT_EQ(remote.step().text, expected.text) << story;
      if (random() % 100 != 0) continue;
      story += "snapshot\n";
      kept.push_back({must(mounted.snapshot()), describe_tree(host.work(), true)});
      ASSERT_EQ(describe_tree(host.work()), describe_tree(model)) << story;
      if (kept.size() <= 3) continue;
      kept.erase(kept.begin());
      mounted.as_startd([&](auto& root) { EXPECT_OK(root.forget_before(kept.front().snapshot->epoch)); });
    }
    local.close_all();
    remote.close_all();
    ASSERT_EQ(describe_tree(mounted.work()), describe_tree(model)) << story;
    ASSERT_EQ(describe_tree(host.work()), describe_tree(model)) << story;
    EXPECT_GT(mounted.shadow().crashes, 0);
  }
  EXPECT_OK(mounted.finish());
  EXPECT_THAT(mounted.notes(), ::testing::IsEmpty());
}

// GLEANER_TEST_SEEDS=N tries more than the usual few.
TEST(RedirectModel, MatchesALocalFolderAcrossCrashesAndRollbacks) {
  SKIP_WITHOUT_FUSE();
  const char* wanted = std::getenv("GLEANER_TEST_SEEDS");
  const auto seeds = static_cast<unsigned>(parse_int(wanted != nullptr ? wanted : "").value_or(6));
  std::set<std::string> succeeded;
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    run_model(seed, succeeded);
  }
  EXPECT_THAT(succeeded, ::testing::SizeIs(Actor::kKinds)) << "some kind of call only ever failed";
}

}  // namespace
}  // namespace gleaner::test
