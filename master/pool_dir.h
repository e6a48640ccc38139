// master/pool_dir.h: the folder of a pool on one machine: its configuration, credentials and state.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/account.h"
#include "base/files.h"

namespace gleaner::master {

struct PoolShape {
  int workstations = 1;
  int cpus = 4;
  std::string config_file;  // Read last.
  // Who uses and administers the pool, if that is not whoever runs it.
  std::optional<Account> user;
};

class PoolDir {
 public:
  explicit PoolDir(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }
  std::string beside(std::string_view name) const { return join_path(parent_of(path_), name); }
  std::string config_file() const { return *this / "condor_config"; }
  // A file that only such a folder has. Whoever runs the pool keeps it locked.
  std::string lock_file() const { return *this / "pool.lock"; }

  // Writes the configuration, and new credentials. Returns the configuration's warnings.
  Result<std::vector<Diagnostic>> lay_out(const PoolShape& shape, std::uint16_t port, const std::string& execute) const;

 private:
  Status issue_credentials(const PoolShape& shape) const;
  Result<std::vector<Diagnostic>> write_config(const PoolShape& shape, const std::string& settings) const;

  std::string path_;
};

// A folder from which `user` can run Gleaner's programs: their own if possible, or else `dir`, with links or copies.
Result<std::string> programs_for(const std::optional<Account>& user, const std::string& dir);

// `text` as a value in a configuration file.
std::string escaped(std::string_view text);

}  // namespace gleaner::master
