// condor_q and condor_history.
#include <cstdlib>
#include <functional>
#include <set>

#include "base/text.h"
#include "classad/match.h"
#include "classad/print.h"
#include "job/attributes.h"
#include "job/resumption.h"
#include "tools/dag_selection.h"
#include "tools/job_views.h"
#include "tools/pool_access.h"
#include "tools/pool_analysis.h"
#include "wire/convert.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;
namespace attr = job::attr;

Result<pb::JobQuery> query_of(const Arguments& arguments, const std::vector<std::string>& constraints) {
  pb::JobQuery query;
  for (const Given& given : arguments.given) {
    if (given.name.empty() || given.name == "submitter") TRY(select_operand(given.value(), *query.mutable_selection()));
  }
  TRY_ASSIGN(const std::string constraint, constraint_of(arguments, constraints));
  query.mutable_selection()->set_constraint(constraint);
  TRY_ASSIGN(const auto limit, arguments.number("limit", -1));
  if (limit == 0) query.mutable_selection()->set_constraint("false");
  if (limit > 0) query.set_limit(static_cast<std::uint64_t>(*limit));
  return query;
}

Result<pb::JobBatch> list_jobs(wire::ScheddClient& schedd, pb::JobQuery query, Listing& listing) {
  for (const std::string& name : listing.attributes()) query.add_projection(name);
  return schedd.query(query, [&](const ClassAd& job) {
    listing.add(job);
    if (output_closed() && finish_output()) std::_Exit(0);  // `condor_q | head` need not wait for a million jobs.
  });
}

Status print_banner(wire::ScheddClient& schedd, UnixTime now) {
  TRY_ASSIGN(const pb::JobBatch about, describe_schedd(schedd));
  print("\n\n-- Schedd: {} : <{}?... @ {}\n", about.schedd_name(), join(split(about.schedd_address(), "<>"), ""),
        local_time(now, "%m/%d/%y %H:%M:%S"));
  return {};
}

std::string totals_line(std::string_view whose, const pb::JobTotals& jobs) {
  return fmt::format("Total for {}: {} jobs; {} completed, {} removed, {} idle, {} running, {} held, {} suspended",
                     whose,
                     jobs.completed() + jobs.removed() + jobs.idle() + jobs.running() + jobs.held() + jobs.suspended(),
                     jobs.completed(), jobs.removed(), jobs.idle(), jobs.running(), jobs.held(), jobs.suspended());
}

bool is_queue_super_user(const config::Config& config, const std::string& user) {
  const std::vector<std::string> names = config.list("QUEUE_SUPER_USERS");
  return user == "root" || std::find(names.begin(), names.end(), user) != names.end();
}

// Why a job that was asked for by its id is not in the queue.
Result<std::string> explain_absence(wire::ScheddClient& schedd, job::JobId id) {
  pb::JobQuery query;
  wire::to_wire(job::JobId{id.cluster, -1}, query.mutable_selection()->add_ids());
  query.set_limit(1);
  std::string sentence;
  TRY(schedd.query(query, [&](const ClassAd& sibling) { sentence = explain_unmaterialized(id, sibling); }));
  if (!sentence.empty()) return sentence;
  return fmt::format("Job {0} is not in the queue; `condor_history {0}` shows whether it has ended.", id.text());
}

// Jobs with the same key wait for the same reason.
std::string analysis_key(const ClassAd& job) {
  const classad::Expr* requirements = job.find(attr::kRequirements);
  return fmt::format("{} {} {} {} {} {} {} {}", id_of(job).cluster, number_of(job, attr::kJobStatus),
                     text_of(job, attr::kAccountingGroup), text_of(job, attr::kConcurrencyLimits),
                     text_of(job, attr::kHoldReason), text_of(job, attr::kLastCheckpointPlatform),
                     text_of(job, attr::kRestoreFailedOn),
                     requirements ? classad::to_string(classad::flatten(*requirements, job)) : "");
}

