#include "tests/pool/harness/pool.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <stdexcept>

#include "base/files.h"
#include "base/text.h"

namespace gleaner::test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

constexpr std::chrono::seconds kPatience = 120s;
constexpr std::size_t kShownLogBytes = 12'000;
constexpr std::string_view kSignsOfABug[] = {"Sanitizer", ": runtime error: ", "Assertion `", "Assertion '",
                                             "terminate called"};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool shows_a_bug(std::string_view text) {
  return std::ranges::any_of(kSignsOfABug, [&](std::string_view sign) { return contains(text, sign); });
}

std::string text_of(const std::string& path) {
  const auto content = read_file(path);
  return content ? *content : "<missing>";
}

}  // namespace

Pool::Pool(const PoolOptions& options)
    : user_(must(::geteuid() == 0 ? find_account("nobody") : find_account(::geteuid()))) {
  ::chmod(scratch_.path().c_str(), 0755);
  Pipe input = must(make_pipe());
  Pipe output = must(make_pipe());
  Words environment = current_environment();
  if (!options.idle_priority) environment.emplace_back("_CONDOR_JOB_IDLE_PRIORITY=False");
  // The command says where it is, and lasts until its input ends.
  keeper_.emplace(must(spawn(
      {.argv = {bin_dir() + "/gleanerd", "pool", "run", "--workstations", std::to_string(options.workstations),
                "--cpus", std::to_string(options.cpus), "--config", scratch_.write("config", options.config), "--user",
                user_.name, "--", "sh", "-c", R"(printf '%s\n' "$CONDOR_CONFIG" "$PWD" "${PATH%%:*}"; exec cat >&2)"},
       .environment = std::move(environment),
       .fds = {{0, input.read.get()}, {1, output.write.get()}, {2, STDERR_FILENO}},
       .parent_death_signal = SIGTERM})));
  keep_alive_ = std::move(input.write);
  output.write.reset();

  // `gleaner pool run` has the pipe open too, so three lines end the report, or else its death does.
  std::string report;
  for (char c = 0; std::ranges::count(report, '\n') < 3 && ::read(output.read.get(), &c, 1) == 1;) report += c;
  const Words lines = split(report, "\n");
  if (lines.size() != 3) throw std::runtime_error("the pool did not start: it " + keeper_->wait().describe());
  dir_ = parent_of(lines[0]);
  folder_ = lines[1];
  path_ = lines[2] + ":/usr/bin:/bin";
}

Pool::~Pool() {
  stop();
  check_logs();
  keep_alive_.reset();
  EXPECT_EQ(keeper_->wait_for(kPatience), Exit{}) << "`gleaner pool run` did not end well";
  EXPECT_FALSE(path_exists(std::string(parent_of(dir_)))) << "the pool left its folder behind";
}

// In order, so that the daemons reach the leak check at their exit.
void Pool::stop() const {
  Command stop = command({"gleanerd", "pool", "stop"});
  if (std::uncaught_exceptions() > 0 || ::testing::Test::HasFailure()) stop.argv.emplace_back("--now");
  const Result<Captured> stopped = capture(stop, kPatience);
  EXPECT_OK(stopped);
  EXPECT_TRUE(!stopped || stopped->exit.success() || failures_expected_) << stopped->err;
}

void Pool::check_logs() const {
  const Result<Words> names = list_dir(dir_ + "/log");
  ASSERT_OK(names);
  for (const std::string& name : *names) {
    const std::string text = text_of(dir_ + "/log/" + name);
    EXPECT_FALSE(shows_a_bug(text)) << name << " has a sanitizer's report or a failed assertion";
    EXPECT_FALSE(name == "master.log" && !failures_expected_ && contains(text, "master: error: ")) << "a daemon failed";
  }
  if (std::uncaught_exceptions() == 0 && !::testing::Test::HasFailure()) return;
  for (const std::string& name : *names) {
    const std::string text = text_of(dir_ + "/log/" + name);
    fmt::print("---------- {}\n{}", name, text.substr(text.size() - std::min(text.size(), kShownLogBytes)));
  }
}

std::string Pool::write(std::string_view name, std::string_view content, unsigned mode) const {
  std::string path = *this / name;
  must(make_dirs(std::string(parent_of(path))));
  must(write_file(path, content, mode));
  for (std::string owned = path; owned.size() > folder_.size(); owned = std::string(parent_of(owned))) {
    if (::chown(owned.c_str(), user_.uid, user_.gid) != 0) must(Status(system_error("give away " + owned)));
  }
  return path;
}

std::string Pool::script(std::string_view name, std::string_view shell_code) const {
  return write(name, fmt::format("#!/bin/sh\n{}\n", shell_code), 0755);
}

std::string Pool::bring(const std::string& program) const {
  return write(name_of(program), must(read_file(program)), 0755);
}

std::string Pool::read(std::string_view name) const { return text_of(*this / name); }

std::string Pool::daemon_log(std::string_view name) const { return text_of(fmt::format("{}/log/{}.log", dir_, name)); }

