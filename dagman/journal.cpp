#include "dagman/journal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "dagman/words.h"
#include "job/attributes.h"

namespace gleaner::dagman {
namespace {

constexpr std::string_view kJournalMark = "gleaner-dag-journal";
constexpr int kJournalVersion = 1;
constexpr std::size_t kMaxJournalBytes = std::size_t{4} << 30;

template <class Pairs>
std::string job_counts_text(const Pairs& pairs) {
  std::vector<std::string> items;
  for (const auto& [key, jobs] : pairs) items.push_back(fmt::format("{}:{}", key, jobs));
  return items.empty() ? "-" : join(items, ",");
}

Result<std::vector<std::pair<int, int>>> read_job_counts(std::string_view text, int least_key) {
  std::vector<std::pair<int, int>> pairs;
  if (text == "-") return pairs;
  for (std::string& item : split(text, ",")) {
    std::ranges::replace(item, ':', ' ');
    Words parts(item);
    TRY_ASSIGN(const int key, parts.number("a cluster or result", least_key));
    TRY_ASSIGN(const int jobs, parts.number("a number of jobs", 1, 1 << 28));
    pairs.emplace_back(key, jobs);
  }
  return pairs;
}

std::string node_line(const Node& node, const Progress& progress) {
  return fmt::format("node {} {} {} {} {} {} {} {}\n", node.name, name_of_state(progress.state), progress.retry,
                     progress.pre_result, progress.result, job_counts_text(progress.clusters),
                     job_counts_text(progress.ends), printable(progress.details));
}

std::string summary_line(const JournalSummary& summary) {
  return fmt::format("dag {} {} {} {}\n", static_cast<int>(summary.standing.status), summary.standing.abort_status,
                     summary.unconfirmed, summary.exit_status.value_or(-1));
}

Result<Progress> read_progress(Words& words) {
  Progress progress;
  const auto state = std::ranges::find(kNodeStateNames, words.next());
  if (state == kNodeStateNames.end()) return Diagnostic{"there is no such state"};
  progress.state = static_cast<NodeState>(state - kNodeStateNames.begin());
  TRY_ASSIGN(progress.retry, words.number("the retry", 0));
  TRY_ASSIGN(progress.pre_result, words.number("a result"));
  TRY_ASSIGN(progress.result, words.number("a result"));
  TRY_ASSIGN(const auto clusters, read_job_counts(words.next(), 1));
  for (const auto& [id, jobs] : clusters) progress.clusters.push_back({id, jobs});
  TRY_ASSIGN(const auto ends, read_job_counts(words.next(), INT32_MIN));
  progress.ends.insert(ends.begin(), ends.end());
  if (progress.state == NodeState::queued && progress.clusters.empty()) return Diagnostic{"a cluster is missing"};
  progress.details = words.rest();
  return progress;
}

Result<JournalSummary> read_summary(Words& words) {
  JournalSummary summary;
  TRY_ASSIGN(const int status, words.number("the status", 0, static_cast<int>(DagStatus::halted)));
  summary.standing.status = static_cast<DagStatus>(status);
  TRY_ASSIGN(summary.standing.abort_status, words.number("an exit status"));
  TRY_ASSIGN(summary.unconfirmed, words.number("a cluster", 0));
  TRY_ASSIGN(const int exit_status, words.number("an exit status", -1));
  if (exit_status >= 0) summary.exit_status = exit_status;
  return summary;
}

class JournalReader {
 public:
  explicit JournalReader(const Dag& dag) : dag_(dag) { saved.nodes.resize(dag.nodes.size()); }

  Status take(Words words) {
    const std::string_view kind = words.next();
    if (kind == "node") {
      const std::string name(words.next());
      TRY_ASSIGN(Progress progress, read_progress(words));
      if (const auto node = dag_.by_name.find(name); node != dag_.by_name.end()) {
        entry_.emplace_back(node->second, std::move(progress));
      } else if (!progress.clusters.empty() || progress.state == NodeState::done) {
        saved.lost_node = name;
      }
    } else if (kind == "dag") {
      TRY_ASSIGN(saved.summary, read_summary(words));
      for (auto& [id, progress] : std::exchange(entry_, {})) saved.nodes[id] = std::move(progress);
      has_entry = true;
    } else if (kind == "job") {
      for (std::int64_t* field : {&saved.header.cluster, &saved.header.queue_date, &saved.header.next_rescue}) {
        const auto number = parse_int(words.next());
        if (!number) return Diagnostic{"a number is missing"};
        *field = *number;
      }
    } else {
      return Diagnostic{"there is no such line"};
    }
    return {};
  }

  SavedRun saved;
  bool has_entry = false;

 private:
  const Dag& dag_;
  std::vector<std::pair<NodeId, Progress>> entry_;
};

}  // namespace

JournalHeader JournalHeader::of(const classad::ClassAd& job) {
  return {job.get_int(job::attr::kClusterId).value_or(0), job.get_int(job::attr::kQDate).value_or(0)};
}

Result<std::optional<SavedRun>> read_journal(const std::string& path, const Dag& dag) {
  const Result<std::string> bytes = read_file(path, kMaxJournalBytes);
  if (!bytes && bytes.error().code == ENOENT) return std::optional<SavedRun>();
  TRY(bytes);
  // A crash can tear the last line, and a power cut can leave zeros in place of what was not yet synced.
  std::string_view text = std::string_view(*bytes).substr(0, bytes->find('\0'));
  text = text.substr(0, text.rfind('\n') + 1);
  const auto next_line = [&text] {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return Words(line);
  };
  const auto damaged = [&path](std::string_view why, int line) {
    return Diagnostic{fmt::format("this journal is damaged: {}", why),
                      "remove the DAG's job, delete the journal, and submit the DAG again", path, line};
  };

  Words first = next_line();
  if (first.next() != kJournalMark) return damaged("it does not begin as one", 1);
  if (parse_int(first.rest()) != kJournalVersion) {
    return Diagnostic{"this journal was written by a newer Gleaner", "run the DAG with that version", path};
  }
  JournalReader reader(dag);
  for (int line = 2; !text.empty(); ++line) {
    if (const Status taken = reader.take(next_line()); !taken) return damaged(taken.error().cause, line);
  }
  if (!reader.has_entry) return damaged("it was cut short", 0);
  return std::optional(std::move(reader.saved));
}

Result<Journal> Journal::create(const std::string& path, const Dag& dag, const JournalHeader& header,
                                const std::vector<Progress>& nodes, const JournalSummary& summary) {
  std::string text = fmt::format("{} {}\njob {} {} {}\n", kJournalMark, kJournalVersion, header.cluster,
                                 header.queue_date, header.next_rescue);
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (nodes[id] != Progress()) text += node_line(dag.nodes[id], nodes[id]);
  }
  TRY(replace_file_durably(path, text + summary_line(summary)));
  TRY_ASSIGN(Fd file, open_file(path, O_WRONLY | O_APPEND));
  return Journal(path, std::move(file), dag, summary);
}

Status Journal::append(std::span<const NodeId> changed, const std::vector<Progress>& nodes,
                       const JournalSummary& summary) {
  if (changed.empty() && summary == summary_) return {};
  summary_ = summary;
  std::string text;
  for (const NodeId id : changed) text += node_line(dag_->nodes[id], nodes[id]);
  const Status written = write_all(file_.get(), text + summary_line(summary));
  return written ? written : system_error("write " + path_, written.error().code);
}

Status Journal::sync() { return ::fdatasync(file_.get()) == 0 ? Status() : system_error("sync " + path_); }

}  // namespace gleaner::dagman
