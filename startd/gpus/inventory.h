// startd/gpus/inventory.h: this machine's GPUs, as the configuration declares them or NVML finds them.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "startd/gpus/assignment.h"

namespace gleaner::startd {

// How a job comes to see its own GPUs and no others.
struct GpuView {
  std::string cuda_visible_devices;
  std::vector<std::string> hidden_nodes;
};

class GpuInventory {
 public:
  // Fails only for a bad configuration: a bad driver is told of in ad(). `lister` is the path of gleaner-gpus.
  static Result<GpuInventory> take(const config::Config& config, const std::string& lister);

  const GpuNames& offered() const { return offered_; }
  // Offers none after all, and says why.
  void withhold(const std::string& reason);
  // DetectedGPUs, each one's ad, what they have in common, and GPUsProblem.
  const classad::ClassAd& ad() const { return ad_; }
  // Those whose device node is not known, so that none can be hidden from their jobs.
  GpuNames without_nodes() const;

  GpuView view_of(const GpuNames& own, bool can_hide) const;

 private:
  Status add(const config::Config& config, const std::string& gpu, classad::ClassAd properties);
  Status read_declared(const config::Config& config);
  Status discover(const config::Config& config, const std::string& lister);
  void complain(const std::string& problem);
  std::string node_of(const std::string& gpu) const;  // "" if it is not known.

  GpuNames offered_;
  classad::ClassAd ad_;
  std::string device_dir_;
  std::vector<std::string> nodes_;  // Of every GPU, offered or not.
};

}  // namespace gleaner::startd
