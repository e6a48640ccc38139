// startd/owner_service.h: the shell behind `gleaner owner`. It keeps the owner's settings and the machine's
// contribution on disk, and lays the settings over the configuration.
#pragma once

#include <functional>

#include "startd/claims.h"
#include "startd/preferences.h"
#include "wire/daemon.h"
#include "wire/startd.pb.h"

namespace gleaner::startd {

class OwnerService {
 public:
  // `adopt` makes new settings the machine's, and applies them.
  OwnerService(wire::Daemon& daemon, const Settings& settings, const Slots& slots, Claims& claims,
               std::function<void(Settings)> adopt);
  ~OwnerService() { save_contribution(); }

  // Call before the machine is offered to anyone.
  Status start();
  // From the configuration as it now is, and the owner's settings. If that fails, the owner's changes go on building on
  // the last configuration that did not.
  Result<Settings> read_settings();
  Result<std::string> answer(const pb::OwnerRequest& request, uid_t user);
  // Call when jobs may have run or ended.
  void note_work();

 private:
  Result<Settings> settings_with(const Preferences& preferences, const config::Config& base) const;
  Result<std::string> change(const pb::OwnerRequest& request);
  Status check_kept(const Settings& settings) const;
  Status take_up(Preferences preferences);
  void await_end_of_pause();
  void save_contribution();

  wire::Daemon& daemon_;
  const Settings& settings_;
  const Slots& slots_;
  Claims& claims_;
  std::function<void(Settings)> adopt_;
  std::string preferences_file_, contribution_file_;
  config::Config accepted_;
  Preferences preferences_;
  std::optional<Contribution> saved_;  // Nothing until the file has been read.
  Time last_save_;
  wire::Timer pause_, save_soon_, save_later_;
};

}  // namespace gleaner::startd
