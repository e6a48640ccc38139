#include "web/machines.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "job/attributes.h"
#include "wire/convert.h"

namespace gleaner::web {
namespace {

namespace attr = job::attr;

// An owner who has stopped a job counts as present if the keyboard was used this lately.
constexpr std::int64_t kRecentKeyboardSeconds = 60;

std::string slot_text(const classad::ClassAd& slot, const classad::Name& name) {
  return slot.get_string(name).value_or("");
}

// A workstation may advertise anything, and sums must not overflow.
std::int64_t slot_amount(const classad::ClassAd& slot, const classad::Name& name) {
  return std::clamp<std::int64_t>(slot.get_int(name).value_or(0), 0, INT32_MAX);
}

bool is_claimed(const classad::ClassAd& slot) {
  const std::string state = slot_text(slot, attr::kState);
  return state == "Claimed" || state == "Preempting";
}

Use use_of(const classad::ClassAd& slot) {
  if (is_claimed(slot)) {
    const bool yielded = slot_text(slot, attr::kActivity) == "Suspended" &&
                         slot.get_int(attr::kKeyboardIdle).value_or(INT32_MAX) < kRecentKeyboardSeconds;
    return yielded ? Use::owner : Use::busy;
  }
  const std::string state = slot_text(slot, attr::kState);
  if (state == "Owner" && slot.get_bool("OnBattery") != true) return Use::owner;
  return state == "Unclaimed" && slot.get_bool(attr::kStart) != false ? Use::idle : Use::unavailable;
}

}  // namespace

Json cores_json(const Cores& cores) {
  Json counts;
  for (std::size_t use = 0; use < cores.size(); ++use) counts[kUseNames.at(use)] = cores.at(use);
  return counts;
}

MachineRow MachineRow::from(const std::string& name, const std::map<std::string, classad::ClassAd>& slots) {
  const classad::ClassAd& any = slots.begin()->second;
  MachineRow row{.name = name,
                 .platform = slot_text(any, attr::kArch) + "/" + slot_text(any, attr::kOpSys),
                 .can_checkpoint = any.get_bool(attr::kHasCheckpointing) == true,
                 .keyboard_idle = any.get_int(attr::kKeyboardIdle),
                 .load = any.get_real("TotalLoadAvg")};
  row.owner_present = std::ranges::any_of(slots, [](const auto& slot) { return use_of(slot.second) == Use::owner; });
  for (const auto& [slot_name, slot] : slots) {
    const bool claimed = is_claimed(slot);
    const auto add = [&, &ad = slot](Amount& amount, const classad::Name& attribute) {
      amount.total += slot_amount(ad, attribute);
      if (claimed) amount.used += slot_amount(ad, attribute);
    };
    add(row.cpus, attr::kCpus);
    add(row.memory_mib, attr::kMemory);
    add(row.gpus, attr::kGPUs);
    const std::string activity = lower(slot_text(slot, attr::kActivity));
    const Use use = row.owner_present && activity == "suspended" ? Use::owner : use_of(slot);
    const std::int64_t cpus = slot_amount(slot, attr::kCpus);
    row.cores.at(static_cast<std::size_t>(use)) += static_cast<double>(cpus);
    if (use == Use::busy || (use == Use::idle && row.use != Use::busy)) row.use = use;
    if (!claimed) continue;
    const std::string user = slot_text(slot, attr::kRemoteUser);
    row.claims.push_back({slot_name, user.substr(0, user.find('@')), slot_text(slot, attr::kJobId),
                          slot_text(slot, "ClientMachine"), activity,
                          slot.get_int(attr::kEnteredCurrentActivity).value_or(0), cpus});
  }
  if (row.owner_present && row.use != Use::busy) row.use = Use::owner;
  return row;
}

Json MachineRow::json(const std::string& submit_host) const {
  Json machine;
  machine["name"] = name;
  machine["state"] = kUseNames.at(static_cast<std::size_t>(use));
  machine["owner_present"] = owner_present;
  machine["keyboard_idle_seconds"] = keyboard_idle ? Json(*keyboard_idle) : Json();
  machine["load"] = load ? Json(*load) : Json();
  machine["platform"] = platform;
  machine["can_checkpoint"] = can_checkpoint;
  const auto put = [&](const std::string& key, const Amount& amount) {
    machine[key] = amount.total;
    machine[key + "_used"] = amount.used;
  };
  put("cpus", cpus);
  put("memory_mib", memory_mib);
  put("gpus", gpus);
  machine["claims"] = Json::array();
  for (const Claim& claim : claims) {
    machine["claims"].push_back({{"slot", claim.slot},
                                 {"user", claim.user},
                                 {"job", claim.submit_host == submit_host ? text_or_null(claim.job) : Json()},
                                 {"activity", claim.activity},
                                 {"since", claim.since},
                                 {"cpus", claim.cpus}});
  }
  return machine;
}

// The name's end is the host as its certificate spells it, so one workstation can't add slots to another.
Status MachineTable::apply(const pb::AdChange& change) {
  const std::string machine = change.name().substr(change.name().rfind('@') + 1);
  unsettled_.insert(machine);
  auto& slots = slots_by_machine_[machine];
  if (change.kind() != pb::AdChange::UPDATE) slots.erase(change.name());
  if (change.kind() == pb::AdChange::REMOVE) return {};
  TRY_ASSIGN(const classad::ClassAd attributes, wire::decode_ad(change.attributes()));
  classad::ClassAd& slot = slots[change.name()];
  slot.update(attributes);
  for (const std::string& name : change.erased()) slot.erase(name);
  return {};
}

std::vector<std::string> MachineTable::settle() {
  std::vector<std::string> changed;
  for (const std::string& name : std::exchange(unsettled_, {})) {
    const auto& slots = slots_by_machine_.at(name);
    if (slots.empty()) {
      slots_by_machine_.erase(name);
      if (rows_.erase(name) != 0) changed.push_back(name);
      continue;
    }
    MachineRow row = MachineRow::from(name, slots);
    if (rows_.contains(name) && rows_.at(name) == row) continue;
    rows_[name] = std::move(row);
    changed.push_back(name);
  }
  return changed;
}

Cores MachineTable::cores() const {
  Cores sums{};
  for (const auto& [name, row] : rows_) std::ranges::transform(sums, row.cores, sums.begin(), std::plus());
  return sums;
}

}  // namespace gleaner::web
