// condor_wait: follows an event log until its jobs have ended. It needs no daemon.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "job/log_follower.h"
#include "tools/pool_access.h"

namespace gleaner::tools {
namespace {

using job::EventCode;

constexpr std::int32_t kAnyNumber = -1;
constexpr std::int64_t kLongestWaitSeconds = std::int64_t{100} * 365 * 86400;

// CLUSTER, CLUSTER.PROC or, as the log has it, CLUSTER.PROC.0.
Result<job::JobId> parse_wanted(std::string_view text) {
  const bool has_subproc = std::count(text.begin(), text.end(), '.') == 2;
  if (const auto id = parse_job_id(has_subproc ? text.substr(0, text.rfind('.')) : text)) return *id;
  return Diagnostic{fmt::format("\"{}\" is not a job's id", printable(text)), "write 12 for a cluster, 12.3 for a job"};
}

// Which of the wanted jobs have not ended.
class Tally {
 public:
  explicit Tally(job::JobId wanted) : wanted_(wanted) {}

  bool concerns(job::JobId id) const {
    return wanted_.cluster == kAnyNumber ||
           (id.cluster == wanted_.cluster &&
            (wanted_.proc == kAnyNumber || id.proc == kAnyNumber || id.proc == wanted_.proc));
  }

  // A cluster whose jobs appear bit by bit counts as one more job, until it is removed.
  void count(const job::Event& event) {
    const bool ends_job = event.code == EventCode::terminated || event.code == EventCode::aborted;
    if (event.code == EventCode::submit || event.code == EventCode::cluster_submit) unfinished_.insert(event.id);
    if (ends_job || event.code == EventCode::cluster_remove) unfinished_.erase(event.id);
    if (ends_job) ++ended_;
    if (ends_job && wanted_.proc != kAnyNumber) unfinished_.erase({wanted_.cluster, kAnyNumber});
  }

  std::int64_t ended() const { return ended_; }
  bool any_unfinished() const { return !unfinished_.empty(); }

 private:
  job::JobId wanted_;
  std::set<job::JobId> unfinished_;
  std::int64_t ended_ = 0;
};

void print_status(const job::Event& event) {
  const std::string id = event.id.text() + ".0";
  if (event.code == EventCode::submit) print("{} submitted\n", id);
  if (event.code == EventCode::terminated) print("{} completed\n", id);
  if (event.code == EventCode::aborted) print("{} aborted\n", id);
  if (event.code == EventCode::execute) {
    const std::string_view title = std::string_view(event.text).substr(0, event.text.find('\n'));
    print("{} executing on host {}\n", id, printable(title.substr(title.rfind(' ') + 1)));
  }
}

Result<int> follow(job::LogFollower& log, job::JobId wanted, const Arguments& arguments) {
  TRY_ASSIGN(const auto enough, arguments.number("num", 1));
  TRY_ASSIGN(const auto seconds, arguments.number("wait"));
  const Time deadline =
      BootClock::now() + std::chrono::seconds(std::min(seconds.value_or(INT64_MAX), kLongestWaitSeconds));
  const bool echo = arguments.has("echo");
  const bool status = arguments.has("status");
  Tally tally(wanted);
  while (true) {
    TRY_ASSIGN(const auto event, log.next());
    if (event) {
      if (!tally.concerns(event->id)) continue;
      if (echo) write_out(event->text);
      if (status) print_status(*event);
      tally.count(*event);
      if (!enough || tally.ended() < *enough) continue;
      print("Specified number of jobs ({}) done.\n", *enough);
      return 0;
    }
    if (!tally.any_unfinished() && tally.ended() == 0) {
      print_error("This log does not mention {}!\n", wanted.cluster == kAnyNumber ? "any jobs" : "that job");
      if (log.skipped_lines() > 0) print_error("It has lines that are not events. Is it the file of `log =`?\n");
      return 1;
    }
    if (!tally.any_unfinished() && !enough) {
      print("All jobs done.\n");
      return 0;
    }
    if (BootClock::now() >= deadline) {
      print("Time expired.\n");
      return 1;
    }
    flush_out();
    log.wait(deadline - BootClock::now());
  }
}

Result<int> run_wait(const Arguments& arguments) {
  const std::vector<std::string> operands = arguments.operands();
  if (operands.empty() || operands.size() > 2) {
    return Diagnostic{"one event log is needed, and at most one job", "write condor_wait job.log [12.3]"};
  }
  job::JobId wanted{kAnyNumber, kAnyNumber};
  if (operands.size() == 2) {
    TRY_ASSIGN(wanted, parse_wanted(operands[1]));
  }
  Result<job::LogFollower> log = job::LogFollower::open(operands[0]);
  if (!log) return Diagnostic{log.error().cause, "name the file that the submit description gives as `log`"};
  return follow(*log, wanted, arguments);
}

constexpr Option kWaitOptions[] = {
    {"w|ait", "SECONDS", "Give up after this long, with status 1."},
    {"n|um", "COUNT", "Wait only until this many jobs have ended."},
    {"s|tatus", "", "Print a line when a job is submitted, starts or ends."},
    {"e|cho", "", "Print each event."},
    {"a|llevents d|ebug", "", ""},
};

}  // namespace

extern const Tool kWaitTool{
    .name = "condor_wait",
    .summary = "wait for jobs to end",
    .operands = "LOG [JOB]",
    .description =
        "Follows the event log LOG until all of its jobs, or the cluster or job JOB, have completed or been "
        "removed. A held job has not ended.",
    .options = kWaitOptions,
    .run = run_wait,
};

}  // namespace gleaner::tools
