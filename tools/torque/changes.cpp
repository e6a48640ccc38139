// qdel, qhold and qrls.
#include <algorithm>

#include "base/text.h"
#include "tools/submit_sink.h"
#include "tools/torque/commands.h"
#include "tools/torque/jobs.h"
#include "tools/torque/values.h"

namespace gleaner::tools::torque {
namespace {

// Holding a running job would lose its work, unless it can be checkpointed.
constexpr std::string_view kHoldable = "JobStatus == 1 || JobStatus == 5 || JobUniverse == 1";

int refuse_with(const Diagnostic& problem, int status) {
  report(problem);
  return status;
}

class Change {
 public:
  Change(Server& server, const Arguments& arguments, pb::Act::Action action, std::string_view tool)
      : server_(server), arguments_(arguments) {
    act_.set_action(action);
    act_.set_reason(arguments.value("m").value_or(fmt::format("via {}", tool)));
  }

  // Gives the exit status.
  Result<int> apply(const std::string& operand) {
    if (act_.action() == pb::Act::REMOVE && iequals(operand, "all")) {
      pb::Selection own;
      own.add_owners(new_submission().owner);
      TRY(act_on(own));
      return 0;
    }
    TRY_ASSIGN(JobName name, server_.name_of(operand));
    if (const auto range = arguments_.value("t")) {
      TRY_ASSIGN(name.indices, parse_indices(*range));
    }
    const bool holds = act_.action() == pb::Act::HOLD;
    TRY_ASSIGN(const pb::Acted acted, act_on(name.selection(holds ? kHoldable : "")));
    const std::string id = printable(operand);
    if (acted.denied() > 0) return refuse_with({"Unauthorized Request " + id, "it is another user's"}, kNotAllowed);
    if (holds) {
      TRY_ASSIGN(const auto running, server_.jobs(name.selection("JobStatus == 2 || JobStatus == 7"), std::nullopt, 1));
      if (!running.empty()) {
        warn({id + " has a job that is running, which goes on", "condor_hold stops it, and its work is then lost"});
        return 0;
      }
    }
    const bool was_not_held = act_.action() == pb::Act::RELEASE && acted.wrong_state() > 0;
    if (acted.done() + acted.already() > 0 || was_not_held) return 0;
    TRY_ASSIGN(const UnixTime since, server_.oldest_shown());
    TRY_ASSIGN(const auto ended, server_.jobs(name.selection(), since, 1));
    if (ended.empty()) return refuse_with(unknown_job(operand), kUnknownJob);
    return refuse_with({fmt::format("Request invalid for state of job: {} has ended", id)}, kWrongState);
  }

 private:
  Result<pb::Acted> act_on(const pb::Selection& selection) {
    *act_.mutable_selection() = selection;
    TRY_ASSIGN(pb::Acted acted, server_.schedd.act(act_));
    if (arguments_.has("p")) {
      pb::Act purge = act_;
      purge.set_action(pb::Act::FORCE_REMOVE);
      TRY(server_.schedd.act(purge));
    }
    return acted;
  }

  Server& server_;
  const Arguments& arguments_;
  pb::Act act_;
};

Result<int> change_jobs(const Arguments& arguments, pb::Act::Action action, std::string_view tool) {
  if (arguments.operands().empty()) return refuse_with({"no job is named", "give ids as qsub printed them"}, kBadUsage);
  if (const std::string kind = arguments.value("h").value_or("u"); kind != "u") {
    return refuse_with({fmt::format("-h {} has no meaning here", printable(kind)), "the only kind of hold is u"},
                       kBadUsage);
  }
  TRY_ASSIGN(Server server, Server::connect());
  Change change(server, arguments, action, tool);
  int worst = 0;
  for (const std::string& operand : arguments.operands()) {
    const Result<int> status = change.apply(operand);
    worst = std::max(worst, status ? *status : refuse_with(status.error(), 1));
  }
  return worst;
}

constexpr Option kIndicesOption{"t", "INDICES", "Only these jobs of an array, as in 1-10,15."};
constexpr Option kQdelOptions[] = {
    kIndicesOption,
    {"m", "TEXT", "The reason."},
    {"p", "", "Take it out of the queue without waiting to hear from its machine."},
    {"W", "remove it: the machine's policy says how long a job has to stop", ""},
};
constexpr Option kHoldOptions[] = {kIndicesOption, {"h", "u", "The kind of hold. There is only the user's."}};

}  // namespace

const Tool kQdel{
    .name = "qdel",
    .summary = "remove jobs",
    .operands = "JOB... | all",
    .description = "A job is 12, 12[] for a whole array, or 12[3] for one of its jobs. `all` is all of your own.",
    .options = kQdelOptions,
    .run = [](const Arguments& arguments) { return change_jobs(arguments, pb::Act::REMOVE, "qdel"); },
    .stands_alone = true,
};

const Tool kQhold{
    .name = "qhold",
    .summary = "keep jobs from starting",
    .operands = "JOB...",
    .description = "A job that is running goes on, unless it is of the standard universe and can be checkpointed.",
    .options = kHoldOptions,
    .run = [](const Arguments& arguments) { return change_jobs(arguments, pb::Act::HOLD, "qhold"); },
    .stands_alone = true,
};

const Tool kQrls{
    .name = "qrls",
    .summary = "release held jobs",
    .operands = "JOB...",
    .description = "A job that depends on others still waits for them.",
    .options = kHoldOptions,
    .run = [](const Arguments& arguments) { return change_jobs(arguments, pb::Act::RELEASE, "qrls"); },
    .stands_alone = true,
};

}  // namespace gleaner::tools::torque
