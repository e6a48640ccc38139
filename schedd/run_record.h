// schedd/run_record.h: the lasting record of a run. It grows inside the stored run, and is filed with the run's end.
#pragma once

#include "schedd/job.h"
#include "wire/usage.pb.h"

namespace gleaner::schedd {

// The most checkpoints, and the most suspensions, that one record lists.
inline constexpr int kMostRecordedMoments = 128;

// Fixes who is charged for the job's new run.
void open_record(Job& job);
// The run holds `slot`, on the workstation `host`.
void add_share(pb::StoredRun& run, const std::string& host, const classad::ClassAd& slot);
void record_checkpoint(pb::RunRecord& record, UnixTime now);
void record_suspension(pb::RunRecord& record, UnixTime since, UnixTime until);

// The whole record of a run that has ended, or of one that has got as far as `now`.
pb::RunRecord record_of(const Job& job, const pb::StoredRun& run, UnixTime now);

}  // namespace gleaner::schedd
