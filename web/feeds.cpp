#include "web/feeds.h"

#include "wire/client.h"
#include "wire/convert.h"
#include "wire/master.pb.h"
#include "wire/sockets.h"

namespace gleaner::web {
namespace {

constexpr std::size_t kMaxIdsInQuery = 50'000;

Diagnostic out_of_reach(const std::string& daemon, const Diagnostic& why) {
  return refusal(Refusal::unavailable, {"the " + daemon + " is out of reach: " + why.cause,
                                        "the server keeps trying; `gleaner doctor` checks the daemons"});
}

}  // namespace

QueueFeed::QueueFeed(wire::Loop& loop, const config::Config& config, Handlers handlers)
    : handlers_(std::move(handlers)),
      jobs_(out_of_reach("schedd", {"it has yet to answer"})),
      pause_(loop),
      link_(loop, {.dial = [path = wire::socket_path(config, "schedd")] { return wire::connect_local(path); },
                   .opened =
                       [this] {
                         pb::ToSchedd request;
                         request.set_follow(true);
                         link_.send(request);
                       },
                   .frame = [this](const wire::Frame& frame) { return receive(frame); },
                   .lost = [this](const Diagnostic& why) { lose(why); }}) {}

Status QueueFeed::receive(const wire::Frame& frame) {
  pb::FromSchedd message;
  TRY(frame.parse(message));
  if (message.has_jobs()) return take_batch(message.jobs());
  const pb::QueueChanges& changes = message.changes();
  is_stale_ = is_stale_ || changes.missed();
  for (const pb::JobId& id : changes.changed()) changed_.insert(wire::from_wire(id));
  for (const pb::JobId& id : changes.left()) left_.push_back(wire::from_wire(id));
  proceed();
  return {};
}

void QueueFeed::proceed() {
  if (asked_ != Asked::nothing || pause_.pending()) return;
  if (std::exchange(is_stale_, false)) {
    changed_.clear();
    left_.clear();
    return ask(Asked::whole_queue, {});
  }
  if (changed_.empty() && left_.empty()) return;
  leaving_ = std::exchange(left_, {});
  for (const job::JobId id : leaving_) {
    jobs_->erase(id);
    changed_.erase(id);
  }
  pb::JobQuery query;
  while (!changed_.empty() && unseen_.size() < kMaxIdsInQuery) {
    wire::to_wire(*changed_.begin(), query.mutable_selection()->add_ids());
    unseen_.insert(changed_.extract(changed_.begin()));
  }
  unseen_.empty() ? ask_for_leavers() : ask(Asked::changed_jobs, std::move(query));
}

void QueueFeed::ask(Asked what, pb::JobQuery query) {
  asked_ = what;
  for (const std::string& name : JobRow::attributes()) query.add_projection(name);
  pb::ToSchedd request;
  *request.mutable_query() = std::move(query);
  link_.send(request);
}

// They are the newest in the history, so the limit soon ends the search.
void QueueFeed::ask_for_leavers() {
  if (leaving_.empty() || !handlers_.wants_leavers()) return finish_round();
  pb::JobQuery query;
  query.set_history(true);
  query.set_limit(std::min(leaving_.size(), kMaxJobsInNews));
  for (const job::JobId id : std::span(leaving_).last(query.limit())) {
    wire::to_wire(id, query.mutable_selection()->add_ids());
  }
  ask(Asked::leavers, std::move(query));
}

Status QueueFeed::take_batch(const pb::JobBatch& batch) {
  for (const std::string& bytes : batch.ads()) {
    TRY_ASSIGN(const classad::ClassAd ad, wire::decode_ad(bytes));
    JobRow job = JobRow::from(ad);
    if (asked_ == Asked::whole_queue) {
      incoming_.put(std::move(job));
    } else if (asked_ == Asked::leavers) {
      news_.left.push_back(std::move(job));
    } else {
      unseen_.erase(job.id);
      news_.changed.insert(job.id);
      jobs_->put(std::move(job));
    }
  }
  if (!batch.last()) return {};
  if (asked_ == Asked::changed_jobs) {
    for (const job::JobId id : std::exchange(unseen_, {})) jobs_->erase(id);
    ask_for_leavers();
    return {};
  }
  if (asked_ == Asked::whole_queue) {
    submit_host_ = batch.schedd_name();
    jobs_ = std::exchange(incoming_, {});
  }
  finish_round();
  return {};
}

void QueueFeed::finish_round() {
  pause_.after(kNewsPause, [this] { proceed(); });
  if (std::exchange(asked_, Asked::nothing) == Asked::whole_queue) return handlers_.replaced();
  news_.more_left = news_.left.size() < std::exchange(leaving_, {}).size();
  handlers_.changed(std::exchange(news_, {}));
}

void QueueFeed::lose(const Diagnostic& why) {
  jobs_ = out_of_reach("schedd", why);
  incoming_ = {};
  asked_ = Asked::nothing;
  is_stale_ = true;
  unseen_.clear();
  leaving_.clear();
  news_ = {};
  pause_.cancel();
  handlers_.replaced();
}

PoolFeed::PoolFeed(wire::Loop& loop, const config::Config& config, Handlers handlers)
    : handlers_(std::move(handlers)),
      machines_(out_of_reach("collector", {"it has yet to answer"})),
      pause_(loop),
      link_(loop, {.dial = [this, config] { return dial(config); },
                   .opened = [this] { opened(); },
                   .frame = [this](const wire::Frame& frame) { return receive(frame); },
                   .lost = [this](const Diagnostic& why) { lose(why); }}) {}

Result<Fd> PoolFeed::dial(const config::Config& config) {
  Result<Fd> here = wire::connect_local(wire::socket_path(config, "collector"));
  through_gateway_ = !here;
  return through_gateway_ ? wire::connect_local(wire::socket_path(config, "gateway")) : std::move(here);
}

void PoolFeed::opened() {
  if (through_gateway_) link_.send(pb::Reach());
  pb::ToCollector request;
  request.mutable_subscribe()->add_types(pb::AD_TYPE_MACHINE);
  link_.send(request);
}

Status PoolFeed::receive(const wire::Frame& frame) {
  pb::FromCollector message;
  TRY(frame.parse(message));
  MachineTable& table = machines_ ? *machines_ : incoming_;
  for (const pb::AdChange& change : message.changes().changes()) TRY(table.apply(change));
  if (machines_) {
    if (!pause_.pending()) settle();
  } else if (message.changes().synchronised()) {
    incoming_.settle();
    machines_ = std::exchange(incoming_, {});
    handlers_.replaced();
  }
  return {};
}

void PoolFeed::settle() {
  const std::vector<std::string> changed = machines_->settle();
  if (changed.empty()) return;
  pause_.after(kNewsPause, [this] { settle(); });
  handlers_.changed(changed);
}

void PoolFeed::lose(const Diagnostic& why) {
  machines_ = out_of_reach("collector", why);
  incoming_ = {};
  pause_.cancel();
  handlers_.replaced();
}

}  // namespace gleaner::web
