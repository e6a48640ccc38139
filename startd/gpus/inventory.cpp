#include "startd/gpus/inventory.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "classad/parse.h"

namespace gleaner::startd {
namespace {

using classad::ClassAd;

constexpr const char* kDeclaration = "MACHINE_RESOURCE_GPUs";
constexpr std::int64_t kMostGpus = 256;
constexpr std::size_t kLongestListing = 1 << 20;
constexpr std::size_t kLongestComplaint = 1000;
const classad::Name kDeviceMinor{"DeviceMinor"};

std::optional<std::int64_t> number_after(std::string_view prefix, std::string_view name) {
  const auto number = name.starts_with(prefix) ? parse_int(name.substr(prefix.size())) : std::nullopt;
  return number >= 0 ? number : std::nullopt;
}

// CUDA's number for a GPU that is named CUDA1, or just 1.
std::optional<std::int64_t> ordinal_of(std::string_view gpu) {
  return number_after(gpu.starts_with("CUDA") ? "CUDA" : "", gpu);
}

struct Listing {
  std::vector<ClassAd> gpus;
  std::string complaints;
};

std::optional<Exit> await_or_abandon(Child child, std::chrono::seconds limit) {
  const std::optional<Exit> exit = child.wait_for(limit);
  if (exit) return exit;
  child.signal(SIGKILL);
  // No signal ends a process that is stuck inside a driver.
  if (!child.wait_for(100ms)) std::thread([stuck = std::move(child)]() mutable { stuck.wait(); }).detach();
  return std::nullopt;
}

// CUDA loads this part of the driver through a setuid program, which gives a job no privileges.
bool load_unified_memory(const std::string& device_dir, std::chrono::seconds limit) {
  const std::string node = join_path(device_dir, "nvidia-uvm");
  if (path_exists(node)) return true;
  const auto loader = device_dir == "/dev" ? find_program("nvidia-modprobe") : std::nullopt;
  if (!loader) return false;
  auto child = spawn({.argv = {*loader, "-u", "-c", "0"}, .parent_death_signal = SIGKILL});
  return child && await_or_abandon(std::move(*child), limit) && path_exists(node);
}

Result<Listing> ask_driver(const std::string& lister, const std::string& library, std::chrono::seconds limit) {
  const Fd out(::memfd_create("gpus", MFD_CLOEXEC));
  const Fd err(::memfd_create("complaints", MFD_CLOEXEC));
  if (!out || !err) return system_error("make a buffer");
  TRY_ASSIGN(Child child, spawn({.argv = {lister, library},
                                 .fds = {{STDOUT_FILENO, out.get()}, {STDERR_FILENO, err.get()}},
                                 .parent_death_signal = SIGKILL}));
  const std::optional<Exit> exit = await_or_abandon(std::move(child), limit);
  if (!exit) {
    return Diagnostic{fmt::format("the driver did not answer in {} s", limit.count()),
                      "try nvidia-smi, or raise GPU_DISCOVERY_TIMEOUT"};
  }
  TRY_ASSIGN(const std::string said, read_at(err.get(), kLongestComplaint, 0));
  const std::string complaints = printable(join(split(said, "\n"), ", "));
  if (!exit->success()) {
    return Diagnostic{complaints.empty() ? "the search for GPUs " + exit->describe() : complaints, "try nvidia-smi"};
  }
  TRY_ASSIGN(const std::string text, read_at(out.get(), kLongestListing, 0));
  auto gpus = classad::parse_ads(text);
  if (!gpus) return Diagnostic{"the driver's answer makes no sense: " + printable(gpus.error().message)};
  return Listing{std::move(*gpus), complaints};
}

// HTCondor's value is a list of options.
bool wants_discovery(const config::Config& config) {
  constexpr const char* kKnob = "STARTD_DETECT_GPUS";
  if (const auto wanted = config.boolean(kKnob)) return *wanted;
  for (const std::string& option : config.list(kKnob)) {
    if (option != "-properties" && option != "-extra" && option != "-nested") {
      log::warning("the GPU option {} has no effect: each card is offered whole", printable(option));
    }
  }
  return config.find(kKnob).has_value();
}

}  // namespace

Result<GpuInventory> GpuInventory::take(const config::Config& config, const std::string& lister) {
  GpuInventory all;
  all.device_dir_ = config.text("GPU_DEVICE_DIR");
  if (config.find(kDeclaration)) {
    TRY(all.read_declared(config));
  } else if (wants_discovery(config)) {
    TRY(all.discover(config, lister));
  }
  // Only now, as the driver makes its nodes when it is first used.
  if (const auto names = list_dir(all.device_dir_)) {
    for (const std::string& name : *names) {
      if (number_after("nvidia", name)) all.nodes_.push_back(join_path(all.device_dir_, name));
    }
  }
  const bool has_driver = path_exists(join_path(all.device_dir_, "nvidiactl"));
  for (const std::string& gpu : all.offered_) {
    const std::string node = all.node_of(gpu);
    if (node.empty() || std::ranges::count(all.nodes_, node) != 0) continue;
    all.nodes_.push_back(node);
    if (has_driver) all.complain(fmt::format("there is no {} for {}: declare its DeviceMinor", node, printable(gpu)));
  }
  TRY_ASSIGN(const std::chrono::seconds limit, config.seconds("GPU_DISCOVERY_TIMEOUT"));
  if (has_driver && !all.offered_.empty() && !load_unified_memory(all.device_dir_, limit)) {
    all.complain("there is no nvidia-uvm device, which CUDA needs: install nvidia-modprobe");
  }
  if (!all.offered_.empty()) all.ad_.set("DetectedGPUs", join(all.offered_, ", "));
  for (const std::string& gpu : config.list("OFFLINE_MACHINE_RESOURCE_GPUs")) {
    if (std::erase(all.offered_, gpu) == 0) all.complain("there is no GPU " + printable(gpu) + " to keep offline");
  }
  describe_common_properties(all.ad_, all.offered_);
  return all;
}

Status GpuInventory::add(const config::Config& config, const std::string& gpu, ClassAd properties) {
  const std::string attribute = gpu_attribute(gpu);
  for (const std::string& knob : {std::string("GPU_PROPERTIES"), "GPU_PROPERTIES" + attribute.substr(4)}) {
    if (!config.find(knob)) continue;
    TRY_ASSIGN(const classad::Expr given, config.expression(knob));
    if (given.kind() != classad::Expr::Kind::ad) {
      return config.problem(knob, knob + " is not an ad", "write it as [Capability = 8.6; GlobalMemoryMb = 24000]");
    }
    properties.update(given.ad());
  }
  properties.set("Id", gpu);
  ad_.set(attribute, classad::Expr::of(properties));
  offered_.push_back(gpu);
  return {};
}

Status GpuInventory::read_declared(const config::Config& config) {
  GpuNames gpus = config.list(kDeclaration);
  if (const auto count = config.integer(kDeclaration)) {
    gpus.clear();
    while (std::ssize(gpus) < std::min(*count, kMostGpus + 1)) gpus.push_back(fmt::format("CUDA{}", gpus.size()));
  }
  if (std::ssize(gpus) > kMostGpus) {
    return config.problem(kDeclaration, fmt::format("a machine has at most {} GPUs", kMostGpus));
  }
  for (const std::string& gpu : gpus) {
    if (ad_.contains(gpu_attribute(gpu))) {
      return config.problem(kDeclaration, fmt::format("the GPU {} is named twice", printable(gpu)),
                            "name each once: a GPU serves one job at a time");
    }
    ClassAd properties;
    if (const auto ordinal = ordinal_of(gpu)) properties.set(kDeviceMinor, *ordinal);
    TRY(add(config, gpu, std::move(properties)));
  }
  return {};
}

Status GpuInventory::discover(const config::Config& config, const std::string& lister) {
  constexpr std::size_t kShortUuid = 8;
  TRY_ASSIGN(const std::chrono::seconds limit, config.seconds("GPU_DISCOVERY_TIMEOUT"));
  const Result<Listing> listing = ask_driver(lister, config.text("NVML_LIBRARY"), limit);
  if (!listing) {
    complain(one_line(listing.error()));
    return {};
  }
  if (!listing->complaints.empty()) complain("a card is left out: " + listing->complaints);
  const auto uuid_of = [](const ClassAd& gpu) { return gpu.get_string("DeviceUuid").value_or(""); };
  for (const ClassAd& gpu : listing->gpus) {
    // CUDA takes any start of a UUID that fits only one card.
    const std::string start = uuid_of(gpu).substr(0, kShortUuid);
    const auto alike =
        std::ranges::count_if(listing->gpus, [&](const ClassAd& other) { return uuid_of(other).starts_with(start); });
    const std::string name = "GPU-" + (alike == 1 ? start : uuid_of(gpu));
    if (!start.empty() && !ad_.contains(gpu_attribute(name))) TRY(add(config, name, gpu));
  }
  return {};
}

void GpuInventory::complain(const std::string& problem) {
  log::warning("GPUs: {}", problem);
  const auto earlier = ad_.get_string("GPUsProblem");
  ad_.set("GPUsProblem", earlier ? *earlier + "; " + problem : problem);
}

void GpuInventory::withhold(const std::string& reason) {
  if (!std::exchange(offered_, {}).empty()) complain(reason);
}

std::string GpuInventory::node_of(const std::string& gpu) const {
  const ClassAd* properties = gpu_properties(ad_, gpu);
  const auto minor = properties != nullptr ? properties->get_int(kDeviceMinor) : std::nullopt;
  return minor ? fmt::format("{}/nvidia{}", device_dir_, *minor) : "";
}

GpuNames GpuInventory::without_nodes() const {
  GpuNames gpus = offered_;
  std::erase_if(gpus, [this](const std::string& gpu) { return !node_of(gpu).empty(); });
  return gpus;
}

GpuView GpuInventory::view_of(const GpuNames& own, bool can_hide) const {
  GpuView view;
  bool has_nodes = true;
  if (can_hide) view.hidden_nodes = nodes_;
  for (const std::string& gpu : own) {
    const std::string node = node_of(gpu);
    std::erase(view.hidden_nodes, node);
    if (node.empty()) view.hidden_nodes.clear();
    has_nodes = has_nodes && path_exists(node);
  }
  // CUDA numbers only the devices that it can open.
  const bool renumbered = has_nodes && !view.hidden_nodes.empty();
  GpuNames visible;
  for (const std::string& gpu : own) {
    const auto ordinal = ordinal_of(gpu);
    visible.push_back(ordinal ? std::to_string(renumbered ? std::ssize(visible) : *ordinal) : gpu);
  }
  view.cuda_visible_devices = join(visible, ",");
  return view;
}

}  // namespace gleaner::startd
