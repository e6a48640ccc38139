// agent/display.h: what X11 and Wayland displays have in common: being dialled again, and being given up.
#pragma once

#include <optional>

#include "agent/desktop.h"
#include "wire/errand.h"
#include "wire/redial.h"

namespace gleaner::agent {

// A display that nothing has listened at for this long belonged to a login that is over.
inline constexpr Duration kDisplayComeback = 1min;

class Display {
 public:
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  virtual ~Display() = default;

 protected:
  Display(wire::Loop& loop, Desktop& desktop, std::string name, wire::Callback gone);

  virtual void dial() = 0;
  virtual void hang_up() = 0;
  // Asks for any answer, and calls answered() on getting it.
  virtual void probe() = 0;

  // From now until answered(), silence is a failure. It is waited out, as a display may only be busy.
  void await_answer();
  void answered(Desktop::Source source);
  void show(Desktop::Source source) { desktop_.set(name_, std::move(source)); }
  void lost(std::string cause);

  wire::Loop& loop_;
  Desktop& desktop_;
  wire::Errand dialling_;

 private:
  void redial_after(Duration pause);

  std::string name_;
  wire::Callback gone_;
  std::optional<Time> lost_since_;
  wire::Backoff backoff_;
  wire::Timer timer_;
};

}  // namespace gleaner::agent
