#include "negotiator/shares.h"

#include <algorithm>

namespace gleaner::negotiator {
namespace {

// Those with no quota come last, and share alike.
constexpr double kLeastQuota = 1e-9;

// The half makes the rounding favour neither small shares nor large ones.
double with_half_a_core(std::int64_t cores) { return static_cast<double>(cores) + 0.5; }

bool is_nice(const std::string& submitter) { return submitter.starts_with("nice-user."); }

}  // namespace

Result<Sharing> Sharing::from(const config::Config& config) {
  Sharing sharing;
  TRY_ASSIGN(const std::chrono::seconds half_life, config.seconds("PRIORITY_HALFLIFE"));
  if (half_life < 1s || half_life > 24h * 3650) {
    return config.problem("PRIORITY_HALFLIFE", "it is out of range", "give from a second to ten years");
  }
  sharing.half_life = half_life;
  for (const auto& [knob, factor] :
       {std::pair{"DEFAULT_PRIO_FACTOR", &sharing.default_factor}, {"NICE_USER_PRIO_FACTOR", &sharing.nice_factor}}) {
    TRY_ASSIGN(*factor, config.real(knob));
    if (!(*factor >= 1 && *factor <= 1e15)) return config.problem(knob, "it is out of range", "give 1 to 1e15");
  }
  TRY_ASSIGN(sharing.groups, Groups::from(config));
  return sharing;
}

void Shares::configure(Sharing sharing) {
  sharing_ = std::move(sharing);
  usage_.set_half_life(sharing_.half_life);
  sharing_.groups.set_pool_cores(pool_cores_);
  for (const auto& [submitter, use] : tally_.submitters()) sharing_.groups.add(groups().of(submitter), use);
}

bool Shares::advance(Now now) {
  usage_.advance(now);
  if (std::exchange(divided_cores_, pool_cores_) == pool_cores_) return false;
  sharing_.groups.set_pool_cores(pool_cores_);
  ++relief_;
  return groups().size() > 1;
}

void Shares::add_pool_cores(std::int64_t cores) { pool_cores_ += cores; }

void Shares::expect(const job::Charge& charge, std::int64_t count) {
  if (count == 0) return;
  if (count < 0) ++relief_;
  tally_.add(charge, count);
  Use use;
  use.add(charge, count);
  sharing_.groups.add(groups().of(charge.submitter), use);
}

void Shares::use(const job::Charge& charge, std::int64_t count) {
  expect(charge, count);
  usage_.add_cores(charge.submitter, charge.cores * count);
}

Standing Shares::standing(const std::string& submitter, std::int64_t more_cores) const {
  return standing_if(submitter, submitter, more_cores);
}

// If they stand level, the one that is running is about to fall behind.
bool Shares::is_owed(const std::string& rival, const job::Charge& ending) const {
  return standing_if(rival, ending.submitter, -ending.cores) <= standing(ending.submitter, -ending.cores);
}

// Built from its least significant part up. A group's number follows its fullness, so that the members of different
// groups are never compared.
Standing Shares::standing_if(const std::string& submitter, const std::string& changed, std::int64_t more_cores) const {
  const Account account = usage_.account(submitter);
  const std::int64_t cores = tally_.of_submitter(submitter).cores + (submitter == changed ? more_cores : 0);
  Standing standing{with_half_a_core(cores) * account.priority * factor_of(submitter, account)};
  const bool below_floor = cores < account.floor.value_or(0);
  if (groups().size() > 1 && !below_floor) {
    const std::size_t own = groups().of(submitter), other = groups().of(changed);
    const auto add_level = [&](double number, std::int64_t in_use, double quota) {
      standing.insert(standing.end(), {number, with_half_a_core(in_use) / std::max(quota, kLeastQuota)});
    };
    add_level(static_cast<double>(groups().size()), groups()[own].own_use.cores + (own == other ? more_cores : 0),
              groups()[own].own_quota);
    for (std::size_t group = own; group != 0; group = groups()[group].parent) {
      add_level(static_cast<double>(group),
                groups()[group].use.cores + (groups().contains(group, other) ? more_cores : 0), groups()[group].quota);
    }
  }
  const bool yields_to_groups = groups().size() > 1 && is_nice(submitter) && !account.factor;
  standing.push_back(below_floor ? 0 : yields_to_groups ? 2 : 1);
  std::ranges::reverse(standing);
  return standing;
}

double Shares::factor_of(const std::string& submitter, const Account& account) const {
  if (account.factor) return *account.factor;
  for (std::size_t group = groups().of(submitter); group != 0; group = groups()[group].parent) {
    if (groups()[group].factor) return *groups()[group].factor;
  }
  return is_nice(submitter) ? sharing_.nice_factor : sharing_.default_factor;
}

double Shares::factor(const std::string& submitter) const { return factor_of(submitter, usage_.account(submitter)); }

double Shares::effective_priority(const std::string& submitter) const {
  const Account account = usage_.account(submitter);
  return account.priority * factor_of(submitter, account);
}

}  // namespace gleaner::negotiator
