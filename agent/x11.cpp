#include "agent/x11.h"

#include <xcb/sync.h>
#include <xcb/xcbext.h>

#include <cstdlib>
#include <cstring>

#include "base/text.h"

namespace gleaner::agent {
namespace {

struct XcbRelease {
  void operator()(void* memory) const { std::free(memory); }
  void operator()(xcb_connection_t* connection) const { xcb_disconnect(connection); }
};
template <class T>
using XcbOwned = std::unique_ptr<T, XcbRelease>;

struct X11Session {
  XcbOwned<xcb_connection_t> connection;
  std::uint8_t alarm_event = 0;
  xcb_sync_counter_t counter = 0;
  xcb_sync_alarm_t alarm = 0;
};

// XCB's own iterator misplaces the names, which follow a 14-byte head and are padded to a multiple of four.
xcb_sync_counter_t find_idle_counter(const xcb_sync_list_system_counters_reply_t& reply) {
  constexpr std::size_t kHead = 14, kNameLengthAt = 12;
  std::string_view rest(reinterpret_cast<const char*>(&reply + 1), std::size_t{4} * reply.length);
  while (rest.size() >= kHead) {
    xcb_sync_counter_t counter = 0;
    std::uint16_t length = 0;
    std::memcpy(&counter, rest.data(), sizeof counter);
    std::memcpy(&length, rest.data() + kNameLengthAt, sizeof length);
    if (rest.substr(kHead, length) == "IDLETIME") return counter;
    rest.remove_prefix(std::min(rest.size(), (kHead + length + 3) / 4 * 4));
  }
  return XCB_NONE;
}

// XCB waits for the server all through this. Nothing after it does.
Result<X11Session> open_x11_session(const std::string& display) {
  X11Session session;
  xcb_connection_t* connection = xcb_connect(display.c_str(), nullptr);
  session.connection.reset(connection);
  if (xcb_connection_has_error(connection) != 0) return Diagnostic{"it is not there, or does not let us in"};
  const xcb_query_extension_reply_t* extension = xcb_get_extension_data(connection, &xcb_sync_id);
  if (extension == nullptr || extension->present == 0) return Diagnostic{"it lacks the SYNC extension"};
  session.alarm_event = extension->first_event + XCB_SYNC_ALARM_NOTIFY;
  xcb_discard_reply(connection, xcb_sync_initialize(connection, 3, 1).sequence);
  const XcbOwned<xcb_sync_list_system_counters_reply_t> counters(
      xcb_sync_list_system_counters_reply(connection, xcb_sync_list_system_counters(connection), nullptr));
  if (counters) session.counter = find_idle_counter(*counters);
  if (session.counter == XCB_NONE) return Diagnostic{"it keeps no idle time"};
  session.alarm = xcb_generate_id(connection);
  xcb_sync_create_alarm(connection, session.alarm, 0, nullptr);
  return session;
}

std::chrono::milliseconds idle_time_of(const xcb_sync_int64_t& counter) {
  return std::chrono::milliseconds(counter.hi == 0 ? counter.lo : UINT32_MAX);
}

class X11Display final : public Display {
 public:
  X11Display(wire::Loop& loop, Desktop& desktop, const std::string& display, wire::Callback gone)
      : Display(loop, desktop, "X11 display " + printable(display), std::move(gone)), display_(display), rest_(loop) {}

 private:
  xcb_connection_t* connection() const { return session_.connection.get(); }

  void dial() override {
    dialling_.run([display = display_] { return open_x11_session(display); },
                  [this](Result<X11Session> session) {
                    if (!session) return lost(session.error().cause);
                    session_ = std::move(*session);
                    watch_.emplace(loop_, xcb_get_file_descriptor(connection())).whenever_readable([this] { read(); });
                    arm();
                  });
  }

  void hang_up() override {
    rest_.cancel();
    watch_.reset();
    question_.reset();
    session_ = {};
  }

  void probe() override {
    if (!question_) question_ = xcb_sync_query_counter(connection(), session_.counter).sequence;
    xcb_flush(connection());
    read();  // Flushing may have taken something in.
  }

  // The alarm goes off once, as soon as the idle time is under kRest. The probe finds a touch that came just before.
  void arm() {
    const xcb_sync_change_alarm_value_list_t alarm{.counter = session_.counter,
                                                   .valueType = XCB_SYNC_VALUETYPE_ABSOLUTE,
                                                   .value = {0, kRest.count() - 1},
                                                   .testType = XCB_SYNC_TESTTYPE_NEGATIVE_COMPARISON,
                                                   .delta = {0, 0},
                                                   .events = 1};
    xcb_sync_change_alarm_aux(connection(), session_.alarm,
                              XCB_SYNC_CA_COUNTER | XCB_SYNC_CA_VALUE_TYPE | XCB_SYNC_CA_VALUE | XCB_SYNC_CA_TEST_TYPE |
                                  XCB_SYNC_CA_DELTA | XCB_SYNC_CA_EVENTS,
                              &alarm);
    probe();
  }

  void read() {
    while (const XcbOwned<xcb_generic_event_t> event{xcb_poll_for_event(connection())}) {
      if (event->response_type != session_.alarm_event) continue;
      const auto& alarm = *reinterpret_cast<const xcb_sync_alarm_notify_event_t*>(event.get());
      if (alarm.alarm_value.lo == 0) continue;  // From before it was first armed.
      desktop_.touch(idle_time_of(alarm.counter_value));
      rest_.after(kRest, [this] { arm(); });
    }
    if (xcb_connection_has_error(connection()) != 0) return lost("it has closed");
    void* reply = nullptr;
    if (!question_ || xcb_poll_for_reply(connection(), *question_, &reply, nullptr) == 0) return;
    question_.reset();
    const XcbOwned<xcb_sync_query_counter_reply_t> answer(static_cast<xcb_sync_query_counter_reply_t*>(reply));
    if (!answer) return lost("it no longer gives the idle time");
    if (!rest_.pending()) desktop_.touch(idle_time_of(answer->counter_value));
    answered({.state = Desktop::Source::State::watching, .sees_input = true});
    read();  // An event may have come in with the reply.
  }

  std::string display_;
  X11Session session_;
  std::optional<wire::Watch> watch_;
  std::optional<unsigned> question_;
  wire::Timer rest_;
};

}  // namespace

std::unique_ptr<Display> watch_x11(wire::Loop& loop, Desktop& desktop, const std::string& display,
                                   wire::Callback gone) {
  return std::make_unique<X11Display>(loop, desktop, display, std::move(gone));
}

}  // namespace gleaner::agent
