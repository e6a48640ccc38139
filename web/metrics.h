// web/metrics.h: the pool and the queue in Prometheus's text format.
#pragma once

#include <string>

#include "web/jobs.h"
#include "web/machines.h"

namespace gleaner::web {

inline constexpr std::string_view kMetricsType = "text/plain; version=0.0.4; charset=utf-8";

// A table is null while its daemon is out of reach. Its gauges are then left out, rather than be zero or stale.
std::string metrics_text(const JobTable* jobs, const MachineTable* machines);

}  // namespace gleaner::web
