#include "wire/uplink.h"

#include <mutex>
#include <thread>

#include "base/log.h"
#include "wire/redial.h"

namespace gleaner::wire {

class Uplink::State : public std::enable_shared_from_this<State> {
 public:
  State(Loop& loop, Credentials credentials, Target target, Link::Handlers handlers)
      : loop_(loop),
        credentials_(std::move(credentials)),
        target_(std::move(target)),
        handlers_(std::move(handlers)),
        retry_(loop) {
    dialler_->loop = &loop;
  }

  // On a thread, because looking up a name blocks. Nobody waits for that thread, for the same reason.
  void dial() {
    std::thread([dialler = dialler_, target = target_, limit = patience().for_connecting(), weak = weak_from_this()] {
      auto socket = std::make_shared<Result<Fd>>(
          connect_tcp(target.address, {target.service}, BootClock::now() + limit, dialler->cancel.fd()));
      const std::lock_guard lock(dialler->mutex);
      if (dialler->loop == nullptr) return;
      dialler->loop->post([weak, socket] {
        if (const auto self = weak.lock()) self->dialled(std::move(*socket));
      });
    }).detach();
  }

  void stop() {
    const std::lock_guard lock(dialler_->mutex);
    dialler_->loop = nullptr;
    dialler_->cancel.raise();
    retry_.cancel();
    link_.reset();
  }

  void set_patience(Patience patience) {
    own_patience_ = patience;
    if (link_) link_->set_patience(patience);
  }

  Link* open_link() { return opened_at_ ? &*link_ : nullptr; }

 private:
  // A link that lasted this long was a good one, and is dialled again at once.
  static constexpr Duration kSteady = 1s;

  struct Dialler {
    std::mutex mutex;
    Loop* loop = nullptr;  // Null once the Uplink is gone.
    CancelFlag cancel;
  };

  Patience patience() const { return std::min(own_patience_, last_links_patience_); }

  void dialled(Result<Fd> socket) {
    if (!socket) return lost(socket.error());
    Link::Handlers handlers{
        .frame = [this](Frame frame) { shared_from_this()->handlers_.frame(std::move(frame)); },
        .closed = [this](const Diagnostic& problem) { shared_from_this()->lost(problem); },
        .opened = [this] { shared_from_this()->opened(); },
        .drained = handlers_.drained,
    };
    const Role role = target_.service == Service::collector ? Role::manager : Role::submit;
    link_.emplace(loop_, host_client_stream(std::move(*socket), credentials_, role, target_.host), std::move(handlers),
                  Link::Pings::yes);
    link_->set_patience(patience());
  }

  void opened() {
    opened_at_ = BootClock::now();
    link_->set_patience(own_patience_);  // The peer may have changed its mind.
    if (!std::exchange(last_complaint_, {}).empty()) log::info("reached {} again", describe());
    if (handlers_.opened) handlers_.opened();
  }

  void lost(const Diagnostic& problem) {
    const std::optional<Time> opened_at = std::exchange(opened_at_, std::nullopt);
    if (opened_at && BootClock::now() - *opened_at > kSteady) backoff_.reset();
    if (std::exchange(last_complaint_, problem.cause) != problem.cause) {
      log::warning("no link to {}: {}; trying again", describe(), one_line(problem));
    }
    if (opened_at) last_links_patience_ = link_->patience();
    link_.reset();
    retry_.after(backoff_.next(patience()), [this] { dial(); });
    if (opened_at && handlers_.closed) handlers_.closed(problem);
  }

  std::string describe() const {
    return (target_.service == Service::collector ? "the collector at " : "the schedd at ") + target_.address.text();
  }

  Loop& loop_;
  const Credentials credentials_;
  const Target target_;
  Link::Handlers handlers_;
  Timer retry_;
  Backoff backoff_;
  Patience own_patience_, last_links_patience_;
  std::shared_ptr<Dialler> dialler_ = std::make_shared<Dialler>();
  std::optional<Link> link_;
  std::optional<Time> opened_at_;
  std::string last_complaint_;
};

Uplink::Uplink(Loop& loop, Credentials credentials, Target target, Link::Handlers handlers)
    : state_(std::make_shared<State>(loop, std::move(credentials), std::move(target), std::move(handlers))) {
  state_->dial();
}

Uplink::~Uplink() { state_->stop(); }

void Uplink::set_patience(Patience patience) { state_->set_patience(patience); }

bool Uplink::connected() const { return state_->open_link() != nullptr; }

bool Uplink::congested() const { return connected() && state_->open_link()->congested(); }

void Uplink::send(const Message& message, std::uint64_t id) {
  if (Link* link = state_->open_link()) link->send(message, id);
}

}  // namespace gleaner::wire
