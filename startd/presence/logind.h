// startd/presence/logind.h: what logind knows: that the machine is about to sleep or shut down, which a delay lock
// holds back until the jobs have left; that a program forbids idling; and its IdleHint.
#pragma once

#include "startd/presence/attendance.h"
#include "wire/bus.h"

namespace gleaner::startd {

class Logind {
 public:
  struct Handlers {
    std::function<void(std::string reason)> leaving;
    std::function<void(std::string reason)> out_of_time;  // logind is about to stop waiting.
    wire::Callback returned;
  };

  Logind(wire::Loop& loop, std::string bus_address, Attendance& attendance, Handlers handlers);

  // While this is true, sleep must wait.
  void set_working(bool working);
  bool leaving() const { return leaving_; }

 private:
  void ask();
  void take_lock();
  void prepare(const wire::Bus::Value& starting, const char* reason);
  void come_back();
  void start_over();
  void failed(const Diagnostic& problem);
  void report();

  Attendance& attendance_;
  Handlers handlers_;
  Fd lock_;
  Duration allowed_ = 5s;
  bool working_ = false, leaving_ = false, locking_ = false, idle_forbidden_ = false;
  std::string problem_;
  wire::Timer next_question_, deadline_, release_;
  wire::Bus bus_;
};

}  // namespace gleaner::startd
