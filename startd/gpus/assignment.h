// startd/gpus/assignment.h: how ads tell of GPUs, and which of a slot's go to a job. No I/O.
// The machine's ad has a nested ad for each GPU, and a slot's ad names those that the slot has.
#pragma once

#include <string>
#include <vector>

#include "classad/classad.h"

namespace gleaner::startd {

using GpuNames = std::vector<std::string>;

// The attribute that holds a GPU's ad: GPUs_GPU_1a2b3c4d for GPU-1a2b3c4d.
std::string gpu_attribute(const std::string& gpu);
const classad::ClassAd* gpu_properties(const classad::ClassAd& slot, const std::string& gpu);

GpuNames assigned_gpus(const classad::ClassAd& slot);
// AvailableGPUs, which jobs' requirements count over.
classad::Expr gpu_list(const GpuNames& gpus);
// Sets GPUs_NAME for each property on which these agree.
void describe_common_properties(classad::ClassAd& slot, const GpuNames& gpus);

// Those of the slot's that meet the job's RequireGPUs. The smallest come first, to leave the others for bigger jobs.
GpuNames suitable_gpus(const classad::ClassAd& job, const classad::ClassAd& slot);
// Leaves only as many in the slot's ad as the job asks for. A static slot or a reused claim may have more.
void keep_requested_gpus(const classad::ClassAd& job, classad::ClassAd& slot);

}  // namespace gleaner::startd
