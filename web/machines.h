// web/machines.h: workstations as the API shows them, made from a copy of their slots' ads. No I/O here.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "classad/classad.h"
#include "web/response.h"
#include "wire/collector.pb.h"

namespace gleaner::web {

// Of a core, and of a machine as a whole.
enum class Use : std::uint8_t { busy, idle, owner, unavailable };
inline constexpr std::array<const char*, 4> kUseNames = {"busy", "idle", "owner", "unavailable"};

// By Use.
using Cores = std::array<double, kUseNames.size()>;
Json cores_json(const Cores& cores);

struct MachineRow {
  struct Claim {
    std::string slot, user, job, submit_host, activity;
    UnixTime since = 0;
    std::int64_t cpus = 0;
    bool operator==(const Claim&) const = default;
  };
  struct Amount {
    std::int64_t total = 0, used = 0;
    bool operator==(const Amount&) const = default;
  };

  std::string name, platform;
  Use use = Use::unavailable;
  bool owner_present = false, can_checkpoint = false;
  std::optional<std::int64_t> keyboard_idle;
  std::optional<double> load;
  Amount cpus, memory_mib, gpus;
  Cores cores{};
  std::vector<Claim> claims;

  static MachineRow from(const std::string& name, const std::map<std::string, classad::ClassAd>& slots);
  Json json(const std::string& submit_host) const;
  bool operator==(const MachineRow&) const = default;
};

class MachineTable {
 public:
  Status apply(const pb::AdChange& change);
  // Brings the rows up to date with what was applied, and names those that changed or left.
  std::vector<std::string> settle();

  const std::map<std::string, MachineRow>& rows() const { return rows_; }
  Cores cores() const;

 private:
  std::map<std::string, std::map<std::string, classad::ClassAd>> slots_by_machine_;
  std::set<std::string> unsettled_;
  std::map<std::string, MachineRow> rows_;
};

}  // namespace gleaner::web
