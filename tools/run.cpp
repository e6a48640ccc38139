// gleaner run: one command as a job, with its output and exit status passed on as if it ran here.
#include <csignal>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "job/arguments.h"
#include "job/attributes.h"
#include "job/log_follower.h"
#include "tools/literal_text.h"
#include "tools/submit_sink.h"
#include "tools/tool.h"
#include "wire/convert.h"

namespace gleaner::tools {
namespace {

using job::EventCode;

// As in env and timeout.
constexpr int kCouldNotRun = 125;
constexpr int kNotFound = 127;
constexpr std::size_t kChunkBytes = std::size_t{256} << 10;
constexpr Duration kQuietWait = 5s;

volatile std::sig_atomic_t caught_signal = 0;

void catch_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Under nohup.
    action.sa_handler = [](int caught) { caught_signal = caught; };
    ::sigaction(number, &action, nullptr);
  }
}

// The command's arguments go straight into the ad, where no character of theirs means anything.
class CommandSink : public QueueSink {
 public:
  CommandSink(config::Config config, const std::vector<std::string>& command)
      : QueueSink(std::move(config), {}),
        arguments_(without_substitutions(job::encode_words({command.begin() + 1, command.end()}))) {}

  Status add_cluster(std::int32_t cluster, const classad::ClassAd& ad) override {
    classad::ClassAd with_arguments = ad;
    with_arguments.set(job::attr::kArguments, arguments_);
    return QueueSink::add_cluster(cluster, with_arguments);
  }

 private:
  std::string arguments_;
};

job::Submission describe(const Arguments& arguments, const std::string& program, const std::string& folder) {
  job::Submission submission = new_submission();
  std::vector<std::string>& lines = submission.before;
  lines = {"executable = " + without_macros(program), "batch_name = " + without_macros(std::string(name_of(program)))};
  for (const char* file : {"output", "error", "log"}) {
    lines.push_back(fmt::format("{0} = {1}/{0}", file, without_macros(folder)));
  }
  if (arguments.has("standard")) {
    lines.emplace_back("universe = standard");
  } else {
    lines.insert(lines.end(), {"stream_output = true", "stream_error = true"});
    // A system's own programs depend on its libraries, so each workstation uses its own copy.
    const bool installed = is_within(program, "/usr") || is_within(program, "/bin") || is_within(program, "/sbin");
    if (installed) lines.emplace_back("transfer_executable = false");
  }
  for (const char* resource : {"cpus", "memory", "disk", "gpus"}) {
    if (const auto amount = arguments.value(resource))
      lines.push_back(fmt::format("request_{} = {}", resource, *amount));
  }
  if (const auto requirements = arguments.value("requirements")) lines.push_back("requirements = " + *requirements);
  if (const auto input = arguments.value("input")) lines.push_back("input = " + without_macros(*input));
  if (arguments.has("transfer")) {
    lines.push_back("transfer_input_files = " + without_macros(join(arguments.values("transfer"), ",")));
  }
  lines.emplace_back(arguments.has("getenv") ? "getenv = true" : "getenv = PATH, LANG, LC_*, TZ");
  submission.appends = arguments.values("append");
  submission.queue = "1";
  submission.max_jobs = 1;
  return submission;
}

// Passes on what is added to one of the job's streams. The file is opened anew each time, as it may be replaced.
class Relay {
 public:
  Relay(std::string path, void (*write)(std::string_view)) : path_(std::move(path)), write_(write) {}

  void pass_on() {
    const Result<Fd> file = open_file(path_, O_RDONLY);
    while (file && caught_signal == 0 && !output_closed()) {
      const Result<std::string> bytes = read_at(file->get(), kChunkBytes, offset_);
      if (!bytes || bytes->empty()) return;
      offset_ += bytes->size();
      write_(*bytes);
      flush_out();
    }
  }

 private:
  std::string path_;
  void (*write_)(std::string_view);
  std::uint64_t offset_ = 0;
};

// The first line of an event's body.
std::string detail(const job::Event& event) {
  const std::string_view body = std::string_view(event.text).substr(event.text.find('\n') + 1);
  return std::string(trim(body.substr(0, body.find('\n'))));
}

// From "(1) Normal termination (return value 3)" or "(0) Abnormal termination (signal 9)".
int exit_status(const job::Event& terminated) {
  const std::vector<std::string> words = split(detail(terminated), " ()");
  const auto number = words.empty() ? std::nullopt : parse_int(words.back());
  if (!number) return kCouldNotRun;
  return Exit{.by_signal = words.front() == "0", .code = static_cast<int>(*number)}.shell_status();
}

Status remove_job(const config::Config& config, job::JobId id) {
  TRY_ASSIGN(wire::ScheddClient schedd, wire::ScheddClient::connect(config));
  pb::Act act;
  act.set_action(pb::Act::REMOVE);
  act.set_reason("gleaner run has ended");
  wire::to_wire(id, act.mutable_selection()->add_ids());
  TRY(schedd.act(act));
  return {};
}

