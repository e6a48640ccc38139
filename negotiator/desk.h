// negotiator/desk.h: the links of local tools to the negotiator.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "wire/link.h"
#include "wire/negotiator.pb.h"

namespace gleaner::negotiator {

inline constexpr std::size_t kMaxLinksPerUser = 16;

class Desk {
 public:
  using Answer = std::function<Result<pb::FromNegotiator>(const pb::ToNegotiator& request, uid_t caller)>;

  Desk(wire::Loop& loop, Answer answer) : loop_(loop), answer_(std::move(answer)) {}
  void accept(wire::StreamPtr stream);

 private:
  void serve(wire::Link& link, uid_t caller, const wire::Frame& frame);

  wire::Loop& loop_;
  Answer answer_;
  std::map<uid_t, std::map<std::uint64_t, std::unique_ptr<wire::Link>>> links_;
  std::uint64_t last_link_ = 0;
};

}  // namespace gleaner::negotiator
