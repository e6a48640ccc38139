// master/host_config.h: the settings that `gleaner init` and `gleaner join` keep in a host's configuration.
// They are one marked block at the top of the main file. The rest of the file is the administrator's, and wins.
#pragma once

#include <map>
#include <string>

#include "config/config.h"

namespace gleaner::master {

class HostConfig {
 public:
  // CONDOR_CONFIG, or else the system's file, which need not exist yet.
  static Result<std::string> find();
  static Result<HostConfig> open();

  const std::string& path() const { return path_; }
  bool is_set_up() const { return !settings_.empty(); }
  // As the master would see it, were it saved now.
  Result<config::Config> load() const;

  void set(const std::string& knob, const std::string& value);
  // The same for what was asked for by `option`. Refused if the administrator's part says otherwise.
  Status insist(const std::string& knob, const std::string& value, std::string_view option);
  void use_workstation_policy() { policy_ = true; }
  // Whether the file changed.
  Result<bool> save() const;

 private:
  std::string text() const;

  std::string path_, original_, rest_;
  std::map<std::string, std::string> settings_;
  bool policy_ = false;
};

}  // namespace gleaner::master
