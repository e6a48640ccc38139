#include "tools/job_views.h"

#include "base/files.h"
#include "base/text.h"
#include "job/attributes.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;
using job::JobStatus;
namespace attr = job::attr;

struct Shown {
  const ClassAd& ad;
  const JobViewOptions& options;
  UnixTime now;
  std::size_t depth = 0;  // How many DAGs are shown above it.

  std::int64_t number(const classad::Name& name) const { return number_of(ad, name); }
  std::string text(const classad::Name& name) const { return text_of(ad, name); }
};

struct JobColumn {
  const char* heading;
  int width;
  const char* attributes;
  std::string (*cell)(const Shown&);
};

JobStatus status_of(const ClassAd& job) { return static_cast<JobStatus>(number_of(job, attr::kJobStatus)); }

bool is_on_a_machine(JobStatus status) {
  return status == JobStatus::running || status == JobStatus::transferring_output || status == JobStatus::suspended;
}

UnixTime run_start(const Shown& job) {
  if (!is_on_a_machine(status_of(job.ad))) return job.now;
  const UnixTime start = std::max(job.number(attr::kShadowBday), job.number(attr::kJobCurrentStartDate));
  return start > 0 ? start : job.now;
}

std::string run_time(const Shown& job) {
  if (job.options.cpu_time) return duration_text(job.number(attr::kRemoteUserCpu) + job.number(attr::kRemoteSysCpu));
  return duration_text(job.now - run_start(job) +
                       (job.options.current_run ? 0 : job.number(attr::kRemoteWallClockTime)));
}

std::string past_run_time(const Shown& job) {
  const std::int64_t seconds = job.number(attr::kRemoteWallClockTime);
  return seconds > 0 || job.number(attr::kNumJobStarts) > 0 || status_of(job.ad) == JobStatus::completed
             ? duration_text(seconds)
             : "";
}

std::string status_letter(const Shown& job) {
  constexpr std::string_view kLetters = "?IRXCH>S";
  if (status_of(job.ad) == JobStatus::running) {
    if (job.number(attr::kTransferringOutput) != 0) return ">";
    if (job.number(attr::kTransferringInput) != 0) return "<";
  }
  const auto status = static_cast<std::size_t>(job.number(attr::kJobStatus));
  return {kLetters[status < kLetters.size() ? status : 0]};
}

std::string owner(const Shown& job) {
  const bool node = job.options.dag && job.ad.contains(attr::kDAGManJobId) && job.ad.contains(attr::kDAGNodeName);
  if (!node) return job.text(attr::kOwner);
  return std::string(std::max<std::size_t>(job.depth, 1), ' ') + "|-" + job.text(attr::kDAGNodeName);
}

std::string size_in_mib(const Shown& job) {
  const auto used = job.ad.get_real(attr::kMemoryUsage);
  return fmt::format("{:.1f}", used.value_or(static_cast<double>(job.number(attr::kImageSize)) / 1024));
}

std::string arguments(const Shown& job) {
  const std::string text = job.text(attr::kArguments);
  return text.empty() ? job.text(attr::kArgs) : text;
}

std::string short_command(const Shown& job) {
  if (job.ad.contains(attr::kJobDescription)) return "(" + job.text(attr::kJobDescription) + ")";
  const std::string program = job.text(attr::kCmd);
  const std::string words = arguments(job);
  return std::string(name_of(program)) + (words.empty() ? "" : " " + words);
}

std::string universe(const Shown& job) {
  switch (static_cast<job::Universe>(job.number(attr::kJobUniverse))) {
    case job::Universe::standard:
      return "Standard";
    case job::Universe::vanilla:
      return "Vanilla";
    case job::Universe::scheduler:
      return "Scheduler";
    case job::Universe::java:
      return "Java";
    case job::Universe::parallel:
      return "Parallel";
    case job::Universe::local:
      return "Local";
  }
  return "Unknown";
}

// What a crash of the machine would lose: the time that the job has executed since its last checkpoint.
std::string work_at_risk(const Shown& job) {
  const UnixTime executing_since = job.number(attr::kJobCurrentStartExecutingDate);
  if (executing_since < run_start(job)) return duration_text(0);
  const UnixTime from = std::max(executing_since, job.number(attr::kLastCkptTime));
  const UnixTime until = status_of(job.ad) == JobStatus::suspended ? job.number(attr::kLastSuspensionTime) : job.now;
  return duration_text(std::max<std::int64_t>(until - from - job.number("UncommittedSuspensionTime"), 0));
}

