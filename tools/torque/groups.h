// tools/torque/groups.h: queues and node properties, which are named groups of machines in the configuration.
#pragma once

#include <map>
#include <string>

#include "base/text.h"
#include "config/config.h"

namespace gleaner::tools::torque {

// Letter case is ignored, and since a knob's name can't have a '-', a '_' stands for that too.
struct GroupNameLess {
  bool operator()(std::string a, std::string b) const;
};

// Each name's condition on a machine, as a job's Requirements would have it.
using Groups = std::map<std::string, classad::Expr, GroupNameLess>;

// From TORQUE_QUEUE_*. The default queue is among them: unless it is defined, it has every machine.
Result<Groups> queues_of(const config::Config& config);
// From TORQUE_PROPERTY_*.
Result<Groups> properties_of(const config::Config& config);

// The machines with one of these names, with or without its domain. A '*' stands for any text.
classad::Expr machines_named(const std::vector<std::string>& patterns);
std::string names_of(const Groups& groups);
Diagnostic unknown_queue(const std::string& name, const Groups& queues);

}  // namespace gleaner::tools::torque
