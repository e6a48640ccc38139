// condor_submit_dag, and the condor_dagman that it queues.
#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "classad/print.h"
#include "dagman/launch.h"
#include "dagman/program.h"
#include "job/arguments.h"
#include "job/attributes.h"
#include "tools/pool_access.h"
#include "tools/submit_sink.h"
#include "tools/tool.h"

namespace gleaner::tools {
namespace {

Result<dagman::Options> dag_options(const Arguments& arguments, std::vector<std::string> files) {
  if (files.empty()) return Diagnostic{"no DAG is given", "name its file, as in condor_submit_dag work.dag"};
  dagman::Options options{.sources = {std::move(files), arguments.has("usedagdir")},
                          .force = arguments.has("force"),
                          .auto_rescue = arguments.value("autorescue") != "0",
                          .suppress_notification = arguments.has("suppress_notification"),
                          .allow_missing = arguments.has("allow_missing"),
                          .config_file = arguments.value("config").value_or(""),
                          .outfile_dir = arguments.value("outfile_dir").value_or("")};
  TRY_ASSIGN(options.max_jobs, arguments.number("maxjobs"));
  TRY_ASSIGN(options.max_idle, arguments.number("maxidle"));
  TRY_ASSIGN(options.max_pre, arguments.number("maxpre"));
  TRY_ASSIGN(options.max_post, arguments.number("maxpost"));
  TRY_ASSIGN(const auto priority, arguments.number("priority", INT32_MIN));
  TRY_ASSIGN(const auto rescue, arguments.number("dorescuefrom"));
  options.priority = std::min<std::int64_t>(priority.value_or(0), INT32_MAX);
  options.rescue_from = rescue.value_or(0);
  if (arguments.has("alwaysrunpost") || arguments.has("dontalwaysrunpost")) {
    options.always_run_post = arguments.has("alwaysrunpost");
  }
  return options;
}

Result<dagman::Launch> dag_launch(const Arguments& arguments) {
  dagman::Launch launch{.update_submit = arguments.has("update_submit"),
                        .import_env = arguments.has("import_env"),
                        .env_names = arguments.values("include_env"),
                        .program = arguments.value("dagman").value_or("")};
  TRY_ASSIGN(launch.options, dag_options(arguments, arguments.operands()));
  for (const Given& given : arguments.given) {
    if (given.name == "batch-name") launch.statements.push_back("batch_name = \"" + printable(given.value()) + '"');
    if (given.name == "notification") launch.statements.push_back("notification = " + printable(given.value()));
    if (given.name == "append") launch.statements.push_back(given.value());
    if (given.name == "insert_sub_file") {
      TRY_ASSIGN(launch.statements.emplace_back(), read_file(given.value()));
    } else if (given.name == "insert_env") {
      TRY_ASSIGN(const std::vector<std::string> values, job::parse_submit_environment(given.value()));
      launch.env_values.insert(launch.env_values.end(), values.begin(), values.end());
    } else if (given.name == "load_save" || given.name == "remote" || given.name == "dumprescue") {
      return Diagnostic{fmt::format("Gleaner does not support -{}", given.name), "leave it out"};
    }
  }
  return launch;
}

// Its files must be left alone, whatever the options say.
Status refuse_if_dag_is_queued(const dagman::Options& options, const config::Config& config,
                               const Arguments& arguments) {
  const std::string log = options.file(dagman::kOwnLogSuffix);
  if (!path_exists(log)) return {};
  TRY_ASSIGN(const std::string here, current_dir());
  Result<wire::ScheddClient> schedd = connect_schedd(config, arguments);
  if (!schedd) return arguments.has("no_submit") ? Status() : schedd.error();
  pb::JobQuery query;
  query.mutable_selection()->set_constraint("JobUniverse == 7 && JobStatus != 4 && UserLog =?= " +
                                            classad::to_string(classad::Expr::of(normal_path(join_path(here, log)))));
  query.add_projection(job::attr::kClusterId.str());
  std::optional<std::int64_t> cluster;
  TRY(schedd->query(query, [&cluster](const classad::ClassAd& job) { cluster = job.get_int(job::attr::kClusterId); }));
  if (!cluster) return {};
  return Diagnostic{fmt::format("this DAG is still in the queue, as job {}", *cluster),
                    fmt::format("wait for it to end, or remove it with condor_rm {}", *cluster), options.file("")};
}

void print_dag_files(const dagman::Options& options, bool submitted) {
  const std::string rule(71, '-');
  print("\n{}\n", rule);
  for (const auto& [title, file] :
       {std::pair{"File for submitting this DAG to HTCondor", options.file(dagman::kSubmitSuffix)},
        {"Log of DAGMan debugging messages", options.out_file()},
        {"Log of HTCondor library output", options.file(".lib.out")},
        {"Log of HTCondor library error messages", options.file(".lib.err")},
        {"Log of the life of condor_dagman itself", options.file(dagman::kOwnLogSuffix)}}) {
    print("{:<51}: {}\n", title, file);
  }
  print("\n");
  if (!submitted) {
    print("-no_submit given, not submitting DAG to HTCondor. You can do this with:\n\"condor_submit {}\"\n",
          options.file(dagman::kSubmitSuffix));
  }
  print("{}\n", rule);
}

Result<int> run_submit_dag(const Arguments& arguments) {
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(const dagman::Launch launch, dag_launch(arguments));
  const dagman::Options& options = launch.options;
  TRY(refuse_if_dag_is_queued(options, config, arguments));
  TRY_ASSIGN(const dagman::FreshRun run, dagman::load_fresh_run(options));
  TRY_ASSIGN(const dagman::Settings settings, dagman::settings_for(options, run.dag, config));
  for (const Diagnostic& warning : run.dag.warnings) warn(warning);
  for (const Diagnostic& warning : settings.warnings) warn(warning);

  job::Submission submission = new_submission();
  submission.file = options.file(dagman::kSubmitSuffix);
  TRY_ASSIGN(submission.text, dagman::prepare(launch, run));
  if (!run.resumed_from.empty()) print("Running rescue DAG {}\n", run.resumed_from);
  if (arguments.has("no_submit")) {
    print_dag_files(options, false);
    return 0;
  }
  QueueSink sink(config, arguments);
  Status queued = [&]() -> Status {
    TRY(job::submit(submission, config, sink));
    return sink.commit();
  }();
  if (!queued) {
    // Or they would say that it has been submitted.
    if (read_file(options.file(dagman::kOwnLogSuffix), 0)) (void)remove_tree(options.file(dagman::kOwnLogSuffix));
    if (queued.error().file != submission.file) (void)remove_tree(submission.file);
    return queued.error();
  }
  for (const Diagnostic& warning : sink.warnings) warn(warning);
  print("Submitting job(s).\n1 job(s) submitted to cluster {}.\n", sink.clusters.at(0).id);
  print_dag_files(options, true);
  return 0;
}

Result<int> run_dagman(const Arguments& arguments) {
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(const dagman::Options options, dag_options(arguments, arguments.values("dag")));
  return dagman::manage_dag(options, config);
}

constexpr Option kDagOptions[] = {
    {"maxj|obs", "COUNT", "Have at most this many nodes in the queue at once. 0 is no limit."},
    {"maxi|dle", "COUNT", "Submit no more nodes while this many jobs are idle or held."},
    {"maxpr|e", "COUNT", "Run at most this many PRE scripts at once."},
    {"maxpo|st", "COUNT", "Run at most this many POST scripts at once."},
    {"f|orce", "", "Start over, and add .old to the names of the rescue files."},
    {"dores|cuefrom", "NUMBER", "Go on from this rescue file, in place of the newest."},
    {"au|torescue", "0|1", "With 0, pay no heed to rescue files."},
    {"allow_m|issing", "", "Only warn of a missing description or script, as a job may write it in time."},
    {"pr|iority", "NUMBER", "Add this to the priority of every node's jobs."},
    {"alw|aysrunpost", "", "Run a node's POST script even if its PRE script fails."},
    {"donta|lwaysrunpost", "", "Do not."},
    {"us|edagdir", "", "Take each DAG's paths from the folder of its file."},
    {"con|fig", "FILE", "Read DAGMAN_ knobs from this file."},
    {"ou|tfile_dir", "FOLDER", "Put FILE.dagman.out there."},
    {"sup|press_notification", "", "Send no mail about the nodes' jobs."},
    {"dont_s|uppress_notification allowv|ersionmismatch dorec|overy do_r|ecurse no_r|ecurse verb|ose", "", ""},
    {"de|bug maxh|old subm|itmethod", "NUMBER", ""},
};

constexpr Option kSubmitDagOptions[] = {
    {"no_s|ubmit", "", "Check the DAG and write FILE.condor.sub, but queue nothing."},
    {"up|date_submit", "", "Go on although an earlier run's files are there."},
    {"b|atch-name", "NAME", "Show the jobs under this name in condor_q."},
    {"a|ppend", "STATEMENT", "Add this to the description of condor_dagman's job."},
    {"insert_s|ub_file", "FILE", "Add the statements of this file likewise."},
    {"im|port_env", "", "Give the scripts, and nodes with getenv, all of this environment."},
    {"inc|lude_env", "NAMES", "Give them these variables, as well as PATH, HOME and a few others."},
    {"insert_e|nv", "SETTINGS", "Set variables for them, as in A=1;B=2."},
    {"not|ification", "WHEN", "When to send mail about the DAG as a whole."},
    {"dagman", "PROGRAM", "Run this in place of condor_dagman."},
    {"load_save", "FILE", ""},
    {"remote", "HOST", ""},
    {"dumprescue", "", ""},
};

constexpr Option kDagmanOptions[] = {
    {"dag", "FILE", "The DAG's file. There may be several."},
};

template <std::size_t N>
constexpr auto with_dag_options(const Option (&own)[N]) {
  std::array<Option, N + std::size(kDagOptions)> all{};
  std::ranges::copy(kDagOptions, std::ranges::copy(own, all.begin()).out);
  return all;
}

constexpr auto kAllSubmitDagOptions = with_dag_options(kSubmitDagOptions);
constexpr auto kAllDagmanOptions = with_dag_options(kDagmanOptions);

}  // namespace

extern const Tool kSubmitDagTool{
    .name = "condor_submit_dag",
    .summary = "queue a workflow of jobs that wait for one another",
    .operands = "FILE...",
    .description =
        "Checks the DAG in FILE, and queues a condor_dagman job that submits each node once its parents have "
        "succeeded. If the DAG fails or is removed, the same command later runs what is left.\n\n"
        "Two jobs, one after the other:\n\n"
        "  JOB simulate simulate.sub\n"
        "  JOB plot plot.sub\n"
        "  PARENT simulate CHILD plot",
    .options = kAllSubmitDagOptions,
    .run = run_submit_dag,
};

extern const Tool kDagmanTool{
    .name = "condor_dagman",
    .summary = "run a workflow, as the job that condor_submit_dag queues",
    .description =
        "Submits a DAG's nodes, runs their scripts, and tells of it in FILE.dagman.out. It exits with 0 if the DAG "
        "succeeded. If it is killed or held, it goes on where it was when it next starts.",
    .options = kAllDagmanOptions,
    .run = run_dagman,
};

}  // namespace gleaner::tools
