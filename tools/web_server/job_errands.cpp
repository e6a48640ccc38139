// The errands that read and change jobs.
#include <deque>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/text.h"
#include "classad/print.h"
#include "job/attributes.h"
#include "job/event_reader.h"
#include "tools/listing.h"
#include "tools/pool_access.h"
#include "tools/pool_analysis.h"
#include "tools/web_server/errand.h"
#include "web/jobs.h"
#include "wire/convert.h"

namespace gleaner::tools::web_server {
namespace {

using classad::ClassAd;
using job::EventCode;
using job::JobStatus;
namespace attr = job::attr;

constexpr std::size_t kMaxEventsShown = 1000;
// Many jobs may share a log, so only its end is searched.
constexpr std::int64_t kMaxLogBytesSearched = std::int64_t{16} << 20;

constexpr std::pair<EventCode, const char*> kEventKinds[] = {
    {EventCode::submit, "submitted"},
    {EventCode::execute, "started"},
    {EventCode::checkpointed, "checkpointed"},
    {EventCode::evicted, "evicted"},
    {EventCode::terminated, "terminated"},
    {EventCode::aborted, "removed"},
    {EventCode::suspended, "suspended"},
    {EventCode::unsuspended, "continued"},
    {EventCode::held, "held"},
    {EventCode::released, "released"},
    {EventCode::disconnected, "disconnected"},
    {EventCode::reconnected, "reconnected"},
};

Result<job::JobId> called_id(const Errand& errand) {
  if (const auto id = parse_job_id(errand.call.id)) return *id;
  return refusal(Refusal::bad_request,
                 {fmt::format("\"{}\" is not a job's id", errand.call.id), "write a job as 12.3 and a cluster as 12"});
}

Json event_json(const job::Event& event) {
  const auto kind = std::ranges::find(kEventKinds, event.code, &std::pair<EventCode, const char*>::first);
  // Without the code, id, date and time before it, and the line of dots after it.
  std::string_view text = event.text;
  for (int word = 0; word < 4; ++word) text.remove_prefix(text.find(' ') + 1);
  return {{"time", event.when},
          {"code", static_cast<int>(event.code)},
          {"kind", kind == std::end(kEventKinds) ? "other" : kind->second},
          {"text", trim(text.substr(0, text.rfind("\n...")))}};
}

std::deque<Json> logged_events(const ClassAd& job) {
  const Result<PlainFile> log = open_plain_file(join_path(text_of(job, attr::kIwd), text_of(job, attr::kUserLog)));
  if (!log) return {};
  const std::int64_t size = std::min(log->size, kMaxLogBytesSearched);
  const Result<std::string> bytes = read_at(log->fd.get(), size, log->size - size);
  if (!bytes) return {};
  job::EventReader reader;
  reader.feed(*bytes);
  const job::JobId id = id_of(job);
  std::deque<Json> events;
  while (const std::optional<job::Event> event = reader.next()) {
    if (event->id != id) continue;
    if (event->code == EventCode::submit) events.clear();  // Those before were of another pool's job.
    events.push_back(event_json(*event));
    if (events.size() > kMaxEventsShown) events.pop_front();
  }
  return events;
}

Json run_json(const pb::RunRecord& run, const std::string& submit_host) {
  const bool running = run.ending() == pb::RunRecord::RUNNING;
  Json machines = Json::array(), suspensions = Json::array();
  for (const auto& share : run.shares()) machines.push_back(share.machine());
  if (machines.empty()) machines.push_back(submit_host);
  for (const auto& pause : run.suspensions())
    suspensions.push_back({{"time", pause.at()}, {"seconds", pause.seconds()}});
  return {{"machine", machines.front()},
          {"machines", machines},
          {"start", run.started()},
          {"end", running ? Json() : Json(run.ended())},
          {"outcome", lower(pb::RunRecord::Ending_Name(run.ending()))},
          {"reason", web::text_or_null(run.reason())},
          {"from_checkpoint", run.from_checkpoint()},
          {"kept_until", std::max(run.kept_until(), run.started())},
          {"checkpoints", std::vector<std::int64_t>(run.checkpoints().begin(), run.checkpoints().end())},
          {"suspensions", std::move(suspensions)}};
}

// A job can still be looked at while the manager is away.
Json waiting_json(Errand& errand, const ClassAd& job) {
  const Result<Analysis> analysed = analyse_in_pool(errand.config, errand.schedd, job);
  const Analysis analysis =
      analysed ? *analysed : Analysis{"The pool can't be asked: " + analysed.error().cause, analysed.error().remedy};
  Json clauses = Json::array();
  for (const Clause& clause : analysis.clauses) {
    clauses.push_back({{"expression", classad::to_string(clause.expr)}, {"slots_matched", clause.slots_matched}});
  }
  const MachineCounts& counts = analysis.machines;
  return {{"reason", analysis.sentence},
          {"remedy", web::text_or_null(analysis.remedy)},
          {"machines",
           {{"rejected_by_job", counts.rejected_by_job},
            {"refusing", counts.refusing},
            {"owner_present", counts.owner_present},
            {"serving_others", counts.serving_others},
            {"serving_submitter", counts.serving_submitter},
            {"available", counts.available}}},
          {"clauses", std::move(clauses)}};
}

}  // namespace

Result<FoundJob> find_job(Errand& errand) {
  TRY_ASSIGN(job::JobId id, called_id(errand));
  id.proc = std::max(id.proc, 0);
  pb::JobQuery query;
  wire::to_wire(id, query.mutable_selection()->add_ids());
  query.set_limit(1);
  std::optional<FoundJob> found;
  for (const bool in_queue : {true, false}) {
    query.set_history(!in_queue);
    TRY(errand.schedd.query(query, [&](ClassAd ad) { found = {std::move(ad), in_queue}; }));
    if (found) return std::move(*found);
  }
  return refusal(Refusal::not_found, {fmt::format("job {} is in neither the queue nor the history", id.text())});
}

Result<Response> list_history(Errand& errand) {
  TRY_ASSIGN(const web::JobRange range, web::job_range_of(errand.call));
  pb::JobQuery query;
  query.set_history(true);
  if (!range.only_dags) {  // The schedd can't tell which jobs manage DAGs, so those are counted off here.
    query.set_skip(range.offset);
    query.set_limit(range.limit + 1);
  }
  for (const std::string& name : web::JobRow::attributes()) query.add_projection(name);
  pb::Selection& selection = *query.mutable_selection();
  if (range.cluster) wire::to_wire(job::JobId{static_cast<std::int32_t>(*range.cluster), -1}, selection.add_ids());
  std::vector<std::string> clauses;
  if (!range.owner.empty() && range.cluster) {
    clauses.push_back("Owner =?= " + classad::quote(range.owner));  // Ids and owners would add up.
  } else if (!range.owner.empty()) {
    selection.add_owners(range.owner);
  }
  if (range.only_dags) clauses.push_back(fmt::format("JobUniverse == {}", static_cast<int>(job::Universe::scheduler)));
  selection.set_constraint(join(clauses, " && "));
  Json jobs = Json::array();
  std::int64_t place = range.only_dags ? -range.offset : 0;
  TRY(errand.schedd.query(query, [&](const ClassAd& ad) {
    const web::JobRow job = web::JobRow::from(ad);
    if (range.only_dags && !job.is_dag) return;
    if (place >= 0 && place < range.limit) jobs.push_back(job.json());
    ++place;
  }));
  return web::json_response({{"jobs", std::move(jobs)}, {"more", place > range.limit}});
}

Result<Response> get_job(Errand& errand) {
  TRY_ASSIGN(const FoundJob job, find_job(errand));
  const web::JobRow row = web::JobRow::from(job.ad);
  TRY_ASSIGN(const pb::JobBatch schedd, describe_schedd(errand.schedd));
  TRY_ASSIGN(const pb::RunRecords records, errand.schedd.runs(row.id));
  Json runs = Json::array(), attributes = Json::object();
  for (const pb::RunRecord& run : records.runs()) runs.push_back(run_json(run, schedd.schedd_name()));
  for (const auto& [name, expr] : job.ad) attributes[name.str()] = classad::to_string(expr);
  const bool waits = job.in_queue && (row.status == JobStatus::idle || row.status == JobStatus::held ||
                                      row.status == JobStatus::suspended);
  return web::json_response({{"job", row.json()},
                             {"in_queue", job.in_queue},
                             {"directory", text_of(job.ad, attr::kIwd)},
                             {"waiting", waits ? waiting_json(errand, job.ad) : Json()},
                             {"runs", std::move(runs)},
                             {"events", logged_events(job.ad)},
                             {"attributes", std::move(attributes)}});
}

Result<Response> act_on_jobs(Errand& errand, pb::Act::Action action) {
  TRY_ASSIGN(const job::JobId id, called_id(errand));
  TRY_ASSIGN(const Json body, web::parse_object(errand.body, {"reason"}));
  TRY_ASSIGN(const auto reason, web::string_in(body, "reason"));
  pb::Act act;
  act.set_action(action);
  act.set_reason(reason.value_or(""));
  wire::to_wire(id, act.mutable_selection()->add_ids());
  TRY_ASSIGN(const pb::Acted acted, errand.schedd.act(act));
  if (acted.done() + acted.already() > 0) {
    return web::json_response(
        {{"done", acted.done()}, {"already", acted.already()}, {"wrong_state", acted.wrong_state()}});
  }
  const std::string what = id.proc < 0 ? fmt::format("cluster {}", id.cluster) : "job " + id.text();
  if (acted.denied() > 0) return refusal(Refusal::forbidden, {what + " is another user's"});
  if (acted.wrong_state() == 0) return refusal(Refusal::not_found, {what + " is not in the queue"});
  return refusal(Refusal::wrong_state, {what + (action == pb::Act::RELEASE ? " is not held" : " has ended")});
}

}  // namespace gleaner::tools::web_server
