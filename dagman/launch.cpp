#include "dagman/launch.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "config/lines.h"
#include "dagman/file_check.h"
#include "dagman/journal.h"
#include "dagman/rescue.h"
#include "dagman/words.h"
#include "job/arguments.h"

namespace gleaner::dagman {
namespace {

constexpr std::string_view kUsualEnvironment =
    "CONDOR_CONFIG,_CONDOR_*,PATH,PYTHONPATH,PERL*,PEGASUS_*,TZ,HOME,USER,LANG,LC_ALL,XDG_RUNTIME_DIR";

// A DAG that was removed while it was held, or whose pool is gone, wrote no rescue file.
Status adopt_unfinished_run(const Options& options, FreshRun& run) {
  const std::string path = options.file(kJournalSuffix);
  TRY_ASSIGN(const std::optional<SavedRun> saved, read_journal(path, run.dag));
  if (!saved || saved->summary.exit_status) return {};
  run.resumed_from = path;
  for (NodeId id = 0; id < run.dag.nodes.size(); ++id) {
    if (saved->nodes[id].state == NodeState::done && id != run.dag.final_node) run.dag.nodes[id].done = true;
  }
  return {};
}

// By any path, in any pool, and as a sub-DAG of itself too.
bool is_running(const Options& options) {
  const Result<Fd> lock = open_file(options.file(kLockSuffix), O_RDONLY);
  return lock && ::flock(lock->get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

// So that it stays as it is in a submit description.
std::string without_macros(std::string_view text) {
  std::string plain;
  for (const char c : text) plain += c == '$' ? "$(DOLLAR)" : std::string(1, c);
  return plain;
}

std::string describe_job(const Launch& launch, const Dag& dag) {
  const Options& options = launch.options;
  std::string text = "# Written by condor_submit_dag, and written over by the next one.\n";
  const auto add = [&text](std::string_view command, std::string_view value) {
    text += fmt::format("{} = {}\n", command, without_macros(value));
  };
  std::vector<std::string> names{std::string(kUsualEnvironment)};
  std::vector<std::string> values = dag.env_values;
  for (const auto* more : {&dag.env_names, &launch.env_names}) names.insert(names.end(), more->begin(), more->end());
  values.insert(values.end(), launch.env_values.begin(), launch.env_values.end());

  add("universe", "scheduler");
  add("executable", launch.program.empty() ? join_path(program_dir(), "condor_dagman") : launch.program);
  add("arguments", job::quote_for_submit(options.to_arguments()));
  add("getenv", launch.import_env ? "true" : join(names, ","));
  if (!values.empty()) add("environment", job::quote_for_submit(values));
  add("output", options.file(".lib.out"));
  add("error", options.file(".lib.err"));
  add("log", options.file(kOwnLogSuffix));
  text +=
      "# When it is removed, it removes its nodes, runs the FINAL node and writes a rescue file.\n"
      "remove_kill_sig = SIGUSR1\n"
      "job_max_vacate_time = 30 * 24 * 3600\n"
      "# When it is killed, it starts again and goes on.\n"
      "on_exit_remove = ExitBySignal =?= false\n"
      "on_exit_hold = ExitBySignal =?= true && member(ExitSignal, {4, 6, 7, 8, 11})\n"
      "on_exit_hold_reason = \"condor_dagman crashed. Its nodes' jobs go on; release it to carry on with the DAG\"\n";
  for (const std::string& attribute : dag.job_attributes) text += "+" + attribute + "\n";
  for (const std::string& statement : launch.statements) text += statement + "\n";
  return text + "queue\n";
}

}  // namespace

Result<FreshRun> load_fresh_run(const Options& options) {
  FreshRun run;
  TRY_ASSIGN(run.dag, parse_dag(options.sources, config::read_text_file));
  if (options.rescue_from > 0 || !options.force) {
    const std::int64_t newest = options.rescue_from > 0 ? options.rescue_from : newest_rescue(options);
    run.next_rescue = std::min(newest + 1, kMostRescues);
    if (newest > 0 && (options.auto_rescue || options.rescue_from > 0)) {
      run.resumed_from = rescue_file(options, newest);
      TRY(apply_rescue(run.resumed_from, run.dag));
    }
    if (options.auto_rescue && options.rescue_from == 0) TRY(adopt_unfinished_run(options, run));
  }
  TRY(check_files(run.dag, options));
  return run;
}

Result<std::string> prepare(const Launch& launch, const FreshRun& run) {
  const Options& options = launch.options;
  for (const std::string& file : options.sources.files) {
    if (printable(file) != file)
      return Diagnostic{in_quotes(file) + " has a control character in its name", "rename it"};
  }
  if (is_running(options)) {
    return Diagnostic{in_quotes(options.file("")) + " is already running, and two runs can't share its files",
                      "wait for that run to end, or use a copy of the file"};
  }
  for (const std::string_view suffix : {kSubmitSuffix, kOwnLogSuffix}) {
    if (options.force || launch.update_submit || !run.resumed_from.empty() || !path_exists(options.file(suffix)))
      continue;
    return Diagnostic{in_quotes(options.file(suffix)) + " already exists, so this DAG has been submitted before",
                      "use -force to start over, or -update_submit to keep the old logs"};
  }
  if (options.force || options.rescue_from > 0) TRY(retire_rescues(options, options.rescue_from));
  for (const std::string_view suffix : {kJournalSuffix, kOwnLogSuffix}) {
    const std::string path = options.file(suffix);
    if (options.force && ::unlink(path.c_str()) != 0 && errno != ENOENT) return system_error("delete " + path);
  }
  ::unlink(options.file(kHaltSuffix).c_str());
  std::string text = describe_job(launch, run.dag);
  TRY(write_file(options.file(kSubmitSuffix), text, 0666));
  return text;
}

}  // namespace gleaner::dagman
