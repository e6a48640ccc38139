// agent/startd_link.h: keeps one startd told of a desktop, through any number of its restarts.
#pragma once

#include <optional>

#include "agent/desktop.h"
#include "wire/link.h"
#include "wire/redial.h"

namespace gleaner::agent {

class StartdLink {
 public:
  StartdLink(wire::Loop& loop, std::string socket, const Desktop& desktop);
  ~StartdLink();  // Says that the login is over.

  void touch(std::chrono::milliseconds ago);
  void report();

 private:
  void dial();
  void lost(const Diagnostic& problem);

  wire::Loop& loop_;
  std::string socket_;
  const Desktop& desktop_;
  std::optional<wire::Link> link_;
  bool open_ = false, complained_ = false;
  wire::Backoff backoff_;
  wire::Timer timer_;
};

}  // namespace gleaner::agent
