#include "startd/resources.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/text.h"
#include "job/attributes.h"
#include "startd/gpus/assignment.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

constexpr std::string_view kOwnKindPrefix = "MACHINE_RESOURCE_";
constexpr int kSlotTypes = 16;

struct SlotType {
  std::string knob;
  std::int64_t count = 0;
  bool partitionable = false;
  std::vector<std::optional<std::int64_t>> amounts;  // Nothing: an equal share of what the others leave.
};

Result<Resources> read_total(const config::Config& config, std::int64_t free_disk_kib, const GpuNames& gpus) {
  std::vector<Resource> kinds;
  for (const auto& [name, knob] : {std::pair{attr::kCpus, "NUM_CPUS"}, {attr::kMemory, "MEMORY"}}) {
    TRY_ASSIGN(const std::int64_t amount, config.integer(knob));
    if (amount < 1) return config.problem(knob, "it must be at least 1", "to offer nothing, set START = False");
    kinds.push_back({name, amount});
  }
  kinds.push_back({attr::kDisk, free_disk_kib});
  for (const std::string& knob : config.names()) {
    if (!istarts_with(knob, kOwnKindPrefix) || !config.find(knob)) continue;
    Resource kind{knob.substr(kOwnKindPrefix.size())};
    if (kind.name == attr::kGPUs) continue;
    if (istarts_with(kind.name.text(), "INVENTORY_")) {
      log::warning("{} has no effect: list the devices in MACHINE_RESOURCE_NAME, unless they are GPUs", knob);
      continue;
    }
    if (const auto count = config.integer(knob)) {
      kind.amount = std::max<std::int64_t>(*count, 0);
    } else {
      kind.devices = config.list(knob);
      kind.amount = std::ssize(kind.devices);
    }
    kinds.push_back(std::move(kind));
  }
  if (!gpus.empty()) kinds.push_back({attr::kGPUs, std::ssize(gpus), gpus});
  return Resources(std::move(kinds));
}

// "auto", "25%", "1/4" or an amount.
Result<std::optional<std::int64_t>> read_share(std::string_view text, std::int64_t total) {
  if (iequals(text, "auto")) return std::optional<std::int64_t>();
  const auto slash = text.find('/');
  std::optional<double> fraction;
  if (text.ends_with('%')) {
    if (const auto percent = parse_real(trim(text.substr(0, text.size() - 1)))) fraction = *percent / 100;
  } else if (slash != std::string_view::npos) {
    const auto above = parse_real(trim(text.substr(0, slash)));
    const auto below = parse_real(trim(text.substr(slash + 1)));
    if (above && below > 0) fraction = *above / *below;
  } else if (const auto amount = parse_int(text); amount >= 0) {
    return amount;
  }
  if (!(fraction >= 0 && fraction <= 1)) return Diagnostic{fmt::format("\"{}\" is not a share", printable(text))};
  return std::optional(static_cast<std::int64_t>(*fraction * static_cast<double>(total) + 1e-6));
}

// A bare share covers every kind that is not named, as in "cpus = 2, ram = 25%, 1/8".
Result<std::vector<std::optional<std::int64_t>>> read_shares(const std::string& text, const Resources& total) {
  const std::vector<Resource>& kinds = total.kinds();
  std::vector<std::string> named(kinds.size());
  std::string rest = "auto";
  for (const std::string& item : split(text, ",\n")) {
    const auto equals = item.find('=');
    if (equals == std::string::npos) {
      rest = trim(item);
      continue;
    }
    std::string name = lower(trim(item.substr(0, equals)));
    if (name == "c" || name == "cpu") name = "cpus";
    if (name == "r" || name == "ram" || name == "m" || name == "mem") name = "memory";
    if (name == "d") name = "disk";
    if (name == "s" || name == "swap") continue;  // Swap is not handed out, here or in HTCondor's matching.
    const auto kind = std::ranges::find(kinds, classad::Name(name), &Resource::name);
    if (kind == kinds.end() && name == "gpus") continue;  // A bad driver must not keep other jobs from running.
    if (kind == kinds.end()) return Diagnostic{fmt::format("this machine has no resource \"{}\"", printable(name))};
    named[kind - kinds.begin()] = trim(item.substr(equals + 1));
  }
  std::vector<std::optional<std::int64_t>> amounts(kinds.size());
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    TRY_ASSIGN(amounts[i], read_share(named[i].empty() ? rest : named[i], kinds[i].amount));
  }
  return amounts;
}

Result<std::vector<SlotType>> read_types(const config::Config& config, const Resources& total) {
  std::vector<SlotType> types;
  for (int number = 1; number <= kSlotTypes; ++number) {
    SlotType type{fmt::format("NUM_SLOTS_TYPE_{}", number)};
    if (!config.find(type.knob)) continue;
    TRY_ASSIGN(type.count, config.integer(type.knob));
    const std::string knob = fmt::format("SLOT_TYPE_{}", number);
    auto amounts = read_shares(config.text(knob), total);
    if (!amounts)
      return config.problem(knob, amounts.error().cause, "write shares as in cpus = 2, memory = 25%, disk = 1/4");
    type.amounts = std::move(*amounts);
    if (config.find(knob + "_PARTITIONABLE")) {
      TRY_ASSIGN(type.partitionable, config.boolean(knob + "_PARTITIONABLE"));
    }
    if (type.count > 0) types.push_back(std::move(type));
  }
  if (!types.empty()) return types;
  SlotType only{"NUM_SLOTS", 1, !config.find("NUM_SLOTS"),
                std::vector<std::optional<std::int64_t>>(total.kinds().size())};
  if (!only.partitionable) {
    TRY_ASSIGN(only.count, config.integer(only.knob));
  }
  return std::vector{only};
}

}  // namespace

