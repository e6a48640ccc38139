#include "shadow/transfer/outputs.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstring>

#include "base/account.h"
#include "base/digest.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "job/attributes.h"
#include "job/file_lists.h"
#include "job/parallel.h"
#include "shadow/transfer/staging.h"

namespace gleaner::shadow {
namespace {

using Kind = Destination::Kind;

constexpr int kMaxLinks = 40;

std::optional<struct stat> look_at(const std::string& path) {
  struct stat info{};
  if (::lstat(path.c_str(), &info) != 0) return std::nullopt;
  return info;
}

// The real path of a file that need not exist, in a folder that does.
Result<std::string> resolve(std::string path) {
  for (int links = 0; links < kMaxLinks; ++links) {
    const auto existing = open_file(path, O_PATH);
    if (existing) return path_of(existing->get());
    if (existing.error().code != ENOENT) return existing.error();
    TRY_ASSIGN(const Fd parent, open_file(std::string(parent_of(path)), O_PATH | O_DIRECTORY));
    TRY_ASSIGN(const std::string dir, path_of(parent.get()));
    std::array<char, PATH_MAX> link;
    const ssize_t size = ::readlink(path.c_str(), link.data(), link.size());
    if (size < 0) return join_path(dir, name_of(path));
    path = join_path(dir, {link.data(), static_cast<std::size_t>(size)});
  }
  return system_error("open " + path, ELOOP);
}

Diagnostic unwritable(const std::string& path, int code, std::string_view why = {}) {
  const bool full = code == ENOSPC || code == EDQUOT;
  return {.cause = fmt::format("cannot write the output {} on the submit host: {}", printable(path),
                               why.empty() ? std::strerror(code) : why),
          .remedy = full             ? "make room there, then release the job"
                    : code == ENOENT ? "make its folder, then release the job"
                                     : "make that place writable, or name another, then release the job",
          .code = code};
}

// Empty if this user has none.
const std::string& real_home() {
  static const std::string home = [] {
    const auto account = find_account(::geteuid());
    const auto real = account ? resolve(account->home) : Result<std::string>(account.error());
    return real ? *real : std::string();
  }();
  return home;
}

Status write_in_place(const std::string& path, const pb::Piece& piece, bool device) {
  const int fresh = !device && piece.offset() == 0 ? O_TRUNC : 0;
  TRY_ASSIGN(const Fd file, open_file(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | fresh, 0666));
  return device ? write_all(file.get(), piece.data()) : write_all_at(file.get(), piece.data(), piece.offset());
}

void keep_first(Status& outcome, Status next) {
  if (outcome) outcome = std::move(next);
}

}  // namespace

const Destinations& OutputStager::destinations() {
  if (!destinations_) destinations_ = std::make_unique<Destinations>(job_);
  return *destinations_;
}

bool OutputStager::is_event_log(const std::string& path) const {
  const std::string iwd = job_.get_string(job::attr::kIwd).value_or("/");
  const auto file = look_at(path);
  for (const classad::Name* attribute : {&job::attr::kUserLog, &job::attr::kDAGManNodesLog}) {
    const std::string name = job_.get_string(*attribute).value_or("");
    if (name.empty()) continue;
    const std::string log = join_path(iwd, name);
    if (name_of(log) == name_of(path)) {
      const auto dir = resolve(std::string(parent_of(log)));
      if (dir && *dir == parent_of(path)) return true;
    }
    struct stat info{};
    if (file && ::stat(log.c_str(), &info) == 0 && info.st_dev == file->st_dev && info.st_ino == file->st_ino)
      return true;
  }
  return false;
}

Result<const OutputStager::Site*> OutputStager::site_of(std::uint32_t index) {
  if (const auto known = sites_.find(index); known != sites_.end()) return &known->second;
  const Destination& destination = destinations().all()[index];
  const std::string& path = destination.path;
  if (!job::url_scheme_of(path).empty()) return unwritable(path, ENOTSUP, "Gleaner sends no output to URLs");
  auto target = resolve(path);
  if (!target) return unwritable(path, target.error().code);
  if (places_.is_private(*target)) return unwritable(path, EACCES, "it is among Gleaner's own files");

  const auto present = look_at(*target);
  const bool folder = present && S_ISDIR(present->st_mode);
  Site site{.target = std::move(*target), .device = present && S_ISCHR(present->st_mode)};
  if (present && S_ISREG(present->st_mode)) site.mode = present->st_mode;
  if (present && !folder && !site.device && !site.mode) return unwritable(path, EINVAL, "it is not a plain file");
  if (!site.device && is_event_log(site.target)) return unwritable(path, EEXIST, "it is the job's event log");

  const std::string tag = to_hex(sha256(places_.spool + job_.get_string(job::attr::kGlobalJobId).value_or("")));
  std::string name = fmt::format("{}{}-{}-{}", kStagedPrefix, run_.text(), tag.substr(0, 12), index);
  if (const std::int64_t node = job::node_number(job_); node != 0) name += fmt::format("-node{}", node);
  site.staged = join_path(parent_of(site.target), name);
  // Inside a folder, which may be a mount or in a folder that is not ours; unless it came after staging began.
  if (folder && !look_at(site.staged)) site.staged = join_path(site.target, name);
  return &(sites_[index] = std::move(site));
}

Status OutputStager::put(const pb::Piece& piece) {
  TRY_ASSIGN(const Destinations::Target target, destinations().locate(piece));
  const Destination& destination = destinations().all()[target.destination];
  if (destination.make_parents && !sites_.contains(target.destination)) {
    const std::string dir(parent_of(destination.path + (destination.make_folder ? "." : "")));
    if (const Status made = make_dirs_durably(dir, 0777); !made) return unwritable(dir, made.error().code);
  }
  return store(target.destination, target.path, piece);
}

Status OutputStager::store(std::uint32_t index, const std::string& path, const pb::Piece& piece) {
  TRY_ASSIGN(const Site* site, site_of(index));
  const Destination& destination = destinations().all()[index];
  if (reaches_dot_file(site->target, path, real_home())) {
    log::info("job {}: {} stays behind: a dot-file goes to a home folder only if transfer_output_files names it",
              run_.job.text(), printable(path));
    return {};
  }
  const std::string staged(name_of(site->staged));
  const Status written = site->device || destination.kind == Kind::streamed
                             ? write_in_place(site->target, piece, site->device)
                             : write_piece(std::string(parent_of(site->staged)),
                                           path.empty() ? staged : join_path(staged, path), piece, false);
  if (!written)
    return unwritable(path.empty() ? destination.path : join_path(destination.path, path), written.error().code);
  if (destination.kind == Kind::standard_stream && piece.last() && site->mode) {
    ::chmod(site->staged.c_str(), (*site->mode & 0777) | S_IRUSR);
  }
  return {};
}

Status OutputStager::sync(pb::StagedOutputs& staged) {
  Status outcome;
  std::set<std::string> dirs;
  for (std::uint32_t index = 0; index < destinations().all().size(); ++index) {
    const Destination& destination = destinations().all()[index];
    if (destination.kind == Kind::unused) continue;
    const auto site = site_of(index);
    if (!site || (*site)->device) continue;  // Then nothing was staged there.
    const bool streamed = destination.kind == Kind::streamed;
    const std::string& path = streamed ? (*site)->target : (*site)->staged;
    if (!look_at(path)) continue;
    if (const Status synced = sync_tree(path); !synced) {
      keep_first(outcome, unwritable(destination.path, synced.error().code));
      continue;
    }
    dirs.emplace(parent_of(path));
    if (streamed) continue;
    staged.add_destinations(index);
    synced_.insert(index);
  }
  for (const std::string& dir : dirs) keep_first(outcome, sync_dir(dir));
  return outcome;
}

Status OutputStager::merge(const std::string& staged, const std::string& target,
                           std::set<std::string>& changed_dirs) const {
  const auto source = look_at(staged);
  if (!source) return unwritable(target, errno);
  const auto present = look_at(target);
  const bool special =
      present && !S_ISREG(present->st_mode) && !S_ISDIR(present->st_mode) && !S_ISLNK(present->st_mode);
  if (special || is_event_log(target) || places_.is_private(target) || name_of(target).starts_with(kStagedPrefix)) {
    log::info("job {}: {} is not replaced by an output", run_.job.text(), printable(target));
    return remove_tree(staged);
  }
  const bool onto_folder = present && S_ISDIR(present->st_mode);
  if (onto_folder && !S_ISDIR(source->st_mode)) return unwritable(target, EISDIR);
  if (!onto_folder) {
    if (std::rename(staged.c_str(), target.c_str()) == 0) {
      changed_dirs.emplace(parent_of(target));
      return {};
    }
    // Another job may have made the folder just now.
    if (errno != ENOTEMPTY && errno != EEXIST) return unwritable(target, errno);
  }
  Status outcome;
  TRY_ASSIGN(const auto names, list_dir(staged));
  for (const std::string& name : names) {
    keep_first(outcome, merge(join_path(staged, name), join_path(target, name), changed_dirs));
  }
  ::rmdir(staged.c_str());
  changed_dirs.emplace(parent_of(staged));
  return outcome;
}

Status OutputStager::install(std::uint32_t index, std::set<std::string>& changed_dirs) {
  const Destination& destination = destinations().all()[index];
  TRY_ASSIGN(const Site* site, site_of(index));
  const auto source = look_at(site->staged);
  const auto present = look_at(site->target);
  if (!source) {
    if (synced_.contains(index) || !present) {
      return Diagnostic{
          .cause = fmt::format("the output {} was deleted before it could be put in place", destination.path),
          .remedy = "release the job to run it again",
          .code = ENOENT};
    }
    // An earlier shadow renamed it, and may have died before syncing.
    if (S_ISDIR(present->st_mode)) return sync_file_system(site->target);
    changed_dirs.emplace(parent_of(site->target));
    return {};
  }
  synced_.erase(index);
  const bool inside =
      S_ISREG(source->st_mode) && present && S_ISDIR(present->st_mode) && !destination.file_name.empty();
  Status merged =
      merge(site->staged, inside ? join_path(site->target, destination.file_name) : site->target, changed_dirs);
  if (merged) return {};
  Diagnostic problem = merged.error();
  problem.cause += fmt::format(" (it is kept in {})", site->staged);
  return problem;
}

Status OutputStager::settle(const pb::StagedOutputs& staged, bool clean) {
  const std::set<std::uint32_t> wanted(staged.destinations().begin(), staged.destinations().end());
  const bool sweep = !clean || !sites_.empty();
  if (wanted.empty() && !sweep) return {};
  sites_.clear();  // Folders may have moved since.

  Status outcome;
  std::set<std::string> changed_dirs;
  const std::vector<Destination>& all = destinations().all();
  // Backwards, so that standard output and error win over a file of the same name.
  for (auto index = static_cast<std::uint32_t>(all.size()); index-- > 0;) {
    if (all[index].kind == Kind::unused || all[index].kind == Kind::streamed) continue;
    if (wanted.contains(index)) {
      keep_first(outcome, install(index, changed_dirs));
    } else if (sweep) {
      const auto site = site_of(index);
      if (!site || !look_at((*site)->staged)) continue;
      if (const Status removed = remove_tree((*site)->staged); !removed) log::warning("{}", one_line(removed.error()));
    }
  }
  for (const std::string& dir : changed_dirs) {
    if (path_exists(dir)) keep_first(outcome, sync_dir(dir));
  }
  return outcome;
}

}  // namespace gleaner::shadow
