// What those who should get nothing get from real daemons.
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <thread>

#include "collector/allowance.h"
#include "collector/server.h"
#include "tests/enrol/machine.h"
#include "wire/authority.h"
#include "wire/blocking_link.h"
#include "wire/claim.pb.h"
#include "wire/collector.pb.h"
#include "wire/token.h"

namespace gleaner::test {
namespace {

using ::testing::HasSubstr;
using wire::Role;
using wire::Service;

class Guards : public ::testing::Test {
 protected:
  Fd dial(Service service) const {
    return must(wire::connect_tcp(manager_.address(), {service}, BootClock::now() + 60s));
  }

  wire::Credentials enrolled(const std::string& name, const Words& token_options = {}) const {
    const Machine host(name);
    host.join(manager_.token(token_options), {"--no-start"});
    return must(wire::Credentials::load(host.state("credentials")));
  }

  // Each asks for something that any member, or any workstation, is given.
  static Status ask_collector(wire::StreamPtr stream) {
    wire::BlockingLink link(std::move(stream), 60s);
    pb::ToCollector request;
    request.mutable_query();
    TRY(link.send(wire::make_frame(request)));
    for (;;) {
      TRY_ASSIGN(const wire::Frame frame, link.receive());
      if (pb::FromCollector reply; frame.channel != wire::Channel::enrolment) return frame.parse(reply);
    }
  }
  static Status ask_schedd(wire::StreamPtr stream) {
    pb::FromWorkstation request;
    request.mutable_renew()->set_stamp(1);
    pb::ToWorkstation reply;
    return wire::BlockingLink(std::move(stream), 60s).call(request, reply);
  }
  Status ask_collector(const wire::Credentials& caller) const {
    return ask_collector(wire::host_client_stream(dial(Service::collector), caller, Role::manager));
  }
  Status ask_schedd(const wire::Credentials& caller) const {
    return ask_schedd(wire::host_client_stream(dial(Service::schedd), caller, Role::submit));
  }

  // A refusal, and not a daemon that is stuck.
  static bool refused(const Status& outcome) { return !outcome && outcome.error().code != ETIMEDOUT; }

  Result<pb::Joined> ask_to_join(const pb::Join& request) const {
    wire::BlockingLink link(newcomer_.stream(dial(Service::enrolment), token_.fingerprint()), 60s);
    TRY(link.send(wire::make_frame(request, wire::Channel::enrolment)));
    pb::Joined joined;
    TRY(link.receive(joined));
    return joined;
  }

