#include "web/jobs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/text.h"
#include "dagman/picture.h"
#include "job/attributes.h"

namespace gleaner::web {
namespace {

using job::JobStatus;
using job::Universe;
namespace attr = job::attr;

constexpr UnixTime kEndOfYear9999 = 253'402'300'799;

constexpr std::pair<JobStatus, std::string_view> kStateNames[] = {
    {JobStatus::idle, "idle"}, {JobStatus::running, "running"},     {JobStatus::suspended, "suspended"},
    {JobStatus::held, "held"}, {JobStatus::completed, "completed"}, {JobStatus::removed, "removed"},
};
constexpr std::pair<Universe, std::string_view> kUniverseNames[] = {
    {Universe::vanilla, "vanilla"}, {Universe::standard, "standard"}, {Universe::scheduler, "scheduler"},
    {Universe::java, "java"},       {Universe::parallel, "parallel"}, {Universe::local, "local"},
};

// The first entry stands for any value that is not listed.
template <class Value, std::size_t N>
const auto& entry_for(const std::pair<Value, std::string_view> (&names)[N], Value value) {
  const auto found = std::ranges::find(names, value, &std::pair<Value, std::string_view>::first);
  return found == std::end(names) ? names[0] : *found;
}

Json number_or_null(const std::optional<std::int64_t>& number) { return number ? Json(*number) : Json(); }

}  // namespace

const std::vector<std::string>& JobRow::attributes() {
  static const std::vector<std::string> names = split(
      "ClusterId ProcId JobStatus JobUniverse Owner JobBatchName Cmd Arguments Args RemoteHost HoldReason DAGNodeName "
      "DAGManJobId QDate EnteredCurrentStatus RequestCpus RequestGPUs RequestMemory NumJobStarts NumCkpts "
      "RemoteWallClockTime ExitBySignal ExitCode ExitSignal");
  return names;
}

JobRow JobRow::from(const classad::ClassAd& ad) {
  const auto text = [&](const classad::Name& name) { return ad.get_string(name).value_or("").substr(0, kMaxRowText); };
  const auto number = [&](const classad::Name& name) { return ad.get_int(name).value_or(0); };
  JobRow row;
  row.id = {static_cast<std::int32_t>(number(attr::kClusterId)), static_cast<std::int32_t>(number(attr::kProcId))};
  row.status = static_cast<JobStatus>(number(attr::kJobStatus));
  if (row.status == JobStatus::transferring_output) row.status = JobStatus::running;
  row.universe = static_cast<Universe>(number(attr::kJobUniverse));
  row.owner = text(attr::kOwner);
  row.command = text(attr::kCmd);
  row.is_dag = dagman::manages_a_dag(ad);
  row.name = text(attr::kJobBatchName);
  if (row.name.empty()) row.name = name_of(row.command);
  row.arguments = text(attr::kArguments);
  if (row.arguments.empty()) row.arguments = text(attr::kArgs);
  if (row.status == JobStatus::running || row.status == JobStatus::suspended) {
    const std::string slot = text(attr::kRemoteHost);
    row.machine = slot.substr(slot.find('@') + 1);
  }
  if (row.status == JobStatus::held) row.hold_reason = text(attr::kHoldReason);
  row.node = text(attr::kDAGNodeName);
  row.dag = ad.get_int(attr::kDAGManJobId);
  row.submitted = number(attr::kQDate);
  row.since = ad.get_int(attr::kEnteredCurrentStatus).value_or(row.submitted);
  // Its owner can edit it, and other users' browsers would fail on a time that is no date.
  if (row.since < 0 || row.since > kEndOfYear9999) row.since = row.submitted;
  row.cpus = ad.get_int(attr::kRequestCpus).value_or(1);
  row.gpus = number(attr::kRequestGPUs);
  row.memory_mib = ad.get_int(attr::kRequestMemory);
  row.starts = number(attr::kNumJobStarts);
  row.checkpoints = number(attr::kNumCkpts);
  row.earlier_run_seconds = number(attr::kRemoteWallClockTime);
  if (ad.get_bool(attr::kExitBySignal) == true) {
    row.exit_signal = ad.get_int(attr::kExitSignal);
  } else {
    row.exit_code = ad.get_int(attr::kExitCode);
  }
  return row;
}

Json JobRow::json() const {
  Json job;
  job["id"] = id.text();
  job["owner"] = owner;
  job["name"] = name;
  job["command"] = command;
  job["arguments"] = arguments;
  job["state"] = entry_for(kStateNames, status).second;
  job["universe"] = entry_for(kUniverseNames, universe).second;
  job["submitted"] = submitted;
  job["since"] = since;
  job["machine"] = text_or_null(machine);
  job["cpus"] = cpus;
  job["memory_mib"] = number_or_null(memory_mib);
  job["gpus"] = gpus;
  job["starts"] = starts;
  job["checkpoints"] = checkpoints;
  job["earlier_run_seconds"] = earlier_run_seconds;
  job["exit_code"] = number_or_null(exit_code);
  job["exit_signal"] = number_or_null(exit_signal);
  job["hold_reason"] = text_or_null(hold_reason);
  job["dag"] = number_or_null(dag);
  job["node"] = text_or_null(node);
  job["is_dag"] = is_dag;
  return job;
}

std::int64_t JobTotals::operator[](JobStatus status) const {
  const auto found = counts_.find(status);
  return found == counts_.end() ? 0 : found->second;
}

std::vector<std::pair<std::string_view, std::int64_t>> JobTotals::by_name() const {
  std::vector<std::pair<std::string_view, std::int64_t>> counts;
  for (const auto& [status, name] : kStateNames) counts.emplace_back(name, (*this)[status]);
  return counts;
}

bool JobTotals::empty() const {
  return std::ranges::all_of(counts_, [](const auto& entry) { return entry.second == 0; });
}

Json JobTotals::json() const {
  Json totals;
  for (const auto& [name, count] : by_name()) totals[std::string(name)] = count;
  return totals;
}

Result<JobFilter> JobFilter::of(const Call& call) {
  JobFilter filter{.machine = call.text("machine"), .search = call.text("search")};
  TRY_ASSIGN(filter.range, job_range_of(call));
  TRY_ASSIGN(filter.dag, call.number("dag", 1));
  TRY_ASSIGN(const std::string order, call.choice("order", {"newest", "oldest"}));
  filter.newest_first = order == "newest";
  for (const std::string& word : split(call.text("state"), ",")) {
    const auto found = std::ranges::find(kStateNames, word, &std::pair<JobStatus, std::string_view>::second);
    if (found == std::end(kStateNames)) {
      return refusal(Refusal::bad_request, {fmt::format("\"{}\" is not a job's state", word),
                                            "give idle, running, suspended, held, completed or removed"});
    }
    filter.states.insert(found->first);
  }
  return filter;
}

bool JobFilter::passes(const JobRow& job) const {
  if ((!range.owner.empty() && job.owner != range.owner) || (range.cluster && job.id.cluster != range.cluster) ||
      (!machine.empty() && job.machine != machine) || (dag && job.dag != dag) || (range.only_dags && !job.is_dag)) {
    return false;
  }
  const auto has = [&](const std::string& text) { return ::strcasestr(text.c_str(), search.c_str()) != nullptr; };
  return search.empty() || has(job.name) || has(job.owner) || has(job.command) || has(job.arguments) || has(job.node) ||
         has(job.id.text());
}

void JobTable::count(const JobRow& job, std::int64_t amount) {
  totals_.add(job.status, amount);
  JobTotals& owners = totals_by_owner_[job.owner];
  owners.add(job.status, amount);
  if (owners.empty()) totals_by_owner_.erase(job.owner);
}

void JobTable::put(JobRow job) {
  const job::JobId id = job.id;
  erase(id);
  count(job, 1);
  jobs_.emplace(id, std::move(job));
}

void JobTable::erase(job::JobId id) {
  if (const auto gone = jobs_.extract(id)) count(gone.mapped(), -1);
}

const JobRow* JobTable::find(job::JobId id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

Json JobTable::page(const JobFilter& filter) const {
  Json rows = Json::array();
  JobTotals totals;
  std::int64_t total = 0;
  const auto visit = [&](const auto& entry) {
    const JobRow& job = entry.second;
    if (!filter.passes(job)) return;
    totals.add(job.status);
    if (!filter.states.empty() && !filter.states.contains(job.status)) return;
    const std::int64_t place = total++ - filter.range.offset;
    if (place >= 0 && place < filter.range.limit) rows.push_back(job.json());
  };
  if (filter.newest_first) {
    std::for_each(jobs_.rbegin(), jobs_.rend(), visit);
  } else {
    std::for_each(jobs_.begin(), jobs_.end(), visit);
  }
  return {{"jobs", std::move(rows)}, {"total", total}, {"totals", totals.json()}};
}

}  // namespace gleaner::web
