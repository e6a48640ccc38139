#include "wire/link.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <list>
#include <thread>

#include "base/random.h"
#include "tests/support/testing.h"
#include "wire/blocking_link.h"
#include "wire/common.pb.h"
#include "wire/connection.h"
#include "wire/enrol.pb.h"
#include "wire/membership.h"
#include "wire/shadow_link.h"
#include "wire/uplink.h"

namespace gleaner::wire {
namespace {

using test::must;
using testing::HasSubstr;

pb::Peeked text(const std::string& data) {
  pb::Peeked message;
  message.set_data(data);
  return message;
}

class Authority {
 public:
  Authority() { must(create_authority(dir_ / "authority")); }
  Credentials issue(const std::string& host, Role role) const {
    must(issue_credentials(dir_ / "authority", host, {role}, dir_ / host));
    return must(Credentials::load(dir_ / host));
  }

 private:
  test::TempDir dir_;
};

// Runs `client` on a thread against a Link that echoes, until the link closes.
struct Echoed {
  Peer peer;
  Diagnostic closed;
  bool was_congested = false;
};
Echoed echo_to(StreamPtr server, const std::function<void()>& client) {
  Loop loop;
  Echoed echoed;
  std::optional<Link> link;
  link.emplace(loop, std::move(server),
               Link::Handlers{.frame =
                                  [&](const Frame& frame) {
                                    link->send(frame);
                                    if (!link->congested()) return;
                                    echoed.was_congested = true;
                                    link->pause();
                                  },
                              .closed =
                                  [&](const Diagnostic& why) {
                                    echoed.closed = why;
                                    link.reset();
                                    loop.stop();
                                  },
                              .opened = [&] { echoed.peer = link->peer(); },
                              .drained = [&] { link->resume(); }});
  const std::jthread thread(client);
  loop.run();
  return echoed;
}

struct Exchange {
  Echoed server;
  Status client;
};
Exchange exchange(const std::function<StreamPtr(Fd)>& server, const std::function<StreamPtr(Fd)>& client) {
  auto ends = must(local_stream_pair());
  Exchange result;
  result.server = echo_to(server(std::move(ends.first)), [&] {
    pb::Peeked reply;
    result.client = BlockingLink(client(std::move(ends.second)), 60s).call(text("hi"), reply);
    EXPECT_EQ(reply.data(), result.client ? "hi" : "");
  });
  return result;
}

Diagnostic refusal_of(const std::string& bytes) {
  auto ends = must(local_stream_pair());
  must(write_all(ends.second.get(), bytes));
  return echo_to(local_stream(std::move(ends.first)), [] {}).closed;
}

TEST(Link, ALocalCallerIsKnownByItsUid) {
  const Exchange result = exchange(local_stream, local_stream);
  EXPECT_OK(result.client);
  EXPECT_EQ(result.server.peer.uid, geteuid());
}

TEST(Link, HostsAreKnownByCertificatesOfTheirOwnPool) {
  const Authority pool;
  const Credentials manager = pool.issue("boss", Role::manager);
  const Credentials desk = pool.issue(std::string(100, 'w'), Role::workstation);
  const auto attempt = [&](const Credentials& caller, Role role, const std::string& host) {
    return exchange([&](Fd fd) { return host_server_stream(std::move(fd), manager); },
                    [&](Fd fd) { return host_client_stream(std::move(fd), caller, role, host); });
  };
  const Exchange good = attempt(desk, Role::manager, "boss");
  EXPECT_OK(good.client);
  EXPECT_EQ(good.server.peer.host, std::string(100, 'w'));
  EXPECT_THAT(good.server.peer.roles, testing::ElementsAre(Role::workstation));

  EXPECT_THAT(attempt(desk, Role::submit, "").client.error().cause, HasSubstr("not the host that was dialled"));
  EXPECT_THAT(attempt(desk, Role::manager, "other").client.error().cause, HasSubstr("not the host that was dialled"));
  const Exchange stranger = attempt(Authority().issue("ws", Role::workstation), Role::manager, "");
  EXPECT_THAT(stranger.client.error().cause, HasSubstr("certificate is refused"));
  EXPECT_EQ(stranger.server.peer.host, "");
}

TEST(Link, ARevokedHostIsToldSoEvenIfThePeerLeavesBeforeItsFirstWrite) {
  const Authority pool;
  const Credentials manager = pool.issue("boss", Role::manager), desk = pool.issue("desk", Role::workstation);
  pb::Revocations revocations;
  revocations.add_entries()->set_key(desk.self().key);
  manager.membership().set_revocations(revocations);
  auto ends = must(local_stream_pair());
  StreamPtr server = host_server_stream(std::move(ends.first), manager);
  StreamPtr client = host_client_stream(std::move(ends.second), desk, Role::manager);
  for (Stream* side : {client.get(), server.get(), client.get()}) ASSERT_OK(side->handshake());
  ASSERT_FALSE(server->handshake());
  server.reset();
  const Status sent = BlockingLink(std::move(client), 60s).send(make_frame(text("hi")));
  ASSERT_FALSE(sent);
  EXPECT_EQ(sent.error().code, EKEYREVOKED) << sent.error().cause;
}

TEST(Link, OnlyTheClaimsKeyOpensAShadowsLink) {
  const std::string key = random_bytes(kClaimKeyBytes);
  const auto attempt = [&](std::uint64_t claim, const std::string& offered) {
    const auto find = [&](job::ClaimId id) { return id == job::ClaimId{7} ? std::optional(key) : std::nullopt; };
    return exchange([&](Fd fd) { return claim_server_stream(std::move(fd), find); },
                    [&](Fd fd) { return claim_client_stream(std::move(fd), job::ClaimId{claim}, offered); });
  };
  EXPECT_EQ(attempt(7, key).server.peer.claim, job::ClaimId{7});
  EXPECT_EQ(attempt(8, key).server.peer.claim, std::nullopt);
  EXPECT_EQ(attempt(7, random_bytes(kClaimKeyBytes)).server.peer.claim, std::nullopt);

  const Credentials host = Authority().issue("submit", Role::submit);
  EXPECT_FALSE(exchange([&](Fd fd) { return host_server_stream(std::move(fd), host); },
                        [&](Fd fd) { return claim_client_stream(std::move(fd), job::ClaimId{7}, key); })
                   .client);
}

TEST(Link, WhatFollowsAHandshakeThatAWriteFinishedStillWakesTheReader) {
  const Authority pool;
  auto ends = must(local_stream_pair());
  Connection server(host_server_stream(std::move(ends.first), pool.issue("boss", Role::manager)));
  Connection client(host_client_stream(std::move(ends.second), pool.issue("desk", Role::workstation), Role::manager));
  for (Connection* side : {&client, &server, &client, &server}) ASSERT_OK(side->flush());
  ASSERT_EQ(client.queued() + server.queued(), 0U) << "both have sent their greetings";
  pollfd greeting{server.fd(), POLLIN, 0};
  EXPECT_EQ(::poll(&greeting, 1, 0), 1);
}

TEST(Link, ANewerPeerThatStillSpeaksOurVersionIsServed) {
  pb::Hello hello;
  hello.set_oldest_version(kNewestVersion);
  hello.set_newest_version(kNewestVersion + 5);
  std::string bytes;
  append_frame(bytes, make_frame(hello, Channel::hello));
  append_frame(bytes, make_frame(text("hi")));
  auto ends = must(local_stream_pair());
  must(write_all(ends.second.get(), bytes));
  EXPECT_EQ(must(BlockingLink(local_stream(std::move(ends.first)), 60s).receive()).payload,
            make_frame(text("hi")).payload);
}

TEST(Link, BadOpeningsAreRefusedAtOnce) {
  pb::Hello future;
  future.set_oldest_version(kNewestVersion + 1);
  future.set_newest_version(kNewestVersion + 2);
  std::string newer;
  append_frame(newer, make_frame(future, Channel::hello));
  EXPECT_EQ(refusal_of(newer).remedy, "upgrade Gleaner on the older side");
  EXPECT_EQ(refusal_of("GET / HTTP/1.1\r\n\r\n").code, EMSGSIZE);
  std::string no_hello;
  append_frame(no_hello, make_frame(text("hi")));
  EXPECT_EQ(refusal_of(no_hello).code, EPROTO);
}

TEST(Link, PipelinedFramesArriveInOrderUnderBackPressure) {
  auto ends = must(local_stream_pair());
  const std::string big(2 * kCongestedBytes, 'x');
  const Echoed echoed = echo_to(local_stream(std::move(ends.first)), [&] {
    BlockingLink link(local_stream(std::move(ends.second)), 60s);
    for (int id = 1; id <= 5; ++id) EXPECT_OK(link.send(make_frame(text(big), Channel::main, id)));
    for (int id = 1; id <= 5; ++id) EXPECT_EQ(must(link.receive()).id, id);
  });
  EXPECT_TRUE(echoed.was_congested);
}

TEST(Link, ABlockingCallHasADeadline) {
  auto ends = must(local_stream_pair());
  EXPECT_EQ(BlockingLink(local_stream(std::move(ends.first)), 1ms).receive().error().code, ETIMEDOUT);
}

// Accepts one connection, as the master does.
RoutedSocket accept_routed(int listener) {
  must(wait_for(listener, POLLIN, BootClock::now() + 60s));
  const Fd socket = accept_connection(listener).value();
  must(wait_for(socket.get(), POLLIN, BootClock::now() + 60s));
  std::string preamble(kPreambleBytes, '\0');
  EXPECT_EQ(read(socket.get(), preamble.data(), preamble.size()), kPreambleBytes);
  const auto channel = must(handover_pair());
  must(hand_over(channel.first.get(), must(decode_preamble(preamble)), socket.get()));
  return must(take_over(channel.second.get())).value();
}

TEST(ShadowLink, UnansweredRequestsAreRepeatedAfterAnOutage) {
  const Fd listener = must(listen_tcp({"127.0.0.1", 0}));
  const std::string key = random_bytes(kClaimKeyBytes);
  const std::jthread shadow([&] {
    for (const std::uint64_t expected : {1, 2}) {  // Each life answers one request and dies.
      RoutedSocket routed = accept_routed(listener.get());
      EXPECT_EQ(routed.route, (Route{Service::shadow, 1234}));
      BlockingLink link(claim_server_stream(std::move(routed.socket), [&](job::ClaimId) { return std::optional(key); }),
                        60s);
      EXPECT_EQ(must(link.receive()).channel, Channel::attach);
      const Frame request = must(link.receive());
      EXPECT_EQ(request.id, expected);
      if (expected == 1) must(link.receive());
      must(link.send(request));
    }
  });
  ShadowLink link({{"127.0.0.1", must(port_of(listener.get()))}, 1234, job::ClaimId{1}, key});
  link.begin({{1, 0}, 1});
  const auto first = link.send(Channel::files, text("one"));
  pb::Peeked reply;
  ASSERT_OK(link.call(Channel::files, text("two"), reply));
  EXPECT_EQ(reply.data(), "two");
  ASSERT_OK(link.wait(first, reply));
  EXPECT_EQ(reply.data(), "one");

  const std::jthread canceller([&] { link.cancel(); });
  EXPECT_EQ(link.call(Channel::files, text("three"), reply).error().code, ECANCELED);
}

TEST(Uplink, DialsAgainAfterALoss) {
  const Authority pool;
  const Credentials manager = pool.issue("boss", Role::manager);
  const Fd listener = must(listen_tcp({"127.0.0.1", 0}));
  const std::jthread collector([&] {
    for (int life = 0; life < 2; ++life) {
      EXPECT_OK(BlockingLink(host_server_stream(accept_routed(listener.get()).socket, manager), 60s).receive());
    }
  });
  Loop loop;
  int lost = 0;
  std::optional<Uplink> uplink;
  uplink.emplace(loop, pool.issue("ws", Role::workstation),
                 Uplink::Target{{"127.0.0.1", must(port_of(listener.get()))}},
                 Link::Handlers{.closed =
                                    [&](const Diagnostic&) {
                                      if (++lost < 2) return;
                                      uplink.reset();
                                      loop.stop();
                                    },
                                .opened = [&] { uplink->send(text("hello")); }});
  loop.run();
  EXPECT_EQ(lost, 2);
}

TEST(Identity, ASignatureHoldsOnlyForItsDataPurposeRoleAndPool) {
  const Authority pool;
  const Credentials checker = pool.issue("b", Role::workstation);
  const Signature signature = must(pool.issue("a", Role::checkpoint).sign("image", "data"));
  EXPECT_EQ(must(checker.verify("image", "data", signature, Role::checkpoint)).host, "a");
  EXPECT_FALSE(checker.verify("image", "date", signature, Role::checkpoint));
  EXPECT_FALSE(checker.verify("token", "data", signature, Role::checkpoint));
  EXPECT_FALSE(checker.verify("image", "data", signature, Role::manager));
  EXPECT_FALSE(checker.verify("image", "data", {}, Role::checkpoint));
  EXPECT_FALSE(Authority().issue("c", Role::workstation).verify("image", "data", signature, Role::checkpoint));
}

TEST(Loop, ANewWatchDoesNotGetTheEventOfOneThatWasJustEnded) {
  Loop loop;
  const std::array pipes{test::must(make_pipe()), test::must(make_pipe())};
  const Pipe silent = test::must(make_pipe());
  std::array<std::optional<Watch>, 2> watches;
  Timer done(loop);
  for (const int each : {0, 1}) {
    watches.at(each).emplace(loop, pipes.at(each).read.get()).when_readable([&, each] {
      watches.at(1 - each).emplace(loop, silent.read.get()).when_readable([] {
        ADD_FAILURE() << "nothing was written";
      });
      done.after(0s, [&] { loop.stop(); });
    });
  }
  for (const Pipe& pipe : pipes) test::must(write_all(pipe.write.get(), "x"));
  loop.run();
}

TEST(Loop, TimersFireInOrderAndNeverAfterBeingCancelled) {
  Loop loop;
  std::string fired;
  Timer late(loop);
  Timer early(loop);
  Timer cancelled(loop);
  const Time now = BootClock::now();
  late.at(now + 3ms, [&] {
    fired += "late";
    loop.stop();
  });
  cancelled.at(now + 2ms, [&] { fired += "cancelled "; });
  early.at(now + 1ms, [&] {
    fired += "early ";
    cancelled.cancel();
  });
  loop.run();
  EXPECT_EQ(fired, "early late");
}

TEST(Sockets, Addresses) {
  const std::pair<const char*, Address> cases[] = {{"host", {"host", 9618}},
                                                   {" <10.0.0.1:7?a=b> ", {"10.0.0.1", 7}},
                                                   {"[::1]:80", {"::1", 80}},
                                                   {"::1", {"::1", 9618}}};
  for (const auto& [written, want] : cases) EXPECT_EQ(must(parse_address(written)), want);
  for (const char* bad : {"", ":80", "host:", "host:99999", "a b"}) EXPECT_FALSE(parse_address(bad)) << bad;
}

TEST(Sockets, AUnixPathMayBeLong) {
  const test::TempDir dir;
  const std::string path = dir.write(std::string(200, 'd') + "/é.sock", "stale");
  const Fd listener = must(listen_local(path));
  EXPECT_OK(connect_local(path));
}

}  // namespace
}  // namespace gleaner::wire
