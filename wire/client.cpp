#include "wire/client.h"

#include <fmt/core.h>

#include "base/text.h"
#include "classad/codec.h"
#include "wire/ad_series.h"
#include "wire/blocking_link.h"
#include "wire/convert.h"
#include "wire/master.pb.h"
#include "wire/startd.pb.h"

namespace gleaner::wire {
namespace {

// A commit of a million jobs is the longest thing that a tool waits for.
constexpr Duration kScheddPatience = 5min;

Result<pb::FromSchedd> ask(BlockingLink& link, const pb::ToSchedd& request) {
  pb::FromSchedd reply;
  TRY(link.call(request, reply));
  return reply;
}

// With no submit host, to the collector.
Status reach(BlockingLink& gateway, std::string_view submit_host) {
  pb::Reach request;
  request.set_submit_host(std::string(submit_host));
  Status sent = gateway.send(make_frame(request));
  pb::Reach nothing;
  TRY(gateway.receive(nothing));  // A refusal says more than the closed link that follows it.
  return sent;
}

}  // namespace

std::string socket_path(const config::Config& config, std::string_view daemon, std::string_view local_name) {
  return fmt::format("{}/{}{}{}.sock", config.text("RUN"), lower(daemon), local_name.empty() ? "" : "-",
                     lower(local_name));
}

ScheddClient::ScheddClient(std::unique_ptr<BlockingLink> link) : link_(std::move(link)) {}
ScheddClient::ScheddClient(ScheddClient&&) noexcept = default;
ScheddClient::~ScheddClient() = default;

Result<ScheddClient> ScheddClient::connect(const config::Config& config) {
  TRY_ASSIGN(auto link, BlockingLink::to_local(socket_path(config, "schedd"), "schedd", kScheddPatience));
  return ScheddClient(std::move(link));
}

Result<ScheddClient> ScheddClient::connect_to(const config::Config& config, std::string_view host) {
  TRY_ASSIGN(auto link, BlockingLink::to_local(socket_path(config, "gateway"), "master", kScheddPatience));
  TRY(reach(*link, host));
  ScheddClient client(std::move(link));
  client.local_ = false;
  return client;
}

Result<std::int32_t> ScheddClient::new_cluster() {
  pb::ToSchedd request;
  request.set_new_cluster(true);
  TRY_ASSIGN(const pb::FromSchedd reply, ask(*link_, request));
  return reply.cluster();
}

Status ScheddClient::add_cluster(std::int32_t cluster, const classad::ClassAd& cluster_ad) {
  TRY(send_added());
  added_.mutable_add_jobs()->set_cluster(cluster);
  added_.mutable_add_jobs()->set_cluster_ad(classad::encode(cluster_ad));
  added_bytes_ = added_.add_jobs().cluster_ad().size() + 1;
  return {};
}

Status ScheddClient::add_job(const classad::ClassAd& differences) {
  constexpr std::size_t kCostOfAJob = 64;  // So that a batch of jobs with no differences is bounded too.
  std::string bytes = classad::encode(differences);
  added_bytes_ += bytes.size() + kCostOfAJob;
  added_.mutable_add_jobs()->add_job_ads(std::move(bytes));
  return added_bytes_ < kBatchBytes ? Status() : send_added();
}

Status ScheddClient::send_added() {
  if (std::exchange(added_bytes_, 0) == 0) return {};
  TRY(link_->send(make_frame(added_)));
  added_.mutable_add_jobs()->clear_cluster_ad();
  added_.mutable_add_jobs()->clear_job_ads();
  return {};
}

Status ScheddClient::commit() {
  TRY(send_added());
  pb::ToSchedd request;
  request.set_commit(true);
  const auto reply = ask(*link_, request);
  if (reply) return {};
  Diagnostic problem = reply.error();
  if (problem.code == ECONNRESET || problem.code == ETIMEDOUT) {
    problem.remedy = "the jobs are either all queued or none of them: look with condor_q before submitting again";
  }
  return problem;
}

Result<pb::JobBatch> ScheddClient::query(const pb::JobQuery& query, const AdSink& sink) {
  pb::ToSchedd request;
  *request.mutable_query() = query;
  request.mutable_query()->set_takes_differences(true);
  TRY(link_->send(make_frame(request)));
  pb::FromSchedd reply;
  do {
    TRY(link_->receive(reply));
    TRY(read_series(reply.jobs(), sink));
  } while (!reply.jobs().last());
  return std::move(*reply.mutable_jobs());
}

Result<pb::Acted> ScheddClient::act(const pb::Act& act) {
  pb::ToSchedd request;
  *request.mutable_act() = act;
  TRY_ASSIGN(const pb::FromSchedd reply, ask(*link_, request));
  return reply.acted();
}

Result<pb::Peeked> ScheddClient::peek(const pb::PeekJob& peek) {
  pb::ToSchedd request;
  *request.mutable_peek() = peek;
  TRY_ASSIGN(const pb::FromSchedd reply, ask(*link_, request));
  return reply.peeked();
}

Result<pb::RunRecords> ScheddClient::runs(job::JobId id) {
  pb::ToSchedd request;
  to_wire(id, request.mutable_runs()->mutable_job());
  TRY_ASSIGN(const pb::FromSchedd reply, ask(*link_, request));
  return reply.runs();
}

Result<pb::UseBatch> ScheddClient::use(const pb::UseQuery& query) {
  pb::ToSchedd request;
  *request.mutable_use() = query;
  TRY(link_->send(make_frame(request)));
  pb::UseBatch all;
  for (pb::FromSchedd reply; !all.last(); all.MergeFrom(reply.use())) TRY(link_->receive(reply));
  return all;
}

CollectorClient::CollectorClient(std::unique_ptr<BlockingLink> link) : link_(std::move(link)) {}
CollectorClient::CollectorClient(CollectorClient&&) noexcept = default;
CollectorClient::~CollectorClient() = default;

Result<CollectorClient> CollectorClient::connect(const config::Config& config, std::chrono::milliseconds patience) {
  auto here = BlockingLink::to_local(socket_path(config, "collector"), "collector", patience);
  if (here) return CollectorClient(std::move(*here));
  auto gateway = BlockingLink::to_local(socket_path(config, "gateway"), "pool's manager", patience);
  if (!gateway) return here.error();
  TRY(reach(**gateway, ""));
  return CollectorClient(std::move(*gateway));
}

Status CollectorClient::query(const pb::AdQuery& query, const AdSink& sink) {
  pb::ToCollector request;
  *request.mutable_query() = query;
  request.mutable_query()->set_takes_differences(true);
  TRY(link_->send(make_frame(request)));
  pb::FromCollector reply;
  do {
    TRY(link_->receive(reply));
    TRY(read_series(reply.ads(), sink));
  } while (!reply.ads().last());
  return {};
}

Status CollectorClient::publish(const std::function<pb::AdChanges()>& next_batch) {
  pb::ToCollector request;
  pb::AdChanges& batch = *request.mutable_publish();
  batch = next_batch();
  while (!batch.changes().empty()) {
    batch.set_synchronised(true);
    TRY(link_->send(make_frame(request)));
    batch = next_batch();
    pb::FromCollector reply;
    TRY(link_->receive(reply));
  }
  return {};
}

Status CollectorClient::reschedule() {
  pb::ToCollector request;
  request.set_reschedule(true);
  pb::FromCollector reply;
  return link_->call(request, reply);
}

Status report_owner_activity(const std::string& startd_socket) {
  TRY_ASSIGN(const auto link, BlockingLink::to_local(startd_socket, "startd", 1min));
  pb::ToStartd request;
  request.set_owner_active_ms_ago(0);
  pb::FromStartd reply;
  return link->call(request, reply);
}

}  // namespace gleaner::wire
