// negotiator/groups.h: accounting groups, a tree with a quota of cores at each node.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "config/config.h"
#include "negotiator/tally.h"

namespace gleaner::negotiator {

struct Group {
  std::string name;
  std::optional<double> cores;  // Its quota, or else
  double fraction = 0;          // this much of what its parent has left after such quotas.
  bool accepts_surplus = false;
  std::optional<double> factor;  // For members who have none of their own.

  std::size_t parent = 0;
  double quota = 0, own_quota = 0;  // With its subgroups, and what they leave for its direct members.
  Use use, own_use;
};

// The first is the root, which is the whole pool. A parent comes before its children.
class Groups {
 public:
  Groups() : groups_{{.name = "<none>", .accepts_surplus = true}} {}
  static Result<Groups> from(const config::Config& config);

  void set_pool_cores(std::int64_t cores);
  void add(std::size_t group, const Use& use);

  // The deepest whose name begins the submitter's.
  std::size_t of(std::string_view submitter) const;
  bool contains(std::size_t outer, std::size_t inner) const;
  const Group& operator[](std::size_t group) const { return groups_[group]; }
  std::size_t size() const { return groups_.size(); }

 private:
  std::vector<Group> groups_;
  std::map<std::string, std::size_t, CaseLess> by_name_;
};

}  // namespace gleaner::negotiator
