#include "web/connection.h"

#include <sys/socket.h>

#include <array>

#include "base/text.h"

namespace gleaner::web {
namespace {

constexpr std::size_t kReadBytes = std::size_t{64} << 10;
// Closing with some of a request unread would reset the connection, and the client might never see our answer.
constexpr Duration kLinger = 5s;
constexpr int kNoContent = 204;

}  // namespace

Connection::Connection(wire::Loop& loop, wire::StreamPtr stream, Duration patience, Handlers handlers)
    : stream_(std::move(stream)),
      watch_(loop, stream_->fd()),
      turn_(loop, [this] { turn(); }),
      deadline_(loop),
      patience_(patience),
      handlers_(std::move(handlers)) {
  give_up_at(BootClock::now() + patience_);
  turn_.request();
}

void Connection::respond(const Response& response) {
  begin(response, response.body.size());
  send(response.body);
}

void Connection::begin(const Response& response, std::optional<std::uint64_t> length) {
  Headers headers = headers_of(response);
  keep_alive_ = keep_alive_ && length;
  if (!keep_alive_) headers["Connection"] = "close";
  if (length && response.status != kNoContent) headers["Content-Length"] = std::to_string(*length);
  output_ += response_head(response.status, headers);
  unanswered_bytes_ = wants_head_only_ ? 0 : length;
  send({});
}

void Connection::send(std::string_view bytes) {
  if (!is_answering()) return;
  if (unanswered_bytes_) {
    bytes = bytes.substr(0, *unanswered_bytes_);
    *unanswered_bytes_ -= bytes.size();
    if (*unanswered_bytes_ == 0) stage_ = Stage::answered;
  }
  output_ += bytes;
  turn_.request();
}

void Connection::close() {
  keep_alive_ = false;
  stage_ = Stage::answered;
  turn_.request();
}

void Connection::give_up_at(Time deadline) { deadline_.at(deadline, handlers_.closed); }

void Connection::await(wire::Stream::Wait wait) {
  if (wait == wire::Stream::Wait::readable) watch_.when_readable([this] { turn_.request(); });
  if (wait == wire::Stream::Wait::writable) watch_.when_writable([this] { turn_.request(); });
}

void Connection::await_request() {
  stage_ = Stage::head;
  reader_.emplace();
  keep_alive_ = wants_head_only_ = false;
  turn_.request();
}

void Connection::turn() {
  if (advance()) return;
  const wire::Callback closed = handlers_.closed;
  closed();
}

Status Connection::advance() {
  if (stage_ == Stage::handshake) {
    TRY_ASSIGN(const wire::Stream::Wait wait, stream_->handshake());
    await(wait);
    if (wait != wire::Stream::Wait::none) return {};
    await_request();
  }
  TRY(flush());
  if (stage_ == Stage::answered) {
    answerer_.reset();
    if (unsent_bytes() > 0) return {};
    give_up_at(BootClock::now() + (keep_alive_ ? patience_ : kLinger));
    if (keep_alive_) {
      await_request();
    } else {
      ::shutdown(stream_->fd(), SHUT_WR);
      stage_ = Stage::lingering;
    }
  }
  TRY(receive());
  if (stage_ == Stage::lingering) input_.clear();
  if (const Status taken = take_request(); !taken) {
    stage_ = Stage::answering;
    deadline_.cancel();
    respond(handlers_.refusal(request_, taken.error()));
  }
  return {};
}

// One read a turn, so that no client keeps the others waiting. While we answer, reading tells us if the client goes.
Status Connection::receive() {
  if (input_.size() >= kReadBytes) return {};
  std::array<char, kReadBytes> buffer;
  TRY_ASSIGN(const wire::Stream::Progress progress, stream_->read(buffer));
  input_.append(buffer.data(), progress.bytes);
  body_deadline_ += Duration(1s) * static_cast<std::int64_t>(progress.bytes) / std::int64_t{kSlowestBodyBytesPerSecond};
  await(progress.wait);
  if (progress.wait == wire::Stream::Wait::none) turn_.request();
  return {};
}

Status Connection::take_request() {
  bool owes_continue = false;
  if (stage_ == Stage::head) {
    TRY_ASSIGN(std::optional<Request> head, reader_->read_head(input_));
    if (!head) return {};
    request_ = std::move(*head);
    wants_head_only_ = request_.method == "HEAD";
    TRY_ASSIGN(body_limit_, handlers_.admit(request_));
    stage_ = Stage::body;
    body_deadline_ = BootClock::now() + patience_;
    owes_continue = iequals(request_.header("expect"), "100-continue");
  }
  if (stage_ != Stage::body) return {};
  TRY_ASSIGN(std::optional<std::string> body, reader_->read_body(input_, body_limit_));
  if (!body) {
    if (owes_continue) output_ += response_head(100, {});
    if (owes_continue) turn_.request();
    give_up_at(body_deadline_);
    return {};
  }
  request_.body = std::move(*body);
  keep_alive_ = request_.keep_alive;
  stage_ = Stage::answering;
  deadline_.cancel();
  handlers_.serve(std::exchange(request_, {}));
  return {};
}

Status Connection::flush() {
  if (unsent_bytes() == 0) return {};
  const std::size_t before = sent_;
  wire::Stream::Progress progress;
  while (unsent_bytes() > 0 && progress.wait == wire::Stream::Wait::none) {
    TRY_ASSIGN(progress, stream_->write(std::string_view(output_).substr(sent_)));
    sent_ += progress.bytes;
  }
  await(progress.wait);
  if (unsent_bytes() > 0 && (sent_ > before || !deadline_.pending())) give_up_at(BootClock::now() + patience_);
  if (sent_ >= unsent_bytes()) output_ = output_.substr(std::exchange(sent_, 0));
  if (unsent_bytes() > 0 || !is_answering()) return {};
  deadline_.cancel();
  if (answerer_) answerer_->drained();
  return {};
}

}  // namespace gleaner::web
