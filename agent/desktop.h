// agent/desktop.h: all that the agent's sources know of one login's desktop. No I/O or clock here.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/clock.h"
#include "wire/startd.pb.h"

namespace gleaner::agent {

// A source that has seen a touch looks again after this long, as idle times count whole seconds.
inline constexpr std::chrono::milliseconds kRest = 1s;
// A display is asked this often whether it is alive, and has this long to answer.
inline constexpr Duration kProbeGap = 30s, kDisplayPatience = 5s;

class Desktop {
 public:
  struct Source {
    enum class State { starting, absent, broken, watching };

    State state = State::starting;
    std::string problem;  // If it is broken.
    bool sees_input = false, in_use = false, in_use_hides_input = false;

    bool operator==(const Source&) const = default;
  };

  struct Handlers {
    std::function<void(std::chrono::milliseconds ago)> touched;
    std::function<void()> changed;
  };

  explicit Desktop(Handlers handlers) : handlers_(std::move(handlers)) {}

  void touch(std::chrono::milliseconds ago) const { handlers_.touched(ago); }
  // `name` is for people to read.
  void set(const std::string& name, Source source);
  pb::AgentReport report() const;

 private:
  Handlers handlers_;
  std::map<std::string, Source> sources_;
};

}  // namespace gleaner::agent
