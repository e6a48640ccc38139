#include "job/submit.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "base/files.h"
#include "classad/parse.h"
#include "config/lines.h"
#include "job/attributes.h"
#include "job/parallel.h"
#include "job/queue_statement.h"
#include "job/steps.h"

namespace gleaner::job {
namespace {

using classad::ClassAd;
using classad::Expr;

constexpr std::size_t kMaxWarnings = 100;
constexpr const char* kCommandLine = "the command line";

// What a job has unless its description says otherwise.
Result<ClassAd> site_defaults(const Submission& submission, const config::Config& config) {
  ClassAd ad;
  ad.set(attr::kMyType, "Job");
  ad.set(attr::kTargetType, "Machine");
  ad.set(attr::kJobPrio, 0);
  ad.set(attr::kRank, 0.0);
  ad.set(attr::kFileSystemDomain, config.text("FILESYSTEM_DOMAIN"));
  for (const char* list : {"SUBMIT_EXPRS", "SUBMIT_ATTRS"}) {
    for (const std::string& entry : config.list(list)) {
      const std::string name = entry.starts_with('+') ? entry.substr(1) : entry;
      if (!classad::is_valid_name(name)) return config.problem(list, fmt::format("{} is no attribute's name", entry));
      TRY_ASSIGN(const Expr value, config.expression(name));
      if (value != Expr()) ad.set(name, value);
    }
  }
  ad.set(attr::kOwner, submission.owner);
  ad.set(attr::kQDate, submission.now);
  ad.set(attr::kJobStatus, static_cast<int>(JobStatus::idle));
  return ad;
}

// Both ads are in the order of their names, so one pass over the two finds what differs.
ClassAd differences(const ClassAd& job, const ClassAd& cluster) {
  ClassAd changed;
  auto mine = job.begin();
  auto shared = cluster.begin();
  while (mine != job.end() || shared != cluster.end()) {
    if (mine != job.end() && shared != cluster.end() && mine->name == shared->name) {
      if (mine->expr.identity() != shared->expr.identity() && mine->expr != shared->expr) {
        changed.set(mine->name, mine->expr);
      }
      ++mine;
      ++shared;
    } else if (shared == cluster.end() || (mine != job.end() && mine->name < shared->name)) {
      changed.set(mine->name, mine->expr);
      ++mine;
    } else {
      changed.set(shared->name, Expr());
      ++shared;
    }
  }
  return changed;
}

// What follows the keyword, if `line` is a queue statement.
std::optional<std::string_view> queue_arguments(std::string_view line) {
  constexpr std::string_view kKeyword = "queue";
  if (!istarts_with(line, kKeyword)) return std::nullopt;
  line.remove_prefix(kKeyword.size());
  if (!line.empty() && !line.starts_with(' ') && !line.starts_with('\t')) return std::nullopt;
  return line;
}

Diagnostic not_a_statement(const config::Statement& statement) {
  const std::string word = statement.text.substr(0, statement.text.find_first_of(" \t:"));
  std::string remedy = "write NAME = VALUE; a comment starts with #";
  if (find_submit_command(word)) remedy = fmt::format("write {} = VALUE", word);
  if (istarts_with(word, "queue") || config::likely_meant(word, {"queue"})) remedy = "did you mean queue?";
  return statement.place.problem(fmt::format("\"{}\" is not a statement", statement.text.substr(0, 200)), remedy);
}

class Submitter {
 public:
  Submitter(const Submission& submission, const config::Config& config, JobSink& sink, std::string folder,
            ClassAd defaults)
      : submission_(submission),
        sink_(sink),
        description_(submission, config),
        draft_(submission, config, description_, std::move(folder), [this](const Diagnostic& text) { warn(text); }),
        defaults_(std::move(defaults)) {}

