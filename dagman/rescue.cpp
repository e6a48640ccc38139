#include "dagman/rescue.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/files.h"
#include "base/text.h"
#include "config/lines.h"
#include "dagman/node_settings.h"

namespace gleaner::dagman {
namespace {

std::string rescue_stem(const Options& options) {
  return options.file(options.sources.files.size() > 1 ? "_multi.rescue" : ".rescue");
}

}  // namespace

std::string rescue_file(const Options& options, std::int64_t number) {
  return fmt::format("{}{:03}", rescue_stem(options), number);
}

// There may be gaps, and the folder may be too large to list.
std::int64_t newest_rescue(const Options& options) {
  constexpr std::int64_t kWidestGap = 100;
  std::int64_t newest = 0;
  for (std::int64_t number = 1; number <= std::min(newest + kWidestGap, kMostRescues); ++number) {
    if (path_exists(rescue_file(options, number))) newest = number;
  }
  return newest;
}

Status retire_rescues(const Options& options, std::int64_t kept) {
  for (std::int64_t number = newest_rescue(options); number > kept; --number) {
    const std::string path = rescue_file(options, number);
    if (std::rename(path.c_str(), (path + ".old").c_str()) != 0 && errno != ENOENT)
      return system_error("rename " + path);
  }
  return {};
}

Status apply_rescue(const std::string& path, Dag& dag) {
  TRY_ASSIGN(std::string text, config::read_text_file(path));
  config::LineReader reader(std::move(text), path);
  bool warned = false;
  while (const std::optional<config::Line> line = reader.next()) {
    Words words(line->text);
    const std::string_view keyword = words.next();
    if (!iequals(keyword, "DONE") && !iequals(keyword, "RETRY")) {
      return line->place.problem(in_quotes(keyword) + " has no place in a rescue file", "keep to DONE and RETRY lines");
    }
    const Result<NodeSetting> setting = parse_node_setting(keyword, words.rest(), {});
    if (!setting) return line->place.locate(setting.error());
    const auto node = dag.by_name.find(std::string(setting->node));
    if (node == dag.by_name.end() && !std::exchange(warned, true)) {
      dag.warnings.push_back(line->place.problem("the DAG no longer has the node " + in_quotes(setting->node),
                                                 "if this rescue file is of another DAG, submit with -force"));
    }
    if (node != dag.by_name.end() && node->second != dag.final_node) setting->apply(dag.nodes[node->second]);
  }
  return {};
}

std::string rescue_text(const Options& options, const Dag& dag, const Engine& engine) {
  std::string failed, done;
  for (NodeId id = 0; id < dag.nodes.size(); ++id) {
    const Progress& progress = engine.progress(id);
    if (progress.state == NodeState::done && id != dag.final_node) done += "DONE " + dag.nodes[id].name + "\n";
    if (progress.state == NodeState::failed) failed += dag.nodes[id].name + ",";
  }
  return fmt::format(
      "# Rescue DAG file, created after running\n#   the {} DAG file\n# Rescue DAG version: 2.0.1 (partial)\n#\n"
      "# Total number of Nodes: {}\n# Nodes premarked DONE: {}\n# Nodes that failed: {}\n#   {}<ENDLIST>\n\n{}",
      printable(options.sources.files.at(0)), dag.nodes.size(), std::ranges::count(done, '\n'),
      engine.count(NodeState::failed), failed, done);
}

}  // namespace gleaner::dagman
