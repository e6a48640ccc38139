// startd/admin_service.h: the shell behind condor_drain, condor_vacate, condor_off and condor_on. Their requests come
// from the collector, which has checked who is asking.
//
// A workstation that is off keeps its startd, with no slots in the collector. Its Master ad stays, to be reached by.
#pragma once

#include "startd/claims.h"
#include "wire/daemon.h"
#include "wire/publisher.h"
#include "wire/startd.pb.h"

namespace gleaner::startd {

inline constexpr std::size_t kMaxReasonBytes = 1024;

class AdminService {
 public:
  AdminService(wire::Daemon& daemon, const Slots& slots, Claims& claims, wire::Publisher& publisher);

  // Call before the machine is offered to anyone.
  Status start();
  pb::Outcome obey(const pb::Command& command);
  // Does what was asked for when the drain is complete. Call when jobs may have ended.
  void follow_drain();

 private:
  Status carry_out(const pb::AdminRequest& request, Now now);
  Status drain(const pb::AdminRequest& request, Now now);
  Status cancel_drain(const std::string& id, Now now);
  Status begin(Drain drain, Now now);
  Status end(Now now);
  bool is_off() const { return claims_.drain() && claims_.drain()->then == Drain::Then::turn_off; }

  wire::Daemon& daemon_;
  const Slots& slots_;
  Claims& claims_;
  wire::Publisher& publisher_;
  std::string off_file_;
  std::uint64_t last_drain_ = 0;
  bool restarting_ = false;
};

}  // namespace gleaner::startd
