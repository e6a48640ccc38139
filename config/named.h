// config/named.h: a number that applies to everyone, KNOB, unless KNOB_NAME gives that user or group its own.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "config/config.h"

namespace gleaner::config {

class NamedCap {
 public:
  struct Cap {
    std::int64_t most = 0;
    std::string knob;
  };

  static Result<NamedCap> from(const Config& config, const std::string& knob);

  // Null if the knob is unset, or -1. In a knob's name, '_' stands for any character that can't be there.
  const Cap* of(std::string_view name) const;
  bool empty() const { return !everyone_ && by_name_.empty(); }

 private:
  std::optional<Cap> everyone_;
  std::map<std::string, Cap, CaseLess> by_name_;
};

}  // namespace gleaner::config
