// dagman/parser.h: the DAG language. Time and memory grow in step with the text. Its only I/O is through `read`.
// A file's nodes and splices are declared first and its other lines then obeyed in order, so a line may name a node
// that comes later.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "dagman/dag.h"

namespace gleaner::dagman {

// With all that is included and spliced.
inline constexpr std::size_t kMaxNodes = 2'000'000;
inline constexpr std::size_t kMaxEdges = 50'000'000;
inline constexpr std::size_t kMaxDagFiles = 200'000;
inline constexpr std::size_t kMaxDagBytes = std::size_t{512} << 20;
inline constexpr std::size_t kMaxDagNesting = 50;
inline constexpr std::size_t kMaxNodeSettings = 50'000'000;  // ALL_NODES counts once for each node.

struct Sources {
  std::vector<std::string> files;  // Of several, the nodes' names get the prefixes "0.", "1." and so on.
  bool use_dag_dir = false;        // Each file's paths start from its own folder.
};

// Gives a file's decoded text.
using FileReader = std::function<Result<std::string>(const std::string& path)>;

// Refuses a DAG with a cycle.
Result<Dag> parse_dag(const Sources& sources, const FileReader& read);

}  // namespace gleaner::dagman
