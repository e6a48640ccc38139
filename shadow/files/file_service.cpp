#include "shadow/files/file_service.h"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/digest.h"
#include "base/files.h"
#include "base/text.h"
#include "job/attributes.h"
#include "shadow/files/changes.h"
#include "shadow/files/contents.h"
#include "shadow/files/rollback.h"
#include "shadow/files/served_tree.h"

namespace gleaner::shadow {
namespace {

using Request = pb::FilesRequest;
using Reply = pb::FilesReply;
using Info = pb::FileInfo;

constexpr std::size_t kMaxNotes = 50;  // For a job, over all its runs.
constexpr std::uint64_t kMaxOffset = std::uint64_t{1} << 62;

Diagnostic refused(int code) { return system_error("serve the request", code); }

}  // namespace

class FileService::State {
 public:
  State(job::RunId run, classad::ClassAd job, std::string spool, std::vector<std::string> private_folders)
      : run_(run),
        job_(std::move(job)),
        spool_(std::move(spool)),
        folder_(spool_ + "/files"),
        private_folders_(std::move(private_folders)),
        contents_(folder_ + "/contents") {
    private_folders_.push_back(spool_);
  }

  Result<Reply> handle(std::uint64_t number, const Request& request) {
    if (request.has_begin()) return begin(request.begin().epoch());
    if (!changes_) TRY(resume());
    Reply reply;
    if (request.has_sync() || request.has_start_epoch() || request.has_upload() || request.has_forget()) {
      TRY(serve_starter(request, reply));
    } else if (const Status served = serve_job(number, request, reply); !served) {
      if (served.error().code == kJournalFailure) return served.error();
      reply.Clear();
      reply.set_error(served.error().code > 0 ? served.error().code : EIO);
      if (!served.error().remedy.empty() && !request.guess()) note_once(number, served.error(), reply);
    }
    return reply;
  }

 private:
  Status open_journal() {
    changes_.reset();
    if (!path_exists(folder_ + "/ledger")) {
      TRY(make_dirs(spool_, 0700));
      TRY(sync_dir(std::string(parent_of(spool_))));
    }
    TRY_ASSIGN(journal_, Journal::open(folder_, this_boot()));
    return {};
  }

  Status open_tree(bool afresh) {
    TRY_ASSIGN(ServedPaths paths, resolve_served_paths(job_, private_folders_, folder_ + "/paths", afresh));
    tree_.emplace(std::move(paths));
    return {};
  }

  Result<Reply> begin(std::uint64_t epoch) {
    Reply reply;
    reply.set_accept_changes(job_.get_bool(job::attr::kAcceptFileChanges).value_or(false));
    TRY(open_journal());
    Ledger& ledger = journal_->ledger();
    Progress& progress = ledger.progress();
    progress.run = 0;
    TRY(ledger.save_progress());

    TRY_ASSIGN(const RolledBack outcome, roll_back(*journal_, epoch, reply.accept_changes()));
    for (const std::string& note : outcome.notes) reply.add_notes(note);
    reply.set_conflict_remedy(fmt::format(
        "to go on with the files as they are now, run condor_qedit {0} AcceptFileChanges true and condor_release {0}",
        run_.job.text()));
    if (outcome.conflict) {
      reply.set_conflict(outcome.conflict->cause);
      return reply;
    }
    TRY(drop_unneeded_contents());
    TRY(open_tree(epoch == 0));
    const ServedPaths& paths = tree_->paths();
    if (paths.access("/tmp") != Info::BARE) {
      reply.add_under_tmp("/tmp");
    } else {
      for (const std::string& name : paths.ways_from("/tmp")) reply.add_under_tmp("/tmp/" + name);
    }

    progress.run = run_.number;
    progress.done_request = progress.append_request = progress.first_failed_request = progress.last_failed_request = 0;
    progress.failure = 0;
    TRY(ledger.save_progress());
    TRY(ledger.sync());
    changes_.emplace(*journal_, run_.number);
    return reply;
  }

  // In the middle of a run that another process began.
  Status resume() {
    TRY(open_journal());
    if (journal_->ledger().progress().run != run_.number) {
      return Diagnostic{.cause = "the submit host has restarted, and may have lost the job's latest writes",
                        .code = ENOTRECOVERABLE};
    }
    TRY(open_tree(false));
    TRY(Changes(*journal_, run_.number).recover());
    changes_.emplace(*journal_, run_.number);
    return {};
  }

