// shadow/files/served_paths.h: which of the submit host's paths a job may see, and which it may change.
// Decided from a path's text alone, so paths must be normal and free of symbolic links. The nearest rule wins.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "classad/classad.h"
#include "wire/files.pb.h"

namespace gleaner::shadow {

using Access = pb::FileInfo::Access;

struct Rule {
  enum class Shape : std::uint8_t {
    tree,
    file,  // Only this name, and never as a folder.
    link,  // A symbolic link on the way to a served path. Any other rule that covers it wins.
  };
  std::string path;
  Access access = pb::FileInfo::BARE;
  Shape shape = Shape::tree;
};

class ServedPaths {
 public:
  // Of two rules for one path, the one that allows more wins.
  ServedPaths(const std::vector<Rule>& rules, std::vector<std::string> private_folders, std::string home);

  // Nothing if the path is not served. SYSTEM holds only if everyone may read it, which the caller checks.
  std::optional<Access> access(std::string_view path) const;
  // Whether other rules lie under it.
  bool leads_on(std::string_view path) const { return ways_.contains(path); }
  // The names in a folder that are, or lead to, the paths of rules.
  std::vector<std::string> ways_from(std::string_view folder) const;
  bool is_single_file(std::string_view path) const;
  // Whether to move, replace or remove it would change what some rule means.
  bool is_anchor(std::string_view path) const;
  // Whether the submitter should hear that the job asked for this unserved path: not for the places that programs
  // try out of habit, nor for those that can never be served.
  bool worth_a_note(std::string_view path) const;
  bool is_private(std::string_view path) const;
  // The dot-file of a home folder that `path` is or lies under, if any.
  std::string_view home_dot_file(std::string_view path) const;

 private:
  bool is_home(std::string_view path) const;

  std::map<std::string, Rule, std::less<>> rules_;
  std::map<std::string, std::set<std::string>, std::less<>> ways_;
  std::vector<std::string> private_folders_;
  std::string home_;
};

// Looks at the disk to turn a job's ad into rules. What each named path led to is remembered in the file `memory`, and
// looked up again only if `afresh`.
Result<ServedPaths> resolve_served_paths(const classad::ClassAd& job, const std::vector<std::string>& private_folders,
                                         const std::string& memory, bool afresh);

}  // namespace gleaner::shadow
