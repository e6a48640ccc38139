// tools/torque/status.h: a job's ad as Torque's attributes.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "classad/classad.h"

namespace gleaner::tools::torque {

// Of a job's ad.
inline constexpr std::string_view kStatusAttributes =
    "ClusterId ProcId GlobalJobId TotalSubmitProcs Owner AcctGroup Cmd JobBatchName JobStatus JobPrio JobUniverse "
    "QDate "
    "EnteredCurrentStatus CompletionDate JobCurrentStartDate LastRemoteWallClockTime NumJobStarts DeferralTime Iwd Out "
    "Err RequestCpus RequestGPUs MinHosts AllowedExecuteDuration RemoteHost RemoteHosts LastRemoteHost RemoteUserCpu "
    "RemoteSysCpu ResidentSetSize ExitBySignal ExitCode ExitSignal HoldReason HoldReasonCode RemoveReason "
    "HoldReasonSubCode JobDependencies WaitingFor PbsJobName PbsQueue PbsArrayId PbsResources";

// Names and values, in the order in which Torque shows them. "A.b" is the part b of A.
class Fields {
 public:
  // An empty value is left out.
  void add(std::string name, std::string_view value);
  void add(std::string name, std::int64_t value) { add(std::move(name), std::to_string(value)); }
  std::string get(std::string_view name, std::string_view otherwise = "") const;

  std::string lines(std::size_t indent) const;  // "name = value"
  std::string xml() const;
  const auto& all() const { return fields_; }

 private:
  std::vector<std::pair<std::string, std::string>> fields_;
};

std::string xml_element(std::string_view name, std::string_view text);

// Queued, Running, Held, Waiting for its time, Suspended, Exiting or Completed.
char state_of(const classad::ClassAd& job, UnixTime now);
// A job that qsub did not submit is in `usual_queue`.
Fields status_of(const classad::ClassAd& job, std::string_view server, std::string_view usual_queue, UnixTime now);
// "0-3", or "2" for one. Jobs are not tied to cores, so these only count them.
std::string cores_text(std::int64_t first, std::int64_t count);

}  // namespace gleaner::tools::torque
