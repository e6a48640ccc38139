#include "tests/presence/watcher.h"

#include "wire/sockets.h"

namespace gleaner::test {

using startd::Conditions;
using ::testing::AssertionResult;

void run_for(wire::Loop& loop, Duration time) {
  wire::Timer end(loop);
  end.after(time, [&loop] { loop.stop(); });
  loop.run();
}

bool run_until(wire::Loop& loop, const std::function<bool()>& condition) {
  return eventually([&] {
    run_for(loop, 10ms);
    return condition();
  });
}

Watcher::Watcher(const Hardware& hardware, const std::string& more_config)
    : presence(loop,
               must(startd::PresenceSettings::from(must(config::Config::from_text(hardware.config() + more_config)))),
               {.changed = [this] { ++changes; },
                .sleep = {.leaving = [this](const std::string& reason) { sleep_events.push_back(reason); },
                          .out_of_time = [this](const std::string&) { sleep_events.emplace_back("out of time"); },
                          .returned = [this] { sleep_events.emplace_back("returned"); }}}),
      listener_(must(wire::listen_local(hardware / "startd.sock"))),
      accepting_(loop, listener_.get()) {
  accepting_.whenever_readable([this] { accept(); });
}

void Watcher::accept() {
  auto socket = wire::accept_connection(listener_.get());
  if (!socket) return;
  const auto at = links_.emplace(links_.end());
  at->emplace(loop, wire::local_stream(std::move(*socket)),
              wire::Link::Handlers{.frame =
                                       [this, at](const wire::Frame& frame) {
                                         pb::ToStartd request;
                                         EXPECT_TRUE(frame.parse(request) && presence.hear(**at, request, frame.id));
                                       },
                                   .closed =
                                       [this, at](const Diagnostic&) {
                                         presence.forget(**at);
                                         links_.erase(at);
                                       }});
}

AssertionResult Watcher::sees(const std::function<bool(const Conditions&)>& wanted) {
  if (until([&] { return wanted(conditions()); })) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << to_string(conditions().to_ad(0));
}

AssertionResult Watcher::watches(std::string_view part) {
  return sees([part](const Conditions& now) { return now.sources.find(part) != std::string::npos; });
}

AssertionResult Watcher::complains(std::string_view part) {
  return sees([part](const Conditions& now) { return now.problem.find(part) != std::string::npos; });
}

AssertionResult Watcher::is_content() {
  return sees([](const Conditions& now) { return now.problem.empty(); });
}

AssertionResult Watcher::becomes_idle() {
  return sees([](const Conditions& now) { return now.keyboard_idle > 0; });
}

AssertionResult Watcher::notices(const std::function<void()>& action) {
  if (AssertionResult idle = becomes_idle(); !idle) return idle;
  const Time before = BootClock::now();
  action();
  return sees(
      [before](const Conditions& now) { return now.keyboard_idle <= whole_seconds(BootClock::now() - before); });
}

bool Watcher::stays_busy() {
  run_for(loop, 1200ms);
  return conditions().console_idle == 0;
}

}  // namespace gleaner::test
