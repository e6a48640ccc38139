// shadow/starter_links.h: the links from starters. Each request is checked against the grants as it arrives, then
// served on its job's queue, and answered in order. A link that runs ahead of its disk or its reader is paused.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "base/fd.h"
#include "shadow/grants.h"
#include "shadow/workers.h"
#include "wire/frame.h"

namespace gleaner::shadow {

// Past these, the oldest such link is closed.
inline constexpr std::size_t kMaxUnprovenLinks = 2048;
inline constexpr std::size_t kMaxLinksPerClaim = 32;

class StarterLinks {
 public:
  StarterLinks(wire::Loop& loop, Workers& workers, Grants& grants);
  ~StarterLinks();

  void accept(Fd socket);
  // Call these after the grants have changed.
  void granted(job::ClaimId claim);
  void close_claim(job::ClaimId claim);

 private:
  struct Starter;

  void opened(Starter& starter);
  void receive(Starter& starter, wire::Frame frame);
  void attach(Starter& starter, const wire::Frame& frame);
  void serve(Starter& starter, wire::Frame request);
  void answer(std::uint64_t number, std::size_t request_bytes, const wire::Frame& reply);
  void close(std::uint64_t number, std::string_view why);
  std::vector<std::uint64_t> links_of(job::ClaimId claim) const;

  wire::Loop& loop_;
  Workers& workers_;
  Grants& grants_;
  std::uint64_t last_number_ = 0;
  std::map<std::uint64_t, std::unique_ptr<Starter>> starters_;
  std::set<std::uint64_t> unproven_;
  std::set<std::pair<job::ClaimId, std::uint64_t>> by_claim_;
};

}  // namespace gleaner::shadow
