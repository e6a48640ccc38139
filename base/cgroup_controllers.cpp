#include "base/cgroup_controllers.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace gleaner {
namespace {

std::vector<std::string> words_in(const std::string& cgroup, const char* file) {
  const auto text = read_file(join_path(cgroup, file));
  return text ? split(*text) : std::vector<std::string>();
}

// As cgroup.subtree_control takes them: "+cpu +memory".
std::string controller_changes(const std::string& cgroup, char sign) {
  std::vector<std::string> changes;
  for (const std::string controller : {"cpu", "io", "memory", "pids"}) {
    if (has_controller(cgroup, controller)) changes.push_back(sign + controller);
  }
  return join(changes, " ");
}

Status move_self_to(const std::string& cgroup) {
  return write_file(join_path(cgroup, "cgroup.procs"), std::to_string(::getpid()));
}

bool set_control(const std::string& cgroup, const char* file, std::string_view value) {
  const std::string path = join_path(cgroup, file);
  return path_exists(path) && write_file(path, value);
}

}  // namespace

bool has_controller(const std::string& cgroup, std::string_view controller) {
  return std::ranges::count(words_in(cgroup, "cgroup.controllers"), controller) > 0;
}

Status hand_down_controllers(const std::string& cgroup) {
  const std::string changes = controller_changes(cgroup, '+');
  // The kernel would take cpu and pids even so, and from then on let no process into the cgroups beneath.
  if (changes.empty() || !words_in(cgroup, "cgroup.procs").empty()) return {};
  return write_file(join_path(cgroup, "cgroup.subtree_control"), changes);
}

Status borrow_controllers(const std::string& own) {
  const bool alone = words_in(own, "cgroup.procs") == std::vector{std::to_string(::getpid())};
  if (!alone || controller_changes(own, '+').empty()) return {};
  const std::string daemons = join_path(own, kDaemonsCgroup);
  TRY(make_dirs(daemons));
  TRY(move_self_to(daemons));
  return hand_down_controllers(own);
}

Status return_controllers(const std::string& own) {
  const std::string daemons = join_path(own, kDaemonsCgroup);
  if (words_in(daemons, "cgroup.procs") != std::vector{std::to_string(::getpid())}) return {};
  TRY(write_file(join_path(own, "cgroup.subtree_control"), controller_changes(own, '-')));
  TRY(move_self_to(own));
  return ::rmdir(daemons.c_str()) == 0 ? Status() : system_error("remove the cgroup " + daemons);
}

void make_cgroup_idle(const std::string& cgroup) {
  if (!set_control(cgroup, "cpu.idle", "1")) set_control(cgroup, "cpu.weight", "1");  // Before Linux 5.15.
  set_control(cgroup, "io.weight", "default 1");
  set_control(cgroup, "io.prio.class", "idle");
}

std::string greedy_ancestor(const std::string& cgroup) {
  constexpr std::int64_t kHarmlessWeight = 2;  // Beside the usual 100.
  std::string greedy;
  for (std::string dir = cgroup; dir != "/" && path_exists(dir + "/cgroup.procs"); dir = std::string(parent_of(dir))) {
    const std::vector<std::string> weight = words_in(dir, "cpu.weight");
    if (weight.empty()) continue;
    const bool idle = words_in(dir, "cpu.idle") == std::vector<std::string>{"1"};
    greedy = idle || parse_int(weight[0]) <= kHarmlessWeight ? "" : dir;
  }
  return greedy;
}

}  // namespace gleaner