template <const classad::Name& Name>
std::string value(const Shown& job) {
  return plain_text(job.ad.evaluate(Name));
}
template <const classad::Name& Name>
std::string count(const Shown& job) {
  return std::to_string(job.number(Name));
}
template <const classad::Name& Name>
std::string date(const Shown& job) {
  return job.number(Name) > 0 ? date_text(job.number(Name)) : "";
}
template <const classad::Name& Name>
std::string bytes(const Shown& job) {
  return byte_count(job.number(Name));
}

constexpr JobColumn kId{" ID", -8, "ClusterId ProcId", [](const Shown& job) { return id_text(id_of(job.ad)); }};
constexpr JobColumn kOwner{"OWNER", -14, "Owner DAGManJobId DAGNodeName", owner};
constexpr JobColumn kSubmitted{"SUBMITTED", 11, "QDate", date<attr::kQDate>};
constexpr JobColumn kRunTime{"RUN_TIME", 12,
                             "JobStatus ShadowBday JobCurrentStartDate RemoteWallClockTime RemoteUserCpu RemoteSysCpu",
                             run_time};
constexpr JobColumn kStatus{"ST", -2, "JobStatus TransferringInput TransferringOutput", status_letter};
constexpr JobColumn kHost{"HOST(S)", 0, "RemoteHost", [](const Shown& job) { return job.text(attr::kRemoteHost); }};

constexpr JobColumn kJobs[] = {
    kId,
    kOwner,
    kSubmitted,
    kRunTime,
    kStatus,
    {"PRI", -3, "JobPrio", count<attr::kJobPrio>},
    {"SIZE", 4, "MemoryUsage ImageSize", size_in_mib},
    {"CMD", 0, "JobDescription Cmd Args Arguments", short_command},
};
constexpr JobColumn kHeld[] = {
    kId,
    kOwner,
    {"HELD_SINCE", -11, "EnteredCurrentStatus", date<attr::kEnteredCurrentStatus>},
    {"HOLD_REASON", 0, "HoldReason", value<attr::kHoldReason>},
};
constexpr JobColumn kRunning[] = {kId, kOwner, kSubmitted, kRunTime, kHost};
constexpr JobColumn kIdle[] = {
    kId,
    kOwner,
    {"UNIVERSE", -9, "JobUniverse", universe},
    {"CPUS", 4, "RequestCpus", count<attr::kRequestCpus>},
    {"MEMORY", 6, "RequestMemory", count<attr::kRequestMemory>},
    {"STARTS", 6, "NumJobStarts", count<attr::kNumJobStarts>},
    {"LAST_HOST", 0, "LastRemoteHost", value<attr::kLastRemoteHost>},
};
constexpr JobColumn kIo[] = {
    kId,
    kOwner,
    {"RUNS", 4, "NumJobStarts", count<attr::kNumJobStarts>},
    kStatus,
    {"INPUT", 9, "BytesRecvd", bytes<attr::kBytesRecvd>},
    {"OUTPUT", 9, "BytesSent", bytes<attr::kBytesSent>},
};
constexpr JobColumn kCheckpoints[] = {
    kId,
    kOwner,
    kRunTime,
    kStatus,
    {"CKPTS", 5, "NumCkpts", count<attr::kNumCkpts>},
    {"RESUMED", 7, "NumRestarts", count<attr::kNumRestarts>},
    {"LAST_CKPT", 11, "LastCkptTime", date<attr::kLastCkptTime>},
    {"AT_RISK", 12, "JobCurrentStartExecutingDate LastSuspensionTime UncommittedSuspensionTime", work_at_risk},
    kHost,
};
constexpr JobColumn kHistory[] = {
    {" ID", -7, "ClusterId ProcId", [](const Shown& job) { return id_of(job.ad).text(); }},
    kOwner,
    {"SUBMITTED", -11, "QDate", date<attr::kQDate>},
    {"RUN_TIME    ", 12, "RemoteWallClockTime NumJobStarts", past_run_time},
    kStatus,
    {"COMPLETED", -11, "CompletionDate",
     [](const Shown& job) {
       return status_of(job.ad) == JobStatus::completed ? date<attr::kCompletionDate>(job) : "";
     }},
    {"CMD            ", 0, "Cmd Args Arguments",
     [](const Shown& job) { return job.text(attr::kCmd) + " " + arguments(job); }},
};

// In the order of JobView.
constexpr std::span<const JobColumn> kViews[] = {kJobs, kHeld, kRunning, kIdle, kIo, kCheckpoints, kHistory};

