#include "schedd/demand.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "classad/codec.h"
#include "classad/match.h"
#include "job/avoidance.h"
#include "job/charge.h"
#include "job/parallel.h"
#include "job/resumption.h"

namespace gleaner::schedd {
namespace {

constexpr std::string_view kNamePrefix = "shape";

bool is_request(const classad::Name& name) { return istarts_with(name.text(), "Request"); }

const Shape* if_waiting(const Shape* shape) { return shape != nullptr && !shape->line.empty() ? shape : nullptr; }

void require_too(classad::ClassAd& ad, std::vector<classad::Expr> clauses) {
  if (clauses.empty()) return;
  const classad::Expr* own = ad.find(attr::kRequirements);
  clauses.push_back(own != nullptr ? *own : classad::Expr());
  for (classad::Expr& clause : clauses) clause = classad::Expr::parentheses(clause);
  ad.set(attr::kRequirements, classad::Expr::chain(classad::Op::logical_and, std::move(clauses)));
}

}  // namespace

void Demand::add(Job& job) {
  assert(job.shape == nullptr);
  job.priority = job.ad.get_int(attr::kJobPrio).value_or(0);
  job.shape = &shape_for(job);
  job.shape->line.insert(job.shape->line.end(), &job);
  job.shape->stretches.add({job.priority, job.ad.get_int(attr::kQDate).value_or(0), job.id});
  changed_.insert(job.shape->id);
}

void Demand::withdraw(Job& job) {
  if (job.shape == nullptr) return;
  job.shape->line.erase(&job);
  job.shape->stretches.remove(job.priority, job.id);
  changed_.insert(std::exchange(job.shape, nullptr)->id);
}

void Demand::set_significant(std::vector<classad::Name> names) {
  std::ranges::sort(names);
  if (names == significant_) return;
  significant_ = std::move(names);
  recent_ = {};
  std::vector<Job*> waiting;
  for (const auto& [id, shape] : shapes_) waiting.insert(waiting.end(), shape.line.begin(), shape.line.end());
  for (Job* job : waiting) {
    withdraw(*job);
    add(*job);
  }
}

void Demand::set_gathered(std::uint64_t shape, std::size_t claims) {
  const auto found = shapes_.find(shape);
  if (found == shapes_.end()) return;
  found->second.gathered = static_cast<std::int64_t>(claims);
  changed_.insert(shape);
}

void Demand::set_avoided(uid_t user, const std::vector<BlackHoles::Avoided>& machines) {
  avoidances_.erase(user);
  std::vector<std::string> hosts, reasons;
  for (const BlackHoles::Avoided& machine : machines) {
    hosts.push_back(machine.host);
    reasons.push_back(machine.reason);
  }
  if (!machines.empty()) {
    avoidances_[user].set(attr::kAvoidedMachines, join(hosts, ","));
    avoidances_[user].set(attr::kAvoidedMachinesReason, bounded(join(reasons, "; ")));
  }
  for (const auto& [id, shape] : shapes_) {
    if (shape.user == user) changed_.insert(id);
  }
}

const classad::ClassAd* Demand::avoidance_of(uid_t user) const {
  const auto found = avoidances_.find(user);
  return found == avoidances_.end() ? nullptr : &found->second;
}

std::set<classad::Name> Demand::visible_names(const classad::ClassAd& ad) const {
  std::set<classad::Name> names{attr::kRequirements,
                                attr::kRank,
                                attr::kOwner,
                                attr::kUser,
                                attr::kAccountingGroup,
                                attr::kConcurrencyLimits,
                                attr::kJobUniverse,
                                attr::kAllowedExecuteDuration,
                                attr::kAllowedJobDuration,
                                kLastFailedMachine,
                                attr::kLastCheckpointPlatform,
                                attr::kRestoreFailedOn};
  if (job::is_parallel(ad)) names.insert(attr::kMinHosts);
  names.insert(significant_.begin(), significant_.end());
  const classad::ClassAd whole = ad.flattened();
  for (const classad::Attribute& attribute : whole) {
    if (is_request(attribute.name)) names.insert(attribute.name);
  }
  for (const classad::Name& name : std::vector(names.begin(), names.end())) {
    const classad::Expr* expr = ad.find(name);
    if (expr == nullptr) continue;
    const classad::References used = classad::references(*expr, ad);
    names.insert(used.mine.begin(), used.mine.end());
    names.insert(used.target.begin(), used.target.end());  // A bare name would be the job's, if it had one.
    if (!used.dynamic) continue;
    for (const classad::Attribute& attribute : whole) names.insert(attribute.name);
    names.insert(attr::kProcId);  // Every job has its own, so none takes its cluster's shape.
  }
  return names;
}

Shape& Demand::shape_of(const classad::ClassAd& ad, const std::set<classad::Name>& names, uid_t user) {
  classad::ClassAd visible;
  for (const classad::Name& name : names) {
    if (const classad::Expr* expr = ad.find(name)) visible.set(name, *expr);
  }
  std::string key = fmt::format("{}\n{}", user, classad::encode(visible));
  if (const auto found = by_key_.find(key); found != by_key_.end()) return *found->second;
  require_too(visible, job::resumption_clauses(ad));
  const std::uint64_t id = ++last_id_;
  Shape& shape = shapes_[id] = {id, user, std::move(key), std::move(visible), job::submitter_of(ad)};
  by_key_[shape.key] = &shape;
  return shape;
}

Shape& Demand::shape_for(const Job& job) {
  const Cluster& cluster = *job.cluster;
  if (recent_.cluster != cluster.id) recent_ = {cluster.id, visible_names(*cluster.ad)};
  const bool differs = std::any_of(job.ad.begin(), job.ad.end(), [this](const classad::Attribute& own) {
    return recent_.names.contains(own.name) || is_request(own.name);
  });
  if (differs) return shape_of(job.ad, visible_names(job.ad), cluster.user);
  if (!shapes_.contains(recent_.shape)) recent_.shape = shape_of(*cluster.ad, recent_.names, cluster.user).id;
  return shapes_.at(recent_.shape);
}

const Shape* Demand::by_name(std::string_view name) const {
  if (!name.starts_with(kNamePrefix)) return nullptr;
  name.remove_prefix(kNamePrefix.size());
  return by_id(parse_int(name.substr(0, name.find('@'))).value_or(0));
}

const Shape* Demand::by_key(const std::string& key) const {
  const auto found = by_key_.find(key);
  return if_waiting(found == by_key_.end() ? nullptr : found->second);
}

const Shape* Demand::by_id(std::uint64_t id) const {
  const auto found = shapes_.find(id);
  return if_waiting(found == shapes_.end() ? nullptr : &found->second);
}

classad::ClassAd Demand::describe(const Shape& shape) const {
  using classad::Expr;
  classad::ClassAd ad = shape.ad;
  ad.set("IdleJobs", std::ssize(shape.line) * job::node_count(shape.ad) - shape.gathered);
  ad.set(attr::kJobPrio, shape.first().priority);
  ad.set("OldestQDate", shape.first().ad.get_int(attr::kQDate).value_or(0));
  ad.set("Stretches", shape.stretches.text());
  ad.set("ScheddName", context_.settings.host);
  ad.set("ScheddAddress", context_.settings.address);
  if (const classad::ClassAd* avoidance = avoidance_of(shape.user)) {
    ad.update(*avoidance);
    require_too(ad, {job::avoidance_clause()});
  }
  if (ad.contains(kLastFailedMachine)) {
    static const Expr kFailedHere = classad::must_parse("TARGET.Machine =?= MY.LastFailedMachine");
    const Expr* rank = ad.find(attr::kRank);
    ad.set(attr::kRank, Expr::conditional(kFailedHere, Expr::of(-1e30), rank != nullptr ? *rank : Expr::of(0)));
  }
  return ad;
}

std::string Demand::name_of(const Shape& shape) const {
  return fmt::format("{}{}@{}", kNamePrefix, shape.id, context_.settings.host);
}

std::vector<wire::AdUpdate> Demand::take_changes() {
  std::vector<wire::AdUpdate> changes;
  for (const std::uint64_t id : std::exchange(changed_, {})) {
    const Shape& shape = shapes_.at(id);
    wire::AdUpdate& change = changes.emplace_back(wire::AdUpdate{pb::AD_TYPE_DEMAND, name_of(shape)});
    if (shape.line.empty()) {
      by_key_.erase(shape.key);
      shapes_.erase(id);
    } else {
      change.ad = describe(shape);
    }
  }
  return changes;
}

}  // namespace gleaner::schedd
