// wire/shadow_link.h: a starter's requests to the shadow.
// An outage blocks a request and does not fail it: the link dials again and repeats, in order and with the same
// numbers, every request that has had no reply. So a service must make a repeated request harmless.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "job/ids.h"
#include "wire/frame.h"
#include "wire/redial.h"
#include "wire/sockets.h"

namespace gleaner::wire {

class BlockingLink;

// For one thread at a time. Several requests may be outstanding; they are served in the order sent.
class ShadowCalls {
 public:
  using Ticket = std::uint64_t;  // The request's number. It rises with each request.

  virtual ~ShadowCalls() = default;
  virtual Ticket send(Channel channel, const Message& request) = 0;
  // Fails with the shadow's own diagnostic, or with ECANCELED.
  virtual Status wait(Ticket ticket, Message& reply) = 0;

  Status call(Channel channel, const Message& request, Message& reply) { return wait(send(channel, request), reply); }
};

struct ShadowRoute {
  Address address;
  uid_t user = 0;  // On the submit host.
  job::ClaimId claim{};
  std::string key;
  Patience patience;
};

// Dials at the first request, and serves one run after another. A claim may have several at once.
class ShadowLink final : public ShadowCalls {
 public:
  explicit ShadowLink(ShadowRoute route);
  ~ShadowLink() override;

  // Forgets the last run's requests, and any cancel().
  void begin(const job::RunId& run);
  // From any thread: fails this run's waits, present and future.
  void cancel();

  Ticket send(Channel channel, const Message& request) override;
  Status wait(Ticket ticket, Message& reply) override;

 private:
  Status transmit();
  Status receive_one();
  void drop_link();

  ShadowRoute route_;
  std::uint64_t caller_;
  CancelFlag cancelled_;
  Backoff backoff_;
  job::RunId run_;
  std::unique_ptr<BlockingLink> link_;
  bool attached_ = false;
  Ticket last_ticket_ = 0;
  std::deque<Frame> unanswered_;
  std::size_t transmitted_ = 0;  // How many of those the present link has carried.
  std::map<Ticket, Frame> replies_;
};

}  // namespace gleaner::wire
