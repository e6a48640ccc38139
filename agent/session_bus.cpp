#include "agent/session_bus.h"

#include <algorithm>

namespace gleaner::agent {
namespace {

using wire::Bus;
using SourceState = Desktop::Source::State;

constexpr Bus::Interface kIdleMonitor{"org.gnome.Mutter.IdleMonitor", "/org/gnome/Mutter/IdleMonitor/Core",
                                      "org.gnome.Mutter.IdleMonitor"};
// Cinnamon and MATE have it too.
constexpr Bus::Interface kSessionManager{"org.gnome.SessionManager", "/org/gnome/SessionManager",
                                         "org.gnome.SessionManager"};
constexpr std::uint32_t kInhibitsIdling = 8;
// KDE's and Xfce's.
constexpr Bus::Interface kPowerManager{"org.freedesktop.PowerManagement", "/org/freedesktop/PowerManagement/Inhibit",
                                       "org.freedesktop.PowerManagement.Inhibit"};

constexpr const char* kBusName = "the session bus";
constexpr const char* kIdleMonitorName = "GNOME's idle monitor";
constexpr const char* kSessionManagerName = "the session's inhibitors";
constexpr const char* kPowerManagerName = "the power manager's inhibitors";

}  // namespace

SessionBus::SessionBus(wire::Loop& loop, Desktop& desktop, std::string address)
    : desktop_(desktop),
      rest_(loop),
      next_probe_(loop),
      bus_(loop, std::move(address),
           {.opened =
                [this] {
                  desktop_.set(kBusName, {SourceState::absent});
                  ask_everyone();
                },
            .closed = [this](const Diagnostic& problem) { closed(problem); }}) {
  desktop_.set(kIdleMonitorName, {SourceState::starting});
  bus_.on_signal(
      kIdleMonitor, "WatchFired",
      [this](const Bus::Value&) {
        awaiting_touch_ = false;
        desktop_.touch(0ms);
        rest_.after(kRest, [this] { watch_for_touch(); });
      },
      Bus::Signals::any);
  bus_.on_owner_change(kIdleMonitor.service, [this] {
    awaiting_touch_ = false;
    watch_for_touch();
  });
  for (const auto& [service, signal] : {std::pair{kSessionManager, "InhibitorAdded"},
                                        {kSessionManager, "InhibitorRemoved"},
                                        {kPowerManager, "HasInhibitChanged"}}) {
    bus_.on_signal(service, signal, [this](const Bus::Value&) { ask_about_inhibitors(); });
  }
  for (const char* service : {kSessionManager.service, kPowerManager.service}) {
    bus_.on_owner_change(service, [this] { ask_about_inhibitors(); });
  }
}

void SessionBus::ask_everyone() {
  next_probe_.after(kProbeGap, [this] { ask_everyone(); });
  watch_for_touch();
  ask_about_inhibitors();
}

void SessionBus::closed(const Diagnostic& problem) {
  awaiting_touch_ = false;
  next_probe_.cancel();
  failed(kBusName, problem);
  for (const char* name : {kIdleMonitorName, kSessionManagerName, kPowerManagerName}) {
    desktop_.set(name, {SourceState::absent});
  }
}

void SessionBus::failed(const char* name, const Diagnostic& problem) {
  desktop_.set(name, Bus::is_absence(problem) ? Desktop::Source{SourceState::absent}
                                              : Desktop::Source{SourceState::broken, problem.cause});
}

// Such a watch fires once. The idle time, asked for after it, shows any touch that came before.
void SessionBus::watch_for_touch() {
  if (!awaiting_touch_) {
    awaiting_touch_ = bus_.call(kIdleMonitor, "AddUserActiveWatch", {}, [this](const Result<Bus::Value>& reply) {
      if (!reply) awaiting_touch_ = false;
    });
  }
  ask_idle_time();
}

void SessionBus::ask_idle_time() {
  bus_.call(kIdleMonitor, "GetIdletime", {}, [this](const Result<Bus::Value>& reply) {
    const auto* idle = Bus::value_in<std::uint64_t>(reply);
    if (idle == nullptr) return failed(kIdleMonitorName, reply ? Diagnostic{"it gave no time"} : reply.error());
    desktop_.touch(std::chrono::milliseconds(std::min<std::uint64_t>(*idle, UINT32_MAX)));
    desktop_.set(kIdleMonitorName, {.state = SourceState::watching, .sees_input = true});
  });
}

void SessionBus::ask_about_inhibitors() {
  bus_.call(kSessionManager, "IsInhibited", {kInhibitsIdling}, note_inhibitors(kSessionManagerName));
  bus_.call(kPowerManager, "HasInhibit", {}, note_inhibitors(kPowerManagerName));
}

Bus::Reply SessionBus::note_inhibitors(const char* name) {
  return [this, name](const Result<Bus::Value>& reply) {
    if (!reply) return failed(name, reply.error());
    const auto* inhibited = Bus::value_in<bool>(reply);
    desktop_.set(name, {.state = SourceState::watching, .in_use = inhibited != nullptr && *inhibited});
  };
}

}  // namespace gleaner::agent
