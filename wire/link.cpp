#include "wire/link.h"

#include <fmt/core.h>

#include "wire/connection.h"

namespace gleaner::wire {

class Link::State : public std::enable_shared_from_this<State> {
 public:
  State(Loop& loop, StreamPtr stream, Handlers handlers, Pings pings)
      : handlers_(std::move(handlers)), pings_(pings), open_(std::in_place, loop, std::move(stream), *this) {
    set_timer();
    open_->read_soon.request();
    open_->write_soon.request();
  }

  const Peer& peer() const { return peer_; }
  bool congested() const { return congested_; }

  void send(const Frame& frame) {
    if (!open_) return;
    if (frame.payload.size() > kMaxFrameBytes) {
      const std::string cause = fmt::format("a reply is over the limit of {} bytes", kMaxFrameBytes);
      send(failure_frame({.cause = cause, .code = EMSGSIZE}, frame.id));
      return;
    }
    open_->connection.queue(frame);
    congested_ = congested_ || open_->connection.queued() > kCongestedBytes;
    open_->write_soon.request();
  }

  void pause() { paused_ = true; }
  void resume() {
    if (std::exchange(paused_, false) && open_) open_->read_soon.request();
  }

  Patience patience() const { return std::min(own_patience_, peers_patience_); }
  void set_patience(Patience patience) {
    if (std::exchange(own_patience_, patience) == patience || !open_) return;
    last_heard_ = BootClock::now();  // The peer could not know that it had to hurry.
    if (announced_) ping();
    set_timer();
  }

  void abandon() {
    if (open_) (void)open_->connection.flush();  // A last word, such as a refusal, if there is room for it.
    open_.reset();
  }

 private:
  // Reads in one turn of the loop, so that a fast sender can't starve other links.
  static constexpr int kReadsPerTurn = 16;

  struct Open {
    Open(Loop& loop, StreamPtr stream, State& state)
        : connection(std::move(stream)),
          watch(loop, connection.fd()),
          timer(loop),
          read_soon(loop, state.guarded(&State::read)),
          write_soon(loop, state.guarded(&State::write)) {}
    Connection connection;
    Watch watch;
    Timer timer;
    Soon read_soon, write_soon;
  };

  // A handler may destroy the Link, so each step holds on to this state and checks `open_` after calling one.
  Callback guarded(Status (State::*step)()) {
    return [this, step] {
      const auto self = shared_from_this();
      const Status status = (this->*step)();
      if (status || !open_) return;
      abandon();
      if (handlers_.closed) handlers_.closed(status.error());
    };
  }

  Status read() {
    for (int turn = 0; turn < kReadsPerTurn; ++turn) {
      TRY(deliver());
      if (!open_ || paused_) return {};
      TRY_ASSIGN(const bool progressed, open_->connection.fill());
      if (open_->connection.wants_to_write()) open_->write_soon.request();
      if (!progressed) {
        open_->watch.when_readable(guarded(&State::read));
        return {};
      }
      last_heard_ = BootClock::now();
    }
    open_->read_soon.request();
    return {};
  }

  Status deliver() {
    while (open_ && !paused_) {
      TRY_ASSIGN(std::optional<Frame> frame, open_->connection.next());
      if (open_->connection.agreed() && !std::exchange(announced_, true)) announce();
      if (open_) follow_peers_patience();
      if (!frame || !open_) break;
      handlers_.frame(std::move(*frame));
    }
    return {};
  }

  void announce() {
    peer_ = open_->connection.peer();
    if (own_patience_ != Patience()) ping();
    set_timer();
    if (handlers_.opened) handlers_.opened();
  }

  Status write() {
    Connection& connection = open_->connection;
    if (Status flushed = connection.flush(); !flushed) {
      if (!paused_) TRY(read());  // What the peer said before it left still counts.
      return flushed;
    }
    if (connection.queued() > kMaxQueuedBytes) return Diagnostic{.cause = "the peer is not reading", .code = ENOBUFS};
    if (connection.wants_to_write()) open_->watch.when_writable(guarded(&State::write));
    if (congested_ && connection.queued() < kCongestedBytes / 2) {
      congested_ = false;
      if (handlers_.drained) handlers_.drained();
    }
    return {};
  }

  void follow_peers_patience() {
    const std::uint64_t milliseconds = std::min<std::uint64_t>(open_->connection.last_ping(), INT32_MAX);
    const Patience asked = milliseconds == 0 ? Patience() : Patience(std::chrono::milliseconds(milliseconds));
    if (std::exchange(peers_patience_, asked) != asked) set_timer();
  }

  // Its id is the sender's patience.
  void ping() {
    if (pings_ == Pings::no) return;
    send({.channel = Channel::ping, .id = static_cast<std::uint64_t>(own_patience_.silence() / 1ms)});
  }

  void set_timer() {
    if (!announced_) return open_->timer.after(patience().for_handshake(), guarded(&State::check_peer));
    if (pings_ == Pings::no) return open_->timer.cancel();
    open_->timer.at(std::min(BootClock::now() + patience().ping_gap(), last_heard_ + patience().silence()),
                    guarded(&State::check_peer));
  }

  Status check_peer() {
    if (!announced_) return Diagnostic{.cause = "the peer did not finish its handshake in time", .code = ETIMEDOUT};
    if (paused_) last_heard_ = BootClock::now();
    const auto silent = [this] { return BootClock::now() - last_heard_ >= patience().silence(); };
    if (silent()) TRY(read());  // It may be we who were held up.
    if (!open_) return {};
    if (silent()) return Diagnostic{.cause = "the peer has gone silent", .code = ETIMEDOUT};
    ping();
    set_timer();
    return {};
  }

  Handlers handlers_;
  Pings pings_;
  Patience own_patience_, peers_patience_;
  Peer peer_;
  Time last_heard_;
  bool announced_ = false, paused_ = false, congested_ = false;
  std::optional<Open> open_;
};

Link::Link(Loop& loop, StreamPtr stream, Handlers handlers, Pings pings)
    : state_(std::make_shared<State>(loop, std::move(stream), std::move(handlers), pings)) {}

Link::~Link() { state_->abandon(); }

const Peer& Link::peer() const { return state_->peer(); }
void Link::send(const Frame& frame) { state_->send(frame); }
bool Link::congested() const { return state_->congested(); }
void Link::pause() { state_->pause(); }
void Link::resume() { state_->resume(); }
void Link::set_patience(Patience patience) { state_->set_patience(patience); }
Patience Link::patience() const { return state_->patience(); }

}  // namespace gleaner::wire
