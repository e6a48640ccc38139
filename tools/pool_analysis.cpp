#include "tools/pool_analysis.h"

#include <algorithm>
#include <ctime>
#include <set>

#include "base/text.h"
#include "classad/match.h"
#include "classad/print.h"
#include "job/attributes.h"
#include "job/charge.h"
#include "tools/listing.h"
#include "tools/pool_access.h"

namespace gleaner::tools {

using classad::ClassAd;

Result<PoolAnalyser> PoolAnalyser::open(const config::Config& config, wire::ScheddClient& schedd,
                                        const std::optional<std::string>& machine) {
  PoolAnalyser made(schedd);
  TRY_ASSIGN(auto collector, wire::CollectorClient::connect(config));
  pb::AdQuery query;
  for (const auto& [type, ads] :
       {std::pair{pb::AD_TYPE_DEMAND, &made.demands_}, {pb::AD_TYPE_EXPLANATION, &made.explanations_}}) {
    query.set_type(type);
    TRY_ASSIGN(std::vector<ClassAd> fetched, fetch_ads(collector, query));
    for (ClassAd& ad : fetched) {
      const std::string name = text_of(ad, job::attr::kName);
      ads->emplace(name, std::move(ad));
    }
  }
  query.set_type(pb::AD_TYPE_MACHINE);
  if (machine) query.set_constraint(fmt::format("Machine == {0} || Name == {0}", classad::quote(*machine)));
  TRY_ASSIGN(made.slots_, fetch_ads(collector, query));
  made.wholes_ = whole_slots(made.slots_);
  return made;
}

Result<const PoolAnalyser::Line*> PoolAnalyser::line_of(const std::string& owner) {
  if (const auto found = lines_.find(owner); found != lines_.end()) return &found->second;
  pb::JobQuery query;
  query.mutable_selection()->add_owners(owner);
  query.mutable_selection()->set_constraint("JobStatus == 1");
  for (const char* name : {"ClusterId", "ProcId", "JobPrio", "DemandName"}) query.add_projection(name);
  Line line;
  TRY(schedd_.query(query, [&line](const ClassAd& job) {
    const auto demand = job.get_string("DemandName");
    if (!demand) return;
    const job::Position position{.priority = number_of(job, job::attr::kJobPrio), .id = id_of(job)};
    line.jobs[position.id] = {position, *demand};
    line.by_demand[*demand].push_back(position);
  }));
  for (auto& [demand, positions] : line.by_demand) std::sort(positions.begin(), positions.end());
  return &(lines_[owner] = std::move(line));
}

const std::vector<bool>& PoolAnalyser::slots_for(const std::string& demand) {
  const auto [entry, is_new] = suitable_.try_emplace(demand, wholes_.size());
  if (!is_new || !demands_.contains(demand)) return entry->second;
  const ClassAd& ad = demands_.at(demand);
  const std::vector<classad::Expr> clauses = clauses_of(ad, wholes_);
  for (std::size_t each = 0; each < wholes_.size(); ++each) {
    const ClassAd& slot = wholes_[each].ad;
    entry->second[each] = meets_all(clauses, ad, slot) && classad::holds(start_of(slot), slot, &ad);
  }
  return entry->second;
}

bool PoolAnalyser::compete(const std::string& demand, const std::string& other) {
  const std::vector<bool>&ours = slots_for(demand), &theirs = slots_for(other);
  for (std::size_t each = 0; each < ours.size(); ++each) {
    if (ours[each] && theirs[each]) return true;
  }
  return false;
}

std::string PoolAnalyser::describe_share(const std::string& demand) {
  const ClassAd& own = explanations_.at(demand);
  std::map<std::int64_t, std::string> ahead;
  for (const auto& [name, other] : explanations_) {
    const std::int64_t place = number_of(other, "Place");
    if (place < number_of(own, "Place") && !ahead.contains(place) && compete(demand, name))
      ahead[place] = text_of(other, "Standing");
  }
  if (ahead.empty()) return {};
  const std::string more = ahead.size() > 1 ? fmt::format(" and {} more", ahead.size() - 1) : "";
  return fmt::format("By fair share, {} comes after {}{}.", text_of(own, "Standing"), ahead.begin()->second, more);
}

Result<Analysis> PoolAnalyser::analyse(const ClassAd& job) {
  const UnixTime now = std::time(nullptr);
  if (number_of(job, job::attr::kJobStatus) != static_cast<int>(job::JobStatus::idle))
    return tools::analyse(job, slots_, now);
  TRY_ASSIGN(const Line* line, line_of(text_of(job, job::attr::kOwner)));
  const auto own = line->jobs.find(id_of(job));
  if (own == line->jobs.end()) return tools::analyse(job, slots_, now);
  const auto& [position, own_demand] = own->second;

  Wait wait;
  for (const auto& [demand, positions] : line->by_demand) {
    const auto count =
        static_cast<std::uint64_t>(std::lower_bound(positions.begin(), positions.end(), position) - positions.begin());
    if (count == 0) continue;
    const bool same_share =
        demands_.contains(demand) && job::submitter_of(demands_.at(demand)) == job::submitter_of(job);
    if (demand == own_demand || (same_share && compete(own_demand, demand))) wait.jobs_ahead += count;
  }
  if (const auto found = explanations_.find(own_demand); found != explanations_.end()) {
    if (const classad::Expr* reasons = found->second.find("Reasons")) {
      for (const classad::Expr& reason : reasons->operands())
        wait.reasons.push_back(plain_text(classad::evaluate(reason, found->second)));
    }
    wait.share = describe_share(own_demand);
  }
  return tools::analyse(job, slots_, now, wait);
}

Result<Analysis> analyse_in_pool(const config::Config& config, wire::ScheddClient& schedd, const ClassAd& job) {
  TRY_ASSIGN(PoolAnalyser analyser, PoolAnalyser::open(config, schedd));
  return analyser.analyse(job);
}

}  // namespace gleaner::tools
