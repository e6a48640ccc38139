#include "simulator/workstation.h"

#include <fmt/core.h>

#include "job/attributes.h"
#include "job/resumption.h"
#include "wire/stream.h"

namespace gleaner::simulator {
namespace {

startd::Settings settings_of(const Fleet& fleet, std::int64_t number) {
  startd::Settings settings = fleet.settings;
  settings.host = fmt::format("{}{}", fleet.name, number);
  settings.attributes.set(job::attr::kMachine, settings.host);
  return settings;
}

classad::ClassAd every_ability() {
  classad::ClassAd abilities;
  for (const classad::Name& name : {job::attr::kHasFileTransfer, job::attr::kHasJava, job::attr::kHasCheckpointing})
    abilities.set(name, true);
  abilities.set(job::attr::kCheckpointPlatform, kPlatform);
  return abilities;
}

}  // namespace

Workstation::Workstation(Site& site, Manager& manager, SubmitHost& home, const Fleet& fleet, std::int64_t number,
                         std::uint64_t& last_claim)
    : site_(site),
      manager_(manager),
      home_(home),
      settings_(settings_of(fleet, number)),
      slots_(settings_, fleet.layout, every_ability(), site.now().wall),
      claims_(settings_, slots_,
              [&last_claim] {
                return startd::Claims::Secret{job::ClaimId{++last_claim}, std::string(wire::kClaimKeyBytes, 'k')};
              }),
      collector_(manager.connect(settings_.host, wire::Role::workstation,
                                 [this](const pb::FromCollector& message) {
                                   site_.agenda.after(kLatency, [this, match = message.match()] {
                                     catch_up();
                                     claims_.match(match, site_.now());
                                     flush();
                                   });
                                 })),
      offered_(site.books.offered),
      owner_moves_(site.agenda, [this] { owner_moves(); }),
      tick_(site.agenda, [this] {
        tick();
        flush();
      }) {
  home.connect(settings_.host, [this](const pb::ToWorkstation& message) { hear(message); });
  if (fleet.owners) sitting_ = owner_.emplace(*fleet.owners, site.chance(settings_.host)).next_sitting();
  if (sitting_) owner_moves_.at(sitting_->from);
  tick_.after(0s);
}

void Workstation::owner_moves() {
  owner_is_here_ = !owner_is_here_;
  if (!owner_is_here_) {
    owner_left_ = site_.agenda.now();
    sitting_ = owner_->next_sitting();
  }
  if (sitting_) owner_moves_.at(owner_is_here_ ? sitting_->until : sitting_->from);
  stir();
  tick();
  flush();
}

std::optional<std::int64_t> Workstation::idle_seconds() const {
  return owner_is_here_ ? std::nullopt : std::optional(whole_seconds(site_.agenda.now() - owner_left_));
}

void Workstation::tick() {
  last_tick_ = site_.agenda.now();
  const std::int64_t idle = idle_seconds().value_or(0);
  slots_.set_conditions({.keyboard_idle = idle, .console_idle = idle}, site_.now().wall);
  claims_.advance(site_.now());
  for (const auto& [name, slot] : slots_.all()) {
    if (slot.parent != nullptr) continue;
    Terms terms = terms_of(slot.ad, settings_.policy);
    if (std::exchange(terms_[name], terms) != terms) has_news_ = true;
  }
}

// Call before anything that may change a slot. A real startd's last tick is never more than a second ago.
void Workstation::catch_up() {
  if (site_.agenda.now() - last_tick_ >= 1s) tick();
  stir();
}

// Something has happened that no forecast allowed for.
void Workstation::stir() {
  has_news_ = true;
  for (auto* forecasts : {&offers_, &orders_}) {
    for (auto& [slot, forecast] : *forecasts) forecast.doubted = true;
  }
}

void Workstation::hear(const pb::ToWorkstation& message) {
  if (message.has_renewed() || message.has_confirmed()) return claims_.handle(kSubmitHostName, message, site_.now());
  site_.agenda.after(kLatency, [this, message] {
    catch_up();
    claims_.handle(kSubmitHostName, message, site_.now());
    flush();
  });
}

void Workstation::take_report(job::ClaimId claim, const job::RunId& run, pb::Report report) {
  if (!report.has_checkpointed()) {
    catch_up();
  } else if (const auto found = runs_.find(claim); found != runs_.end()) {
    orders_[found->second.slot_name()].due = 0s;
  }
  claims_.report(claim, run, std::move(report), site_.now());
  flush();
}

void Workstation::flush() {
  for (auto actions = claims_.take_actions(); !actions.empty(); actions = claims_.take_actions()) {
    for (startd::Action& action : actions) std::visit([this](auto& each) { perform(each); }, action);
  }
  plan_tick();
  if (std::exchange(has_news_, false) || slots_.has_changes() || site_.agenda.now() - published_ >= kStalestAd)
    publish();
}

void Workstation::publish() {
  published_ = site_.agenda.now();
  for (const startd::Slots::Change& change : slots_.take_changes(site_.now().wall)) {
    if (change.slot != nullptr) {
      ads_.publish(pb::AD_TYPE_MACHINE, change.name, change.slot->ad);
    } else {
      ads_.withdraw(pb::AD_TYPE_MACHINE, change.name);
    }
  }
  manager_.publish(collector_, ads_);
  for (pb::Answer& answer : std::exchange(answers_, {})) manager_.answer(collector_, std::move(answer));
  offered_.set(offered_cores(), site_.agenda.now());
}

// A policy may let a job go on where it would not start one, and that time is offered too.
double Workstation::offered_cores() const {
  double cores = 0;
  std::set<const startd::Slot*> on_offer;
  for (const auto& [name, slot] : slots_.all()) {
    if (slot.parent != nullptr || !terms_of(slot.ad, settings_.policy).are_open()) continue;
    on_offer.insert(&slot);
    cores += slot.ad.get_real(job::attr::kTotalSlotCpus).value_or(0);
    if (slot.kept) cores -= static_cast<double>(slot.kept->kinds().front().amount);
  }
  for (const auto& [claim, run] : runs_) {
    const startd::Slot& slot = slots_.all().at(run.slot_name());
    if (!on_offer.contains(slot.parent != nullptr ? slot.parent : &slot)) cores += run.busy_cores();
  }
  return cores;
}

// Most often the time stands, or else is as far ahead as it last was.
template <class Search>
void Workstation::Forecast::renew(Duration now, const Search& search) {
  if (due > now) {
    if (std::exchange(doubted, false)) due = now + search(std::chrono::ceil<std::chrono::seconds>(due - now));
    return;
  }
  doubted = false;
  wait = search(wait);
  due = now + wait;
}

void Workstation::plan_tick() {
  const Duration now = site_.agenda.now();
  const Present present{settings_.policy, site_.now(), idle_seconds()};
  Duration next = last_tick_ + std::min(kHorizon, claims_.shortest_lease(kSubmitHostName).value_or(kLongestTime) / 2);
  for (const auto& entry : slots_.all()) {
    const startd::Slot& slot = entry.second;
    if (slot.parent != nullptr) continue;
    Forecast& forecast = offers_[slot.name];
    if (last_tick_ > now - 1s)
      forecast.renew(now, [&](Duration guess) { return until_offer_changes(slot, present, guess); });
    next = std::min(next, forecast.due);
  }
  for (const startd::Claims::Running& running : claims_.running()) {
    Forecast& forecast = orders_[running.slot.name];
    forecast.renew(now, [&](Duration guess) { return until_next_order(running, present, guess); });
    next = std::min(next, forecast.due);
  }
  tick_.at(next);
}

void Workstation::perform(const startd::Dial& dial) { claims_.link_opened(dial.schedd, site_.now()); }

void Workstation::perform(startd::StartRun& start) {
  const job::ClaimId claim = start.claim;
  auto report = [this, claim, run = start.run](pb::Report said) {
    site_.agenda.after(
        0s, [this, claim, run, said = std::move(said)]() mutable { take_report(claim, run, std::move(said)); });
  };
  runs_.erase(claim);
  runs_.try_emplace(claim, site_, home_, std::move(start), std::move(report));
}

void Workstation::perform(const startd::OrderRun& order) {
  Run& run = runs_.at(order.claim);
  order.cue ? run.cue(*order.cue) : run.order(order.order);
}

void Workstation::close_books() {
  offered_.set(0, site_.agenda.now());
  for (auto& [claim, run] : runs_) run.close_books();
}

}  // namespace gleaner::simulator
