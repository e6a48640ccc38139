#include "tools/mismatch.h"

#include <cmath>
#include <map>
#include <set>

#include "base/text.h"
#include "classad/match.h"
#include "config/lines.h"
#include "job/attributes.h"
#include "job/avoidance.h"
#include "job/resumption.h"
#include "tools/listing.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;
using classad::Expr;
using classad::Name;
using classad::Op;
using classad::Value;
namespace attr = job::attr;

using Candidates = std::vector<const WholeSlot*>;

constexpr std::size_t kLongestQuote = 160;
constexpr std::size_t kMostValuesListed = 3;

std::string shortened(std::string text) {
  if (text.size() > kLongestQuote) text.replace(kLongestQuote, std::string::npos, "...");
  return printable(text);
}

std::string quoted(const Expr& expr) { return "`" + shortened(classad::to_string(expr)) + "`"; }

bool has(const std::vector<Name>& names, const Name& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

Candidates meeting(const Expr& clause, const ClassAd& job, Candidates slots) {
  std::erase_if(slots, [&](const WholeSlot* slot) { return !classad::holds(clause, job, &slot->ad); });
  return slots;
}

int machine_count(const Candidates& slots) {
  std::set<std::string_view> names;
  for (const WholeSlot* slot : slots) names.insert(slot->machine);
  return static_cast<int>(names.size());
}

std::string none_of_the(int count) {
  return count == 1 ? "the pool's only machine does not meet" : fmt::format("none of the {} meets", machines(count));
}

// Attributes that the expression wants of a machine, and that none has.
std::vector<Name> unknown_attributes(const Expr& expr, const ClassAd& job, const std::vector<WholeSlot>& slots) {
  std::vector<Name> names = classad::references(expr, job).target;
  std::erase_if(names, [&](const Name& name) {
    return std::any_of(slots.begin(), slots.end(), [&](const WholeSlot& slot) { return slot.ad.contains(name); });
  });
  return names;
}

// A clause that compares something of the machine's with something of the job's.
struct Comparison {
  Expr offered, wanted;
  int direction = 0;  // 1: the more that is offered the better. -1: the less. 0: they must be equal.
};

std::optional<Comparison> as_comparison(const Expr& clause, const ClassAd& job) {
  if (clause.kind() != Expr::Kind::binary || clause.operands().size() != 2) return std::nullopt;
  const Op op = clause.op();
  const int direction = op == Op::greater || op == Op::greater_equal ? 1
                        : op == Op::less || op == Op::less_equal     ? -1
                                                                     : 0;
  if (direction == 0 && op != Op::equal && op != Op::is) return std::nullopt;
  const Expr& left = clause.operands()[0];
  const Expr& right = clause.operands()[1];
  // A request may itself mention an attribute that is not there yet, such as MemoryUsage.
  const auto is_the_jobs = [&](const Expr& side) { return !classad::evaluate(side, job).is_undefined(); };
  if (is_the_jobs(left) == is_the_jobs(right)) return std::nullopt;
  return is_the_jobs(right) ? Comparison{left, right, direction} : Comparison{right, left, -direction};
}

std::string bare_text(const Expr& expr) {
  const bool named = expr.kind() == Expr::Kind::select || expr.kind() == Expr::Kind::attribute;
  return named ? printable(expr.name().text()) : quoted(expr);
}

// What the candidates offer that comes nearest to what the clause wants.
std::optional<Diagnostic> nearest_offer(const Comparison& comparison, const ClassAd& job, const Candidates& slots) {
  const auto wanted = classad::evaluate(comparison.wanted, job).as_real();
  std::map<std::string, Candidates> by_value;
  std::string best;
  double best_distance = 0;
  for (const WholeSlot* slot : slots) {
    const Value offered = classad::evaluate(comparison.offered, job, &slot->ad);
    if (offered.is_undefined() || offered.is_error()) continue;
    const std::string text = shortened(classad::to_string(offered));
    by_value[text].push_back(slot);
    if (!wanted || !offered.is_number()) continue;
    const double distance = std::abs(offered.as_real().value_or(0) - *wanted);
    if (best.empty() || distance < best_distance) std::tie(best, best_distance) = std::tie(text, distance);
  }
  if (by_value.empty()) return std::nullopt;
  const std::string what = bare_text(comparison.offered);
  if (best.empty()) {
    std::vector<std::string> values;
    for (const auto& [text, having] : by_value) {
      if (values.size() == kMostValuesListed) break;
      values.push_back(fmt::format("{} on {}", text, machines(machine_count(having))));
    }
    return Diagnostic{
        fmt::format("{} is {}{}", what, join(values, ", "), by_value.size() > values.size() ? ", ..." : "")};
  }
  Diagnostic nearest{fmt::format("the {} {} is {}, on {}",
                                 comparison.direction > 0   ? "highest"
                                 : comparison.direction < 0 ? "lowest"
                                                            : "nearest",
                                 what, best, machines(machine_count(by_value[best])))};
  if (const std::string request = bare_text(comparison.wanted); istarts_with(request, "Request")) {
    nearest.remedy =
        fmt::format("ask for no more than that, as with `condor_qedit {} {} {}`", id_of(job).cluster, request, best);
  }
  return nearest;
}

// The clause, and the value of the job's attribute in it.
std::string with_wanted_value(const Expr& clause, const ClassAd& job) {
  const auto comparison = as_comparison(clause, job);
  if (!comparison || comparison->wanted.literal() || classad::references(comparison->wanted, job).mine.empty()) {
    return quoted(clause);
  }
  return fmt::format("{} ({} is {})", quoted(clause), bare_text(comparison->wanted),
                     shortened(classad::to_string(classad::evaluate(comparison->wanted, job))));
}

Diagnostic explain_no_checkpointing(const Candidates& slots) {
  Diagnostic why{"it is a standard job and no machine can checkpoint",
                 "mend that on the workstations, or submit with universe = vanilla"};
  for (const WholeSlot* slot : slots) {
    if (const std::string problem = text_of(slot->ad, "CheckpointingProblem"); !problem.empty()) {
      why.cause += fmt::format(" (on {}: {})", printable(slot->machine), printable(problem));
      break;
    }
  }
  return why;
}

// `suiting` meet the job's other requirements.
Diagnostic explain_other_processor(const ClassAd& job, const Candidates& suiting) {
  const std::string platform = text_of(job, attr::kLastCheckpointPlatform);
  const auto lacking = [&](const WholeSlot* slot) { return job::lacking_for(platform, slot->ad); };
  const WholeSlot* nearest = std::ranges::min(suiting, {}, [&](const WholeSlot* slot) { return lacking(slot).size(); });
  const std::string host = text_of(job, attr::kLastRemoteHost);
  return {
      fmt::format("its checkpoint needs a processor that no machine that suits it has: the nearest, {}, lacks {}",
                  printable(nearest->machine), shortened(join(lacking(nearest), " "))),
      fmt::format("wait for {}, or submit the job again to start it afresh",
                  host.empty() ? "such a machine" : printable(host.substr(host.find('@') + 1)) + " or one like it")};
}

Diagnostic explain_failed_restores(const ClassAd& job) {
  return {
      fmt::format("it failed to resume on {}, and no other machine suits it ({})",
                  shortened(text_of(job, attr::kRestoreFailedOn)), printable(text_of(job, attr::kLastRestoreFailure))),
      fmt::format("to try there again, `condor_hold {0}` and `condor_release {0}`", id_of(job).text())};
}

}  // namespace