std::optional<std::vector<std::int64_t>> Resources::request_of(const classad::ClassAd& job,
                                                               const classad::ClassAd& slot) const {
  std::vector<std::int64_t> amounts;
  for (const Resource& kind : kinds_) {
    const double least = kind.name == attr::kCpus ? 1 : 0;
    const double wanted = std::max(std::ceil(job.get_real("Request" + kind.name.str(), &slot).value_or(0)), least);
    if (!(wanted <= static_cast<double>(kind.amount))) return std::nullopt;
    if (kind.name == attr::kGPUs && wanted > 0 && wanted > static_cast<double>(suitable_gpus(job, slot).size())) {
      return std::nullopt;
    }
    amounts.push_back(static_cast<std::int64_t>(wanted));
  }
  return amounts;
}

std::vector<std::int64_t> Resources::rounded(std::vector<std::int64_t> amounts) const {
  for (const auto& [kind, step] : {std::pair{1, 128}, {2, 1024}}) {
    const std::int64_t steps = std::max<std::int64_t>((amounts[kind] + step - 1) / step, 1);
    amounts[kind] = std::min(steps * step, kinds_[kind].amount);
  }
  return amounts;
}

Resources Resources::take(const std::vector<std::int64_t>& amounts, const std::vector<std::string>& preferred) {
  Resources part;
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    Resource& kind = kinds_[i];
    assert(amounts[i] >= 0 && amounts[i] <= kind.amount);
    std::ranges::stable_sort(kind.devices, {}, [&](const std::string& device) {
      return std::ranges::find(preferred, device) - preferred.begin();
    });
    const auto last = kind.devices.begin() + (kind.devices.empty() ? 0 : amounts[i]);
    part.kinds_.push_back({kind.name, amounts[i], {kind.devices.begin(), last}});
    kind.devices.erase(kind.devices.begin(), last);
    kind.amount -= amounts[i];
  }
  return part;
}

void Resources::give_back(const Resources& part) {
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    kinds_[i].amount += part.kinds_[i].amount;
    kinds_[i].devices.insert(kinds_[i].devices.end(), part.kinds_[i].devices.begin(), part.kinds_[i].devices.end());
  }
}

void Resources::describe(classad::ClassAd& ad, const std::string& prefix) const {
  for (const Resource& kind : kinds_) {
    ad.set(prefix + kind.name.str(), kind.amount);
    if (prefix.empty() && !kind.devices.empty()) ad.set("Assigned" + kind.name.str(), join(kind.devices, ","));
    if (prefix.empty() && kind.name == attr::kGPUs) ad.set("AvailableGPUs", gpu_list(kind.devices));
  }
}

Result<Layout> read_layout(const config::Config& config, std::int64_t free_disk_kib, const GpuNames& gpus) {
  Layout layout;
  TRY_ASSIGN(layout.total, read_total(config, free_disk_kib, gpus));
  TRY_ASSIGN(std::vector<SlotType> types, read_types(config, layout.total));
  std::int64_t slots = 0;
  for (const SlotType& type : types) {
    if (type.count < 1 || type.count > kMaxSlots - slots) {
      return config.problem(type.knob, fmt::format("a machine has from 1 to {} slots", kMaxSlots));
    }
    slots += type.count;
  }
  for (std::size_t i = 0; i < layout.total.kinds().size(); ++i) {
    const Resource& kind = layout.total.kinds()[i];
    std::int64_t left = kind.amount;
    std::int64_t sharers = 0;
    for (const SlotType& type : types) {
      if (!type.amounts[i]) {
        sharers += type.count;
      } else if (*type.amounts[i] > left / type.count && kind.name == classad::Name("GPUs")) {
        // A card that has failed must not keep the others, or other jobs, from running.
        log::warning("the slots need more GPUs than the {} there are, so the last get fewer", kind.amount);
        left = 0;
      } else if (*type.amounts[i] > left / type.count) {
        return config.problem(
            type.knob, fmt::format("the slots need more {} than the {} there are", kind.name.text(), kind.amount),
            "make fewer or smaller slots");
      } else {
        left -= *type.amounts[i] * type.count;
      }
    }
    for (SlotType& type : types) {
      if (!type.amounts[i]) type.amounts[i] = left / sharers;
    }
  }
  Resources left = layout.total;
  for (const SlotType& type : types) {
    if (*type.amounts[0] < 1)
      return config.problem(type.knob, "a slot would have no core", "make fewer slots, or raise NUM_CPUS");
    std::vector<std::int64_t> amounts(type.amounts.size());
    std::ranges::transform(type.amounts, amounts.begin(), [](const auto& amount) { return *amount; });
    for (std::int64_t slot = 0; slot < type.count; ++slot) {
      for (std::size_t i = 0; i < amounts.size(); ++i) amounts[i] = std::min(amounts[i], left.kinds()[i].amount);
      layout.slots.push_back({left.take(amounts), type.partitionable});
    }
  }
  return layout;
}

}  // namespace gleaner::startd
