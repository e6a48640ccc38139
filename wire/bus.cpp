#include "wire/bus.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <poll.h>
#include <systemd/sd-bus.h>

#include <algorithm>
#include <list>
#include <optional>

#include "base/text.h"
#include "wire/redial.h"

namespace gleaner::wire {
namespace {

struct SdBus {
  void* library = ::dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
  bool whole = library != nullptr;

  void* find(const char* name) {
    void* function = whole ? ::dlsym(library, name) : nullptr;
    whole = function != nullptr;
    return function;
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name.
#define GLEANER_LOAD(name) decltype(&::sd_##name) name = reinterpret_cast<decltype(&::sd_##name)>(find("sd_" #name))
  GLEANER_LOAD(bus_new);
  GLEANER_LOAD(bus_set_address);
  GLEANER_LOAD(bus_set_bus_client);
  GLEANER_LOAD(bus_start);
  GLEANER_LOAD(bus_close_unref);
  GLEANER_LOAD(bus_is_ready);
  GLEANER_LOAD(bus_process);
  GLEANER_LOAD(bus_get_fd);
  GLEANER_LOAD(bus_get_events);
  GLEANER_LOAD(bus_add_match_async);
  GLEANER_LOAD(bus_call_async);
  GLEANER_LOAD(bus_slot_unref);
  GLEANER_LOAD(bus_message_new_method_call);
  GLEANER_LOAD(bus_message_set_auto_start);
  GLEANER_LOAD(bus_message_append_basic);
  GLEANER_LOAD(bus_message_unref);
  GLEANER_LOAD(bus_message_get_destination);
  GLEANER_LOAD(bus_message_get_error);
  GLEANER_LOAD(bus_message_get_errno);
  GLEANER_LOAD(bus_message_peek_type);
  GLEANER_LOAD(bus_message_enter_container);
  GLEANER_LOAD(bus_message_read_basic);
#undef GLEANER_LOAD
};

const SdBus& sd() {
  static const SdBus functions;
  return functions;
}

template <class T>
T read_bus_basic(sd_bus_message* message, char type, T otherwise) {
  T value = otherwise;
  return sd().bus_message_read_basic(message, type, &value) > 0 ? value : otherwise;
}

Bus::Value read_bus_value(sd_bus_message* message) {
  char type = 0;
  const char* contents = nullptr;
  while (sd().bus_message_peek_type(message, &type, &contents) > 0 && type == SD_BUS_TYPE_VARIANT) {
    if (sd().bus_message_enter_container(message, type, contents) <= 0) return {};
  }
  switch (type) {
    case SD_BUS_TYPE_BOOLEAN:
      return read_bus_basic(message, type, 0) != 0;
    case SD_BUS_TYPE_UINT32:
      return read_bus_basic<std::uint32_t>(message, type, 0);
    case SD_BUS_TYPE_UINT64:
      return read_bus_basic<std::uint64_t>(message, type, 0);
    case SD_BUS_TYPE_STRING:
      return std::string(read_bus_basic(message, type, ""));
    case SD_BUS_TYPE_UNIX_FD:
      return Fd(::fcntl(read_bus_basic(message, type, -1), F_DUPFD_CLOEXEC, 0));
    default:
      return {};
  }
}

Diagnostic bus_silence() {
  return {.cause = fmt::format("no answer within {} seconds", whole_seconds(kBusPatience)), .code = ETIMEDOUT};
}

constexpr const char* kBusProperties = "org.freedesktop.DBus.Properties";

}  // namespace

class Bus::State {
 public:
  struct Subscription {
    std::string rule;
    Signals believed;
    std::function<void(Value)> callback;
  };

  State(Loop& loop, std::string address, Handlers handlers)
      : loop_(loop), address_(std::move(address)), handlers_(std::move(handlers)), timer_(loop), pump_(loop, [this] {
          pump();
        }) {
    timer_.after(0s, [this] { dial(); });
  }
  ~State() { hang_up(); }

  bool call(const Interface& to, const char* method, const std::vector<Argument>& arguments, Reply reply) {
    sd_bus_message* message = nullptr;
    if (!open_ || sd().bus_message_new_method_call(bus_, &message, to.service, to.path, to.name, method) < 0) {
      return false;
    }
    sd().bus_message_set_auto_start(message, 0);
    for (const Argument& argument : arguments) {
      if (const auto* text = std::get_if<std::string>(&argument)) {
        sd().bus_message_append_basic(message, SD_BUS_TYPE_STRING, text->c_str());
      } else {
        sd().bus_message_append_basic(message, SD_BUS_TYPE_UINT32, &std::get<std::uint32_t>(argument));
      }
    }
    Call& waiting = calls_.emplace_back(*this, std::move(reply));
    waiting.deadline.after(kBusPatience, [this, &waiting] { answer(waiting, bus_silence()); });
    sd().bus_call_async(bus_, &waiting.slot, message, &State::replied, &waiting, 0);
    sd().bus_message_unref(message);
    pump_.request();
    return true;
  }

  std::list<Subscription> subscriptions;

 private:
  struct Call {
    Call(State& caller, Reply callback) : state(caller), reply(std::move(callback)), deadline(caller.loop_) {}
    ~Call() { sd().bus_slot_unref(slot); }
    State& state;
    Reply reply;
    Timer deadline;
    sd_bus_slot* slot = nullptr;
  };

