#include "tools/submit_sink.h"

#include <unistd.h>

#include <algorithm>

#include "base/process.h"
#include "base/text.h"
#include "base/user_name.h"
#include "classad/print.h"
#include "job/attributes.h"
#include "tools/pool_access.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;

constexpr std::size_t kMaxSamples = 16;
constexpr std::size_t kPendingBytes = std::size_t{64} << 10;

}  // namespace

job::Submission new_submission() {
  return {.owner = name_of_user(::geteuid()).value_or(std::to_string(::geteuid())),
          .environment = current_environment(),
          .now = Now::read().wall};
}

Status CountingSink::add_cluster(std::int32_t cluster, const ClassAd& ad) {
  clusters.push_back({.id = cluster});
  cluster_ad_ = std::make_shared<const ClassAd>(ad);
  return {};
}

Status CountingSink::add_job(job::JobId id, const ClassAd& differences) {
  ++clusters.back().jobs;
  if (on_job) on_job(id, differences);
  return {};
}

ClassAd CountingSink::whole(ClassAd differences) const {
  differences.chain_to(cluster_ad_);
  return differences;
}

Result<std::int32_t> QueueSink::new_cluster() {
  if (!schedd_) {
    TRY_ASSIGN(wire::ScheddClient schedd, connect_schedd(config_, arguments_));
    schedd_.emplace(std::move(schedd));
  }
  return schedd_->new_cluster();
}

Status QueueSink::add_cluster(std::int32_t cluster, const ClassAd& ad) {
  TRY(schedd_->add_cluster(cluster, ad));
  requests_seen_.clear();
  return CountingSink::add_cluster(cluster, ad);
}

Status QueueSink::add_job(job::JobId id, const ClassAd& differences) {
  TRY(schedd_->add_job(differences));
  if (samples_.size() < kMaxSamples) sample(differences);
  return CountingSink::add_job(id, differences);
}

void QueueSink::sample(const ClassAd& differences) {
  ClassAd requests;
  for (const auto& [name, expr] : differences) {
    if (istarts_with(name.text(), "Requ")) requests.set(name, expr);  // Request*, Requirements and RequireGPUs.
  }
  if (std::find(requests_seen_.begin(), requests_seen_.end(), requests) != requests_seen_.end()) return;
  requests_seen_.push_back(std::move(requests));
  samples_.push_back(whole(differences));
}

std::vector<Diagnostic> QueueSink::advice() const { return pool_warnings(config_, samples_); }

Status QueueSink::commit() { return clusters.empty() ? Status() : schedd_->commit(); }

Status DryRunSink::add_job(job::JobId id, const ClassAd& differences) {
  TRY(CountingSink::add_job(id, differences));
  pending_ += classad::to_long(whole_ads_ || id.proc == 0 ? whole(differences) : differences);
  pending_ += '\n';
  return pending_.size() < kPendingBytes ? Status() : commit();
}

Status DryRunSink::commit() {
  if (file_) return write_all(file_.get(), std::exchange(pending_, {}));
  write_out(std::exchange(pending_, {}));
  return {};
}

}  // namespace gleaner::tools
