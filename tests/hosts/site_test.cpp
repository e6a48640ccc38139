// That the machines are as separate as the other tests take them to be.
#include "tests/hosts/harness/site.h"

#include "wire/sockets.h"

namespace gleaner::test {
namespace {

TEST(Machines, ShareNothingAndHideBehindNat) {
  SKIP_WITHOUT_MACHINES();
  Network network;
  Machine& server = network.add("server", Network::Place::open);
  Machine& desk = network.add("desk", Network::Place::behind_nat);

  const LocalUser alice(server, "alice", 1500);
  alice.write("notes", "mine");
  EXPECT_EQ(alice.output({"sh", "-c", "echo $(id -un) $(uname -n) $(cat notes)"}), "alice server mine");
  EXPECT_FALSE(desk.run({"id", "alice"}).exit.success());
  EXPECT_EQ(desk.output({"find", "/home", "/tmp", "-mindepth", "1"}), "");

  Fd at_server;
  Fd at_desk;
  server.on_its_network([&] { at_server = must(wire::listen_tcp({"0.0.0.0", 7000})); });
  desk.on_its_network([&] { at_desk = must(wire::listen_tcp({"0.0.0.0", 7000})); });
  const auto reaches = [&](const Machine& from, const Machine& to, Duration limit) {
    bool connected = false;
    from.on_its_network([&] {
      connected = static_cast<bool>(wire::connect_tcp({network.address_of(to), 7000}, {}, BootClock::now() + limit));
    });
    return connected;
  };
  EXPECT_TRUE(reaches(desk, server, 60s));
  EXPECT_THAT(server.output({"ss", "-Htn"}), ::testing::HasSubstr(" 10.2.2.2:"));
  EXPECT_FALSE(reaches(server, desk, 200ms));
  network.drop(server, desk);
  EXPECT_FALSE(reaches(desk, server, 200ms));
  network.heal();
  network.lose_packets(100);
  EXPECT_FALSE(reaches(desk, server, 200ms));
  network.heal();
  network.change_address(desk);
  EXPECT_TRUE(reaches(desk, server, 60s));
  EXPECT_THAT(server.output({"ss", "-Htn"}), ::testing::HasSubstr(" 10.2.2.3:"));

  server.fill_disk("/home");
  EXPECT_THAT(alice.run({"sh", "-c", "seq 9 >more"}).err, ::testing::HasSubstr("No space left"));
  desk.put_clock_ahead(3600s);
  EXPECT_NEAR(std::stod(desk.output({"date", "+%s"})) - std::stod(server.output({"date", "+%s"})), 3600, 100);
}

}  // namespace
}  // namespace gleaner::test
