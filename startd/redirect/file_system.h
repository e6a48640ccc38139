// startd/redirect/file_system.h: what each of the kernel's requests means for a redirected root. For one thread.
// A failure's code is the errno value for the job. The kernel has already checked permissions against the modes shown.
#pragma once

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "startd/redirect/listings.h"
#include "startd/redirect/node_table.h"
#include "startd/redirect/redirected_root.h"

namespace gleaner::startd {

inline constexpr int kFileConflictCode = ENOTUNIQ;

class FileSystem {
 public:
  struct Entry {
    NodeId node = NodeId::none;  // None: there is no such name.
    struct stat status{};
    double seconds = 0;  // For which the kernel may believe this.
  };
  struct Opened {
    bool unchanging = false;
    bool resized = false;  // By someone else, since the kernel last heard.
  };
  struct Listed {
    std::string name;
    std::uint64_t inode_number = 0;
    mode_t mode = 0;
  };
  struct Change {
    pb::FilesRequest::Change file;
    std::optional<uid_t> user;
    std::optional<gid_t> group;
  };

  FileSystem(FilesLink& link, const RedirectOptions& options)
      : link_(link), options_(options), listings_(link, options.cache->trails(), options.cache_scope) {}

  Result<Entry> look_up(const Node::Name& name);
  void forget(NodeId id, std::uint64_t lookups) { nodes_.release(id, lookups); }
  Result<Entry> status(NodeId id);
  Result<Entry> change(NodeId id, const Change& change);
  Result<std::string> link_target(NodeId id);
  Result<std::vector<Listed>> list(NodeId id);
  bool is_listing_kept(NodeId id);
  Result<struct statvfs> space(NodeId id);

  Result<Entry> make(const Node::Name& name, mode_t mode, const std::string& target = {});
  Result<Entry> link(NodeId id, const Node::Name& name);
  Status remove(const Node::Name& name, bool folder);
  Status rename(const Node::Name& from, const Node::Name& to, bool no_replace);

  // `flags` are open(2)'s, and close() gets the same.
  Result<Entry> create(const Node::Name& name, mode_t mode, int flags);
  Result<Opened> open(NodeId id, int flags);
  void close(NodeId id, int flags);
  // Either a file of this machine's to read at the same offset, or the bytes, which last until the next call.
  Result<std::variant<int, std::string_view>> read(NodeId id, std::uint64_t offset, std::size_t size);
  Status write(NodeId id, std::uint64_t offset, std::string_view data, bool append);
  // Waits until the shadow has made the file's writes. They need not be durable, as a crash rolls them back anyway.
  Status flush(NodeId id) { return link_.check_writes(id); }

  // Checkpoints, in checkpoints.cpp. begin() gives the served entries of /tmp.
  Result<std::vector<std::string>> begin();
  std::vector<std::string> mappable_paths() const;
  Result<FileSnapshot> snapshot();

 private:
  // How a file that was open at the checkpoint must go on looking.
  struct Looks {
    std::uint64_t inode_number = 0;
    std::optional<mode_t> mode;
    std::vector<std::string> paths;  // Until they are recalled.
  };

  Result<Node*> node_of(NodeId id);
  Result<pb::FilesRequest> request_for(const Node& node) const;
  Result<pb::FilesRequest> request_for(const Node::Name& name);
  Status refresh(Node& node);
  Entry entry_of(const Node& node) const;
  std::uint64_t inode_number(const pb::FileInfo& info) const;
  Status change_removed(Node& node, const pb::FilesRequest::Change& change);
  Status pin(Node& node);
  void unpin_writable(Node& node);
  void drop_local(Node& node);
  Entry stand_in(const Node::Name& name, const std::string& path, const std::string& target = {});
  Result<Fd> fetch(const Node& node, bool& local_failure);
  void recall_names(const Node& node);
  std::set<std::string> known_paths(const Node& node) const;
  Result<Fd> rescue(const Node::Name& name);
  std::string other_name(const Node::Name& name);
  void note_removal(const Node::Name& name, Fd content);
  Status restore(const pb::FilesSnapshot::OpenFile& file, const pb::FilesReply& begun);
  Status upload(const std::string& digest);

  FilesLink& link_;
  const RedirectOptions& options_;
  NodeTable nodes_;
  Listings listings_;
  std::size_t local_files_ = 0;
  std::map<std::string, pb::FileInfo> restored_pins_;  // By path.
  std::set<std::string> restored_folders_;             // On the way to those.
  std::map<std::uint64_t, Looks> restored_looks_;      // By id.
  std::set<std::uint64_t> restored_inode_numbers_;
  std::uint32_t last_removal_ = 0;
};

}  // namespace gleaner::startd
