#include "shadow/transfer/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/digest.h"
#include "base/known_digests.h"
#include "base/text.h"
#include "job/attributes.h"
#include "job/file_lists.h"
#include "shadow/transfer/staging.h"

namespace gleaner::shadow {
namespace {

namespace attr = job::attr;

constexpr std::size_t kMaxWholeBytes = std::size_t{256} << 10;
constexpr std::size_t kPageBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxReadBytes = std::size_t{1} << 20;

std::int64_t nanoseconds(const timespec& time) {
  return std::clamp<std::int64_t>(time.tv_sec, 0, INT64_MAX / 1'000'000'000 - 1) * 1'000'000'000 + time.tv_nsec;
}

std::string scratch_name(const std::string& declared, bool preserve_path) {
  if (!job::url_scheme_of(declared).empty()) {
    return std::string(name_of(std::string_view(declared).substr(0, declared.find_first_of("?#"))));
  }
  std::string normal = normal_path(declared);
  if (preserve_path && is_path_beneath(normal)) return normal;
  const std::string name(name_of(declared));
  return is_path_beneath(name) ? name : std::string();
}

std::string beneath(const std::string& dir, const std::string& path) {
  return path.empty() ? dir : join_path(dir, path);
}

}  // namespace

Diagnostic InputSender::unreadable(std::uint32_t item, const std::string& path, int code, std::string_view why) const {
  static constexpr std::array<std::pair<const char*, const char*>, 5> kWords{{{"input file", "transfer_input_files"},
                                                                              {"jar file", "jar_files"},
                                                                              {"standard input", "input"},
                                                                              {"executable", "executable"},
                                                                              {"checkpoint file", "spool folder"}}};
  const auto& [noun, command] = kWords.at(static_cast<std::size_t>(items_[item].role));
  return {.cause = fmt::format("cannot send the {} {}: {}", noun, printable(beneath(items_[item].source, path)),
                               why.empty() ? std::strerror(code) : why),
          .remedy = fmt::format("mend it on the submit host and release the job, or correct the job's {}", command),
          .code = code};
}

Status InputSender::find_items() {
  if (!items_.empty()) return {};
  TRY_ASSIGN(std::string saved, saved_.newest());
  const std::string iwd = job_.get_string(attr::kIwd).value_or("/");
  const auto add = [&](Role role, const std::string& declared, bool preserve_path) {
    if (declared.empty() || declared == "/dev/null") return;
    items_.push_back({role, job::url_scheme_of(declared).empty() ? join_path(iwd, declared) : declared,
                      scratch_name(declared, preserve_path)});
  };
  const bool preserve_paths = job_.get_bool(attr::kPreserveRelativePaths).value_or(false);
  for (const std::string& name : job::file_list_of(job_, attr::kTransferInput)) add(Role::file, name, preserve_paths);
  for (const std::string& name : job::file_list_of(job_, attr::kJarFiles)) add(Role::jar, name, false);
  if (job_.get_bool(attr::kTransferIn).value_or(true)) {
    add(Role::standard_input, job_.get_string(attr::kIn).value_or(""), false);
  }
  if (job_.get_bool(attr::kTransferExecutable).value_or(true)) {
    add(Role::executable, job_.get_string(attr::kCmd).value_or(""), false);
  }
  if (!saved.empty()) items_.push_back({Role::saved, std::move(saved), ""});
  return {};
}

Status InputSender::walk(std::uint32_t item, const std::string& path) {
  const Role role = items_[item].role;
  const std::string source = beneath(items_[item].source, path);
  const std::string name = beneath(items_[item].name, path);
  if (entries_.size() >= kMaxInputFiles) {
    return unreadable(item, "", E2BIG, fmt::format("the job has over {} input files", kMaxInputFiles));
  }
  struct stat info{};
  if (::stat(source.c_str(), &info) != 0) return unreadable(item, path, errno);
  if (S_ISSOCK(info.st_mode) && !path.empty()) return {};
  if (S_ISREG(info.st_mode)) {
    entries_.push_back({item, pb::InputFile::WHOLE, path, name, info.st_mode});
    if (role != Role::saved) total_bytes_ += info.st_size;
    return {};
  }
  if (!S_ISDIR(info.st_mode)) return unreadable(item, path, EINVAL, "it is neither a file nor a folder");
  if (role == Role::executable || role == Role::standard_input) return unreadable(item, path, EISDIR);

  const auto folder = open_file(source, O_PATH | O_DIRECTORY | (path.empty() ? 0 : O_NOFOLLOW));
  if (!folder && folder.error().code == ENOTDIR) {
    return unreadable(item, path, ELOOP, "it is a link to a folder, which is followed only if it is listed itself");
  }
  if (!folder) return unreadable(item, path, folder.error().code);
  TRY_ASSIGN(const std::string real, path_of(folder->get()));
  if (role != Role::saved && places_.is_private(real)) return unreadable(item, path, EACCES, "it is Gleaner's own");
  const auto children = list_dir(folder->get());
  if (!children) return unreadable(item, path, children.error().code);
  if (!name.empty()) entries_.push_back({item, pb::InputFile::FOLDER, path, name, info.st_mode});
  for (const std::string& child : *children) {
    if (!child.starts_with(kStagedPrefix)) TRY(walk(item, join_path(path, child)));
  }
  return {};
}

Status InputSender::find_entries() {
  entries_.clear();
  listing_.clear();
  total_bytes_ = 0;
  for (std::uint32_t item = 0; item < items_.size(); ++item) {
    const std::string& name = items_[item].name;
    for (auto slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
      entries_.push_back({item, pb::InputFile::FOLDER, "", name.substr(0, slash), 0755});
    }
    if (job::url_scheme_of(items_[item].source).empty()) {
      TRY(walk(item, ""));
    } else if (is_path_beneath(name)) {
      entries_.push_back({item, pb::InputFile::URL, "", name, 0644});
    } else {
      return unreadable(item, "", EINVAL, "the URL does not end in a file's name");
    }
  }
  return {};
}

Result<Fd> InputSender::open_source(std::uint32_t item, const std::string& path, struct stat& info) const {
  if (item >= items_.size() || !job::url_scheme_of(items_[item].source).empty() ||
      (!path.empty() && !is_path_beneath(path))) {
    return Diagnostic{.cause = "the workstation asked for a file that is not among the job's inputs", .code = EPERM};
  }
  const auto open = [&]() -> Result<Fd> {
    constexpr int kFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
    if (path.empty()) return open_file(items_[item].source, kFlags);
    TRY_ASSIGN(const Fd top, open_file(items_[item].source, O_PATH | O_DIRECTORY));
    TRY_ASSIGN(const Fd folder, open_beneath(top.get(), std::string(parent_of(path)), O_PATH | O_DIRECTORY));
    return open_at(folder.get(), std::string(name_of(path)), kFlags);
  };
  auto file = open();
  if (!file) return unreadable(item, path, file.error().code);
  if (::fstat(file->get(), &info) != 0) return unreadable(item, path, errno);
  if (!S_ISREG(info.st_mode)) return unreadable(item, path, EINVAL, "it is not a plain file");
  TRY_ASSIGN(const std::string real, path_of(file->get()));
  if (items_[item].role != Role::saved && places_.is_private(real)) {
    return unreadable(item, path, EACCES, "it is Gleaner's own");
  }
  return file;
}

Status InputSender::describe(const Entry& entry, std::uint64_t cache_bytes, pb::InputFile& file) const {
  const Item& item = items_[entry.item];
  file.set_kind(entry.kind);
  file.set_name(entry.name);
  file.set_mode((entry.mode & 0777) | (item.role == Role::executable ? 0755 : 0));
  file.set_saved(item.role == Role::saved);
  if (entry.kind == pb::InputFile::URL) file.set_data(item.source);
  if (entry.kind != pb::InputFile::WHOLE) return {};

  struct stat info{};
  TRY_ASSIGN(const Fd fd, open_source(entry.item, entry.path, info));
  const auto size = static_cast<std::uint64_t>(info.st_size);
  file.set_modified_ns(nanoseconds(info.st_mtim));
  if (size <= kMaxWholeBytes) {
    auto data = read_at(fd.get(), size, 0);
    if (!data) return unreadable(entry.item, entry.path, data.error().code);
    file.set_data(std::move(*data));
    return {};
  }
  file.set_kind(pb::InputFile::LARGE);
  file.set_size(size);
  file.mutable_source()->set_item(entry.item);
  file.mutable_source()->set_path(entry.path);
  file.mutable_source()->set_inode(info.st_ino);
  if (size <= cache_bytes && !file.saved()) {
    auto digest = learn_digest(fd.get(), info);
    // A file that is changing is not worth caching.
    if (!digest && digest.error().code != ESTALE) return unreadable(entry.item, entry.path, digest.error().code);
    if (digest) file.set_digest(std::move(*digest));
  }
  return {};
}

Result<pb::Inputs> InputSender::list(const pb::ListInputs& request) {
  TRY(find_items());
  if (request.first() == 0 || listing_.empty()) {
    TRY(find_entries());
    Sha256 names;
    for (const Entry& entry : entries_) names.update({entry.name.c_str(), entry.name.size() + 1});
    listing_ = names.finish();
  }
  if (request.first() != 0 && request.listing() != listing_) {
    return Diagnostic{.cause = "the job's input folders changed while they were being sent",
                      .remedy = "release the job once nothing is writing to them",
                      .code = ESTALE};
  }

  pb::Inputs page;
  page.set_listing(listing_);
  page.set_total_bytes(total_bytes_);
  std::uint64_t next = request.first();
  for (std::size_t bytes = 0; next < entries_.size() && bytes < kPageBytes; ++next) {
    pb::InputFile& file = *page.add_files();
    TRY(describe(entries_[next], request.cache_bytes(), file));
    bytes += file.ByteSizeLong();
  }
  page.set_more(next < entries_.size());
  if (page.more()) return page;

  for (const Item& item : items_) {
    if (item.role == Role::executable) page.set_executable(item.name);
    if (item.role == Role::standard_input) page.set_standard_input(item.name);
    if (item.role == Role::jar) page.add_jars(item.name.empty() ? "." : item.name);
  }
  entries_ = std::vector<Entry>();
  items_ = std::vector<Item>();
  listing_ = std::string();
  return page;
}

Result<std::string> InputSender::read(const pb::ReadInput& request) {
  TRY(find_items());
  const pb::InputSource& source = request.source();
  struct stat info{};
  TRY_ASSIGN(const Fd fd, open_source(source.item(), source.path(), info));
  auto data = read_at(fd.get(), std::min<std::size_t>(request.size(), kMaxReadBytes), request.offset());
  if (!data) return unreadable(source.item(), source.path(), data.error().code);
  if (info.st_ino != source.inode() || data->size() != request.size()) {
    return unreadable(source.item(), source.path(), ESTALE, "it changed while it was being sent");
  }
  return data;
}

}  // namespace gleaner::shadow
