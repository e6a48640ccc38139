#include "startd/admin_service.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "classad/parse.h"
#include "job/attributes.h"
#include "startd/stored_text.h"

namespace gleaner::startd {
namespace {

using Request = pb::AdminRequest;

constexpr StoredText kOffFormat{"gleaner workstation turned off", 1};

Haste haste_of(const Request& request) {
  constexpr Haste kHastes[] = {Haste::graceful, Haste::peaceful, Haste::quick, Haste::fast};
  return kHastes[request.haste()];
}

Result<std::optional<classad::Expr>> expression_in(const std::string& text) {
  if (text.empty()) return std::optional<classad::Expr>();
  auto expr = classad::parse_expr(text);
  if (!expr) return Diagnostic{"an expression can't be read: " + to_string(expr.error())};
  return std::optional(std::move(*expr));
}

}  // namespace

AdminService::AdminService(wire::Daemon& daemon, const Slots& slots, Claims& claims, wire::Publisher& publisher)
    : daemon_(daemon),
      slots_(slots),
      claims_(claims),
      publisher_(publisher),
      off_file_(fmt::format("{}/turned-off-{}", daemon.config().text("SPOOL"), daemon.host())) {}

Status AdminService::start() {
  classad::ClassAd ad;
  ad.set(job::attr::kMachine, daemon_.host());
  ad.set(job::attr::kCondorVersion, condor_version_line());
  ad.set(job::attr::kCondorPlatform, condor_platform_line());
  ad.set("DaemonStartTime", Now::read().wall);
  publisher_.publish(pb::AD_TYPE_MASTER, daemon_.host(), std::move(ad));
  if (!path_exists(off_file_)) return {};
  TRY_ASSIGN(const std::string text, read_file(off_file_));
  const auto lines = kOffFormat.read(text);
  if (!lines) return config::Place{off_file_}.locate(lines.error());
  claims_.start_drain({.then = Drain::Then::turn_off, .reason = lines->empty() ? "" : lines->front().value},
                      Now::read());
  return {};
}

pb::Outcome AdminService::obey(const pb::Command& command) {
  Request request;
  const bool known = request.ParseFromString(command.request()) && request.body_case() != Request::BODY_NOT_SET &&
                     Request::Haste_IsValid(request.haste()) && Request::Drain::Then_IsValid(request.drain().then());
  const Status done = known ? carry_out(request, Now::read())
                            : Diagnostic{"this workstation does not know that command", "upgrade Gleaner on it"};
  pb::Outcome outcome;
  outcome.set_ticket(command.ticket());
  if (!done) {
    outcome.set_refusal(done.error().cause);
    outcome.set_remedy(done.error().remedy);
  }
  return outcome;
}

Status AdminService::carry_out(const Request& request, Now now) {
  if (request.reason().size() > kMaxReasonBytes) {
    return Diagnostic{fmt::format("a reason may have {} characters at most", kMaxReasonBytes)};
  }
  switch (request.body_case()) {
    case Request::kDrain:
      return drain(request, now);
    case Request::kCancelDrain:
      return cancel_drain(request.cancel_drain(), now);
    case Request::kVacate:
      if (!request.vacate().empty() && !slots_.all().contains(request.vacate())) {
        return Diagnostic{fmt::format("there is no slot {}", printable(request.vacate())),
                          "`condor_status` lists them"};
      }
      log::info("vacating {}", request.vacate().empty() ? "every slot" : request.vacate());
      claims_.vacate(request.vacate(), haste_of(request), "An administrator vacated the slot", now);
      return {};
    case Request::kTurnOff:
      return begin({haste_of(request), Drain::Then::turn_off, "", printable(request.reason())}, now);
    default:
      return is_off() ? end(now) : Status();
  }
}

Status AdminService::drain(const Request& request, Now now) {
  if (is_off()) return Diagnostic{"the workstation is turned off", "run condor_on first"};
  if (claims_.drain()) return Diagnostic{"Draining already in progress", "end it with condor_drain -cancel"};
  TRY_ASSIGN(const auto check, expression_in(request.drain().check()));
  TRY_ASSIGN(auto start, expression_in(request.drain().start()));
  for (const auto& [name, slot] : slots_.all()) {
    if (check && !classad::holds(*check, slot.ad)) return Diagnostic{"Draining check expression is false on " + name};
  }
  constexpr Drain::Then kThens[] = {Drain::Then::stay_drained, Drain::Then::resume, Drain::Then::reconfigure,
                                    Drain::Then::restart, Drain::Then::turn_off};
  return begin({haste_of(request), kThens[request.drain().then()], "", printable(request.reason()), std::move(start)},
               now);
}

Status AdminService::cancel_drain(const std::string& id, Now now) {
  const std::optional<Drain>& drain = claims_.drain();
  if (!id.empty() && (!drain || drain->id != id)) return Diagnostic{"No matching draining request id " + printable(id)};
  if (is_off() && drain->complete) return Diagnostic{"the workstation is turned off", "run condor_on"};
  return drain ? end(now) : Status();
}

Status AdminService::begin(Drain drain, Now now) {
  if (drain.then == Drain::Then::turn_off) {
    TRY(replace_file_durably(off_file_, fmt::format("{}reason {}\n", kOffFormat.heading(), drain.reason)));
  }
  drain.id = std::to_string(++last_drain_);
  log::info("draining: {}", drain.reason);
  claims_.start_drain(std::move(drain), now);
  return {};
}

Status AdminService::end(Now now) {
  if (is_off()) {
    if (::unlink(off_file_.c_str()) != 0 && errno != ENOENT) return system_error("remove " + off_file_);
    TRY(sync_dir(std::string(parent_of(off_file_))));
  }
  log::info("no longer draining");
  claims_.end_drain(now);
  return {};
}

void AdminService::follow_drain() {
  if (!claims_.drain() || !claims_.drain()->complete) return;
  const Drain::Then then = claims_.drain()->then;
  // The master starts again a daemon that has stopped by itself.
  if (then == Drain::Then::restart && !std::exchange(restarting_, true)) ::kill(::getpid(), SIGTERM);
  if (then == Drain::Then::reconfigure) ::kill(::getpid(), SIGHUP);
  if (then == Drain::Then::reconfigure || then == Drain::Then::resume) claims_.end_drain(Now::read());
}

}  // namespace gleaner::startd