std::string machines(int count) { return fmt::format("{} machine{}", count, count == 1 ? "" : "s"); }

std::vector<std::string> resources_of(const ClassAd& slot) {
  return split("Cpus Memory Disk GPUs " + text_of(slot, attr::kMachineResources));
}

std::vector<WholeSlot> whole_slots(Slots slots) {
  std::vector<WholeSlot> wholes;
  for (const ClassAd& slot : slots) {
    if (slot.get_bool(attr::kDynamicSlot).value_or(false)) continue;
    WholeSlot& whole = wholes.emplace_back();
    whole.advertised = &slot;
    whole.machine = text_of(slot, slot.contains(attr::kMachine) ? attr::kMachine : attr::kName);
    whole.ad.chain_to({std::shared_ptr<void>(), &slot});  // Borrowed.
    if (!slot.get_bool(attr::kPartitionableSlot).value_or(false)) continue;
    for (const std::string& resource : resources_of(slot)) {
      if (const Expr* total = slot.find("TotalSlot" + resource)) whole.ad.set(resource, *total);
    }
  }
  return wholes;
}

std::vector<Expr> clauses_of(const ClassAd& job, const std::vector<WholeSlot>& slots) {
  const Expr* found = job.find(attr::kRequirements);
  const Expr requirements = found ? *found : Expr();
  std::vector<Expr> clauses = classad::conjuncts(requirements);
  const std::vector<Name> read = classad::references(requirements, job).mine;
  std::set<std::string, CaseLess> resources;
  for (const WholeSlot& slot : slots) {
    for (std::string& resource : resources_of(slot.ad)) resources.insert(std::move(resource));
  }
  for (const std::string& resource : resources) {
    const Name request("Request" + resource);
    if (has(read, request) || job.get_real(request).value_or(0) <= 0) continue;
    clauses.push_back(
        Expr::binary(Op::greater_equal, Expr::select(Expr::attribute("TARGET"), resource), Expr::attribute(request)));
  }
  for (Expr& clause : job::resumption_clauses(job)) clauses.push_back(std::move(clause));
  if (job.contains(attr::kAvoidedMachines)) clauses.push_back(job::avoidance_clause());
  return clauses;
}

