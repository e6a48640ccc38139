#include "tools/torque/resources.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/torque/values.h"

namespace gleaner::tools::torque {
namespace {

constexpr std::int64_t kLargestCount = 100'000;
constexpr std::string_view kGpuModes[] = {"exclusive_process", "exclusive_thread", "shared", "reseterr"};

Result<std::int64_t> resource_count(std::string_view name, std::string_view text, std::int64_t least = 1) {
  const auto count = parse_count(text);
  if (count >= least && count <= kLargestCount) return *count;
  return Diagnostic{fmt::format("{} can't be \"{}\"", name, printable(text)),
                    fmt::format("give a whole number from {} to {}", least, kLargestCount)};
}

}  // namespace

Status Resources::take(std::string_view list) {
  for (const std::string& item : split(list)) {
    const std::size_t equals = item.find('=');
    const std::string name = lower(item.substr(0, equals));
    const std::string value = equals == std::string::npos ? "" : item.substr(equals + 1);
    TRY(take_one(name, value));
    as_given[name] = value;
  }
  cpus = ppn_.value_or(ncpus_.value_or(1));  // In whatever order they came.
  return {};
}

Status Resources::take_one(const std::string& name, const std::string& value) {
  const std::map<std::string_view, std::optional<std::int64_t>*> sizes = {{"mem", &job_kib},
                                                                          {"pmem", &core_kib},
                                                                          {"vmem", &virtual_job_kib},
                                                                          {"pvmem", &virtual_core_kib},
                                                                          {"file", &disk_kib}};
  if (name == "nodes") return take_nodes(value);
  if (const auto size = sizes.find(name); size != sizes.end()) {
    TRY_ASSIGN(*size->second, parse_size(value));
  } else if (name == "walltime" || name == "cput") {
    TRY_ASSIGN((name == "cput" ? cpu_time : walltime), parse_span(value));
  } else if (name == "ncpus") {
    TRY_ASSIGN(ncpus_, resource_count(name, value));
  } else if (name == "gpus") {
    TRY_ASSIGN(gpus, resource_count(name, value, 0));
  } else if (name == "procs") {
    TRY_ASSIGN(nodes, resource_count(name, value));
    ppn_ = 1;
  } else if (name == "feature") {
    features = split(value, ":");
  } else {
    return Diagnostic{fmt::format("the resource \"{}\" has no meaning here", printable(name)),
                      "use nodes, ncpus, procs, gpus, feature, mem, pmem, vmem, pvmem, file, walltime or cput"};
  }
  return {};
}

Status Resources::take_nodes(std::string_view value) {
  std::optional<std::string> alike;
  std::int64_t total = 0;
  host.reset();
  const std::vector<std::string> kinds = split(value, "+");
  for (const std::string& kind : kinds) {
    const std::size_t colon = std::min(kind.find(':'), kind.size());
    const std::string first = kind.substr(0, colon);
    const bool counted = first.find_first_not_of("0123456789") == std::string::npos;
    if ((alike && *alike != kind.substr(colon)) || (!counted && kinds.size() > 1)) {
      return Diagnostic{
          fmt::format("nodes={} has no meaning here, where a job's nodes are all alike", printable(value)),
          "give one count, with a property for the machines, as in nodes=2:ppn=4:fast"};
    }
    alike = kind.substr(colon);
    if (!counted) host = first;
    TRY_ASSIGN(const std::int64_t count, resource_count("nodes", counted ? first : "1"));
    total += count;
  }
  TRY_ASSIGN(nodes, resource_count("nodes", std::to_string(total)));
  ppn_.reset();
  if (as_given["nodes"].find("gpus=") != std::string::npos) gpus = 0;
  properties.clear();
  for (const std::string& part : split(alike.value_or(""), ":")) {
    if (istarts_with(part, "ppn=")) {
      TRY_ASSIGN(ppn_, resource_count("ppn", part.substr(4)));
    } else if (istarts_with(part, "gpus=")) {
      TRY_ASSIGN(gpus, resource_count("gpus", part.substr(5), 0));
    } else if (std::ranges::count(kGpuModes, part) > 0) {
      return Diagnostic{fmt::format("the GPU mode \"{}\" has no meaning here", part),
                        "remove it: a job's GPUs are its alone"};
    } else if (part.find('=') != std::string::npos) {
      return Diagnostic{fmt::format("\"{}\" has no meaning within nodes", printable(part)),
                        "put a comma before another resource, as in nodes=1:ppn=4,mem=8gb"};
    } else {
      properties.push_back(part);
    }
  }
  return {};
}

std::optional<std::int64_t> Resources::node_mebibytes() const {
  // Only real memory is limited, so a virtual size counts where no other is given.
  const bool real = job_kib || core_kib;
  const std::int64_t shared = ((real ? job_kib : virtual_job_kib).value_or(0) + nodes - 1) / nodes;
  const std::int64_t kib = std::max(shared, (real ? core_kib : virtual_core_kib).value_or(0) * cpus);
  return kib > 0 ? std::optional((kib + 1023) / 1024) : std::nullopt;
}

Result<std::vector<classad::Expr>> Resources::conditions(const config::Config& config) const {
  TRY_ASSIGN(const Groups known, properties_of(config));
  std::vector<classad::Expr> all;
  if (host) all.push_back(known.contains(*host) ? known.at(*host) : machines_named({*host}));
  for (const auto* names : {&properties, &features}) {
    for (const std::string& name : *names) {
      if (!known.contains(name)) {
        return Diagnostic{
            fmt::format("there is no node property \"{}\"; there are: {}", printable(name), names_of(known)),
            fmt::format("ask the admin to define TORQUE_PROPERTY_{}", printable(name))};
      }
      all.push_back(known.at(name));
    }
  }
  return all;
}

}  // namespace gleaner::tools::torque
