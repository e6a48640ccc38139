#include "schedd/tool_session.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/user_name.h"
#include "schedd/server.h"
#include "wire/convert.h"

namespace gleaner::schedd {
namespace {

Caller caller_with(uid_t uid) {
  if (uid == kOnAnotherHost) return {uid};
  return {uid, name_of_user(uid).value_or("")};
}

}  // namespace

ToolSession::ToolSession(Server& server, uid_t user, std::uint64_t number, wire::StreamPtr stream)
    : server_(server),
      caller_(caller_with(user)),
      submission_(caller_, server.settings()),
      proceed_(server.loop(), [this] { proceed(); }),
      link_(server.loop(), std::move(stream),
            {.frame = [this](const wire::Frame& frame) { receive(frame); },
             .closed = [this, number](const Diagnostic&) { server_.end_session(caller_.uid, number); },
             .drained = [this] { proceed_.request(); }},
            user == kOnAnotherHost ? wire::Link::Pings::yes : wire::Link::Pings::no) {}

void ToolSession::receive(const wire::Frame& frame) {
  request_id_ = frame.id;
  pb::ToSchedd request;
  Status status = frame.parse(request);
  if (status) status = check_rights(request);
  if (status && request.has_add_jobs()) return submission_.add(request.add_jobs());
  link_.pause();
  if (status) status = handle(request);
  if (!status) refuse(status.error());
}

Status ToolSession::check_rights(const pb::ToSchedd& request) const {
  if (caller_.uid != kOnAnotherHost) return {};
  if (!link_.peer().has(wire::Role::submit) && !link_.peer().has(wire::Role::manager)) {
    return Diagnostic{.cause = "only a submit host may read another's queue", .code = EPERM};
  }
  if (request.has_query() || request.has_runs() || request.has_use()) return {};
  return Diagnostic{
      .cause = fmt::format("from another host, the queue of {} can only be read", server_.settings().host),
      .remedy = "run the command on that host",
      .code = EPERM};
}

Status ToolSession::handle(const pb::ToSchedd& request) {
  if (request.has_query()) return list(request.query());
  if (request.has_peek()) return peek(request.peek());
  if (request.has_runs()) return report_use(UseReport::of_runs(request.runs()));
  if (request.has_use()) return report_use(UseReport::of_use(request.use()));
  if (request.has_follow()) return follow();
  if (const Status& health = server_.health(); !health) {
    return Diagnostic{
        "the schedd can't write its queue: " + one_line({.cause = health.error().cause, .file = health.error().file}),
        health.error().remedy};
  }
  if (request.has_new_cluster()) return new_cluster();
  Context& context = server_.enter();
  if (!request.has_commit()) {
    TRY_ASSIGN(Action action, Action::of(caller_, request.act(), server_.queue(), context));
    action_.emplace(std::move(action));
    act_more();
    return {};
  }
  TRY(server_.queue().add(caller_, submission_));
  pb::FromSchedd reply;
  reply.set_done(true);
  answer_when_durable(std::move(reply));
  return {};
}

void ToolSession::proceed() {
  if (link_.congested()) return;
  if (std::exchange(missed_changes_, false)) {
    pb::FromSchedd message;
    message.mutable_changes()->set_missed(true);
    link_.send(message);
  }
  if (listing_) return list_more();
  if (action_) return act_more();
  if (report_) {
    const Status reported = report_more();
    if (reported) return;
    report_.reset();
    return refuse(reported.error());
  }
  if (std::exchange(answered_, false)) link_.resume();
}

void ToolSession::act_more() {
  server_.enter();
  const std::optional<pb::Acted> acted = action_->proceed();
  if (!acted) return proceed_.request();
  action_.reset();
  pb::FromSchedd reply;
  *reply.mutable_acted() = *acted;
  answer_when_durable(std::move(reply));
}

Status ToolSession::new_cluster() {
  if (caller_.name.empty()) {
    return Diagnostic{fmt::format("uid {} has no name on this machine", caller_.uid), "submit as a user that has one"};
  }
  if (::geteuid() != 0 && ::geteuid() != caller_.uid) {
    return Diagnostic{"this is another user's personal pool", "start your own with `gleaner pool start`"};
  }
  TRY(server_.check_room());
  TRY_ASSIGN(const std::int32_t cluster, server_.queue().reserve_cluster());
  TRY(submission_.reserve(cluster));
  pb::FromSchedd reply;
  reply.set_cluster(cluster);
  answer(reply);
  return {};
}

Status ToolSession::list(const pb::JobQuery& query) {
  TRY_ASSIGN(Listing listing, Listing::of(query));
  const auto begin = [listing = std::move(listing)](ToolSession& self) {
    self.listing_ = listing;
    self.list_more();
  };
  // A job that has left the queue is in the history only once that is committed.
  if (query.history() && server_.health()) {
    when_durable(begin);
  } else {
    begin(*this);
  }
  return {};
}

void ToolSession::list_more() {
  const Context& context = server_.enter();
  auto batch = listing_->is_history() ? listing_->next(server_.history(), context)
                                      : listing_->next(server_.queue(), caller_, server_.settings());
  if (!batch) {
    listing_.reset();
    return refuse(batch.error());
  }
  pb::FromSchedd reply;
  *reply.mutable_jobs() = std::move(*batch);
  if (!reply.jobs().last()) {
    link_.send(reply, request_id_);
    return proceed_.request();
  }
  // Scripts watch the queue and then read the log, so the log must not be behind what they saw.
  const bool may_be_ahead = !listing_->is_history() && server_.health();
  listing_.reset();
  if (!may_be_ahead) return answer(reply);
  answer_when_durable(std::move(reply));
}

Status ToolSession::report_use(Result<UseReport> report) {
  TRY(report);
  report_.emplace(std::move(*report));
  proceed_.request();
  return {};
}

Status ToolSession::report_more() {
  if (report_waits_) return {};
  const Context& context = server_.enter();
  if (!report_->has_read_queue()) {
    TRY_ASSIGN(const bool read, report_->read_queue(server_.queue(), context));
    report_waits_ = read && server_.health();
    if (report_waits_) {
      when_durable([](ToolSession& self) {
        self.report_waits_ = false;
        self.proceed_.request();
      });
    }
  } else {
    TRY_ASSIGN(const auto reply, report_->read_ledger(server_.history(), context));
    if (reply && (reply->has_runs() || reply->use().last())) {
      report_.reset();
      answer(*reply);
    } else if (reply) {
      link_.send(*reply, request_id_);
    }
  }
  proceed_.request();
  return {};
}

Status ToolSession::peek(const pb::PeekJob& request) {
  const JobId id = wire::from_wire(request.job());
  const Job* job = server_.queue().find(id);
  if (job == nullptr || job->dormant)
    return Diagnostic{fmt::format("job {} is not in the queue", id.text()), "see condor_q"};
  if (!may_change(caller_, *job, server_.settings())) {
    return Diagnostic{fmt::format("job {} belongs to {}", id.text(), job->cluster->owner)};
  }
  if (!job->run || job->settling() || job->run->claim() == 0) {
    return Diagnostic{fmt::format("job {} is not running on a workstation", id.text()), "read its output file instead"};
  }
  return server_.peek(*job, request.peek(), [weak = weak_from_this()](const pb::Peeked& peeked) {
    pb::FromSchedd reply;
    *reply.mutable_peeked() = peeked;
    if (const auto self = weak.lock()) self->answer(reply);
  });
}

Status ToolSession::follow() {
  TRY(server_.followers().add(caller_.uid, weak_from_this()));
  pb::FromSchedd reply;
  reply.set_done(true);
  answer(reply);
  return {};
}

void ToolSession::tell_changes(const wire::Frame& changes) {
  missed_changes_ = missed_changes_ || link_.congested();
  if (!missed_changes_) link_.send(changes);
}

void ToolSession::when_durable(std::function<void(ToolSession&)> step) {
  server_.after_durable(caller_.uid, [weak = weak_from_this(), step = std::move(step)] {
    if (const auto self = weak.lock()) step(*self);
  });
}

void ToolSession::answer_when_durable(pb::FromSchedd reply) {
  when_durable([reply = std::move(reply)](ToolSession& self) { self.answer(reply); });
}

void ToolSession::answer(const pb::FromSchedd& reply) {
  finish(wire::make_frame(reply, wire::Channel::main, request_id_));
}

void ToolSession::refuse(const Diagnostic& problem) { finish(wire::failure_frame(problem, request_id_)); }

// The next request is read only when there is room for its answer.
void ToolSession::finish(const wire::Frame& frame) {
  link_.send(frame);
  answered_ = true;
  proceed_.request();
}

}  // namespace gleaner::schedd
