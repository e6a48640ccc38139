#include "master/pool_dir.h"

#include <fmt/core.h>
#include <grp.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "config/config.h"
#include "master/supervisor.h"
#include "wire/identity.h"

namespace gleaner::master {
namespace {

constexpr std::string_view kSubmitHost = "localhost";
constexpr int kMebibytesPerCore = 2048;

std::string workstation_name(int number) { return fmt::format("ws{}", number); }

// Whether a path can be a knob's value, once escaped.
bool fits_on_a_line(std::string_view path) {
  return printable(path) == path && trim(path) == path && !path.ends_with('\\') && !path.ends_with('|');
}

// Asks the kernel, as only it knows of every folder and access list on the way.
bool may_access(const std::optional<Account>& user, const std::string& path, int how) {
  if (!user || user->uid == ::geteuid()) return ::access(path.c_str(), how) == 0;
  const pid_t child = ::fork();
  if (child == 0) {
    const bool became = ::setgroups(user->groups.size(), user->groups.data()) == 0 && ::setgid(user->gid) == 0 &&
                        ::setuid(user->uid) == 0;
    ::_exit(became && ::access(path.c_str(), how) == 0 ? 0 : 1);
  }
  int status = 1;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

std::string settings_for(const PoolShape& shape, const std::string& dir, std::uint16_t port,
                         const std::string& execute) {
  std::vector<std::string> administrators{"root"}, names;
  if (const Result<Account> self = find_account(::geteuid()); self && self->uid != 0)
    administrators.push_back(self->name);
  if (shape.user && shape.user->uid != ::geteuid()) administrators.push_back(shape.user->name);
  for (int number = 1; number <= shape.workstations; ++number) names.push_back(workstation_name(number));

  std::string text =
      fmt::format(R"(# Written each time that the pool starts. Give your own settings with --config.
LOCAL_DIR = {dir}
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
QUEUE_SUPER_USERS = {administrators}

NETWORK_HOSTNAME = {host}
NETWORK_INTERFACE = 127.0.0.1
SHARED_PORT_PORT = {port}
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:{port}
SUBMIT_ADDRESS = 127.0.0.1:{port}
CREDENTIALS_DIR = $(LOCAL_DIR)/credentials/{host}
AUTHORITY_DIR = $(LOCAL_DIR)/credentials/authority
MANAGER_USER =
UID_DOMAIN = {host}
FILESYSTEM_DOMAIN = {host}
TRUSTED_SUBMIT_HOSTS = {host}
ACCEPT_PARALLEL_JOBS = True

use POLICY : Workstation
SIMULATED_OWNER = True
STARTD_DETECT_GPUS = False
NUM_CPUS = {cpus}
MEMORY = {memory} * ($(NUM_CPUS))
STARTD_NAMES = {names}
)",
                  fmt::arg("dir", escaped(dir)), fmt::arg("administrators", escaped(join(administrators, ", "))),
                  fmt::arg("host", kSubmitHost), fmt::arg("port", port), fmt::arg("cpus", shape.cpus),
                  fmt::arg("memory", kMebibytesPerCore), fmt::arg("names", join(names, ", ")));
  for (const std::string& name : names) {
    text += fmt::format(
        "\n{0}.NETWORK_HOSTNAME = {1}\n{0}.CREDENTIALS_DIR = $(LOCAL_DIR)/credentials/{1}\n{0}.EXECUTE = {2}/{1}\n",
        upper(name), name, escaped(execute));
  }
  return text;
}

Status copy_program(const std::string& from, const std::string& to) {
  TRY_ASSIGN(const Fd source, open_file(from, O_RDONLY));
  TRY_ASSIGN(const Fd target, open_file(to, O_WRONLY | O_CREAT | O_EXCL, 0755));
  for (;;) {
    const ssize_t count = ::sendfile(target.get(), source.get(), nullptr, std::size_t{1} << 30);
    if (count == 0) return {};
    if (count < 0) return system_error("copy " + from);
  }
}

Status bring_program(const std::string& from, const std::string& to) {
  struct stat info{};
  if (::lstat(from.c_str(), &info) != 0) return system_error("look at " + from);
  if (S_ISDIR(info.st_mode)) return {};
  if (S_ISLNK(info.st_mode)) {
    std::array<char, PATH_MAX> target{};
    const bool made =
        ::readlink(from.c_str(), target.data(), target.size() - 1) > 0 && ::symlink(target.data(), to.c_str()) == 0;
    return made ? Status() : system_error("make " + to);
  }
  if ((info.st_mode & S_IXOTH) != 0 && ::link(from.c_str(), to.c_str()) == 0) return {};
  return copy_program(from, to);
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string value;
  for (const char c : text) value += c == '$' ? "$(DOLLAR)" : std::string(1, c);
  return value;
}

Result<std::vector<Diagnostic>> PoolDir::lay_out(const PoolShape& shape, std::uint16_t port,
                                                 const std::string& execute) const {
  if (!fits_on_a_line(path_)) {
    return Diagnostic{fmt::format("a pool can't live in \"{}\"", printable(path_)),
                      "set XDG_STATE_HOME to a plainer path"};
  }
  TRY_ASSIGN(auto warnings, write_config(shape, settings_for(shape, path_, port, execute)));
  for (const char* name : {"run", "log", "spool"}) TRY(make_dirs(*this / name));
  for (int number = 1; number <= shape.workstations; ++number) {
    TRY(make_dirs(join_path(execute, workstation_name(number))));
  }
  TRY(issue_credentials(shape));
  return warnings;
}

// The authority stays from start to start: stored checkpoints bear its hosts' signatures.
Status PoolDir::issue_credentials(const PoolShape& shape) const {
  using wire::Role;
  const std::string dir = *this / "credentials";
  const std::string authority = join_path(dir, "authority");
  TRY(make_dirs(dir, 0700));
  TRY(wire::create_authority(authority));
  TRY(wire::issue_credentials(authority, std::string(kSubmitHost), {Role::manager, Role::submit},
                              join_path(dir, kSubmitHost)));
  for (int number = 1; number <= shape.workstations; ++number) {
    const std::string name = workstation_name(number);
    TRY(wire::issue_credentials(authority, name, {Role::workstation, Role::checkpoint}, join_path(dir, name)));
  }
  return {};
}

// The user's file is read where it lies if it can be, so that errors name it and condor_reconfig sees changes to it.
Result<std::vector<Diagnostic>> PoolDir::write_config(const PoolShape& shape, const std::string& settings) const {
  const auto load_with = [&](const std::string& last) -> Result<config::Config> {
    TRY(write_file(config_file(), settings + (last.empty() ? "" : "\ninclude : " + escaped(last) + "\n")));
    return config::load_file(config_file(), kMasterScope);
  };
  const auto load_with_copy = [&]() -> Result<config::Config> {
    const std::string copy = *this / "given_config";
    TRY_ASSIGN(const std::string text, read_file(shape.config_file));
    TRY(write_file(copy, text));
    return load_with(copy);
  };
  if (shape.config_file.empty()) {
    TRY_ASSIGN(const config::Config config, load_with(""));
    return config.warnings();
  }

  // What /dev/stdin or /dev/fd/63 stands for is ours alone.
  std::array<char, PATH_MAX> real{};
  struct stat info{};
  const bool in_place = ::realpath(shape.config_file.c_str(), real.data()) != nullptr &&
                        ::stat(real.data(), &info) == 0 && S_ISREG(info.st_mode) && fits_on_a_line(real.data());
  TRY_ASSIGN(config::Config config, in_place ? load_with(real.data()) : load_with_copy());
  std::vector<Diagnostic> warnings = config.warnings();
  if (in_place && !may_access(shape.user, real.data(), R_OK)) {
    const Result<config::Config> copied = load_with_copy();
    if (copied) config = *copied;
    if (!copied) TRY(load_with(real.data()));  // It includes its neighbours, and is refused below.
  }
  for (const std::string& source : config.sources()) {
    if (!shape.user || !path_exists(source) || may_access(shape.user, source, R_OK)) continue;
    return Diagnostic{fmt::format("{} can't read {}, and the tools need it", shape.user->name, source),
                      "keep the configuration where that user can read it, or all in the one file"};
  }
  return warnings;
}

Result<std::string> programs_for(const std::optional<Account>& user, const std::string& dir) {
  std::string own = program_dir();
  // A colon would split the folder's name in PATH.
  if (own.find(':') == std::string::npos && may_access(user, join_path(own, "gleanerd"), X_OK)) return own;
  TRY(make_dirs(dir));
  TRY_ASSIGN(const std::vector<std::string> names, list_dir(own));
  for (const std::string& name : names) {
    const bool ours = name.starts_with("gleaner") || name.starts_with("condor_") || name.starts_with("classad_") ||
                      std::ranges::count(split("pbsnodes qdel qhold qnodes qrls qstat qsub tracejob"), name) > 0;
    if (ours) TRY(bring_program(join_path(own, name), join_path(dir, name)));
  }
  if (const std::string pages = own + "/../dashboard"; path_exists(pages)) {  // Where `gleaner web` looks.
    const std::string copy = join_path(parent_of(dir), "dashboard");
    TRY(make_dirs(copy));
    TRY_ASSIGN(const std::vector<std::string> files, list_dir(pages));
    for (const std::string& file : files) TRY(bring_program(join_path(pages, file), join_path(copy, file)));
  }
  return dir;
}

}  // namespace gleaner::master
