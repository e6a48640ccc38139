// tests/simulation/submit_host.h: a shell for the schedd's state machines, and the host that it runs on.
#pragma once

#include "schedd/courier.h"
#include "tests/simulation/disk.h"
#include "tests/simulation/shadow.h"
#include "wire/schedd.pb.h"

namespace gleaner::simulation {

struct SubmitHost;

class Schedd {
 public:
  explicit Schedd(SubmitHost& home);
  Schedd(const Schedd&) = delete;
  Schedd& operator=(const Schedd&) = delete;
  ~Schedd();

  void submit(const schedd::Caller& caller, const std::string& cluster_ad, std::size_t count);
  void act(pb::Act::Action action, JobId id);
  const std::map<JobId, schedd::Job>& jobs() { return queue_.jobs(); }

  bool serve(const Request& request);
  void kill_a_shadow();
  // The commit under way may reach the disk though nobody hears of it.
  void crash();
  std::optional<std::string> leftover();

 private:
  struct ShadowProcess {
    std::optional<Link> link;
    std::optional<Shadow> shadow;
  };

  schedd::Context& enter();
  void accept(Socket& socket);
  void opened(const std::string& host, std::uint64_t link);
  void closed(const std::string& host, std::uint64_t link);
  void tell_shadow(uid_t user, const pb::ToShadow& message);
  void collector_said(const pb::FromCollector& message);
  void turn();
  void commit(schedd::Transaction changes);

  SubmitHost& home_;
  Host& host_;
  schedd::Context context_;
  schedd::Queue queue_{context_};
  schedd::Dispatcher dispatcher_{queue_, context_};
  schedd::Courier courier_;
  std::optional<schedd::Transaction> committing_;
  std::map<std::uint64_t, Link> links_;
  std::map<std::string, std::uint64_t> workstations_;
  std::map<uid_t, ShadowProcess> shadows_;
  Soon turn_;
  Timers deadline_, disk_;
  Publisher publisher_;
};

struct SubmitHost {
  SubmitHost(Network& pool_network, Host& pool_manager, const std::string& name);

  void start() {
    if (!schedd) schedd.emplace(*this);
  }
  void crash(bool loses_power);
  std::optional<std::string> leftover();

  Network& network;
  Host& manager;
  Host host;
  schedd::Settings settings;
  Duration commit_time;
  int boots = 0;
  Ledger ledger{host};
  Disk disk{host.world, ledger};
  Files files;
  std::set<JobId> forced_out;  // Nobody waits for their files to be deleted.
  std::optional<Schedd> schedd;
};

}  // namespace gleaner::simulation