Result<int> run_analysis(const Arguments& arguments, const config::Config& config, wire::ScheddClient& schedd,
                         const pb::JobQuery& query) {
  bool summary = false;
  for (const Given& given : arguments.given) {
    if (!given.name.ends_with("analyze") || given.flags.empty()) continue;
    if (!std::string_view("summary").starts_with(given.flags)) {
      return Diagnostic{fmt::format("-{}:{} is not supported", given.name, printable(given.flags)),
                        "use -analyze, -better-analyze or -analyze:summary"};
    }
    summary = true;
  }
  TRY_ASSIGN(PoolAnalyser analyser, PoolAnalyser::open(config, schedd, arguments.value("machine")));

  std::set<job::JobId> named;
  for (const pb::JobId& id : query.selection().ids()) {
    if (id.proc() >= 0) named.insert(wire::from_wire(id));
  }
  std::vector<std::pair<ClassAd, std::size_t>> jobs;  // Each with the number of others like it.
  std::map<std::string, std::size_t> places;
  TRY(schedd.query(query, [&](ClassAd job) {
    const std::string key = named.erase(id_of(job)) > 0 ? id_of(job).text() : analysis_key(job);
    const auto [place, is_new] = places.try_emplace(key, jobs.size());
    if (is_new) {
      jobs.emplace_back(std::move(job), 0);
    } else {
      ++jobs[place->second].second;
    }
  }));

  for (const auto& [job, alike] : jobs) {
    TRY_ASSIGN(Analysis analysis, analyser.analyse(job));
    if (alike > 0) analysis.sentence += fmt::format(" Cluster {} has {} more like it.", id_of(job).cluster, alike);
    write_out(summary ? analysis.sentence : analysis_report(job, analysis, arguments.has("better-analyze")));
    write_out("\n");
  }
  for (const job::JobId id : named) {
    TRY_ASSIGN(const std::string sentence, explain_absence(schedd, id));
    print("{}\n", sentence);
  }
  if (jobs.empty() && named.empty()) print("No such job is in the queue.\n");
  return 0;
}

struct QueueView {
  std::string_view option;
  JobView view;
  std::string_view constraint;
};

constexpr QueueView kQueueViews[] = {
    {"hold", JobView::held, "JobStatus == 5"},
    {"run", JobView::running, "JobStatus == 2 || JobStatus == 6 || JobStatus == 7"},
    {"idle", JobView::idle, "JobStatus == 1"},
    {"io", JobView::io, ""},
    {"checkpoints", JobView::checkpoints, ""},
    {"nobatch", JobView::jobs, ""},
    {"cputime", JobView::jobs, ""},
    {"currentrun", JobView::jobs, ""},
};

bool selects_whole_clusters(const pb::JobQuery& query) {
  const auto& ids = query.selection().ids();
  return query.selection().constraint().empty() && query.limit() == 0 &&
         std::all_of(ids.begin(), ids.end(), [](const pb::JobId& id) { return id.proc() < 0; });
}

// `caller` is the user whose own totals are wanted, if any.
Status print_queue(const Arguments& arguments, wire::ScheddClient& schedd, pb::JobQuery query,
                   std::optional<JobView> view, const Page& page, const std::string& caller) {
  TRY(print_banner(schedd, page.now));
  if (!view || arguments.has("dag")) TRY(select_dag_nodes(schedd, *query.mutable_selection()));
  pb::JobBatch totals;
  if (arguments.has("totals")) {
    query.set_totals_only(true);
    TRY_ASSIGN(totals, schedd.query(query, [](const ClassAd&) {}));
  } else {
    const JobViewOptions options{arguments.has("cputime"), arguments.has("currentrun"), arguments.has("dag")};
    const auto table = view ? job_table(*view, options, page) : batch_table(selects_whole_clusters(query), page);
    TRY_ASSIGN(totals, list_jobs(schedd, query, *table));
    table->finish();
    if (view == JobView::running || view == JobView::idle) return {};
    print("\n");
  }
  print("{} \n", totals_line("query", totals.selected()));
  if (!caller.empty() && schedd.is_local()) print("{} \n", totals_line(caller, totals.caller()));
  print("{}\n\n", totals_line("all users", totals.everyone()));
  return {};
}

