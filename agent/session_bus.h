// agent/session_bus.h: what a desktop says on its D-Bus: GNOME's idle monitor, and programs that inhibit idling.
#pragma once

#include "agent/desktop.h"
#include "wire/bus.h"

namespace gleaner::agent {

class SessionBus {
 public:
  SessionBus(wire::Loop& loop, Desktop& desktop, std::string address);

 private:
  void ask_everyone();
  void closed(const Diagnostic& problem);
  void failed(const char* name, const Diagnostic& problem);
  void watch_for_touch();
  void ask_idle_time();
  void ask_about_inhibitors();
  wire::Bus::Reply note_inhibitors(const char* name);

  Desktop& desktop_;
  bool awaiting_touch_ = false;
  wire::Timer rest_, next_probe_;
  wire::Bus bus_;
};

}  // namespace gleaner::agent
