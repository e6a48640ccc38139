#include "negotiator/preemption.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <tuple>

#include "base/text.h"
#include "classad/match.h"
#include "job/attributes.h"
#include "negotiator/contests.h"

namespace gleaner::negotiator {
namespace {

// HTCondor's attributes, whose names begin with Remote or Submitter.
void describe_submitter(classad::ClassAd& ad, const std::string& side, const std::string& submitter,
                        const Shares& shares) {
  const Group& group = shares.groups()[shares.groups().of(submitter)];
  ad.set(side + "UserPrio", shares.effective_priority(submitter));
  ad.set(side + "UserResourcesInUse", shares.tally().of_submitter(submitter).cores);
  ad.set(side + "NegotiatingGroup", group.name);
  if (&group == &shares.groups()[0]) return;
  ad.set(side + "Group", group.name);
  ad.set(side + "GroupQuota", group.quota);
  ad.set(side + "GroupResourcesInUse", group.use.cores);
}

double number_or_zero(double value) { return std::isnan(value) ? 0 : value; }

}  // namespace

class Preemption::Sweep {
 public:
  Sweep(Preemption& preemption, Referee& referee) : preemption_(preemption), referee_(referee), view_(referee.view()) {
    for (const auto& [name, machine] : view_.layout.machines()) {
      if (machine.whole == nullptr) continue;
      for (Piece& piece : view_.layout.pieces_of(machine)) {
        const Claim* claim = view_.holdings.on(piece.slot->name());
        if (claim == nullptr) continue;
        const classad::ClassAd& ad = piece.slot->ad();
        if (piece.slot->awaited() || piece.asked_to_leave) {
          leaving_[claim->charge.submitter] += claim->charge.cores;
        } else if (ad.get_string(job::attr::kState) == "Claimed" && ad.get_bool("Draining") != true &&
                   fragility_of(ad) != Fragility::parallel) {
          tenants_[claim->charge.submitter].push_back({&machine, std::move(piece), claim});
        }
      }
    }
  }

  // Gives the first job in the line that can have one a place.
  std::optional<Award> serve(const Turns::Line& line) {
    Progress& progress = progress_[&line];
    for (; progress.served < line.demands.size(); ++progress.served, progress.chances.reset()) {
      Demand& demand = *line.demands[progress.served];
      if (demand.unmatched_jobs() <= demand.promises || demand.nodes() > 1) continue;
      if (!progress.chances) progress.chances = chances_for(demand);
      while (!progress.chances->empty()) {
        const Chance chance = std::move(progress.chances->front());
        progress.chances->pop_front();
        if (auto award = take(demand, chance)) return award;
      }
    }
    return std::nullopt;
  }

  std::size_t pairs_judged = 0;

 private:
  struct Tenant {
    const Machine* machine = nullptr;
    Piece piece;
    const Claim* claim = nullptr;
  };
  // The lowest goes first: by PREEMPTION_RANK, the kind of job, the retirement that it has left, and what it loses.
  using Cost = std::tuple<double, Fragility, std::int64_t, double>;
  struct Chance {
    std::pair<double, Cost> order;
    Slot* whole = nullptr;
    std::vector<Slot*> displaced;
  };
  struct Progress {
    std::size_t served = 0;
    std::optional<std::deque<Chance>> chances;
  };

  bool is_owed(const Demand& demand, const std::string& holder, std::int64_t cores) {
    return holder != demand.submitter() &&
           view_.shares.is_owed(demand.submitter(), {.submitter = holder, .cores = cores + leaving_[holder]});
  }

  // Only priorities drift. Groups' quotas and floors don't.
  bool has_lead(const Demand& demand, const std::string& holder, std::int64_t cores) {
    const auto setback = preemption_.setbacks_.find(demand.submitter());
    const Shares& shares = view_.shares;
    if (setback == preemption_.setbacks_.end()) return true;
    if (shares.groups().of(demand.submitter()) != shares.groups().of(holder)) return true;
    const Standing ours = shares.standing(demand.submitter());
    const Standing theirs = shares.standing(holder, -cores - leaving_[holder]);
    return ours.front() < theirs.front() || ours.back() * setback->second.lead < theirs.back();
  }

  void note_setback(const std::string& holder, const Demand& demand) {
    Setback& setback = preemption_.setbacks_[holder];
    setback.last = view_.now.boot;
    if (std::exchange(setback.has_answered, false)) setback.lead *= 2;
    if (const auto own = preemption_.setbacks_.find(demand.submitter()); own != preemption_.setbacks_.end()) {
      own->second.has_answered = true;
    }
  }

  void note_obstacle(const Demand& demand, const Tenant& tenant, std::string_view obstacle) {
    if (preemption_.obstacles_.contains(demand.name()) || !tenant.machine->could_run(demand)) return;
    preemption_.obstacles_[demand.name()] =
        fmt::format("It may not displace the jobs of {}, who has more than a fair share: {}.",
                    printable(tenant.claim->charge.submitter), obstacle);
  }

  std::optional<Cost> cost_of(const Demand& demand, const Tenant& tenant, const classad::ClassAd& job,
                              const classad::ClassAd& both_sides) {
    ++pairs_judged;
    classad::ClassAd slot = tenant.piece.slot->ad();
    if (classad::rank(slot, job) < slot.get_real(job::attr::kCurrentRank)) return std::nullopt;
    slot.update(both_sides);
    if (!classad::holds(preemption_.rules_.requirements, slot, &job)) {
      note_obstacle(demand, tenant, "PREEMPTION_REQUIREMENTS does not allow it");
      return std::nullopt;
    }
    const double rank = classad::evaluate(preemption_.rules_.rank, slot, &job).as_real().value_or(0);
    const auto [kind, loss] = loss_of(tenant.piece, view_.now.boot);
    return Cost(-number_or_zero(rank), kind, slot.get_int("RetirementTimeRemaining").value_or(0), loss);
  }

