#include "startd/transfer/receiver.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <deque>

#include "base/files.h"
#include "base/text.h"
#include "startd/transfer/urls.h"

namespace gleaner::startd {
namespace {

Diagnostic nonsense(std::string_view name) {
  return {.cause = fmt::format("the submit host sent the input \"{}\", which makes no sense here", printable(name)),
          .code = EPROTO};
}

// In the past, so that any write by the job changes it, however coarse the clock.
timespec time_for(const pb::InputFile& file) {
  const timespec theirs{file.modified_ns() / 1'000'000'000, file.modified_ns() % 1'000'000'000};
  const std::time_t latest = std::time(nullptr) - 1;
  return file.modified_ns() > 0 && theirs.tv_sec < latest ? theirs : timespec{latest, 0};
}

}  // namespace

Status InputReceiver::receive_all(JobFiles& files) {
  const std::int64_t limit_mb = session_.job.get_int(job::attr::kMaxTransferInputMB).value_or(-1);
  pb::TransferRequest request;
  pb::ListInputs& list = *request.mutable_list();
  if (session_.setup.cache != nullptr) list.set_cache_bytes(session_.setup.cache->limit_bytes());
  pb::TransferReply reply;
  do {
    TRY(session_.shadow.call(wire::Channel::transfer, request, reply));
    const pb::Inputs& page = reply.inputs();
    if (limit_mb >= 0 && static_cast<double>(page.total_bytes()) > static_cast<double>(limit_mb) * (1 << 20)) {
      too_large_ = true;
      return Diagnostic{
          .cause = fmt::format("the job's inputs are {} bytes, over its limit of {} MB", page.total_bytes(), limit_mb),
          .remedy = "send less, or raise max_transfer_input_mb"};
    }
    for (const pb::InputFile& file : page.files()) {
      TRY(receive(file));
      files.from_checkpoint |= file.saved();
      if (file.saved()) saved_names_.insert(file.name().substr(0, file.name().find('/')));
    }
    list.set_first(list.first() + page.files_size());
    list.set_listing(page.listing());
  } while (reply.inputs().more());

  files.executable = reply.inputs().executable();
  files.input = reply.inputs().standard_input();
  files.jars.assign(reply.inputs().jars().begin(), reply.inputs().jars().end());
  std::vector<std::string> names = files.jars;
  names.insert(names.end(), {files.executable, files.input});
  for (const std::string& name : names) {
    if (!name.empty() && name != "." && !is_path_beneath(name)) return nonsense(name);
  }
  return {};
}

Status InputReceiver::receive(const pb::InputFile& file) {
  if (!is_path_beneath(file.name())) return nonsense(file.name());
  const auto failure = [&](int code) { return session_.local_failure("write " + printable(file.name()), code); };
  const auto parent = open_beneath(session_.setup.scratch, std::string(parent_of(file.name())), O_PATH | O_DIRECTORY);
  if (!parent) return failure(parent.error().code);

  const std::string name(name_of(file.name()));
  const bool folder = file.kind() == pb::InputFile::FOLDER;
  if (!folder) {
    ::unlinkat(parent->get(), name.c_str(), 0);
  } else if (::mkdirat(parent->get(), name.c_str(), 0700) != 0 && errno != EEXIST) {
    return failure(errno);
  }
  const auto target =
      open_beneath(parent->get(), name, folder ? O_RDONLY | O_DIRECTORY : O_RDWR | O_CREAT | O_EXCL, 0600);
  if (!target) return failure(target.error().code);
  if (!folder) TRY(fill(file, target->get()));

  const timespec time = time_for(file);
  const std::optional<Account>& owner = session_.setup.owner;
  if (::fchmod(target->get(), (file.mode() & 0777) | (folder ? S_IRWXU : S_IRUSR)) != 0 ||
      ::futimens(target->get(), std::array{time, time}.data()) != 0 ||
      (owner && ::fchown(target->get(), owner->uid, owner->gid) != 0)) {
    return failure(errno);
  }
  return {};
}

Status InputReceiver::fill(const pb::InputFile& file, int target) {
  const auto failure = [&](int code) { return session_.local_failure("write " + printable(file.name()), code); };
  if (file.kind() == pb::InputFile::URL) return fetch_url(session_, file.data(), target);
  if (file.kind() == pb::InputFile::WHOLE) {
    if (const Status written = write_all(target, file.data()); !written) return failure(written.error().code);
    session_.count(session_.bytes_received, file.data().size());
    return {};
  }
  if (file.kind() != pb::InputFile::LARGE) return nonsense(file.name());
  if (session_.setup.cache == nullptr || file.digest().empty()) return read_large(file, target);

  bool fetched = false;
  const auto fetch = [&] {
    fetched = true;
    return read_large(file, target);
  };
  Status filled = session_.setup.cache->fill({session_.setup.submitter, file.digest(), file.size()}, target, fetch,
                                             [&] { return session_.cancelled(); });
  return filled || fetched ? filled : failure(filled.error().code);
}

Status InputReceiver::read_large(const pb::InputFile& file, int target) {
  constexpr std::uint64_t kBlock = TransferSession::kBlockBytes;
  pb::TransferRequest request;
  *request.mutable_read()->mutable_source() = file.source();
  std::deque<wire::ShadowCalls::Ticket> tickets;
  std::uint64_t asked = 0;
  std::uint64_t written = 0;
  Status outcome;
  // After a failure, the replies that are on their way are still collected.
  while (!tickets.empty() || (outcome && asked < file.size())) {
    for (; outcome && asked < file.size() && tickets.size() < TransferSession::kWindow; asked += kBlock) {
      request.mutable_read()->set_offset(asked);
      request.mutable_read()->set_size(std::min(kBlock, file.size() - asked));
      tickets.push_back(session_.shadow.send(wire::Channel::transfer, request));
    }
    pb::TransferReply reply;
    Status answered = session_.shadow.wait(tickets.front(), reply);
    tickets.pop_front();
    if (!outcome) continue;
    if (!answered) {
      outcome = std::move(answered);
    } else if (reply.data().size() != std::min(kBlock, file.size() - written)) {
      outcome = nonsense(file.name());
    } else if (const Status stored = write_all_at(target, reply.data(), written); !stored) {
      outcome = session_.local_failure("write " + printable(file.name()), stored.error().code);
    } else {
      written += reply.data().size();
      session_.count(session_.bytes_received, reply.data().size());
    }
  }
  return outcome;
}

}  // namespace gleaner::startd
