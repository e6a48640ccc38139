#include "master/host_command.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "collector/roster_file.h"
#include "collector/tokens.h"
#include "master/backup.h"
#include "master/glidein.h"
#include "master/host_config.h"
#include "master/joining.h"
#include "master/service.h"
#include "master/supervisor.h"
#include "wire/authority.h"
#include "wire/registrar_client.h"
#include "wire/token.h"

namespace gleaner::master {
namespace {

using wire::Role;

// This host as it was, with the options applied to its configuration.
struct Host {
  HostConfig file;
  config::Config config;
  std::optional<wire::Credentials> credentials;
  std::string name;
};

std::string operand_of(const Choices& choices) { return choices.contains("operand") ? choices.at("operand") : ""; }

void warn_of(const Diagnostic& problem) { fmt::print(stderr, "{}\n", render(problem, "warning")); }

// What the environment says is written down, as the daemons may start without it.
Status apply_choices(HostConfig& file, const Choices& choices) {
  TRY_ASSIGN(const config::Config before, file.load());
  const config::Config usual;
  for (const char* knob : {"LOCAL_DIR", "NETWORK_INTERFACE", "SHARED_PORT_PORT"}) {
    if (std::getenv(fmt::format("_CONDOR_{}", knob).c_str()) != nullptr) file.set(knob, before.text(knob));
  }
  if (const auto dir = choices.find("local-dir"); dir != choices.end()) {
    TRY_ASSIGN(const std::string here, current_dir());
    const std::string wanted = normal_path(join_path(here, dir->second));
    if (wanted != normal_path(before.text("LOCAL_DIR")) && wire::Credentials::load(before.text("CREDENTIALS_DIR"))) {
      return Diagnostic{"this host's state is in " + before.text("LOCAL_DIR") + " already",
                        "leave out --local-dir, or move the folder and change LOCAL_DIR in " + file.path()};
    }
    TRY(file.insist("LOCAL_DIR", wanted, "--local-dir"));
  } else if (::geteuid() != 0 && before.text("LOCAL_DIR") == usual.text("LOCAL_DIR")) {
    file.set("LOCAL_DIR", join_path(parent_of(file.path()), "state"));
  }
  if (const auto port = choices.find("port"); port != choices.end()) {
    if (const auto number = parse_int(port->second); !number || *number < 1 || *number > UINT16_MAX) {
      return Diagnostic{fmt::format("\"{}\" is not a port", printable(port->second)), "use 1 to 65535"};
    }
    TRY(file.insist("SHARED_PORT_PORT", port->second, "--port"));
  }
  if (choices.contains("listen")) TRY(file.insist("NETWORK_INTERFACE", choices.at("listen"), "--listen"));
  return {};
}

Result<Host> open_host(const Choices& choices) {
  TRY_ASSIGN(HostConfig file, HostConfig::open());
  TRY(apply_choices(file, choices));
  TRY_ASSIGN(const config::Config config, file.load());
  Host host{std::move(file), config};
  const auto named = choices.find("name");
  host.name = lower(named != choices.end() ? named->second : config.text("FULL_HOSTNAME"));
  if (Result<wire::Credentials> credentials = wire::Credentials::load(config.text("CREDENTIALS_DIR"))) {
    const wire::Peer& self = credentials->self();
    if (named != choices.end() && host.name != self.host && !self.has(Role::temporary)) {
      return Diagnostic{"this host is in a pool already, as " + self.host,
                        "leave out --name; or, to rename it, revoke it, delete " + config.text("CREDENTIALS_DIR") +
                            ", and join again"};
    }
    host.name = self.host;
    host.credentials = std::move(*credentials);
  } else if (credentials.error().code != ENOENT) {
    return credentials.error();
  }
  TRY(collector::check_host_name(host.name));
  // Now, so that the folder of credentials does not make it, for root alone.
  TRY(make_dirs(config.text("LOCAL_DIR")));
  return host;
}

Result<std::uint16_t> own_port(const config::Config& config) {
  TRY_ASSIGN(const std::int64_t port, config.integer("SHARED_PORT_PORT"));
  return static_cast<std::uint16_t>(port);
}

// Empty if it listens on every address.
std::string listening_address(const config::Config& config) {
  const std::string interface = config.text("NETWORK_INTERFACE");
  return interface == "*" || interface == "::" || interface == "0.0.0.0" ? "" : interface;
}

// Writes the configuration for the roles in `self`, and brings the daemons into step with it.
Status settle_in(Host& host, const wire::Peer& self, const Choices& choices) {
  std::string daemons = "MASTER";
  if (self.has(Role::manager)) daemons += " COLLECTOR NEGOTIATOR";
  if (self.has(Role::submit)) daemons += " SCHEDD";
  if (self.has(Role::workstation)) daemons += " STARTD";
  host.file.set("DAEMON_LIST", daemons);
  host.file.set("NETWORK_HOSTNAME", self.host);
  if (self.has(Role::workstation) && !self.has(Role::temporary)) host.file.use_workstation_policy();
  TRY_ASSIGN(host.config, host.file.load());
  for (const char* knob : {"RUN", "LOG", "SPOOL"}) TRY(make_dirs(host.config.text(knob)));
  if (self.has(Role::workstation)) TRY(make_dirs(host.config.text("EXECUTE")));
  TRY_ASSIGN(const bool changed, host.file.save());
  for (const std::string& daemon : split(daemons)) {
    const auto is_it = [&](const std::string& listed) { return iequals(listed, daemon); };
    if (daemon == "MASTER" || std::ranges::any_of(host.config.list("DAEMON_LIST"), is_it)) continue;
    warn_of({fmt::format("your own DAEMON_LIST leaves out {}", daemon), "remove that setting", host.file.path()});
  }

  const std::string what = fmt::format("{} ({})", self.host, join(wire::role_names(self.roles), ", "));
  if (choices.contains("no-start")) {
    if (!choices.contains("quiet")) fmt::print("{} is set up. `gleaner start` starts its daemons.\n", what);
    return {};
  }
  const Service service(host.config, host.file.path());
  // Daemons with other credentials than these have no link on which their jobs could leave.
  const wire::Peer* before = host.credentials ? &host.credentials->self() : nullptr;
  const bool outdated = before == nullptr || before->key != self.key || before->token != self.token;
  if (changed || outdated) TRY(service.stop(outdated));
  TRY(service.start());
  fmt::print("{} is in the pool. `gleaner stop` stops its daemons.\n", what);
  return {};
}

Result<pb::FromRegistrar> first_token(const config::Config& config, const std::string& fingerprint) {
  pb::ToRegistrar request;
  for (const std::string& role : wire::role_names({Role::workstation, Role::checkpoint})) {
    request.mutable_new_token()->add_roles(role);
  }
  request.mutable_new_token()->set_seconds(wire::kUsualTokenSeconds);
  const Result<collector::RosterFile> file = collector::RosterFile::open(config);
  if (!file) return file.error().code == EWOULDBLOCK ? wire::ask_registrar(config, request) : file.error();
  TRY_ASSIGN(collector::Roster roster, file->load());
  TRY_ASSIGN(pb::FromRegistrar answer, collector::make_token(roster, request.new_token(), config, fingerprint));
  TRY(file->save(roster));
  return answer;
}

Status init_host(const Choices& choices) {
  TRY_ASSIGN(Host host, open_host(choices));
  const std::string dir = host.config.text("CREDENTIALS_DIR");
  if (host.credentials && !host.credentials->self().has(Role::manager)) {
    return Diagnostic{"this host is in a pool already, as " + host.name,
                      "to make it the manager of a new one, run `gleaner stop` and delete " + dir};
  }
  // A new authority would shut that pool's hosts out, and yet honour its tokens and keep its names taken.
  if (!host.credentials && !wire::Authority::load(host.config.text("AUTHORITY_DIR")) &&
      collector::RosterFile::exists(host.config)) {
    return Diagnostic{"this host has managed a pool, whose key is no longer in " + host.config.text("AUTHORITY_DIR"),
                      "put it back from a backup; or, to make a new pool that every host must join, run `gleaner stop` "
                      "and delete " +
                          collector::RosterFile::dir_in(host.config)};
  }
  if (choices.contains("address")) TRY(host.file.insist("MANAGER_ADDRESSES", choices.at("address"), "--address"));
  TRY_ASSIGN(host.config, host.file.load());
  TRY_ASSIGN(const std::vector<std::string> addresses, collector::manager_addresses(host.config));
  TRY_ASSIGN(const std::uint16_t port, own_port(host.config));
  const std::string listened = listening_address(host.config);
  host.file.set("COLLECTOR_HOST", wire::Address{listened.empty() ? "127.0.0.1" : listened, port}.text());
  host.file.set("SUBMIT_ADDRESS", addresses.at(0));
  if (!host.credentials) {
    TRY(wire::create_authority(host.config.text("AUTHORITY_DIR")));
    TRY(wire::issue_credentials(host.config.text("AUTHORITY_DIR"), host.name, {Role::manager, Role::submit}, dir));
  }
  TRY_ASSIGN(const wire::Credentials credentials, wire::Credentials::load(dir));
  TRY(settle_in(host, credentials.self(), choices));
  TRY_ASSIGN(const pb::FromRegistrar made, first_token(host.config, wire::pool_fingerprint(credentials)));
  fmt::print(
      "Other hosts will look for it at {}.\n"
      "To add a workstation, run this there, as root, within 24 hours. Keep it secret.\n\n"
      "gleaner join {}\n\n"
      "`gleaner hosts token` makes more, and with `--role submit` one for a submit host.\n",
      join(addresses, " or "), made.token());
  return {};
}

// Workstations most likely reach it where the manager does.
Status choose_submit_address(Host& host, const Admission& admission, const Choices& choices) {
  TRY_ASSIGN(const std::uint16_t port, own_port(host.config));
  if (const auto given = choices.find("address"); given != choices.end()) {
    TRY_ASSIGN(const wire::Address address, wire::parse_address(given->second, port));
    return host.file.insist("SUBMIT_ADDRESS", address.text(), "--address");
  }
  const bool chosen =
      host.config.text("SUBMIT_ADDRESS") != fmt::format("{}:{}", host.config.text("FULL_HOSTNAME"), port);
  if (chosen && !choices.contains("port") && !choices.contains("listen")) return {};
  const std::string listened = listening_address(host.config);
  const wire::Address address{listened.empty() ? admission.own_ip : listened, port};
  host.file.set("SUBMIT_ADDRESS", address.text());
  fmt::print("Workstations will look for it at {}.\n", address.text());
  if (admission.own_ip != admission.seen_from) {
    warn_of({fmt::format("the manager sees this host as {}, so it is behind NAT and may be out of their reach",
                         printable(admission.seen_from)),
             "forward a port to it, and join again with --address HOST:PORT"});
  }
  return {};
}

// Of the system's configuration or CONDOR_CONFIG's, and never of a personal pool.
Result<Service> own_service() {
  TRY_ASSIGN(const std::string path, HostConfig::find());
  if (!path_exists(path)) {
    return Diagnostic{"this host is in no pool: there is no " + path,
                      "make one with `gleaner init`, or enter one with `gleaner join TOKEN`"};
  }
  TRY_ASSIGN(config::Config config, config::load_file(path, kMasterScope));
  return Service(std::move(config), path);
}

Status start_host(const Choices&) {
  TRY_ASSIGN(const Service service, own_service());
  TRY(service.start());
  fmt::print("This host is in the pool.\n");
  return {};
}

Status stop_host(const Choices& choices) {
  TRY_ASSIGN(const Service service, own_service());
  const bool ran = service.running();
  TRY(service.stop(choices.contains("now")));
  fmt::print("This host's daemons {}.\n", ran ? "have stopped" : "were not running");
  return {};
}

}  // namespace

Result<pb::Token> read_token(std::string text) {
  if (text == "-") {
    TRY_ASSIGN(text, read_to_end(STDIN_FILENO, 65536));
    if (const std::size_t at = text.find("gleaner join "); at != std::string::npos) text.erase(0, at + 13);
    std::erase(text, '\r');
    text.resize(
        std::min(text.size(), text.find("\n\n", text.find_first_not_of('\n'))));  // `gleaner init` says more after it.
  }
  return wire::parse_token(text);
}

Status join_pool(const Choices& choices) {
  TRY_ASSIGN(const pb::Token token, read_token(operand_of(choices)));
  TRY_ASSIGN(Host host, open_host(choices));
  const std::string dir = host.config.text("CREDENTIALS_DIR");
  if (host.credentials && wire::pool_fingerprint(*host.credentials) != token.fingerprint()) {
    return Diagnostic{"this host is in another pool, as " + host.name,
                      "to move it, run `gleaner stop`, put " + dir + " aside, and join again"};
  }
  if (choices.contains("address")) TRY(wire::parse_address(choices.at("address")));
  const Result<Admission> admission = ask_to_join(token, host.name, dir);
  if (!admission && host.credentials) {
    Diagnostic problem = admission.error();
    problem.cause += fmt::format("; {} is left as it was", host.name);
    return problem;
  }
  TRY(admission);
  const wire::Peer& self = admission->credentials.self();
  if (!self.has(Role::manager)) {
    host.file.set("COLLECTOR_HOST", admission->manager.text());
    if (self.has(Role::submit)) TRY(choose_submit_address(host, *admission, choices));
  }
  if (choices.contains("address") && (self.has(Role::manager) || !self.has(Role::submit))) {
    warn_of({"--address is not used: it is for a submit host, or for `gleaner init`"});
  }
  return settle_in(host, self, choices);
}

std::optional<int> host_command(const std::string& name, const std::vector<std::string>& arguments) {
  const std::map<std::string, Status (*)(const Choices&)> commands{
      {"init", init_host},
      {"join", join_pool},
      {"start", start_host},
      {"stop", stop_host},
      {"backup", [](const Choices& given) { return back_up(operand_of(given)); }},
      {"restore", [](const Choices& given) { return restore(operand_of(given)); }},
      {"glidein", submit_glideins},
      {"glidein-node", run_glidein}};
  if (!commands.contains(name)) return std::nullopt;
  Choices choices;
  for (const std::string& word : arguments) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos || word.starts_with('-')) {
      fmt::print(stderr, "{}\n", render({"this is not a command of gleanerd", "run `gleaner " + name + "`"}));
      return 2;
    }
    choices[word.substr(0, equals)] = word.substr(equals + 1);
  }
  ::umask(022);
  const Status done = commands.at(name)(choices);
  if (done) return 0;
  std::fflush(stdout);
  fmt::print(stderr, "{}{}\n", done.error().file.empty() ? "gleaner " + name + ": " : "", render(done.error()));
  return 1;
}

}  // namespace gleaner::master
