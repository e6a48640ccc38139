#include "dagman/program.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "config/lines.h"
#include "dagman/launch.h"
#include "dagman/manager.h"
#include "dagman/words.h"
#include "wire/convert.h"

namespace gleaner::dagman {
namespace {

Result<classad::ClassAd> read_own_job() {
  const char* path = std::getenv("_CONDOR_JOB_AD");
  if (path == nullptr) return Diagnostic{"condor_dagman runs only as a job", "start it with condor_submit_dag"};
  TRY_ASSIGN(const std::string text, read_file(path));
  return wire::decode_ad(text);
}

// It waits for an earlier process of the same job, which is being killed.
Result<Fd> take_lock(const std::string& path, const JournalHeader& job) {
  const std::string mark = fmt::format("job {} of {}\n", job.cluster, job.queue_date);
  while (true) {
    TRY_ASSIGN(Fd file, open_file(path, O_RDWR | O_CREAT, 0666));
    // Any other failure means that this file system has no locks.
    if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      TRY_ASSIGN(const std::string holder, read_at(file.get(), mark.size() + 1, 0));
      if (holder != mark) return Diagnostic{"another job is running this DAG", "see condor_q -dag", path};
      ::flock(file.get(), LOCK_EX);
    }
    struct stat info{};
    if (::fstat(file.get(), &info) != 0) return system_error("examine " + path);
    if (info.st_nlink == 0) continue;  // Its holder has finished.
    TRY(write_all_at(file.get(), mark, 0));
    if (::ftruncate(file.get(), static_cast<off_t>(mark.size())) != 0) return system_error("write " + path);
    return file;
  }
}

Status load_afresh(Run& run, Logbook& logbook) {
  TRY_ASSIGN(FreshRun fresh, load_fresh_run(run.options));
  run.dag = std::move(fresh.dag);
  run.saved.header.next_rescue = fresh.next_rescue;
  for (const Diagnostic& warning : run.dag.warnings) logbook.warn(warning);
  if (!fresh.resumed_from.empty()) logbook.write("Running what is left according to " + fresh.resumed_from);
  TRY(open_file(run.options.file(kNodesLogSuffix), O_WRONLY | O_CREAT | O_TRUNC, 0666));
  return {};
}

Status load_again(Run& run, Logbook& logbook) {
  logbook.write("Running in RECOVERY mode...");
  TRY_ASSIGN(run.dag, parse_dag(run.options.sources, config::read_text_file));
  TRY_ASSIGN(std::optional<SavedRun> saved, read_journal(run.options.file(kJournalSuffix), run.dag));
  if (!saved) return Diagnostic{"the journal has gone", "put it back"};
  // To go on would forget its jobs and its result, and submit it again if it was only renamed.
  if (!saved->lost_node.empty()) {
    return Diagnostic{fmt::format("{} no longer has the node {}, which has been submitted or is done",
                                  run.options.file(""), in_quotes(saved->lost_node)),
                      "put that node back"};
  }
  run.saved = std::move(*saved);
  return {};
}

// Sub-DAGs that took every place on the submit host would wait for ever for those of their nodes that need one too.
Status throttle_subdags(Dag& dag, const config::Config& config) {
  TRY_ASSIGN(const std::int64_t places, config.integer("MAX_LOCAL_JOBS_RUNNING"));
  const auto category = static_cast<std::uint32_t>(dag.category_limits.size());
  dag.category_limits.push_back(std::max<std::int64_t>(places / 2, 1));
  for (Node& node : dag.nodes) {
    if (node.is_subdag && dag.category_limits[node.category] == 0) node.category = category;
  }
  return {};
}

Status load_settings(Run& run, Logbook& logbook) {
  TRY_ASSIGN(run.settings, settings_for(run.options, run.dag, run.config));
  for (const Diagnostic& warning : run.settings.warnings) logbook.warn(warning);
  for (const auto& [name, limit] : kLimitAttributes) {
    if (const auto edited = run.own_job.get_int(name)) run.settings.limits.*limit = std::max<std::int64_t>(*edited, 0);
  }
  return throttle_subdags(run.dag, run.config);
}

// A failure is one from which this job can go on later.
Result<int> run_locked(Run& run, Logbook& logbook) {
  TRY_ASSIGN(const std::optional<SavedRun> last, read_journal(run.options.file(kJournalSuffix), Dag()));
  if (last && last->header.same_job(run.saved.header)) {
    if (last->summary.exit_status) return *last->summary.exit_status;
    TRY(load_again(run, logbook));
    TRY(load_settings(run, logbook));
  } else {
    Status loaded = load_afresh(run, logbook);
    if (loaded) loaded = load_settings(run, logbook);
    if (!loaded) {
      logbook.error(loaded.error());
      return 1;
    }
  }
  return Manager(run, logbook).run();
}

[[noreturn]] void hold_own_job(const Run& run, const Diagnostic& problem, Logbook& logbook) {
  logbook.error(problem);
  QueueLink schedd(run.config, static_cast<std::int32_t>(run.saved.header.cluster));
  const Status held = schedd.hold(fmt::format("condor_dagman can't go on: {}. Then release it", one_line(problem)));
  if (!held) logbook.error(held.error());
  logbook.flush();
  // An exit status would be taken for the DAG's result.
  ::raise(SIGKILL);
  std::abort();
}

}  // namespace

Result<int> manage_dag(const Options& options, const config::Config& config) {
  sigset_t awaited;
  ::sigemptyset(&awaited);
  for (const int number : {SIGUSR1, SIGCHLD}) ::sigaddset(&awaited, number);
  ::sigprocmask(SIG_BLOCK, &awaited, nullptr);

  Run run{options, config};
  TRY_ASSIGN(run.own_job, read_own_job());
  TRY_ASSIGN(run.folder, current_dir());
  run.saved.header = JournalHeader::of(run.own_job);
  Logbook logbook(options.out_file());
  const std::string title =
      fmt::format("condor_scheduniv_exec.{}.0 (condor_DAGMAN) pid {}", run.saved.header.cluster, ::getpid());
  logbook.write(fmt::format("**** {} STARTING UP", title));

  const std::string lock_path = join_path(run.folder, options.file(kLockSuffix));
  const Result<Fd> lock = take_lock(lock_path, run.saved.header);
  const Result<int> status = lock ? run_locked(run, logbook) : lock.error();
  if (!status) hold_own_job(run, status.error(), logbook);
  ::unlink(lock_path.c_str());
  logbook.write(fmt::format("**** {} EXITING WITH STATUS {}", title, *status));
  return *status;
}

}  // namespace gleaner::dagman
