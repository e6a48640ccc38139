// schedd/accounting.h: how a run shows in its job's attributes, under HTCondor's names.
#pragma once

#include "job/events.h"
#include "schedd/job.h"

namespace gleaner::schedd {

// How far a transfer that has lasted over a second has got.
inline const classad::Name kBytesTransferred{"BytesTransferred"};
// The seconds that a run has been suspended since its last checkpoint, less any present suspension.
inline const classad::Name kUncommittedSuspensionTime{"UncommittedSuspensionTime"};

void account_start(Job& job, const classad::ClassAd& slot, UnixTime now);
// True if the job's memory has grown enough for a line in its log.
bool account_usage(Job& job, const pb::Usage& usage);
void account_end(Job& job, const pb::StoredRun& run);

job::RunUsage usage_of(const pb::StoredRun& run, UnixTime until);
// As much of the job's slot as its log tells of.
classad::ClassAd provisioned_slot(const Job& job);

}  // namespace gleaner::schedd