struct Outcome {
  int status = 0;
  bool job_left_queue = false;
};

Result<Outcome> follow(job::JobId id, const std::string& folder) {
  TRY_ASSIGN(job::LogFollower log, job::LogFollower::open(folder + "/log"));
  Relay output(folder + "/output", write_out);
  Relay error(folder + "/error", write_error);
  const auto say = [&](std::string_view news) { print_error("gleaner run: job {} {}\n", id.text(), news); };
  Time hint_at = BootClock::now() + kQuietWait;
  while (true) {
    TRY_ASSIGN(const auto event, log.next());
    output.pass_on();
    error.pass_on();
    if (caught_signal != 0) return Outcome{128 + caught_signal};
    if (output_closed()) return Outcome{128 + SIGPIPE};
    if (!event) {
      if (BootClock::now() >= hint_at) {
        say(fmt::format("is waiting for a machine; `condor_q -analyze {}` says why", id.text()));
        hint_at = Time::max();
      }
      log.wait(kQuietWait);
      continue;
    }
    if (event->code == EventCode::execute) hint_at = Time::max();
    if (event->code == EventCode::terminated) return Outcome{exit_status(*event), true};
    if (event->code == EventCode::evicted) say("lost its machine and will run on another; no output is shown twice");
    if (event->code == EventCode::held || event->code == EventCode::aborted) {
      const bool removed = event->code == EventCode::aborted;
      say((removed ? "was removed: " : "cannot go on: ") + detail(*event));
      return Outcome{kCouldNotRun, removed};
    }
  }
}

Result<int> run_in(const std::string& folder, const std::string& program, const Arguments& arguments) {
  TRY_ASSIGN(const config::Config config, config::load());
  CommandSink sink(config, arguments.operands());
  TRY(job::submit(describe(arguments, program, folder), config, sink));
  if (caught_signal != 0) return 128 + caught_signal;
  TRY(sink.commit());
  for (const Diagnostic& warning : sink.warnings) warn(warning);
  for (const Diagnostic& warning : sink.advice()) warn(warning);
  const job::JobId id{sink.clusters.at(0).id, 0};
  const Result<Outcome> outcome = follow(id, folder);
  if (!outcome || !outcome->job_left_queue) {
    if (const Status removed = remove_job(config, id); !removed) {
      report({removed.error().cause, fmt::format("remove the job with condor_rm {}", id.text())});
    }
  }
  TRY(outcome);
  return outcome->status;
}

Result<int> run_command(const Arguments& arguments) {
  if (arguments.operands().empty())
    return Diagnostic{"no command is given", "write gleaner run -- COMMAND [ARGUMENT]..."};
  const std::string name = arguments.operands().front();
  const auto program = name.find('/') == std::string::npos ? find_program(name) : name;
  if (!program || !path_exists(*program)) {
    report({fmt::format("{}: command not found", printable(name)), "for a program in this folder, write ./NAME"});
    return kNotFound;
  }
  catch_signals();
  // Not under TMPDIR, which may be private to this login: the daemons write the job's output here.
  TRY_ASSIGN(const std::string folder, make_temp_dir("/tmp/gleaner-run-"));
  const Result<int> status = run_in(folder, *program, arguments);
  if (!status) report(status.error());
  if (const Status removed = remove_tree(folder); !removed) warn(removed.error());
  return status ? *status : kCouldNotRun;
}

constexpr Option kRunOptions[] = {
    {"c|pus", "COUNT", "The cores that the command needs."},
    {"m|emory", "SIZE", "The memory that it needs, such as 4GB."},
    {"d|isk", "SIZE", "The scratch space that it needs."},
    {"gp|us", "COUNT", "The GPUs that it needs."},
    {"r|equirements", "EXPR", "Run only on a machine for which this is true."},
    {"i|nput", "FILE", "Give it this file as standard input."},
    {"t|ransfer", "FILES", "Copy these files and folders, separated by commas, to the machine."},
    {"ge|tenv", "", "Give it the whole environment, and not only PATH, the language and the time zone."},
    {"s|tandard", "", "Use the standard universe: it sees this host's files, and moves without starting over."},
    {"a|ppend", "STATEMENT", "Add any statement of the submit language."},
};

}  // namespace

extern const Tool kRunTool{
    .name = "run",
    .summary = "run one command on the pool",
    .operands = "[--] COMMAND [ARGUMENT]...",
    .description =
        "Runs COMMAND as a job, with no shell, shows its output as it comes, and ends with its exit status. "
        "Files that it makes in its folder come back to this one. Ctrl-C removes the job.\n\n"
        "The status is 127 if COMMAND is not found, 125 if the job is refused, held or removed, and "
        "128 + N if signal N ends it.",
    .options = kRunOptions,
    .run = run_command,
    .operands_are_a_command = true,
};

}  // namespace gleaner::tools
