#include "simulator/submit_host.h"

namespace gleaner::simulator {
namespace {

constexpr uid_t kFirstUser = 1000;

}  // namespace

SubmitHost::SubmitHost(Site& site, Manager& manager)
    : site_(site),
      manager_(manager),
      context_{site.study.schedd},
      turn_(site.agenda, [this] { turn(); }),
      collector_(manager.connect(kSubmitHostName, wire::Role::submit,
                                 [this](const pb::FromCollector& message) {
                                   enter();
                                   dispatcher_.hear(message.changes());
                                 })),
      waiting_(site.books.waiting) {
  ads_.publish(pb::AD_TYPE_SCHEDULER, kSubmitHostName, {});
  manager.subscribe(collector_, dispatcher_.subscribe());
}

void SubmitHost::enter() {
  context_.now = site_.now();
  turn_.within(kLatency);
}

void SubmitHost::submit(const JobKind& kind, const std::vector<Duration>& runtimes, const LeftLine& left_line) {
  enter();
  const schedd::Caller caller{users_.try_emplace(kind.user, kFirstUser + users_.size()).first->second, kind.user};
  Account& account = site_.books.account(kind.account);
  const auto queue_them = [&]() -> Result<std::int32_t> {
    TRY_ASSIGN(const std::int32_t cluster, queue_.reserve_cluster());
    schedd::Submission submission(caller, context_.settings);
    TRY(submission.reserve(cluster));
    pb::AddJobs added;
    added.set_cluster(cluster);
    added.set_cluster_ad(kind.ad);
    while (added.job_ads_size() < std::ssize(runtimes)) added.add_job_ads();
    submission.add(added);
    TRY(queue_.add(caller, submission));
    return cluster;
  };
  const Result<std::int32_t> cluster = queue_them();
  if (!cluster) {
    if (site_.counting()) account.dropped += std::ssize(runtimes);
    if (!std::exchange(account.refused, true)) site_.books.refusals.push_back(kind.place.locate(cluster.error()));
    for (std::size_t job = 0; left_line && job < runtimes.size(); ++job) left_line(false);
    return;
  }
  for (std::int32_t proc = 0; const Duration runtime : runtimes)
    work_[{*cluster, proc++}] = std::make_shared<Work>(Work{account, runtime, site_.agenda.now(), left_line});
}

void SubmitHost::connect(const std::string& host, Receiver receiver) { workstations_[host] = std::move(receiver); }

void SubmitHost::hear(const std::string& host, const pb::FromWorkstation& message) {
  enter();
  dispatcher_.handle(host, message);
}

void SubmitHost::turn() {
  context_.now = site_.now();
  dispatcher_.advance();
  (void)dispatcher_.take_warnings();
  ads_.update(dispatcher_.take_ads());
  manager_.publish(collector_, ads_);
  empty_outbox();
  waiting_.set(static_cast<double>(queue_.totals()[job::JobStatus::idle]), site_.agenda.now());
  if (const auto deadline = dispatcher_.next_deadline())
    turn_.within(std::max(*deadline - context_.now.boot, kLatency));
}

void SubmitHost::empty_outbox() {
  schedd::Outbox outbox = std::exchange(context_.outbox, {});
  for (pb::Answer& answer : outbox.answers) manager_.answer(collector_, std::move(answer));
  for (const auto& [user, message] : outbox.shadows) answer_as_shadow(user, message);
  for (const auto* messages : {&outbox.echoes, &outbox.workstations}) {
    for (const auto& [host, message] : *messages) workstations_.at(host)(message);
  }
  const schedd::Transaction changes = std::exchange(context_.changes, {});
  for (const job::JobId id : changes.dropped_jobs) {
    const auto gone = work_.extract(id);
    if (gone && !gone.mapped()->exited && site_.counting()) ++gone.mapped()->account.dropped;
    if (gone && !gone.mapped()->started && gone.mapped()->left_line) gone.mapped()->left_line(false);
  }
}

void SubmitHost::answer_as_shadow(uid_t user, const pb::ToShadow& message) {
  if (!message.has_settle()) return;
  pb::FromShadow reply;
  *reply.mutable_settled()->mutable_run() = message.settle().run();
  reply.mutable_settled()->set_node(message.settle().node());
  site_.agenda.after(kLatency, [this, user, reply = std::move(reply)] {
    enter();
    dispatcher_.handle(user, reply);
  });
}

std::shared_ptr<Work> SubmitHost::start_work(job::JobId id) {
  const auto found = work_.find(id);
  if (found == work_.end()) return nullptr;
  Work& work = *found->second;
  if (!std::exchange(work.started, true)) {
    if (site_.counting()) work.account.waits.push_back(site_.agenda.now() - work.submitted);
    if (work.left_line) work.left_line(true);
  }
  return found->second;
}

void SubmitHost::close_books() {
  waiting_.set(0, site_.agenda.now());
  for (const auto& [id, job] : queue_.jobs()) {
    const Work& work = *work_.at(id);
    if (job.status == job::JobStatus::held) {
      ++work.account.dropped;
    } else if (!work.started) {
      ++work.account.unstarted;
      work.account.waits.push_back(site_.agenda.now() - work.submitted);
    }
  }
}

}  // namespace gleaner::simulator
