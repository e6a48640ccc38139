#include "shadow/files/served_paths.h"

#include <algorithm>
#include <array>

#include "base/files.h"

namespace gleaner::shadow {
namespace {

// The sandbox mounts its own over these.
constexpr std::array<std::string_view, 3> kSandboxFolders{"/proc", "/sys", "/dev"};

// What the C library, shells, interpreters and compilers look for without being asked.
constexpr std::array<std::string_view, 11> kProbedTrees{
    "/run",     "/var/run",     "/var/cache",    "/var/lock",     "/var/db",         "/var/mail",
    "/selinux", "/var/lib/sss", "/var/lib/misc", "/var/lib/dbus", "/var/lib/locales"};
constexpr std::array<std::string_view, 16> kProbedDotFiles{
    ".local", ".config",    ".cache",    ".bashrc",         ".profile",  ".bash_profile", ".inputrc", ".terminfo",
    ".java",  ".gitconfig", ".Rprofile", ".python_history", ".Renviron", ".fonts",        ".conda",   ".sqliterc"};

bool within_any(std::string_view path, const auto& folders) {
  return std::ranges::any_of(folders, [&](std::string_view folder) { return is_within(path, folder); });
}

}  // namespace

ServedPaths::ServedPaths(const std::vector<Rule>& rules, std::vector<std::string> private_folders, std::string home)
    : private_folders_(std::move(private_folders)), home_(std::move(home)) {
  const auto add_way = [this](std::string_view path) {
    for (; path != "/"; path = parent_of(path)) ways_[std::string(parent_of(path))].emplace(name_of(path));
  };
  for (const Rule& rule : rules) {
    if (is_private(rule.path) || within_any(rule.path, kSandboxFolders)) continue;
    const auto [known, added] = rules_.emplace(rule.path, rule);
    if (!added && rule.access > known->second.access) known->second = rule;
    add_way(rule.path);
  }
  for (const std::string_view folder : kSandboxFolders) add_way(folder);
  // Where a lookup stops, the rest of its path is never seen. These let the usual probes be told from real requests.
  for (const std::string& folder : {std::string("/tmp"), std::string("/var/lib"), home_}) {
    add_way(folder);
    ways_.try_emplace(folder);
  }
}

std::optional<Access> ServedPaths::access(std::string_view path) const {
  if (is_private(path)) return std::nullopt;
  if (std::ranges::count(kSandboxFolders, path) != 0) return pb::FileInfo::BARE;
  if (within_any(path, kSandboxFolders)) return std::nullopt;

  const std::string_view dot_file = home_dot_file(path);
  for (std::string_view at = path; at.size() >= dot_file.size(); at = parent_of(at)) {
    if (const auto found = rules_.find(at); found != rules_.end()) {
      const Rule& rule = found->second;
      if (rule.shape == Rule::Shape::tree || (rule.shape == Rule::Shape::file && at == path)) return rule.access;
    }
    if (at == "/") break;
  }
  if (const auto link = rules_.find(path); link != rules_.end()) return link->second.access;
  if (leads_on(path)) return pb::FileInfo::BARE;
  return std::nullopt;
}

std::vector<std::string> ServedPaths::ways_from(std::string_view folder) const {
  const auto found = ways_.find(folder);
  if (found == ways_.end()) return {};
  return {found->second.begin(), found->second.end()};
}

bool ServedPaths::is_single_file(std::string_view path) const {
  const auto found = rules_.find(path);
  return found != rules_.end() && found->second.shape == Rule::Shape::file &&
         access(parent_of(path)) != pb::FileInfo::WRITABLE;
}

bool ServedPaths::is_anchor(std::string_view path) const {
  const auto found = rules_.find(path);
  return leads_on(path) || (found != rules_.end() && found->second.shape == Rule::Shape::tree) || is_home(path) ||
         path == "/home" ||
         std::ranges::any_of(private_folders_, [&](const std::string& folder) { return is_within(folder, path); });
}

bool ServedPaths::worth_a_note(std::string_view path) const {
  return !is_private(path) && !within_any(path, kSandboxFolders) && !within_any(path, kProbedTrees) &&
         path != "/var/tmp" && std::ranges::count(kProbedDotFiles, name_of(home_dot_file(path))) == 0;
}

bool ServedPaths::is_private(std::string_view path) const { return within_any(path, private_folders_); }

bool ServedPaths::is_home(std::string_view path) const {
  return path == home_ || path == "/root" || parent_of(path) == "/home";
}

std::string_view ServedPaths::home_dot_file(std::string_view path) const {
  for (auto dot = path.find("/."); dot != std::string_view::npos; dot = path.find("/.", dot + 1)) {
    const std::string_view entry = path.substr(0, path.find('/', dot + 1));
    if (is_home(parent_of(entry))) return entry;
  }
  return {};
}

}  // namespace gleaner::shadow
