// The tools that follow jobs as they run: condor_watch_q and condor_tail. Both ask the schedd again at intervals.
#include <poll.h>
#include <unistd.h>

#include "base/text.h"
#include "job/attributes.h"
#include "tools/columns.h"
#include "tools/job_views.h"
#include "tools/pool_access.h"
#include "wire/convert.h"

namespace gleaner::tools {
namespace {

constexpr int kPollMilliseconds = 500;
constexpr int kMostTransfersShown = 8;
constexpr std::int64_t kMostBytesAtOnce = 1 << 20;

// False if the reader of our output has gone.
bool pause_between_polls() {
  flush_out();
  pollfd output{.fd = STDOUT_FILENO};
  return !output_closed() && ::poll(&output, 1, kPollMilliseconds) <= 0;
}

struct ExitCondition {
  std::string grouper, status;
  int code = 0;
};

Result<ExitCondition> parse_exit_condition(const std::string& text) {
  const std::vector<std::string> parts = split(lower(text));
  const auto among = [&](std::size_t i, std::initializer_list<std::string_view> words) {
    return i < parts.size() && std::find(words.begin(), words.end(), parts[i]) != words.end();
  };
  const std::int64_t code = parts.size() == 3 ? parse_int(parts[2]).value_or(-1) : 0;
  if (!among(0, {"all", "any", "none"}) || !among(1, {"active", "done", "idle", "held"}) || parts.size() > 3 ||
      code < 0 || code > 255) {
    return Diagnostic{"-exit " + printable(text) + " is no condition",
                      "write all, any or none; then active, done, idle or held; then an exit status: -exit any,held,1"};
  }
  return ExitCondition{parts[0], parts[1], static_cast<int>(code)};
}

bool is_met(const ExitCondition& condition, const Batch& all) {
  const std::int64_t count = condition.status == "done"   ? all.done
                             : condition.status == "idle" ? all.idle
                             : condition.status == "held" ? all.held
                                                          : all.total - all.done;
  return condition.grouper == "all" ? count == all.total : (count > 0) == (condition.grouper == "any");
}

Batch sum_of(const std::vector<Batch>& batches) {
  Batch all;
  for (const Batch& batch : batches) all.add_counts(batch);
  return all;
}

std::string progress_bar(const Batch& batch, std::int64_t width) {
  std::string bar;
  std::int64_t jobs = 0;
  for (const auto& [count, mark] : {std::pair{batch.done, '#'}, {batch.running, '='}, {batch.held, '!'}}) {
    jobs += count;
    bar.resize(static_cast<std::size_t>(jobs * width / std::max({batch.total, jobs, std::int64_t{1}})), mark);
  }
  bar.resize(static_cast<std::size_t>(width), '-');
  return "[" + bar + "]";
}

std::string progress_text(const std::vector<Batch>& batches) {
  std::string text;
  Table table({{"BATCH", -6}, {"IDLE", 5}, {"RUN", 4}, {"HOLD", 5}, {"DONE", 5}, {"TOTAL", 6}, {" JOB_IDS"}, {""}},
              [&](std::string_view line) { text += line; });
  const auto shown = [](std::int64_t count) { return count > 0 ? std::to_string(count) : "-"; };
  for (const Batch& batch : batches) {
    table.add({batch.name, shown(batch.idle), shown(batch.running), shown(batch.held), shown(batch.done),
               shown(batch.total), " " + batch.ids(), progress_bar(batch, 20)});
  }
  table.finish();
  const Batch all = sum_of(batches);
  return text + fmt::format("\n{}\n\nTotal: {} jobs; {} done, {} idle, {} running, {} held\n", progress_bar(all, 76),
                            all.total, all.done, all.idle, all.running, all.held);
}

// A line for a job whose files have been on their way for a while.
std::string transfer_line(const classad::ClassAd& job) {
  const auto moved = job.get_int("BytesTransferred");
  if (!moved) return {};
  const bool input = job.get_bool(job::attr::kTransferringInput).value_or(false);
  const std::int64_t mebibytes = input ? job.get_int(job::attr::kTransferInputSizeMB).value_or(0) : 0;
  const std::int64_t total = std::clamp<std::int64_t>(mebibytes, 0, INT32_MAX) << 20;
  return fmt::format("Job {} has {} {}{}\n", id_of(job).text(), input ? "received" : "sent back", byte_count(*moved),
                     total >= *moved ? " of " + byte_count(total) : "");
}

// Replaces the last display on a terminal, and elsewhere follows it.
void show_progress(const std::string& previous, const std::string& text) {
  if (terminal_width() == 0) {
    print("{}{}", previous.empty() ? "" : "...\n", text);
    return;
  }
  if (!previous.empty()) print("\x1b[{}F\x1b[J", std::count(previous.begin(), previous.end(), '\n'));
  print("\x1b[?7l{}\x1b[?7h", text);  // A line that wrapped would spoil the count.
}

Result<pb::JobQuery> watched_jobs(const Arguments& arguments, const config::Config& config) {
  pb::JobQuery query;
  for (const Given& given : arguments.given) {
    if (!given.name.empty() && given.name != "users" && given.name != "clusters") continue;
    for (const std::string& value : given.values) TRY(select_operand(value, *query.mutable_selection()));
  }
  for (pb::JobId& id : *query.mutable_selection()->mutable_ids()) id.set_proc(-1);
  if (query.selection().ids().empty() && query.selection().owners().empty()) {
    query.mutable_selection()->add_owners(config.text("USERNAME"));
  }
  std::vector<std::string> batches;
  for (const std::string& name : arguments.values("batches")) {
    batches.push_back("JobBatchName =?= " + classad::to_string(classad::Expr::of(name)));
  }
  query.mutable_selection()->set_constraint(join(batches, " || "));
  for (const std::string& name : BatchTally::attributes()) query.add_projection(name);
  for (const char* name : {"BytesTransferred", "TransferringInput", "TransferInputSizeMB"}) query.add_projection(name);
  return query;
}

Result<int> run_watch(const Arguments& arguments) {
  std::vector<ExitCondition> conditions;
  for (const std::string& text : arguments.values("exit")) {
    TRY_ASSIGN(conditions.emplace_back(), parse_exit_condition(text));
  }
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(const pb::JobQuery query, watched_jobs(arguments, config));
  TRY_ASSIGN(wire::ScheddClient schedd, connect_schedd(config, arguments));
  BatchTally tally(true);
  std::string shown;
  do {
    tally.restart();
    std::string transfers;
    TRY(schedd.query(query, [&](const classad::ClassAd& job) {
      tally.add(job);
      if (std::count(transfers.begin(), transfers.end(), '\n') < kMostTransfersShown) transfers += transfer_line(job);
    }));
    const std::vector<Batch> batches = tally.batches();
    if (batches.empty()) {
      print("No jobs found.\n");
      break;
    }
    if (const std::string text = progress_text(batches) + transfers; text != shown)
      show_progress(std::exchange(shown, text), text);
    const Batch all = sum_of(batches);
    for (const ExitCondition& condition : conditions) {
      if (!is_met(condition, all)) continue;
      print("Exiting with code {} because of condition \"{} {}\" at {}\n", condition.code, condition.grouper,
            condition.status, local_time(std::time(nullptr), "%Y-%m-%d %H:%M:%S"));
      return condition.code;
    }
    if (all.done >= all.total) break;
  } while (pause_between_polls());
  return 0;
}

// Nothing once the job has left the queue.
Result<std::optional<job::JobStatus>> status_of(wire::ScheddClient& schedd, job::JobId id) {
  pb::JobQuery query;
  wire::to_wire(id, query.mutable_selection()->add_ids());
  query.add_projection(job::attr::kJobStatus.str());
  std::optional<job::JobStatus> status;
  TRY(schedd.query(query, [&](const classad::ClassAd& job) {
    status = static_cast<job::JobStatus>(number_of(job, job::attr::kJobStatus));
  }));
  return status;
}

Result<std::vector<pb::PeekJob>> peeks_of(const Arguments& arguments, job::JobId id) {
  TRY_ASSIGN(const auto limit, arguments.number("maxbytes", 1));
  if (limit > kMostBytesAtOnce) return Diagnostic{fmt::format("-maxbytes is at most {}", kMostBytesAtOnce)};
  std::vector<pb::PeekJob> peeks;
  const auto add = [&]() -> pb::Peek& {
    wire::to_wire(id, peeks.emplace_back().mutable_job());
    pb::Peek& peek = *peeks.back().mutable_peek();
    peek.set_offset(-1);
    peek.set_limit(static_cast<std::uint32_t>(limit.value_or(1024)));
    return peek;
  };
  const std::vector<std::string> operands = arguments.operands();
  if (operands.size() == 1 && !arguments.has("no-stdout")) add();
  if (arguments.has("stderr")) add().set_standard_error(true);
  for (std::size_t i = 1; i < operands.size(); ++i) add().set_file(operands[i]);
  return peeks;
}

// Prints what is new in each file, and moves on past it.
Status print_news(wire::ScheddClient& schedd, std::vector<pb::PeekJob>& peeks) {
  for (pb::PeekJob& request : peeks) {
    TRY_ASSIGN(const pb::Peeked peeked, schedd.peek(request));
    if (!peeked.problem().empty()) return Diagnostic{printable(peeked.problem())};
    write_out(peeked.data());
    request.mutable_peek()->set_offset(peeked.next_offset());
    request.mutable_peek()->set_limit(kMostBytesAtOnce);
  }
  return {};
}

Result<int> run_tail(const Arguments& arguments) {
  using job::JobStatus;
  auto id = arguments.operands().empty() ? std::nullopt : parse_job_id(arguments.operands().front());
  if (!id) return Diagnostic{"no job is given", "write condor_tail 12.0"};
  id->proc = std::max(id->proc, 0);
  TRY_ASSIGN(std::vector<pb::PeekJob> peeks, peeks_of(arguments, *id));
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(wire::ScheddClient schedd, connect_schedd(config, arguments));
  bool started = false;
  do {
    const Status printed = print_news(schedd, peeks);
    if (printed && !arguments.has("follow")) break;
    started = started || printed;
    if (printed) continue;
    TRY_ASSIGN(const auto status, status_of(schedd, *id));
    const bool running = status == JobStatus::running || status == JobStatus::suspended;
    if (started && !running) break;
    // A job counts as running a little before and after its files are there.
    if (running && started) continue;
    if (arguments.has("auto-retry") && (running || status == JobStatus::idle)) continue;
    if (running) return printed.error();
    return Diagnostic{fmt::format("job {} is not {}", id->text(), status ? "running" : "in the queue"),
                      status ? "-auto-retry waits for it to start" : "its output is in the files that it named"};
  } while (pause_between_polls());
  return 0;
}

constexpr Option kWatchOptions[] = {
    {"u|sers", "USER...", "Watch these users' jobs."},
    {"c|lusters", "CLUSTER...", "Watch these clusters."},
    {"b|atches", "NAME...", "Watch only the batches with these names."},
    {"e|xit", "GROUP,STATE[,STATUS]",
     "End, with this exit status, once all, any or none of the jobs are active, done, idle or held."},
    kNameOption,
    kPoolOption,
};

constexpr Option kTailOptions[] = {
    {"f|ollow", "", "Go on printing until the job stops running."},
    {"m|axbytes", "COUNT", "Start this far from the end. The default is 1024."},
    {"stde|rr", "", "Print its standard error too."},
    {"no|-stdout", "", "Leave out its standard output."},
    {"a|uto-retry", "", "Wait for the job to start."},
    kNameOption,
    kPoolOption,
};

}  // namespace

extern const Tool kWatchQueueTool{
    .name = "condor_watch_q",
    .summary = "show the progress of jobs until they are done",
    .operands = "[CLUSTER | USER]...",
    .description = "Watches your own jobs unless told otherwise. In a bar, # is done, = running, ! held and - waiting.",
    .options = kWatchOptions,
    .run = run_watch,
};

extern const Tool kTailTool{
    .name = "condor_tail",
    .summary = "print the end of a running job's output",
    .operands = "JOB [FILE]...",
    .description = "Prints the job's standard output, or the named files of its scratch folder.",
    .options = kTailOptions,
    .run = run_tail,
};

}  // namespace gleaner::tools
