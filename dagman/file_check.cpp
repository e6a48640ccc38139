#include "dagman/file_check.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <unordered_map>

#include "base/text.h"
#include "config/lines.h"

namespace gleaner::dagman {
namespace {

constexpr std::size_t kMostFileWarnings = 10;

class FileChecker {
 public:
  FileChecker(Dag& dag, const Options& options) : dag_(dag), options_(options) {}

  Status check_all() {
    const std::vector<bool> after_script = descendants_of_scripts();
    for (NodeId id = 0; id < dag_.nodes.size(); ++id) {
      const Node& node = dag_.nodes[id];
      if (node.done) continue;
      if (node.pre) TRY(check(node, node.pre->origin, node.pre->words.at(0), Kind::script, after_script[id]));
      const bool scripted = after_script[id] || node.pre;
      if (node.is_subdag && !node.noop) {
        TRY(check(node, node.origin, node.file, Kind::dag, scripted || !dag_.graph.parents(id).empty()));
      } else if (!node.noop && !node.description) {
        TRY(check(node, node.origin, node.file, Kind::description, scripted));
      }
      if (node.post) TRY(check(node, node.post->origin, node.post->words.at(0), Kind::script, scripted));
    }
    return {};
  }

 private:
  enum class Kind : std::uint8_t { description, script, dag };

  std::vector<bool> descendants_of_scripts() const {
    std::vector<bool> reached(dag_.graph.size());
    std::vector<Vertex> open;
    for (NodeId id = 0; id < dag_.nodes.size(); ++id) {
      const Node& node = dag_.nodes[id];
      if ((node.pre || node.post) && !node.done && id != dag_.final_node) open.push_back(id);
    }
    if (dag_.final_node) reached[*dag_.final_node] = !open.empty();
    while (!open.empty()) {
      const Vertex parent = open.back();
      open.pop_back();
      for (const Vertex child : dag_.graph.children(parent)) {
        if (!reached[child]) open.push_back(child);
        reached[child] = true;
      }
    }
    return reached;
  }

  Status examine(const Node& node, const std::string& path, Kind kind) const {
    const bool script = kind == Kind::script;
    if (::access(path.c_str(), script ? X_OK : R_OK) != 0) {
      Diagnostic problem =
          system_error(fmt::format("{} {} for node {}", script ? "run" : "read", printable(path), node.name));
      problem.remedy =
          problem.code != EACCES
              ? "check its name and its folder; if a job is to write it, submit the DAG with -allow_missing"
          : script ? "make it executable"
                   : "make it readable";
      return problem;
    }
    if (kind != Kind::dag) return {};
    const auto read = [&node](const std::string& file) { return config::read_text_file(under(node.dir, file)); };
    TRY(parse_dag({{node.file}, options_.sources.use_dag_dir}, read));
    return {};
  }

  Status check(const Node& node, Origin origin, const std::string& file, Kind kind, bool may_be_made) {
    const auto [known, is_new] = verdicts_[static_cast<std::size_t>(kind)].try_emplace(under(node.dir, file));
    if (is_new) known->second = examine(node, known->first, kind);
    if (known->second) return {};
    if (!may_be_made && !(options_.allow_missing && known->second.error().code == ENOENT))
      return dag_.place(origin).locate(known->second.error());
    if (is_new && warnings_++ < kMostFileWarnings) {
      Diagnostic warning = dag_.place(origin).locate(known->second.error());
      warning.remedy = fmt::format("node {} will fail, unless a script or an earlier node makes that file", node.name);
      dag_.warnings.push_back(std::move(warning));
    }
    return {};
  }

  Dag& dag_;
  const Options& options_;
  std::array<std::unordered_map<std::string, Status>, 3> verdicts_;
  std::size_t warnings_ = 0;
};

}  // namespace

Status check_files(Dag& dag, const Options& options) { return FileChecker(dag, options).check_all(); }

}  // namespace gleaner::dagman
