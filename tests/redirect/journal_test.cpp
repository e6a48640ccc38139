// Changes happen once and are undone exactly, wherever the shadow is killed, and never at someone else's cost.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/files.h"
#include "job/attributes.h"
#include "shadow/files/rollback.h"
#include "tests/redirect/submit_host.h"

namespace gleaner::test {
namespace {

using Disks = SubmitHost::Disks;
using Requests = std::vector<pb::FilesRequest>;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

void append_as_someone_else(const std::string& path, std::string_view text) {
  must(write_all(must(open_file(path, O_WRONLY | O_APPEND)).get(), text));
}

void run_all(SubmitHost& host, const Requests& requests) {
  for (const pb::FilesRequest& asked : requests) ASSERT_EQ(host.ask(asked).error(), 0) << asked.path();
}

// Runs `action` in a child, and kills that as it enters its Nth system call that can change a file. False if it ended.
bool kill_at_change(int count, const std::function<void()>& action) {
  constexpr std::array kChanging{SYS_write,     SYS_pwrite64, SYS_ftruncate, SYS_mknodat,  SYS_mkdirat,
                                 SYS_symlinkat, SYS_linkat,   SYS_renameat2, SYS_renameat, SYS_unlinkat,
                                 SYS_utimensat, SYS_fsync,    SYS_fdatasync, SYS_fchownat};
  const pid_t child = ::fork();
  if (child == 0) {
    if (::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) ::_exit(1);
    ::raise(SIGSTOP);
    action();
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  ::ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
  while (WIFSTOPPED(status)) {
    __ptrace_syscall_info call{};
    ::ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call);
    const bool crashed = WSTOPSIG(status) != SIGSTOP && WSTOPSIG(status) != (SIGTRAP | 0x80);
    EXPECT_FALSE(crashed) << "signal " << WSTOPSIG(status);
    if (crashed || (call.op == PTRACE_SYSCALL_INFO_ENTRY &&
                    std::ranges::count(kChanging, static_cast<long>(call.entry.nr)) != 0 && --count == 0)) {
      ::kill(child, SIGKILL);
      ::waitpid(child, &status, 0);
      return !crashed;
    }
    ::ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
    ::waitpid(child, &status, 0);
  }
  EXPECT_EQ(status, 0);
  return false;
}

// Runs `action` on a thread for which fsync() fails.
void with_failing_disk(const std::function<void()>& action) {
  std::thread([&] {
    sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsync, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EIO),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const sock_fprog filter{std::size(rules), rules};
    ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    action();
  }).join();
}

// Every kind of change, to old files and to new.
Requests prepare_script(SubmitHost& host) {
  host.dir.write("work/log", "one\n");
  host.dir.write("work/table", std::string(70'000, 't'));
  host.dir.write("work/locked", "read-only", 0444);
  host.dir.write("work/old/result", "old result", 0640);
  host.dir.write("work/twin", "twin");
  EXPECT_EQ(::link(host.work("twin").c_str(), host.work("twin2").c_str()), 0);
  EXPECT_EQ(::symlink("log", host.work("pointer").c_str()), 0);
  const auto at = [&](const char* name) { return host.work(name); };
  return {request::append(at("log"), "two\n"),
          request::append(at("log"), "two\n"),
          request::write(at("table"), 65'530, "across two blocks"),
          request::truncate(at("table"), 10),
          request::write(at("locked"), 0, "READ"),
          request::make(at("draft")),
          request::write(at("draft"), 0, "new result"),
          request::rename(at("draft"), at("old/result")),
          request::rename(at("old"), at("new")),
          request::link(at("log"), at("new/log")),
          request::remove(at("twin"), false, at("twin2")),
          request::remove(at("new/result")),
          request::remove(at("pointer")),
          request::make(at("old"), S_IFDIR | 0755),
          request::chmod(at("new"), 0500),
          request::remove(at("old"), true),
          request::remove(at("table"))};
}

class Killed : public ::testing::TestWithParam<Disks> {};

TEST_P(Killed, ARunGoesOnOrIsRolledBack) {
  SKIP_UNLESS(enter_private_mounts(), "needs root, to mount small file systems");
  std::map<std::string, std::string> finished;
  {
    SubmitHost host(GetParam());
    const Requests script = prepare_script(host);
    host.begin();
    run_all(host, script);
    finished = describe_tree(host.work());
    EXPECT_EQ(host.dir.read("work/log"), "one\ntwo\ntwo\n");
  }
  auto* const answered =
      static_cast<std::size_t*>(::mmap(nullptr, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int kills = 0;
  for (bool killed = true; killed && !HasFailure(); ++kills) {
    SCOPED_TRACE("kill " + std::to_string(kills));
    SubmitHost host(GetParam());
    const Requests script = prepare_script(host);
    const auto before = describe_tree(host.work(), true);
    host.begin();
    host.restart_service();
    const auto go_on = [&] {
      for (; *answered < script.size(); ++*answered) {
        EXPECT_EQ(must(host.handle(2 + *answered, script[*answered])).error(), 0) << *answered;
      }
    };
    *answered = 0;
    killed = kill_at_change(1 + kills / 2, go_on);
    if (kills % 2 == 0) {
      go_on();
      EXPECT_EQ(describe_tree(host.work()), finished);
    }
    EXPECT_EQ(host.begin().conflict(), "");
    EXPECT_EQ(describe_tree(host.work(), true), before);
  }
  EXPECT_GT(kills, 100);
  ::munmap(answered, 8);
}

TEST_P(Killed, ARollbackIsRepeated) {
  SKIP_UNLESS(enter_private_mounts(), "needs root, to mount small file systems");
  int kills = 0;
  for (bool killed = true; killed && !HasFailure();) {
    SCOPED_TRACE("kill " + std::to_string(++kills));
    SubmitHost host(GetParam());
    const Requests script = prepare_script(host);
    const auto before = describe_tree(host.work(), true);
    host.begin();
    run_all(host, {script.begin(), script.begin() + 7});
    host.start_epoch();
    run_all(host, {script.begin() + 7, script.end()});
    killed = kill_at_change(kills, [&] { host.begin(); });
    EXPECT_EQ(host.begin().conflict(), "");
    EXPECT_EQ(describe_tree(host.work(), true), before);
  }
  EXPECT_GT(kills, 50);
}

INSTANTIATE_TEST_SUITE_P(Journal, Killed, ::testing::Values(Disks::one_in_memory, Disks::two),
                         [](const auto& disks) { return disks.param == Disks::two ? "TwoDisks" : "OneDisk"; });

TEST(Journal, WhatSomeoneElseWroteIsNeverUndone) {
  using Meddling = std::function<void(SubmitHost&)>;
  const Meddling edit = [](SubmitHost& host) { host.dir.write("work/file", "mine"); };
  const Meddling add = [](SubmitHost& host) { append_as_someone_else(host.work("file"), "mine"); };
  const Meddling save_as = [](SubmitHost& host) { must(replace_file_durably(host.work("file"), "mine")); };
  const struct {
    const char* name;
    std::function<Requests(const std::string&)> job;
    Meddling meddling;
  } cases[] = {
      {"overwritten, edited", [](auto file) { return Requests{request::write(file, 0, "job")}; }, edit},
      {"overwritten, added to", [](auto file) { return Requests{request::write(file, 0, "job")}; }, add},
      {"overwritten, replaced", [](auto file) { return Requests{request::write(file, 0, "job")}; }, save_as},
      {"appended to, edited", [](auto file) { return Requests{request::append(file, "job")}; }, edit},
      {"removed, made again", [](auto file) { return Requests{request::remove(file)}; }, edit},
      {"moved away, made again", [](auto file) { return Requests{request::rename(file, file + "2")}; }, edit},
      {"put in place, added to",
       [](auto file) {
         return Requests{request::make(file + "2"), request::write(file + "2", 0, "job"),
                         request::rename(file + "2", file)};
       },
       add},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    SubmitHost host;
    const std::string file = host.dir.write("work/file", "original");
    host.begin();
    const std::uint64_t epoch = host.start_epoch();
    run_all(host, {request::make(host.work("earlier"))});
    run_all(host, c.job(file));
    c.meddling(host);
    const std::string theirs = host.dir.read("work/file");
    for (int attempt = 0; attempt < 2; ++attempt) EXPECT_THAT(host.begin(epoch).conflict(), HasSubstr(file));
    EXPECT_EQ(host.dir.read("work/file"), theirs);

    host.job.set(job::attr::kAcceptFileChanges, true);
    const pb::FilesReply accepted = host.begin(epoch);
    EXPECT_EQ(accepted.conflict(), "");
    EXPECT_THAT(accepted.notes(), ::testing::Contains(HasSubstr(file)));
    EXPECT_EQ(host.dir.read("work/file"), theirs);
    EXPECT_EQ(host.dir.read("work/earlier"), "<missing>");
  }
}

TEST(Journal, AnEditIsNotHiddenByTheJobsLaterWritesAndOneBeforeTheEpochIsNoConflict) {
  SubmitHost host;
  const std::string file = host.dir.write("work/file", "original");
  host.begin();
  run_all(host, {request::write(file, 0, "1")});
  host.dir.write("work/file", "mine");
  const std::uint64_t epoch = host.start_epoch();
  run_all(host, {request::write(file, 0, "2")});
  EXPECT_EQ(host.begin(epoch).conflict(), "");
  EXPECT_EQ(host.dir.read("work/file"), "mine");
  run_all(host, {request::write(file, 0, "3")});
  EXPECT_THAT(host.begin().conflict(), HasSubstr(file));
}

TEST(Journal, ASharedLogAndItsFolderAreLeftAlone) {
  SubmitHost host;
  const std::string log = host.work("logs/all");
  host.begin();
  run_all(host, {request::make(host.work("logs"), S_IFDIR | 0755), request::make(log), request::append(log, "a1\n")});
  append_as_someone_else(log, "b1\n");
  run_all(host, {request::append(log, "a2\n")});
  const pb::FilesReply begun = host.begin();
  EXPECT_EQ(begun.conflict(), "");
  EXPECT_THAT(begun.notes(), ElementsAre(HasSubstr("others append to " + log), HasSubstr("is left in place")));
  EXPECT_EQ(host.dir.read("work/logs/all"), "a1\nb1\na2\n");
}

TEST(Journal, AppendsAndNewFilesTakeOneRecordEach) {
  SubmitHost host;
  const std::string log = host.dir.write("work/log", "start\n");
  host.begin();
  run_all(host, {request::make(host.work("new"))});
  for (int line = 0; line < 50; ++line) {
    run_all(host, {request::append(log, "line\n"), request::write(host.work("new"), line % 7, "text")});
  }
  EXPECT_EQ(must(shadow::UndoLog::open(host.spool() + "/files/0000000000000000.undo")).size(), 1U + 2U);
}

TEST(Journal, AnUnknownHardLinkAndASparseFileComeBack) {
  SubmitHost host;
  const std::string first = host.dir.write("work/first", "content"), sparse = host.dir.write("work/sparse", "head");
  ASSERT_EQ(::link(first.c_str(), host.work("second").c_str()), 0);
  constexpr std::uint64_t kFar = std::uint64_t{1} << 36;
  must(write_all_at(must(open_file(sparse, O_WRONLY)).get(), "tail", kFar));
  host.begin();
  run_all(host, {request::remove(first), request::write(host.work("second"), 0, "C"), request::truncate(sparse, 2),
                 request::write(sparse, 1'000'000, "in the hole")});
  EXPECT_EQ(host.ask(request::stat(host.work("second"))).info().links(), 1U);
  EXPECT_EQ(host.begin().conflict(), "");
  EXPECT_EQ(host.dir.read("work/first"), "content");
  EXPECT_EQ(must(shadow::status_at(AT_FDCWD, first)).st_nlink, 2U);
  const Fd file = must(open_file(sparse, O_RDONLY));
  EXPECT_EQ(must(read_at(file.get(), 4, 0)) + must(read_at(file.get(), 9, kFar)), "headtail");
  EXPECT_EQ(must(read_at(file.get(), 4, 1'000'000)), std::string(4, '\0'));
}

TEST(Journal, ForgottenAndRolledBackEpochsAreRefused) {
  SubmitHost host;
  const std::string file = host.dir.write("work/file", "content");
  host.begin();
  run_all(host, {request::remove(file)});
  const std::uint64_t first = host.start_epoch(), second = host.start_epoch();
  pb::FilesRequest forget;
  forget.mutable_forget()->set_before_epoch(first);
  host.ask(forget);
  EXPECT_THAT(must(list_dir(host.spool() + "/files/kept")), IsEmpty());
  EXPECT_THAT(host.begin().conflict(), HasSubstr("can no longer be undone"));
  EXPECT_EQ(host.begin(first).conflict(), "");
  EXPECT_GT(host.start_epoch(), second);
  EXPECT_THAT(host.begin(second).conflict(), HasSubstr("is gone"));
}

TEST(Journal, AfterAPowerCutWritesThatTheLedgerMissedAreStillUndone) {
  SubmitHost host;
  const std::string log = host.dir.write("work/log", "one\n"), ledger = host.spool() + "/files/ledger";
  host.begin();
  run_all(host, {request::append(log, "two\n")});
  const std::string synced = must(read_file(ledger));
  run_all(host,
          {request::append(log, "three\n"), request::make(host.work("new")), request::append(host.work("new"), "x")});
  host.restart_service();
  must(write_file(ledger, synced));

  auto journal = must(shadow::Journal::open(host.spool() + "/files", {.id = 1, .started_ns = INT64_MAX}));
  EXPECT_EQ(journal.ledger().progress().run, 0U) << "the run must not go on";
  EXPECT_FALSE(must(shadow::roll_back(journal, 0, false)).conflict);
  EXPECT_EQ(host.dir.read("work/log"), "one\n");
  EXPECT_EQ(host.dir.read("work/new"), "<missing>");
  const auto refused = host.handle(99, request::append(log, "four\n"));
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().cause, HasSubstr("restarted"));
}

TEST(Journal, AfterAFailedSyncNothingCountsUntilARollback) {
  SubmitHost host;
  const std::string log = host.dir.write("work/log", "one\n");
  host.begin();
  const std::uint64_t epoch = host.start_epoch();
  run_all(host, {request::append(log, "two\n")});
  pb::FilesRequest sync, start;
  sync.mutable_sync();
  start.mutable_start_epoch();
  with_failing_disk([&] { EXPECT_FALSE(host.handle(++host.last_request, start)); });
  for (int shadows = 0; shadows < 2; ++shadows, host.restart_service()) {
    EXPECT_FALSE(host.handle(++host.last_request, start));
    EXPECT_FALSE(host.handle(++host.last_request, sync));
  }
  EXPECT_EQ(host.begin(epoch).conflict(), "");
  EXPECT_EQ(host.dir.read("work/log"), "one\n");
  EXPECT_GT(host.start_epoch(), epoch);
}

TEST(UndoLog, DropsATornEndAndRefusesOtherDamage) {
  const TempDir dir;
  const std::string path = dir / "log";
  auto log = must(shadow::UndoLog::create(path, {}));
  must(log.add({}, "first data"));
  const std::size_t last_start = dir.read("log").size();
  must(log.add({}, "second data"));
  const std::string whole = dir.read("log");

  for (std::size_t size = last_start; size < whole.size(); size += 7) {
    dir.write("log", whole.substr(0, size));
    EXPECT_EQ(must(shadow::UndoLog::open(path)).size(), 2U) << size;
  }
  for (std::size_t at = 0; at < last_start; ++at) {
    std::string damaged = whole;
    damaged[at] ^= 2;  // Among them is a newer version.
    dir.write("log", damaged);
    std::string data;
    const auto opened = shadow::UndoLog::open(path);
    EXPECT_FALSE(opened && opened->size() > 1 && opened->read(0, &data) && opened->read(1, &data)) << at;
    EXPECT_EQ(dir.read("log"), damaged) << at;
  }
}

}  // namespace
}  // namespace gleaner::test
