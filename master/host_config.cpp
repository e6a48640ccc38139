#include "master/host_config.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "config/system_file.h"
#include "master/pool_dir.h"
#include "master/supervisor.h"

namespace gleaner::master {
namespace {

constexpr std::string_view kBlockStart = "# Written by `gleaner init` and `gleaner join`, up to the next comment.";
constexpr std::string_view kBlockEnd = "# Your own settings go below, and win.";
constexpr std::string_view kPolicyLine = "use POLICY : Workstation";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

Result<std::string> HostConfig::find() {
  const char* named = std::getenv("CONDOR_CONFIG");
  if (named == nullptr || *named == '\0') {
    if (::geteuid() == 0) return std::string(config::kSystemFile);
    return Diagnostic{fmt::format("only root can manage the daemons of {}", config::kSystemFile),
                      "use sudo; or, to do without root, set CONDOR_CONFIG to a file of your own, new or not"};
  }
  if (iequals(named, "ONLY_ENV")) return Diagnostic{"CONDOR_CONFIG names no file", "set it to one, new or not"};
  TRY_ASSIGN(const std::string here, current_dir());
  return normal_path(join_path(here, named));
}

Result<HostConfig> HostConfig::open() {
  HostConfig file;
  TRY_ASSIGN(file.path_, find());
  if (path_exists(PoolDir(std::string(parent_of(file.path_))).lock_file())) {
    return Diagnostic{"CONDOR_CONFIG names the file of a `gleaner pool`, which is written anew at each start",
                      "unset it, or name another file"};
  }
  TRY(make_dirs(std::string(parent_of(file.path_))));
  if (path_exists(file.path_)) {
    TRY_ASSIGN(file.original_, read_file(file.path_));
  }
  file.rest_ = file.original_.substr(file.original_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  const std::size_t start = file.rest_.find(kBlockStart);
  if (start == std::string::npos) return file;
  const std::size_t end = file.rest_.find(kBlockEnd, start);
  if (end == std::string::npos) {
    return Diagnostic{"the comment that ends Gleaner's own settings is missing",
                      fmt::format("put this line back after them: {}", kBlockEnd), file.path_};
  }
  std::string strays;
  for (const std::string& line : split(file.rest_.substr(start, end - start), "\r\n")) {
    const std::size_t equals = line.find(" = ");
    if (equals != std::string::npos && config::is_macro_name(line.substr(0, equals))) {
      file.settings_[line.substr(0, equals)] = line.substr(equals + 3);
    } else if (line == kPolicyLine) {
      file.policy_ = true;
    } else if (line != kBlockStart) {
      strays += line + "\n";
    }
  }
  const std::size_t after = file.rest_.find('\n', end);
  file.rest_.replace(start, after == std::string::npos ? after : after + 1 - start, strays);
  return file;
}

std::string HostConfig::text() const {
  std::string block = fmt::format("{}\n", kBlockStart);
  for (const auto& [knob, value] : settings_) block += fmt::format("{} = {}\n", knob, value);
  if (policy_) block += fmt::format("{}\n", kPolicyLine);
  return fmt::format("{}{}\n{}", block, kBlockEnd, rest_);
}

// From a copy beside the file, so that what it includes is found, and a command that fails has changed nothing.
Result<config::Config> HostConfig::load() const {
  const std::string draft = fmt::format("{}/.{}.{}", parent_of(path_), gleaner::name_of(path_), ::getpid());
  if (const Status written = write_file(draft, text()); !written) {
    return system_error("write " + path_, written.error().code);
  }
  Result<config::Config> config = config::load_file(draft, kMasterScope);
  ::unlink(draft.c_str());
  if (config || config.error().file != draft) return config;
  const Result<config::Config> present = config::load_file(path_, kMasterScope);  // For the right line.
  return present ? Diagnostic{config.error().cause, config.error().remedy, path_} : present.error();
}

void HostConfig::set(const std::string& knob, const std::string& value) { settings_[knob] = escaped(value); }

Status HostConfig::insist(const std::string& knob, const std::string& value, std::string_view option) {
  if (printable(value) != value || value.empty() || value.ends_with('\\')) {
    return Diagnostic{fmt::format("{} can't be \"{}\"", option, printable(value))};
  }
  set(knob, value);
  TRY_ASSIGN(const config::Config config, load());
  if (iequals(config.text(knob), value)) return {};
  return Diagnostic{fmt::format("{} asks for {} = {}, but the configuration says {}", option, knob, value,
                                printable(config.text(knob))),
                    fmt::format("remove your own setting, which `condor_config_val -verbose {}` finds", knob)};
}

Result<bool> HostConfig::save() const {
  const std::string content = text();
  if (content == original_) return false;
  struct stat info{};
  const bool exists = ::stat(path_.c_str(), &info) == 0;
  TRY(replace_file_durably(real_path(path_), content, exists ? info.st_mode & 0777 : 0644));
  return true;
}

}  // namespace gleaner::master
