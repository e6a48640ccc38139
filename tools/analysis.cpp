#include "tools/analysis.h"

#include <map>
#include <set>

#include "base/text.h"
#include "classad/match.h"
#include "classad/print.h"
#include "job/attributes.h"
#include "job/avoidance.h"
#include "job/dependencies.h"
#include "job/parallel.h"
#include "tools/listing.h"
#include "tools/mismatch.h"
#include "tools/node_room.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;
using classad::Expr;
using job::JobStatus;
namespace attr = job::attr;

// From the furthest from running the job to the nearest.
enum class Verdict : std::uint8_t {
  rejected_by_job,
  refusing,
  owner_present,
  serving_others,
  serving_submitter,
  available
};

struct Survey {
  MachineCounts counts;
  std::optional<Diagnostic> refusal;  // Of the first slot that refuses.
  std::int64_t free_nodes = 0;        // How many of the job's there is room for now.
};

// The slot as it will be once its owner has been away for a further `seconds`.
ClassAd after_quiet(ClassAd slot, std::int64_t seconds) {
  for (const classad::Name& idle : {attr::kKeyboardIdle, attr::kConsoleIdle}) {
    if (slot.contains(idle)) slot.set(idle, number_of(slot, idle) + seconds);
  }
  return slot;
}

ClassAd long_deserted(const WholeSlot& slot) { return after_quiet(slot.ad, std::int64_t{365} * 86400); }

Verdict judge(const ClassAd& job, const std::vector<Expr>& clauses, const WholeSlot& slot, UnixTime now,
              bool runs_own) {
  if (!meets_all(clauses, job, slot.ad)) return Verdict::rejected_by_job;
  const std::string state = text_of(slot.ad, attr::kState);
  // An owner who stays at the keyboard causes no new ad.
  const UnixTime written = number_of(slot.ad, "MyCurrentTime");
  const std::int64_t age = written > 0 && state != "Owner" ? std::max<std::int64_t>(now - written, 0) : 0;
  const Expr start = start_of(slot.ad);
  if (!classad::holds(start, after_quiet(slot.ad, age), &job)) {
    return classad::holds(start, long_deserted(slot), &job) ? Verdict::owner_present : Verdict::refusing;
  }
  if (state == "Owner") return Verdict::owner_present;
  if ((state == "Unclaimed" || state.empty()) && meets_all(clauses, job, *slot.advertised)) return Verdict::available;
  return runs_own ? Verdict::serving_submitter : Verdict::serving_others;
}

// The cause follows "START ".
Diagnostic why_refused(const ClassAd& job, const WholeSlot& slot) {
  if (slot.ad.get_bool("Draining") == true) {
    return {fmt::format("is false on {} while it is drained ({})", printable(slot.machine),
                        printable(text_of(slot.ad, "DrainReason"))),
            "wait, or ask an administrator for `condor_drain -cancel`"};
  }
  for (const auto& [name, when] : {std::pair{"PausedByOwner", "while its owner has paused it"},
                                   {"OutsideOwnersHours", "outside the hours that its owner allows"}}) {
    if (slot.ad.get_bool(name) == true) return {fmt::format("is false on {} {}", printable(slot.machine), when)};
  }
  return explain_refusal(job, long_deserted(slot));
}

Survey survey(const ClassAd& job, const std::vector<Expr>& clauses, Slots slots, const std::vector<WholeSlot>& wholes,
              UnixTime now) {
  const std::string user = text_of(job, attr::kUser);
  std::set<std::string> running_own;
  for (const ClassAd& slot : slots) {
    if (!user.empty() && text_of(slot, attr::kRemoteUser) == user) running_own.insert(text_of(slot, attr::kMachine));
  }
  Survey found;
  std::map<std::string_view, Verdict> best;
  for (const WholeSlot& slot : wholes) {
    const Verdict verdict = judge(job, clauses, slot, now, running_own.contains(slot.machine));
    best[slot.machine] = std::max(best[slot.machine], verdict);
    if (verdict == Verdict::available) found.free_nodes += nodes_that_fit(job, *slot.advertised);
    if (verdict == Verdict::refusing && !found.refusal) found.refusal = why_refused(job, slot);
  }
  MachineCounts& counts = found.counts;
  int* const by_verdict[] = {&counts.rejected_by_job, &counts.refusing,          &counts.owner_present,
                             &counts.serving_others,  &counts.serving_submitter, &counts.available};
  for (const auto& [machine, verdict] : best) ++*by_verdict[static_cast<std::size_t>(verdict)];
  return found;
}

