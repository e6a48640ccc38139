#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "classad/match.h"
#include "config/lines.h"
#include "job/attributes.h"
#include "job/file_lists.h"
#include "job/parallel.h"
#include "job/steps.h"

namespace gleaner::job {
namespace {

using classad::Expr;
using classad::Name;
using classad::Op;

// Powers of 1024.
enum class Unit : std::uint8_t { kib = 1, mib = 2 };

constexpr std::size_t kMaxMemoryRetries = 100;

std::optional<std::size_t> power_of(std::string_view suffix) {
  const std::string unit = upper(suffix);
  if (unit == "B") return 0;
  const std::size_t place = std::string_view("KMGTP").find(unit.front());
  const std::string rest = unit.substr(1);
  if (place == std::string_view::npos || !(rest.empty() || rest == "B" || rest == "IB")) return std::nullopt;
  return place + 1;
}

// A number with an optional unit, rounded up to whole `unit`s, or else an expression that counts in them.
std::optional<Expr> parse_size(Draft& job, std::string_view command, const std::string& text, Unit unit) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_real(std::string_view(text).substr(0, digits));
  const std::string_view suffix = trim(std::string_view(text).substr(digits));
  const std::string advice = fmt::format("use KB, MB, GB or TB, as in {} = 4 GB or 1.5 GB", command);
  if (number && std::all_of(suffix.begin(), suffix.end(), [](unsigned char c) { return std::isalpha(c) != 0; })) {
    const auto power = suffix.empty() ? static_cast<std::size_t>(unit) : power_of(suffix);
    if (!power) {
      job.refuse_value(command, text, fmt::format("has an unknown unit, \"{}\"", suffix), advice);
      return std::nullopt;
    }
    const double size = std::ceil(std::ldexp(*number, 10 * (static_cast<int>(*power) - static_cast<int>(unit))));
    if (size < 0x1p60) return Expr::of(static_cast<std::int64_t>(size));
    job.refuse_value(command, text, "is too large", advice);
    return std::nullopt;
  }
  if (number && suffix.starts_with(',')) job.refuse_value(command, text, "has a comma in its number", advice);
  auto expr = job.parse(command, text);
  const classad::Value constant = classad::evaluate(expr.value_or(Expr()), {});
  if (constant.as_string() || constant.as_real().value_or(0) < 0) job.refuse_value(command, text, "is no size", advice);
  return expr;
}

std::optional<Expr> size(Draft& job, std::string_view command, Unit unit) {
  const auto text = job.text(command);
  return text ? parse_size(job, command, *text, unit) : std::nullopt;
}

// `undefined` withdraws a request, the site's default included.
void set_request(Draft& job, const Name& name, const std::optional<Expr>& amount) {
  if (amount && *amount != Expr()) job.set(name, *amount);
}

void set_cpus(Draft& job) { set_request(job, attr::kRequestCpus, job.amount("request_cpus").value_or(Expr::of(1))); }
void set_memory(Draft& job) { set_request(job, attr::kRequestMemory, size(job, "request_memory", Unit::mib)); }
void set_disk(Draft& job) { set_request(job, attr::kRequestDisk, size(job, "request_disk", Unit::kib)); }

void set_image_size(Draft& job) {
  const std::int64_t program = job.evaluate(attr::kExecutableSize).as_int().value_or(0);
  job.set(attr::kImageSize, size(job, "image_size", Unit::kib).value_or(Expr::of(program)));
}

// The requests that retry_request_memory_increase and _max stand for.
std::vector<std::int64_t> growing_memory(Draft& job, std::int64_t request) {
  const auto increase = size(job, "retry_request_memory_increase", Unit::mib);
  const auto limit = size(job, "retry_request_memory_max", Unit::mib);
  const auto most = limit ? classad::evaluate(*limit, {}).as_int() : std::nullopt;
  if (!most) {
    if (increase || limit) {
      job.refuse("retry_request_memory_increase",
                 {"the memory of retries has no constant limit", "add retry_request_memory_max = SIZE"});
    }
    return {};
  }
  std::vector<std::int64_t> requests;
  while (increase && requests.size() < kMaxMemoryRetries - 1) {
    // A constant is added to the last request, and an expression gives the next one.
    classad::ClassAd last;
    last.set(attr::kRequestMemory, request);
    const std::int64_t value = classad::evaluate(*increase, last).as_int().value_or(0);
    const std::int64_t next = increase->literal() ? request + std::min(value, *most - request) : value;
    if (next <= request || next >= *most) break;
    requests.push_back(request = next);
  }
  requests.push_back(*most);
  return requests;
}

void set_memory_retries(Draft& job) {
  const auto list = job.text("retry_request_memory");
  if (!list && !job.text("retry_request_memory_max") && !job.text("retry_request_memory_increase")) return;
  const std::string_view command = list ? "retry_request_memory" : "retry_request_memory_max";
  std::int64_t last = std::clamp<std::int64_t>(job.evaluate(attr::kRequestMemory).as_int().value_or(0), 0, INT32_MAX);
  std::vector<Expr> steps;
  const auto add = [&](std::int64_t request) {
    if (request <= last) {
      job.refuse(command, {fmt::format("{} does not ask for more than the {} MB of the try before", command, last),
                           "give sizes that grow, starting above request_memory"});
    }
    steps.push_back(Expr::of(last = request));
  };
  if (list) {
    for (const std::string& item : comma_list(*list)) {
      classad::ClassAd before;
      before.set(attr::kRequestMemory, last);
      add(classad::evaluate(parse_size(job, command, item, Unit::mib).value_or(Expr()), before).as_int().value_or(0));
    }
  } else {
    for (const std::int64_t request : growing_memory(job, last)) add(request);
  }
  job.set(attr::kRetryRequestMemory, Expr::list(std::move(steps)));
}

// CUDA counts 12.1 as 12010.
std::optional<Expr> gpu_runtime(Draft& job) {
  const auto text = job.text("gpus_minimum_runtime");
  if (!text) return std::nullopt;
  const std::vector<std::string> parts = split(*text, ".");
  const std::int64_t major = parts.empty() ? -1 : parse_int(parts[0]).value_or(-1);
  const std::int64_t minor = parts.size() < 2 ? 0 : parse_int(parts[1]).value_or(-1);
  if (major >= 1000 && parts.size() == 1) return Expr::of(major);
  if (major >= 0 && major < 1000 && minor >= 0 && minor < 100) return Expr::of(major * 1000 + minor * 10);
  job.refuse_value("gpus_minimum_runtime", *text, "is not a version", "write it as 12.1");
  return std::nullopt;
}

void set_gpus(Draft& job) {
  set_request(job, attr::kRequestGPUs, job.amount("request_gpus"));
  if (job.universe() == Universe::standard && job.evaluate(attr::kRequestGPUs).as_real() > 0) {
    job.refuse("request_gpus", {"a standard job can't use a GPU, as no checkpoint holds one's state",
                                "use universe = vanilla, with checkpoint_exit_code if the program can save its own"});
  }
  std::vector<Expr> clauses;
  if (const auto own = job.expression("require_gpus")) clauses.push_back(*own);
  const auto bound = [&](const std::optional<Expr>& value, const Name& name, const char* property, Op comparison) {
    if (!value) return;
    job.set(name, *value);
    clauses.push_back(Expr::binary(comparison, Expr::attribute(property), *value));
  };
  bound(job.amount("gpus_minimum_capability"), attr::kGPUsMinCapability, "Capability", Op::greater_equal);
  bound(job.amount("gpus_maximum_capability"), attr::kGPUsMaxCapability, "Capability", Op::less_equal);
  bound(size(job, "gpus_minimum_memory", Unit::mib), attr::kGPUsMinMemory, "GlobalMemoryMb", Op::greater_equal);
  bound(gpu_runtime(job), attr::kGPUsMinRuntime, "MaxSupportedVersion", Op::greater_equal);
  if (clauses.empty()) return;
  job.set(attr::kRequireGPUs, Expr::chain(Op::logical_and, std::move(clauses)));
  if (job.description().spellings("request_gpus").empty() &&
      !job.description().custom_attributes().contains(attr::kRequestGPUs.text())) {
    job.warn("require_gpus", {"the job describes its GPUs but requests none", "add request_gpus = 1"});
  }
}

void set_custom_resources(Draft& job) {
  for (const std::string& resource : job.description().custom_resources()) {
    const std::string command = "request_" + resource;
    if (const auto meant = config::likely_meant(command, {"request_memory", "request_disk", "request_cpus"})) {
      job.warn(command, {fmt::format("{} asks for a custom resource named {}", command, resource),
                         fmt::format("did you mean {}?", *meant)});
    }
    set_request(job, "Request" + resource, job.expression(command));
  }
}

Expr target(const Name& name) { return Expr::select(Expr::attribute("TARGET"), name); }

class Clauses {
 public:
  void add(const Expr& clause) { clauses_.push_back(Expr::parentheses(clause.unwrapped())); }