class JobTable : public Listing {
 public:
  JobTable(std::span<const JobColumn> columns, const JobViewOptions& options, const Page& page)
      : columns_(columns),
        options_(options),
        now_(page.now),
        table_(headings(), page.write, {.line_limit = page.line_limit}) {}

  std::vector<std::string> attributes() const override {
    std::string names;
    for (const JobColumn& column : columns_) names.append(column.attributes) += ' ';
    return split(names);
  }

  void add(const ClassAd& ad) override {
    if (!options_.dag) return table_.add(row_of(ad, 0));
    // A DAG's job comes before its nodes' jobs, since it is older.
    const auto dag = paths_.find(number_of(ad, attr::kDAGManJobId));
    Path path = dag == paths_.end() ? Path() : dag->second;
    path.push_back(id_of(ad).cluster);
    tree_.emplace(path, row_of(ad, path.size() - 1));
    paths_.emplace(id_of(ad).cluster, std::move(path));
  }

  void finish() override {
    for (auto& [path, row] : tree_) table_.add(std::move(row));
    table_.finish();
  }

 private:
  using Path = std::vector<std::int64_t>;  // The clusters of a job's DAGs, outermost first, and its own.

  Row row_of(const ClassAd& ad, std::size_t depth) const {
    Row row;
    row.reserve(columns_.size());
    for (const JobColumn& column : columns_) row.push_back(column.cell({ad, options_, now_, depth}));
    return row;
  }

  std::vector<Column> headings() const {
    std::vector<Column> all;
    for (const JobColumn& column : columns_) {
      all.push_back({column.heading, column.width});
      if (column.cell == run_time && options_.cpu_time) all.back().heading = "CPU_TIME";
      if (column.cell == owner && options_.dag) all.back() = {"OWNER/NODENAME", -17};
    }
    return all;
  }

  std::span<const JobColumn> columns_;
  JobViewOptions options_;
  UnixTime now_;
  Table table_;
  std::map<std::int64_t, Path> paths_;
  std::multimap<Path, Row> tree_;
};

class BatchTable : public Listing {
 public:
  BatchTable(bool sees_whole_clusters, Page page) : tally_(sees_whole_clusters), page_(std::move(page)) {}

  std::vector<std::string> attributes() const override { return BatchTally::attributes(); }
  void add(const ClassAd& ad) override { tally_.add(ad); }

  void finish() override {
    constexpr std::ptrdiff_t kHoldColumn = 6;
    const std::vector<Batch> batches = tally_.batches();
    const bool holds =
        batches.empty() || std::any_of(batches.begin(), batches.end(), [](const Batch& b) { return b.held > 0; });
    std::vector<Column> columns = {{"OWNER"},         {"BATCH_NAME", batches.empty() ? -13 : -11},
                                   {"SUBMITTED", 11}, {"DONE", 6},
                                   {"RUN ", 6},       {"IDLE", 6},
                                   {"HOLD", 6},       {"TOTAL", 6},
                                   {"JOB_IDS"}};
    if (!holds) columns.erase(columns.begin() + kHoldColumn);
    Table table(std::move(columns), page_.write);
    const auto shown = [](std::int64_t count) { return count > 0 ? std::to_string(count) : "_"; };
    for (const Batch& batch : batches) {
      Row row = {batch.owner,       batch.name,           date_text(batch.submitted),
                 shown(batch.done), shown(batch.running), shown(batch.idle),
                 shown(batch.held), shown(batch.total),   batch.ids()};
      if (!holds) row.erase(row.begin() + kHoldColumn);
      table.add(std::move(row));
    }
    table.finish();
  }

 private:
  BatchTally tally_;
  Page page_;
};

bool count_if_unfinished(const ClassAd& job, Batch& batch) {
  const JobStatus status = status_of(job);
  if (status == JobStatus::completed || status == JobStatus::removed) return false;
  ++(status == JobStatus::idle ? batch.idle : status == JobStatus::held ? batch.held : batch.running);
  return true;
}

void merge(Batch& into, const Batch& later) {
  const auto queued = [](const Batch& batch) { return batch.first.cluster != 0; };
  if (!queued(into)) into.first = later.first;
  if (queued(later)) into.last = later.last;
  into.add_counts(later);
}

}  // namespace

std::unique_ptr<Listing> job_table(JobView view, const JobViewOptions& options, const Page& page) {
  return std::make_unique<JobTable>(kViews[static_cast<std::size_t>(view)], options, page);
}

std::unique_ptr<Listing> batch_table(bool sees_whole_clusters, const Page& page) {
  return std::make_unique<BatchTable>(sees_whole_clusters, page);
}

