// tests/schedd/test_schedd.h: the schedd's state machines on a real database and a clock that the test turns.
#pragma once

#include <fmt/core.h>

#include "classad/codec.h"
#include "schedd/actions.h"
#include "schedd/dispatcher.h"
#include "schedd/store.h"
#include "tests/support/testing.h"
#include "wire/convert.h"

namespace gleaner::schedd {

inline const Caller kAlice{1000, "alice"};
inline const Caller kBob{1001, "bob"};

class TestSchedd {
 public:
  explicit TestSchedd(const std::string& configuration = "")
      : settings_(test::must(Settings::from(test::must(config::Config::from_text(configuration)), "home"))),
        store(test::must(Store::open(dir_ / "queue.db"))) {
    restart();
  }

  // Forgets all that was not committed.
  void restart(const std::string& boot_id = "boot") {
    const Now now = life_ ? context().now : Now{Time(1h), 1'700'000'000};
    life_ = std::make_unique<Life>(Context{settings_, now});
    demands.clear();
    claims.clear();
    Snapshot snapshot = test::must(store.load());
    damaged = queue().restore(snapshot);
    test::must(dispatcher().restore(snapshot, boot_id));
  }

  // Does what is due, commits, and gives what may now be sent.
  Outbox turn() {
    dispatcher().advance();
    for (auto& change : dispatcher().take_ads()) {
      auto& ads = change.type == pb::AD_TYPE_CLAIM ? claims : demands;
      if (change.ad) {
        ads[change.name] = *change.ad;
      } else {
        ads.erase(change.name);
      }
    }
    queue().save();
    const Transaction changes = std::exchange(context().changes, {});
    if (!changes.empty()) test::must(store.commit(changes, settings_.max_history_jobs));
    for (const EventRecord& event : changes.events) log += event.text;
    return std::exchange(context().outbox, {});
  }

  void pass(std::chrono::seconds time) {
    context().now.boot += time;
    context().now.wall += time.count();
  }

  Status try_submit(const std::string& cluster_ad, const std::vector<std::string>& jobs,
                    const Caller& caller = kAlice) {
    Submission submission(caller, context().settings);
    pb::AddJobs added;
    added.set_cluster(test::must(queue().reserve_cluster()));
    added.set_cluster_ad("Requirements = true\nUserLog = \"/log\"\n" + cluster_ad + "\n");
    for (const std::string& job : jobs) added.add_job_ads(job);
    TRY(submission.reserve(added.cluster()));
    submission.add(added);
    return queue().add(caller, submission);
  }
  void submit(const std::string& cluster_ad = "Cmd = \"/x\"", std::size_t count = 1, const Caller& caller = kAlice) {
    test::must(try_submit(cluster_ad, std::vector<std::string>(count), caller));
    turn();
  }

  Result<pb::Acted> act(pb::Act::Action action, JobId id, const Caller& caller = kAlice,
                        const std::string& edits = "") {
    pb::Act request;
    request.set_action(action);
    request.set_attributes(edits);
    wire::to_wire(id, request.mutable_selection()->add_ids());
    TRY_ASSIGN(Action acting, Action::of(caller, request, queue(), context()));
    std::optional<pb::Acted> acted;
    while (!acted) acted = acting.proceed();
    return *acted;
  }

  // The codes of a job's events so far.
  std::string events(JobId id) const {
    const std::string mark = fmt::format(" ({:03}.{:03}.000) ", id.cluster, id.proc);
    std::string codes;
    for (auto at = log.find(mark); at != std::string::npos; at = log.find(mark, at + 1)) {
      codes += (codes.empty() ? "" : " ") + log.substr(at - 3, 3);
    }
    return codes;
  }

  std::vector<std::string> history(HistoryPage page = {.oldest_first = true, .rows = 10'000}) {
    std::vector<std::string> ids;
    test::must(store.read_history(page, [&ids](const HistoryRow& row) {
      ids.push_back(row.id.text());
      return Status();
    }));
    return ids;
  }

  Context& context() { return life_->context; }
  Queue& queue() { return life_->queue; }
  Dispatcher& dispatcher() { return life_->dispatcher; }
  Job& job(JobId id) { return queue().jobs().at(id); }

 private:
  struct Life {
    explicit Life(Context start) : context(std::move(start)) {}
    Context context;
    Queue queue{context};
    Dispatcher dispatcher{queue, context};
  };

  test::TempDir dir_;
  Settings settings_;
  std::unique_ptr<Life> life_;

 public:
  Store store;
  std::map<std::string, classad::ClassAd> demands, claims;
  std::string log;
  std::vector<JobId> damaged;
};

}  // namespace gleaner::schedd
