// collector/registrar.h: the collector's side of wire/enrol.proto: the roster's shell.
// A join, a token or a revocation is on disk before it is answered. When hosts were last seen is written now and then.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "collector/allowance.h"
#include "collector/roster_file.h"
#include "wire/authority.h"
#include "wire/daemon.h"
#include "wire/link.h"

namespace gleaner::collector {

inline constexpr std::size_t kMaxNewcomers = 256;  // At once. The oldest makes way.

class Registrar {
 public:
  // Without an authority, hosts are listed and revoked, and none joins or is renewed.
  Registrar(wire::Daemon& daemon, RosterFile file, std::optional<wire::Authority> authority);
  Status start();
  Status configure();
  void save();  // With when each host was last seen.

  // A caller of Service::enrolment.
  void welcome(Fd socket);
  // A host's link to the collector, until it has departed(). On a failure, the link must be closed.
  Status arrived(wire::Link& link, std::string address);
  void departed(wire::Link& link);
  // An administrator's request.
  Result<pb::FromRegistrar> serve(const pb::ToRegistrar& request);

 private:
  struct Member {
    wire::Peer peer;  // With its latest certificate.
    std::string address;
  };
  enum class News : std::uint8_t { renewal, all };

  Result<pb::Joined> admit(const std::string& key, const wire::Frame& frame, const std::string& address);
  Result<pb::FromRegistrar> change(Roster& roster, const pb::ToRegistrar& request) const;
  pb::FromRegistrar list();
  void tell(wire::Link& link, Member& member, News news);
  void tell_all(News news);
  void review();

  wire::Daemon& daemon_;
  RosterFile file_;
  std::optional<wire::Authority> authority_;
  Roster roster_;
  bool unsaved_ = false;
  Duration review_interval_{};
  Now last_review_ = Now::read();
  wire::Timer next_review_;
  std::map<wire::Link*, Member> members_;
  Allowance allowance_;
  std::map<std::uint64_t, std::unique_ptr<wire::Link>> newcomers_;  // In order of arrival.
  std::uint64_t last_newcomer_ = 0;
};

}  // namespace gleaner::collector
