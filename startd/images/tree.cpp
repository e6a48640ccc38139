// The archive is kMagic and then entries, each a 4-byte length and a pb::TreeEntry, followed by a plain file's content.
// Content of a page or more starts on a page, so that a file that has not changed adds nothing to the next checkpoint.
#include "startd/images/tree.h"

#include <endian.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <climits>
#include <cstring>
#include <map>
#include <vector>

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "startd/images/pages.h"
#include "wire/images.pb.h"

namespace gleaner::startd {
namespace {

using Entry = pb::TreeEntry;

constexpr std::string_view kMagic = "Gleaner tree 1\n";
constexpr std::size_t kMaxEntryBytes = 3 * PATH_MAX;

std::uint64_t start_of_content(std::uint64_t offset, std::uint64_t size) {
  return size < kImagePageBytes ? offset : (offset + kImagePageBytes - 1) / kImagePageBytes * kImagePageBytes;
}

// Leaves holes where the source has holes or zeros.
Status copy_sparse(int from, std::uint64_t from_offset, int to, std::uint64_t to_offset, std::uint64_t size) {
  const std::uint64_t end = from_offset + size;
  for (std::uint64_t at = skip_hole(from, from_offset, end); at < end; at = skip_hole(from, at, end)) {
    TRY_ASSIGN(const std::string block, read_at(from, std::min<std::uint64_t>(64 * kImagePageBytes, end - at), at));
    if (block.empty()) return system_error("read to the end", EIO);
    if (block.find_first_not_of('\0') != std::string::npos) TRY(write_all_at(to, block, to_offset + at - from_offset));
    at += block.size();
  }
  return {};
}

Diagnostic failure(std::string_view action, const std::string& path, int code) {
  return system_error(fmt::format("{} {} in the job's /tmp", action, printable(path)), code);
}

class Packer {
 public:
  Packer(int tree, int archive, const TreeOwners& owners) : tree_(tree), archive_(archive), owners_(owners) {}

  Status pack() {
    TRY(write_all_at(archive_, kMagic, 0));
    std::vector<std::string> pending{"."};
    while (!pending.empty()) {
      const std::string path = std::move(pending.back());
      pending.pop_back();
      if (const Status added = add(path, pending); !added) return failure("save", path, added.error().code);
    }
    return write(Entry());
  }

 private:
  Status add(const std::string& path, std::vector<std::string>& pending) {
    open_how how{.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                 .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    const Fd handle(static_cast<int>(::syscall(SYS_openat2, tree_, path.c_str(), &how, sizeof how)));
    if (!handle && errno == EXDEV) return {};
    struct stat info{};
    if (!handle || ::fstat(handle.get(), &info) != 0) return system_error("open");
    if (S_ISSOCK(info.st_mode) || S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode)) return {};

    Entry entry = describe(path, info);
    if (S_ISDIR(info.st_mode)) {
      TRY_ASSIGN(const auto names, list_dir(handle.get()));
      for (auto name = names.rbegin(); name != names.rend(); ++name)
        pending.push_back(path == "." ? *name : join_path(path, *name));
      entry.set_kind(Entry::FOLDER);
    } else if (info.st_nlink > 1 && !first_names_.emplace(info.st_ino, path).second) {
      entry.set_kind(Entry::HARD_LINK);
      entry.set_target(first_names_.at(info.st_ino));
    } else if (S_ISLNK(info.st_mode)) {
      std::array<char, PATH_MAX> target;
      const ssize_t size = ::readlinkat(handle.get(), "", target.data(), target.size());
      if (size < 0) return system_error("read");
      entry.set_kind(Entry::SYMBOLIC_LINK);
      entry.set_target(target.data(), size);
    } else if (S_ISFIFO(info.st_mode)) {
      entry.set_kind(Entry::FIFO);
    } else {
      entry.set_kind(Entry::PLAIN);
      entry.set_size(info.st_size);
    }
    TRY(write(entry));
    if (entry.size() == 0) return {};
    TRY_ASSIGN(const Fd file, open_file(fmt::format("/proc/self/fd/{}", handle.get()), O_RDONLY | O_NONBLOCK));
    const std::uint64_t start = start_of_content(offset_, entry.size());
    if (entry.size() > INT64_MAX - start) return system_error("copy", EFBIG);
    offset_ = start + entry.size();
    return copy_sparse(file.get(), 0, archive_, start, entry.size());
  }

  Entry describe(const std::string& path, const struct stat& info) const {
    Entry entry;
    entry.set_path(path);
    entry.set_mode(info.st_mode & 07777);
    entry.set_job_user(info.st_uid == owners_.job_uid);
    entry.set_job_group(info.st_gid == owners_.job_gid);
    entry.set_accessed_seconds(info.st_atim.tv_sec);
    entry.set_accessed_nanoseconds(info.st_atim.tv_nsec);
    entry.set_modified_seconds(info.st_mtim.tv_sec);
    entry.set_modified_nanoseconds(info.st_mtim.tv_nsec);
    return entry;
  }

  Status write(const Entry& entry) {
    const std::uint32_t size = htole32(entry.ByteSizeLong());
    std::string record(reinterpret_cast<const char*>(&size), sizeof size);
    entry.AppendToString(&record);
    return write_all_at(archive_, record, std::exchange(offset_, offset_ + record.size()));
  }

