#include "startd/cron.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/log.h"
#include "base/text.h"
#include "classad/parse.h"
#include "job/arguments.h"

namespace gleaner::startd {
namespace {

using Mode = Cron::Program::Mode;

std::optional<Duration> parse_period(std::string_view text) {
  const auto unit = text.empty() ? std::string_view::npos : std::string_view("smh").find(lower(text).back());
  if (unit != std::string_view::npos) text.remove_suffix(1);
  const auto count = parse_int(trim(text));
  if (!count || *count < 0 || *count > 1'000'000) return std::nullopt;
  return std::max<Duration>(*count * (unit == 2 ? 1h : unit == 1 ? 1min : 1s), 1s);
}

Result<Cron::Program> read_program(const config::Config& config, const std::string& name) {
  const auto knob = [&name](std::string_view part) { return fmt::format("STARTD_CRON_{}_{}", name, part); };
  Cron::Program program{name, config.text(knob("PREFIX"))};
  auto arguments = job::parse_submit_arguments(config.text(knob("ARGS")));
  if (!arguments) return config.problem(knob("ARGS"), arguments.error().cause, arguments.error().remedy);
  const auto executable = config.find(knob("EXECUTABLE"));
  if (!executable) return config.problem("STARTD_CRON_JOBLIST", name + " has no program", "set " + knob("EXECUTABLE"));
  program.argv = std::move(*arguments);
  program.argv.insert(program.argv.begin(), *executable);

  const std::string mode = lower(config.find(knob("MODE")).value_or("periodic"));
  if (mode != "periodic" && mode != "waitforexit" && mode != "oneshot") {
    return config.problem(knob("MODE"), "Gleaner has no such mode", "use Periodic, WaitForExit or OneShot");
  }
  program.mode = mode == "periodic" ? Mode::periodic : mode == "oneshot" ? Mode::one_shot : Mode::wait_for_exit;
  const auto period = parse_period(config.find(knob("PERIOD")).value_or(program.mode == Mode::periodic ? "" : "1"));
  if (!period)
    return config.problem(knob("PERIOD"), name + " needs a period", "write seconds, or a time such as 5m or 1h");
  program.period = *period;
  program.dir = config.find(knob("CWD")).value_or(program.dir);
  auto environment = job::parse_submit_environment(config.text(knob("ENV")));
  if (!environment) return config.problem(knob("ENV"), environment.error().cause, environment.error().remedy);
  program.environment = std::move(*environment);
  if (program.mode == Mode::periodic && config.find(knob("KILL"))) {
    TRY_ASSIGN(program.killed_when_late, config.boolean(knob("KILL")));
  }
  return program;
}

}  // namespace

Result<std::vector<Cron::Program>> Cron::read(const config::Config& config) {
  std::vector<Program> programs;
  for (const std::string& name : config.list("STARTD_CRON_JOBLIST")) {
    TRY_ASSIGN(programs.emplace_back(), read_program(config, name));
  }
  return programs;
}

Cron::Cron(wire::Loop& loop, Program program, Sink sink)
    : loop_(loop), program_(std::move(program)), sink_(std::move(sink)), timer_(loop) {
  timer_.after(0s, [this] { start(); });
}

void Cron::start() {
  started_ = BootClock::now();
  const Status launched = [this]() -> Status {
    TRY_ASSIGN(Pipe pipe, make_pipe());
    std::vector<std::string> environment = current_environment();
    environment.insert(environment.end(), program_.environment.begin(), program_.environment.end());
    Command command{.argv = program_.argv,
                    .environment = job::without_repeated_names(std::move(environment)),
                    .dir = program_.dir,
                    .fds = {{1, pipe.write.get()}},
                    .parent_death_signal = SIGKILL};
    if (::geteuid() == 0) {  // As in HTCondor, a probe does not run as root.
      TRY_ASSIGN(command.account, find_account("nobody"));
    }
    TRY_ASSIGN(Child child, spawn(command));
    child_.emplace(std::move(child));
    output_ = std::move(pipe.read);
    return {};
  }();
  if (!launched) {
    complain(one_line(launched.error()));
    return timer_.after(program_.period, [this] { start(); });
  }
  if (program_.killed_when_late) timer_.after(program_.period, [this] { child_->signal(SIGKILL); });
  set_nonblocking(output_.get());
  output_watch_.emplace(loop_, output_.get()).whenever_readable([this] { read_output(); });
  exit_watch_.emplace(loop_, child_->pidfd()).when_readable([this] { ended(); });
}

// False if there was nothing to read.
bool Cron::read_output() {
  std::array<char, 4096> buffer;
  const ssize_t count = ::read(output_.get(), buffer.data(), buffer.size());
  if (count > 0) bytes_ += count;
  if (bytes_ > kMaxCronOutputBytes) {
    complain(fmt::format("it wrote more than {} KiB", kMaxCronOutputBytes >> 10));
    child_->signal(SIGKILL);
  }
  if (count == 0 || bytes_ > kMaxCronOutputBytes) output_watch_.reset();
  if (count < 0 || !output_watch_) return false;
  for (const char c : std::string_view(buffer.data(), count)) {
    if (c == '\n') {
      take_line(trim(std::exchange(line_, {})));
    } else {
      line_ += c;
    }
  }
  return true;
}

void Cron::take_line(std::string_view line) {
  if (line.empty() || line.starts_with('#')) return;
  if (line.starts_with('-')) return deliver();
  const auto equals = line.find('=');
  const std::string name = program_.prefix + std::string(trim(line.substr(0, equals)));
  const auto value =
      classad::parse_expr(equals == std::string_view::npos ? "" : line.substr(equals + 1), classad::Syntax::old);
  if (!value || !classad::is_valid_name(name))
    return complain(fmt::format("\"{}\" is not `Name = value`", line.substr(0, 200)));
  attributes_.set(name, *value);
}

void Cron::deliver() {
  bytes_ = 0;
  if (!attributes_.empty()) sink_(program_.name, std::exchange(attributes_, {}));
}

void Cron::ended() {
  for (int reads = 0; reads < 64 && output_watch_ && read_output(); ++reads) {
  }
  take_line(trim(std::exchange(line_, {})));
  deliver();
  if (const Exit exit = child_->wait(); !exit.success()) complain("it " + exit.describe());
  output_watch_.reset();
  exit_watch_.reset();
  output_.reset();
  child_.reset();
  if (program_.mode == Mode::one_shot) return;
  timer_.at((program_.mode == Mode::periodic ? started_ : BootClock::now()) + program_.period, [this] { start(); });
}

void Cron::complain(const std::string& problem) {
  if (std::exchange(last_complaint_, problem) != problem) log::warning("STARTD_CRON {}: {}", program_.name, problem);
}

}  // namespace gleaner::startd
