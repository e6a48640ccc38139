#include "startd/redirect/files_link.h"

#include <algorithm>

#include "base/fd.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

using Request = pb::FilesRequest;
using Reply = pb::FilesReply;

constexpr std::size_t kMaxUnansweredBytes = std::size_t{4} << 20;
constexpr std::uint64_t kChunkBytes = std::uint64_t{512} << 10;
constexpr std::size_t kChunksAhead = 4;
constexpr std::size_t kMaxStreams = 4;
constexpr Duration kLongestGathering = 20ms;
constexpr int kLargestErrno = 133;

}  // namespace

FilesLink::FilesLink(wire::ShadowCalls& calls, std::function<void(std::string)> on_note,
                     std::function<void(const Diagnostic&)> on_failure)
    : calls_(calls), on_note_(std::move(on_note)), on_failure_(std::move(on_failure)) {}

bool FilesLink::stop() {
  stopped_ = true;
  return in_progress_;
}

void FilesLink::note(std::string text) const {
  if (on_note_) on_note_(std::move(text));
}

wire::ShadowCalls::Ticket FilesLink::send(const Request& request) {
  in_progress_ = true;
  const auto ticket = stopped_ || broken_ ? 0 : calls_.send(wire::Channel::files, request);
  in_progress_ = false;
  return ticket;
}

Result<Reply> FilesLink::receive(wire::ShadowCalls::Ticket ticket) {
  if (broken_) return *broken_;
  Reply reply;
  in_progress_ = true;
  const Status received = stopped_ ? system_error("reach the submit host", ECANCELED) : calls_.wait(ticket, reply);
  in_progress_ = false;
  TRY(received);
  for (const std::string& text : reply.notes()) note(printable(text));
  return reply;
}

Result<Reply> FilesLink::for_job(Result<Reply> reply) {
  if (!reply) {
    if (!broken_) {
      broken_ = reply.error();
      if (on_failure_ && !stopped_ && broken_->code != ECANCELED) on_failure_(*broken_);
    }
    return Diagnostic{.cause = reply.error().cause, .code = EIO};
  }
  const int error = reply->error();
  if (error == 0) return reply;
  // ENOSYS would make the kernel give up the whole operation.
  return system_error("use a file on the submit host",
                      error < 0 || error > kLargestErrno || error == ENOSYS ? EIO : error);
}

Result<Reply> FilesLink::ask(const Request& request) {
  settle();
  return receive(send(request));
}

Result<Reply> FilesLink::call(const Request& request) { return for_job(ask(request)); }

Result<Reply> FilesLink::call_and_guess(const Request& request, const std::vector<Request>& guesses,
                                        const std::function<void(std::size_t, Reply)>& use) {
  settle();
  const auto ticket = send(request);
  std::vector<wire::ShadowCalls::Ticket> tickets;
  for (Request guess : guesses) {
    guess.set_guess(true);
    tickets.push_back(send(guess));
  }
  Result<Reply> wanted = for_job(receive(ticket));
  for (std::size_t index = 0; index < tickets.size(); ++index) {
    if (Result<Reply> reply = for_job(receive(tickets[index]))) use(index, std::move(*reply));
  }
  return wanted;
}

void FilesLink::settle_one() {
  const Outstanding oldest = std::move(outstanding_.front());
  outstanding_.pop_front();
  outstanding_bytes_ -= oldest.bytes;
  Result<Reply> reply = for_job(receive(oldest.ticket));
  if (oldest.chunk) {
    oldest.chunk->reply = std::move(reply);
    return;
  }
  // Lines for a log that someone has deleted go nowhere, as they would on a local disk.
  if (reply || (oldest.append && reply.error().code == ESTALE)) return;
  write_errors_.emplace(oldest.node, reply.error().code);
  if (lost_write_) return;
  lost_write_ =
      broken_.value_or(system_error("write " + printable(oldest.path) + " on the submit host", reply.error().code));
  if (!broken_) note(one_line(*lost_write_));
}

void FilesLink::settle() {
  send_gathered();
  while (!idle()) settle_one();
}

Status FilesLink::check_writes(NodeId node) {
  if ((gathered_ && gathered_->node == node) || std::ranges::count(outstanding_, node, &Outstanding::node) != 0)
    settle();
  const auto failed = write_errors_.find(node);
  return failed == write_errors_.end() ? Status() : system_error("write", failed->second);
}

Status FilesLink::check_writes() {
  settle();
  if (lost_write_) return *lost_write_;
  return broken_ ? *broken_ : Status();
}

Status FilesLink::write(NodeId node, Request request) {
  forget_reads(node);
  if (const auto failed = write_errors_.find(node); failed != write_errors_.end()) {
    return system_error("write", failed->second);
  }
  if (broken_) return system_error("write", EIO);
  const Request::Write& next = request.write();
  Request::Write* const earlier = gathered_ && gathered_->node == node ? gathered_->request.mutable_write() : nullptr;
  if (earlier != nullptr && earlier->append() == next.append() &&
      earlier->offset() + earlier->data().size() == next.offset() &&
      earlier->data().size() + next.data().size() <= wire::kBatchBytes) {
    earlier->mutable_data()->append(next.data());
  } else {
    send_gathered();
    gathered_ = Gathered{node, std::move(request), BootClock::now()};
  }
  send_overdue();
  return {};
}

