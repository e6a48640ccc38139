#include "dagman/graph.h"

#include <algorithm>
#include <numeric>

namespace gleaner::dagman {

Graph::Graph(std::size_t vertices, std::vector<Edge> edges) {
  std::sort(edges.begin(), edges.end());
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  children_.fill(vertices, edges, &Edge::parent, &Edge::child);
  parents_.fill(vertices, edges, &Edge::child, &Edge::parent);
}

void Graph::Lists::fill(std::size_t vertices, const std::vector<Edge>& edges, Vertex Edge::* key, Vertex Edge::* item) {
  starts.assign(vertices + 1, 0);
  for (const Edge& edge : edges) ++starts[edge.*key + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::uint32_t> next = starts;
  items.resize(edges.size());
  for (const Edge& edge : edges) items[next[edge.*key]++] = edge.*item;
}

std::vector<Vertex> Graph::find_cycle() const {
  // Take away whatever has no parent left. Each vertex that remains has a parent that remains.
  std::vector<std::size_t> parents_left(size());
  std::vector<Vertex> loose;
  for (Vertex vertex = 0; vertex < size(); ++vertex) {
    parents_left[vertex] = parents(vertex).size();
    if (parents_left[vertex] == 0) loose.push_back(vertex);
  }
  while (!loose.empty()) {
    const Vertex vertex = loose.back();
    loose.pop_back();
    for (const Vertex child : children(vertex)) {
      if (--parents_left[child] == 0) loose.push_back(child);
    }
  }
  const auto remains = [&](Vertex vertex) { return parents_left[vertex] > 0; };
  Vertex at = 0;
  while (at < size() && !remains(at)) ++at;
  if (at == size()) return {};

  std::vector<Vertex> path;
  for (std::vector<bool> visited(size()); !visited[at]; at = *std::ranges::find_if(parents(at), remains)) {
    visited[at] = true;
    path.push_back(at);
  }
  path.erase(path.begin(), std::ranges::find(path, at));
  std::ranges::reverse(path);
  std::ranges::rotate(path, std::ranges::min_element(path));
  return path;
}

}  // namespace gleaner::dagman
