#include "simulator/workload.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "classad/codec.h"
#include "job/attributes.h"
#include "job/submit.h"

namespace gleaner::simulator {
namespace {

class OneJob : public job::JobSink {
 public:
  Result<std::int32_t> new_cluster() override { return 1; }
  Status add_cluster(std::int32_t, const classad::ClassAd& cluster) override {
    ad = cluster;
    return {};
  }
  Status add_job(job::JobId, const classad::ClassAd& differences) override {
    ad.update(differences);
    return {};
  }
  void warn(const Diagnostic& warning) override { warnings.push_back(warning); }

  classad::ClassAd ad;
  std::vector<Diagnostic> warnings;
};

// Each command stays on its line, so that errors name the right one.
std::string description_in(const Section& section) {
  std::string text;
  for (int line = 1; const Section::Entry& entry : section.entries) {
    text.append(entry.place.line - std::exchange(line, entry.place.line), '\n');
    text += entry.name + " = " + entry.value;
  }
  return text;
}

}  // namespace

std::string path_named_at(const config::Place& place, const std::string& name) {
  return parent_of(place.file) == "." ? name : join_path(parent_of(place.file), name);
}

Result<JobKind> Workload::describe(const Section& section, std::vector<std::string> defaults, const std::string& user,
                                   const config::Config& config) {
  defaults.insert(defaults.end(), {"executable = /bin/sh", "initialdir = /"});
  const job::Submission submission{.text = description_in(section),
                                   .file = section.place.file,
                                   .before = std::move(defaults),
                                   .queue = "1",
                                   .owner = user,
                                   .check_files = false,
                                   .may_run_commands = false,
                                   .may_read_stdin = false};
  OneJob made;
  if (const auto count = job::submit(submission, config, made); !count) {
    const Diagnostic& problem = count.error();
    return problem.line > 0 ? problem : section.place.problem(problem.cause, problem.remedy);
  }
  for (Diagnostic& warning : made.warnings) {
    if (std::ranges::count(warnings, warning.cause, &Diagnostic::cause) == 0) warnings.push_back(std::move(warning));
  }
  const auto universe = static_cast<job::Universe>(made.ad.get_int(job::attr::kJobUniverse).value_or(0));
  if (universe == job::Universe::local || universe == job::Universe::scheduler)
    return section.place.problem("these jobs would run on the submit host, which is not simulated", "leave them out");
  return JobKind{user, user, classad::encode(made.ad), section.place};
}

Status Workload::add_jobs(Section section, const config::Config& config) {
  if (section.name.empty()) return section.place.problem("these jobs have no name", "write [jobs alice]");
  Stream stream;
  Spread every;
  const auto user = section.take("user");
  TRY(section.take("runtime", stream.runtime));
  TRY(section.take("every", every));
  TRY(section.take("batch", stream.batch, 1, kMostJobsAtOnce));
  TRY(section.take("backlog", stream.backlog, 1, kMostJobsAtOnce));
  TRY(section.take("count", stream.count, 1, kMostJobsAtOnce));
  TRY(section.take("from", stream.from));
  TRY(section.take("until", stream.until));
  if (stream.runtime.most < 1s)
    return section.place.problem("these jobs need a runtime of a second or more", "add a line such as runtime = 2h");
  if (every.most > 0s) stream.every = every;
  if (stream.every && (every.most < 1s || stream.backlog > 0)) {
    return section.place.problem("`every` must be a second or more, and does not go with `backlog`",
                                 "submit several jobs at a time with `batch`, or keep only one of the two");
  }
  if (!stream.every && stream.backlog == 0) {
    if (stream.count == INT64_MAX) stream.count = stream.batch;
    stream.batch = stream.count;
  }
  TRY_ASSIGN(stream.kind, describe(section, {}, user ? user->value : section.name, config));
  stream.kind.account = section.name;
  streams.push_back(std::move(stream));
  return {};
}

}  // namespace gleaner::simulator