void Batch::add_counts(const Batch& other) {
  running += other.running;
  idle += other.idle;
  held += other.held;
  done += other.done;
  total += other.total;
}

std::string Batch::ids() const {
  if (first.cluster == 0) return "";
  if (first == last) return first.text();
  return first.text() + (first.cluster == last.cluster ? "-" + std::to_string(last.proc) : " ... " + last.text());
}

std::vector<std::string> BatchTally::attributes() {
  return split(
      "ClusterId ProcId Owner JobBatchName QDate JobStatus TotalSubmitProcs JobMaterializeNextProcId "
      "DAGManJobId DAG_NodesTotal DAG_NodesDone");
}

void BatchTally::add(const ClassAd& job) {
  static const classad::Name kNextProc("JobMaterializeNextProcId");
  if (add_to_dag(job)) return;
  const job::JobId id = id_of(job);
  const std::string name = text_of(job, attr::kJobBatchName);
  Cluster& cluster = clusters_[id.cluster][name];
  Batch& batch = cluster.batch;
  if (cluster.seen++ == 0) {
    batch.owner = text_of(job, attr::kOwner);
    batch.name = name.empty() ? "ID: " + std::to_string(id.cluster) : name;
    batch.submitted = number_of(job, attr::kQDate);
    batch.total = number_of(job, attr::kTotalSubmitProcs);
    batch.first = id;
    if (job.contains(kNextProc)) cluster.unmaterialized = batch.total - number_of(job, kNextProc);
  }
  batch.last = id;
  if (!count_if_unfinished(job, batch)) ++batch.done;
}

// A DAG's row has its nodes as the total and as done, and its nodes' jobs in the other columns.
bool BatchTally::add_to_dag(const ClassAd& job) {
  static const classad::Name kTotal("DAG_NodesTotal"), kDone("DAG_NodesDone");
  const bool manages = job.contains(kTotal);
  if (!manages && dags_.empty()) return false;
  const job::JobId id = id_of(job);
  const std::string name = text_of(job, attr::kJobBatchName);
  if (name.empty()) return false;
  const auto parent = dags_.find({number_of(job, attr::kDAGManJobId), name});
  if (!manages && parent == dags_.end()) return false;

  const bool is_node = parent != dags_.end();
  Cluster& dag = is_node ? *parent->second : clusters_[id.cluster][name];
  Batch& batch = dag.batch;
  if (!is_node) {
    clusters_[id.cluster].erase("");  // A watcher may have seen it before it had a name.
    batch = {text_of(job, attr::kOwner), name, number_of(job, attr::kQDate)};
    batch.first = batch.last = id;
    dag.is_dag = true;
  }
  if (manages) {
    dags_[{id.cluster, name}] = &dag;
    batch.total += number_of(job, kTotal);
    batch.done += number_of(job, kDone);
    if (status_of(job) == JobStatus::held) ++batch.held;
  } else {
    if (dag.seen++ == 0) batch.first = id;
    batch.last = id;
    count_if_unfinished(job, batch);
  }
  return true;
}

void BatchTally::restart() {
  dags_.clear();
  for (auto& [number, parts] : clusters_) {
    for (auto& [name, cluster] : parts) {
      const Batch& old = cluster.batch;
      const std::int64_t total = cluster.is_dag ? old.total : parts.size() == 1 ? std::max(old.total, cluster.seen) : 0;
      cluster = {.batch = {.owner = old.owner, .name = old.name, .submitted = old.submitted, .total = total}};
    }
  }
}

std::vector<Batch> BatchTally::batches() const {
  std::vector<Batch> all;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const auto& [number, parts] : clusters_) {
    for (const auto& [name, cluster] : parts) {
      Batch batch = cluster.batch;
      // Nothing says which of a cluster's several batches its departed jobs were in.
      if (!cluster.is_dag) batch.total = parts.size() == 1 ? std::max(batch.total, cluster.seen) : cluster.seen;
      if (sees_whole_clusters_ && !cluster.is_dag)
        batch.done += std::max<std::int64_t>(batch.total - cluster.seen - cluster.unmaterialized, 0);
      const auto [place, is_new] = places.try_emplace({batch.owner, batch.name}, all.size());
      if (is_new) {
        all.push_back(std::move(batch));
      } else {
        merge(all[place->second], batch);
      }
    }
  }
  std::stable_sort(all.begin(), all.end(), [](const Batch& a, const Batch& b) { return a.owner < b.owner; });
  return all;
}

}  // namespace gleaner::tools
