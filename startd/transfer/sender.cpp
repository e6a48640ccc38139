#include "startd/transfer/sender.h"

#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

constexpr int kMaxLinks = 40;

Fd open_handle(int scratch, const std::string& path, int flags) {
  open_how how{.flags = static_cast<unsigned>(O_PATH | O_CLOEXEC | flags),
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
  for (;;) {
    Fd fd(static_cast<int>(::syscall(SYS_openat2, scratch, path.c_str(), &how, sizeof how)));
    if (fd || (errno != EAGAIN && errno != EINTR)) return fd;
  }
}

// The job may well have named one of its own files by its whole path.
std::optional<std::string> relative_to_scratch(const TransferSetup& setup, const std::string& path) {
  const std::string normal = normal_path(path);
  for (const auto& top : {Result<std::string>(setup.scratch_as_seen), path_of(setup.scratch)}) {
    if (top && !top->empty() && is_within(normal, *top)) return "." + normal.substr(top->size());
  }
  return std::nullopt;
}

// `path`, with the first link that the kernel would not follow replaced by its target. Nothing: a ".." is to blame.
std::optional<std::string> spell_out_link(int scratch, const std::string& path) {
  std::size_t end = path.find('/');
  while (end != std::string::npos && open_handle(scratch, path.substr(0, end), 0)) end = path.find('/', end + 1);
  const std::string head = path.substr(0, end);
  const Fd link = open_handle(scratch, head, O_NOFOLLOW);
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlinkat(link.get(), "", target.data(), target.size());
  if (size < 0) return std::nullopt;
  return join_path(parent_of(head), {target.data(), static_cast<std::size_t>(size)}) + path.substr(head.size());
}

void describe(const struct stat& info, pb::Piece& piece) {
  piece.set_mode(info.st_mode & 0777);
  piece.set_modified_ns(std::clamp<std::int64_t>(info.st_mtim.tv_sec, 0, INT64_MAX / 1'000'000'000 - 1) *
                            1'000'000'000 +
                        info.st_mtim.tv_nsec);
}

}  // namespace

Result<ScratchEntry> find_in_scratch(const TransferSetup& setup, const std::string& path) {
  std::optional<std::string> name = path;
  for (int links = 0; name && links < kMaxLinks; ++links) {
    if (name->starts_with('/')) name = relative_to_scratch(setup, *name);
    if (!name) break;
    ScratchEntry entry{open_handle(setup.scratch, *name, 0)};
    if (entry.handle && ::fstat(entry.handle.get(), &entry.info) == 0) return entry;
    if (errno != EXDEV) return system_error("open " + path);
    name = spell_out_link(setup.scratch, *name);
  }
  return system_error("open " + path, EXDEV);
}

PieceSender::PieceSender(TransferSession& session, std::uint32_t save, std::string boot)
    : session_(session), save_(save), boot_(std::move(boot)) {}

PieceSender::~PieceSender() {
  while (!tickets_.empty()) (void)collect();
}

void PieceSender::blame(const std::string& path, int code, std::string_view why) {
  if (problem_) return;
  const std::string_view noun = save_ == 0 ? "output" : "checkpoint";
  problem_ =
      Diagnostic{.cause = code == ENOENT ? fmt::format("the job did not write its {} file {}", noun, printable(path))
                                         : fmt::format("cannot send the job's {} file {}: {}", noun, printable(path),
                                                       why.empty() ? std::strerror(code) : why),
                 .remedy = fmt::format("see the job's standard error, or correct transfer_{}_files", noun),
                 .code = code};
}

Status PieceSender::send_tree(const std::string& path, pb::Piece label) {
  const auto entry = find_in_scratch(session_.setup, path);
  if (entry) return send_entry(path, *entry, std::move(label));
  const int code = entry.error().code;
  if (code == EMFILE || code == ENFILE || code == ENOMEM || code == EIO) {
    return session_.local_failure("open " + printable(path), code);
  }
  blame(path, code, code == EXDEV ? "it leads out of the job's scratch folder" : "");
  return {};
}

Status PieceSender::send_entry(const std::string& path, const ScratchEntry& entry, pb::Piece label) {
  // This process can read what the job can't, and the job may have moved or linked such a file here.
  if (session_.setup.owner && entry.info.st_uid != session_.setup.owner->uid) {
    blame(path, EPERM, "it belongs to another user");
    return {};
  }
  if (S_ISREG(entry.info.st_mode)) {
    limited_bytes_ += static_cast<double>(entry.info.st_size);
    if (limit_mb_ >= 0 && limited_bytes_ > static_cast<double>(limit_mb_) * (1 << 20)) {
      if (problem_) return {};
      too_large_ = true;
      problem_ =
          Diagnostic{fmt::format("{} takes the job's outputs over its limit of {} MB", printable(path), limit_mb_),
                     "write less, or raise max_transfer_output_mb"};
      return {};
    }
    // Through the handle, so that it is the file that was just seen to be plain.
    const auto file = open_file(fmt::format("/proc/self/fd/{}", entry.handle.get()), O_RDONLY);
    if (file) return send_range(file->get(), 0, entry.info, std::move(label));
    if (file.error().code != EACCES) return session_.local_failure("read " + printable(path), file.error().code);
    blame(path, EACCES);
    return {};
  }
  if (!S_ISDIR(entry.info.st_mode)) {
    blame(path, EINVAL, "it is neither a file nor a folder");
    return {};
  }
  const auto names = list_dir(entry.handle.get());
  if (!names) {
    blame(path, names.error().code);
    return {};
  }
  pb::Piece folder = label;
  folder.set_folder(true);
  describe(entry.info, folder);
  if (label.origin() != pb::Piece::SCRATCH || !label.path().empty()) TRY(add(std::move(folder)));

  const std::string top = label.path();
  for (const std::string& name : *names) {
    const std::string child = join_path(path, name);
    struct stat own{};
    if (::fstatat(entry.handle.get(), name.c_str(), &own, AT_SYMLINK_NOFOLLOW) != 0 || S_ISSOCK(own.st_mode)) continue;
    if (S_ISLNK(own.st_mode)) {
      if (const auto target = find_in_scratch(session_.setup, child); target && S_ISDIR(target->info.st_mode)) {
        blame(child, ELOOP, "it is a link to a folder, which is followed only if it is listed itself");
        continue;
      }
    }
    label.set_path(join_path(top, name));
    TRY(send_tree(child, label));
  }
  return {};
}

Status PieceSender::send_range(int file, std::uint64_t from, const struct stat& info, pb::Piece label) {
  const auto size = static_cast<std::uint64_t>(info.st_size);
  describe(info, label);
  for (bool last = false; !last;) {
    const std::size_t wanted = std::min<std::uint64_t>(TransferSession::kBlockBytes, size - from);
    auto data = read_at(file, wanted, from);
    if (!data) return session_.local_failure("read " + printable(label.path()), data.error().code);
    pb::Piece piece = label;
    piece.set_offset(from);
    from += data->size();
    last = from == size || data->size() < wanted;
    piece.set_last(last);
    session_.count(session_.bytes_sent, data->size());
    piece.set_data(std::move(*data));
    TRY(add(std::move(piece)));
  }
  return {};
}

Status PieceSender::add(pb::Piece piece) {
  if (batch_bytes_ >= TransferSession::kBlockBytes) TRY(transmit());
  // Each piece also costs the shadow some system calls, however small it is.
  batch_bytes_ += piece.data().size() + piece.path().size() + 256;
  *batch_.mutable_put()->add_pieces() = std::move(piece);
  return {};
}

Status PieceSender::transmit() {
  if (tickets_.size() >= TransferSession::kWindow) TRY(collect());
  batch_.mutable_put()->set_save(save_);
  batch_.mutable_put()->set_begin(!std::exchange(begun_, true));
  tickets_.push_back(session_.shadow.send(wire::Channel::transfer, batch_));
  batch_.Clear();
  batch_bytes_ = 0;
  return {};
}

Status PieceSender::collect() {
  const auto ticket = tickets_.front();
  tickets_.pop_front();
  pb::TransferReply reply;
  TRY(session_.shadow.wait(ticket, reply));
  const pb::Stored& stored = reply.stored();
  if (boot_.empty()) boot_ = stored.boot();
  if (stored.has_problem() && !problem_) {
    problem_ = {
        .cause = stored.problem().cause(), .remedy = stored.problem().remedy(), .code = stored.problem().code()};
  }
  staged_outputs_ = stored.staged_outputs();
  return {};
}

Status PieceSender::flush() {
  if (batch_bytes_ > 0) TRY(transmit());
  while (!tickets_.empty()) TRY(collect());
  return {};
}

Result<std::string> PieceSender::finish() {
  while (!tickets_.empty()) TRY(collect());
  if (save_ != 0 && problem_) return std::string();
  batch_.mutable_put()->set_finish(true);
  batch_.mutable_put()->set_boot(boot_);
  TRY(transmit());
  TRY(collect());
  return staged_outputs_;
}

}  // namespace gleaner::startd
