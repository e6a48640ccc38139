// The errands that read who has used the pool, and who deserves it.
#include <map>
#include <nlohmann/json.hpp>

#include "job/attributes.h"
#include "tools/listing.h"
#include "tools/periods.h"
#include "tools/pool_access.h"
#include "tools/web_server/errand.h"
#include "wire/use.h"

namespace gleaner::tools::web_server {
namespace {

constexpr std::int64_t kUsualUsageSeconds = std::int64_t{30} * 86'400;

double all_seconds(const pb::Seconds& seconds) {
  return seconds.kept() + seconds.lost() + seconds.discarded() + seconds.suspended() + seconds.running();
}

struct Share {
  std::int64_t cores = 0, wanted_cores = 0, running = 0, idle = 0, held = 0;
  std::optional<double> priority, factor;

  // As the negotiator has it, the shares of those who want any are in inverse proportion to their priorities.
  double weight() const { return priority > 0 && wanted_cores > 0 ? 1 / *priority : 0; }
};

Result<std::map<std::string, Share>> shares_by_user(const config::Config& config) {
  TRY_ASSIGN(auto collector, wire::CollectorClient::connect(config));
  std::map<std::string, Share> shares;
  const auto share_of = [&](const classad::ClassAd& ad) -> Share& {
    const std::string name = text_of(ad, job::attr::kName);
    return shares[name.substr(0, name.find('@'))];
  };
  pb::AdQuery query;
  query.set_type(pb::AD_TYPE_SUBMITTER);
  TRY(collector.query(query, [&](const classad::ClassAd& ad) {
    Share& share = share_of(ad);
    share.running += number_of(ad, "RunningJobs");
    share.idle += number_of(ad, "IdleJobs");
    share.held += number_of(ad, "HeldJobs");
  }));
  query.set_type(pb::AD_TYPE_ACCOUNTING);
  query.set_constraint("IsAccountingGroup =!= true");
  TRY(collector.query(query, [&](const classad::ClassAd& ad) {
    Share& share = share_of(ad);
    share.cores += number_of(ad, "WeightedResourcesUsed");
    share.wanted_cores += number_of(ad, "Requested");
    share.priority = ad.get_real("Priority");
    share.factor = ad.get_real("PriorityFactor");
  }));
  return shares;
}

}  // namespace

Result<Response> get_usage(Errand& errand) {
  TRY_ASSIGN(const std::string by, errand.call.choice("by", {"user", "group", "machine", "day"}));
  TRY_ASSIGN(const auto given_since, errand.call.number("since", 0, wire::kLatestUseEdge));
  TRY_ASSIGN(const auto given_until, errand.call.number("until", 0, wire::kLatestUseEdge));
  const UnixTime until = given_until.value_or(Now::read().wall + 1);
  const UnixTime since = given_since.value_or(std::max<UnixTime>(until - kUsualUsageSeconds, 0));
  if (since >= until) return refusal(Refusal::bad_request, {"since must come before until"});
  const Result<std::vector<UnixTime>> edges = by == "day" ? period_edges(since, until, by) : std::vector{since, until};
  if (!edges) return refusal(Refusal::bad_request, {edges.error().cause, "ask for a shorter time"});

  pb::UseQuery query;
  query.mutable_edges()->Add(edges->begin(), edges->end());
  query.set_by_user(by == "user");
  query.set_by_group(by == "group");
  query.set_by_machine(by == "machine");
  TRY_ASSIGN(const pb::UseBatch batch, errand.schedd.use(query));
  Json rows = Json::array();
  for (const pb::Use& use : batch.uses()) {
    const std::string key =
        by == "day" ? local_time(use.since(), "%Y-%m-%d") : use.user() + use.group() + use.machine();
    rows.push_back({{"key", key},
                    {"core_seconds", all_seconds(use.cores())},
                    {"kept_core_seconds", use.cores().kept()},
                    {"lost_core_seconds", use.cores().lost()},
                    {"gpu_seconds", all_seconds(use.gpus())}});
  }
  return web::json_response({{"since", since}, {"until", until}, {"rows", std::move(rows)}});
}

Result<Response> list_shares(Errand& errand) {
  TRY_ASSIGN(const auto shares, shares_by_user(errand.config));
  double all_weights = 0;
  for (const auto& [user, share] : shares) all_weights += share.weight();
  Json users = Json::array();
  for (const auto& [user, share] : shares) {
    users.push_back({{"user", user},
                     {"cores", share.cores},
                     {"jobs_running", share.running},
                     {"jobs_idle", share.idle},
                     {"jobs_held", share.held},
                     {"priority", share.priority ? Json(*share.priority) : Json()},
                     {"factor", share.factor ? Json(*share.factor) : Json()},
                     {"fair_share", share.weight() > 0 ? Json(share.weight() / all_weights) : Json()}});
  }
  return web::json_response({{"users", std::move(users)}});
}

}  // namespace gleaner::tools::web_server