  void add_users(const std::optional<Expr>& clause) {
    if (!clause) return;
    add(*clause);
    const std::vector<Name> names = classad::references(*clause, {}).target;
    mentioned_.insert(mentioned_.end(), names.begin(), names.end());
  }

  bool mentions(std::string_view prefix) const {
    return std::any_of(mentioned_.begin(), mentioned_.end(),
                       [&](const Name& name) { return istarts_with(name.text(), prefix); });
  }

  Expr all() { return clauses_.empty() ? Expr::of(true) : Expr::chain(Op::logical_and, std::move(clauses_)); }

 private:
  std::vector<Expr> clauses_;
  std::vector<Name> mentioned_;
};

Expr enough(const Name& resource, const Name& request) {
  return Expr::binary(Op::greater_equal, target(resource), Expr::attribute(request));
}

// A machine that has none of a resource does not advertise it, and suits a job that asks for none.
const Expr* nonzero_request(Draft& job, const Name& request) {
  const Expr* amount = job.find(request);
  return amount != nullptr && *amount != Expr() && *amount != Expr::of(0) ? amount : nullptr;
}

// Those of request_Name, and of +RequestName.
Description::Names other_resources(const Description& description) {
  constexpr std::string_view kPrefix = "Request";
  Description::Names resources = description.custom_resources();
  for (const std::string& attribute : description.custom_attributes()) {
    if (!istarts_with(attribute, kPrefix) || attribute.size() < kPrefix.size() + 2) continue;
    if (attribute[kPrefix.size()] != '_') resources.insert(attribute.substr(kPrefix.size()));
  }
  for (const Name& own_clause : {attr::kCpus, attr::kMemory, attr::kDisk, attr::kGPUs})
    resources.erase(own_clause.str());
  return resources;
}

void require_resources(Draft& job, Clauses& clauses) {
  if (job.has(attr::kRequestDisk)) clauses.add(enough(attr::kDisk, attr::kRequestDisk));
  if (job.has(attr::kRequestMemory)) clauses.add(enough(attr::kMemory, attr::kRequestMemory));
  if (job.has(attr::kRequestCpus)) clauses.add(enough(attr::kCpus, attr::kRequestCpus));
  if (nonzero_request(job, attr::kRequestGPUs)) {
    clauses.add(enough(attr::kGPUs, attr::kRequestGPUs));
    if (job.has(attr::kRequireGPUs)) {
      const Expr suitable = Expr::call(
          "countMatches", {Expr::select(Expr::attribute("MY"), attr::kRequireGPUs), target("AvailableGPUs")});
      clauses.add(Expr::binary(Op::greater_equal, suitable, Expr::attribute(attr::kRequestGPUs)));
    }
  }
  for (const std::string& resource : other_resources(job.description())) {
    const Name request = "Request" + resource;
    const Expr* amount = nonzero_request(job, request);
    if (!amount) continue;
    const classad::Value::Type type = amount->literal().value_or(classad::Value()).type();
    if (type == classad::Value::Type::boolean) continue;
    const bool is_pattern = type == classad::Value::Type::string;
    clauses.add(is_pattern ? Expr::call("regexp", {Expr::attribute(request), target(resource)})
                           : enough(resource, request));
  }
}

void require_file_access(Draft& job, Clauses& clauses) {
  const std::string mode = job.string(attr::kShouldTransferFiles);
  const Expr shared = Expr::binary(Op::equal, target(attr::kFileSystemDomain),
                                   Expr::select(Expr::attribute("MY"), attr::kFileSystemDomain));
  const bool own_domain = clauses.mentions(attr::kFileSystemDomain.text());
  if (mode == "NO") {
    if (!own_domain) clauses.add(shared);
    return;
  }
  const Expr transfers = target(attr::kHasFileTransfer);
  clauses.add(mode == "YES" || own_domain ? transfers : Expr::binary(Op::logical_or, shared, transfers));
  for (const std::string& scheme : split(job.string(attr::kTransferInputMethods))) {
    clauses.add(Expr::call("stringListIMember", {Expr::of(scheme), target(attr::kHasFileTransferPluginMethods)}));
  }
}

// A step of its own, so that Requirements is not rebuilt for each job of a sweep over input files.
void set_transfer_methods(Draft& job) {
  const std::string files = job.string(attr::kTransferInput);
  if (files.find("://") == std::string::npos) return;
  std::vector<std::string> schemes;
  for (const std::string& file : comma_list(files)) {
    const std::string scheme = url_scheme_of(file);
    if (!scheme.empty() && std::find(schemes.begin(), schemes.end(), scheme) == schemes.end())
      schemes.push_back(scheme);
  }
  job.set(attr::kTransferInputMethods, join(schemes, ","));
}

void set_requirements(Draft& job) {
  Clauses clauses;
  clauses.add_users(job.expression("requirements"));
  const Universe universe = job.universe();
  if (universe == Universe::local || universe == Universe::scheduler)
    return job.set(attr::kRequirements, clauses.all());

  const bool own_knob = universe == Universe::vanilla && !job.knob("APPEND_REQ_VANILLA").empty();
  clauses.add_users(job.knob_expression(own_knob ? "APPEND_REQ_VANILLA" : "APPEND_REQUIREMENTS"));
  if (universe == Universe::java) {
    clauses.add(target(attr::kHasJava));
  } else {
    // A standard job runs this host's programs, so no other platform will do.
    const bool standard = universe == Universe::standard;
    for (const auto& [name, knob] : {std::pair{&attr::kArch, "ARCH"}, {&attr::kOpSys, "OPSYS"}}) {
      if (standard || !clauses.mentions(knob))
        clauses.add(Expr::binary(Op::equal, target(*name), Expr::of(job.knob(knob))));
    }
  }
  if (universe == Universe::parallel && job.evaluate(attr::kMinHosts).as_int() > 1) {
    clauses.add(target(attr::kAcceptsParallelJobs));
  }
  require_resources(job, clauses);
  if (universe == Universe::standard) {
    clauses.add(target(attr::kHasCheckpointing));
  } else {
    require_file_access(job, clauses);
  }
  job.set(attr::kRequirements, clauses.all());
}

void set_rank(Draft& job) {
  const auto own = job.expression("rank");
  const auto site = job.knob_expression("APPEND_RANK");
  if (own && site)
    return job.set(attr::kRank, Expr::binary(Op::add, Expr::parentheses(*own), Expr::parentheses(*site)));
  if (own || site) job.set(attr::kRank, own ? *own : *site);
}

}  // namespace

void add_resource_steps(std::vector<Step>& steps) {
  steps.insert(steps.end(), {set_image_size, set_cpus, set_memory, set_disk, set_memory_retries, set_gpus,
                             set_custom_resources, set_transfer_methods, set_requirements, set_rank});
}

}  // namespace gleaner::job
