#include "negotiator/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace gleaner::negotiator {
namespace {

struct Measure {
  std::string_view in_knob, unit;
  std::int64_t Use::* field;
};
constexpr std::array<Measure, 3> kMeasures = {
    {{"JOBS", "jobs", &Use::jobs}, {"CORES", "cores", &Use::cores}, {"GPUS", "GPUs", &Use::gpus}}};

constexpr double kRoundingSlack = 1e-6;  // Licences may be counted in fractions.
constexpr std::string_view kLimitSuffix = "_limit", kSetDefaultPrefix = "concurrency_limit_default_";

Use use_of(const job::Charge* charge) {
  Use use;
  if (charge != nullptr) use.add(*charge, 1);
  return use;
}

}  // namespace

Result<Ceilings> Ceilings::from(const config::Config& config) {
  Ceilings made;
  for (const std::string& knob : config.names()) {
    const std::string name = lower(knob);
    if (name.starts_with(kSetDefaultPrefix) && config.find(knob)) {
      TRY_ASSIGN(made.default_in_set[name.substr(kSetDefaultPrefix.size())], config.real(knob));
    } else if (name.ends_with(kLimitSuffix) && config.find(knob)) {
      // Any macro may have such a name, so it is at fault only if a job asks for it.
      const Result<double> most = config.real(knob);
      made.licences[name.substr(0, name.size() - kLimitSuffix.size())] = most ? std::optional(*most) : std::nullopt;
    }
  }
  if (config.find("CONCURRENCY_LIMIT_DEFAULT")) {
    TRY_ASSIGN(made.default_licences, config.real("CONCURRENCY_LIMIT_DEFAULT"));
  }
  for (std::size_t each = 0; each < kMeasures.size(); ++each) {
    const std::string knob = fmt::format("MAX_RUNNING_{}_PER_", kMeasures[each].in_knob);
    TRY_ASSIGN(made.per_user[each], config::NamedCap::from(config, knob + "USER"));
    TRY_ASSIGN(made.per_group[each], config::NamedCap::from(config, knob + "GROUP"));
  }
  return made;
}

std::optional<Limits::Gauge> Limits::licence_gauge(const std::string& name) const {
  Gauge gauge{.whose = name, .is_licence = true};
  const std::size_t dot = name.find('.');
  const auto own = ceilings_.licences.find(name);
  const auto of_set = ceilings_.default_in_set.find(dot == std::string::npos ? "" : name.substr(0, dot));
  if (own != ceilings_.licences.end()) {
    gauge.most = own->second.value_or(0);
    if (!own->second) gauge.source = ", because its knob is not a number";
  } else if (of_set != ceilings_.default_in_set.end()) {
    gauge.most = of_set->second;
  } else if (ceilings_.default_licences) {
    gauge.most = *ceilings_.default_licences;
  } else {
    return std::nullopt;
  }
  return gauge;
}

template <class Visit>
bool Limits::any_gauge(const job::Charge& charge, const job::Charge* ending, const Shares& shares, Visit visit) const {
  for (const auto& [name, count] : charge.licences) {
    std::optional<Gauge> gauge = licence_gauge(name);
    if (!gauge) continue;
    if (ending != nullptr && ending->licences.contains(name)) gauge->freed = ending->licences.at(name);
    gauge->used = shares.tally().of_licence(name) - gauge->freed;
    gauge->taken = count;
    if (visit(*gauge)) return true;
  }

  const Use taken = use_of(&charge), freed = use_of(ending);
  const auto visit_cap = [&](const Measure& measure, const Use& use, bool frees, double most, std::string_view whose,
                             std::string_view source) {
    const auto back = static_cast<double>(frees ? freed.*measure.field : 0);
    return taken.*measure.field > 0 &&
           visit(Gauge{static_cast<double>(use.*measure.field) - back, static_cast<double>(taken.*measure.field), most,
                       measure.unit, whose, source, false, back});
  };
  const auto visit_caps = [&](const auto& caps, std::string_view name, const auto& read_use, bool frees) {
    for (std::size_t each = 0; each < kMeasures.size(); ++each) {
      const config::NamedCap::Cap* cap = caps[each].of(name);
      if (cap && visit_cap(kMeasures[each], read_use(), frees, static_cast<double>(cap->most), name, cap->knob))
        return true;
    }
    return false;
  };
  const Measure& cores = kMeasures[1];
  const std::string login = login_of(charge.user);
  if (visit_caps(
          ceilings_.per_user, login, [&] { return shares.tally().of_user(charge.user); },
          ending != nullptr && login_of(ending->user) == login)) {
    return true;
  }
  if (const auto ceiling = shares.usage().ceiling(charge.submitter);
      ceiling && visit_cap(cores, shares.tally().of_submitter(charge.submitter),
                           ending != nullptr && ending->submitter == charge.submitter, static_cast<double>(*ceiling),
                           charge.submitter, "condor_userprio -setceiling")) {
    return true;
  }
  const Groups& groups = shares.groups();
  for (std::size_t each = groups.of(charge.submitter); each != 0; each = groups[each].parent) {
    const Group& group = groups[each];
    const bool frees = ending != nullptr && groups.contains(each, groups.of(ending->submitter));
    if (visit_caps(ceilings_.per_group, group.name, [&group] { return group.use; }, frees)) return true;
    // Rounded up, so that a share of a small pool is not nothing.
    if (!group.accepts_surplus && visit_cap(cores, group.use, frees, std::ceil(group.quota - kRoundingSlack),
                                            group.name, "the group's quota, and GROUP_ACCEPT_SURPLUS is not set")) {
      return true;
    }
  }
  return false;
}