std::string all_that_suit(int count) {
  return count == 1 ? "the one machine that suits it" : fmt::format("all {} machines that suit it", count);
}

std::string jobs_text(std::uint64_t count) { return fmt::format("{} job{}", count, count == 1 ? "" : "s"); }

Diagnostic explain_full_pool(const ClassAd& job, const MachineCounts& counts, std::uint64_t jobs_ahead) {
  const int busy = counts.serving_others + counts.serving_submitter;
  const std::string whose = counts.serving_others == 0 ? "your own jobs"
                            : counts.serving_submitter == 0
                                ? "other users' jobs"
                                : fmt::format("jobs, {} of them with yours", counts.serving_submitter);
  Diagnostic why{fmt::format("{} {} busy with {}",
                             counts.owner_present > 0 ? machines(busy) + " that could run it" : all_that_suit(busy),
                             busy == 1 ? "is" : "are", whose)};
  if (counts.owner_present > 0) why.cause += fmt::format(", and owners are using {} more", counts.owner_present);
  if (jobs_ahead > 0) {
    why.cause += fmt::format(", with {} of yours ahead in line", jobs_text(jobs_ahead));
    why.remedy = fmt::format("`condor_prio +1 {}` moves it up among your jobs", id_of(job).text());
  }
  return why;
}

// The cause follows "because".
Diagnostic explain_wait(const ClassAd& job, const Survey& found, const Wait& wait) {
  const std::uint64_t jobs_ahead = wait.jobs_ahead;
  const MachineCounts& counts = found.counts;
  if (counts.available > 0) {
    const std::string room =
        fmt::format("{} {} room for it", machines(counts.available), counts.available == 1 ? "has" : "have");
    if (!wait.reasons.empty()) return {"the pool's policy holds it back, though " + room};
    if (const std::string reason = text_of(job, attr::kLastRejMatchReason); !reason.empty()) {
      return {fmt::format("its last match failed ({}), though {}", printable(trim(reason)), room)};
    }
    if (jobs_ahead > 0) return {fmt::format("it is in line behind {} of yours; {}", jobs_text(jobs_ahead), room)};
    return {"it has not been matched yet; " + room, "if that lasts, see that `condor_status -negotiator` lists one"};
  }
  if (counts.serving_others + counts.serving_submitter > 0) return explain_full_pool(job, counts, jobs_ahead);
  if (counts.owner_present > 0) {
    const int count = counts.owner_present;
    return {fmt::format("{} {} in use by {}",
                        counts.refusing > 0 ? machines(count) + " that would take it" : all_that_suit(count),
                        count == 1 ? "is" : "are", count == 1 ? "its owner" : "their owners"),
            "wait: it starts once a keyboard has been quiet for long enough"};
  }
  const Diagnostic refusal = found.refusal.value_or(Diagnostic());
  return {fmt::format("{} {} it: START {}", all_that_suit(counts.refusing), counts.refusing == 1 ? "refuses" : "refuse",
                      refusal.cause),
          refusal.remedy};
}

// For a parallel job. The cause follows "because".
Diagnostic explain_too_little_room(const ClassAd& job, const Survey& found) {
  Diagnostic why{fmt::format("its {} nodes must start together, and there is room for {} now", job::node_count(job),
                             found.free_nodes)};
  const MachineCounts& counts = found.counts;
  for (const auto& [count, state] : {std::pair{counts.serving_others + counts.serving_submitter, "busy with jobs"},
                                     {counts.owner_present, "in use by an owner"},
                                     {counts.refusing, "refusing it by START"}}) {
    if (count > 0) why.cause += fmt::format("; {} {} {}", machines(count), count == 1 ? "is" : "are", state);
  }
  return why;
}

bool runs_on_the_submit_host(const ClassAd& job) {
  const auto universe = static_cast<job::Universe>(number_of(job, attr::kJobUniverse));
  return universe == job::Universe::local || universe == job::Universe::scheduler;
}

