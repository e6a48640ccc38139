// startd/resources.h: cores, memory, disk and a machine's own kinds of resource, and how they are divided into slots.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "classad/classad.h"
#include "config/config.h"

namespace gleaner::startd {

struct Resource {
  classad::Name name;
  std::int64_t amount = 0;
  std::vector<std::string> devices;  // If each one has a name, as many as `amount`.

  bool operator==(const Resource&) const = default;
};

// Always Cpus, Memory (MiB) and Disk (KiB), and then the machine's own kinds, in one order.
class Resources {
 public:
  Resources() = default;
  explicit Resources(std::vector<Resource> kinds) : kinds_(std::move(kinds)) {}

  const std::vector<Resource>& kinds() const { return kinds_; }
  // How much of each kind the job asks for, if all of that is here. `slot` is the target of its Request expressions.
  std::optional<std::vector<std::int64_t>> request_of(const classad::ClassAd& job, const classad::ClassAd& slot) const;
  // Memory and disk come in round amounts, where there is room.
  std::vector<std::int64_t> rounded(std::vector<std::int64_t> amounts) const;
  // The `preferred` devices go first.
  Resources take(const std::vector<std::int64_t>& amounts, const std::vector<std::string>& preferred = {});
  void give_back(const Resources& part);

  // Sets PREFIX + each kind's name; with no prefix, also Assigned + the name of each kind that has devices, and
  // AvailableGPUs.
  void describe(classad::ClassAd& ad, const std::string& prefix = {}) const;

  bool operator==(const Resources&) const = default;

 private:
  std::vector<Resource> kinds_;
};

struct SlotLayout {
  Resources resources;
  bool partitionable = true;
};

struct Layout {
  Resources total;
  std::vector<SlotLayout> slots;
};

inline constexpr std::int64_t kMaxSlots = 4096;

// From NUM_CPUS, MEMORY, MACHINE_RESOURCE_*, NUM_SLOTS and the slot types. By default, one partitionable slot.
Result<Layout> read_layout(const config::Config& config, std::int64_t free_disk_kib,
                           const std::vector<std::string>& gpus = {});

}  // namespace gleaner::startd
