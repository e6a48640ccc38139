// startd/cron.h: STARTD_CRON, programs whose `Name = value` output joins the machine's ad. One that hangs, fails or
// writes nonsense is logged, and stalls nothing.
#pragma once

#include <functional>
#include <optional>

#include "base/process.h"
#include "classad/classad.h"
#include "config/config.h"
#include "wire/loop.h"

namespace gleaner::startd {

inline constexpr std::size_t kMaxCronOutputBytes = std::size_t{256} << 10;

class Cron {
 public:
  struct Program {
    enum class Mode { periodic, wait_for_exit, one_shot };
    std::string name, prefix;
    std::vector<std::string> argv;
    Mode mode = Mode::periodic;
    Duration period{};
    std::string dir = "/";
    std::vector<std::string> environment;  // NAME=VALUE, besides our own.
    bool killed_when_late = false;
  };
  using Sink = std::function<void(const std::string& name, classad::ClassAd attributes)>;

  static Result<std::vector<Program>> read(const config::Config& config);

  Cron(wire::Loop& loop, Program program, Sink sink);
  const std::string& name() const { return program_.name; }

 private:
  void start();
  bool read_output();
  void take_line(std::string_view line);
  void deliver();
  void ended();
  void complain(const std::string& problem);

  wire::Loop& loop_;
  Program program_;
  Sink sink_;
  wire::Timer timer_;
  Time started_;
  std::optional<Child> child_;
  Fd output_;
  std::optional<wire::Watch> output_watch_, exit_watch_;
  std::string line_, last_complaint_;
  classad::ClassAd attributes_;
  std::size_t bytes_ = 0;
};

}  // namespace gleaner::startd
