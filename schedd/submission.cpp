#include "schedd/submission.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "classad/codec.h"
#include "job/parallel.h"
#include "wire/convert.h"

namespace gleaner::schedd {
namespace {

const auto& identity_names() {
  static const std::array<classad::Name, 10> names = {
      attr::kClusterId, attr::kProcId, attr::kGlobalJobId,      attr::kOwner,     attr::kUser,
      attr::kMyType,    attr::kQDate,  attr::kTotalSubmitProcs, attr::kUidDomain, attr::kRemoteHost};
  return names;
}

// A literal from `allowed`, if the ad has this attribute at all: the schedd acts on it, so it must not change by
// itself.
template <class Enum>
bool absent_or_one_of(const classad::ClassAd& ad, const classad::Name& name, std::initializer_list<Enum> allowed) {
  const classad::Expr* expr = ad.find(name);
  return expr == nullptr || std::ranges::any_of(allowed, [expr](Enum value) {
           return *expr == classad::Expr::of(static_cast<int>(value));
         });
}

void set_defaults(classad::ClassAd& ad, UnixTime now) {
  const auto unless_set = [&ad](const classad::Name& name, auto value) {
    if (!ad.contains(name)) ad.set(name, value);
  };
  unless_set(attr::kJobStatus, static_cast<int>(JobStatus::idle));
  unless_set(attr::kJobUniverse, static_cast<int>(Universe::vanilla));
  unless_set(attr::kJobPrio, 0);
  ad.set(attr::kEnteredCurrentStatus, now);
  for (const classad::Name& counter :
       {attr::kNumJobStarts, attr::kNumJobCompletions, attr::kNumCkpts, attr::kNumRestarts, attr::kNumSystemHolds,
        attr::kTotalSuspensions, attr::kCumulativeSuspensionTime}) {
    ad.set(counter, 0);
  }
  for (const classad::Name& total : {attr::kRemoteWallClockTime, attr::kRemoteUserCpu, attr::kRemoteSysCpu}) {
    ad.set(total, 0.0);
  }
}

}  // namespace

bool is_identity(const classad::Name& name) { return std::ranges::count(identity_names(), name) != 0; }

Status Submission::reserve(std::int32_t cluster) {
  if (clusters_.size() >= kMaxClustersPerSubmission) {
    return Diagnostic{fmt::format("one submission may make at most {} clusters", kMaxClustersPerSubmission),
                      "submit it in parts"};
  }
  clusters_[cluster];
  return {};
}

void Submission::add(const pb::AddJobs& jobs) {
  if (status_) status_ = check_and_add(jobs);
  if (!status_) clusters_.clear();
}

Status Submission::check_and_add(const pb::AddJobs& jobs) {
  const auto cluster = clusters_.find(jobs.cluster());
  if (cluster == clusters_.end())
    return Diagnostic{fmt::format("cluster {} was not reserved by this caller", jobs.cluster())};
  count_ += jobs.job_ads_size();
  if (count_ > settings_.max_jobs_per_submission) {
    return Diagnostic{fmt::format("one submission may have at most {} jobs", settings_.max_jobs_per_submission),
                      "submit it in parts, or ask the admin to raise MAX_JOBS_PER_SUBMISSION"};
  }
  if (!jobs.cluster_ad().empty()) {
    TRY_ASSIGN(cluster->second.ad, admit(jobs.cluster_ad()));
  }
  for (const std::string& bytes : jobs.job_ads()) {
    TRY_ASSIGN(classad::ClassAd ad, admit(bytes));
    cluster->second.jobs.push_back(std::move(ad));
  }
  return {};
}

Result<classad::ClassAd> Submission::admit(const std::string& bytes) {
  TRY_ASSIGN(classad::ClassAd ad, wire::decode_ad(bytes));
  bytes_ += bytes.size();
  // We may spell a value at greater length than the caller did.
  const std::size_t stored = bytes.size() < kMaxJobAdBytes / 16 ? bytes.size() : classad::encode(ad).size();
  if (stored > kMaxJobAdBytes || bytes_ > kMaxSubmissionBytes) {
    return Diagnostic{fmt::format("a job's description may take {} MiB, and a whole submission {} MiB",
                                  kMaxJobAdBytes >> 20, kMaxSubmissionBytes >> 20),
                      "pass large values in input files, or submit in parts"};
  }
  for (const classad::Name& name : identity_names()) ad.erase(name);
  if (!absent_or_one_of(ad, attr::kJobStatus, {JobStatus::idle, JobStatus::held})) {
    return Diagnostic{"a new job must be idle or held", "leave JobStatus unset, or use hold = true"};
  }
  if (!absent_or_one_of(ad, attr::kJobUniverse,
                        {Universe::standard, Universe::vanilla, Universe::java, Universe::parallel, Universe::local,
                         Universe::scheduler})) {
    return Diagnostic{"this pool does not run that JobUniverse",
                      "use standard, vanilla, java, parallel, local or scheduler"};
  }
  return ad;
}

Result<std::map<std::int32_t, Submission::NewCluster>> Submission::take(UnixTime now) {
  auto clusters = std::exchange(clusters_, {});
  bytes_ = count_ = 0;
  TRY(std::exchange(status_, {}));
  std::erase_if(clusters, [](const auto& entry) { return entry.second.jobs.empty(); });
  for (auto& [id, cluster] : clusters) {
    classad::ClassAd& ad = cluster.ad;
    set_defaults(ad, now);
    ad.set(attr::kMyType, "Job");
    ad.set(attr::kClusterId, id);
    ad.set(attr::kQDate, now);
    ad.set(attr::kOwner, caller_.name);
    ad.set(attr::kUser, caller_.name + "@" + settings_.uid_domain);
    ad.set(attr::kUidDomain, settings_.uid_domain);
    // Policies written for HTCondor know a parallel job by this.
    if (job::is_parallel(ad)) ad.set("Scheduler", "DedicatedScheduler@" + settings_.host);
    ad.set(attr::kTotalSubmitProcs, cluster.jobs.size());
  }
  return clusters;
}

}  // namespace gleaner::schedd