  // The file lists each note's digest with the request that first drew it, whose reply may have been lost.
  void note_once(std::uint64_t number, const Diagnostic& problem, Reply& reply) const {
    const std::string path = folder_ + "/notes";
    const auto stored = read_file(path);
    const std::string noted = stored ? *stored : "";
    const std::string key = to_hex(sha256(problem.cause));
    const std::string line = fmt::format("{} {} {}\n", key, run_.number, number);
    if (noted.find(line) == std::string::npos) {
      const auto count = static_cast<std::size_t>(std::ranges::count(noted, '\n'));
      if (noted.find(key) != std::string::npos || count >= kMaxNotes) return;
      (void)write_file(path, noted + line, 0600);  // At worst the note is repeated.
    }
    reply.add_notes(one_line(problem));
  }

  Status serve_job(std::uint64_t number, const Request& request, Reply& reply) {
    switch (request.body_case()) {
      case Request::kStat:
        return stat(request.path(), request.id(), request.stat().digest(), reply);
      case Request::kList:
        return tree_->list(request.path(), request.list().after(), reply);
      case Request::kRead:
        return read(request, reply);
      case Request::kSpace:
        return space(request.path(), reply);
      case Request::kWrite:
      case Request::kRemove:
      case Request::kRename:
        return changes_->once(number, [&] { return change(request); });
      case Request::kMake:
      case Request::kLink:
      case Request::kChange:
        TRY(changes_->once(number, [&] { return change(request); }));
        return stat(request.has_link() ? request.link().to() : request.path(), 0, false, reply);
      default:
        return refused(ENOSYS);
    }
  }

  Status stat(const std::string& path, std::uint64_t id, bool with_digest, Reply& reply) {
    TRY_ASSIGN(const ServedFile file, tree_->find(path, id));
    Info& info = *reply.mutable_info();
    if (file.access == Info::BARE) {
      info = ServedTree::bare_folder(path);
      return {};
    }
    TRY_ASSIGN(info, info_of(file.place.dir(), file.place.name(), file.status, file.access));
    info.set_links(journal_->count_links(file.status));
    if (with_digest && is_cached(file.status, file.access)) {
      TRY_ASSIGN(*info.mutable_digest(), digest_of(file.place, file.status));
    }
    return {};
  }

  Result<Fd> open_to_read(const std::string& path, std::uint64_t id) {
    TRY_ASSIGN(const ServedFile file, tree_->find(path, id));
    if (!file.status.regular()) return refused(EINVAL);
    if (file.access == Info::WRITABLE) return journal_->open_as_owner(file.place, file.status, O_RDONLY);
    return file.place.open_regular(O_RDONLY, file.status.id);
  }

  Status read(const Request& request, Reply& reply) {
    const Request::Read& read = request.read();
    if (read.size() > Request::MAX_DATA_BYTES || read.offset() > kMaxOffset) return refused(EINVAL);
    const bool stored = read.digest().size() == kDigestBytes && contents_.has(read.digest());
    TRY_ASSIGN(const Fd file, stored ? contents_.open(read.digest()) : open_to_read(request.path(), request.id()));
    TRY_ASSIGN(const FileStatus status, status_at(file.get()));
    const std::uint64_t rest = status.size() - std::min(status.size(), read.offset());
    TRY_ASSIGN(*reply.mutable_data(), read_at(file.get(), std::min<std::uint64_t>(read.size(), rest), read.offset()));
    return {};
  }

  Status space(const std::string& path, Reply& reply) {
    TRY_ASSIGN(const ServedFile file, tree_->find(path));
    const auto folder = file.place.open_folder();
    struct statvfs system{};
    if (::fstatvfs(folder ? folder->get() : file.place.dir(), &system) != 0) return system_error("measure " + path);
    Reply::Space& space = *reply.mutable_space();
    space.set_total_bytes(system.f_blocks * system.f_frsize);
    space.set_free_bytes(system.f_bavail * system.f_frsize);
    space.set_total_files(system.f_files);
    space.set_free_files(system.f_favail);
    return {};
  }

  // Where the job may put, or take away, something of this type.
  Result<Place> find_entry(const std::string& path, mode_t mode) const {
    TRY_ASSIGN(Place place, tree_->find_writable(path));
    if (tree_->paths().is_anchor(path)) return refused(EBUSY);
    if (tree_->paths().is_single_file(path) && !S_ISREG(mode)) return refused(EACCES);
    return place;
  }

  std::string checked_hint(const std::string& other_name) const {
    return !other_name.empty() && tree_->find_writable(other_name) ? other_name : "";
  }