Command Pool::command(Words words) const {
  words.insert(words.begin(), "/usr/bin/env");  // It searches the user's PATH, not ours.
  return {.argv = std::move(words),
          .environment = Words{"PATH=" + path_, "CONDOR_CONFIG=" + config_file(), "HOME=" + folder_,
                               "USER=" + user_.name, "LANG=C.UTF-8"},
          .dir = folder_,
          .account = user_,
          .parent_death_signal = SIGKILL};
}

Captured Pool::run(Words words, std::string_view input) const {
  const std::string shown = join(words, " ");
  Captured captured = must(capture(command(std::move(words)), kPatience, input));
  EXPECT_FALSE(shows_a_bug(captured.err)) << shown << ":\n" << captured.err;
  return captured;
}

std::string Pool::output(Words words) const {
  const std::string shown = join(words, " ");
  const Captured ran = run(std::move(words));
  if (!ran.exit.success())
    throw std::runtime_error(fmt::format("`{}` {}:\n{}{}", shown, ran.exit.describe(), ran.out, ran.err));
  return std::string(trim(ran.out));
}

int Pool::submit(std::string_view description, const Words& options) const {
  Words words{"condor_submit", "-terse"};
  words.insert(words.end(), options.begin(), options.end());
  words.push_back(write("last.sub", description));
  return std::stoi(output(std::move(words)));
}

std::string Pool::attribute(const std::string& job, const std::string& name) const {
  const std::string queued = output({"condor_q", job, "-af", name});
  return queued.empty() ? output({"condor_history", job, "-af", name}) : queued;
}

std::vector<job::Event> Pool::events(std::string_view log) const {
  job::EventReader reader;
  if (const auto text = read_file(*this / log)) reader.feed(*text);
  std::vector<job::Event> events;
  while (std::optional<job::Event> event = reader.next()) events.push_back(std::move(*event));
  return events;
}

std::string Pool::event_codes(std::string_view log, const std::string& job) const {
  Words codes;
  for (const job::Event& event : events(log)) {
    const bool routine = event.code == job::EventCode::image_size || event.code == job::EventCode::file_transfer;
    if (!routine && event.id.text() == job) codes.push_back(fmt::format("{:03}", static_cast<int>(event.code)));
  }
  return join(codes, " ");
}

AssertionResult Pool::prints(const Words& words, std::string_view wanted) const {
  Captured last;
  const auto printed = [&] {
    last = run(words);
    return last.exit.success() && trim(last.out) == wanted;
  };
  if (eventually(printed, kPatience)) return AssertionSuccess();
  return AssertionFailure() << fmt::format("`{}` {} and printed \"{}{}\", not \"{}\"", join(words, " "),
                                           last.exit.describe(), last.out, last.err, wanted);
}

AssertionResult Pool::reaches(const std::string& job, const std::string& name, std::string_view wanted) const {
  std::string last;
  if (eventually([&] { return (last = attribute(job, name)) == wanted; }, kPatience)) return AssertionSuccess();
  return AssertionFailure() << fmt::format("{} of job {} is \"{}\", not \"{}\"", name, job, last, wanted);
}

AssertionResult Pool::holds(std::string_view file, std::string_view part) const {
  const auto held = [&] { return path_exists(*this / file) && contains(read(file), part); };
  if (eventually(held, kPatience)) return AssertionSuccess();
  return AssertionFailure() << fmt::format("{} lacks \"{}\":\n{}", file, part, read(file));
}

AssertionResult Pool::logs(std::string_view log, job::EventCode code, int times) const {
  const auto logged = [&] { return std::ranges::count(events(log), code, &job::Event::code) >= times; };
  if (eventually(logged, kPatience)) return AssertionSuccess();
  return AssertionFailure() << fmt::format("{} lacks {} of event {:03}:\n{}", log, times, static_cast<int>(code),
                                           read(log));
}

AssertionResult Pool::finishes(std::string_view log) const {
  using job::EventCode;
  bool held = false;
  const auto settled = [&] {
    std::map<std::string, EventCode> latest;
    for (const job::Event& event : events(log)) latest[event.id.text()] = event.code;
    held = std::ranges::any_of(latest, [](const auto& job) { return job.second == EventCode::held; });
    return held || (!latest.empty() && std::ranges::all_of(latest, [](const auto& job) {
             return job.second == EventCode::terminated || job.second == EventCode::aborted ||
                    job.second == EventCode::cluster_remove;
           }));
  };
  if (eventually(settled, kPatience) && !held) return AssertionSuccess();
  return AssertionFailure() << fmt::format("the jobs in {} did not finish:\n{}", log, read(log));
}

void Pool::touch(const std::string& workstation) const { output({"gleanerd", "pool", "touch", workstation}); }

void Pool::crash(const std::string& name) const { output({"gleanerd", "pool", "crash", name}); }

Captured Pool::reconfigure(std::string_view config) const {
  scratch_.write("config", config);
  return run({"condor_reconfig"});
}

}  // namespace gleaner::test
