// tests/transfer/local_shadow.h: the shadow's real services, called without a socket.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "classad/codec.h"
#include "shadow/run.h"
#include "tests/support/testing.h"
#include "wire/shadow_link.h"

namespace gleaner::test {

class LocalShadow final : public wire::ShadowCalls {
 public:
  LocalShadow(const classad::ClassAd& job, job::RunId run, shadow::Places places)
      : ad_(classad::encode(job)), id_(run), places_(std::move(places)) {
    restart();
  }

  Ticket send(wire::Channel channel, const wire::Message& request) override {
    unanswered_.push_back(wire::make_frame(request, channel, ++requests));
    return requests;
  }

  Status wait(Ticket ticket, wire::Message& reply) override {
    if (!replies_.contains(ticket)) {
      ++round_trips;
      if (crashing) {
        for (const wire::Frame& request : unanswered_) run_->serve(request);
        restart();
      }
      for (const wire::Frame& request : std::exchange(unanswered_, {})) {
        if (before_request) before_request(request);
        replies_[request.id] = cancelled ? wire::failure_frame(system_error("wait", ECANCELED)) : run_->serve(request);
        if (after_request) after_request(replies_[request.id]);
      }
    }
    return replies_.extract(ticket).mapped().parse(reply);
  }

  void restart() { run_ = std::make_unique<shadow::Run>(id_, ad_, places_); }

  Status settle(const std::string& staged_outputs, bool clean = true) {
    if (crashing) {
      (void)run_->settle(staged_outputs, clean);
      restart();
    }
    return run_->settle(staged_outputs, clean);
  }

  bool crashing = false;  // It dies after serving each batch of requests, before answering any.
  bool cancelled = false;
  std::function<void(const wire::Frame&)> before_request;
  std::function<void(wire::Frame&)> after_request;
  std::uint64_t requests = 0, round_trips = 0;

 private:
  std::string ad_;
  job::RunId id_;
  shadow::Places places_;
  std::unique_ptr<shadow::Run> run_;
  std::vector<wire::Frame> unanswered_;
  std::map<Ticket, wire::Frame> replies_;
};

// Bytes that don't compress.
inline std::string noise(std::size_t size, unsigned seed = 1) {
  std::mt19937_64 random(seed);
  std::string bytes;
  while (bytes.size() < size) {
    const std::uint64_t word = random();
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace gleaner::test
