// wire/bus.h: a D-Bus client on a Loop. It never waits, never starts a service, and dials again when the bus is lost.
// It is sd-bus underneath, loaded at first use, so that programs that never use the bus neither need nor load it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "base/fd.h"
#include "wire/loop.h"

namespace gleaner::wire {

// For a bus to greet us, and for a service to answer a call.
inline constexpr Duration kBusPatience = 5s;

class Bus {
 public:
  struct Interface {
    const char *service, *path, *name;
  };
  // A message's first value, out of its variant if it was in one. Other types arrive as monostate.
  using Value = std::variant<std::monostate, bool, std::uint32_t, std::uint64_t, std::string, Fd>;
  using Argument = std::variant<std::uint32_t, std::string>;
  using Reply = std::function<void(Result<Value>)>;

  struct Handlers {
    Callback opened;
    std::function<void(const Diagnostic&)> closed;  // Also after each try that fails.
  };

  // No callback may destroy it.
  Bus(Loop& loop, std::string address, Handlers handlers);
  ~Bus();

  // Subscribe before the loop next runs. Anyone on the bus can forge a signal that is sent to us alone.
  enum class Signals { broadcast, any };
  void on_signal(const Interface& from, const char* signal, std::function<void(Value)> callback,
                 Signals believed = Signals::broadcast);
  void on_property_change(const Interface& of, Callback callback);
  // The service has come, gone or been replaced.
  void on_owner_change(const char* service, Callback callback);

  // False, with nothing done, while the bus is closed. If it closes later, there may be no reply.
  bool call(const Interface& to, const char* method, const std::vector<Argument>& arguments, Reply reply);
  void get(const Interface& of, const char* property, Reply reply);

  // The failure only means that this machine has no such bus, service or method.
  static bool is_absence(const Diagnostic& problem);

  template <class T>
  static const T* value_in(const Result<Value>& reply) {
    return reply ? std::get_if<T>(&*reply) : nullptr;
  }

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace gleaner::wire
