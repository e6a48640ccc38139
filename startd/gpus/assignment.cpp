#include "startd/gpus/assignment.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.h"
#include "job/attributes.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;
using classad::ClassAd;
using classad::Expr;

const classad::Name kAssignedGpus{"AssignedGPUs"};

// Evaluated as the job's requirements evaluate it, so that the two can't disagree.
bool meets_requirement(const ClassAd& job, const ClassAd& slot, const std::string& gpu) {
  const ClassAd* properties = gpu_properties(slot, gpu);
  return properties != nullptr &&
         classad::holds(Expr::call("countMatches", {Expr::select(Expr::attribute("MY"), attr::kRequireGPUs),
                                                    Expr::list({Expr::of(*properties)})}),
                        job, &slot);
}

}  // namespace

std::string gpu_attribute(const std::string& gpu) {
  std::string name = "GPUs_" + gpu;
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

const ClassAd* gpu_properties(const ClassAd& slot, const std::string& gpu) {
  const Expr* nested = slot.find(gpu_attribute(gpu));
  return nested != nullptr && nested->kind() == Expr::Kind::ad ? &nested->ad() : nullptr;
}

GpuNames assigned_gpus(const ClassAd& slot) { return split(slot.get_string(kAssignedGpus).value_or("")); }

Expr gpu_list(const GpuNames& gpus) {
  std::vector<Expr> ads;
  for (const std::string& gpu : gpus) ads.push_back(Expr::attribute(gpu_attribute(gpu)));
  return Expr::list(std::move(ads));
}

void describe_common_properties(ClassAd& slot, const GpuNames& gpus) {
  const ClassAd* first = gpus.empty() ? nullptr : gpu_properties(slot, gpus.front());
  if (first == nullptr) return;
  for (const classad::Attribute& property : ClassAd(*first)) {
    const bool shared = std::ranges::all_of(gpus, [&](const std::string& gpu) {
      const ClassAd* other = gpu_properties(slot, gpu);
      return other != nullptr && other->contains(property.name) && *other->find(property.name) == property.expr;
    });
    if (shared) slot.set("GPUs_" + property.name.str(), property.expr);
  }
}

GpuNames suitable_gpus(const ClassAd& job, const ClassAd& slot) {
  GpuNames gpus = assigned_gpus(slot);
  if (const Expr* required = job.find(attr::kRequireGPUs); required != nullptr && *required != Expr()) {
    std::erase_if(gpus, [&](const std::string& gpu) { return !meets_requirement(job, slot, gpu); });
  }
  std::ranges::stable_sort(gpus, {}, [&](const std::string& gpu) {
    const ClassAd* properties = gpu_properties(slot, gpu);
    return properties != nullptr ? properties->get_int("GlobalMemoryMb").value_or(0) : 0;
  });
  return gpus;
}

void keep_requested_gpus(const ClassAd& job, ClassAd& slot) {
  if (!slot.contains(kAssignedGpus)) return;
  GpuNames gpus = suitable_gpus(job, slot);
  const double wanted = std::ceil(job.get_real(attr::kRequestGPUs, &slot).value_or(0));
  while (!gpus.empty() && !(static_cast<double>(gpus.size()) <= wanted)) gpus.pop_back();
  slot.set(attr::kGPUs, gpus.size());
  slot.set(kAssignedGpus, join(gpus, ","));
  if (gpus.empty()) slot.erase(kAssignedGpus);
  slot.set("AvailableGPUs", gpu_list(gpus));
  describe_common_properties(slot, gpus);
}

}  // namespace gleaner::startd