  std::deque<Chance> chances_for(const Demand& demand) {
    classad::ClassAd job = demand.ad();
    describe_submitter(job, "Submitter", demand.submitter(), view_.shares);
    std::map<const Machine*, std::map<Slot*, Cost>> costs;
    for (const auto& [holder, tenants] : tenants_) {
      if (!is_owed(demand, holder, 1)) continue;
      classad::ClassAd both_sides;
      describe_submitter(both_sides, "Submitter", demand.submitter(), view_.shares);
      describe_submitter(both_sides, "Remote", holder, view_.shares);
      for (const Tenant& tenant : tenants) {
        const std::int64_t cores = tenant.claim->charge.cores;
        if (cores > 1 && !is_owed(demand, holder, cores)) continue;
        if (!has_lead(demand, holder, cores)) {
          note_obstacle(demand, tenant, "yours were displaced lately, so the difference must be larger");
          continue;
        }
        if (const auto cost = cost_of(demand, tenant, job, both_sides))
          costs[tenant.machine][tenant.piece.slot] = *cost;
      }
    }
    std::deque<Chance> chances;
    for (const auto& [machine, cost_by_piece] : costs) {
      const std::map<Slot*, Cost>& cost = cost_by_piece;
      std::vector<Slot*> in_order;
      in_order.reserve(cost.size());
      for (const auto& entry : cost) in_order.push_back(entry.first);
      std::ranges::sort(in_order, {}, [&](Slot* piece) { return std::tie(cost.at(piece), piece->name()); });
      std::vector<Slot*> displaced = fewest_to_displace(demand, *machine->whole, in_order);
      if (displaced.empty()) continue;
      Cost total = cost.at(displaced.back());
      for (Slot* piece : std::span(displaced).first(displaced.size() - 1))
        std::get<3>(total) += std::get<3>(cost.at(piece));
      const double liking = number_or_zero(classad::rank(demand.ad(), machine->whole->ad()));
      chances.push_back({{-liking, total}, machine->whole, std::move(displaced)});
    }
    std::ranges::sort(chances, {}, [](const Chance& each) { return std::tie(each.order, each.whole->name()); });
    return chances;
  }

  std::optional<Award> take(Demand& demand, const Chance& chance) {
    if (!may_contest(demand, *chance.whole, view_.now.boot)) return std::nullopt;
    std::map<std::string, std::int64_t> losses;
    for (const Slot* piece : chance.displaced) {
      const job::Charge& charge = view_.holdings.on(piece->name())->charge;
      losses[charge.submitter] += charge.cores;
    }
    const auto is_fair = [&](const auto& loss) {
      return is_owed(demand, loss.first, loss.second) && has_lead(demand, loss.first, loss.second);
    };
    if (!std::ranges::all_of(losses, is_fair) || referee_.veto(demand, *chance.whole, chance.displaced))
      return std::nullopt;
    for (const auto& [holder, cores] : losses) {
      leaving_[holder] += cores;
      note_setback(holder, demand);
    }
    Award award = referee_.grant(demand, *chance.whole, {.claims = 1});
    award.displaced = chance.displaced;
    return award;
  }

  Preemption& preemption_;
  Referee& referee_;
  const View& view_;
  std::map<std::string, std::vector<Tenant>> tenants_;  // By submitter.
  std::map<std::string, std::int64_t> leaving_;         // Cores, by submitter.
  std::map<const Turns::Line*, Progress> progress_;
};

void Preemption::configure(Rules rules, bool may_displace) {
  rules_ = std::move(rules);
  obstacles_.clear();
  enabled_ = may_displace && (rules_.requirements.kind() != classad::Expr::Kind::literal ||
                              classad::holds(rules_.requirements, classad::ClassAd()));
}

void Preemption::explain(const Demand& demand, const View&, std::vector<std::string>& reasons) const {
  if (const auto found = obstacles_.find(demand.name()); found != obstacles_.end()) reasons.push_back(found->second);
}

std::vector<Award> Preemption::play(Referee& referee) {
  const View& view = referee.view();
  const Time now = view.now.boot;
  wake_.reset();
  if (!enabled_ || view.waiting.empty()) return {};
  // Until a workstation answers, its ads don't show who is leaving.
  std::erase_if(unanswered_,
                [&](const std::string& whole) { return !view.slots.contains(whole) || !view.slots.at(whole).held(); });
  if (now < next_sweep_) wake_ = next_sweep_;
  if (now < next_sweep_ || !unanswered_.empty()) return {};

  std::erase_if(setbacks_, [now](const auto& each) { return each.second.last + kMemoryOfSetback <= now; });
  obstacles_.clear();
  const Turns turns(referee);
  Sweep sweep(*this, referee);
  std::set<std::pair<Standing, const Turns::Line*>> in_turn;
  for (const Turns::Line& line : turns.lines()) in_turn.emplace(line.standing, &line);
  std::vector<Award> awards;
  while (!in_turn.empty()) {
    const Turns::Line& line = *in_turn.extract(in_turn.begin()).value().second;
    std::optional<Award> award = sweep.serve(line);
    if (!award) continue;
    unanswered_.push_back(award->slot->name());
    awards.push_back(std::move(*award));
    in_turn.emplace(view.shares.standing(line.submitter), &line);
  }
  next_sweep_ = now + pause_after(sweep.pairs_judged + view.slots.size());
  wake_ = now + kLongestPreemptionGap;
  return awards;
}

}  // namespace gleaner::negotiator