  const int tree_, archive_;
  const TreeOwners owners_;
  std::uint64_t offset_ = kMagic.size();
  std::map<ino_t, std::string> first_names_;
};

class Unpacker {
 public:
  Unpacker(int archive, int tree, const TreeOwners& owners) : archive_(archive), tree_(tree), owners_(owners) {}

  Status unpack() {
    TRY_ASSIGN(const std::string magic, read_at(archive_, kMagic.size(), 0));
    if (magic != kMagic) {
      return Diagnostic{.cause = "the checkpoint's /tmp is not in a format that this Gleaner knows",
                        .remedy = "upgrade Gleaner on this workstation",
                        .code = ENOTSUP};
    }
    // A folder stays this process's until it is full, and its times are set last.
    std::vector<Entry> folders;
    for (;;) {
      TRY_ASSIGN(Entry entry, read());
      if (entry.kind() == Entry::END) break;
      if (const Status made = make(entry); !made) return failure("restore", entry.path(), made.error().code);
      if (entry.kind() == Entry::FOLDER) folders.push_back(std::move(entry));
    }
    for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
      if (const Status done = finish(*folder); !done) return failure("restore", folder->path(), done.error().code);
    }
    return {};
  }

 private:
  Result<Entry> read() {
    const Diagnostic damaged{.cause = "the checkpoint's /tmp is damaged", .code = EBADMSG};
    std::uint32_t size = 0;
    TRY_ASSIGN(const std::string header, read_at(archive_, sizeof size, offset_));
    if (header.size() != sizeof size) return damaged;
    std::memcpy(&size, header.data(), sizeof size);
    size = le32toh(size);
    if (size > kMaxEntryBytes) return damaged;
    TRY_ASSIGN(const std::string record, read_at(archive_, size, offset_ + sizeof size));
    offset_ += sizeof size + size;
    Entry entry;
    if (record.size() != size || !entry.ParseFromString(record)) return damaged;
    const bool top = entry.kind() == Entry::FOLDER && entry.path() == ".";
    if (entry.kind() != Entry::END && !top && !is_path_beneath(entry.path())) return damaged;
    if (entry.kind() == Entry::HARD_LINK && !is_path_beneath(entry.target())) return damaged;
    return entry;
  }

  Result<Fd> parent(const std::string& path) const {
    return open_beneath(tree_, std::string(parent_of(path)), O_PATH | O_DIRECTORY);
  }

  Status make(const Entry& entry) {
    TRY_ASSIGN(const Fd dir, parent(entry.path()));
    const std::string name(name_of(entry.path()));
    const auto check = [](bool done) { return done ? Status() : system_error("make"); };
    switch (entry.kind()) {
      case Entry::FOLDER:
        return check(::mkdirat(dir.get(), name.c_str(), 0700) == 0 || errno == EEXIST);
      case Entry::HARD_LINK: {
        TRY_ASSIGN(const Fd first_dir, parent(entry.target()));
        const std::string first(name_of(entry.target()));
        return check(::linkat(first_dir.get(), first.c_str(), dir.get(), name.c_str(), 0) == 0);
      }
      case Entry::SYMBOLIC_LINK:
        TRY(check(::symlinkat(entry.target().c_str(), dir.get(), name.c_str()) == 0));
        break;
      case Entry::FIFO:
        TRY(check(::mkfifoat(dir.get(), name.c_str(), 0600) == 0));
        break;
      case Entry::PLAIN: {
        TRY_ASSIGN(const Fd file, open_beneath(dir.get(), name, O_WRONLY | O_CREAT | O_EXCL, 0600));
        TRY(check(::ftruncate(file.get(), static_cast<off_t>(entry.size())) == 0));
        const std::uint64_t start = start_of_content(offset_, entry.size());
        offset_ = start + entry.size();
        TRY(copy_sparse(archive_, start, file.get(), 0, entry.size()));
        break;
      }
      default:
        return system_error("make", EBADMSG);
    }
    return finish(entry);
  }

  Status finish(const Entry& entry) const {
    TRY_ASSIGN(const Fd dir, parent(entry.path()));
    const std::string name(name_of(entry.path()));
    const std::array times{timespec{entry.accessed_seconds(), entry.accessed_nanoseconds()},
                           timespec{entry.modified_seconds(), entry.modified_nanoseconds()}};
    // The owner first, since changing it clears the set-id bits.
    if (::fchownat(dir.get(), name.c_str(), entry.job_user() ? owners_.job_uid : owners_.root_uid,
                   entry.job_group() ? owners_.job_gid : owners_.root_gid, AT_SYMLINK_NOFOLLOW) != 0 ||
        ::utimensat(dir.get(), name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0 ||
        (entry.kind() != Entry::SYMBOLIC_LINK &&
         ::fchmodat(dir.get(), name.c_str(), entry.mode() & 07777, AT_SYMLINK_NOFOLLOW) != 0)) {
      return system_error("finish");
    }
    return {};
  }

  const int archive_, tree_;
  const TreeOwners owners_;
  std::uint64_t offset_ = kMagic.size();
};

}  // namespace

Status pack_tree(int tree, int archive, const TreeOwners& owners) { return Packer(tree, archive, owners).pack(); }

Status unpack_tree(int archive, int tree, const TreeOwners& owners) { return Unpacker(archive, tree, owners).unpack(); }

}  // namespace gleaner::startd
