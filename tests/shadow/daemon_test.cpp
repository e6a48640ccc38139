// The real shadow process, with the test as its schedd and its starters.
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "classad/codec.h"
#include "startd/transfer/transfer.h"
#include "tests/support/testing.h"
#include "wire/blocking_link.h"
#include "wire/convert.h"
#include "wire/shadow.pb.h"
#include "wire/transfer.pb.h"

namespace gleaner::shadow {
namespace {

using test::eventually;
using test::must;
using test::TempDir;

constexpr job::RunId kFirst{{7, 0}, 1}, kSecond{{7, 0}, 2};

std::string key_of(std::uint64_t claim) { return std::string(wire::kClaimKeyBytes, static_cast<char>('a' + claim)); }

class ShadowDaemon : public ::testing::Test {
 protected:
  ShadowDaemon() { start(); }
  void TearDown() override {
    schedd.reset();
    EXPECT_EQ(process->wait_for(60s), Exit{});
  }

  // Kills any that is running.
  void start() {
    const std::lock_guard lock(mutex);
    process.reset();
    auto control = must(wire::local_stream_pair());
    auto sockets = must(wire::handover_pair());
    std::vector<std::string> environment = current_environment();
    environment.push_back("GLEANER_SPOOL=" + spool.path());
    process.emplace(must(spawn({.argv = {test::bin_dir() + "/gleanerd", "shadow"},
                                .environment = environment,
                                .fds = {{2, 2}, {3, control.second.get()}, {4, sockets.second.get()}}})));
    schedd.emplace(wire::local_stream(std::move(control.first)), 60s);
    handover = std::move(sockets.first);
  }

  void tell(const std::function<void(pb::ToShadow&)>& fill) {
    pb::ToShadow message;
    fill(message);
    must(schedd->send(wire::make_frame(message)));
  }
  pb::FromShadow hear() {
    pb::FromShadow message;
    must(schedd->receive(message));
    return message;
  }
  // Returns once the shadow has taken in all that it was told.
  void catch_up() { settle({{999, 0}, 1}, ""); }

  classad::ClassAd ad(const std::string& attributes) const {
    return *classad::parse_ad(fmt::format(R"([ Iwd = "{}"; {} ])", home.path(), attributes));
  }
  void give_key(std::uint64_t claim) {
    tell([&](pb::ToShadow& message) {
      message.mutable_claim_key()->set_claim(claim);
      message.mutable_claim_key()->set_key(key_of(claim));
    });
  }
  void grant(std::uint64_t claim, const job::RunId& run, const classad::ClassAd& job) {
    give_key(claim);
    tell([&](pb::ToShadow& message) {
      message.mutable_grant()->set_claim(claim);
      wire::to_wire(run, message.mutable_grant()->mutable_run());
      message.mutable_grant()->set_job_ad(classad::encode(job));
    });
    catch_up();
  }
  pb::Settled settle(const job::RunId& run, const std::string& staged, const classad::ClassAd& job = {}) {
    tell([&](pb::ToShadow& message) {
      wire::to_wire(run, message.mutable_settle()->mutable_run());
      message.mutable_settle()->set_staged_outputs(staged);
      message.mutable_settle()->set_job_ad(classad::encode(job));
    });
    return hear().settled();
  }

  std::unique_ptr<wire::BlockingLink> dial(std::uint64_t claim, const job::RunId& run, std::uint64_t caller = 1) {
    Fd socket = must(wire::connect_tcp(address, {wire::Service::shadow, 0}, BootClock::now() + 60s));
    auto link = std::make_unique<wire::BlockingLink>(
        wire::claim_client_stream(std::move(socket), job::ClaimId{claim}, key_of(claim)), 60s);
    pb::Attach attach;
    wire::to_wire(run, attach.mutable_run());
    attach.set_caller(caller);
    (void)link->send(wire::make_frame(attach, wire::Channel::attach));  // A refusal shows in the next request.
    return link;
  }
  // Stages standard output, and gives the list for Settle.
  static Result<std::string> put(wire::BlockingLink& link, const std::string& output) {
    pb::TransferRequest request;
    pb::Piece& piece = *request.mutable_put()->add_pieces();
    piece.set_origin(pb::Piece::STANDARD_OUTPUT);
    piece.set_data(output);
    request.mutable_put()->set_finish(true);
    TRY(link.send(wire::make_frame(request, wire::Channel::transfer, 1)));
    pb::TransferReply reply;
    TRY(link.receive(reply));
    return reply.stored().staged_outputs();
  }

