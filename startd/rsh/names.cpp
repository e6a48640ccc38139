#include "startd/rsh/names.h"

#include <fmt/core.h>

#include <set>

namespace gleaner::rsh {

std::vector<std::string> node_names(const pb::Crew& crew) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (const pb::Crew::Node& node : crew.nodes()) {
    std::string name = node.host().substr(0, node.host().find('.'));
    while (!taken.insert(name).second) name += fmt::format("-node{}", names.size());
    names.push_back(std::move(name));
  }
  return names;
}

}  // namespace gleaner::rsh
