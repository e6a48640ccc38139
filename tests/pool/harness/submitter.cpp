#include "tests/pool/harness/submitter.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/files.h"
#include "base/text.h"

namespace gleaner::test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

constexpr std::size_t kShownLogBytes = 12'000;
constexpr std::string_view kSignsOfABug[] = {"Sanitizer", ": runtime error: ", "Assertion `", "Assertion '",
                                             "terminate called"};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace

bool shows_a_bug(std::string_view text) {
  return std::ranges::any_of(kSignsOfABug, [&](std::string_view sign) { return contains(text, sign); });
}

std::string text_of(const std::string& path) {
  const auto content = read_file(path);
  return content ? *content : "<missing>";
}

Captured run_checked(Command command, std::string_view input) {
  const std::string shown = join(command.argv, " ");
  Captured captured = must(capture(std::move(command), kToolPatience, input));
  EXPECT_FALSE(shows_a_bug(captured.err)) << shown << ":\n" << captured.err;
  return captured;
}

std::string output_of(Command command) {
  const std::string shown = join(command.argv, " ");
  const Captured ran = run_checked(std::move(command));
  if (!ran.exit.success())
    throw std::runtime_error(fmt::format("`{}` {}:\n{}{}", shown, ran.exit.describe(), ran.out, ran.err));
  return std::string(trim(ran.out));
}

void review_logs(const std::string& dir, std::string_view title) {
  const Result<Words> names = list_dir(dir);
  ASSERT_OK(names);
  for (const std::string& name : *names) {
    EXPECT_FALSE(shows_a_bug(text_of(join_path(dir, name))))
        << title << name << " has a sanitizer's report or a failed assertion";
  }
  if (std::uncaught_exceptions() == 0 && !::testing::Test::HasFailure()) return;
  for (const std::string& name : *names) {
    const std::string text = text_of(join_path(dir, name));
    fmt::print("---------- {}{}\n{}", title, name, text.substr(text.size() - std::min(text.size(), kShownLogBytes)));
  }
}

std::string Submitter::write(std::string_view name, std::string_view content, unsigned mode) const {
  const std::string path = root_ + *this / name;
  must(make_dirs(std::string(parent_of(path))));
  must(write_file(path, content, mode));
  for (std::string owned = path; owned.size() > root_.size() + folder_.size(); owned = std::string(parent_of(owned))) {
    if (::chown(owned.c_str(), user_.uid, user_.gid) != 0) must(Status(system_error("give away " + owned)));
  }
  return *this / name;
}

std::string Submitter::script(std::string_view name, std::string_view shell_code) const {
  return write(name, fmt::format("#!/bin/sh\n{}\n", shell_code), 0755);
}

std::string Submitter::bring(const std::string& program) const {
  return write(name_of(program), must(read_file(program)), 0755);
}

std::string Submitter::read(std::string_view name) const { return text_of(root_ + *this / name); }

Captured Submitter::run(Words words, std::string_view input) const {
  return run_checked(command(std::move(words)), input);
}

std::string Submitter::output(Words words) const { return output_of(command(std::move(words))); }

int Submitter::submit(std::string_view description, const Words& options) const {
  Words words{"condor_submit", "-terse"};
  words.insert(words.end(), options.begin(), options.end());
  words.push_back(write("last.sub", description));
  return std::stoi(output(std::move(words)));
}

std::string Submitter::attribute(const std::string& job, const std::string& name) const {
  const std::string queued = output({"condor_q", job, "-af", name});
  return queued.empty() ? output({"condor_history", job, "-af", name}) : queued;
}

std::vector<job::Event> Submitter::events(std::string_view log) const {
  job::EventReader reader;
  if (const auto text = read_file(root_ + *this / log)) reader.feed(*text);
  std::vector<job::Event> events;
  while (std::optional<job::Event> event = reader.next()) events.push_back(std::move(*event));
  return events;
}

std::string Submitter::event_codes(std::string_view log, const std::string& job) const {
  Words codes;
  for (const job::Event& event : events(log)) {
    const bool routine = event.code == job::EventCode::image_size || event.code == job::EventCode::file_transfer;
    if (!routine && event.id.text() == job) codes.push_back(fmt::format("{:03}", static_cast<int>(event.code)));
  }
  return join(codes, " ");
}

AssertionResult Submitter::prints(const Words& words, std::string_view wanted) const {
  Captured last;
  const auto printed = [&] {
    last = run(words);
    return last.exit.success() && trim(last.out) == wanted;
  };
  if (eventually(printed, kToolPatience)) return AssertionSuccess();
  return AssertionFailure() << fmt::format("`{}` {} and printed \"{}{}\", not \"{}\"", join(words, " "),
                                           last.exit.describe(), last.out, last.err, wanted);
}

AssertionResult Submitter::reaches(const std::string& job, const std::string& name, std::string_view wanted) const {
  std::string last;
  if (eventually([&] { return (last = attribute(job, name)) == wanted; }, kToolPatience)) return AssertionSuccess();
  return AssertionFailure() << fmt::format("{} of job {} is \"{}\", not \"{}\"", name, job, last, wanted);
}

AssertionResult Submitter::holds(std::string_view file, std::string_view part) const {
  const auto held = [&] { return path_exists(root_ + *this / file) && contains(read(file), part); };
  if (eventually(held, kToolPatience)) return AssertionSuccess();
  return AssertionFailure() << fmt::format("{} lacks \"{}\":\n{}", file, part, read(file));
}

AssertionResult Submitter::logs(std::string_view log, job::EventCode code, int times) const {
  const auto logged = [&] { return std::ranges::count(events(log), code, &job::Event::code) >= times; };
  if (eventually(logged, kToolPatience)) return AssertionSuccess();
  return AssertionFailure() << fmt::format("{} lacks {} of event {:03}:\n{}", log, times, static_cast<int>(code),
                                           read(log));
}

AssertionResult Submitter::finishes(std::string_view log) const {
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
  if (eventually(settled, kToolPatience) && !held) return AssertionSuccess();
  return AssertionFailure() << fmt::format("the jobs in {} did not finish:\n{}", log, read(log));
}

}  // namespace gleaner::test