  Status make(const std::string& path, const Request::Make& make) {
    const mode_t mode = make.mode() & (S_IFMT | 07777);
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode)) return refused(EPERM);
    if (make.target().find('\0') != std::string::npos) return refused(EINVAL);
    TRY_ASSIGN(const Place place, tree_->find_writable(path));
    if (tree_->paths().is_single_file(path) && !S_ISREG(mode)) return refused(EACCES);
    return changes_->make(place, mode, make.target());
  }

  Status change(const Request& request) {
    if (request.has_make()) return make(request.path(), request.make());
    TRY_ASSIGN(const Place place, tree_->find_writable(request.path()));
    const auto status = place.status();
    // Appends follow the name, so that a log can be rotated.
    if (request.id() != 0 && (!status || (status->id != request.id() && !request.write().append()))) {
      return Diagnostic{
          .cause = fmt::format("someone moved or replaced {} while the job was using it", printable(request.path())),
          .remedy = request.has_write() ? "leave a running job's output files in place" : "",
          .code = ESTALE};
    }
    TRY(status);
    if (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode)) return refused(ENOENT);
    switch (request.body_case()) {
      case Request::kWrite: {
        const Request::Write& write = request.write();
        if (write.offset() > kMaxOffset) return refused(EFBIG);
        if (!status->regular() || write.data().size() > Request::MAX_DATA_BYTES) return refused(EINVAL);
        return changes_->write(place, *status, write);
      }
      case Request::kChange:
        if (request.change().size() > kMaxOffset) return refused(EFBIG);
        return changes_->change(place, *status, request.change());
      case Request::kLink: {
        TRY_ASSIGN(const Place to, find_entry(request.link().to(), status->st_mode));
        return changes_->link(place, *status, to);
      }
      case Request::kRemove:
        if (tree_->paths().is_anchor(request.path())) return refused(EBUSY);
        if (request.remove().folder() != status->folder()) return refused(status->folder() ? EISDIR : ENOTDIR);
        return changes_->remove(place, *status, checked_hint(request.remove().other_name()));
      default: {
        const Request::Rename& rename = request.rename();
        if (tree_->paths().is_anchor(request.path())) return refused(EBUSY);
        TRY_ASSIGN(const Place to, find_entry(rename.to(), status->st_mode));
        return changes_->rename(place, *status, to, rename.no_replace(), checked_hint(rename.other_name()));
      }
    }
  }

  Status serve_starter(const Request& request, Reply& reply) {
    if (request.has_sync()) return journal_->sync();
    if (request.has_start_epoch()) return start_epoch(request.start_epoch(), reply);
    if (request.has_forget()) {
      TRY(journal_->forget_before(request.forget().before_epoch()));
      return drop_unneeded_contents();
    }
    const Request::Upload& upload = request.upload();
    if (upload.digest().size() != kDigestBytes || upload.offset() > std::uint64_t{Request::MAX_CACHED_MIB} << 20) {
      return refused(EINVAL);
    }
    return contents_.upload(upload.digest(), upload.offset(), upload.data(), upload.last());
  }

  Status start_epoch(const Request::StartEpoch& start, Reply& reply) {
    if (start.pinned_size() > Request::MAX_PINNED) return refused(E2BIG);
    std::vector<std::string> digests;
    for (const Request::Pinned& pinned : start.pinned()) {
      if (pinned.digest().size() != kDigestBytes) return refused(EINVAL);
      digests.push_back(pinned.digest());
      if (contents_.has(pinned.digest())) continue;
      // It is usually still here, and need not cross the network.
      const auto file = tree_->find(pinned.path());
      const auto source =
          file && is_cached(file->status, file->access) ? open_to_read(pinned.path(), 0) : refused(ENOENT);
      const Status copied = source ? contents_.copy_in(pinned.digest(), source->get()) : source.error();
      if (!copied && source && copied.error().code != EBADMSG) return copied.error();
      if (!copied) reply.add_missing_digests(pinned.digest());
    }
    if (reply.missing_digests_size() > 0) return {};
    TRY(journal_->start_epoch(digests));
    changes_->forget_saved();
    reply.set_epoch(journal_->epoch());
    return {};
  }

  Status drop_unneeded_contents() {
    TRY_ASSIGN(const auto needed, journal_->needed_digests());
    return contents_.keep_only(needed);
  }

  const job::RunId run_;
  const classad::ClassAd job_;
  const std::string spool_, folder_;
  std::vector<std::string> private_folders_;
  StoredContents contents_;
  std::optional<Journal> journal_;
  std::optional<ServedTree> tree_;
  std::optional<Changes> changes_;  // Present once the run is being served.
};

FileService::FileService(job::RunId run, const classad::ClassAd& job, std::string spool,
                         std::vector<std::string> private_folders)
    : state_(std::make_unique<State>(run, job, std::move(spool), std::move(private_folders))) {}

FileService::~FileService() = default;

Result<pb::FilesReply> FileService::handle(std::uint64_t request_number, const pb::FilesRequest& request) {
  return state_->handle(request_number, request);
}

}  // namespace gleaner::shadow
