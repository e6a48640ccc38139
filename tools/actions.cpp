// The tools that change jobs: condor_rm, condor_hold and their kin, condor_qedit and condor_prio.
#include <limits>

#include "base/text.h"
#include "classad/codec.h"
#include "classad/parse.h"
#include "job/attributes.h"
#include "tools/pool_access.h"

namespace gleaner::tools {
namespace {

// An action, in the words of HTCondor's messages.
struct Verb {
  pb::Act::Action action;
  std::string_view infinitive;
  std::string_view done;
  std::string_view already;
  std::string_view wrong_state;
};

constexpr Verb kHold{pb::Act::HOLD, "hold", "held", "already held", "has ended and cannot be held"};
constexpr Verb kRelease{pb::Act::RELEASE, "release", "released", "already released", "not held to be released"};
constexpr Verb kRemove{pb::Act::REMOVE, "remove", "marked for removal", "already marked for removal",
                       "has ended and cannot be removed"};
constexpr Verb kForceRemove{pb::Act::FORCE_REMOVE, "remove", "removed locally (remote state unknown)",
                            "already marked for forced removal", "not in `X' state to be forcibly removed"};
constexpr Verb kVacate{pb::Act::VACATE, "vacate", "vacated", "already being vacated", "not running to be vacated"};
constexpr Verb kVacateFast{pb::Act::VACATE_FAST, "fast-vacate", "fast-vacated", "already being vacated",
                           "not running to be fast-vacated"};
constexpr Verb kSuspend{pb::Act::SUSPEND, "suspend", "suspended", "already suspended", "not running to be suspended"};
constexpr Verb kContinue{pb::Act::CONTINUE, "continue", "continued", "already running",
                         "not suspended to be continued"};
constexpr Verb kCheckpoint{pb::Act::CHECKPOINT, "checkpoint", "asked to checkpoint", "already checkpointing",
                           "not running in the standard universe to be checkpointed"};

// One job, cluster or user, or all jobs; in each case only those that meet the constraint.
struct Target {
  pb::Selection selection;
  std::string job;    // "1.2", for one job.
  std::string group;  // " in cluster 1", to follow "all jobs".
};

Result<std::vector<Target>> targets_of(const Arguments& arguments, const std::vector<std::string>& operands) {
  TRY_ASSIGN(const std::string constraint, constraint_of(arguments));
  if (arguments.has("all") && !operands.empty()) {
    return Diagnostic{"-all can't go with \"" + printable(operands.front()) + "\"", "give one or the other"};
  }
  if (operands.empty() && constraint.empty() && !arguments.has("all")) {
    return Diagnostic{"you did not specify any jobs",
                      "name a job (12.3), a cluster (12) or a user, or give -constraint or -all"};
  }
  std::vector<Target> targets(std::max<std::size_t>(operands.size(), 1));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Target& target = targets[i];
    TRY(select_operand(operands[i], target.selection));
    const auto id = parse_job_id(operands[i]);
    if (id && id->proc >= 0) target.job = id->text();
    target.group = id ? fmt::format(" in cluster {}", id->cluster) : " of user \"" + printable(operands[i]) + "\"";
  }
  for (Target& target : targets) {
    target.selection.set_constraint(constraint);
    if (!constraint.empty()) target.group += " matching constraint (" + constraint + ")";
  }
  return targets;
}

// Empty if all went well. Other users' jobs are passed over unless they were named.
std::string complaint(const Verb& verb, const Target& target, const pb::Acted& acted) {
  const bool named = !target.selection.ids().empty() || !target.selection.owners().empty();
  if (acted.done() > 0 && !(named && acted.denied() > 0)) return {};
  if (target.job.empty()) {
    return fmt::format(
        "Couldn't find/{} all jobs{}{}", verb.infinitive, target.group,
        acted.denied() > 0 ? "\nPermission denied: only a job's owner or an administrator may do that" : "");
  }
  if (acted.denied() > 0) return fmt::format("Permission denied to {} job {}", verb.infinitive, target.job);
  return fmt::format("Job {} {}", target.job,
                     acted.already() > 0       ? verb.already
                     : acted.wrong_state() > 0 ? verb.wrong_state
                                               : "not found");
}

Result<int> act_on_each(const Arguments& arguments, const Verb& verb, pb::Act act, const std::vector<Target>& targets) {
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(wire::ScheddClient schedd, connect_schedd(config, arguments));
  act.set_action(verb.action);
  int status = 0;
  for (const Target& target : targets) {
    *act.mutable_selection() = target.selection;
    TRY_ASSIGN(const pb::Acted acted, schedd.act(act));
    if (const std::string problem = complaint(verb, target, acted); !problem.empty()) {
      print_error("\n{}\n", problem);
      status = 1;
    } else if (!verb.done.empty()) {
      write_out(target.job.empty() ? fmt::format("All jobs{} have been {}\n", target.group, verb.done)
                                   : fmt::format("Job {} {}\n", target.job, verb.done));
    }
  }
  return status;
}

Result<std::int32_t> small_number(std::string_view text, std::string_view what) {
  const auto number = parse_int(text.starts_with('+') ? text.substr(1) : text);
  using Limits = std::numeric_limits<std::int32_t>;
  if (number && *number >= Limits::min() && *number <= Limits::max()) return static_cast<std::int32_t>(*number);
  return Diagnostic{fmt::format("{} must be a whole number of 32 bits, not \"{}\"", what, printable(text))};
}

template <const Verb& Usual>
Result<int> run_action(const Arguments& arguments) {
  TRY_ASSIGN(const std::vector<Target> targets, targets_of(arguments, arguments.operands()));
  pb::Act act;
  act.set_reason(arguments.value("reason").value_or(""));
  TRY_ASSIGN(const std::int32_t subcode, small_number(arguments.value("subcode").value_or("0"), "-subcode"));
  act.set_number(subcode);
  return act_on_each(arguments,
                     arguments.has("forcex") ? kForceRemove
                     : arguments.has("fast") ? kVacateFast
                                             : Usual,
                     act, targets);
}

Result<int> run_prio(const Arguments& arguments) {
  std::vector<std::string> operands = arguments.operands();
  const auto absolute = arguments.value("p");
  const bool relative = !operands.empty() && operands.front().find_first_of("+-") == 0;
  if (absolute.has_value() == relative) {
    return Diagnostic{"give one new priority, or one change", "write condor_prio -p 10 12.0, or condor_prio +5 12.0"};
  }
  TRY_ASSIGN(const std::int32_t number, small_number(absolute ? *absolute : operands.front(), "a priority"));
  pb::Act act;
  if (relative) {
    operands.erase(operands.begin());
    act.set_number(number);
  } else {
    classad::ClassAd priority;
    priority.set(job::attr::kJobPrio, number);
    act.set_attributes(classad::encode(priority));
  }
  TRY_ASSIGN(const std::vector<Target> targets, targets_of(arguments, operands));
  const Verb verb{relative ? pb::Act::ADD_PRIORITY : pb::Act::EDIT, "reprioritize", "", "has that priority",
                  "has ended"};
  return act_on_each(arguments, verb, act, targets);
}

Result<std::vector<classad::Attribute>> parse_edits(std::span<const std::string> words) {
  const std::string usage = "write condor_qedit 12.0 RequestMemory 4096, and a string as '\"text\"'";
  if (words.empty()) return Diagnostic{"no attribute is given", usage};
  std::vector<classad::Attribute> edits;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t equals = words[i].find('=');
    std::string_view name = trim(std::string_view(words[i]).substr(0, equals));
    if (istarts_with(name, "MY.")) name.remove_prefix(3);
    if (!classad::is_valid_name(name)) return Diagnostic{"\"" + printable(name) + "\" can't name an attribute", usage};
    if (equals == std::string::npos && ++i == words.size())
      return Diagnostic{fmt::format("{} has no value", name), usage};
    const std::string value = words[i].substr(equals == std::string::npos ? 0 : equals + 1);
    TRY_ASSIGN(classad::Expr expr, parse_user_expr(value, fmt::format("the value of {}", name)));
    edits.push_back({name, std::move(expr)});
  }
  return edits;
}

