// schedd/gates.h: keeps a job out of line until other jobs have done what it waits for: its JobDependencies, and room
// under its cluster's MaxRunningInCluster. A job is looked at again only when its answer has changed.
//
// What has been met is taken out of the job's ad, and so is stored. All else is worked out again after a restart, from
// the queue and from the history, which the shell reads for us.
#pragma once

#include <array>
#include <map>
#include <set>

#include "job/dependencies.h"
#include "schedd/context.h"
#include "schedd/job.h"

namespace gleaner::schedd {

class Queue;

class Gates {
 public:
  Gates(Queue& queue, Context& context) : queue_(queue), context_(context) {}

  // Tell of each change to a job, before asking about it, and with `leaves` just before it is dropped.
  void observe(const Job& job, bool leaves = false);
  // For an idle or held job that has no run. One whose dependencies can never be met is removed.
  bool lets_through(Job& job);
  // The jobs to ask about again.
  std::vector<JobId> take_woken() { return std::exchange(woken_, {}); }
  // Call when every woken job has been asked about.
  void forget_unwatched();

  // The answer to an entry of Outbox::recalls: each of those jobs in the history, and then the end.
  void recall(JobId watched, JobId id, const classad::ClassAd& ad);
  void recalled(JobId watched);

 private:
  enum class Stage : std::uint8_t { queued, started, succeeded, failed, never_started };
  enum class Answer : std::uint8_t { not_yet, met, never };

  // One job or a whole cluster, that others wait for.
  struct Watch {
    std::map<std::int32_t, Stage> stages;  // By proc.
    std::array<std::int64_t, 5> counts{};
    bool complete = false;  // The history has been read, or was not needed.
    std::map<job::Dependency, std::set<JobId>> waiters;

    void set(std::int32_t proc, Stage stage);
    Answer answer(const job::Dependency& dependency) const;
  };
  struct Turnstile {
    std::set<std::int32_t> admitted, waiting;
    std::int64_t limit = 0;
  };

  static Stage stage_of(const classad::ClassAd& ad, bool ended);
  Watch& watch(JobId id);
  void wake_answered(Watch& watch);
  // These give what the job waits for, or "".
  Result<std::string> check_dependencies(Job& job, const std::vector<job::Dependency>& dependencies);
  std::string check_room(const Job& job);
  Status put_before(const Job& job, const job::Dependency& dependency);
  void set_text(Job& job, const classad::Name& name, const std::string& text);

  Queue& queue_;
  Context& context_;
  std::map<JobId, Watch> watches_;
  std::set<JobId> maybe_unwatched_;
  std::map<std::int32_t, Turnstile> turnstiles_;  // By cluster.
  std::vector<JobId> woken_;
};

}  // namespace gleaner::schedd
