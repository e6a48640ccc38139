#include "tests/hosts/harness/network.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include "base/files.h"

namespace gleaner::test {
namespace {

constexpr const char* kRouterRules = R"(
table ip router {
  chain faults { type filter hook forward priority filter - 1; }
  chain firewall { type filter hook forward priority filter; ip daddr 192.168.0.0/16 ct state != established drop; }
  chain translate { type nat hook postrouting priority srcnat; }
}
)";

void on_router(const std::string& shell_code) {
  output_of({.argv = {"sh", "-ec", shell_code}, .environment = Words{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}});
}

void add_fault(const std::string& packets) { on_router(fmt::format("nft 'add rule router faults {} drop'", packets)); }

}  // namespace

Network::Network()
    : real_network_(must(open_file("/proc/thread-self/ns/net", O_RDONLY))),
      cgroup_(must(must(Cgroup::own()).make_child(name_of(dir_.path())))) {
  if (::unshare(CLONE_NEWNET | CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
    must(Status(system_error("make the router's namespaces")));
  }
  must(write_file("/proc/sys/net/ipv4/ip_forward", "1"));
  on_router(fmt::format("nft '{}'", kRouterRules));
}

Network::~Network() {
  cables_.clear();
  EXPECT_OK(cgroup_.remove());
  EXPECT_EQ(::setns(real_network_.get(), CLONE_NEWNET), 0);
}

std::string Network::Cable::address(int last) const {
  return fmt::format("{}.{}.{}", place == Place::open ? "10.1" : "192.168", subnet, last);
}

Machine& Network::add(const std::string& name, Place place) {
  Machine& machine =
      cables_.try_emplace(name, name, dir_.path(), cgroup_, place, cables_.size() + 1).first->second.machine;
  power_on(machine);
  return machine;
}

void Network::power_off(Machine& machine) {
  on_router("ip link delete dev " + machine.name());  // First, or its sockets would say goodbye.
  machine.power_off();
}

void Network::power_on(Machine& machine) {
  machine.power_on();
  const Cable& cable = cables_.at(machine.name());
  on_router(
      fmt::format("ip link add name {0} up type veth peer name eth0 netns {1}\n"
                  "ip address add {2}/24 dev {0}",
                  machine.name(), machine.init(), cable.address(1)));
  take_address(cable);
}

void Network::take_address(const Cable& cable) const {
  if (cable.place == Place::behind_nat) {
    on_router(fmt::format("nft add rule router translate ip saddr {} snat to 10.2.{}.{}", cable.address(cable.host),
                          cable.subnet, cable.host));
  }
  // From outside, as the machine may be asleep.
  on_router(
      fmt::format("nsenter --target={} --net ip -batch - <<END\n"
                  "link set lo up\nlink set eth0 up\naddress flush dev eth0\n"
                  "address add {}/24 dev eth0\nroute add default via {}\nEND",
                  cable.machine.init(), cable.address(cable.host), cable.address(1)));
}

std::string Network::address_of(const Machine& machine) const {
  const Cable& cable = cables_.at(machine.name());
  return cable.address(cable.host);
}

void Network::drop(const Machine& from, const Machine& to) const {
  add_fault(fmt::format(R"(iifname "{}" oifname "{}")", from.name(), to.name()));
}

void Network::cut_off(const Machine& machine) const {
  for (const char* side : {"iifname", "oifname"}) add_fault(fmt::format(R"({} "{}")", side, machine.name()));
}

void Network::lose_packets(int percent) const { add_fault(fmt::format("numgen random mod 100 <= {}", percent - 1)); }

void Network::heal() const { on_router("nft flush chain router faults"); }

void Network::change_address(const Machine& machine) {
  Cable& cable = cables_.at(machine.name());
  ++cable.host;
  take_address(cable);
}

}  // namespace gleaner::test
