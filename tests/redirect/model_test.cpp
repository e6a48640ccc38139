// Random operations on a redirected root and on a local folder must have the same results, while the shadow crashes;
// and a rollback must bring back exactly what a snapshot saw.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/digest.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "tests/redirect/mounted.h"

namespace gleaner::test {
namespace {

// One side of the comparison. Two of them with one seed make the same calls.
class Actor {
 public:
  Actor(std::string root, unsigned seed) : root_(std::move(root)), random_(seed) {}

  void close_all() { files_ = {}; }

  // Says what it did and what came of it.
  std::string step() {
    const std::string a = pick_path(), b = pick_path();
    Fd& file = files_[pick(files_.size())];
    const auto offset = static_cast<off_t>(pick_size());
    const std::size_t size = pick_size();
    const unsigned choice = pick(1000);
    const auto at = [&](const std::string& name) { return root_ + name; };
    switch (pick(24)) {
      case 0:
      case 1:
      case 2:
      case 3:
      case 4: {
        constexpr std::array kFlags{O_RDONLY,           O_RDWR,
                                    O_RDWR | O_CREAT,   O_WRONLY | O_CREAT | O_TRUNC,
                                    O_RDWR | O_APPEND,  O_WRONLY | O_CREAT | O_APPEND,
                                    O_WRONLY | O_CREAT, O_RDWR | O_CREAT | O_EXCL};
        const int flags = kFlags[choice % kFlags.size()];
        file.reset(::open(at(a).c_str(), flags | O_CLOEXEC, choice % 5 == 0 ? 0444 : 0644));
        return outcome(fmt::format("open {} {:o}", a, flags), file ? 0 : -1);
      }
      case 5:
      case 6:
      case 7:
      case 8:
      case 9: {
        const std::string data = noise(size, choice);
        return outcome(fmt::format("write {}@{}", size, offset), ::pwrite(file.get(), data.data(), size, offset));
      }
      case 10:
      case 11: {
        const auto data = read_at(file.get(), size, offset);
        return fmt::format("read {}@{}: {}", size, offset, data ? to_hex(sha256(*data)) : data.error().cause);
      }
      case 12:
        return outcome(fmt::format("ftruncate {}", size), ::ftruncate(file.get(), static_cast<off_t>(size)));
      case 13:
        return outcome("unlink " + a, ::unlink(at(a).c_str()));
      case 14:
      case 15:
        return outcome("rename " + a + " " + b, ::renameat2(AT_FDCWD, at(a).c_str(), AT_FDCWD, at(b).c_str(),
                                                            choice % 4 == 0 ? RENAME_NOREPLACE : 0));
      case 16:
        return outcome("mkdir " + a, ::mkdir(at(a).c_str(), 0750));
      case 17:
        return outcome("rmdir " + a, ::rmdir(at(a).c_str()));
      case 18:
        return outcome("link " + a + " " + b, ::link(at(a).c_str(), at(b).c_str()));
      case 19:
        if (choice % 2 == 0) return outcome("symlink " + a, ::symlink(b.c_str() + 1, at(a).c_str()));
        return outcome("truncate " + a, ::truncate(at(a).c_str(), offset));
      case 20:
        return outcome("chmod " + a, ::chmod(at(a).c_str(), 0700 | (choice & 077)));
      case 21: {
        const std::array<timespec, 2> times{{{choice, 1}, {choice, 2}}};
        return outcome("futimens", ::futimens(file.get(), times.data()));
      }
      default: {
        struct stat status{};
        const int result = choice % 2 == 0 ? ::fstat(file.get(), &status) : ::lstat(at(a).c_str(), &status);
        if (result < 0 || S_ISDIR(status.st_mode)) return outcome("stat " + a, result);
        return fmt::format("stat {} {}: {:o} {} {}", choice % 2, a, status.st_mode, status.st_size, status.st_nlink);
      }
    }
  }

 private:
  unsigned pick(std::size_t count) { return random_() % count; }
  std::size_t pick_size() { return pick(std::array{20, 9000, 300'000, 20, 9000, 1'500'000}[pick(6)]); }

  std::string pick_path() {
    std::string path;
    for (unsigned depth = 1 + pick(5) / 3 + pick(9) / 8; depth > 0; --depth) {
      path += std::array{"/a", "/b", "/c", "/d é", "/e"}[pick(5)];
    }
    return path;
  }

  static std::string noise(std::size_t size, unsigned seed) {
    std::string data = sha256(std::to_string(seed)) + "odd";
    while (data.size() < size) data += data;
    return data.substr(0, size);
  }

  static std::string outcome(const std::string& call, ssize_t result) {
    return fmt::format("{}: {}", call, result < 0 ? std::strerror(errno) : std::to_string(result));
  }

  std::string root_;
  std::mt19937 random_;
  std::array<Fd, 5> files_;
};

struct Checkpoint {
  std::optional<startd::FileSnapshot> snapshot;
  std::map<std::string, std::string> tree;
};

void run_model(unsigned seed) {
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
    for (int step = 0; step < 250; ++step) {
      const std::string expected = local.step();
      story += expected + "\n";
      ASSERT_EQ(remote.step(), expected) << story;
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
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    run_model(seed);
  }
}

}  // namespace
}  // namespace gleaner::test