bool Limits::apply_at_all(const job::Charge& charge, const Shares& shares) const {
  return any_gauge(charge, nullptr, shares, [](const Gauge&) { return true; });
}

std::optional<std::string> Limits::obstacle(const job::Charge& starting, const job::Charge* ending,
                                            const View& view) const {
  std::optional<std::string> reason;
  any_gauge(starting, ending, view.shares, [&](const Gauge& gauge) {
    if (gauge.used + gauge.taken > gauge.most + kRoundingSlack) {
      const std::string_view never = gauge.taken > gauge.most + kRoundingSlack ? ", so it can't start at all" : "";
      reason = gauge.is_licence
                   ? fmt::format("The concurrency limit {} is {}{}. {:g} in use, and this job needs {}{}.", gauge.whose,
                                 gauge.most, gauge.source, gauge.used, gauge.taken, never)
                   : fmt::format("The limit on {} for {} is {} ({}). {} in use, and this job needs {}{}.", gauge.unit,
                                 gauge.whose, gauge.most, gauge.source, gauge.used, gauge.taken, never);
    } else if (ending == nullptr && !view.holdings.awaited().empty()) {  // Claims are recalled meanwhile all the same.
      reason = fmt::format("A limit applies to it, and the submit host {} has yet to say what it is running.",
                           view.holdings.awaited().begin()->first);
    }
    return reason.has_value();
  });
  return reason;
}

std::string Limits::Gauge::name() const {
  return is_licence ? fmt::format("concurrency limit {}", whose) : fmt::format("limit on {} for {}", unit, whose);
}

Shortage Limits::shortage(const Need& need, const View& view) const {
  Shortage found;
  any_gauge(need.each, nullptr, view.shares, [&](const Gauge& gauge) {
    const double wanted = gauge.taken * static_cast<double>(need.nodes);
    if (gauge.used + wanted <= gauge.most + kRoundingSlack) return false;
    found.limits.insert(gauge.name());
    found.several |= wanted > 1;
    found.hopeless |= wanted > gauge.most + kRoundingSlack;
    return false;
  });
  return found;
}

std::optional<std::string> Limits::contested(const Need& need, const job::Charge& other, bool other_runs,
                                             const View& view) const {
  std::optional<std::string> limit;
  any_gauge(need.each, &other, view.shares, [&](const Gauge& gauge) {
    const double in_use = gauge.used + gauge.freed, coming = other_runs ? 0 : gauge.freed;
    const double wanted = gauge.taken * static_cast<double>(need.nodes);
    if (gauge.freed > 0 && in_use + coming + wanted > gauge.most + kRoundingSlack) limit = gauge.name();
    return limit.has_value();
  });
  return limit;
}

bool Limits::reclaims(const job::Charge& running, const View& view) const {
  return any_gauge(running, nullptr, view.shares,
                   [](const Gauge& gauge) { return gauge.used > gauge.most + kRoundingSlack; });
}

std::optional<std::string> Limits::veto(const Demand& demand, const Slot& slot, const View& view) const {
  return demand.fixed_charge() ? obstacle(*demand.fixed_charge(), nullptr, view)
                               : obstacle(demand.charge_at(slot), nullptr, view);
}

bool Limits::relented(const View& view) {
  const std::uint64_t relief = view.shares.relief() + view.holdings.version();
  if (std::exchange(seen_relief_, relief) == relief) return false;
  return std::ranges::any_of(view.waiting, [&](const Demand* demand) {
    const std::optional<job::Charge>& charge = demand->fixed_charge();
    return !demand->vetoed_at.empty() &&
           (!charge || (apply_at_all(*charge, view.shares) && !obstacle(*charge, nullptr, view)));
  });
}

// It may have met no veto, for want of a free slot.
void Limits::explain(const Demand& demand, const View& view, std::vector<std::string>& reasons) const {
  if (!demand.fixed_charge()) return;
  if (auto reason = obstacle(*demand.fixed_charge(), nullptr, view)) reasons.push_back(std::move(*reason));
}

}  // namespace gleaner::negotiator
