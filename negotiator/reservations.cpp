#include "negotiator/reservations.h"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/text.h"
#include "classad/match.h"
#include "job/attributes.h"

namespace gleaner::negotiator {
namespace {

// The wall clock may be set meanwhile.
constexpr std::int64_t kLongestNap = 3600;

bool is_for(const pb::Reservation& reservation, const std::string& user, const std::string& submitter) {
  const std::string_view login = std::string_view(user).substr(0, user.rfind('@'));
  const auto is_user = [&](const std::string& each) { return each == login || each == user; };
  const auto is_group = [&](const std::string& each) { return istarts_with(submitter, each + "."); };
  return std::ranges::any_of(reservation.users(), is_user) ||
         (submitter != user && std::ranges::any_of(reservation.groups(), is_group));
}

// Not while no submit host says whose it is.
bool is_for(const pb::Reservation& reservation, const Slot& piece, const View& view) {
  const Claim* claim = view.holdings.on(piece.name());
  return claim != nullptr && is_for(reservation, claim->charge.user, claim->charge.submitter);
}

std::vector<const Demand*> waiting_for(const pb::Reservation& reservation, const View& view) {
  std::vector<const Demand*> demands;
  for (const Demand* each : view.waiting) {
    if (is_for(reservation, each->user(), each->submitter())) demands.push_back(each);
  }
  return demands;
}

bool could_run_any(const Machine& machine, const std::vector<const Demand*>& demands) {
  return std::ranges::any_of(demands, [&machine](const Demand* each) { return machine.could_run(*each); });
}

bool covers_slot(const pb::Reservation& reservation, const std::string& whole) {
  return reservation.machines().empty() || std::ranges::any_of(reservation.machines(), [&](const std::string& each) {
           return iequals(each, host_of(whole));
         });
}

// None while it would take nobody's job.
double cores_on_loan(const Machine& machine) {
  const classad::ClassAd& ad = machine.whole->ad();
  const bool refuses_all = ad.get_bool(job::attr::kRequirements) == false &&
                           classad::flatten(*ad.find(job::attr::kRequirements), ad).literal().has_value();
  return refuses_all || machine.whole->resources().empty() ? 0 : machine.capacity().cores();
}

bool is_gone_by(UnixTime start, const classad::ClassAd& ad, Time ends_by, Now now) {
  return is_standard(ad) || (ends_by != Time::max() && now.wall + whole_seconds(ends_by - now.boot) <= start);
}

std::string minute_on_the_wall(UnixTime when) { return fmt::format("{:%Y-%m-%d %H:%M}", fmt::localtime(when)); }

}  // namespace

void Reservations::set_calendar(Calendar calendar) {
  calendar_ = std::move(calendar);
  valid_ = {};
}

void Reservations::start_over(Time now) {
  for (const auto& [name, reservation] : calendar_.all()) {
    if (reservation.cores() != 0) unsettled_.insert(name);
  }
  settled_at_ = now + kTimeToReturn;
}

void Reservations::open_bookings(UnixTime now) {
  bookings_.clear();
  valid_ = {now, kNoEnd};
  for (const auto& [name, reservation] : calendar_.all()) {
    const std::optional<Period> period = period_of(reservation, now);
    if (!period) continue;
    const UnixTime notice = period->start - reservation.notice();
    if (now >= notice) bookings_.push_back({reservation, *period, now >= period->start});
    for (const UnixTime change : {notice, period->start, period->end}) {
      if (change > now) valid_.end = std::min(valid_.end, change);
    }
  }
  // Those that name their machines have the first choice, and then the earliest.
  std::ranges::stable_sort(bookings_, {}, [](const Booking& each) {
    return std::tuple(each.reservation.cores() != 0, each.reservation.machines().empty(), each.period.start);
  });
}

bool Reservations::note_offers(const View& view, const std::vector<std::string>& wholes) {
  bool differs = false;
  for (const std::string& whole : wholes) {
    const Machine* machine = view.layout.find(whole);
    if (machine == nullptr) {
      differs |= offers_.erase(whole) != 0;
      continue;
    }
    const double cores = cores_on_loan(*machine);
    const auto [offer, is_new] = offers_.try_emplace(whole, cores);
    differs |= std::exchange(offer->second, cores) != cores || is_new;
  }
  return differs;
}

bool Reservations::note_holders_jobs(const View& view) {
  const std::set<std::string> before = std::exchange(holders_demands_, {});
  for (const Booking& booking : bookings_) {
    if (booking.reservation.cores() == 0) continue;
    for (const Demand* demand : waiting_for(booking.reservation, view)) holders_demands_.insert(demand->name());
  }
  return !std::ranges::includes(before, holders_demands_);
}

bool Reservations::relented(const View& view) {
  const UnixTime now = view.now.wall;
  const bool new_phase = now < valid_.start || now >= valid_.end;
  std::vector<std::string> all;
  if (new_phase) {
    open_bookings(now);
    offers_.clear();
    for (const auto& [whole, machine] : view.layout.machines()) all.push_back(whole);
  }
  if (view.now.boot >= settled_at_) unsettled_.clear();
  wake_.reset();
  if (valid_.end != kNoEnd) wake_ = view.now.boot + std::chrono::seconds(std::min(valid_.end - now, kLongestNap));
  if (!unsettled_.empty()) wake_ = std::min(wake_.value_or(settled_at_), settled_at_);
  if (!new_phase && bookings_.empty()) return false;

  const bool claims_differ = std::exchange(holdings_version_, view.holdings.version()) != view.holdings.version();
  const bool new_jobs = note_holders_jobs(view);
  const bool moved = note_offers(view, new_phase ? all : view.layout.changed()) || new_phase || new_jobs ||
                     (claims_differ && !unsettled_.empty());
  if (moved) place_all(view);

  bool eased = moved;
  if (moved || claims_differ) {
    for (auto& [whole, site] : sites_) eased |= survey(*view.layout.find(whole), site, view);
  } else {
    for (const std::string& whole : view.layout.changed()) {
      if (sites_.contains(whole)) eased |= survey(*view.layout.find(whole), sites_.at(whole), view);
    }
  }
  return eased;
}

void Reservations::place_all(const View& view) {
  std::map<std::string, Room> before = std::exchange(rooms_, {});
  sites_.clear();
  for (std::size_t booking = 0; booking < bookings_.size(); ++booking) {
    const pb::Reservation& reservation = bookings_[booking].reservation;
    if (reservation.cores() != 0) {
      if (unsettled_.contains(reservation.name())) before.erase(reservation.name());
      place_cores(booking, before[reservation.name()], view);
      continue;
    }
    for (const auto& [whole, cores] : offers_) {
      if (covers_slot(reservation, whole)) sites_[whole].parts.push_back({booking, cores, true});
    }
  }
  for (auto& [whole, site] : sites_) {
    std::ranges::stable_sort(site.parts, {}, [this](const Part& part) { return !bookings_[part.booking].active; });
    for (const Part& part : site.parts) rooms_[bookings_[part.booking].reservation.name()][whole] = part.cores;
  }
}

void Reservations::place_cores(std::size_t booking, const Room& before, const View& view) {
  const Booking& ours = bookings_[booking];
  const std::vector<const Demand*> waiting = waiting_for(ours.reservation, view);
  // Where its holders can use it, then where it was, then where their jobs are, and then where the fewest others are.
  std::vector<std::tuple<bool, double, double, double, std::string>> candidates;
  for (const auto& [whole, cores] : offers_) {
    if (cores == 0 || !covers_slot(ours.reservation, whole)) continue;
    double holders = 0, others = 0;
    for (const Piece& piece : view.layout.pieces_of(*view.layout.find(whole))) {
      const bool held = is_for(ours.reservation, *piece.slot, view);
      if (held) holders += piece.size.cores();
      if (!held && !is_standard(piece.slot->ad())) others += piece.size.cores();
    }
    const bool usable = holders > 0 || could_run_any(*view.layout.find(whole), waiting);
    candidates.emplace_back(!usable, before.contains(whole) ? -before.at(whole) : 0, -holders, others - cores, whole);
  }
  std::ranges::sort(candidates);
  auto wanted = static_cast<double>(ours.reservation.cores());
  for (const auto& candidate : candidates) {
    if (wanted <= 0) break;
    const std::string& whole = std::get<std::string>(candidate);
    double left = offers_.at(whole);
    if (const auto site = sites_.find(whole); site != sites_.end()) {
      for (const Part& part : site->second.parts) {
        const Period& theirs = bookings_[part.booking].period;
        if (std::max(theirs.start, ours.period.start) < std::min(theirs.end, ours.period.end)) left -= part.cores;
      }
    }
    if (left <= 0) continue;
    const double cores = view.layout.find(whole)->whole->partitionable() ? std::min(left, wanted) : left;
    sites_[whole].parts.push_back({booking, cores, cores == offers_.at(whole)});
    wanted -= cores;
  }
}

bool Reservations::survey(const Machine& machine, Site& site, const View& view) const {
  std::vector<Piece> rest = view.layout.pieces_of(machine);  // Those that no booking has counted on yet.
  const Amounts capacity = machine.capacity();
  // A job that has just started or ended may be anybody's. Nobody is let in because of it, and nobody is evicted.
  Amounts lacking, maybe_free = machine.unclaimed();
  std::erase_if(rest, [&](const Piece& piece) {
    if (view.holdings.on(piece.slot->name()) != nullptr) return false;
    maybe_free += piece.size;
    return true;
  });
  bool eased = false;
  site.recalled.clear();
  site.in_the_way.clear();
  for (Part& part : site.parts) {
    const Booking& booking = bookings_[part.booking];
    // Beside a part of a machine, holders' claims too go back, to whoever is owed the rest.
    for (const Slot* piece : machine.claimed) {
      if (!part.entire || !is_for(booking.reservation, *piece, view)) site.recalled.insert(piece->name());
    }
    Amounts kept({part.cores, std::floor(capacity.memory() * part.cores / std::max(capacity.cores(), 1.0))});
    std::erase_if(rest, [&](const Piece& piece) {
      const bool counts = is_for(booking.reservation, *piece.slot, view) ||
                          (!booking.active && is_gone_by(booking.period.start, piece.slot->ad(),
                                                         piece.ends_by.value_or(Time::max()), view.now));
      if (!counts || (!part.entire && kept.cores() == 0)) return false;
      kept -= piece.size;
      return true;
    });
    if (kept.cores() == 0 || part.entire) kept = {};
    eased |= !kept.covers(part.kept);
    part.kept = std::move(kept);
    if (!booking.active) continue;
    lacking += part.kept;
    if (part.entire) {
      for (const Piece& piece : rest) site.in_the_way.push_back(piece.slot);
    } else {
      site.in_the_way = cheapest_to_free(Amounts(lacking) -= maybe_free, rest, view.now.boot);
    }
  }
  return eased;
}

// Cores move whenever an owner comes back, so they are not cleared for nobody.
void Reservations::clear_room(const View& view, Layout& layout) const {
  std::map<std::size_t, std::vector<const Demand*>> waiting;  // By booking.
  const auto is_due = [&](const Part& part, const Machine& machine) {
    const pb::Reservation& reservation = bookings_[part.booking].reservation;
    if (!bookings_[part.booking].active || unsettled_.contains(reservation.name())) return false;
    if (reservation.cores() == 0) return true;
    const auto [known, is_new] = waiting.try_emplace(part.booking);
    if (is_new) known->second = waiting_for(reservation, view);
    return could_run_any(machine, known->second);
  };
  for (const auto& [whole, site] : sites_) {
    if (site.in_the_way.empty()) continue;
    const Machine& machine = *layout.find(whole);
    if (std::ranges::none_of(site.parts, [&](const Part& part) { return is_due(part, machine); })) continue;
    layout.evict(machine, site.in_the_way, pb::Match::RESERVATION);
  }
}

bool Reservations::favours(const Demand& demand, const Slot& slot) const {
  const auto site = sites_.find(slot.name());
  return site != sites_.end() && std::ranges::any_of(site->second.parts, [&](const Part& part) {
           const Booking& booking = bookings_[part.booking];
           return (part.entire || part.kept.cores() > 0) &&
                  is_for(booking.reservation, demand.user(), demand.submitter());
         });
}

void Reservations::recall(const View&, std::set<std::string>& slots) {
  for (const auto& [whole, site] : sites_) slots.insert(site.recalled.begin(), site.recalled.end());
}

std::optional<std::string> Reservations::veto(const Demand& demand, const Slot& slot, const View& view) const {
  const auto site = sites_.find(slot.name());
  const Machine* machine = site == sites_.end() ? nullptr : view.layout.find(slot.name());
  if (machine == nullptr) return std::nullopt;
  const std::optional<Duration> limit = run_time_limit(demand.ad());
  const Time ends_by = limit ? view.now.boot + *limit : Time::max();
  const Booking* obstacle = nullptr;
  Amounts kept;
  bool entire = false, own_turn = false;
  for (const Part& part : site->second.parts) {
    const Booking& booking = bookings_[part.booking];
    if (is_for(booking.reservation, demand.user(), demand.submitter())) {
      own_turn |= booking.active;
      continue;
    }
    if (!booking.active && (own_turn || is_gone_by(booking.period.start, demand.ad(), ends_by, view.now))) continue;
    if (obstacle == nullptr) obstacle = &booking;
    entire |= part.entire;
    kept += part.kept;
  }
  if (obstacle == nullptr || (!entire && machine->on_offer().can_spare(machine->taken_by(demand), kept))) {
    return std::nullopt;
  }
  const auto& [reservation, period, active] = *obstacle;
  if (!active) {
    return fmt::format(
        "The reservation {} has the room from {}. Until then it is lent only to jobs whose allowed_execute_duration "
        "ends them in time, and to standard jobs.",
        reservation.name(), minute_on_the_wall(period.start));
  }
  return fmt::format("The reservation {} has the room until {}.", reservation.name(),
                     period.end == kNoEnd ? "it is cancelled" : minute_on_the_wall(period.end));
}

pb::Reservations Reservations::listed(UnixTime now, const std::string& only) const {
  pb::Reservations listed;
  listed.set_now(now);
  for (const auto& [name, reservation] : calendar_.all()) {
    const std::optional<Period> period = period_of(reservation, now);
    if (!period || (!only.empty() && name != only)) continue;
    pb::Reservations::Entry& entry = *listed.add_entries();
    *entry.mutable_reservation() = reservation;
    entry.set_start(period->start);
    entry.set_end(period->end == kNoEnd ? 0 : period->end);
    if (!rooms_.contains(name)) continue;
    std::set<std::string> hosts;
    for (const auto& [whole, cores] : rooms_.at(name)) {
      if (cores > 0) hosts.emplace(host_of(whole));
      entry.set_cores(entry.cores() + static_cast<std::int64_t>(cores));
    }
    entry.mutable_machines()->Assign(hosts.begin(), hosts.end());
  }
  return listed;
}

}  // namespace gleaner::negotiator
