#include "startd/transfer/transfer.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "base/text.h"
#include "classad/parse.h"
#include "shadow/transfer/destinations.h"
#include "tests/transfer/local_shadow.h"
#include "wire/transfer.pb.h"

namespace gleaner::startd {
namespace {

using job::HoldCode;
using test::must;
using test::noise;
using test::TempDir;
using ::testing::HasSubstr;

struct stat stat_of(const std::string& path) {
  struct stat info{};
  ::lstat(path.c_str(), &info);
  return info;
}

// Every name beneath a folder that is not itself a folder, in order.
std::string files_in(const std::string& dir, const std::string& prefix = "") {
  std::vector<std::string> found;
  for (const std::string& name : must(list_dir(dir))) {
    const std::string path = join_path(dir, name);
    std::string more = S_ISDIR(stat_of(path).st_mode) ? files_in(path, prefix + name + "/") : prefix + name;
    if (!more.empty()) found.push_back(std::move(more));
  }
  return join(found, " ");
}

void make_link(const std::string& target, const std::string& path) {
  ASSERT_EQ(::symlink(target.c_str(), path.c_str()), 0);
}

::testing::AssertionResult went_well(const TransferOutcome& outcome) {
  if (!outcome) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << one_line(outcome->problem);
}

// The submit host: Iwd is `home`, and Gleaner's own files are in `state`.
struct Host {
  TempDir home, state;
};

// One run of a job on a workstation.
struct Attempt {
  Attempt(const Host& host, const std::string& attributes, bool crashing, std::uint32_t number = 1,
          TransferSetup setup = {})
      : ad(*classad::parse_ad(
            fmt::format(R"([ Iwd = "{}"; GlobalJobId = "host#7.0#1"; {} ])", host.home.path(), attributes))),
        shadow(ad, {{7, 0}, number}, {host.state.path(), {host.state.path()}}),
        dir(must(open_file(scratch.path(), O_RDONLY | O_DIRECTORY))) {
    shadow.crashing = crashing;
    setup.scratch = dir.get();
    transfer.emplace(shadow, ad, std::move(setup));
  }

  TransferOutcome send() { return transfer->send_outputs(Transfer::Outputs::all); }
  Status settle() { return shadow.settle(transfer->staged_outputs()); }
  pb::Stored put(const std::vector<pb::Piece>& pieces) {
    pb::TransferRequest request;
    request.mutable_put()->mutable_pieces()->Add(pieces.begin(), pieces.end());
    request.mutable_put()->set_finish(true);
    pb::TransferReply reply;
    must(shadow.call(wire::Channel::transfer, request, reply));
    return reply.stored();
  }

  classad::ClassAd ad;
  test::LocalShadow shadow;
  TempDir scratch;
  Fd dir;
  std::optional<Transfer> transfer;
};

// Each test runs against a steady shadow, and against one that dies before every answer.
class Transfers : public ::testing::TestWithParam<bool> {
 protected:
  std::unique_ptr<Attempt> started(const std::string& attributes, std::uint32_t number = 1, TransferSetup setup = {}) {
    auto run = std::make_unique<Attempt>(host, attributes, GetParam(), number, std::move(setup));
    if (const auto failure = run->transfer->fetch_inputs()) throw std::runtime_error(one_line(failure->problem));
    return run;
  }

  Host host;
  const TempDir& home = host.home;
};
INSTANTIATE_TEST_SUITE_P(Shadow, Transfers, ::testing::Bool(),
                         [](const auto& mode) { return mode.param ? "Crashing" : "Steady"; });

TEST_P(Transfers, InputsLandWhereTheListSays) {
  for (const char* name : {"a/b/c.txt", "a/d é.txt", "top.txt"}) home.write(name, name);
  make_link("top.txt", home / "link");
  make_link("a/b", home / "folder-link");
  const struct {
    std::string list;
    bool preserve;
    const char* want;
  } cases[] = {
      {"a", false, "a/b/c.txt a/d é.txt"},
      {"a/", false, "b/c.txt d é.txt"},
      {" a/d é.txt , a/b/c.txt,", false, "c.txt d é.txt"},
      {"a/b/c.txt", true, "a/b/c.txt"},
      {"a/b/", true, "a/b/c.txt"},
      {"./a/../a/b", true, "a/b/c.txt"},
      {home / "a/b/c.txt", true, "c.txt"},
      {fmt::format("../{}/top.txt", name_of(home.path())), true, "top.txt"},
      {"link, folder-link", false, "folder-link/c.txt link"},
  };
  for (const auto& c : cases) {
    const auto run = started(fmt::format(R"(TransferInput = "{}"; PreserveRelativePaths = {})", c.list, c.preserve));
    EXPECT_EQ(files_in(run->scratch.path()), c.want) << c.list;
  }
}

TEST_P(Transfers, InputsOfEverySizeAndRoleArriveWhole) {
  const std::string big = noise(5'000'001);
  home.write("big", big, 0640);
  home.write("bin/tool", "#!/bin/sh\n", 0600);
  home.write("in/put", "");
  home.write("lib/x.jar", "jar");
  for (int i = 0; i < 30; ++i) home.write(fmt::format("many/{}", i), noise(100'000, i));
  const auto run = started(R"(Cmd = "bin/tool"; In = "in/put"; JarFiles = "lib/x.jar"; TransferInput = "big,many";
                              Out = "o"; Err = "./o")");
  const JobFiles& files = run->transfer->files();
  EXPECT_EQ(files.executable, "tool");
  EXPECT_EQ(files.input, "put");
  EXPECT_THAT(files.jars, ::testing::ElementsAre("x.jar"));
  EXPECT_EQ(files.error, files.output);
  EXPECT_FALSE(files.from_checkpoint);
  EXPECT_TRUE(run->scratch.read("big") == big);
  for (int i = 0; i < 30; ++i) EXPECT_TRUE(run->scratch.read(fmt::format("many/{}", i)) == noise(100'000, i)) << i;
  EXPECT_EQ(stat_of(run->scratch / "big").st_mode & 07777, 0640);
  EXPECT_EQ(stat_of(run->scratch / "tool").st_mode & 07777, 0755);
}

TEST_P(Transfers, BadInputsHoldTheJobAndNameTheFile) {
  home.write("loop/file", "12345");
  make_link("..", home / "loop/up");
  ASSERT_EQ(::mkfifo((home / "fifo").c_str(), 0644), 0);
  make_link(host.state.write("host.key", "secret"), home / "key");
  const struct {
    const char* attributes;
    HoldCode hold;
    int code;
    const char* text;
  } cases[] = {
      {R"(TransferInput = "gone.dat")", HoldCode::transfer_input_error, ENOENT, "gone.dat"},
      {R"(Cmd = "gone.sh")", HoldCode::transfer_input_error, ENOENT, "executable"},
      {R"(In = "loop")", HoldCode::transfer_input_error, EISDIR, "standard input"},
      {R"(TransferInput = "loop")", HoldCode::transfer_input_error, ELOOP, "loop/up"},
      {R"(TransferInput = "fifo")", HoldCode::transfer_input_error, EINVAL, "fifo"},
      {R"(TransferInput = "key")", HoldCode::transfer_input_error, EACCES, "Gleaner's own"},
      {R"(TransferInput = "osdf://a/b")", HoldCode::transfer_input_error, EPROTONOSUPPORT, "osdf://a/b"},
      {R"(TransferInput = "loop/file"; MaxTransferInputMB = 0)", HoldCode::input_too_large, 0, "max_transfer_input_mb"},
  };
  for (const auto& c : cases) {
    const TransferOutcome failure = Attempt(host, c.attributes, GetParam()).transfer->fetch_inputs();
    ASSERT_TRUE(failure) << c.attributes;
    EXPECT_EQ(failure->hold, c.hold) << c.attributes;
    EXPECT_EQ(failure->problem.code, c.code) << c.attributes;
    EXPECT_THAT(one_line(failure->problem), HasSubstr(c.text));
  }
}

TEST_P(Transfers, AnInputReplacedMidwayIsSentAgain) {
  home.write("big", noise(3'000'000, 1));
  Attempt run(host, R"(TransferInput = "big")", GetParam());
  run.shadow.before_request = [&](const wire::Frame& request) {
    if (request.id == 4) must(replace_file_durably(home / "big", noise(3'000'000, 2)));
  };
  ASSERT_TRUE(went_well(run.transfer->fetch_inputs()));
  EXPECT_TRUE(run.scratch.read("big") == noise(3'000'000, 2));
}

TEST_P(Transfers, NewAndChangedTopLevelFilesComeBackAtSettle) {
  for (const char* name : {"job.sh", "edited", "untouched", "out"}) home.write(name, "old", 0600);
  home.write("log", "events");
  const TempDir elsewhere;
  const auto run =
      started(R"(Cmd = "job.sh"; TransferInput = "edited,untouched"; Out = "out"; Err = "/dev/null"; UserLog = "log")");
  const TempDir& scratch = run->scratch;
  for (const char* name : {"job.sh", "edited", "log", "deep/file", "_condor_stdout"}) scratch.write(name, "new");
  ASSERT_EQ(::unlink((scratch / "_condor_stdout").c_str()), 0);
  scratch.write("big", noise(3'000'000), 0444);
  make_link("deep/file", scratch / "inside");
  make_link(scratch / "deep/file", scratch / "inside-by-whole-path");
  make_link(elsewhere.write("owners", "secret"), scratch / "outside");
  ASSERT_EQ(::mkfifo((scratch / "fifo").c_str(), 0644), 0);
  const ino_t untouched = stat_of(home / "untouched").st_ino;

  ASSERT_TRUE(went_well(run->send()));
  EXPECT_EQ(home.read("out") + home.read("edited") + home.read("big"), "oldold<missing>");
  ASSERT_OK(run->settle());
  EXPECT_EQ(files_in(home.path()), "big edited inside inside-by-whole-path job.sh log out untouched");
  EXPECT_EQ(home.read("out") + home.read("edited") + home.read("inside-by-whole-path"), "newnewnew");
  EXPECT_EQ(home.read("job.sh") + home.read("log"), "oldevents");
  EXPECT_TRUE(home.read("big") == noise(3'000'000));
  EXPECT_EQ(stat_of(home / "big").st_mode & 0777, 0444);
  EXPECT_EQ(stat_of(home / "out").st_mode & 0777, 0600);
  EXPECT_EQ(stat_of(home / "untouched").st_ino, untouched);
}

TEST_P(Transfers, ListsAndRemapsPlaceOutputs) {
  const struct {
    const char* attributes;
    const char* want;
  } cases[] = {
      {R"(TransferOutput = "")", "t/old"},
      {R"(TransferOutput = "t")", "t/b/leaf t/old t/twig"},
      {R"(TransferOutput = "t/")", "b/leaf t/old twig"},
      {R"(TransferOutput = "t/b/leaf, a")", "a leaf t/old"},
      {R"(TransferOutput = "t/b/leaf"; PreserveRelativePaths = true)", "t/b/leaf t/old"},
      {R"(TransferOutputRemaps = "a = x/y/z")", "t/old x/y/z"},
      {R"(TransferOutputRemaps = "a = t")", "t/a t/old"},
      {R"(TransferOutputRemaps = "a = new/")", "new/a t/old"},
      {R"(TransferOutputRemaps = "a = .")", "a t/old"},
      {R"(TransferOutputRemaps = "a = /dev/null")", "t/old"},
      {R"(TransferOutputRemaps = "a = n\\=1\\;2; absent = b")", "n=1;2 t/old"},
      {R"(TransferOutput = "t"; TransferOutputRemaps = "t = u; t/b/leaf = v")", "t/old u/twig v"},
      {R"(TransferOutput = "t/b/leaf, t/twig"; TransferOutputRemaps = "leaf = u; t/twig = v")", "t/old u v"},
  };
  for (const auto& c : cases) {
    const Host fresh;
    fresh.home.write("t/old", "");
    Attempt run(fresh, c.attributes, GetParam());
    ASSERT_TRUE(went_well(run.transfer->fetch_inputs()));
    for (const char* name : {"a", "t/b/leaf", "t/twig"}) run.scratch.write(name, name);
    ASSERT_TRUE(went_well(run.send())) << c.attributes;
    EXPECT_OK(run.settle()) << c.attributes;
    EXPECT_EQ(files_in(fresh.home.path()), c.want) << c.attributes;
  }
  EXPECT_TRUE(S_ISCHR(stat_of("/dev/null").st_mode));
}

TEST_P(Transfers, TwoJobsFillOneFolderAndANamedLinkIsFollowed) {
  const TempDir elsewhere;
  make_link(elsewhere / "results", home / "results");
  const auto first = started(R"(TransferOutput = "results")", 1);
  const auto second = started(R"(TransferOutput = "results")", 2);
  for (int i = 0; i < 300; ++i) first->scratch.write(fmt::format("results/many/{}", i), "1");
  second->scratch.write("results/many/other", "2");
  ASSERT_TRUE(went_well(first->send()));
  ASSERT_TRUE(went_well(second->send()));
  ASSERT_OK(second->settle());
  ASSERT_OK(first->settle());
  EXPECT_THAT(must(list_dir(elsewhere.path())), ::testing::ElementsAre("results"));
  EXPECT_EQ(must(list_dir(elsewhere / "results/many")).size(), 301);
}

TEST_P(Transfers, ABadOutputHoldsTheJobAndTheRestComesBack) {
  const struct {
    const char* attributes;
    HoldCode hold;
    int code;
    const char* text;
  } cases[] = {
      {R"(TransferOutput = "promised, good")", HoldCode::transfer_output_error, ENOENT, "promised"},
      {R"(TransferOutput = "escape, good")", HoldCode::transfer_output_error, EXDEV, "leads out"},
      {R"(TransferOutput = "../x, good")", HoldCode::transfer_output_error, EXDEV, "leads out"},
      {R"(TransferOutput = "fifo, good")", HoldCode::transfer_output_error, EINVAL, "fifo"},
      {R"(TransferOutput = "good"; Out = "no/such/out")", HoldCode::transfer_output_error, ENOENT, "no/such/out"},
      {R"(TransferOutput = "good"; Out = "log"; UserLog = "log")", HoldCode::transfer_output_error, EEXIST,
       "event log"},
      {R"(TransferOutputRemaps = "big = https://host/big")", HoldCode::transfer_output_error, ENOTSUP, "URL"},
      {"MaxTransferOutputMB = 1; TransferOutput = \"good, big\"", HoldCode::output_too_large, 0, "big"},
  };
  for (const auto& c : cases) {
    const Host fresh;
    Attempt run(fresh, fmt::format(R"(Err = "err"; {})", c.attributes), GetParam());
    ASSERT_TRUE(went_well(run.transfer->fetch_inputs()));
    run.scratch.write("good", "good");
    run.scratch.write("big", noise(2'000'000));
    run.scratch.write("_condor_stderr", "why");
    make_link(home.write("secret", ""), run.scratch / "escape");
    ASSERT_EQ(::mkfifo((run.scratch / "fifo").c_str(), 0644), 0);
    const TransferOutcome failure = run.send();
    ASSERT_TRUE(failure) << c.attributes;
    EXPECT_EQ(failure->hold, c.hold) << c.attributes;
    EXPECT_EQ(failure->problem.code, c.code) << c.attributes;
    EXPECT_THAT(one_line(failure->problem), HasSubstr(c.text));
    EXPECT_OK(run.settle());
    EXPECT_EQ(files_in(fresh.home.path()), "err good") << c.attributes;
  }
}

TEST_P(Transfers, AnAbandonedRunLeavesNothing) {
  home.write("out", "kept");
  const auto run = started(R"(Out = "out"; TransferOutput = "a, t")");
  run->scratch.write("a", "a");
  run->scratch.write("t/b", "b");
  ASSERT_TRUE(went_well(run->send()));
  run->shadow.restart();
  ASSERT_OK(run->shadow.settle("", false));
  EXPECT_THAT(must(list_dir(home.path())), ::testing::ElementsAre("out"));
  EXPECT_EQ(home.read("out"), "kept");
}

TEST_P(Transfers, AnOutputThatCannotBePlacedIsKept) {
  home.write("result/precious", "");
  const auto run = started(R"(TransferOutput = "result")");
  run->scratch.write("result", "a month's work");
  ASSERT_TRUE(went_well(run->send()));
  const Status settled = run->settle();
  ASSERT_FALSE(settled);
  EXPECT_EQ(settled.error().code, EISDIR);
  const std::string kept = split(files_in(home.path())).at(0);
  EXPECT_THAT(settled.error().cause, HasSubstr(kept));
  EXPECT_EQ(home.read(kept), "a month's work");
}

TEST_P(Transfers, OutputsLostInAPowerCutAreSentAgain) {
  const auto run = started("");
  run->scratch.write("a-small", "small");
  run->scratch.write("big", noise(4'000'000));
  run->shadow.before_request = [&](const wire::Frame& request) {
    if (request.id == 12) must(remove_tree(home / must(list_dir(home.path())).at(0)));
  };
  ASSERT_TRUE(went_well(run->send()));
  ASSERT_OK(run->settle());
  EXPECT_EQ(home.read("a-small"), "small");
  EXPECT_TRUE(home.read("big") == noise(4'000'000));

  pb::TransferRequest finish;
  finish.mutable_put()->set_finish(true);
  finish.mutable_put()->set_boot("an earlier boot");
  pb::TransferReply reply;
  EXPECT_EQ(run->shadow.call(wire::Channel::transfer, finish, reply).error().code, ESTALE);
}

TEST_P(Transfers, AWorkstationReachesOnlyWhatIsDeclared) {
  const TempDir outside;
  outside.write("victim", "safe");
  home.write("data/file", "input");
  make_link(outside / "victim", home / "link");
  const auto run = started(R"(TransferInput = "data")");
  make_link(outside.path(), home / "data/folder-link");
  for (const auto& [item, path] : std::vector<std::pair<int, std::string>>{
           {1, ""}, {0, "../link"}, {0, outside / "victim"}, {0, "folder-link/victim"}}) {
    pb::TransferRequest request;
    request.mutable_read()->mutable_source()->set_item(item);
    request.mutable_read()->mutable_source()->set_path(path);
    request.mutable_read()->mutable_source()->set_inode(stat_of(outside / "victim").st_ino);
    request.mutable_read()->set_size(4);
    pb::TransferReply reply;
    EXPECT_FALSE(run->shadow.call(wire::Channel::transfer, request, reply)) << path;
  }

  const auto piece = [](pb::Piece::Origin origin, const std::string& path) {
    pb::Piece made;
    made.set_origin(origin);
    made.set_path(path);
    made.set_data("bad");
    made.set_last(true);
    made.set_mode(06755);
    return made;
  };
  for (const std::string& path : {std::string("../x"), outside / "victim", std::string("data/file"), std::string(".."),
                                  std::string(), std::string("a\0b", 3)}) {
    EXPECT_EQ(run->put({piece(pb::Piece::SCRATCH, path)}).problem().code(), EPERM) << path;
  }
  EXPECT_EQ(run->put({piece(pb::Piece::LISTED, "")}).problem().code(), EPERM);
  EXPECT_EQ(run->put({piece(pb::Piece::STANDARD_OUTPUT, "")}).problem().code(), EPERM);
  ASSERT_OK(run->shadow.settle(run->put({piece(pb::Piece::SCRATCH, "link")}).staged_outputs()));
  EXPECT_EQ(stat_of(home / "link").st_mode, S_IFREG | 0755);

  const auto listing = started(R"(TransferOutput = "data")", 2);
  EXPECT_EQ(listing->put({piece(pb::Piece::SCRATCH, "x")}).problem().code(), EPERM);
  EXPECT_FALSE(listing->shadow.settle(listing->put({piece(pb::Piece::LISTED, "folder-link/victim")}).staged_outputs()));
  EXPECT_FALSE(listing->shadow.settle("not a list"));
  EXPECT_EQ(outside.read("victim") + home.read("data/file"), "safeinput");
}

TEST_P(Transfers, AShadowCannotWriteOutsideTheScratchFolder) {
  const TempDir outside;
  home.write("a", "bad");
  for (const std::string& name : {outside / "a", fmt::format("../{}/a", name_of(outside.path()))}) {
    Attempt run(host, R"(TransferInput = "a")", GetParam());
    run.shadow.after_request = [&](wire::Frame& frame) {
      pb::TransferReply reply;
      must(frame.parse(reply));
      reply.mutable_inputs()->mutable_files(0)->set_name(name);
      frame.payload = reply.SerializeAsString();
    };
    EXPECT_TRUE(run.transfer->fetch_inputs());
    EXPECT_EQ(outside.read("a"), "<missing>");
  }
}

TEST_P(Transfers, StreamsArriveAsTheyAreWritten) {
  home.write("out", "an earlier, longer run");
  const auto run = started(R"(Out = "out"; StreamOut = true; Err = "err")");
  const Fd output = must(open_file(run->scratch / run->transfer->files().output, O_WRONLY | O_APPEND));
  run->scratch.write(run->transfer->files().error, "at the end");
  std::string all;
  for (const char* line : {"one\n", "two\n"}) {
    ASSERT_OK(write_all(output.get(), line));
    ASSERT_OK(wire::wait_for(run->transfer->stream_event(), POLLIN, BootClock::now() + 60s));
    ASSERT_TRUE(went_well(run->transfer->stream()));
    EXPECT_EQ(home.read("out") + home.read("err"), (all += line) + "<missing>");
  }
  ASSERT_OK(write_all(output.get(), "three\n"));
  ASSERT_TRUE(went_well(run->send()));
  ASSERT_OK(run->settle());
  EXPECT_EQ(home.read("out") + home.read("err"), "one\ntwo\nthree\nat the end");
}

TEST_P(Transfers, ARewrittenStreamStartsAgain) {
  const auto run = started(R"(Out = "out"; StreamOut = true)");
  for (const char* text : {"first\n", "SECOND-LONGER\n", "the same size\n", "short\n", ""}) {
    const Fd output = must(open_file(run->scratch / run->transfer->files().output, O_WRONLY | O_TRUNC));
    ASSERT_OK(write_all(output.get(), text));
    ASSERT_TRUE(went_well(run->transfer->stream()));
    EXPECT_EQ(home.read("out"), text);
  }
}

TEST_P(Transfers, LinksIntoScratchAreReadAsTheJobSeesThem) {
  const auto run = started(R"(TransferOutput = "file, folder")", 1, {.scratch_as_seen = "/home/scratch"});
  run->scratch.write("real/data", "result");
  make_link("/home/scratch/real/data", run->scratch / "file");
  make_link("/home/scratch/real", run->scratch / "folder");
  ASSERT_TRUE(went_well(run->send()));
  ASSERT_OK(run->settle());
  EXPECT_EQ(home.read("file") + home.read("folder/data"), "resultresult");
}

TEST_P(Transfers, AnotherUsersFileIsNotSent) {
  SKIP_UNLESS(::geteuid() == 0, "only root can give files away");
  const Account user = must(find_account("nobody"));
  const auto run = started("", 1, {.owner = user});
  run->scratch.write("foreign", "secret");
  ASSERT_EQ(::chown(run->scratch.write("own", "result").c_str(), user.uid, user.gid), 0);
  const auto failure = run->send();
  ASSERT_TRUE(failure);
  EXPECT_THAT(failure->problem.cause, HasSubstr("foreign: it belongs to another user"));
  ASSERT_OK(run->settle());
  EXPECT_EQ(files_in(home.path()), "own");
}

TEST(Destinations, OnlyTheAdMayNameADotFileOfTheHomeFolder) {
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"/home/al", ".profile", true},    {"/home/al", ".ssh/authorized_keys", true},
      {"/home", "al/.ssh", true},        {"/", "home/al/.ssh", true},
      {"/home/al", "run/.state", false}, {"/home", "alma/.state", false},
      {"/home/al/run", ".state", false}, {"/home/al/.named", "", false},
      {"/home/al/.named", "x", false},   {"/home/al", "", false}};
  for (const auto& [target, path, reaches] : cases) {
    EXPECT_EQ(shadow::reaches_dot_file(target, path, "/home/al"), reaches) << target << " " << path;
  }
}

TEST_P(Transfers, AJobThatIsQueuedAgainStartsAfreshWithoutADiscard) {
  std::uint32_t number = 0;
  for (const int completions : {0, 1, 2}) {
    const std::string job = fmt::format("NumJobCompletions = {}", completions);
    const auto fresh = started(job, ++number);
    EXPECT_EQ(files_in(fresh->scratch.path()), "") << job;
    EXPECT_FALSE(path_exists(host.state / "7.0")) << job;
    fresh->scratch.write("state", job);
    ASSERT_TRUE(went_well(fresh->transfer->save(Transfer::Saving::checkpoint)));
    EXPECT_EQ(started(job, ++number)->scratch.read("state"), job);
  }
}

TEST_P(Transfers, SavedFilesReturnWithTheNextRunAndCountAsOutput) {
  home.write("input", "original");
  const std::string job = R"(Out = "out"; TransferInput = "input"; WhenToTransferOutput = "ON_EXIT_OR_EVICT")";
  const auto first = started(job, 1);
  first->scratch.write("input", "edited");
  first->scratch.write("state", noise(1'000'000));
  first->scratch.write("_condor_stdout", "first\n");
  ASSERT_TRUE(went_well(first->transfer->save(Transfer::Saving::eviction)));
  ASSERT_OK(first->shadow.settle(""));
  EXPECT_EQ(files_in(home.path()), "input");

  const auto second = started(job, 2);
  EXPECT_TRUE(second->transfer->files().from_checkpoint);
  ASSERT_TRUE(went_well(second->send()));
  ASSERT_OK(second->settle());
  EXPECT_EQ(home.read("input") + home.read("out"), "editedfirst\n");
  EXPECT_TRUE(home.read("state") == noise(1'000'000));
}

TEST_P(Transfers, OnlyAWholeCheckpointReplacesTheLast) {
  const std::string job = R"(TransferCheckpoint = "state/a, b")";
  const auto first = started(job, 1);
  for (const char* step : {"1", "2"}) {
    for (const char* name : {"state/a", "b", "unlisted"}) first->scratch.write(name, step);
    ASSERT_TRUE(went_well(first->transfer->save(Transfer::Saving::checkpoint)));
  }
  first->scratch.write("state/a", noise(4'000'000));
  ASSERT_TRUE(went_well(first->transfer->save(Transfer::Saving::eviction)));  // Under ON_EXIT, nothing is saved.
  ASSERT_OK(remove_tree(first->scratch / "b"));
  const TransferOutcome incomplete = first->transfer->save(Transfer::Saving::checkpoint);
  ASSERT_TRUE(incomplete);
  EXPECT_EQ(incomplete->hold, HoldCode::transfer_output_error);

  first->scratch.write("b", "3");
  first->shadow.crashing = false;
  first->shadow.before_request = [&, last = first->shadow.requests + 3](const wire::Frame& request) {
    first->shadow.cancelled = request.id > last;
  };
  const TransferOutcome cut_short = first->transfer->save(Transfer::Saving::checkpoint);
  ASSERT_TRUE(cut_short);
  EXPECT_FALSE(cut_short->hold);

  const auto second = started(job, 2);
  EXPECT_EQ(files_in(second->scratch.path()), "b state/a");
  EXPECT_EQ(second->scratch.read("state/a") + second->scratch.read("b"), "22");
}

TEST_P(Transfers, ASmallJobTakesOneRoundTripEachWay) {
  for (const char* name : {"job.sh", "in", "data/a"}) home.write(name, name);
  const auto run = started(R"(Cmd = "job.sh"; In = "in"; TransferInput = "data"; Out = "out"; Err = "err")");
  run->scratch.write("result", "42");
  ASSERT_TRUE(went_well(run->send()));
  EXPECT_EQ(run->shadow.requests, 2);
}

TEST_P(Transfers, TheCacheSendsEachUsersContentOnceAndStaysWithinItsLimit) {
  constexpr std::uint64_t kSize = 1'000'000;
  const TempDir dir;
  const auto cache = must(InputCache::open(dir / "cache", 2 * kSize));
  const auto sent = [&](const char* user, unsigned seed) {
    home.write("big", noise(kSize, seed));
    const auto run = started(R"(TransferInput = "big")", 1, {.cache = cache.get(), .submitter = user});
    EXPECT_TRUE(run->scratch.read("big") == noise(kSize, seed));
    run->scratch.write("big", "the job's own copy");
    return run->transfer->bytes_received();
  };
  EXPECT_EQ(sent("ann", 1), kSize);
  EXPECT_EQ(sent("bob", 1), kSize);
  EXPECT_EQ(sent("ann", 1), 0);
  EXPECT_EQ(sent("ann", 2), kSize);  // Takes the place of bob's.
  EXPECT_EQ(must(list_dir(dir / "cache")).size(), 2);
  EXPECT_EQ(sent("ann", 1), 0);
  for (const std::string& name : must(list_dir(dir / "cache"))) dir.write("cache/" + name, noise(kSize, 9));
  EXPECT_EQ(sent("ann", 1), kSize);
  EXPECT_EQ(sent("ann", 1), 0);
}

TEST(Urls, AreFetchedAsTheJobsUser) {
  SKIP_UNLESS(!url_methods().empty(), "curl is not installed");
  const Host host;
  const TempDir shared;
  ASSERT_EQ(::chmod(shared.path().c_str(), 0755), 0);
  shared.write("a b", "from a file");
  shared.write("hidden/file", "the owner's");
  shared.write("closed", "the owner's", 0);
  make_link("hidden/file", shared / "link");
  TransferSetup setup{.hidden_dirs = {shared / "hidden"}};
  if (::geteuid() == 0) setup.owner = must(find_account("nobody"));

  const Fd listener = must(wire::listen_tcp({"127.0.0.1", 0}));
  const std::jthread server([&] {
    for (const char* answer :
         {"200 OK\r\nContent-Length: 8\r\n\r\nthe page", "404 Not Found\r\nContent-Length: 0\r\n\r\n"}) {
      if (!wire::wait_for(listener.get(), POLLIN, BootClock::now() + 60s)) return;
      const Fd client(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      std::string request;
      for (char letter = 0; !request.ends_with("\r\n\r\n") && ::read(client.get(), &letter, 1) == 1;) request += letter;
      EXPECT_OK(write_all(client.get(), std::string("HTTP/1.0 ") + answer));
    }
  });
  ::setenv("no_proxy", "*", 1);
  const std::string site = fmt::format("http://127.0.0.1:{}", must(wire::port_of(listener.get())));

  Attempt good(host, fmt::format(R"(TransferInput = "{}/d/page?x=[1], file://{}/a%20b")", site, shared.path()), false,
               1, setup);
  ASSERT_TRUE(went_well(good.transfer->fetch_inputs()));
  EXPECT_EQ(good.scratch.read("page") + good.scratch.read("a%20b"), "the pagefrom a file");
  const Fd ours = must(open_file(shared / "a b", O_RDONLY));
  make_link(fmt::format("/proc/self/fd/{}", ours.get()), shared / "descriptor");
  for (const std::string& url : {site + "/absent", "file://" + shared / "descriptor", "file://" + shared / "link",
                                 "file://" + shared / "closed"}) {
    const auto failure =
        Attempt(host, fmt::format(R"(TransferInput = "{}")", url), false, 1, setup).transfer->fetch_inputs();
    ASSERT_TRUE(failure) << url;
    EXPECT_EQ(failure->hold, HoldCode::transfer_input_error);
    EXPECT_THAT(failure->problem.cause, HasSubstr(url));
  }
}

}  // namespace
}  // namespace gleaner::startd
