#include "wire/shadow_link.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/random.h"
#include "wire/blocking_link.h"
#include "wire/convert.h"
#include "wire/shadow.pb.h"

namespace gleaner::wire {
namespace {

// One request may sync gigabytes on a slow disk.
constexpr Duration kLongestRequest = 30min;

// So it is the kernel that notices a dead path, whether we are sending, waiting or idle. It also gives up on a shadow
// that takes none of our data for that long, which costs only a repeat.
void fail_when_silent(int socket, Patience patience) {
  const int probe_seconds = static_cast<int>(std::max<std::int64_t>(whole_seconds(patience.ping_gap()), 1));
  const int milliseconds = static_cast<int>(patience.silence() / 1ms);
  for (const auto& [option, value] :
       {std::pair{TCP_KEEPIDLE, probe_seconds}, {TCP_KEEPINTVL, probe_seconds}, {TCP_USER_TIMEOUT, milliseconds}}) {
    ::setsockopt(socket, IPPROTO_TCP, option, &value, sizeof value);
  }
}

}  // namespace

ShadowLink::ShadowLink(ShadowRoute route) : route_(std::move(route)), caller_(random_id()) {}

ShadowLink::~ShadowLink() = default;

void ShadowLink::begin(const job::RunId& run) {
  if (!unanswered_.empty()) drop_link();
  unanswered_.clear();
  replies_.clear();
  attached_ = false;
  run_ = run;
  backoff_.reset();
  cancelled_.lower();
}

void ShadowLink::cancel() { cancelled_.raise(); }

ShadowCalls::Ticket ShadowLink::send(Channel channel, const Message& request) {
  Frame frame = make_frame(request, channel, ++last_ticket_);
  if (frame.payload.size() > kMaxFrameBytes) {
    replies_[last_ticket_] = failure_frame(system_error("send a request to the submit host", EMSGSIZE));
    return last_ticket_;
  }
  unanswered_.push_back(std::move(frame));
  if (link_ && !transmit()) drop_link();  // wait() dials.
  return last_ticket_;
}

Status ShadowLink::wait(Ticket ticket, Message& reply) {
  while (!replies_.contains(ticket)) {
    if (unanswered_.empty() || ticket < unanswered_.front().id || wait_for(cancelled_.fd(), POLLIN, Time())) {
      return system_error("wait for the submit host", ECANCELED);
    }
    const Status received = receive_one();
    if (received) continue;
    log::debug("run {} lost its shadow: {}", run_.text(), one_line(received.error()));
    drop_link();
    (void)wait_for(cancelled_.fd(), POLLIN,
                   BootClock::now() + backoff_.next(route_.patience));  // A pause that cancel() cuts short.
  }
  return replies_.extract(ticket).mapped().parse(reply);
}

Status ShadowLink::transmit() {
  if (!link_) {
    const Time deadline = BootClock::now() + route_.patience.for_connecting();
    TRY_ASSIGN(Fd socket, connect_tcp(route_.address, {Service::shadow, route_.user}, deadline, cancelled_.fd()));
    fail_when_silent(socket.get(), route_.patience);
    link_ = std::make_unique<BlockingLink>(claim_client_stream(std::move(socket), route_.claim, route_.key),
                                           kLongestRequest, cancelled_.fd());
  }
  if (!std::exchange(attached_, true)) {
    pb::Attach attach;
    to_wire(run_, attach.mutable_run());
    attach.set_caller(caller_);
    TRY(link_->send(make_frame(attach, Channel::attach)));
  }
  while (transmitted_ < unanswered_.size()) TRY(link_->send(unanswered_[transmitted_++]));
  return {};
}

Status ShadowLink::receive_one() {
  TRY(transmit());
  TRY_ASSIGN(Frame frame, link_->receive());
  const Ticket ticket = unanswered_.front().id;
  if (frame.id != ticket) return Diagnostic{.cause = "the shadow answered out of turn", .code = EPROTO};
  unanswered_.pop_front();
  --transmitted_;
  replies_[ticket] = std::move(frame);
  backoff_.reset();
  return {};
}

void ShadowLink::drop_link() {
  link_.reset();
  attached_ = false;
  transmitted_ = 0;
}

}  // namespace gleaner::wire
