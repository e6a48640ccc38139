// schedd/submission.h: the jobs that one caller is sending, checked and stamped with who that is, until the commit.
#pragma once

#include <map>

#include "schedd/context.h"
#include "schedd/job.h"
#include "wire/schedd.pb.h"

namespace gleaner::schedd {

inline constexpr std::size_t kMaxSubmissionBytes = std::size_t{1} << 30;
inline constexpr std::size_t kMaxClustersPerSubmission = 100'000;
inline constexpr std::size_t kMaxJobAdBytes = std::size_t{2} << 20;

// As the kernel names it.
struct Caller {
  uid_t uid = 0;
  std::string name;
};

// Whether only the schedd may set this attribute: others rely on it to say which job this is, and whose.
bool is_identity(const classad::Name& name);

class Submission {
 public:
  struct NewCluster {
    classad::ClassAd ad;
    std::vector<classad::ClassAd> jobs;
  };

  Submission(Caller caller, const Settings& settings) : caller_(std::move(caller)), settings_(settings) {}

  Status reserve(std::int32_t cluster);
  // The first failure is kept for take(), and all after it is ignored.
  void add(const pb::AddJobs& jobs);
  // The clusters that have jobs, complete but for each job's own id. Leaves the submission empty.
  Result<std::map<std::int32_t, NewCluster>> take(UnixTime now);

 private:
  Status check_and_add(const pb::AddJobs& jobs);
  Result<classad::ClassAd> admit(const std::string& bytes);

  Caller caller_;
  const Settings& settings_;
  std::map<std::int32_t, NewCluster> clusters_;
  std::size_t bytes_ = 0;
  std::int64_t count_ = 0;
  Status status_;
};

}  // namespace gleaner::schedd
