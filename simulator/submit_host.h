// simulator/submit_host.h: the schedd's queue and dispatcher, with no disk, and shadows that take no time.
#pragma once

#include "schedd/dispatcher.h"
#include "simulator/manager.h"

namespace gleaner::simulator {

// Told once of each job: at its first start, or when it is refused or removed before that.
using LeftLine = std::function<void(bool started)>;

// What is true of a job, though no daemon knows it.
struct Work {
  Account& account;
  Duration runtime{}, submitted{};
  LeftLine left_line;
  Duration saved{};  // Of the runtime, in its last checkpoint.
  bool started = false, exited = false;
};

class SubmitHost {
 public:
  using Receiver = std::function<void(const pb::ToWorkstation&)>;

  SubmitHost(Site& site, Manager& manager);

  void submit(const JobKind& kind, const std::vector<Duration>& runtimes, const LeftLine& left_line = {});
  bool empty() { return queue_.jobs().empty(); }
  void close_books();

  // `receiver` is called from within other calls, so it must only take note.
  void connect(const std::string& host, Receiver receiver);
  void hear(const std::string& host, const pb::FromWorkstation& message);

  // For a run that begins. Null if the job has left the queue meanwhile.
  std::shared_ptr<Work> start_work(job::JobId id);

 private:
  void enter();
  void turn();
  void empty_outbox();
  void answer_as_shadow(uid_t user, const pb::ToShadow& message);

  Site& site_;
  Manager& manager_;
  schedd::Context context_;
  schedd::Queue queue_{context_};
  schedd::Dispatcher dispatcher_{queue_, context_};
  wire::PublishedAds ads_;
  Alarm turn_;
  collector::LinkId collector_;
  std::map<std::string, Receiver> workstations_;
  std::map<std::string, uid_t> users_;
  std::map<job::JobId, std::shared_ptr<Work>> work_;
  Level waiting_;
};

}  // namespace gleaner::simulator
