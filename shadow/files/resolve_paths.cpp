// Turns the paths that a job's ad names into rules, by looking at the disk.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/account.h"
#include "base/files.h"
#include "base/text.h"
#include "job/attributes.h"
#include "shadow/files/place.h"
#include "shadow/files/served_paths.h"
#include "wire/undo.pb.h"

namespace gleaner::shadow {
namespace {

namespace attr = job::attr;
using Shape = Rule::Shape;

constexpr std::uint32_t kPathsVersion = 1;
constexpr std::size_t kMaxNamedPaths = 1024;
constexpr int kMaxLinks = 40;
constexpr std::array kSystemPaths{"/usr",   "/etc",   "/opt",    "/bin",       "/sbin",           "/lib",
                                  "/lib32", "/lib64", "/libx32", "/nix/store", "/etc/resolv.conf"};
// A folder with one of these is a virtualenv, a conda prefix or a Java installation.
constexpr std::array kInstallationMarks{"pyvenv.cfg", "conda-meta", "lib/modules"};

enum class Role : char { system = 's', initial_dir = 'd', program = 'p', read = 'r', write = 'w', output = 'o' };

struct Named {
  Role role;
  std::string path;

  std::string key() const { return static_cast<char>(role) + path; }
};

struct Resolved {
  std::string path;  // Free of links. Its end need not exist.
  std::vector<std::string> links;
};

Resolved follow(const std::string& path) {
  Resolved resolved{.path = "/"};
  std::vector<std::string> rest = split(path, "/");
  std::ranges::reverse(rest);
  while (!rest.empty()) {
    const std::string next = normal_path(join_path(resolved.path, rest.back()));
    rest.pop_back();
    // Links under /proc and /dev lead to the shadow's own descriptors.
    const bool may_follow = resolved.links.size() < kMaxLinks && !is_within(next, "/proc") && !is_within(next, "/dev");
    const auto target = link_target_at(AT_FDCWD, next);
    if (!may_follow || !target) {
      resolved.path = next;
      continue;
    }
    resolved.links.push_back(next);
    if (target->starts_with('/')) resolved.path = "/";
    const std::vector<std::string> parts = split(*target, "/");
    rest.insert(rest.end(), parts.rbegin(), parts.rend());
  }
  return resolved;
}

bool is_folder(const std::string& path) {
  const auto status = status_at(AT_FDCWD, path);
  return status && status->folder();
}

bool is_installation(const std::string& prefix) {
  if (std::ranges::any_of(kInstallationMarks, [&](const char* mark) { return path_exists(join_path(prefix, mark)); })) {
    return true;
  }
  const auto libraries = list_dir(prefix + "/lib");  // A Python that was built or unpacked there.
  return libraries && std::ranges::any_of(*libraries, [&](const std::string& name) {
           return name.starts_with("python") && path_exists(prefix + "/lib/" + name + "/os.py");
         });
}

std::string interpreter_of(const std::string& script) {
  const auto file = open_file(script, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file) return {};
  const auto start = read_at(file->get(), 256, 0);
  if (!start || !start->starts_with("#!")) return {};
  const std::vector<std::string> words = split(start->substr(2, start->find('\n') - 2), " \t\r");
  return !words.empty() && words[0].starts_with('/') ? words[0] : "";
}

Resolved add_path(std::vector<Rule>& rules, const std::string& path, Access access) {
  Resolved resolved = follow(path);
  const Access link_access = access == pb::FileInfo::SYSTEM ? access : pb::FileInfo::PROGRAM;
  for (const std::string& link : resolved.links) rules.push_back({link, link_access, Shape::link});
  rules.push_back({resolved.path, access, is_folder(resolved.path) ? Shape::tree : Shape::file});
  return resolved;
}

void add_program(std::vector<Rule>& rules, const std::string& path, const std::string& home) {
  Resolved program = add_path(rules, path, pb::FileInfo::PROGRAM);
  rules.back().shape = Shape::file;
  program.links.push_back(program.path);
  for (const std::string& name : program.links) {  // A virtualenv's python is a link to another installation's.
    const std::string prefix(parent_of(parent_of(name)));
    const bool too_wide = is_within(home, prefix) || parent_of(prefix) == "/" || prefix == "/usr/local";
    if (name_of(parent_of(name)) == "bin" && !too_wide && is_installation(prefix)) {
      rules.push_back({prefix, pb::FileInfo::PROGRAM, Shape::tree});
    }
  }
}

std::vector<Rule> rules_for(const Named& named, const std::string& home) {
  std::vector<Rule> rules;
  switch (named.role) {
    case Role::system:
      if (path_exists(named.path)) add_path(rules, named.path, pb::FileInfo::SYSTEM);
      break;
    case Role::program:
      add_program(rules, named.path, home);
      if (const std::string interpreter = interpreter_of(named.path); !interpreter.empty()) {
        add_program(rules, interpreter, home);
      }
      break;
    case Role::read:
      add_path(rules, named.path, pb::FileInfo::READ_ONLY);
      break;
    case Role::initial_dir:
    case Role::write:
      add_path(rules, named.path, pb::FileInfo::WRITABLE);
      break;
    case Role::output: {
      const std::string target = add_path(rules, named.path, pb::FileInfo::WRITABLE).path;
      rules.back().shape = Shape::file;
      // An earlier job may have left a link there that leads to ~/.profile.
      const ServedPaths homes({}, {}, home);
      if (!homes.home_dot_file(target).empty() && named.path.find("/.") == std::string::npos) rules.clear();
      break;
    }
  }
  return rules;
}

Diagnostic bad_path(std::string cause, std::string remedy) {
  return {.cause = std::move(cause), .remedy = std::move(remedy), .code = ENOTDIR};
}

Result<std::vector<Named>> named_paths(const classad::ClassAd& job) {
  std::vector<Named> named;
  named.reserve(kSystemPaths.size());
  for (const char* path : kSystemPaths) named.push_back({Role::system, path});
  const std::string initial_dir = job.get_string(attr::kIwd).value_or("");
  if (!initial_dir.starts_with('/')) return bad_path("the job has no initial folder", "set Iwd to an absolute path");
  named.push_back({Role::initial_dir, initial_dir});
  const std::array files{std::pair{&attr::kCmd, Role::program}, std::pair{&attr::kIn, Role::read},
                         std::pair{&attr::kOut, Role::output}, std::pair{&attr::kErr, Role::output}};
  for (const auto& [name, role] : files) {
    const std::string path = job.get_string(*name).value_or("");
    if (!path.empty()) named.push_back({role, join_path(initial_dir, path)});
  }
  for (const std::string& item : split(job.get_string(attr::kSubmitHostPaths).value_or(""), ",")) {
    const std::string_view text = trim(item);
    if (text.empty()) continue;
    const std::string mode = lower(text.substr(text.size() - std::min<std::size_t>(text.size(), 3)));
    if (!text.starts_with('/') || (mode != ":ro" && mode != ":rw")) {
      return bad_path(fmt::format("\"{}\" in SubmitHostPaths is not an absolute path with :ro or :rw", printable(text)),
                      "write it as in /data:ro");
    }
    named.push_back({mode == ":rw" ? Role::write : Role::read, std::string(text.substr(0, text.size() - 3))});
  }
  if (named.size() > kMaxNamedPaths) {
    return bad_path(fmt::format("submit_host_paths names over {} paths", kMaxNamedPaths), "name their folders");
  }
  return named;
}

Result<pb::ResolvedPaths> recall(const std::string& memory) {
  pb::ResolvedPaths resolved;
  if (!path_exists(memory)) return resolved;
  TRY_ASSIGN(const std::string stored, read_file(memory));
  if (!resolved.ParseFromString(stored) || resolved.version() != kPathsVersion) {
    return Diagnostic{.cause = memory + " is damaged, or a newer Gleaner wrote it", .code = EPROTO};
  }
  return resolved;
}

}  // namespace

Result<ServedPaths> resolve_served_paths(const classad::ClassAd& job, const std::vector<std::string>& private_folders,
                                         const std::string& memory, bool afresh) {
  const auto account = find_account(::geteuid());
  const std::string home = account && account->home.starts_with('/') ? follow(account->home).path : "/root";
  TRY_ASSIGN(const std::vector<Named> all_named, named_paths(job));
  TRY_ASSIGN(const pb::ResolvedPaths before, recall(memory));

  pb::ResolvedPaths now;
  now.set_version(kPathsVersion);
  std::vector<Rule> rules;
  std::string initial_dir;
  for (const Named& named : all_named) {
    pb::ResolvedPaths::Named& entry = *now.add_named();
    const auto known = std::ranges::find(before.named(), named.key(), &pb::ResolvedPaths::Named::key);
    if (!afresh && known != before.named().end()) {
      entry = *known;
    } else {
      entry.set_key(named.key());
      for (const Rule& rule : rules_for(named, home)) {
        pb::ResolvedPaths::Rule& stored = *entry.add_rules();
        stored.set_path(rule.path);
        stored.set_access(rule.access);
        stored.set_shape(static_cast<std::uint32_t>(rule.shape));
      }
    }
    for (const auto& rule : entry.rules()) {
      rules.push_back({rule.path(), static_cast<Access>(rule.access()), static_cast<Shape>(rule.shape())});
    }
    if (named.role == Role::initial_dir) initial_dir = rules.back().path;
  }

  std::vector<std::string> hidden;
  for (const std::string& folder : private_folders) {
    if (folder.starts_with('/')) hidden.push_back(follow(folder).path);
  }
  ServedPaths served(rules, std::move(hidden), home);
  if (!is_folder(initial_dir)) {
    return bad_path(fmt::format("the job's initial folder, {}, is missing on the submit host", printable(initial_dir)),
                    "make it, then release the job");
  }
  if (served.access(initial_dir) != pb::FileInfo::WRITABLE) {
    return bad_path(fmt::format("{} can't be a standard job's initial folder", printable(initial_dir)),
                    "choose one outside /proc, /sys, /dev and Gleaner's own folders");
  }
  if (const std::string bytes = now.SerializeAsString(); bytes != before.SerializeAsString()) {
    TRY(replace_file_durably(memory, bytes, 0600));
  }
  return served;
}

}  // namespace gleaner::shadow