  Result<std::int64_t> run() {
    std::vector<std::string> last_lines;
    if (submission_.queue) last_lines.push_back("queue " + *submission_.queue);
    for (const std::string& line : submission_.appends) {
      (queue_arguments(trim(line)) ? last_lines : appends_).push_back(line);
    }
    queue_on_command_line_ = !last_lines.empty();
    for (const std::string& line : submission_.before) TRY(read(line, kCommandLine));
    TRY(read(submission_.text, submission_.file));
    queue_on_command_line_ = false;
    for (const std::string& line : last_lines) TRY(read(line, kCommandLine));
    if (!queued_) {
      return Diagnostic{"there is no queue statement, so no job would be made", "end the description with: queue",
                        submission_.file};
    }
    if (jobs_ > 0) {
      for (const Diagnostic& warning : description_.unused()) warn(warning);
    }
    return jobs_;
  }

 private:
  Status read(const std::string& text, const std::string& file) {
    config::StatementReader reader(description_.macros(), description_.expansion());
    if (!submission_.may_run_commands) reader.refuse_commands();
    TRY(reader.push_text(text, file));
    while (true) {
      TRY_ASSIGN(auto statement, reader.next());
      if (!statement) break;
      if (statement->place.file == kCommandLine) statement->place.line = 0;
      if (statement->is_assignment()) {
        TRY(description_.assign(statement->name, statement->text, statement->place));
      } else if (const auto arguments = queue_arguments(statement->text); arguments && !appending_) {
        TRY(queue(*arguments, statement->place, reader));
      } else {
        return not_a_statement(*statement);
      }
    }
    for (const Diagnostic& warning : reader.warnings()) warn(warning);
    return {};
  }

  Result<QueueStatement> read_queue_statement(std::string_view arguments, config::StatementReader& reader) {
    TRY_ASSIGN(const std::string text, description_.macros().expand(arguments, description_.expansion()));
    TRY_ASSIGN(QueueStatement statement, parse_queue_statement(text));
    while (statement.continues) {
      const auto line = reader.next_line();
      if (!line) return Diagnostic{"the list of items is never closed", "end it with a line that holds only )"};
      TRY(statement.continue_with(line->text));
    }
    return statement;
  }

  Status queue(std::string_view arguments, const config::Place& place, config::StatementReader& reader) {
    if (queue_on_command_line_) {
      return place.problem("there is a queue statement both here and on the command line", "remove one of them");
    }
    queued_ = true;
    appending_ = true;
    for (const std::string& line : appends_) TRY(read(line, kCommandLine));
    appending_ = false;

    auto statement = read_queue_statement(arguments, reader);
    if (!statement) return place.locate(statement.error());
    const auto items = load_items(*statement, submission_.may_run_commands, submission_.may_read_stdin);
    if (!items) return place.locate(items.error());
    TRY(review(*statement, *items, place));

    description_.begin_queue(statement->variables, place);
    TRY(make_jobs(*statement, *items, place));
    description_.end_queue();
    return {};
  }

  // Refuses too many jobs before any is made, and points out lists that are unlikely to be what was meant.
  Status review(const QueueStatement& statement, const ItemList& items, const config::Place& place) {
    std::int64_t rows = 0;
    std::optional<Diagnostic> doubt;
    for (std::int64_t row = 0; row < items.size(); ++row) {
      if (!statement.slice.selects(row, items.size())) continue;
      ++rows;
      if (!doubt && statement.form == QueueStatement::Form::from)
        doubt = doubt_about(items[row], statement.variables.size());
    }
    if (doubt) warn(place.locate(*doubt));
    if (rows == 0) {
      warn(place.problem("this queue statement has no items, so it makes no job", "check its list or its patterns"));
      return {};
    }
    if (statement.count > (submission_.max_jobs - jobs_) / rows) {
      return place.problem(fmt::format("this would make more than {} jobs", submission_.max_jobs),
                           "submit them in several parts");
    }
    return {};
  }

