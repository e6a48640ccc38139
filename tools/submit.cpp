// condor_submit: reads submit descriptions, and queues all of their jobs or none.
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "classad/print.h"
#include "tools/pool_access.h"
#include "tools/submit_sink.h"
#include "tools/tool.h"

namespace gleaner::tools {
namespace {

// One dot for each of the first jobs, and then one for each so many.
constexpr std::int64_t kJobsWithOwnDot = 1000;
constexpr std::int64_t kJobsPerLaterDot = 10'000;

// Scripts look for a line that starts with ERROR or WARNING, so the place comes after the cause.
void complain(std::string_view severity, const Diagnostic& problem) {
  std::string text = fmt::format("\n{}: {}\n", severity, printable(problem.cause));
  if (problem.line > 0) {
    text += fmt::format("  at: {}:{}\n", printable(problem.file), problem.line);
  } else if (!problem.file.empty()) {
    text += fmt::format("  in: {}\n", printable(problem.file));
  }
  if (!problem.remedy.empty()) text += fmt::format("  fix: {}\n", printable(problem.remedy));
  write_error(text);
}

bool is_assignment(const std::string& operand) {
  const std::size_t equals = operand.find('=');
  if (equals == std::string::npos || path_exists(operand)) return false;
  const std::string_view name = trim(std::string_view(operand).substr(0, equals));
  return config::is_macro_name(name.substr(name.starts_with('+') ? 1 : 0));
}

struct Request {
  job::Submission submission;
  std::vector<std::string> files;  // "-" is standard input, and "" an empty description.
};

Result<Request> read_request(const Arguments& arguments) {
  Request request{new_submission()};
  job::Submission& submission = request.submission;
  for (const Given& given : arguments.given) {
    if (given.name.empty()) (is_assignment(given.value()) ? submission.before : request.files).push_back(given.value());
    if (given.name == "file") request.files.push_back(given.value());
    if (given.name == "append") submission.appends.push_back(given.value());
    if (given.name == "batch-name") submission.appends.push_back("batch_name = \"" + printable(given.value()) + '"');
    if (given.name == "batch-id") submission.appends.push_back("batch_id = \"" + printable(given.value()) + '"');
    if (given.name == "disable") submission.appends.emplace_back("skip_filechecks = true");
    if (given.name == "queue") submission.queue = join(given.values, " ");
  }
  if (request.files.empty()) request.files.emplace_back(submission.queue ? "" : "-");
  TRY_ASSIGN(const auto max_jobs, arguments.number("maxjobs"));
  if (max_jobs.value_or(0) > 0) submission.max_jobs = std::min(*max_jobs, job::kMaxJobsPerSubmit);
  submission.single_cluster = arguments.has("single-cluster");
  submission.check_files = !arguments.has("dry-run");
  return request;
}

Result<std::string> read_description(const std::string& file) {
  if (file.empty()) return std::string();
  if (file != "-") return read_file(file);
  if (::isatty(STDIN_FILENO) != 0) write_error("Type the submit description, and end it with Ctrl-D.\n");
  return read_to_end(STDIN_FILENO, kMaxWholeFile);
}

Result<std::unique_ptr<DryRunSink>> open_dry_run(const Given& option) {
  std::int64_t cluster = 1;
  bool whole_ads = false;
  for (const std::string& flag : split(option.flags, ",")) {
    if (flag == "full") {
      whole_ads = true;
      continue;
    }
    cluster = flag.starts_with("cluster=") ? parse_int(flag.substr(flag.find('=') + 1)).value_or(0) : 0;
    if (cluster < 1 || cluster > INT32_MAX / 2) {
      return Diagnostic{fmt::format("-dry-run has no flag \"{}\"", flag), "its flags are full and cluster=NUMBER"};
    }
  }
  Fd file;
  if (option.value() != "-") {
    TRY_ASSIGN(file, open_file(option.value(), O_WRONLY | O_CREAT | O_TRUNC));
  }
  return std::make_unique<DryRunSink>(std::move(file), static_cast<std::int32_t>(cluster), whole_ads);
}

Status make_jobs(Request request, const config::Config& config, CountingSink& sink) {
  job::Submission& submission = request.submission;
  for (const std::string& file : request.files) {
    TRY_ASSIGN(submission.text, read_description(file));
    submission.file = file == "-" ? "standard input" : file;
    submission.may_read_stdin = submission.may_read_stdin && file != "-";
    TRY_ASSIGN(const std::int64_t jobs, job::submit(submission, config, sink));
    submission.max_jobs -= jobs;
  }
  return sink.commit();
}

void print_clusters(const CountingSink& sink, bool terse, std::string_view verb) {
  if (!terse) print("\n");
  for (const auto& [id, jobs] : sink.clusters) {
    if (terse) {
      print("{0}.0 - {0}.{1}\n", id, jobs - 1);
    } else {
      print("{} job(s) {} to cluster {}.\n", jobs, verb, id);
    }
  }
  if (sink.clusters.empty() && !terse) print("0 job(s) {}.\n", verb);
}

Status submit_to(CountingSink& sink, Request request, const Arguments& arguments, const config::Config& config) {
  const bool dry = arguments.has("dry-run");
  const bool terse = arguments.has("terse");
  const bool ads_on_stdout = arguments.value("dry-run") == "-";
  std::int64_t jobs = 0;
  if (arguments.has("verbose")) {
    sink.on_job = [&](job::JobId id, const classad::ClassAd& differences) {
      print("\n** Proc {}:\n{}", id.text(), classad::to_long(sink.whole(differences)));
    };
  } else if (!terse && !ads_on_stdout) {
    sink.on_job = [&](job::JobId, const classad::ClassAd&) {
      if (++jobs <= kJobsWithOwnDot || jobs % kJobsPerLaterDot == 0) write_out(".");
      if (jobs % kJobsPerLaterDot == 0) flush_out();
    };
  }
  if (!terse) print("{} job(s){}", dry ? "Dry-Run" : "Submitting", ads_on_stdout ? "\n" : "");
  Status made = make_jobs(std::move(request), config, sink);
  sink.on_job = nullptr;
  if (made) print_clusters(sink, terse, dry ? "dry-run" : "submitted");
  for (const Diagnostic& warning : sink.warnings) complain("WARNING", warning);
  return made;
}

Status submit(const Arguments& arguments) {
  if (arguments.has("interactive") || arguments.has("remote")) {
    return Diagnostic{"Gleaner has neither -interactive nor -remote",
                      "submit on the submit host; `gleaner run -- COMMAND` shows a command's output as it runs"};
  }
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(Request request, read_request(arguments));
  for (const Given& given : arguments.given) {
    if (given.name != "dry-run") continue;
    TRY_ASSIGN(const auto sink, open_dry_run(given));
    return submit_to(*sink, std::move(request), arguments, config);
  }
  QueueSink sink(config, arguments);
  if (arguments.has("spool")) {
    sink.warn({"-spool is ignored: inputs are read when a job starts, and outputs come straight back",
               "keep the input files until the jobs have run"});
  }
  TRY(submit_to(sink, std::move(request), arguments, config));
  flush_out();  // The jobs are queued, whatever becomes of the advice.
  for (const Diagnostic& warning : sink.advice()) complain("WARNING", warning);
  return {};
}

Result<int> run_submit(const Arguments& arguments) {
  const Status submitted = submit(arguments);
  if (!submitted) complain("ERROR", submitted.error());
  return submitted ? 0 : 1;
}

constexpr Option kSubmitOptions[] = {
    {"t|erse", "", "Print only the first and last job of each cluster."},
    {"v|erbose", "", "Print each job's ad."},
    {"a|ppend", "STATEMENT", "Read this statement just before each queue statement."},
    {"q|ueue", "[ARGUMENT...]", "The queue statement, for a description that has none. Give it last."},
    {"batch-n|ame b|atch", "NAME", "Show the jobs under this name in condor_q."},
    {"batch-i|d", "ID", "Group the jobs with others of this id."},
    {"dry|-run dump", "[:FLAGS] FILE",
     "Write the jobs' ads to FILE (- for standard output) and queue nothing. The flags are full, for every job's whole "
     "ad, and cluster=NUMBER."},
    {"f|ile", "FILE", "Read this description, whatever its name looks like."},
    {"maxj|obs", "COUNT", "Refuse to make more jobs than this."},
    {"si|ngle-cluster", "", "Refuse to make more than one cluster."},
    {"di|sable", "", "Do not check that inputs can be read and outputs written."},
    kNameOption,
    kPoolOption,
    {"r|emote", "HOST", ""},
    {"s|pool", "", ""},
    {"i|nteractive", "", ""},
    {"de|bug u|nused fac|tory", "", ""},
};

}  // namespace

extern const Tool kSubmitTool{
    .name = "condor_submit",
    .summary = "queue the jobs of a submit description",
    .operands = "[NAME=VALUE]... [FILE]...",
    .description =
        "Queues all the jobs that FILE describes, or none. With no FILE, or with -, it reads standard input. "
        "Each NAME=VALUE is read before the description.\n\n"
        "A description for ten jobs:\n\n"
        "  executable = simulate\n"
        "  arguments = --seed $(Process)\n"
        "  output = out.$(Process)\n"
        "  log = simulate.log\n"
        "  queue 10",
    .options = kSubmitOptions,
    .run = run_submit,
};

}  // namespace gleaner::tools
