#include "schedd/use_sums.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "wire/use.h"

namespace gleaner::schedd {
namespace {

constexpr int kMostUseFilters = 1000;

std::int64_t overlap(UnixTime from, UnixTime to, UnixTime other_from, UnixTime other_to) {
  return std::max<std::int64_t>(std::min(to, other_to) - std::max(from, other_from), 0);
}

std::int64_t unsuspended(const pb::RunRecord& run, UnixTime from, UnixTime to) {
  std::int64_t seconds = to - from;
  for (const auto& pause : run.suspensions()) seconds -= overlap(from, to, pause.at(), pause.at() + pause.seconds());
  return std::max<std::int64_t>(seconds, 0);
}

// How one core of the run spent the time between two moments of its life.
pb::Seconds spent_between(const pb::RunRecord& run, UnixTime from, UnixTime to) {
  const UnixTime saved = std::clamp(run.kept_until(), from, to);
  const auto kept = static_cast<double>(unsuspended(run, from, saved));
  const auto unsaved = static_cast<double>(unsuspended(run, saved, to));
  pb::Seconds seconds;
  seconds.set_kept(kept);
  seconds.set_suspended(static_cast<double>(to - from) - kept - unsaved);
  if (run.ending() == pb::RunRecord::RUNNING) {
    seconds.set_running(unsaved);
  } else if (run.ending() == pb::RunRecord::HELD || run.ending() == pb::RunRecord::REMOVED) {
    seconds.set_discarded(unsaved);
  } else {
    seconds.set_lost(unsaved);
  }
  return seconds;
}

// The whole name or its first parts: a group's parent, or a machine without its domain.
bool leads_dotted_name(const std::string& start, const std::string& name) {
  return istarts_with(name, start) && (name.size() == start.size() || name[start.size()] == '.');
}

}  // namespace

Result<UseSums> UseSums::of(pb::UseQuery query) {
  const auto& edges = query.edges();
  if (edges.size() > wire::kMostUsePeriods + 1) {
    return Diagnostic{fmt::format("use is summed over at most {} periods", wire::kMostUsePeriods),
                      "ask for longer ones"};
  }
  if (edges.size() < 2 || edges[0] < 0 || *edges.rbegin() > wire::kLatestUseEdge ||
      std::adjacent_find(edges.begin(), edges.end(), std::greater_equal<>()) != edges.end()) {
    return Diagnostic{"a period must end after it begins", "give rising times, in seconds since 1970"};
  }
  if (query.users_size() + query.groups_size() + query.machines_size() > kMostUseFilters) {
    return Diagnostic{fmt::format("at most {} users, groups and machines can be named", kMostUseFilters), "name fewer"};
  }
  return UseSums(std::move(query));
}

bool UseSums::wants(const std::string& user, const std::string& group, const std::string& machine) const {
  const auto allows = [](const auto& names, const auto& fits) {
    return names.empty() || std::any_of(names.begin(), names.end(), fits);
  };
  return allows(query_.users(), [&](const std::string& name) { return name == user; }) &&
         allows(query_.groups(), [&](const std::string& name) { return leads_dotted_name(name, group); }) &&
         allows(query_.machines(), [&](const std::string& name) { return leads_dotted_name(name, machine); });
}

int UseSums::first_period(UnixTime from) const {
  const auto& edges = query_.edges();
  return std::max(static_cast<int>(std::upper_bound(edges.begin(), edges.end(), from) - edges.begin()) - 1, 0);
}

Result<pb::Use*> UseSums::row(int period, const std::string& user, const std::string& group,
                              const std::string& machine) {
  Key key{period, query_.by_user() ? user : "", query_.by_group() ? group : "", query_.by_machine() ? machine : ""};
  pb::Use& use = rows_[std::move(key)];
  if (rows_.size() <= kMostUseRows) return &use;
  return Diagnostic{fmt::format("the report would have more than {} rows", kMostUseRows),
                    "ask for fewer periods or keys"};
}

Status UseSums::add(const pb::RunRecord& run) {
  for (int i = first_period(run.started()); i + 1 < query_.edges_size() && query_.edges(i) < run.ended(); ++i) {
    const UnixTime from = std::max(run.started(), query_.edges(i));
    const UnixTime to = std::min(run.ended(), query_.edges(i + 1));
    if (to <= from) continue;
    const pb::Seconds each = spent_between(run, from, to);
    for (const pb::RunRecord::Share& share : run.shares()) {
      if (share.cpus() + share.gpus() == 0 || !wants(run.user(), run.group(), share.machine())) continue;
      TRY_ASSIGN(pb::Use* const use, row(i, run.user(), run.group(), share.machine()));
      wire::add_seconds(*use->mutable_cores(), each, share.cpus());
      if (share.gpus() > 0) wire::add_seconds(*use->mutable_gpus(), each, share.gpus());
    }
  }
  return {};
}

Status UseSums::add(const pb::Use& sum) {
  if (!wants(sum.user(), sum.group(), sum.machine())) return {};
  const std::int64_t whole = sum.until() - sum.since();
  for (int i = first_period(sum.since()); i + 1 < query_.edges_size() && query_.edges(i) < sum.until(); ++i) {
    const std::int64_t part = overlap(sum.since(), sum.until(), query_.edges(i), query_.edges(i + 1));
    if (part == 0) continue;
    estimated_ = estimated_ || part != whole;
    TRY_ASSIGN(pb::Use* const use, row(i, sum.user(), sum.group(), sum.machine()));
    wire::add_use(*use, sum, static_cast<double>(part) / static_cast<double>(whole));
  }
  return {};
}

pb::UseBatch UseSums::take(std::size_t bytes) {
  pb::UseBatch batch;
  for (std::size_t taken = 0; taken < bytes && !rows_.empty();) {
    auto node = rows_.extract(rows_.begin());
    auto& [period, user, group, machine] = node.key();
    pb::Use& use = *batch.add_uses() = std::move(node.mapped());
    use.set_since(query_.edges(period));
    use.set_until(query_.edges(period + 1));
    use.set_user(std::move(user));
    use.set_group(std::move(group));
    use.set_machine(std::move(machine));
    taken += use.ByteSizeLong();
  }
  batch.set_last(rows_.empty());
  batch.set_estimated(estimated_);
  return batch;
}

}  // namespace gleaner::schedd