bool meets_all(const std::vector<Expr>& clauses, const ClassAd& job, const ClassAd& slot) {
  return std::all_of(clauses.begin(), clauses.end(),
                     [&](const Expr& each) { return classad::holds(each, job, &slot); });
}

std::optional<Diagnostic> likely_typo(const Expr& expr, const ClassAd& job, const std::vector<WholeSlot>& slots) {
  // These are real, and are absent until the job has run or while no machine has the thing.
  constexpr std::string_view kSometimesAbsent[] = {"GPUs", "MemoryUsage", "ResidentSetSize", "RequestGPUs",
                                                   "TotalGPUs"};
  const std::vector<Name> unknown = unknown_attributes(expr, job, slots);
  if (unknown.empty()) return std::nullopt;
  const ClassAd whole_job = job.flattened();
  std::set<std::string_view> known(std::begin(kSometimesAbsent), std::end(kSometimesAbsent));
  for (const classad::Attribute& attribute : whole_job) known.insert(attribute.name.text());
  for (const WholeSlot& slot : slots) {
    for (const classad::Attribute& attribute : *slot.advertised) known.insert(attribute.name.text());
  }
  for (const Name& name : unknown) {
    if (const auto meant = config::likely_meant(name.text(), {known.begin(), known.end()})) {
      return Diagnostic{fmt::format("no machine has the attribute {}", printable(name.text())),
                        fmt::format("did you mean {}?", printable(*meant))};
    }
  }
  return std::nullopt;
}

