#include "master/glidein.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/fd.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "config/lines.h"
#include "master/pool_dir.h"
#include "master/supervisor.h"
#include "wire/identity.h"
#include "wire/registrar_client.h"
#include "wire/token.h"

namespace gleaner::master {
namespace {

using std::chrono::seconds;

constexpr std::int64_t kMostGlideins = 1000;  // Slurm's usual limit on an array.
constexpr std::int64_t kMemoryPerCore = 2048;
constexpr seconds kGlideinTokenLife = 7 * 24h;  // They may wait long in the cluster's queue.
constexpr seconds kLongestNotice = 5min;

Result<std::int64_t> count_of(const Choices& choices, const std::string& option, std::int64_t usual,
                              std::int64_t most) {
  const auto given = choices.find(option);
  if (given == choices.end()) return usual;
  if (const auto number = parse_int(given->second); number && *number >= 1 && *number <= most) return *number;
  return Diagnostic{fmt::format("--{} can't be \"{}\"", option, printable(given->second)),
                    fmt::format("give a whole number from 1 to {}", most)};
}

Result<seconds> duration_of(const Choices& choices, const std::string& option, seconds usual) {
  const auto given = choices.find(option);
  if (given == choices.end()) return usual;
  // A bare number is minutes to Slurm and seconds to Gleaner.
  const auto config = config::Config::from_text("TIME = " + printable(given->second));
  auto length = config && !parse_real(given->second) ? config->seconds("TIME") : seconds();
  if (length && *length >= 1s && *length <= 365 * 24h) return length;
  return Diagnostic{fmt::format("--{} can't be \"{}\"", option, printable(given->second)),
                    "write it as 90s, 30m, 12h or 2d"};
}

struct GlideinPlan {
  std::int64_t cpus = 0, memory = 0;
  seconds time{}, idle{};