  const Machine manager_{"boss"};
  const pb::Token token_ = must(wire::parse_token(manager_.init()));
  const TempDir keys_;
  const wire::Newcomer newcomer_ = must(wire::Newcomer::open(keys_ / "newcomer"));
};

TEST_F(Guards, OnlyAMemberInGoodStandingIsServed) {
  const wire::Credentials desk = enrolled("desk"), login = enrolled("login", {"--role", "submit"});
  EXPECT_OK(ask_collector(desk));
  EXPECT_OK(ask_schedd(desk));
  EXPECT_TRUE(refused(ask_schedd(login))) << "it is no workstation";

  EXPECT_TRUE(refused(ask_collector(wire::local_stream(dial(Service::collector))))) << "no TLS";
  EXPECT_TRUE(refused(ask_schedd(wire::local_stream(dial(Service::schedd)))));
  EXPECT_TRUE(refused(ask_collector(newcomer_.stream(dial(Service::collector), token_.fingerprint()))));
  EXPECT_TRUE(refused(ask_collector(newcomer_.stream(dial(Service::enrolment), token_.fingerprint()))));
  must(wire::create_authority(keys_ / "other"));
  must(wire::issue_credentials(keys_ / "other", "desk", {Role::workstation}, keys_ / "foreigner"));
  EXPECT_TRUE(refused(ask_collector(must(wire::Credentials::load(keys_ / "foreigner")))));

  wire::BlockingLink member(wire::host_client_stream(dial(Service::collector), login, Role::manager), 60s);
  pb::ToRegistrar request;
  request.set_list(true);
  ASSERT_OK(member.send(wire::make_frame(request, wire::Channel::enrolment)));
  ASSERT_OK(member.receive());  // Its standing.
  pb::FromRegistrar answer;
  EXPECT_EQ(member.receive(answer).error().code, EPERM);

  manager_.output({"gleaner", "hosts", "revoke", "desk", "login"});
  Result<wire::Frame> last = member.receive();
  while (last) last = member.receive();
  EXPECT_EQ(last.error().code, ECONNRESET) << "its open link is cut";
  EXPECT_TRUE(refused(ask_collector(desk)));
  EXPECT_TRUE(eventually([&] { return refused(ask_schedd(desk)); }));
}

TEST_F(Guards, ACertificateThatHasEndedIsGoodOnlyForRenewalAndAGlideinsForNothing) {
  const wire::Authority authority = must(wire::Authority::load(manager_.state("credentials")));
  pb::Join request;
  request.set_secret(token_.secret());
  request.set_name("desk");
  const auto settle = [&](const std::string& certificate) {
    return must(newcomer_.settle(certificate, authority.certificate(), authority.fingerprint()));
  };
  wire::Peer ended = settle(must(ask_to_join(request)).certificate()).self();
  ended.expires = Now::read().wall - 3600;
  EXPECT_TRUE(refused(ask_schedd(settle(must(authority.certify(ended))))));
  EXPECT_OK(ask_collector(settle(must(authority.certify(ended)))));
  ended.roles = {Role::workstation, Role::temporary};
  EXPECT_TRUE(refused(ask_collector(settle(must(authority.certify(ended))))));
}

TEST_F(Guards, ABadTokenGetsNothing) {
  const Machine desk("desk"), other("other");
  const std::string brief = manager_.token({"--valid", "1s"}), good = wire::token_text(token_);
  ASSERT_TRUE(eventually([&] { return split(manager_.output({"gleaner", "hosts", "tokens"}), "\n").size() == 2; }));
  pb::Token guessed = token_, misdirected = must(wire::parse_token(other.init({"--no-start"})));
  guessed.mutable_secret()->at(0) ^= 1;
  misdirected.set_addresses(0, manager_.address().text());
  std::string mistyped = good;
  mistyped[40] = mistyped[40] == 'a' ? 'b' : 'a';
  const std::pair<std::string, const char*> cases[] = {
      {brief, "has expired"},
      {wire::token_text(guessed), "has expired, or was withdrawn"},
      {wire::token_text(misdirected), "not the manager that made the token"},
      {mistyped, "damaged"},
      {good.substr(0, good.size() - 3), "cut short"},
      {"hello", "not a token"},
  };
  for (const auto& [text, reason] : cases) {
    const Captured ran = desk.try_join(text);
    EXPECT_EQ(ran.exit.shell_status(), 1);
    EXPECT_THAT(ran.err, HasSubstr(reason));
  }
  EXPECT_FALSE(path_exists(desk.state("credentials/host-v1.pem")));
  EXPECT_EQ(manager_.listed("desk"), "");
  EXPECT_THAT(other.try_join(good).err, HasSubstr("in another pool"));
  EXPECT_THAT(manager_.run({"gleaner", "hosts", "token", "--role", "manager"}).err, HasSubstr("can't grant"));
}

TEST_F(Guards, AnImpostorIsToldNothing) {
  must(wire::create_authority(keys_ / "other"));
  must(wire::issue_credentials(keys_ / "other", "boss", {Role::manager}, keys_ / "foreigner"));
  // The second has the right authority's certificate to show, and the wrong role.
  for (const wire::Credentials& impostor : {must(wire::Credentials::load(keys_ / "foreigner")), enrolled("member")}) {
    const Fd listener = must(wire::listen_tcp({"127.0.0.1", 0}));
    pb::Token diverted = token_;
    diverted.set_addresses(0, fmt::format("127.0.0.1:{}", must(wire::port_of(listener.get()))));
    std::jthread server([&] {
      ASSERT_OK(wire::wait_for(listener.get(), POLLIN, BootClock::now() + 60s));
      Fd socket = wire::accept_connection(listener.get()).value();
      ASSERT_OK(wire::wait_for(socket.get(), POLLIN, BootClock::now() + 60s));
      std::string preamble(wire::kPreambleBytes, '\0');
      ASSERT_EQ(::read(socket.get(), preamble.data(), preamble.size()), std::ssize(preamble));
      EXPECT_FALSE(wire::BlockingLink(wire::welcome_stream(std::move(socket), impostor), 60s).receive());
    });
    EXPECT_THAT(Machine("desk").try_join(wire::token_text(diverted)).err, HasSubstr("it was told nothing"));
  }
}

TEST_F(Guards, JoinsAreLimitedInSizeAndRate) {
  pb::Join request;
  request.set_secret(token_.secret());
  request.set_name(std::string(100'000, 'x'));
  EXPECT_EQ(ask_to_join(request).error().code, ECONNRESET) << "it is not read far enough to be answered";

  const wire::Credentials member = enrolled("member");
  std::vector<pollfd> watched;
  std::vector<Fd> crowd;
  for (int i = 0; i < 5 * collector::Allowance::kEach.burst; ++i) {
    watched.push_back({crowd.emplace_back(dial(Service::enrolment)).get(), POLLRDHUP, 0});
  }
  EXPECT_OK(ask_collector(member));  // So the collector has seen all that came before.
  EXPECT_GT(::poll(watched.data(), watched.size(), 0), 0) << "some are turned away before any handshake";
  Machine("late").join(wire::token_text(token_), {"--no-start"});
}

bool is_hung_up(const Fd& socket) { return bool(wire::wait_for(socket.get(), POLLRDHUP, BootClock::now() + 60s)); }

TEST_F(Guards, OversizedAndTruncatedFramesEndOnlyTheirOwnLink) {
  const wire::Credentials desk = enrolled("desk");
  std::string whole, oversized(wire::kFrameHeaderBytes, '\xFF');
  wire::append_frame(whole, {.payload = "never finished"});
  for (const Service service : {Service::collector, Service::schedd, Service::queue}) {
    for (const std::string& bytes : {oversized, whole.substr(0, whole.size() - 1)}) {
      const Role role = service == Service::collector ? Role::manager : Role::submit;
      wire::StreamPtr owned = wire::host_client_stream(dial(service), desk, role);
      wire::Stream& stream = *owned;
      wire::BlockingLink link(std::move(owned), 60s);
      ASSERT_OK(link.send({.channel = wire::Channel::ping}));
      ASSERT_EQ(must(stream.write(bytes)).bytes, bytes.size());
      if (bytes != oversized) ::shutdown(stream.fd(), SHUT_WR);
      Result<wire::Frame> last = link.receive();
      while (last) last = link.receive();
      EXPECT_NE(last.error().code, ETIMEDOUT);
    }
  }
  EXPECT_OK(ask_collector(desk));
  EXPECT_OK(ask_schedd(desk));
}

TEST_F(Guards, ACrowdOfSilentCallersLosesItsOldestAndKeepsNobodyOut) {
  const wire::Credentials desk = enrolled("desk");
  constexpr std::size_t kCrowd = collector::kMaxUnprovenLinks + 1, kAtOnce = 64;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  SKIP_UNLESS(files.rlim_max > 2 * kCrowd && ::setrlimit(RLIMIT_NOFILE, &files) == 0,
              "too few descriptors are allowed");
  for (const Service service : {Service::collector, Service::schedd}) {
    const auto ask = [&] { return service == Service::collector ? ask_collector(desk) : ask_schedd(desk); };
    std::vector<Fd> crowd;
    while (crowd.size() < kCrowd) {
      crowd.push_back(dial(service));
      // The master drops what a daemon has no room to be handed, and this crowd is meant for the daemon.
      if (crowd.size() % kAtOnce == 0) {
        ASSERT_OK(ask());
      }
    }
    EXPECT_OK(ask());
    EXPECT_TRUE(is_hung_up(crowd.front()));
  }
}

TEST_F(Guards, ACallerWhoDawdlesInItsHandshakeIsDropped) {
  manager_.output({"gleaner", "stop"});
  must(write_file(manager_.config_file(), text_of(manager_.config_file()) + "COLLECTOR_LINK_TIMEOUT = 2\n"));
  manager_.output({"gleaner", "start"});
  const Fd slow = dial(Service::collector);
  must(write_all(slow.get(), "\x16\x03\x01\x3F\xFF"));  // A TLS record of 16 KiB is to follow.
  EXPECT_TRUE(eventually([&] { return ::send(slow.get(), "x", 1, MSG_NOSIGNAL) < 0; }));
}

TEST_F(Guards, AQueueFromANewerVersionIsRefusedUntouched) {
  manager_.output({"gleaner", "stop"});
  const std::string file = manager_.state("spool/queue/queue.db");
  std::string newer = text_of(file);
  constexpr std::size_t kLowByteOfUserVersion = 63;
  newer.at(kLowByteOfUserVersion) = 99;
  must(write_file(file, newer));
  EXPECT_THAT(manager_.run({"gleaner", "start"}).err, HasSubstr("this file has format 99"));
  EXPECT_TRUE(text_of(file) == newer);
}

TEST(Allowance, GivesEachAddressABurstAndThenItsRate) {
  using collector::Allowance;
  Allowance allowance;
  const auto granted = [&](int addresses, Time now) {
    int count = 0;
    for (int i = 0; i < 1000; ++i) count += allowance.take(std::to_string(i % addresses), now) ? 1 : 0;
    return count;
  };
  const Time start = Time() + 1h;
  EXPECT_EQ(granted(1, start), Allowance::kEach.burst);
  EXPECT_TRUE(allowance.take("another", start));
  EXPECT_EQ(granted(1, start + 5 * Allowance::kEach.interval), 5);
  EXPECT_EQ(granted(1000, start + 1h), Allowance::kAll.burst);
}

}  // namespace
}  // namespace gleaner::test