Result<int> run_qedit(const Arguments& arguments) {
  pb::Act act;
  act.set_action(pb::Act::EDIT);
  pb::Selection& selection = *act.mutable_selection();
  TRY_ASSIGN(*selection.mutable_constraint(), constraint_of(arguments));
  for (const std::string& owner : arguments.values("owner")) TRY(select_operand(owner, selection));
  const std::vector<std::string> operands = arguments.operands();
  std::span<const std::string> words = operands;
  // Without any other choice of jobs, the first word is one, even if it could name an attribute.
  for (bool chosen = arguments.has("constraint") || arguments.has("owner");
       !words.empty() && (!chosen || parse_job_id(words.front())); words = words.subspan(1), chosen = true) {
    TRY(select_operand(words.front(), selection));
  }
  TRY_ASSIGN(const std::vector<classad::Attribute> edits, parse_edits(words));
  act.set_attributes(classad::encode(classad::ClassAd(edits)));

  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(wire::ScheddClient schedd, connect_schedd(config, arguments));
  TRY_ASSIGN(const pb::Acted acted, schedd.act(act));
  if (acted.done() == 0) {
    return Diagnostic{std::string(acted.denied() > 0        ? "only a job's owner or an administrator may edit it"
                                  : acted.wrong_state() > 0 ? "the jobs have ended"
                                                            : "no job in the queue matches") +
                      "; no attributes were set"};
  }
  for (const classad::Attribute& edit : edits) {
    print("Set attribute \"{}\" for {} matching jobs.\n", edit.name.text(), acted.done());
  }
  return 0;
}

