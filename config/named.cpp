#include "config/named.h"

#include <algorithm>

namespace gleaner::config {

Result<NamedCap> NamedCap::from(const Config& config, const std::string& knob) {
  NamedCap made;
  for (const std::string& name : config.names()) {
    const bool for_everyone = iequals(name, knob);
    if (!(for_everyone || istarts_with(name, knob + "_")) || !config.find(name)) continue;
    TRY_ASSIGN(const std::int64_t most, config.integer(name));
    if (most < -1) return config.problem(name, "it is negative", "give 0 or more, or -1 for no limit");
    if (for_everyone) {
      made.everyone_ = {most, knob};
    } else {
      made.by_name_[name.substr(knob.size() + 1)] = {most, name};
    }
  }
  return made;
}

const NamedCap::Cap* NamedCap::of(std::string_view name) const {
  const Cap* cap = everyone_ ? &*everyone_ : nullptr;
  if (!by_name_.empty()) {
    std::string spelled(name);
    std::ranges::replace_if(spelled, [](const char& c) { return !is_macro_name({&c, 1}); }, '_');
    if (const auto own = by_name_.find(spelled); own != by_name_.end()) cap = &own->second;
  }
  return cap != nullptr && cap->most >= 0 ? cap : nullptr;
}

}  // namespace gleaner::config