Diagnostic explain_rejection(const ClassAd& job, const std::vector<Expr>& clauses,
                             const std::vector<WholeSlot>& slots) {
  Candidates all;
  for (const WholeSlot& slot : slots) all.push_back(&slot);

  // A clause that no slot meets is to blame. Failing that, it is the one that rules out the last slots.
  auto culprit =
      std::find_if(clauses.begin(), clauses.end(), [&](const Expr& c) { return meeting(c, job, all).empty(); });
  const bool alone = culprit != clauses.end();
  Candidates left = all;
  std::vector<std::string> narrowing;
  for (auto clause = clauses.begin(); clause != clauses.end(); ++clause) {
    Candidates fewer = meeting(*clause, job, left);
    if (fewer.empty() && !alone) {
      culprit = clause;
      break;
    }
    if (fewer.empty() || fewer.size() == left.size()) continue;
    narrowing.push_back(quoted(*clause));
    left = std::move(fewer);
  }
  assert(culprit != clauses.end());

  const std::string clause = with_wanted_value(*culprit, job);
  const std::string rewrite = "change the job's requirements";
  const classad::References used = classad::references(*culprit, job);
  const std::vector<Name>& read = used.target;
  if (has(used.mine, attr::kLastCheckpointPlatform)) return explain_other_processor(job, left);
  if (has(used.mine, attr::kRestoreFailedOn)) return explain_failed_restores(job);
  if (has(used.mine, attr::kAvoidedMachines)) {
    return {"every machine that suits it has been failing your jobs", "wait, or ask an administrator to mend that"};
  }
  if (alone && has(read, attr::kHasCheckpointing)) return explain_no_checkpointing(all);
  if (alone && read.empty()) return {fmt::format("its requirement {} holds on no machine", clause), rewrite};

  Diagnostic why{alone ? fmt::format("{} its requirement {}", none_of_the(machine_count(all)), clause)
                       : fmt::format("no machine meets {} as well as {}", clause, join(narrowing, " and ")),
                 rewrite};
  const std::string among = narrowing.empty() ? "" : "of those that meet " + join(narrowing, " and ") + ", ";
  const auto comparison = as_comparison(*culprit, job);
  if (const auto typo = likely_typo(*culprit, job, slots)) {
    why = {why.cause + ": " + typo->cause, typo->remedy};
  } else if (const auto nearest = comparison ? nearest_offer(*comparison, job, left) : std::nullopt) {
    why.cause += ": " + (alone ? among : "of the latter, ") + nearest->cause;
    if (!nearest->remedy.empty()) why.remedy = nearest->remedy;
  } else if (const std::vector<Name> unknown = unknown_attributes(*culprit, job, slots); !unknown.empty()) {
    why.cause += fmt::format(": no machine has the attribute {}", printable(unknown.front().text()));
  }
  return why;
}

Expr start_of(const ClassAd& slot) {
  const Expr* start = slot.find(slot.contains(attr::kStart) ? attr::kStart : attr::kRequirements);
  return start ? *start : Expr();
}

Diagnostic explain_refusal(const ClassAd& job, const ClassAd& slot) {
  const std::vector<Expr> clauses = classad::conjuncts(start_of(slot));
  const auto failing =
      std::find_if(clauses.begin(), clauses.end(), [&](const Expr& each) { return !classad::holds(each, slot, &job); });
  const Expr clause = failing != clauses.end() ? *failing : start_of(slot);
  const std::string ask = "ask the pool's administrator which jobs they accept";
  const classad::References read = classad::references(clause, slot);
  if (read.target.empty() && read.mine.empty() && !read.reads_clock) return {"is " + quoted(clause), ask};

  const std::string needs = "needs " + quoted(clause);
  for (const Name& name : read.target) {
    if (job.contains(name)) continue;
    const std::string text = printable(name.text());
    return {fmt::format("{}, and the job does not define {}", needs, text),
            fmt::format("put `+{0} = VALUE` in the submit file, or use `condor_qedit {1} {0} VALUE`", text,
                        id_of(job).cluster)};
  }
  const bool about_the_job = !read.target.empty();
  std::vector<std::string> facts;
  for (const Name& name : about_the_job ? read.target : read.mine) {
    const Value value = about_the_job ? job.evaluate(name, &slot) : slot.evaluate(name, &job);
    if (facts.size() == kMostValuesListed) break;
    facts.push_back(printable(name.text()) + " is " + shortened(classad::to_string(value)));
  }
  if (facts.empty()) return {needs};
  return {fmt::format("{}, and the {}'s {}", needs, about_the_job ? "job" : "machine", join(facts, ", ")),
          about_the_job ? ask : ""};
}

}  // namespace gleaner::tools
