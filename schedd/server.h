// schedd/server.h: the shell around the queue. It feeds the state machines, and commits and sends what the courier
// hands it.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "schedd/commit_timing.h"
#include "schedd/committer.h"
#include "schedd/courier.h"
#include "schedd/followers.h"
#include "schedd/recalls.h"
#include "schedd/shadows.h"
#include "wire/daemon.h"
#include "wire/publisher.h"

namespace gleaner::schedd {

class ToolSession;

inline constexpr std::size_t kMaxToolLinksPerUser = 1024;
inline constexpr std::size_t kMaxUnprovenLinks = 4096;

class Server {
 public:
  // The two stores are connections to one file: one for the committer's thread, and one to read history on ours.
  Server(wire::Daemon& daemon, Settings settings, const wire::Address& collector, Store writer, Store reader);
  ~Server();
  Status start();

  // For tools' sessions.
  wire::Loop& loop() { return daemon_.loop(); }
  Store& history() { return reader_; }
  const Settings& settings() const { return context_.settings; }
  Queue& queue() { return queue_; }
  Followers& followers() { return followers_; }
  // Sets the time, and sees to it that whatever the caller now changes is acted on.
  Context& enter();
  // Fails while the disk refuses our writes.
  const Status& health() const { return health_; }
  // Fails if the next write well may. A submission that meets a full disk can't be taken back, and has to wait.
  Status check_room() const;
  // Calls back once every change so far is on disk, and in this user's event logs.
  void after_durable(uid_t user, wire::Callback callback);
  using PeekReply = std::function<void(const pb::Peeked&)>;
  Status peek(const Job& job, const pb::Peek& peek, PeekReply reply);
  void end_session(uid_t user, std::uint64_t number);

 private:
  struct Workstation {
    std::uint64_t number = 0;
    std::optional<wire::Link> link;
    std::map<std::uint64_t, PeekReply> peeks;
  };
  using WorkstationPtr = std::shared_ptr<Workstation>;

  void accept_tool(wire::StreamPtr stream);
  void open_session(uid_t user, wire::StreamPtr stream);
  void accept_remote(wire::RoutedSocket routed);
  void workstation_opened(Workstation& workstation);
  void workstation_said(Workstation& workstation, const wire::Frame& frame);
  void workstation_closed(Workstation& workstation, const std::string& reason);
  void collector_said(const pb::FromCollector& message);
  void ask_for_workstations();
  void take_workstations(const pb::AdBatch& batch);
  void reconfigure();

  void turn();
  void commit_when_due();
  void recall();
  void committed(const Status& status, Transaction transaction);
  void publish_summary();

  wire::Daemon& daemon_;
  Context context_;
  Queue queue_;
  Dispatcher dispatcher_;
  Courier courier_;
  Store reader_;
  Shadows shadows_;
  wire::Publisher publisher_;

  // These two by the links' numbers, so the oldest is first.
  std::map<uid_t, std::map<std::uint64_t, std::shared_ptr<ToolSession>>> sessions_;
  std::map<std::uint64_t, WorkstationPtr> unproven_;
  Followers followers_;
  std::map<std::string, WorkstationPtr> workstations_;
  std::uint64_t last_link_ = 0, last_peek_ = 0;
  // The jobs that wait for the collector's list of workstations that can checkpoint, and that list so far.
  std::set<JobId> failed_restores_;
  std::vector<classad::ClassAd> listed_workstations_;

  Recalls recalls_;
  wire::Timer recall_timer_{daemon_.loop()};

  wire::Soon turn_;
  wire::Timer deadline_, summary_timer_;
  std::map<std::string, Totals> published_totals_;
  CommitTiming commit_timing_;
  wire::Timer commit_timer_{daemon_.loop()};
  Status health_;
  Committer committer_;
};

}  // namespace gleaner::schedd