  static Result<GlideinPlan> from(const Choices& choices) {
    GlideinPlan plan;
    TRY_ASSIGN(plan.cpus, count_of(choices, "cpus", 1, 4096));
    TRY_ASSIGN(plan.memory, count_of(choices, "memory", plan.cpus * kMemoryPerCore, INT32_MAX));
    TRY_ASSIGN(plan.time, duration_of(choices, "time", 12h));
    TRY_ASSIGN(plan.idle, duration_of(choices, "idle", 20min));
    return plan;
  }
  // How long before its end it evicts its jobs. It takes none for as long before that.
  seconds notice() const { return std::clamp<seconds>(time / 5, 1s, kLongestNotice); }
};

Result<std::string> glidein_token(const Choices& choices) {
  if (choices.contains("operand")) {
    TRY_ASSIGN(const pb::Token token, read_token(choices.at("operand")));
    if (token.temporary()) return wire::token_text(token);
    return Diagnostic{"this token would make each node a member of the pool for good",
                      "use one from `gleaner hosts token --role glidein`"};
  }
  pb::ToRegistrar request;
  for (const std::string& role : wire::role_names({wire::Role::workstation, wire::Role::temporary})) {
    request.mutable_new_token()->add_roles(role);
  }
  request.mutable_new_token()->set_seconds(kGlideinTokenLife.count());
  TRY_ASSIGN(const config::Config config, config::load());
  const Result<pb::FromRegistrar> answer = wire::ask_registrar(config, request);
  if (answer) return answer->token();
  return Diagnostic{"a token is missing, and none can be made here: " + answer.error().cause,
                    "run `gleaner hosts token --role glidein --valid 7d` on the manager, and give its token"};
}

std::string for_shell(std::string_view word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

Result<std::vector<std::string>> sbatch_options(const Choices& choices) {
  std::vector<std::string> options;
  for (auto at = choices.find("sbatch-0"); at != choices.end();
       at = choices.find(fmt::format("sbatch-{}", options.size()))) {
    for (const std::string_view ours :
         {"-t", "--time", "-c", "--cpus-per-task", "--mem", "-a", "--array", "-N", "--nodes", "-n", "--ntasks"}) {
      if (!at->second.starts_with(ours)) continue;
      return Diagnostic{
          fmt::format("a glidein must know its size and time, so sbatch can't be given {}", printable(at->second)),
          "use this command's own --cpus, --memory and --time"};
    }
    options.push_back(at->second);
  }
  return options;
}

std::string glidein_settings(const GlideinPlan& plan, const std::string& dir, UnixTime leaves_at) {
  return fmt::format(
      "LOCAL_DIR = {}\nNUM_CPUS = {}\nMEMORY = {}\nSTARTD_NOCLAIM_SHUTDOWN = {}\nMachineMaxVacateTime = {}\n"
      "STARTD_DETECT_GPUS = False\nJOB_IDLE_PRIORITY = False\n"
      "IsGlidein = True\nGLIDEIN_ToRetire = {}\nGLIDEIN_ToDie = {}\n"
      "STARTD_ATTRS = IsGlidein GLIDEIN_ToRetire GLIDEIN_ToDie\n"
      "START = TARGET.JobUniverse == 5 && time() < GLIDEIN_ToRetire && "
      "time() + (TARGET.AllowedExecuteDuration ?: TARGET.AllowedJobDuration ?: 0) < GLIDEIN_ToDie\n",
      escaped(dir), plan.cpus, plan.memory, plan.idle.count(), plan.notice().count() / 2,
      leaves_at - plan.notice().count(), leaves_at);
}

// The master takes SIGTERM as the order to stop gently.
Status stop_after(seconds delay) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGTERM;
  const itimerspec when{.it_value = {.tv_sec = delay.count(), .tv_nsec = 1}};
  timer_t timer{};
  if (::timer_create(CLOCK_BOOTTIME, &event, &timer) != 0 || ::timer_settime(timer, 0, &when, nullptr) != 0) {
    return system_error("set a timer");
  }
  return {};
}

Status serve_as_glidein(const Choices& choices, const std::string& dir) {
  TRY_ASSIGN(const GlideinPlan plan, GlideinPlan::from(choices));
  const seconds life = plan.time - plan.notice();
  TRY(stop_after(life));
  const std::string file = join_path(dir, "condor_config");
  const std::string own_settings = choices.contains("settings") ? choices.at("settings") : "";
  TRY(write_file(file, glidein_settings(plan, dir, Now::read().wall + life.count()) + own_settings));
  // Slurm passes on the environment of whoever queued it.
  for (const std::string& variable : current_environment()) {
    if (istarts_with(variable, "_CONDOR_")) ::unsetenv(variable.substr(0, variable.find('=')).c_str());
  }
  ::setenv("CONDOR_CONFIG", file.c_str(), 1);
  TRY(join_pool({{"operand", "-"}, {"no-start", ""}, {"quiet", ""}}));
  return supervise({.ready = [] { fmt::print(stderr, "This glidein is in the pool.\n"); }});
}

}  // namespace

Status submit_glideins(const Choices& choices) {
  if (!choices.contains("slurm")) return Diagnostic{"--slurm is missing", "say how many, as in --slurm 10"};
  TRY_ASSIGN(const std::int64_t count, count_of(choices, "slurm", 0, kMostGlideins));
  TRY_ASSIGN(const GlideinPlan plan, GlideinPlan::from(choices));
  TRY_ASSIGN(const std::vector<std::string> options, sbatch_options(choices));
  std::string settings;
  if (choices.contains("config")) {
    TRY_ASSIGN(settings, read_file(choices.at("config"), 65536));
    TRY_ASSIGN(settings, config::decode_text(settings, choices.at("config")));
    if (const auto parsed = config::Config::from_text(settings); !parsed) {
      return Diagnostic{parsed.error().cause, parsed.error().remedy, choices.at("config"), parsed.error().line};
    }
  }
  if (!find_program("sbatch")) return Diagnostic{"there is no sbatch here", "run this where you submit to Slurm"};
  TRY_ASSIGN(const std::string token, glidein_token(choices));

  // Slurm shows a script only to its owner and its administrators, but anyone can see a command's arguments.
  const std::string script = fmt::format(
      "#!/bin/sh\nexec {} glidein-node cpus={} memory={} time={}s idle={}s settings={} <<TOKEN\n{}\nTOKEN\n",
      for_shell(join_path(program_dir(), "gleanerd")), plan.cpus, plan.memory, plan.time.count(), plan.idle.count(),
      for_shell(settings), token);
  Command sbatch{.argv = {"sbatch", "--parsable", "--job-name=gleaner-glidein", "--output=glidein-%A_%a.out",
                          fmt::format("--array=1-{}", count), "--nodes=1", "--ntasks=1",
                          fmt::format("--cpus-per-task={}", plan.cpus), fmt::format("--mem={}M", plan.memory),
                          fmt::format("--time={}", std::chrono::ceil<std::chrono::minutes>(plan.time).count())}};
  sbatch.argv.insert(sbatch.argv.end(), options.begin(), options.end());
  TRY_ASSIGN(const Captured ran, capture(std::move(sbatch), 5min, script));
  fmt::print(stderr, "{}", ran.err);
  const std::vector<std::string> words = split(ran.out, ";\n");
  if (!ran.exit.success() || words.empty()) {
    return Diagnostic{"sbatch queued nothing", "give it what it needs, as in --sbatch=--partition=short"};
  }
  fmt::print("{} glidein(s) queued as Slurm job {}. `scancel {}` ends them.\n", count, words[0], words[0]);
  return {};
}

Status run_glidein(const Choices& choices) {
  if (::geteuid() == 0) return Diagnostic{"a glidein does not run as root", "queue it as an ordinary user"};
  hold_back_signals();  // So that the folder is always removed.
  const char* scratch = std::getenv("TMPDIR");
  const bool usable = scratch != nullptr && *scratch == '/' && ::access(scratch, W_OK) == 0;
  TRY_ASSIGN(const std::string dir, make_temp_dir(join_path(usable ? scratch : "/tmp", "gleaner-glidein-")));
  Status served = serve_as_glidein(choices, dir);
  TRY(remove_tree(dir));
  return served;
}

}  // namespace gleaner::master
