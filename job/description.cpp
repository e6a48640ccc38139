#include "job/description.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/version.h"
#include "classad/parse.h"
#include "config/lines.h"
#include "job/parallel.h"
#include "job/submit.h"

namespace gleaner::job {
namespace {

constexpr std::string_view kAttributePrefix = "MY.";
constexpr std::string_view kResourcePrefix = "request_";

std::optional<std::string> likely_command(std::string_view name) {
  std::vector<std::string_view> names;
  for (const SubmitCommand& command : submit_commands()) names.push_back(command.name);
  return config::likely_meant(name, names);
}

Diagnostic explain_unused(std::string_view name) {
  if (find_submit_command(name)) {
    return {fmt::format("{} has no effect on this job", name),
            "it is for another universe, needs a command that is missing, or is also given under another name"};
  }
  if (is_unsupported_command(name)) {
    return {fmt::format("Gleaner does not support the command {}, and ignores it", name),
            "remove the line if the job can do without it"};
  }
  const auto meant = likely_command(name);
  return {fmt::format("{} is not a command, and nothing uses it as a macro", name),
          meant ? fmt::format("did you mean {}?", *meant)
                : fmt::format("to put it in the job's ad, write +{} = VALUE", name)};
}

}  // namespace

Description::Description(const Submission& submission, const config::Config& config) {
  const auto predefine = [&](std::string_view name, const std::string& value) {
    static_cast<void>(macros_.define(name, value));  // Only a value that refers to itself can fail.
  };
  for (const char* knob : {"ARCH", "OPSYS", "OPSYSANDVER", "OPSYSMAJORVER", "OPSYSVER", "SPOOL"}) {
    predefine(knob, config.text(knob));
  }
  const std::time_t now = submission.now;
  std::tm today{};
  ::localtime_r(&now, &today);
  predefine("SUBMIT_FILE", submission.file);
  predefine("SUBMIT_TIME", std::to_string(submission.now));
  predefine("YEAR", std::to_string(today.tm_year + 1900));
  predefine("MONTH", fmt::format("{:02}", today.tm_mon + 1));
  predefine("DAY", fmt::format("{:02}", today.tm_mday));
  predefine("IsLinux", "true");
  predefine("IsWindows", "false");
  predefine("CondorVersion", condor_version_line());
  predefine("CondorPlatform", condor_platform_line());
  for (const auto& [name, value] : submission.macros) predefine(name, value);
}

Status Description::assign(std::string_view name, std::string_view value, const config::Place& place) {
  if (name.starts_with('-')) value = {};
  const bool has_sign = name.starts_with('+') || name.starts_with('-');
  const std::string macro = has_sign ? std::string(kAttributePrefix).append(name.substr(1)) : std::string(name);
  if (istarts_with(macro, kAttributePrefix) && !classad::is_valid_name(macro.substr(kAttributePrefix.size()))) {
    return place.problem(fmt::format("{} is not a valid name for an attribute", name),
                         "use letters, digits and _, and start with a letter");
  }
  TRY(macros_.define(macro, value, place));
  unused_[macro] = queues_;
  classify(macro);
  return {};
}

void Description::classify(const std::string& name) {
  if (const SubmitCommand* command = find_submit_command(name)) {
    std::vector<std::string>& given = spellings_[command->name];
    if (std::any_of(given.begin(), given.end(), [&](const auto& other) { return iequals(other, name); })) return;
    given.insert(iequals(name, command->name) ? given.begin() : given.end(), name);
  } else if (istarts_with(name, kAttributePrefix)) {
    const std::string attribute = name.substr(kAttributePrefix.size());
    if (classad::is_valid_name(attribute)) custom_attributes_.insert(attribute);
  } else if (istarts_with(name, kResourcePrefix) && !iequals(name, "request_cpu") && !iequals(name, "request_gpu")) {
    const std::string resource = name.substr(kResourcePrefix.size());
    if (classad::is_valid_name(resource)) custom_resources_.insert(resource);
  }
}

void Description::begin_queue(std::vector<std::string> variables, config::Place place) {
  ++queues_;
  variables_ = std::move(variables);
  queue_place_ = std::move(place);
  position.values.assign(variables_.size(), "");
  for (const std::string& variable : variables_) classify(variable);
}

std::optional<std::string> Description::live_value(std::string_view name) {
  if (const auto found = unused_.find(name); found != unused_.end()) unused_.erase(found);
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    if (!iequals(name, variables_[i])) continue;
    used_live_value_ = true;
    return position.values[i];
  }
  if (macros_.find(name)) return std::nullopt;
  if (iequals(name, "Cluster") || iequals(name, "ClusterId")) return std::to_string(position.id.cluster);
  if (has_nodes && iequals(name, "Node")) return std::string(kNodeMark);
  std::optional<std::string> value;
  if (iequals(name, "Process") || iequals(name, "ProcId")) value = std::to_string(position.id.proc);
  if (iequals(name, "Step")) value = std::to_string(position.step);
  if (iequals(name, "Row") || iequals(name, "ItemIndex")) value = std::to_string(position.row);
  if (iequals(name, "JobId")) value = position.id.text();
  if (value) used_live_value_ = true;
  return value;
}

config::Expansion Description::expansion() {
  return {.live = [this](std::string_view name) { return live_value(name); }};
}

Result<std::string> Description::value(std::string_view name, bool& varies) {
  config::Usage usage;
  config::Expansion how = expansion();
  if (const auto folders = spellings("initialdir"); !folders.empty() && !iequals(name, folders.front())) {
    how.folder = [this, macro = &folders.front()] {
      const Result<std::string> folder = macros_.value(*macro, expansion());
      return folder ? std::string(trim(*folder)) : "";
    };
  }
  if (!varies) how.usage = &usage;  // Keeping track is slow, and once a value varies there is no more to learn.
  used_live_value_ = false;
  const Result<std::string> text = macros_.value(name, how);
  if (!text) return place_of(name).locate(text.error());
  varies = varies || used_live_value_ || usage.random;
  return std::string(trim(*text));
}

std::span<const std::string> Description::spellings(std::string_view command) const {
  const auto found = spellings_.find(command);
  if (found == spellings_.end()) return {};
  return found->second;
}

const config::Place& Description::place_of(std::string_view name) const {
  const config::Macro* macro = macros_.find(name);
  return macro ? macro->place : queue_place_;
}

std::vector<Diagnostic> Description::unused() const {
  std::vector<Diagnostic> warnings;
  for (const auto& [name, queues_before] : unused_) {
    const Diagnostic late{fmt::format("{} is set after the last queue statement, so no job gets it", name),
                          "move it above the queue statement"};
    warnings.push_back(place_of(name).locate(queues_before == queues_ ? late : explain_unused(name)));
  }
  std::stable_sort(warnings.begin(), warnings.end(), [](const auto& a, const auto& b) { return a.line < b.line; });
  return warnings;
}

}  // namespace gleaner::job
