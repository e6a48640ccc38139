#include "agent/display.h"

#include <fmt/core.h>

namespace gleaner::agent {

Display::Display(wire::Loop& loop, Desktop& desktop, std::string name, wire::Callback gone)
    : loop_(loop), desktop_(desktop), dialling_(loop), name_(std::move(name)), gone_(std::move(gone)), timer_(loop) {
  show({});
  redial_after(0s);
}

void Display::redial_after(Duration pause) {
  timer_.after(pause, [this] {
    await_answer();
    dial();
  });
}

void Display::await_answer() {
  timer_.after(kDisplayPatience, [this] {
    show({Desktop::Source::State::broken, fmt::format("no answer within {} seconds", whole_seconds(kDisplayPatience))});
  });
}

void Display::answered(Desktop::Source source) {
  lost_since_.reset();
  backoff_.reset();
  show(std::move(source));
  timer_.after(kProbeGap, [this] {
    await_answer();
    probe();
  });
}

void Display::lost(std::string cause) {
  hang_up();
  show({Desktop::Source::State::broken, std::move(cause)});
  if (!lost_since_) lost_since_ = BootClock::now();
  if (BootClock::now() - *lost_since_ >= kDisplayComeback) return gone_();
  redial_after(backoff_.next());
}

}  // namespace gleaner::agent
