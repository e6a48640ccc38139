#include "negotiator/groups.h"

#include <fmt/core.h>

#include <algorithm>

namespace gleaner::negotiator {
namespace {

constexpr std::size_t kMaxGroups = 10'000;

Result<std::optional<double>> group_number(const config::Config& config, const std::string& knob, double least,
                                           double most) {
  if (!config.find(knob)) return std::optional<double>();
  TRY_ASSIGN(const double value, config.real(knob));
  if (value >= least && value <= most) return std::optional(value);
  return config.problem(knob, fmt::format("{} is out of range", value), fmt::format("give {} to {}", least, most));
}

Result<Group> read_group(const config::Config& config, const std::string& name) {
  Group group{.name = name};
  TRY_ASSIGN(group.cores, group_number(config, "GROUP_QUOTA_" + name, 0, 1e9));
  TRY_ASSIGN(const std::optional<double> fraction, group_number(config, "GROUP_QUOTA_DYNAMIC_" + name, 0, 1));
  if (group.cores && fraction) {
    return config.problem("GROUP_QUOTA_DYNAMIC_" + name, "the group has a GROUP_QUOTA_ too", "keep one");
  }
  group.fraction = fraction.value_or(0);
  TRY_ASSIGN(group.factor, group_number(config, "GROUP_PRIO_FACTOR_" + name, 1, 1e15));
  for (const std::string knob : {"GROUP_ACCEPT_SURPLUS", "GROUP_AUTOREGROUP"}) {
    TRY_ASSIGN(const bool accepts, config.boolean(config.find(knob + "_" + name) ? knob + "_" + name : knob));
    group.accepts_surplus |= accepts;
  }
  return group;
}

}  // namespace

Result<Groups> Groups::from(const config::Config& config) {
  std::vector<std::string> names = config.list("GROUP_NAMES");
  if (names.size() > kMaxGroups) {
    return config.problem("GROUP_NAMES", fmt::format("it lists more than {} groups", kMaxGroups), "list fewer");
  }
  std::ranges::sort(names, CaseLess());
  Groups made;
  for (const std::string& name : names) {
    if (!config::is_macro_name(name) || name.starts_with('.') || name.ends_with('.')) {
      return config.problem("GROUP_NAMES", fmt::format("\"{}\" can't name a group", printable(name)),
                            "use letters, digits and underscores, with a dot before a subgroup's");
    }
    if (!made.by_name_.emplace(name, made.size()).second) continue;
    TRY_ASSIGN(Group group, read_group(config, name));
    if (const std::size_t dot = name.rfind('.'); dot != std::string::npos) {
      const auto parent = made.by_name_.find(name.substr(0, dot));
      if (parent == made.by_name_.end()) {
        return config.problem("GROUP_NAMES", fmt::format("the group {} has no parent", name),
                              fmt::format("list {} too", name.substr(0, dot)));
      }
      group.parent = parent->second;
    }
    made.groups_.push_back(std::move(group));
  }
  made.set_pool_cores(0);
  return made;
}

void Groups::set_pool_cores(std::int64_t cores) {
  std::vector<double> fixed(size()), fractions(size());
  for (std::size_t each = 1; each < size(); ++each) {
    fixed[groups_[each].parent] += groups_[each].cores.value_or(0);
    fractions[groups_[each].parent] += groups_[each].fraction;
  }
  groups_[0].quota = static_cast<double>(cores);
  const auto left_in = [&](std::size_t group) { return std::max(0.0, groups_[group].quota - fixed[group]); };
  for (std::size_t each = 0; each < size(); ++each) {
    Group& group = groups_[each];
    if (each != 0) {
      group.quota =
          group.cores.value_or(left_in(group.parent) * group.fraction / std::max(1.0, fractions[group.parent]));
    }
    group.own_quota = left_in(each) * std::max(0.0, 1 - fractions[each]);
  }
}

void Groups::add(std::size_t group, const Use& use) {
  const auto add_to = [&use](Use& total) {
    total = {total.jobs + use.jobs, total.cores + use.cores, total.gpus + use.gpus};
  };
  add_to(groups_[group].own_use);
  for (; group != 0; group = groups_[group].parent) add_to(groups_[group].use);
  add_to(groups_[0].use);
}

std::size_t Groups::of(std::string_view submitter) const {
  if (by_name_.empty()) return 0;
  for (std::string_view name = submitter.substr(0, submitter.find('@'));; name = name.substr(0, name.rfind('.'))) {
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
    if (name.find('.') == std::string_view::npos) return 0;
  }
}

bool Groups::contains(std::size_t outer, std::size_t inner) const {
  while (inner > outer) inner = groups_[inner].parent;
  return inner == outer;
}

}  // namespace gleaner::negotiator
