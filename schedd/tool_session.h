// schedd/tool_session.h: one tool's link to the schedd. It reads the next request only when it has answered the last.
#pragma once

#include <memory>

#include "schedd/actions.h"
#include "schedd/listing.h"
#include "schedd/use_report.h"
#include "wire/link.h"

namespace gleaner::schedd {

class Server;

// In place of a uid, for a tool on another submit host. It may only read.
inline constexpr uid_t kOnAnotherHost = -1;

class ToolSession : public std::enable_shared_from_this<ToolSession> {
 public:
  ToolSession(Server& server, uid_t user, std::uint64_t number, wire::StreamPtr stream);
  void tell_changes(const wire::Frame& changes);

 private:
  void receive(const wire::Frame& frame);
  Status handle(const pb::ToSchedd& request);
  Status check_rights(const pb::ToSchedd& request) const;
  Status new_cluster();
  Status list(const pb::JobQuery& query);
  void proceed();
  void list_more();
  void act_more();
  Status report_use(Result<UseReport> report);
  Status report_more();
  Status follow();
  Status peek(const pb::PeekJob& request);
  // Runs `step` once what the tool could learn from it would survive a crash, unless the tool has gone by then.
  void when_durable(std::function<void(ToolSession&)> step);
  void answer_when_durable(pb::FromSchedd reply);
  void answer(const pb::FromSchedd& reply);
  void refuse(const Diagnostic& problem);
  void finish(const wire::Frame& frame);

  Server& server_;
  Caller caller_;
  Submission submission_;
  std::optional<Listing> listing_;
  std::optional<Action> action_;
  std::optional<UseReport> report_;
  bool report_waits_ = false;  // For a commit.
  std::uint64_t request_id_ = 0;
  bool answered_ = false;
  bool missed_changes_ = false;
  wire::Soon proceed_;
  wire::Link link_;
};

}  // namespace gleaner::schedd