  // As in HTCondor, what counts is the command as written, so one that varies by item stays in its cluster.
  Status choose_cluster(const config::Place& place) {
    const auto spellings = description_.spellings("executable");
    std::string executable = spellings.empty() ? "" : description_.macros().raw(spellings.front());
    if (jobs_ > 0 && executable == executable_) return {};
    if (jobs_ > 0 && submission_.single_cluster) {
      return place.problem("a new executable starts a second cluster", "leave out -single-cluster");
    }
    executable_ = std::move(executable);
    TRY_ASSIGN(next_.cluster, sink_.new_cluster());
    next_.proc = 0;
    defaults_.set(attr::kClusterId, next_.cluster);
    return {};
  }

  Status make_jobs(const QueueStatement& statement, const ItemList& items, const config::Place& place) {
    QueueItem& position = description_.position;
    bool first = true;
    for (position.row = 0; position.row < items.size(); ++position.row) {
      if (!statement.slice.selects(position.row, items.size())) continue;
      split_item(items[position.row], position.values);
      for (position.step = 0; position.step < statement.count; ++position.step) {
        if (std::exchange(first, false)) {
          TRY(choose_cluster(place));
          // In HTCondor this describes further nodes. Run apart, each part would take itself for the whole job.
          if (next_.proc > 0 && is_parallel(cluster_ad_)) {
            return place.problem("a second queue statement can't add nodes to a parallel job, as it does in HTCondor",
                                 "for one job, queue once with the whole machine_count; for separate jobs, list them "
                                 "in one queue statement");
          }
          draft_.reset(defaults_, steps());
        }
        TRY(make_job());
      }
    }
    return {};
  }

  std::vector<Step> steps() const {
    std::vector<Step> all;
    add_program_steps(description_, all);
    add_file_steps(all);
    add_parallel_steps(all);
    add_policy_steps(all);
    add_resource_steps(all);
    return all;
  }

  Status make_job() {
    description_.position.id = next_;
    if (const Status updated = draft_.update(); !updated) {
      Diagnostic problem = updated.error();
      if (next_.proc > 0) problem.cause += fmt::format(" (in the job with $(Process) = {})", next_.proc);
      return problem;
    }
    if (next_.proc == 0) {
      // A hold stays with its job, or releasing the job would uncover the cluster's.
      cluster_ad_ = draft_.ad();
      cluster_ad_.set(attr::kJobStatus, static_cast<int>(JobStatus::idle));
      cluster_ad_.erase(attr::kHoldReason);
      cluster_ad_.erase(attr::kHoldReasonCode);
      TRY(sink_.add_cluster(next_.cluster, cluster_ad_));
    }
    if (next_.proc == 1 && is_parallel(draft_.ad())) {
      warn(description_.place_of("universe")
               .locate({"each job of this cluster is a parallel job of its own, though HTCondor would join them",
                        "for one job on several machines, raise machine_count and queue once"}));
    }
    ClassAd own = differences(draft_.ad(), cluster_ad_);
    own.set(attr::kProcId, next_.proc);
    TRY(sink_.add_job(next_, own));
    ++next_.proc;
    ++jobs_;
    return {};
  }

  void warn(const Diagnostic& warning) {
    if (warned_.size() < kMaxWarnings && warned_.insert(warning.cause).second) sink_.warn(warning);
  }

  const Submission& submission_;
  JobSink& sink_;
  Description description_;
  Draft draft_;
  ClassAd defaults_, cluster_ad_;
  std::vector<std::string> appends_;
  std::unordered_set<std::string> warned_;
  std::string executable_;
  JobId next_;
  std::int64_t jobs_ = 0;
  bool queue_on_command_line_ = false;
  bool appending_ = false;
  bool queued_ = false;
};

}  // namespace

Result<std::int64_t> submit(const Submission& submission, const config::Config& config, JobSink& sink) {
  TRY_ASSIGN(std::string folder, current_dir());
  TRY_ASSIGN(ClassAd defaults, site_defaults(submission, config));
  return Submitter(submission, config, sink, std::move(folder), std::move(defaults)).run();
}

}  // namespace gleaner::job
