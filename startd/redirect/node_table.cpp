#include "startd/redirect/node_table.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "base/files.h"

namespace gleaner::startd {
namespace {

bool is_same_file(const pb::FileInfo& a, const pb::FileInfo& b) {
  // A folder stays the same node whatever becomes of it, since mounts and working directories hang on it.
  if (S_ISDIR(a.mode()) && S_ISDIR(b.mode())) return true;
  return a.id() == b.id() && (a.mode() & S_IFMT) == (b.mode() & S_IFMT) && a.access() == b.access() &&
         a.target() == b.target();
}

}  // namespace

NodeTable::NodeTable() {
  Node& root = nodes_[NodeId::root];
  root.id = NodeId::root;
  root.info.set_mode(S_IFDIR | 0755);
}

Node* NodeTable::find(NodeId id) {
  const auto found = nodes_.find(id);
  return found == nodes_.end() ? nullptr : &found->second;
}

Node* NodeTable::child(NodeId folder, const std::string& name) {
  const auto found = by_name_.find({folder, name});
  return found == by_name_.end() ? nullptr : find(found->second);
}

std::optional<std::string> NodeTable::path(const Node& node) const {
  if (node.id == NodeId::root) return "/";
  return node.names.empty() ? std::nullopt : path(node.names.back());
}

std::optional<std::string> NodeTable::path(const Node::Name& name) const {
  std::string path = "/" + name.second;
  // The shadow refuses a path this long, so the rest is not needed.
  for (NodeId at = name.first; at != NodeId::root && path.size() < PATH_MAX;) {
    const Node& folder = nodes_.at(at);
    if (folder.names.empty()) return std::nullopt;
    path.insert(0, "/" + folder.names.back().second);
    at = folder.names.back().first;
  }
  return path;
}

Node& NodeTable::bind(const Node::Name& name, const pb::FileInfo& info) {
  Node* node = child(name.first, name.second);
  if (node == nullptr || !is_same_file(node->info, info)) {
    unbind(name);
    const bool shareable = info.access() == pb::FileInfo::WRITABLE && !S_ISDIR(info.mode());
    const auto linked = by_file_id_.find(info.id());
    // With a single link, the same id is another file's that has been deleted.
    node = shareable && info.links() > 1 && linked != by_file_id_.end() ? find(linked->second) : nullptr;
    if (node == nullptr || !is_same_file(node->info, info)) {
      const NodeId id{++last_id_};
      node = &nodes_[id];
      node->id = id;
      if (shareable) by_file_id_[info.id()] = id;
    }
    add_name(*node, name);
  }
  node->info = info;
  node->info_time = BootClock::now();
  ++node->references;
  return *node;
}

void NodeTable::add_name(Node& node, const Node::Name& name) {
  node.names.push_back(name);
  by_name_[name] = node.id;
  ++nodes_.at(name.first).references;
}

void NodeTable::forget_id(const Node& node) {
  const auto found = by_file_id_.find(node.info.id());
  if (found != by_file_id_.end() && found->second == node.id) by_file_id_.erase(found);
}

void NodeTable::unbind(const Node::Name& name) {
  const auto entry = by_name_.extract(name);
  if (!entry) return;
  Node& node = nodes_.at(entry.mapped());
  std::erase(node.names, entry.key());
  if (node.names.empty()) forget_id(node);
  release(entry.key().first, 1);
}

void NodeTable::rename(const Node::Name& from, const Node::Name& to) {
  Node* moved = child(from.first, from.second);
  if (moved == child(to.first, to.second)) return;
  unbind(to);
  if (moved == nullptr) return;
  add_name(*moved, to);
  unbind(from);
}

void NodeTable::release(NodeId id, std::uint64_t references) {
  // Not by recursion, since a job can nest folders to any depth.
  std::vector<std::pair<NodeId, std::uint64_t>> releases{{id, references}};
  while (!releases.empty()) {
    const auto [next, count] = releases.back();
    releases.pop_back();
    Node* node = find(next);
    if (node == nullptr || next == NodeId::root) continue;
    node->references -= std::min(count, node->references);
    if (node->references > 0) continue;
    for (const Node::Name& name : node->names) {
      by_name_.erase(name);
      releases.emplace_back(name.first, 1);
    }
    forget_id(*node);
    nodes_.erase(next);
  }
}

}  // namespace gleaner::startd
