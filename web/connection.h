// web/connection.h: one client's HTTP connection, on a Loop. It serves one request at a time and drops a slow client.
// Answers go out on a later turn, so whoever gives one is never destroyed within the call.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "web/response.h"
#include "wire/loop.h"
#include "wire/stream.h"

namespace gleaner::web {

inline constexpr std::size_t kSlowestBodyBytesPerSecond = std::size_t{16} << 10;

// What works on an answer that takes time. The connection owns it until the answer is over or the client has gone.
class Answerer {
 public:
  virtual ~Answerer() = default;
  virtual void drained() {}  // All that it gave has been sent.
};

class Connection {
 public:
  struct Handlers {
    // Sees a request before its body is read, and says how long that may be.
    std::function<Result<std::size_t>(const Request&)> admit;
    std::function<void(Request)> serve;
    // The request is empty if not even its head could be read.
    std::function<Response(const Request&, const Diagnostic&)> refusal;
    wire::Callback closed;  // It may destroy the connection.
  };
  // A client has `patience` to send each request's head, and for any progress in reading an answer.
  Connection(wire::Loop& loop, wire::StreamPtr stream, Duration patience, Handlers handlers);

  // Of the answer to a HEAD, only the headers are sent.
  void respond(const Response& response);
  // Or begin() and then send(). With no length, the answer lasts until close().
  void begin(const Response& response, std::optional<std::uint64_t> length);
  void send(std::string_view bytes);
  // Once what was given has been sent.
  void close();
  void keep(std::unique_ptr<Answerer> answerer) { answerer_ = std::move(answerer); }

  bool is_answering() const { return stage_ == Stage::answering; }
  std::size_t unsent_bytes() const { return output_.size() - sent_; }

 private:
  enum class Stage : std::uint8_t { handshake, head, body, answering, answered, lingering };

  void turn();
  Status advance();
  Status take_request();
  Status receive();
  Status flush();
  void await(wire::Stream::Wait wait);
  void await_request();
  void give_up_at(Time deadline);

  wire::StreamPtr stream_;
  wire::Watch watch_;
  wire::Soon turn_;
  wire::Timer deadline_;
  Duration patience_;
  Handlers handlers_;

  Stage stage_ = Stage::handshake;
  std::string input_, output_;
  std::size_t sent_ = 0;
  std::optional<RequestReader> reader_;
  Request request_;
  std::size_t body_limit_ = 0;
  Time body_deadline_;
  bool keep_alive_ = false, wants_head_only_ = false;
  std::optional<std::uint64_t> unanswered_bytes_;
  std::unique_ptr<Answerer> answerer_;
};

}  // namespace gleaner::web