// What the job's own ad says, if machines do not come into it. The cause follows "Job 1.0 ".
std::optional<Diagnostic> explain_state(const ClassAd& job, UnixTime now) {
  const std::string host = printable(text_of(job, attr::kRemoteHost));
  const std::string where = host.empty() ? "" : " on " + host;
  const std::string id = id_of(job).text();
  switch (static_cast<JobStatus>(number_of(job, attr::kJobStatus))) {
    case JobStatus::held:
      return Diagnostic{"is held: " + printable(text_of(job, attr::kHoldReason)),
                        fmt::format("once that is dealt with, `condor_release {}`", id)};
    case JobStatus::running:
      return Diagnostic{"is running" + where};
    case JobStatus::transferring_output:
      return Diagnostic{"has finished" + where + " and is sending its output"};
    case JobStatus::suspended:
      return Diagnostic{"is suspended" + where + ", for the machine's owner or by condor_suspend"};
    case JobStatus::completed:
      return Diagnostic{"has completed"};
    case JobStatus::removed:
      return Diagnostic{"has been removed"};
    case JobStatus::idle:
      break;
  }
  if (const auto awaited = job.get_string(attr::kWaitingFor)) {
    return Diagnostic{"is idle because it waits for " + printable(*awaited)};
  }
  if (const UnixTime start = number_of(job, attr::kDeferralTime); start > now) {
    return Diagnostic{fmt::format("is idle because it is deferred until {}, which is {} from now",
                                  local_time(start, "%Y-%m-%d %H:%M:%S"), duration_text(start - now))};
  }
  if (!runs_on_the_submit_host(job)) return std::nullopt;
  const Expr* requirements = job.find(attr::kRequirements);
  if (requirements && !classad::holds(*requirements, job)) {
    return Diagnostic{fmt::format("is idle because it runs on the submit host, where `{}` does not hold",
                                  printable(classad::to_string(*requirements)))};
  }
  return Diagnostic{"is idle because it runs on the submit host, which limits how many such jobs run at once"};
}

std::string_view htcondor_state(JobStatus status) {
  switch (status) {
    case JobStatus::held:
      return "held";
    case JobStatus::completed:
      return "completed";
    case JobStatus::removed:
      return "removed";
    case JobStatus::suspended:
      return "suspended";
    default:
      return "running";
  }
}

std::string requirements_section(const ClassAd& job, const Analysis& analysis, bool detailed) {
  constexpr std::size_t kLineLength = 80;
  const std::string id = fmt::format("{}.{:03}", id_of(job).cluster, id_of(job).proc);
  std::string out = fmt::format("The Requirements expression for job {} is\n\n", id);
  std::string line;
  for (const Clause& clause : analysis.clauses) {
    const std::string text = "(" + printable(classad::to_string(clause.expr)) + ")";
    if (!line.empty()) line += " &&";
    if (!line.empty() && line.size() + text.size() > kLineLength) out += std::exchange(line, "") + "\n";
    line += (line.empty() ? "    " : " ") + text;
  }
  out += line + "\n\n";
  if (!detailed) return out;

  std::set<std::string, CaseLess> definitions;
  for (const Clause& clause : analysis.clauses) {
    for (const classad::Name& name : classad::references(clause.expr, job).mine) {
      if (const Expr* value = job.find(name)) definitions.insert(name.str() + " = " + classad::to_string(*value));
    }
  }
  if (!definitions.empty()) out += fmt::format("Job {} defines the following attributes:\n\n", id);
  for (const std::string& definition : definitions) out += "    " + printable(definition) + "\n";
  if (!definitions.empty()) out += "\n";

  out += fmt::format("The Requirements expression for job {} reduces to these conditions:\n\n", id);
  out += "         Slots\nStep    Matched  Condition\n-----  --------  ---------\n";
  for (std::size_t step = 0; const Clause& clause : analysis.clauses) {
    out += fmt::format("{:<5}  {:8}  {}\n", fmt::format("[{}]", step++), clause.slots_matched,
                       printable(classad::to_string(clause.expr)));
  }
  return out + "\n";
}

}  // namespace

Analysis analyse(const ClassAd& job, Slots slots, UnixTime now, const Wait& wait) {
  const classad::FixedTime clock(now);
  const std::vector<WholeSlot> wholes = whole_slots(slots);
  const std::vector<Expr> clauses = clauses_of(job, wholes);
  const Survey found = survey(job, clauses, slots, wholes, now);
  Analysis analysis{.machines = found.counts};
  for (const Expr& clause : clauses) {
    const auto meets = [&](const WholeSlot& slot) { return classad::holds(clause, job, &slot.ad); };
    analysis.clauses.push_back({clause, static_cast<int>(std::count_if(wholes.begin(), wholes.end(), meets))});
  }

  std::optional<Diagnostic> why = explain_state(job, now);
  if (!why) {
    const auto too_few = explain_too_few_slots(job, clauses, wholes);
    const std::int64_t nodes = job::node_count(job);
    const bool some_would_do = found.free_nodes + found.counts.serving_others + found.counts.serving_submitter > 0;
    const bool lacks_room = nodes > 1 && found.free_nodes < nodes && some_would_do;
    why = wholes.empty()
              ? Diagnostic{"the pool has no machines", "start a workstation, and see that condor_status lists it"}
          : too_few                                              ? *too_few
          : lacks_room                                           ? explain_too_little_room(job, found)
          : found.counts.rejected_by_job == found.counts.total() ? explain_rejection(job, clauses, wholes)
                                                                 : explain_wait(job, found, wait);
    why->cause.insert(0, "is idle because ");
    const auto add = [&why](const std::string& sentence) {
      if (!sentence.empty()) why->cause += (why->cause.ends_with('.') ? " " : ". ") + printable(sentence);
    };
    add(job.get_string(attr::kAvoidedMachinesReason).value_or(""));
    for (const std::string& reason : wait.reasons) add(reason);
    add(wait.share);
  }
  analysis.sentence = fmt::format("Job {} {}{}", id_of(job).text(), why->cause, why->cause.ends_with('.') ? "" : ".");
  analysis.remedy = why->remedy;
  return analysis;
}