constexpr Option kAll{"a|ll", "", "Every job that you may change."};
constexpr Option kConstraint{"c|onstraint", "EXPR", "Only the jobs for which the expression is true."};
constexpr Option kReason{"r|eason", "TEXT", "The reason to record in the job's ad and event log."};

constexpr Option kPlainOptions[] = {kAll, kConstraint, kNameOption, kPoolOption};
constexpr Option kReleaseOptions[] = {kAll, kConstraint, kReason, kNameOption, kPoolOption};
constexpr Option kHoldOptions[] = {
    kAll, kConstraint, kReason, {"s|ubcode", "NUMBER", "The job's HoldReasonSubCode."}, kNameOption, kPoolOption,
};
constexpr Option kRemoveOptions[] = {
    kAll,        kConstraint,
    kReason,     {"f|orcex", "", "Drop removed jobs at once, without waiting for their machines."},
    kNameOption, kPoolOption,
};
constexpr Option kVacateOptions[] = {
    kAll, kConstraint, {"f|ast", "", "Kill the job at once, with no checkpoint or warning."}, kNameOption, kPoolOption,
};
constexpr Option kPrioOptions[] = {{"p", "PRIORITY", "Set the priority."}, kAll, kConstraint, kNameOption, kPoolOption};
constexpr Option kEditOptions[] = {kConstraint, {"o|wner", "USER", "This user's jobs."}, kNameOption, kPoolOption};

constexpr std::string_view kJobsUsage = "[JOB | CLUSTER | USER]...";

}  // namespace

extern const Tool kRemoveTool{
    "condor_rm",    "remove jobs from the queue", kJobsUsage, "A running job is stopped first.",
    kRemoveOptions, run_action<kRemove>,
};

extern const Tool kHoldTool{
    "condor_hold", "put jobs on hold",
    kJobsUsage,    "A held job leaves its machine, and stays in the queue until it is released or removed.",
    kHoldOptions,  run_action<kHold>,
};

extern const Tool kReleaseTool{"condor_release", "let held jobs run again", kJobsUsage, "",
                               kReleaseOptions,  run_action<kRelease>};

extern const Tool kVacateTool{
    "condor_vacate_job", "make running jobs leave their machines",
    kJobsUsage,          "A standard job is checkpointed and continues from there. Any other starts over.",
    kVacateOptions,      run_action<kVacate>,
};

extern const Tool kSuspendTool{
    "condor_suspend", "freeze running jobs", kJobsUsage, "A suspended job keeps its slot.",
    kPlainOptions,    run_action<kSuspend>,
};

extern const Tool kContinueTool{"condor_continue", "thaw suspended jobs", kJobsUsage, "",
                                kPlainOptions,     run_action<kContinue>};

extern const Tool kCheckpointTool{
    "condor_checkpoint", "checkpoint standard jobs, and let them run on",
    kJobsUsage,          "The event log reports each checkpoint once it is stored.",
    kPlainOptions,       run_action<kCheckpoint>,
};

extern const Tool kPrioTool{
    "condor_prio",
    "change the order of your own jobs",
    "[+CHANGE | -CHANGE] [JOB | CLUSTER | USER]...",
    "Of one user's jobs, those with a higher priority start first. The default is 0.\n\n"
    "  condor_prio -p 10 12.0\n  condor_prio +5 12",
    kPrioOptions,
    run_prio,
};

extern const Tool kEditTool{
    "condor_qedit",
    "change attributes of queued jobs",
    "[JOB | CLUSTER | USER] NAME VALUE [NAME VALUE]...",
    "A value is a ClassAd expression, so a string needs its double quotes. NAME=VALUE works too.\n\n"
    "  condor_qedit 12 RequestMemory 4096\n  condor_qedit -constraint 'JobStatus == 5' Label '\"retry\"'",
    kEditOptions,
    run_qedit,
};

}  // namespace gleaner::tools