// A host that is out of reach is reported, and does not hide the others.
Result<int> for_each_queue(const Arguments& arguments, const config::Config& config,
                           const std::function<Status(wire::ScheddClient&)>& show) {
  std::vector<std::string> hosts = arguments.values("name");
  if (hosts.empty() && !arguments.has("global")) {
    TRY_ASSIGN(wire::ScheddClient schedd, wire::ScheddClient::connect(config));
    TRY(show(schedd));
    return 0;
  }
  if (hosts.empty()) {
    TRY_ASSIGN(hosts, submit_hosts(config));
    if (hosts.empty()) return Diagnostic{"no submit host is in the pool", "run `gleaner start` on one"};
  }
  int exit_status = 0;
  for (const std::string& host : hosts) {
    Result<wire::ScheddClient> schedd = connect_schedd(config, host);
    if (const Status shown = schedd ? show(*schedd) : Status(schedd.error()); !shown) {
      report(shown.error());
      exit_status = 1;
    }
  }
  return exit_status;
}

Result<int> run_queue(const Arguments& arguments) {
  std::optional<JobView> view;
  std::vector<std::string> states;
  for (const QueueView& each : kQueueViews) {
    if (!arguments.has(each.option)) continue;
    if (!view && !arguments.has("batch")) view = each.view;
    if (!each.constraint.empty()) states.emplace_back(each.constraint);
  }
  if (states.size() > 1) states = {join(states, " || ")};
  TRY_ASSIGN(pb::JobQuery query, query_of(arguments, states));
  TRY_ASSIGN(const Page page, standard_page(arguments));
  TRY_ASSIGN(std::unique_ptr<Listing> listing, requested_listing(arguments, page));
  TRY_ASSIGN(const config::Config config, load_config(arguments));

  const std::string user = config.text("USERNAME");
  const bool own = !arguments.has("allusers") && query.selection().ids().empty() && query.selection().owners().empty();
  if (own && !is_queue_super_user(config, user)) query.mutable_selection()->add_owners(user);

  const bool analyses = arguments.has("analyze") || arguments.has("better-analyze");
  TRY_ASSIGN(const int exit_status, for_each_queue(arguments, config, [&](wire::ScheddClient& schedd) -> Status {
               if (analyses) {
                 if (arguments.has("global")) TRY(print_banner(schedd, page.now));
                 TRY(run_analysis(arguments, config, schedd, query));
               } else if (listing) {
                 pb::JobQuery widened = query;
                 if (arguments.has("dag")) TRY(select_dag_nodes(schedd, *widened.mutable_selection()));
                 TRY(list_jobs(schedd, widened, *listing));
               } else {
                 TRY(print_queue(arguments, schedd, query, view, page, own ? user : ""));
               }
               return {};
             }));
  if (listing && !analyses) listing->finish();
  return exit_status;
}

// The expression that is true of the job at which -since or -completedsince stops.
Result<std::string> history_end(const Arguments& arguments) {
  std::vector<std::string> ends;
  if (const auto since = arguments.value("since")) {
    if (const auto id = parse_job_id(*since)) {
      ends.push_back(fmt::format("ClusterId == {0} && ({1} < 0 || ProcId == {1})", id->cluster, id->proc));
    } else {
      TRY_ASSIGN(const classad::Expr expr, parse_user_expr(*since, "-since"));
      ends.push_back("(" + classad::to_string(expr) + ") =?= true");
    }
  }
  if (const auto time = arguments.value("completedsince")) {
    TRY_ASSIGN(const classad::Expr expr, parse_user_expr(*time, "-completedsince"));
    ends.push_back("CompletionDate > 0 && CompletionDate <= (" + classad::to_string(expr) + ")");
  }
  return join(ends, " || ");
}

