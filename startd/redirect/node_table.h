// startd/redirect/node_table.h: the files that the kernel knows by number, and the names that lead to them.
// The shadow knows only paths, so this table is what makes a node outlast its restarts. No I/O here.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"
#include "startd/redirect/files_link.h"

namespace gleaner::startd {

struct Node {
  using Name = std::pair<NodeId, std::string>;

  NodeId id = NodeId::none;
  pb::FileInfo info;
  Time info_time;
  std::vector<Name> names;       // The last is the one in use. None, once it is removed or replaced.
  std::uint64_t references = 0;  // The kernel's, and one for each name in this folder.
  bool removed = false;          // By the job.
  bool pinned = false;           // `info` and the content don't change. A writable file is pinned only while open.
  Fd local;                      // While open: the content of a pinned or a removed file.
  std::uint32_t removal = 0;     // Its inode number, once removed.
  int opens = 0;
  int appending_opens = 0;  // With O_WRONLY and O_APPEND.
  int mappable_opens = 0;   // With O_RDWR, which a shared writable mapping needs.
};

class NodeTable {
 public:
  NodeTable();

  Node* find(NodeId id);
  Node* child(NodeId folder, const std::string& name);
  const std::map<NodeId, Node>& all() const { return nodes_; }
  // Nothing for a node with no name, or in a folder with none.
  std::optional<std::string> path(const Node& node) const;
  std::optional<std::string> path(const Node::Name& name) const;

  // The node for what was found under this name, with one more reference. Writable hard links share a node.
  Node& bind(const Node::Name& name, const pb::FileInfo& info);
  // Takes the name from whichever node has it.
  void unbind(const Node::Name& name);
  void rename(const Node::Name& from, const Node::Name& to);
  void release(NodeId id, std::uint64_t references);

 private:
  void add_name(Node& node, const Node::Name& name);
  void forget_id(const Node& node);

  std::map<NodeId, Node> nodes_;
  std::map<Node::Name, NodeId> by_name_;
  std::map<std::uint64_t, NodeId> by_file_id_;
  std::uint64_t last_id_ = 1;
};

}  // namespace gleaner::startd