  static constexpr int kMessagesPerTurn = 64;

  static int replied(sd_bus_message* message, void* data, sd_bus_error*) {
    Call& waiting = *static_cast<Call*>(data);
    if (const sd_bus_error* error = sd().bus_message_get_error(message)) {
      waiting.state.answer(waiting, Diagnostic{.cause = printable(error->message ? error->message : error->name),
                                               .code = sd().bus_message_get_errno(message)});
    } else {
      waiting.state.answer(waiting, read_bus_value(message));
    }
    return 1;
  }

  static int signalled(sd_bus_message* message, void* data, sd_bus_error*) {
    const Subscription& wanted = *static_cast<Subscription*>(data);
    if (wanted.believed == Signals::any || sd().bus_message_get_destination(message) == nullptr) {
      wanted.callback(read_bus_value(message));
    }
    return 0;
  }

  void answer(Call& waiting, Result<Value> result) {
    const Reply reply = std::move(waiting.reply);
    calls_.remove_if([&waiting](const Call& each) { return &each == &waiting; });
    reply(std::move(result));
  }

  void dial() {
    if (!sd().whole) return handlers_.closed({.cause = "libsystemd is not installed", .code = ENOENT});
    int status = sd().bus_new(&bus_);
    if (status >= 0) status = sd().bus_set_address(bus_, address_.c_str());
    if (status >= 0) status = sd().bus_set_bus_client(bus_, 1);
    if (status >= 0) status = sd().bus_start(bus_);
    for (Subscription& each : subscriptions) {
      if (status < 0) break;
      status = sd().bus_add_match_async(bus_, nullptr, each.rule.c_str(), &State::signalled, nullptr, &each);
    }
    if (status < 0) return fail(system_error("reach " + address_, -status));
    socket_ = Fd(::fcntl(sd().bus_get_fd(bus_), F_DUPFD_CLOEXEC, 0));  // sd-bus closes its own without warning.
    if (!socket_) return fail(system_error("reach " + address_));
    watch_.emplace(loop_, socket_.get());
    timer_.after(kBusPatience, [this] { fail(bus_silence()); });
    pump();
  }

  void pump() {
    if (bus_ == nullptr) return;
    for (int turn = 0; turn < kMessagesPerTurn; ++turn) {
      const int status = sd().bus_process(bus_, nullptr);
      if (status < 0) return fail(system_error("stay on " + address_, -status));
      if (!open_ && sd().bus_is_ready(bus_) > 0) {
        open_ = true;
        timer_.cancel();
        backoff_.reset();
        handlers_.opened();
      }
      if (status > 0) continue;
      watch_->when_readable([this] { pump(); });
      if ((sd().bus_get_events(bus_) & POLLOUT) != 0) watch_->when_writable([this] { pump(); });
      return;
    }
    pump_.request();
  }

  void fail(const Diagnostic& problem) {
    hang_up();
    timer_.after(kPauseFactor * backoff_.next(), [this] { dial(); });
    handlers_.closed(problem);
  }

  void hang_up() {
    open_ = false;
    calls_.clear();
    watch_.reset();
    socket_.reset();
    if (bus_ != nullptr) bus_ = sd().bus_close_unref(bus_);
  }

  // Many machines have no bus at all, and are asked about once a minute.
  static constexpr int kPauseFactor = 8;

  Loop& loop_;
  std::string address_;
  Handlers handlers_;
  sd_bus* bus_ = nullptr;
  bool open_ = false;
  Fd socket_;
  std::optional<Watch> watch_;
  std::list<Call> calls_;
  Backoff backoff_;
  Timer timer_;
  Soon pump_;
};

Bus::Bus(Loop& loop, std::string address, Handlers handlers)
    : state_(std::make_unique<State>(loop, std::move(address), std::move(handlers))) {}

Bus::~Bus() = default;

void Bus::on_signal(const Interface& from, const char* signal, std::function<void(Value)> callback, Signals believed) {
  state_->subscriptions.push_back({fmt::format("type='signal',sender='{}',path='{}',interface='{}',member='{}'",
                                               from.service, from.path, from.name, signal),
                                   believed, std::move(callback)});
}

void Bus::on_property_change(const Interface& of, Callback callback) {
  on_signal({of.service, of.path, kBusProperties}, "PropertiesChanged",
            [callback = std::move(callback)](const Value&) { callback(); });
}

void Bus::on_owner_change(const char* service, Callback callback) {
  on_signal({"org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus"}, "NameOwnerChanged",
            [callback = std::move(callback)](const Value&) { callback(); });
  state_->subscriptions.back().rule += fmt::format(",arg0='{}'", service);
}

bool Bus::call(const Interface& to, const char* method, const std::vector<Argument>& arguments, Reply reply) {
  return state_->call(to, method, arguments, std::move(reply));
}

void Bus::get(const Interface& of, const char* property, Reply reply) {
  call({of.service, of.path, kBusProperties}, "Get", {of.name, property}, std::move(reply));
}

bool Bus::is_absence(const Diagnostic& problem) {
  // The last three are sd-bus's for an unknown service, a name with no owner, and an unknown object or method.
  return std::ranges::count(std::initializer_list<int>{ENOENT, EHOSTUNREACH, ENXIO, EBADR}, problem.code) != 0;
}

}  // namespace gleaner::wire
