// tests/hosts/harness/site.h: a pool on separate machines, set up with `gleaner init` and `gleaner join`. Link
// gleaner_test_hosts.
//
// The manager is `manager`, the further submit hosts are `submit1`, `submit2`…, and the workstations, which are behind
// NAT, `ws1`, `ws2`…. When the Site is destroyed its daemons stop in order, and the test fails if one would not, failed
// meanwhile, or logged a sanitizer's report. A failed test shows every log.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tests/hosts/harness/network.h"

#define SKIP_WITHOUT_MACHINES()                                           \
  do {                                                                    \
    static const auto obstacle = ::gleaner::test::obstacle_to_machines(); \
    SKIP_UNLESS(!obstacle, *obstacle);                                    \
  } while (false)

namespace gleaner::test {

struct SiteOptions {
  int submit_hosts = 2;
  int workstations = 2;
  int reachable_workstations = 0;  // So many of the first are not behind NAT.
  int cpus = 2;
  std::string config;                    // For every host.
  std::function<void(Machine&)> before;  // Called for each machine before it joins the pool.
};

class Site {
 public:
  // Returns once every host is in the pool.
  explicit Site(SiteOptions options = {});
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site();

  Network& network() { return network_; }
  Machine& manager() const { return *hosts_.front(); }
  Machine& submit_host(int number) const { return *submit_hosts_.at(number - 1); }
  Machine& workstation(int number) const { return *workstations_.at(number - 1); }
  Machine& host(std::string_view name) const;  // Or the host of a slot, as in slot1_2@ws1.
  const std::vector<Machine*>& hosts() const { return hosts_; }
  const std::vector<Machine*>& workstations() const { return workstations_; }

  void boot(Machine& host);  // Turns it on and starts its master, as an init system would.
  // These return once its daemons are in the pool, and once they have stopped in order.
  void start(const Machine& host) const;
  void stop(const Machine& host) const;
  void touch(const Machine& workstation) const;  // Its owner uses the keyboard.
  // SIGKILL for `master`, `collector`, `negotiator`, `schedd`, `shadow` or `startd`.
  void kill(const Machine& host, std::string_view daemon);
  // For a test that makes a daemon there fail in some other way.
  void expect_failures(const Machine& host) { failures_expected_.insert(&host); }

  // Waits until the manager lists all of the workstations and submit hosts.
  [[nodiscard]] ::testing::AssertionResult is_whole() const;
  std::string daemon_log(const Machine& host, std::string_view daemon) const;

 private:
  Machine& add(const std::string& name, Network::Place place);

  SiteOptions options_;
  std::string invitation_;  // The line that `gleaner init` printed.
  Network network_;
  std::vector<Machine*> hosts_, submit_hosts_, workstations_;
  std::set<const Machine*> failures_expected_;
};

}  // namespace gleaner::test
