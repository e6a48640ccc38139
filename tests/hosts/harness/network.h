// tests/hosts/harness/network.h: machines, each on its own cable to one router, and what can go wrong between them.
// The test's thread is the router: it moves into new network and mount namespaces, so that no packet or mount can
// reach the real machine. There is no DNS, and no machine's hosts file names another.
#pragma once

#include <map>
#include <string>

#include "tests/hosts/harness/machine.h"

namespace gleaner::test {

class Network {
 public:
  enum class Place {
    open,
    behind_nat,  // Others see another address than its own, and nothing reaches it that it did not ask for.
  };

  Network();
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  // A new machine, on and plugged in. Its name has at most 15 letters.
  Machine& add(const std::string& name, Place place);
  void power_off(Machine& machine);  // Its peers hear nothing of it.
  void power_on(Machine& machine);
  std::string address_of(const Machine& machine) const;  // Its own.

  // Each lasts until heal(). Packets vanish, and nobody is told.
  void drop(const Machine& from, const Machine& to) const;
  void cut_off(const Machine& machine) const;
  void lose_packets(int percent) const;
  void heal() const;
  // Its own, and that of its NAT. Its connections are left hanging.
  void change_address(const Machine& machine);

 private:
  struct Cable {
    Cable(const std::string& name, const std::string& dir, const Cgroup& cgroup, Place where, int number)
        : machine(name, dir, cgroup), place(where), subnet(number) {}

    std::string address(int last) const;
    Machine machine;
    Place place;
    int subnet;
    int host = 2;
  };

  void take_address(const Cable& cable) const;

  Fd real_network_;
  TempDir dir_;
  Cgroup cgroup_;
  std::map<std::string, Cable> cables_;
};

}  // namespace gleaner::test