std::string analysis_report(const ClassAd& job, const Analysis& analysis, bool detailed) {
  std::string out =
      analysis.sentence + "\n" + (analysis.remedy.empty() ? "" : "  fix: " + analysis.remedy + "\n") + "\n";
  const std::string id = fmt::format("{:03}.{:03}", id_of(job).cluster, id_of(job).proc);
  const auto status = static_cast<JobStatus>(number_of(job, attr::kJobStatus));
  if (status != JobStatus::idle) out += fmt::format("{}:  Job is {}.\n\n", id, htcondor_state(status));
  if (status == JobStatus::held) out += "Hold reason: " + printable(text_of(job, attr::kHoldReason)) + "\n\n";
  if (runs_on_the_submit_host(job)) return out;
  if (status == JobStatus::idle || detailed) out += requirements_section(job, analysis, detailed);

  const MachineCounts& counts = analysis.machines;
  out += fmt::format("{}:  Run analysis summary ignoring user priority.  Of {} machines,\n", id, counts.total());
  out += fmt::format("{:7} are rejected by your job's requirements\n", counts.rejected_by_job);
  out +=
      fmt::format("{:7} reject your job because of their own requirements\n", counts.refusing + counts.owner_present);
  out += fmt::format("{:7} match and are already running your jobs\n", counts.serving_submitter);
  out += fmt::format("{:7} match but are serving other users\n", counts.serving_others);
  return out + fmt::format("{:7} are able to run your job\n", counts.available);
}

std::string explain_unmaterialized(job::JobId id, const ClassAd& sibling) {
  const bool is_idle_limit = !sibling.contains(attr::kJobMaterializeLimit);
  const std::int64_t limit =
      number_of(sibling, is_idle_limit ? attr::kJobMaterializeMaxIdle : attr::kJobMaterializeLimit);
  const std::int64_t next =
      std::max<std::int64_t>(number_of(sibling, "JobMaterializeNextProcId"), id_of(sibling).proc + 1);
  if (limit <= 0 || id.proc < next || id.proc >= number_of(sibling, attr::kTotalSubmitProcs)) return {};
  return fmt::format("Job {} is not in the queue yet because its cluster has {} = {}.", id.text(),
                     is_idle_limit ? "max_idle" : "max_materialize", limit);
}

std::vector<Diagnostic> request_warnings(const ClassAd& job, Slots slots) {
  const std::vector<WholeSlot> wholes = whole_slots(slots);
  if (wholes.empty() || runs_on_the_submit_host(job)) return {};
  std::vector<Diagnostic> warnings;
  const std::vector<Expr> clauses = clauses_of(job, wholes);
  const bool hopeless = std::none_of(wholes.begin(), wholes.end(),
                                     [&](const WholeSlot& slot) { return meets_all(clauses, job, slot.ad); });
  if (const auto too_few = explain_too_few_slots(job, clauses, wholes); too_few || hopeless) {
    warnings.push_back(too_few ? *too_few : explain_rejection(job, clauses, wholes));
    warnings.back().cause.insert(0, "the job will stay idle, because ");
  }
  for (const classad::Name& name : {attr::kRequirements, attr::kRank}) {
    const Expr* expr = job.find(name);
    const auto typo = expr ? likely_typo(*expr, job, wholes) : std::nullopt;
    if (!typo || (hopeless && warnings.front().remedy == typo->remedy)) continue;
    warnings.push_back({fmt::format("in {}, {}", lower(name.text()), typo->cause), typo->remedy});
  }
  return warnings;
}

}  // namespace gleaner::tools