  void run_local(const std::string& script, const std::string& attributes = "") {
    home.write("job.sh", "#!/bin/sh\n" + script, 0755);
    ++local_run.number;
    tell([&](pb::ToShadow& message) {
      wire::to_wire(local_run, message.mutable_run_local()->mutable_run());
      message.mutable_run_local()->set_job_ad(classad::encode(ad(R"(Cmd = "job.sh"; )" + attributes)));
    });
  }
  void order(pb::Order what) {
    tell([&](pb::ToShadow& message) {
      wire::to_wire(local_run, message.mutable_order_local()->mutable_run());
      message.mutable_order_local()->set_order(what);
    });
  }
  pb::Report report() { return hear().report().report(); }
  // The /proc folder of the process whose id the job wrote to a file.
  std::string process_in(const std::string& file) const {
    EXPECT_TRUE(eventually([&] { return home.read(file).ends_with('\n'); }));
    return "/proc/" + std::string(trim(home.read(file)));
  }

  // The host's listener, which reads each preamble and hands the socket over.
  void route(const std::stop_token& stop) {
    const Pipe wake = must(make_pipe());
    const std::stop_callback on_stop(stop, [&] { (void)write_all(wake.write.get(), "x"); });
    while (wire::wait_for(listener.get(), POLLIN, BootClock::now() + 1h, wake.read.get())) {
      const auto socket = wire::accept_connection(listener.get());
      std::array<char, wire::kPreambleBytes> preamble;
      if (!socket || !wire::wait_for(socket->get(), POLLIN, BootClock::now() + 60s) ||
          ::read(socket->get(), preamble.data(), preamble.size()) <= 0) {
        continue;
      }
      const std::lock_guard lock(mutex);
      (void)wire::hand_over(handover.get(), {wire::Service::shadow, 0}, socket->get());  // The caller dials again.
    }
  }

