// dagman/graph.h: which nodes wait for which. Its size is that of the text that described it: many parents of many
// children meet in a join, a vertex that is no node and is passed as soon as all its parents are done.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace gleaner::dagman {

// Nodes are numbered from 0 as they were declared, and joins follow them.
using Vertex = std::uint32_t;

struct Edge {
  Vertex parent = 0, child = 0;
  auto operator<=>(const Edge&) const = default;
};

class Graph {
 public:
  Graph() = default;
  // Repeated edges count once.
  Graph(std::size_t vertices, std::vector<Edge> edges);

  std::size_t size() const { return children_.starts.size() - 1; }
  std::span<const Vertex> children(Vertex vertex) const { return children_.of(vertex); }
  std::span<const Vertex> parents(Vertex vertex) const { return parents_.of(vertex); }

  // Each is the parent of the next, and the last of the first, which is the lowest. Empty if there is no cycle.
  std::vector<Vertex> find_cycle() const;

 private:
  struct Lists {
    std::vector<std::uint32_t> starts{0};
    std::vector<Vertex> items;

    void fill(std::size_t vertices, const std::vector<Edge>& edges, Vertex Edge::* key, Vertex Edge::* item);
    std::span<const Vertex> of(Vertex key) const { return {items.data() + starts[key], starts[key + 1] - starts[key]}; }
  };

  Lists children_, parents_;
};

}  // namespace gleaner::dagman
