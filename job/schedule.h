// job/schedule.h: what a job's ad says about its next run: the time, for a cron job, and the memory, for a retry.
#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.h"
#include "base/result.h"
#include "classad/classad.h"

namespace gleaner::job {

// Whether it has any of CronMinute, CronHour, CronDayOfMonth, CronMonth and CronDayOfWeek.
bool is_cron_job(const classad::ClassAd& job);
// The first minute after `after`, in the local zone, that those attributes allow. A missing one allows any value.
// Fails on a malformed field, or on a date that never comes.
Result<UnixTime> next_cron_time(const classad::ClassAd& job, UnixTime after);

// For a job that outgrew its memory: the first of the list RetryRequestMemory, in MiB, above its RequestMemory.
std::optional<std::int64_t> next_request_memory(const classad::ClassAd& job);

}  // namespace gleaner::job
