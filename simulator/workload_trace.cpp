// The Standard Workload Format of the Parallel Workloads Archive, version 2.2.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <map>

#include "config/lines.h"
#include "job/parallel.h"
#include "simulator/agenda.h"
#include "simulator/workload.h"

namespace gleaner::simulator {
namespace {

// What is not known is -1. Memory is in KiB for each processor.
enum SwfField : std::size_t {
  kSubmitTime = 1,
  kRunTime = 3,
  kAllocatedProcessors = 4,
  kUsedMemory = 6,
  kRequestedProcessors = 7,
  kRequestedTime = 8,
  kRequestedMemory = 9,
  kStatus = 10,
  kUserId = 11,
  kFieldCount = 18,
};
using SwfRecord = std::array<double, kFieldCount>;

// Batch systems take a while to stop a job that overruns, and it must not be held here for that.
constexpr double kOverrunSeconds = 60;

Result<SwfRecord> read_record(const config::Line& line) {
  const std::vector<std::string> words = split(line.text, " \t");
  if (words.size() != kFieldCount) {
    return line.place.problem(fmt::format("this line has {} fields, not 18", words.size()),
                              "give a trace in the Standard Workload Format, uncompressed");
  }
  SwfRecord record{};
  for (std::size_t field = 0; field < kFieldCount; ++field) {
    const std::optional<double> number = parse_real(words[field]);
    const double most = field == kSubmitTime || field == kRunTime ? seconds_in(kLongestTime) : 1e12;
    if (!number || !(*number >= -1 && *number <= most)) {
      return line.place.problem(fmt::format("field {}, \"{}\", is not a number from -1 to {:.0f}", field + 1,
                                            printable(words[field].substr(0, 50)), most),
                                "write -1 for what is not known");
    }
    record[field] = *number;
  }
  return record;
}

// From "; StartTime: Tue Feb 21 18:44:15 IST 2006", so that the jobs meet the owners' hours as they would have.
std::optional<Duration> start_in_week(const std::string& comment) {
  std::tm start{};
  if (::strptime(comment.c_str(), "; StartTime: %a %b %d %H:%M:%S", &start) == nullptr) return std::nullopt;
  std::tm day{};  // strptime() works the weekday out from a date, which here has no year.
  ::strptime(comment.c_str(), "; StartTime: %a", &day);
  return (day.tm_wday + 6) % 7 * kDay + start.tm_hour * 1h + start.tm_min * 1min + start.tm_sec * 1s;
}

double either(const SwfRecord& record, SwfField first, SwfField second) {
  return record[first] > 0 ? record[first] : record[second];
}

std::vector<std::string> commands_for(const SwfRecord& record, std::int64_t largest_machine) {
  const double processors = std::ceil(either(record, kAllocatedProcessors, kRequestedProcessors));
  const bool spans = processors > static_cast<double>(largest_machine);
  const double cores = spans ? 1 : processors;
  std::vector<std::string> commands{fmt::format("request_cpus = {:.0f}", cores)};
  if (spans)
    commands.insert(commands.end(), {"universe = parallel", fmt::format("machine_count = {:.0f}", processors)});
  if (const double memory = either(record, kRequestedMemory, kUsedMemory); memory > 0)
    commands.push_back(fmt::format("request_memory = {:.0f}", std::ceil(memory * cores / 1024)));
  if (record[kRequestedTime] > 0) {
    const double allowed = std::max(record[kRequestedTime], record[kRunTime] + kOverrunSeconds);
    commands.push_back(fmt::format("allowed_execute_duration = {:.0f}", allowed));
  }
  return commands;
}

}  // namespace

Status Workload::add_trace(Section section, const config::Config& config, std::int64_t largest_machine) {
  if (section.name.empty()) return section.place.problem("this trace has no file", "write [trace FILE]");
  const std::string path = path_named_at(section.place, section.name);
  Result<std::string> text = config::read_text_file(path);
  if (!text) return section.place.locate(text.error());
  config::LineReader lines(std::move(*text), path);
  std::map<std::pair<std::string, std::vector<std::string>>, std::shared_ptr<const JobKind>> kinds;
  const std::int64_t widest = std::max(largest_machine, job::kMaxNodes);
  Duration start{};
  std::int64_t skipped = 0, too_wide = 0;
  while (const std::optional<config::Line> line = lines.next(false)) {
    if (line->text.starts_with(';')) {
      start = start_in_week(line->text).value_or(start);
      continue;
    }
    TRY_ASSIGN(const SwfRecord record, read_record(*line));
    if (record[kStatus] >= 2 && record[kStatus] <= 4) continue;  // Part of a job that another line sums up.
    if (record[kSubmitTime] < 0 || record[kRunTime] < 0 ||
        either(record, kAllocatedProcessors, kRequestedProcessors) <= 0) {
      ++skipped;
      continue;
    }
    if (either(record, kAllocatedProcessors, kRequestedProcessors) > static_cast<double>(widest)) {
      ++too_wide;
      continue;
    }
    const std::string user = record[kUserId] < 0 ? "unknown" : fmt::format("user{:.0f}", record[kUserId]);
    std::vector<std::string> commands = commands_for(record, largest_machine);
    std::shared_ptr<const JobKind>& kind = kinds[{user, commands}];
    if (!kind) {
      Result<JobKind> made = describe(section, std::move(commands), user, config);
      if (!made && made.error().line != section.place.line) return made.error();
      if (!made) return line->place.problem(made.error().cause, made.error().remedy);
      made->place = line->place;
      kind = std::make_shared<const JobKind>(std::move(*made));
    }
    arrivals.push_back({start + from_seconds(record[kSubmitTime]), from_seconds(record[kRunTime]), kind});
  }
  if (skipped > 0) {
    warnings.push_back(section.place.problem(
        fmt::format("{} of the trace's jobs are left out, as their times or processors are not known", skipped)));
  }
  if (too_wide > 0) {
    warnings.push_back(section.place.problem(
        fmt::format("{} of the trace's jobs are left out, as they have more than {} processors", too_wide, widest)));
  }
  return {};
}

}  // namespace gleaner::simulator