  TempDir home, spool;
  job::RunId local_run{{8, 0}, 0};
  std::mutex mutex;
  Fd handover;
  std::optional<Child> process;
  std::optional<wire::BlockingLink> schedd;
  const Fd listener = must(wire::listen_tcp({"127.0.0.1", 0}));
  const wire::Address address{"127.0.0.1", must(wire::port_of(listener.get()))};
  std::jthread router{[this](const std::stop_token& stop) { route(stop); }};
};

TEST_F(ShadowDaemon, OnlyTheNewestRunsOutputCounts) {
  const classad::ClassAd job = ad(R"(Out = "out")");
  grant(1, kFirst, job);
  const auto old_link = dial(1, kFirst);
  ASSERT_OK(put(*old_link, "old"));
  grant(2, kSecond, job);
  EXPECT_FALSE(put(*old_link, "old"));
  EXPECT_FALSE(put(*dial(1, kSecond), "not its run"));
  EXPECT_FALSE(put(*dial(3, kSecond), "no such claim"));

  const auto link = dial(2, kSecond);
  const std::string staged = must(put(*link, "new"));
  EXPECT_EQ(settle(kFirst, "").problem(), "");
  EXPECT_EQ(settle(kSecond, staged).problem(), "");
  EXPECT_FALSE(put(*link, "too late"));
  EXPECT_THAT(must(list_dir(home.path())), ::testing::ElementsAre("out"));
  EXPECT_EQ(home.read("out"), "new");
}

TEST_F(ShadowDaemon, ACallersNewLinkEndsItsOldOneAndAClaimsEndClosesAll) {
  grant(1, kFirst, ad(R"(Out = "out")"));
  const auto old_link = dial(1, kFirst, 1);
  const auto sibling = dial(1, kFirst, 2);
  ASSERT_OK(put(*old_link, "a"));
  ASSERT_OK(put(*dial(1, kFirst, 1), "b"));
  EXPECT_FALSE(put(*old_link, "a"));
  EXPECT_OK(put(*sibling, "c"));
  tell([](pb::ToShadow& message) { message.mutable_claim_key()->set_claim(1); });
  EXPECT_EQ(sibling->receive().error().code, ECONNRESET);
}

TEST_F(ShadowDaemon, TransfersAndSettlingOutliveTheShadow) {
  std::string big;
  for (int i = 0; big.size() < 6'000'000; ++i) big += std::to_string(i);
  home.write("big", big);
  const classad::ClassAd job =
      ad(R"(TransferInput = "big"; TransferOutput = "big"; TransferOutputRemaps = "big = copy")");
  grant(1, kFirst, job);

  const TempDir scratch;
  const Fd dir = must(open_file(scratch.path(), O_RDONLY | O_DIRECTORY));
  wire::ShadowLink link({address, 0, job::ClaimId{1}, key_of(1)});
  link.begin(kFirst);
  int blocks = 0;
  const auto crash_now_and_then = [&] {
    if (++blocks % 10 != 0) return;
    start();
    grant(1, kFirst, job);
  };
  startd::Transfer transfer(link, job, {.scratch = dir.get(), .progress = crash_now_and_then});
  ASSERT_FALSE(transfer.fetch_inputs());
  ASSERT_FALSE(transfer.send_outputs(startd::Transfer::Outputs::all));
  EXPECT_GT(blocks, 40);
  for (int repeat = 0; repeat < 2; ++repeat) {
    start();
    EXPECT_EQ(settle(kFirst, transfer.staged_outputs(), job).problem(), "");
    EXPECT_TRUE(home.read("copy") == big);
  }
}

TEST_F(ShadowDaemon, EventsAreWrittenThenSyncedAndReplayedWithoutDoubles) {
  const auto text = [](int number) { return fmt::format("001 ({:03}.000.000) event\n...\n", number); };
  const auto log = [&](int last, bool replayed) {
    tell([&](pb::ToShadow& message) {
      message.mutable_log()->set_replayed(replayed);
      for (int number = 1; number <= last; ++number) {
        pb::LogEvent& event = *message.mutable_log()->add_events();
        event.set_sequence(number);
        event.set_path(home / (number % 2 == 0 ? "even" : "odd"));
        event.set_text(text(number));
      }
    });
  };
  log(3, false);
  while (hear().logged().written() < 3) {
  }
  EXPECT_EQ(home.read("odd") + home.read("even"), text(1) + text(3) + text(2));
  start();
  log(5, true);
  while (hear().logged().synced() < 5) {
  }
  EXPECT_EQ(home.read("odd") + home.read("even"), text(1) + text(3) + text(5) + text(2) + text(4));
}

TEST_F(ShadowDaemon, DiscardsOneJobsSpool) {
  spool.write("7.0/images.1/1", "");
  spool.write("7.1/images.1/1", "");
  tell([](pb::ToShadow& message) { wire::to_wire(kFirst.job, message.mutable_discard()); });
  settle(kFirst, "");
  EXPECT_THAT(must(list_dir(spool.path())), ::testing::ElementsAre("7.1"));
}

TEST_F(ShadowDaemon, RunsALocalJobAndEndsWhatItLeavesBehind) {
  home.write("in", "input\n");
  run_local(
      "cat; echo \"$1 $A $CONDOR_ID ${GLEANER_SPOOL-}\"; echo oops >&2; setsid sleep 600 & echo $! > stray; exit 3",
      R"(In = "in"; Out = "out"; Err = "out"; Arguments = "'a b'"; Environment = "A=1 PATH=/usr/bin:/bin")");
  EXPECT_TRUE(report().has_executing());
  const pb::RunEnd end = report().end();
  EXPECT_EQ(end.kind(), pb::RunEnd::EXITED);
  EXPECT_EQ(end.exit_code(), 3);
  EXPECT_EQ(home.read("out"), "input\na b 1 8.0 \noops\n");
  EXPECT_FALSE(path_exists(process_in("stray")));
  EXPECT_THAT(must(list_dir(spool.path())), ::testing::IsEmpty());
}

TEST_F(ShadowDaemon, ALocalJobThatCannotStartIsHeld) {
  const std::pair<const char*, job::HoldCode> cases[] = {
      {R"(Cmd = "absent")", job::HoldCode::failed_to_create_process},
      {R"(In = "absent")", job::HoldCode::unable_to_open_input},
      {R"(Out = "absent/out")", job::HoldCode::unable_to_open_output},
      {R"(Iwd = "/absent")", job::HoldCode::iwd_error}};
  for (const auto& [attributes, code] : cases) {
    run_local("", attributes);
    const pb::RunEnd end = report().end();
    EXPECT_EQ(end.kind(), pb::RunEnd::HELD) << attributes;
    EXPECT_EQ(end.hold_code(), static_cast<int>(code)) << attributes;
    EXPECT_EQ(end.hold_subcode(), ENOENT) << attributes;
    EXPECT_THAT(end.reason(), ::testing::HasSubstr("absent"));
  }
}

TEST_F(ShadowDaemon, ALocalJobObeysOrders) {
  run_local("trap 'echo usr1 > caught; exit' USR1; sleep 600 & echo $! > pid; wait", R"(RemoveKillSig = "SIGUSR1")");
  EXPECT_TRUE(report().has_executing());
  const std::string child = process_in("pid");
  order(pb::ORDER_SUSPEND);
  EXPECT_TRUE(report().has_suspended_processes());
  EXPECT_TRUE(eventually([&] { return must(read_file(child + "/stat")).find(") T ") != std::string::npos; }));
  order(pb::ORDER_REMOVE);
  EXPECT_EQ(report().end().kind(), pb::RunEnd::EVICTED);
  EXPECT_EQ(home.read("caught"), "usr1\n");

  run_local("trap '' TERM; echo $$ > stubborn; sleep 600", "JobMaxVacateTime = 0");
  EXPECT_TRUE(report().has_executing());
  process_in("stubborn");
  order(pb::ORDER_VACATE);
  EXPECT_EQ(report().end().exit_code(), SIGKILL);
}

TEST_F(ShadowDaemon, LocalJobsEndWithAKilledShadow) {
  run_local("setsid sleep 600 & echo $! > stray; wait");
  const std::string stray = process_in("stray");
  ASSERT_TRUE(path_exists(stray));
  start();
  EXPECT_TRUE(eventually([&] { return !path_exists(stray) && must(list_dir(spool.path())).empty(); }));
}

}  // namespace
}  // namespace gleaner::shadow
