// tracejob: a job's life, from its ad and the records of its runs, in the words of Torque's server log.
#include <algorithm>

#include "base/text.h"
#include "job/attributes.h"
#include "tools/columns.h"
#include "tools/listing.h"
#include "tools/torque/commands.h"
#include "tools/torque/jobs.h"
#include "tools/torque/status.h"

namespace gleaner::tools::torque {
namespace {

using Trace = std::vector<std::pair<UnixTime, std::string>>;

void trace_run(const pb::RunRecord& run, std::string_view server, Trace& trace) {
  std::vector<std::string> hosts;
  for (const auto& share : run.shares()) hosts.push_back(share.machine() + "/" + cores_text(0, share.cpus()));
  trace.emplace_back(run.started(), fmt::format("Job Run at request of root@{}", server));
  trace.emplace_back(run.started(), "exec_host=" + join(hosts, "+"));
  for (const UnixTime at : run.checkpoints()) trace.emplace_back(at, "Job checkpointed");
  for (const auto& pause : run.suspensions()) {
    trace.emplace_back(pause.at(), fmt::format("Job suspended for {} seconds", pause.seconds()));
  }
  if (run.ending() == pb::RunRecord::RUNNING || run.ending() == pb::RunRecord::EXITED) return;
  trace.emplace_back(run.ended(), fmt::format("Run ended, {}{}{}", lower(pb::RunRecord::Ending_Name(run.ending())),
                                              run.reason().empty() ? "" : ": ", run.reason()));
}

Result<Trace> trace_of(Server& server, const classad::ClassAd& job) {
  const Fields fields = status_of(job, server.name, server.config.text("TORQUE_DEFAULT_QUEUE"), Now::read().wall);
  const std::string queue = fields.get("queue");
  const UnixTime queued = number_of(job, job::attr::kQDate);
  const UnixTime changed = number_of(job, job::attr::kEnteredCurrentStatus);
  Trace trace{{queued, fmt::format("enqueuing into {}, state 1 hop 1", queue)},
              {queued, fmt::format("Job Queued at request of {0}, owner = {0}, job name = {1}, queue = {2}",
                                   fields.get("Job_Owner"), fields.get("Job_Name"), queue)}};
  TRY_ASSIGN(const pb::RunRecords records, server.schedd.runs(id_of(job)));
  for (const pb::RunRecord& run : records.runs()) trace_run(run, server.name, trace);
  std::ranges::stable_sort(trace, {}, &Trace::value_type::first);
  const UnixTime last = std::max(changed, trace.back().first);
  const bool ended = fields.get("job_state") == "C";
  if (const std::string comment = fields.get("comment"); !comment.empty()) {
    trace.emplace_back(last, (ended ? "Job deleted: " : "Job held: ") + comment);
  }
  if (!ended) return trace;
  std::string outcome = "Exit_status=" + fields.get("exit_status");
  for (const auto& [name, value] : fields.all()) {
    if (name.starts_with("resources_used.")) outcome += fmt::format(" {}={}", name, value);
  }
  trace.emplace_back(last, outcome);
  trace.emplace_back(last, fmt::format("dequeuing from {}, state COMPLETE", queue));
  return trace;
}

Result<int> run_tracejob(const Arguments& arguments) {
  if (arguments.operands().empty()) return Diagnostic{"no job is named", "give ids as qsub printed them"};
  TRY_ASSIGN(const std::optional<std::int64_t> days, arguments.number("n", 1));
  const UnixTime since = days ? Now::read().wall - std::min<std::int64_t>(*days, INT32_MAX) * 86400 : 0;
  TRY_ASSIGN(Server server, Server::connect());
  int status = 0;
  for (const std::string& operand : arguments.operands()) {
    TRY_ASSIGN(const JobName name, server.name_of(operand));
    TRY_ASSIGN(const auto jobs, server.jobs(name.selection(), since));
    if (jobs.empty()) {
      report({fmt::format("Couldn't find Job Id {} in the queue or the history", printable(operand))});
      status = 1;
    }
    for (const classad::ClassAd& job : jobs) {
      TRY_ASSIGN(const Trace trace, trace_of(server, job));
      print("\nJob: {}\n\n", torque_id(job, server.name));
      for (const auto& [when, text] : trace) print("{}  S    {}\n", local_time(when, "%m/%d/%Y %T"), printable(text));
    }
  }
  return status;
}

constexpr Option kTracejobOptions[] = {
    {"n", "DAYS", "Look only so far back. The default is the whole history."},
    {"q", "", "Say nothing of missing logs. None are read."},
    {"a", "", "Leave out the accounting log's lines. There are none."},
    {"l", "", "The same for the scheduler's."},
    {"m", "", "The same for the machines'."},
};

}  // namespace

const Tool kTracejob{
    .name = "tracejob",
    .summary = "tell a job's life",
    .operands = "JOB...",
    .description = "Shows when it was queued, where it ran, why a run ended, and its exit status and use.",
    .options = kTracejobOptions,
    .run = run_tracejob,
    .stands_alone = true,
};

}  // namespace gleaner::tools::torque
