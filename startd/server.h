// startd/server.h: the shell around the slots and claims: links, starters, probes and the clock.
#pragma once

#include <future>
#include <list>
#include <map>

#include "startd/admin_service.h"
#include "startd/claims.h"
#include "startd/cron.h"
#include "startd/idle_shutdown.h"
#include "startd/owner_service.h"
#include "startd/presence/presence.h"
#include "startd/starter/starter.h"
#include "wire/daemon.h"
#include "wire/publisher.h"

namespace gleaner::startd {

inline constexpr std::size_t kMaxLocalLinks = 256;

Result<std::int64_t> free_kib(const std::string& dir);

class Server {
 public:
  Server(wire::Daemon& daemon, Workstation& workstation, Settings settings, const Layout& layout,
         const wire::Address& collector);
  Status start();

 private:
  struct Schedd {
    std::string address;
    std::unique_ptr<wire::Uplink> link;
  };

  void accept_local(wire::StreamPtr stream);
  void local_said(wire::Link& link, const wire::Frame& frame);
  void owner_said(wire::Link& link, const pb::OwnerRequest& request, std::uint64_t id);
  void collector_said(const pb::FromCollector& message);
  void schedd_said(const std::string& schedd, const wire::Frame& frame);
  Status start_probes();
  void reconfigure();
  void adopt(Settings settings);
  void shut_down();

  void leave(std::string reason, Haste haste);

  void tick();
  void offer_freed_disk();
  // Carries out what the claims want done, and publishes what has changed.
  void flush();
  void perform(const Dial& dial);
  void perform(const HangUp& hang_up);
  void perform(const Tell& tell);
  void perform(StartRun& start);
  void perform(const OrderRun& order);
  void perform(const SampleRun& sample);
  void perform(const EndClaim& end);
  void perform(pb::Answer& answer);
  Starter& starter_for(ClaimId claim);
  void publish();

  std::string schedds_file() const;
  Status recall_schedds();
  void remember_schedds() const;

  wire::Daemon& daemon_;
  Workstation& workstation_;
  Settings settings_;
  Slots slots_;
  Claims claims_;
  Presence presence_;
  Time last_tick_;
  wire::Publisher publisher_;
  OwnerService owner_;
  AdminService admin_;
  IdleShutdown idle_shutdown_{daemon_};
  std::map<std::string, Schedd> schedds_;
  std::map<ClaimId, std::unique_ptr<Starter>> starters_;
  std::vector<std::future<void>> retiring_;
  std::list<Cron> probes_;
  std::list<std::optional<wire::Link>> local_links_;
  std::vector<pb::Answer> answers_;
  std::vector<pb::Outcome> outcomes_;
  wire::Soon publish_;
  wire::Timer tick_, last_words_;
  bool stopping_ = false;
};

}  // namespace gleaner::startd