void FilesLink::send_overdue() {
  if (gathered_ && (gathered_->request.write().data().size() >= wire::kBatchBytes ||
                    BootClock::now() - gathered_->since > kLongestGathering)) {
    send_gathered();
  }
}

void FilesLink::send_gathered() {
  if (!gathered_) return;
  // With large messages going both ways, each side could wait for the other to read.
  while (std::ranges::any_of(outstanding_, [](const Outstanding& sent) { return sent.chunk != nullptr; }) ||
         outstanding_.size() >= Request::MAX_OUTSTANDING || outstanding_bytes_ >= kMaxUnansweredBytes) {
    settle_one();
  }
  const Request& request = gathered_->request;
  const std::size_t bytes = request.write().data().size();
  outstanding_.push_back({send(request), nullptr, gathered_->node, request.path(), bytes, request.write().append()});
  outstanding_bytes_ += bytes;
  gathered_.reset();
}

std::shared_ptr<FilesLink::Chunk> FilesLink::request_chunk(Request& request, std::uint64_t offset) {
  send_gathered();
  if (outstanding_.size() >= Request::MAX_OUTSTANDING) settle_one();
  request.mutable_read()->set_offset(offset);
  request.mutable_read()->set_size(kChunkBytes);
  auto chunk = std::make_shared<Chunk>(Chunk{.offset = offset});
  outstanding_.push_back({.ticket = send(request), .chunk = chunk});
  return chunk;
}

const Result<Reply>& FilesLink::await(const Chunk& chunk) {
  while (!chunk.reply) settle_one();
  return *chunk.reply;
}

Result<std::string_view> FilesLink::read(NodeId node, Request request, std::uint64_t file_size) {
  const Request::Read wanted = request.read();
  const std::uint64_t offset = wanted.offset(), end = offset + wanted.size();
  if (streams_.size() >= kMaxStreams && !streams_.contains(node)) {
    // Reading ahead for more files than there is room for would only waste the link.
    const auto unused = std::ranges::find_if(streams_, [](const auto& entry) { return entry.second.chunks.empty(); });
    if (unused != streams_.end()) streams_.erase(unused);
  }
  if (streams_.size() < kMaxStreams || streams_.contains(node)) {
    Stream& stream = streams_[node];
    auto& chunks = stream.chunks;
    const bool sequential = std::exchange(stream.next, end) == offset && offset >= kChunkBytes / 4;
    while (!chunks.empty() && chunks.front()->offset + kChunkBytes <= offset) chunks.pop_front();
    if (!chunks.empty() && chunks.front()->offset > offset) chunks.clear();
    while ((sequential || !chunks.empty()) && chunks.size() < kChunksAhead) {
      const std::uint64_t from = chunks.empty() ? offset : chunks.back()->offset + kChunkBytes;
      if (from >= file_size) break;
      chunks.push_back(request_chunk(request, from));
    }
    last_read_.clear();
    for (const auto& chunk : chunks) {
      const std::uint64_t at = offset + last_read_.size();
      if (at == end || at < chunk->offset) break;
      const Result<Reply>& reply = await(*chunk);
      if (!reply || at - chunk->offset >= reply->data().size()) break;
      const std::string_view part = std::string_view(reply->data()).substr(at - chunk->offset, end - at);
      if (part.size() == wanted.size()) return part;
      last_read_ += part;
    }
    // A short read tells the kernel where the file ends, so it must be fresh.
    if (last_read_.size() == wanted.size()) return std::string_view(last_read_);
    chunks.clear();
  }
  *request.mutable_read() = wanted;
  TRY_ASSIGN(Reply reply, call(request));
  if (reply.data().size() > wanted.size()) return system_error("read", EIO);
  last_read_ = std::move(*reply.mutable_data());
  return std::string_view(last_read_);
}

Status FilesLink::download(Request request, std::uint64_t size, int file, bool& local_failure) {
  std::deque<std::shared_ptr<Chunk>> chunks;
  for (std::uint64_t done = 0, asked = 0; done < size; done += kChunkBytes) {
    for (; asked < size && chunks.size() < kChunksAhead; asked += kChunkBytes) {
      chunks.push_back(request_chunk(request, asked));
    }
    const Result<Reply>& reply = await(*chunks.front());
    TRY(reply);
    const std::uint64_t expected = std::min(kChunkBytes, size - done);
    if (reply->data().size() < expected) return system_error("read a file that has shrunk", ESTALE);
    const std::string_view data = std::string_view(reply->data()).substr(0, expected);
    if (Status written = write_all_at(file, data, done); !written) {
      local_failure = true;
      return written;
    }
    chunks.pop_front();
  }
  return {};
}

}  // namespace gleaner::startd
