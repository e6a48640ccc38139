#include "shadow/transfer/destinations.h"

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "job/attributes.h"
#include "job/file_lists.h"

namespace gleaner::shadow {
namespace {

namespace attr = job::attr;
using Kind = Destination::Kind;

constexpr std::uint32_t kStandardOutput = 0;
constexpr std::uint32_t kStandardError = 1;
constexpr std::uint32_t kTopLevel = 2;
constexpr std::uint32_t kFirstListed = 3;

// "name = destination; ...", where a backslash makes a following ; or = plain.
std::vector<std::array<std::string, 2>> parse_remaps(std::string_view text) {
  std::vector<std::array<std::string, 2>> rules(1);
  std::size_t side = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at, 2) == "\\;" || text.substr(at, 2) == "\\=") {
      rules.back()[side] += text[++at];
    } else if (text[at] == ';') {
      rules.emplace_back();
      side = 0;
    } else if (text[at] == '=' && side == 0) {
      side = 1;
    } else {
      rules.back()[side] += text[at];
    }
  }
  for (auto& rule : rules) rule = {std::string(trim(rule[0])), std::string(trim(rule[1]))};
  std::erase_if(rules, [](const auto& rule) { return rule[0].empty() || rule[1].empty(); });
  return rules;
}

Destination of_stream(const job::OutputStream& stream) {
  if (stream.path.empty()) return {};
  return {.kind = stream.streamed ? Kind::streamed : Kind::standard_stream, .path = stream.path};
}

Destination of_remap(const std::string& iwd, const std::string& from, const std::string& to) {
  Destination destination{.kind = Kind::remapped, .path = to, .file_name = std::string(name_of(from))};
  if (!job::url_scheme_of(to).empty()) return destination;
  destination.path = join_path(iwd, to);
  destination.make_parents = true;
  destination.make_folder = to.ends_with('/');
  // Naming the working folder, or one above it, does not declare all that is in there as output.
  if (is_within(normal_path(iwd), normal_path(destination.path))) {
    destination.path = join_path(destination.path, destination.file_name);
    destination.make_folder = false;
  }
  return destination;
}

}  // namespace

bool reaches_dot_file(const std::string& target, const std::string& path, const std::string& home) {
  if (path.empty() || home.empty() || !is_within(home, target)) return false;
  return join_path(target, path).starts_with(join_path(home, "."));
}

Destinations::Destinations(const classad::ClassAd& job) {
  const std::string iwd = job.get_string(attr::kIwd).value_or("/");
  const job::OutputStreams streams = job::output_streams_of(job);
  all_ = {of_stream(streams.output), of_stream(streams.error), {}};
  if (!job.get_string(attr::kTransferOutput)) all_[kTopLevel] = {.kind = Kind::top_level, .path = iwd};

  const bool preserve_paths = job.get_bool(attr::kPreserveRelativePaths).value_or(false);
  for (const std::string& declared : job::file_list_of(job, attr::kTransferOutput)) {
    Listed listed{normal_path(declared), std::string(name_of(declared))};
    if (preserve_paths && is_path_beneath(listed.in_scratch)) listed.in_iwd = listed.in_scratch;
    if (!is_path_beneath(listed.in_iwd)) listed.in_iwd.clear();
    all_.push_back({.kind = Kind::listed,
                    .path = listed.in_iwd.empty() ? iwd : join_path(iwd, listed.in_iwd),
                    .make_parents = listed.in_iwd.find('/') != std::string::npos});
    listed_.push_back(std::move(listed));
  }
  for (const auto& [from, to] : parse_remaps(job.get_string(attr::kTransferOutputRemaps).value_or(""))) {
    const std::string name = normal_path(from);
    if (remaps_.emplace(name, all_.size()).second) all_.push_back(of_remap(iwd, name, to));
  }
}

// By the rule for the name itself, or else for the nearest folder above it.
std::optional<Destinations::Target> Destinations::remap(const std::string& name) const {
  for (std::size_t end = name.size(); end != std::string::npos && end > 0; end = name.rfind('/', end - 1)) {
    if (const auto rule = remaps_.find(name.substr(0, end)); rule != remaps_.end()) {
      return Target{rule->second, end == name.size() ? "" : name.substr(end + 1)};
    }
  }
  return std::nullopt;
}

Result<Destinations::Target> Destinations::locate(const pb::Piece& piece) const {
  const std::string& path = piece.path();
  if (piece.origin() == pb::Piece::STANDARD_OUTPUT || piece.origin() == pb::Piece::STANDARD_ERROR) {
    const std::uint32_t stream = piece.origin() == pb::Piece::STANDARD_OUTPUT ? kStandardOutput : kStandardError;
    if (all_[stream].kind != Kind::unused && !piece.folder()) return Target{stream, ""};
  } else if (piece.origin() == pb::Piece::SCRATCH) {
    if (all_[kTopLevel].kind != Kind::unused && !piece.folder() && is_path_beneath(path) && name_of(path) == path) {
      return remap(path).value_or(Target{kTopLevel, path});
    }
  } else if (piece.origin() == pb::Piece::LISTED && piece.item() < listed_.size() &&
             (path.empty() || is_path_beneath(path))) {
    const Listed& listed = listed_[piece.item()];
    const auto under = [&](const std::string& top) { return path.empty() ? top : join_path(top, path); };
    if (auto target = remap(under(listed.in_iwd))) return *target;
    // A rule may also name the output as the list does.
    if (auto target = remap(under(listed.in_scratch)); target && target->path.size() <= path.size()) return *target;
    return Target{kFirstListed + piece.item(), path};
  }
  return Diagnostic{.cause = "the workstation sent \"" + printable(path) + "\", which is not among the job's outputs",
                    .code = EPERM};
}

}  // namespace gleaner::shadow
