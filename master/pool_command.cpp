#include "master/pool_command.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "master/family.h"
#include "master/pool.h"
#include "master/service.h"
#include "wire/client.h"
#include "wire/master_client.h"

namespace gleaner::master {
namespace {

constexpr int kMaxWorkstations = 256;
constexpr int kMaxCpus = 4096;
constexpr int kExitUsage = 2;

struct Arguments {
  std::map<std::string, std::string, std::less<>> options;
  std::vector<std::string> words;
  bool help = false;
};

struct Option {
  std::string_view name, value, meaning;
};

constexpr Option kOptions[] = {
    {"--workstations", "N", "How many workstations: ws1, ws2 and so on (default 1)"},
    {"--cpus", "N", "Each one's cores, with 2 GiB a core, whatever this machine has (default 4)"},
    {"--config", "FILE", "Settings to read last; WS2.KNOB = value sets a knob for ws2 alone"},
    {"--user", "NAME", "Run COMMAND as that user, in an empty folder of its own"},
    {"--now", "", "Kill the jobs and daemons at once"},
};

Diagnostic misuse(std::string cause, std::string remedy = {}) {
  return {.cause = std::move(cause), .remedy = std::move(remedy), .code = EINVAL};
}

Result<int> count_option(const Arguments& arguments, std::string_view name, int usual, int least, int most) {
  const auto given = arguments.options.find(name);
  if (given == arguments.options.end()) return usual;
  const std::optional<std::int64_t> count = parse_int(given->second);
  if (count && *count >= least && *count <= most) return static_cast<int>(*count);
  return misuse(fmt::format("{} can't be \"{}\"", name, printable(given->second)),
                fmt::format("give a whole number from {} to {}", least, most));
}

Result<std::optional<Account>> pool_user(const Arguments& arguments) {
  if (const auto name = arguments.options.find("--user"); name != arguments.options.end()) {
    TRY_ASSIGN(Account user, find_account(name->second));
    if (::geteuid() != 0 && user.uid != ::geteuid()) {
      return Diagnostic{"only root can run a command as " + user.name, "use sudo, or leave out --user"};
    }
    return std::optional(std::move(user));
  }
  const char* sudo_user = std::getenv("SUDO_USER");
  if (::geteuid() != 0 || sudo_user == nullptr) return std::optional<Account>();
  TRY_ASSIGN(Account user, find_account(sudo_user));
  return std::optional(std::move(user));
}

Result<PoolShape> shape_from(const Arguments& arguments) {
  PoolShape shape;
  TRY_ASSIGN(shape.workstations, count_option(arguments, "--workstations", shape.workstations, 1, kMaxWorkstations));
  TRY_ASSIGN(shape.cpus, count_option(arguments, "--cpus", shape.cpus, 1, kMaxCpus));
  if (const auto file = arguments.options.find("--config"); file != arguments.options.end()) {
    if (::access(file->second.c_str(), R_OK) != 0)
      return system_error(fmt::format("read \"{}\"", printable(file->second)));
    shape.config_file = file->second;
  }
  TRY_ASSIGN(shape.user, pool_user(arguments));
  return shape;
}

struct RunningPool {
  config::Config config;
  pb::FromMaster state;
};

// The pool that the tools would find, if `gleaner pool` made it.
Result<RunningPool> find_pool() {
  const std::string file = config::main_file();
  const PoolDir dir{std::string(parent_of(file))};
  const Diagnostic none{"no pool of yours is running", "start one with `gleaner pool start`"};
  if (file.empty() || !path_exists(dir.lock_file())) return none;
  // Not by the configuration, which may have been spoilt since: a pool can always be stopped.
  pb::ToMaster request;
  request.set_status(true);
  TRY_ASSIGN(const config::Config config, config::Config::from_text("RUN = " + escaped(dir / "run")));
  const Result<pb::FromMaster> state = wire::ask_master(config, request);
  if (!state) return state.error().code == ENOENT || state.error().code == ECONNREFUSED ? none : state.error();
  return RunningPool{config, *state};
}

Result<int> run(const Arguments& arguments) {
  TRY_ASSIGN(const PoolShape shape, shape_from(arguments));
  return run_pool(shape, arguments.options.contains("--user"), arguments.words);
}

Result<int> start(const Arguments& arguments) {
  TRY_ASSIGN(const PoolShape shape, shape_from(arguments));
  const char* other = std::getenv("CONDOR_CONFIG");
  const bool hidden = other != nullptr && *other != '\0';
  TRY(start_personal_pool(shape));
  fmt::print("Your pool is running, with {} workstation{}. Its queue and logs are in {}.\n", shape.workstations,
             shape.workstations == 1 ? "" : "s", config::personal_pool_dir());
  if (hidden) fmt::print(stderr, "gleaner pool: warning: the tools won't find it until you unset CONDOR_CONFIG\n");
  return 0;
}

Result<int> stop(const Arguments& arguments) {
  TRY_ASSIGN(const RunningPool pool, find_pool());
  const Fd master = hold(pool.state.pid());
  if (!master) return system_error("watch the pool's master");
  TRY(stop_master(pool.config, master, arguments.options.contains("--now"), "gleaner pool stop --now"));
  fmt::print("The pool has stopped.\n");
  return 0;
}

std::string_view word_for(pb::DaemonState::State state) {
  constexpr std::array<std::string_view, 6> kWords = {"starting", "running",  "restarting",
                                                      "failed",   "stopping", "stopped"};
  return static_cast<std::size_t>(state) < kWords.size() ? kWords.at(state) : "unknown";
}

Result<int> status(const Arguments&) {
  TRY_ASSIGN(const RunningPool pool, find_pool());
  constexpr std::string_view kRow = "{:<12}{:<12}{:>8}{:>10}\n";
  fmt::print(kRow, "NAME", "STATE", "PID", "RESTARTS");
  fmt::print(kRow, "master", "running", pool.state.pid(), 0);
  bool well = true;
  for (const pb::DaemonState& daemon : pool.state.daemons()) {
    fmt::print(kRow, daemon.name(), word_for(daemon.state()), daemon.pid() != 0 ? std::to_string(daemon.pid()) : "-",
               daemon.restarts());
    well = well && (daemon.state() == pb::DaemonState::RUNNING || daemon.state() == pb::DaemonState::STARTING);
  }
  fmt::print("\n");
  for (const pb::DaemonState& daemon : pool.state.daemons()) {
    if (!daemon.problem().empty()) fmt::print("Last failure: {}\n", printable(daemon.problem()));
  }
  fmt::print("The logs are in {}/log.\n", parent_of(config::main_file()));
  return well ? 0 : 1;
}

Result<int> touch(const Arguments& arguments) {
  TRY_ASSIGN(const RunningPool pool, find_pool());
  const auto socket_of = [&](const std::string& name) { return wire::socket_path(pool.config, "startd", name); };
  std::vector<std::string> workstations;
  for (const pb::DaemonState& daemon : pool.state.daemons()) {
    if (path_exists(socket_of(daemon.name()))) workstations.push_back(daemon.name());
  }
  const std::string name = lower(arguments.words[0]);
  if (std::ranges::count(workstations, name) == 0) {
    return Diagnostic{fmt::format("this pool has no workstation named \"{}\"", printable(name)),
                      "name one of " + join(workstations, ", ")};
  }
  TRY(wire::report_owner_activity(socket_of(name)));
  return 0;
}

Result<int> crash(const Arguments& arguments) {
  TRY_ASSIGN(const RunningPool pool, find_pool());
  pb::ToMaster request;
  request.set_crash(arguments.words[0]);
  TRY(wire::ask_master(pool.config, request));
  return 0;
}

enum class Takes : std::uint8_t { nothing, a_name, a_command };

struct Subcommand {
  std::string_view name, options;
  Takes takes;
  Result<int> (*carry_out)(const Arguments&);
  std::string_view summary, details;
};

constexpr Subcommand kSubcommands[] = {
    {"run", "--workstations --cpus --config --user", Takes::a_command, run,
     "Run a command with a throw-away pool, and return its exit status",
     "COMMAND finds the tools on its PATH and the pool through CONDOR_CONFIG. It runs as you or, under sudo, as the\n"
     "user who called that. When it ends, so does all that it and the pool started. To look around:\n\n"
     "  gleaner pool run --workstations 3 -- bash"},
    {"start", "--workstations --cpus --config", Takes::nothing, start,
     "Start your personal pool, which the tools find by themselves",
     "Its queue and history are kept from one start to the next, in ${XDG_STATE_HOME:-~/.local/state}/gleaner/pool."},
    {"stop", "--now", Takes::nothing, stop, "Stop the pool",
     "Running jobs are given time to checkpoint or end. They stay in the queue, and go on at the next start."},
    {"status", "", Takes::nothing, status, "Show the pool's daemons",
     "The exit status is 1 if the pool, or one of its daemons, is down."},
    {"touch", "", Takes::a_name, touch, "Have a workstation's owner use the keyboard",
     "NAME is ws1, ws2 and so on. The command returns once the workstation's policy has acted."},
    {"crash", "", Takes::a_name, crash, "Kill a daemon, or a workstation and all on it",
     "NAME is schedd, shadow, collector, negotiator, or a workstation such as ws1. It gets SIGKILL, and is then\n"
     "started again."},
};

std::vector<Option> options_of(const Subcommand& subcommand) {
  std::vector<Option> options;
  for (const std::string& name : split(subcommand.options))
    options.push_back(*std::ranges::find(kOptions, name, &Option::name));
  return options;
}

std::string spelling(const Option& option) {
  return std::string(trim(fmt::format("{} {}", option.name, option.value)));
}

std::string usage(const Subcommand& subcommand) {
  std::string text = fmt::format("gleaner pool {}", subcommand.name);
  for (const Option& option : options_of(subcommand)) text += fmt::format(" [{}]", spelling(option));
  if (subcommand.takes == Takes::a_name) text += " NAME";
  if (subcommand.takes == Takes::a_command) text += " -- COMMAND [ARGUMENT...]";
  return text;
}

std::string help(const Subcommand& subcommand) {
  std::string text = fmt::format("Usage: {}\n{}.\n\n{}\n", usage(subcommand), subcommand.summary, subcommand.details);
  if (!subcommand.options.empty()) text += "\nOptions:\n";
  for (const Option& option : options_of(subcommand))
    text += fmt::format("  {:<18}{}\n", spelling(option), option.meaning);
  return text;
}

std::string overview() {
  std::string text =
      "Usage: gleaner pool COMMAND [OPTION...]\nA whole pool of real daemons on this machine.\n\nCommands:\n";
  for (const Subcommand& each : kSubcommands) text += fmt::format("  {:<8}{}\n", each.name, each.summary);
  return text + "\nEach has its own --help.\n";
}

bool asks_for_help(std::string_view word) { return word == "--help" || word == "-help" || word == "-h"; }

Result<Arguments> parse(const Subcommand& subcommand, const std::vector<std::string>& given) {
  const std::vector<Option> known = options_of(subcommand);
  Arguments arguments;
  for (auto word = given.begin() + 1; word != given.end(); ++word) {
    if (asks_for_help(*word)) return Arguments{.help = true};
    if (*word == "--" || (!word->starts_with('-') && subcommand.takes == Takes::a_command)) {
      arguments.words.insert(arguments.words.end(), word + (*word == "--" ? 1 : 0), given.end());
      break;
    }
    if (!word->starts_with('-')) {
      arguments.words.push_back(*word);
      continue;
    }
    const std::size_t equals = word->find('=');
    const std::string name = word->substr(0, equals);
    const auto option = std::ranges::find(known, name, &Option::name);
    if (option == known.end()) return misuse(fmt::format("there is no option {}", printable(name)));
    std::string& value = arguments.options[name];
    if (option->value.empty()) {
      if (equals != std::string::npos) return misuse(name + " takes no value");
    } else if (equals != std::string::npos) {
      value = word->substr(equals + 1);
    } else if (word + 1 != given.end() && word[1] != "--") {
      value = *++word;
    } else {
      return misuse(name + " needs a value");
    }
  }
  const std::size_t count = arguments.words.size();
  const std::size_t wanted = subcommand.takes == Takes::nothing ? 0 : 1;
  if (count < wanted) return misuse(subcommand.takes == Takes::a_name ? "a name is missing" : "a command is missing");
  if (count > wanted && subcommand.takes != Takes::a_command) {
    return misuse(fmt::format("\"{}\" was not expected", printable(arguments.words[wanted])));
  }
  return arguments;
}

Result<int> dispatch(const std::vector<std::string>& given) {
  if (asks_for_help(given[0]) || given[0] == "help") {
    fmt::print("{}", overview());
    return 0;
  }
  const Subcommand* subcommand = std::ranges::find(kSubcommands, given[0], &Subcommand::name);
  if (subcommand == std::end(kSubcommands)) {
    return misuse(fmt::format("there is no command \"{}\"", printable(given[0])),
                  "use run, start, stop, status, touch or crash");
  }
  const Result<Arguments> arguments = parse(*subcommand, given);
  if (!arguments) return misuse(arguments.error().cause, "write " + usage(*subcommand));
  if (!arguments->help) return subcommand->carry_out(*arguments);
  fmt::print("{}", help(*subcommand));
  return 0;
}

}  // namespace

int pool_command(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", overview());
    return kExitUsage;
  }
  const Result<int> status = dispatch(arguments);
  if (status) return *status;
  complain(status.error(), "error");
  return status.error().code == EINVAL ? kExitUsage : 1;
}

}  // namespace gleaner::master