Result<int> run_history(const Arguments& arguments) {
  TRY_ASSIGN(pb::JobQuery query, query_of(arguments, {}));
  query.set_history(true);
  query.set_oldest_first(arguments.has("forwards"));
  TRY_ASSIGN(*query.mutable_until(), history_end(arguments));
  TRY_ASSIGN(const Page page, standard_page(arguments));
  TRY_ASSIGN(std::unique_ptr<Listing> listing, requested_listing(arguments, page, EmptyJson::array));
  if (!listing) listing = job_table(JobView::history, {}, page);
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(wire::ScheddClient schedd, connect_schedd(config, arguments));
  TRY(list_jobs(schedd, query, *listing));
  listing->finish();
  return 0;
}

constexpr auto kQueueOptions = with_listing_options({
    {"all|users", "", "Show every user's jobs."},
    {"sub|mitter", "USER", "Show this user's jobs."},
    {"lim|it", "COUNT", "Show at most so many jobs."},
    {"b|atch", "", "Show a line for each batch of jobs, as is the default."},
    {"nob|atch", "", "Show a line for each job."},
    {"r|un running", "", "Show the jobs that are running, and where."},
    {"ho|ld he|ld", "", "Show the jobs that are held, and why."},
    {"id|le", "", "Show the jobs that are waiting."},
    {"io", "", "Show how much each job has transferred."},
    {"che|ckpoints", "", "Show each job's checkpoints, and the work that a crash would lose."},
    {"dag", "", "Include the jobs of the DAGs that are named. With -nobatch, show each beneath its DAG."},
    {"cpu|time", "", "Show processor time in place of run time."},
    {"cur|rentrun", "", "Count only the current run's time."},
    {"t|otals", "", "Show only the totals."},
    {"ana|lyze analyse", "[:summary]", "Say why jobs are not running. With :summary, in one line each."},
    {"bet|ter-analyze better-analyse", "[:summary]", "The same, with how many slots meet each clause."},
    {"mach|ine", "NAME", "Analyse against this machine alone."},
    {"str|eam-results", "", "Print jobs as they arrive, as is the default."},
    {"g|lobal", "", "Show the queue of every submit host."},
    kNameOption,
    kPoolOption,
});

constexpr auto kHistoryOptions = with_listing_options({
    {"lim|it m|atch", "COUNT", "Show at most so many jobs."},
    {"forw|ards", "", "Show the oldest first."},
    {"b|ackwards", "", "Show the newest first, as is the default."},
    {"si|nce", "JOB|EXPR", "Stop at this job, or at the first for which the expression is true."},
    {"comp|letedsince", "TIME", "Stop at the first job that had completed by this Unix time."},
    {"str|eam-results", "", "Print jobs as they arrive, as is the default."},
    kNameOption,
    kPoolOption,
});

}  // namespace

extern const Tool kQueueTool{
    .name = "condor_q",
    .summary = "show the jobs in the queue",
    .operands = "[JOB | CLUSTER | USER]...",
    .description =
        "With no job or user named, shows your own jobs; an administrator sees everyone's. The states are I idle, "
        "R running, < and > transferring input and output, S suspended, H held, C completed and X removed.\n\n"
        "  condor_q -analyze 12.0\n"
        "  condor_q -constraint 'RequestMemory > 4096' -af:jh Owner RequestMemory",
    .options = kQueueOptions,
    .run = run_queue,
};

extern const Tool kHistoryTool{
    .name = "condor_history",
    .summary = "show the jobs that have left the queue",
    .operands = "[JOB | CLUSTER | USER]...",
    .description = "  condor_history -limit 10\n  condor_history 12 -af:j ExitCode RemoteWallClockTime",
    .options = kHistoryOptions,
    .run = run_history,
};

}  // namespace gleaner::tools
