#include "tests/simulation/words.h"

#include <fmt/core.h>

#include "wire/convert.h"

namespace gleaner::simulation {
namespace {

std::string run_name(const pb::RunId& run) { return wire::from_wire(run).text(); }

std::string event_name(const pb::Report& report) {
  if (report.has_end()) return fmt::format("{} {}", pb::RunEnd::Kind_Name(report.end().kind()), report.end().reason());
  if (report.has_ready_at()) return "ready";
  if (report.has_executing()) return "executing";
  if (report.has_transfer()) return "sending output";
  return report.has_resumed() ? "resumed" : "suspended";
}

}  // namespace

std::string words_for(const pb::FromWorkstation& message) {
  if (message.has_offer())
    return fmt::format("offer claim {} to {}", message.offer().claim(), message.offer().demand());
  if (message.has_renew()) return fmt::format("renew, and confirm {}", message.renew().last_report());
  if (message.has_report()) {
    const pb::RunReport& report = message.report();
    return fmt::format("report {} of run {}: {}", report.sequence(), run_name(report.run()),
                       event_name(report.report()));
  }
  std::string text = "resume";
  for (const auto& held : message.resume().claims())
    text += fmt::format(" claim {} with run {};", held.claim(), run_name(held.run()));
  return text;
}

std::string words_for(const pb::ToWorkstation& message) {
  if (message.has_start()) {
    const pb::Start& start = message.start();
    return fmt::format("start run {} on claim {}, lease {} s", run_name(start.run()), start.claim(),
                       start.lease_seconds());
  }
  if (const pb::RunOrder& order = message.order(); order.has_cue())
    return fmt::format("{} run {} on claim {}", order.cue().finish() ? "finish" : "begin", run_name(order.run()),
                       order.claim());
  if (message.has_order())
    return fmt::format("{} run {}", pb::Order_Name(message.order().order()), run_name(message.order().run()));
  if (message.has_release()) return fmt::format("release claim {}", message.release());
  return message.has_renewed() ? "renewed" : fmt::format("confirmed {}", message.confirmed());
}

std::string words_for(const pb::ToCollector& message) {
  if (message.has_match()) return words_for(message.match());
  if (message.has_answer())
    return fmt::format("answer match {}: {} claims", message.answer().match(), message.answer().claims());
  if (message.has_subscribe()) return "subscribe";
  std::string text = "publish";
  for (const pb::AdChange& change : message.publish().changes())
    text += fmt::format(" {} {};", pb::AdChange::Kind_Name(change.kind()), change.name());
  return text;
}

std::string words_for(const pb::ToShadow& message) {
  if (message.has_claim_key())
    return fmt::format("{} claim {}", message.claim_key().key().empty() ? "end" : "key", message.claim_key().claim());
  if (message.has_grant())
    return fmt::format("grant run {} to claim {}", run_name(message.grant().run()), message.grant().claim());
  if (message.has_settle())
    return fmt::format("settle run {} {}", run_name(message.settle().run()), message.settle().staged_outputs());
  return message.has_discard() ? "discard " + wire::from_wire(message.discard()).text() : "mail";
}

std::string words_for(const pb::Match& match) {
  std::string text = fmt::format("match {}: {} of {} to {}", match.id(), match.count(), match.demand(), match.slot());
  for (const std::string& slot : match.displaced()) text += ", displacing " + slot;
  return text;
}

}  // namespace gleaner::simulation
