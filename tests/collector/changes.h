// Short ways to write the collector's messages.
#pragma once

#include <string>

#include "wire/collector.pb.h"

namespace gleaner::collector {

// `attributes` are `Name = value` lines.
inline pb::AdChange change(pb::AdChange::Kind kind, pb::AdType type, const std::string& name,
                           const std::string& attributes = "") {
  pb::AdChange made;
  made.set_kind(kind);
  made.set_type(type);
  made.set_name(name);
  made.set_attributes(attributes);
  return made;
}

inline pb::AdChange machine(const std::string& name, const std::string& attributes = "") {
  return change(pb::AdChange::REPLACE, pb::AD_TYPE_MACHINE, name, attributes);
}

inline std::string padding(std::size_t bytes, const std::string& name = "Pad") {
  return name + " = \"" + std::string(bytes, 'x') + "\"\n";
}

}  // namespace gleaner::collector
