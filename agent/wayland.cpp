#include "agent/wayland.h"

#include <wayland-client.h>

#include <algorithm>

#include "agent/ext-idle-notify-client-header.h"
// After the header, whose declarations make these visible outside this file.
#include "agent/ext-idle-notify-private-code.h"
#include "base/files.h"
#include "base/text.h"
#include "wire/sockets.h"

namespace gleaner::agent {
namespace {

class WaylandDisplay final : public Display {
 public:
  WaylandDisplay(wire::Loop& loop, Desktop& desktop, const std::string& socket, wire::Callback gone)
      : Display(loop, desktop, "Wayland display " + printable(name_of(socket)), std::move(gone)), socket_(socket) {}
  ~WaylandDisplay() override { hang_up(); }

 private:
  struct Seat {
    WaylandDisplay& display;
    wl_seat* seat;
    ext_idle_notification_v1* notification = nullptr;
    bool idle = false;
  };

  // Frees our side of it alone.
  template <class T>
  static void drop(T*& object) {
    if (object != nullptr) wl_proxy_destroy(reinterpret_cast<wl_proxy*>(std::exchange(object, nullptr)));
  }

  void dial() override {
    dialling_.run([path = socket_] { return wire::connect_local(path); },
                  [this](Result<Fd> socket) { socket ? greet(std::move(*socket)) : lost(socket.error().cause); });
  }

  void greet(Fd socket) {
    display_ = wl_display_connect_to_fd(socket.release());
    if (display_ == nullptr) return lost(system_error("speak to it").cause);
    static constexpr wl_registry_listener kListener{
        [](void* self, wl_registry*, std::uint32_t name, const char* interface, std::uint32_t) {
          static_cast<WaylandDisplay*>(self)->offered(name, interface);
        },
        [](void* self, wl_registry*, std::uint32_t name) { static_cast<WaylandDisplay*>(self)->withdrawn(name); }};
    registry_ = wl_display_get_registry(display_);
    wl_registry_add_listener(registry_, &kListener, this);
    watch_.emplace(loop_, wl_display_get_fd(display_)).whenever_readable([this] { read(); });
    probe();
  }

  void hang_up() override {
    watch_.reset();
    for (auto& [name, seat] : seats_) {
      drop(seat.notification);
      drop(seat.seat);
    }
    seats_.clear();
    drop(question_);
    drop(notifier_);
    drop(registry_);
    if (display_ != nullptr) wl_display_disconnect(std::exchange(display_, nullptr));
  }

  void probe() override {
    static constexpr wl_callback_listener kListener{[](void* data, wl_callback*, std::uint32_t) {
      auto& self = *static_cast<WaylandDisplay*>(data);
      drop(self.question_);
      self.answered(self.source());
    }};
    question_ = wl_display_sync(display_);
    wl_callback_add_listener(question_, &kListener, this);
    wl_display_flush(display_);
  }

  void read() {
    const bool taken = wl_display_prepare_read(display_) != 0 || wl_display_read_events(display_) == 0;
    if (!taken || wl_display_dispatch_pending(display_) < 0) return lost("it has closed");
    wl_display_flush(display_);
    if (question_ == nullptr) show(source());
  }

  void offered(std::uint32_t name, std::string_view interface) {
    if (interface == wl_seat_interface.name && !seats_.contains(name)) {
      seats_.emplace(name,
                     Seat{*this, static_cast<wl_seat*>(wl_registry_bind(registry_, name, &wl_seat_interface, 1))});
    } else if (interface == ext_idle_notifier_v1_interface.name && notifier_ == nullptr) {
      notifier_ =
          static_cast<ext_idle_notifier_v1*>(wl_registry_bind(registry_, name, &ext_idle_notifier_v1_interface, 1));
    }
    static constexpr ext_idle_notification_v1_listener kListener{
        [](void* seat, ext_idle_notification_v1*) { static_cast<Seat*>(seat)->idle = true; },
        [](void* seat, ext_idle_notification_v1*) {
          static_cast<Seat*>(seat)->idle = false;
          static_cast<Seat*>(seat)->display.desktop_.touch(0ms);
        }};
    for (auto& [number, seat] : seats_) {
      if (notifier_ == nullptr || seat.notification != nullptr) continue;
      seat.notification = ext_idle_notifier_v1_get_idle_notification(notifier_, kRest.count(), seat.seat);
      ext_idle_notification_v1_add_listener(seat.notification, &kListener, &seat);
    }
  }

  void withdrawn(std::uint32_t name) {
    const auto gone = seats_.extract(name);
    if (!gone) return;
    if (gone.mapped().notification != nullptr) ext_idle_notification_v1_destroy(gone.mapped().notification);
    drop(gone.mapped().seat);
  }

  Desktop::Source source() const {
    if (notifier_ == nullptr || seats_.empty()) return {Desktop::Source::State::absent};
    return {.state = Desktop::Source::State::watching,
            .sees_input = true,
            .in_use = std::ranges::any_of(seats_, [](const auto& entry) { return !entry.second.idle; }),
            .in_use_hides_input = true};
  }

  std::string socket_;
  wl_display* display_ = nullptr;
  wl_registry* registry_ = nullptr;
  wl_callback* question_ = nullptr;
  ext_idle_notifier_v1* notifier_ = nullptr;
  std::map<std::uint32_t, Seat> seats_;
  std::optional<wire::Watch> watch_;
};

}  // namespace

std::unique_ptr<Display> watch_wayland(wire::Loop& loop, Desktop& desktop, const std::string& socket,
                                       wire::Callback gone) {
  return std::make_unique<WaylandDisplay>(loop, desktop, socket, std::move(gone));
}

}  // namespace gleaner::agent
