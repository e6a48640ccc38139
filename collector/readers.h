// collector/readers.h: queries and subscriptions, which read the store a batch at a time while it changes.
// Each keeps only its place, so a slow reader costs no memory, and an ad that stays in the store is read exactly once.
#pragma once

#include <functional>
#include <set>
#include <utility>

#include "collector/store.h"
#include "wire/ad_series.h"

namespace gleaner::collector {

// Asked after each ad: whether the reader has had its turn.
using TurnOver = std::function<bool()>;

class Query {
 public:
  static Result<Query> from(const pb::AdQuery& request);

  // The batch may be empty without being the last.
  pb::AdBatch next_batch(const Store& store, const TurnOver& turn_over);

 private:
  Query(const pb::AdQuery& request, classad::Expr constraint);

  pb::AdType type_;
  classad::Expr constraint_;
  std::vector<classad::Name> first_read_;  // By the constraint.
  wire::AdSeries series_;
  std::uint64_t remaining_;
  Key place_;  // The last ad looked at.
};

// Whoever applies all that take() gives, in order, has the store's ads of the chosen types.
class Subscription {
 public:
  explicit Subscription(std::set<pb::AdType> types, std::optional<classad::Expr> machine_constraint = std::nullopt)
      : types_(std::move(types)), machine_constraint_(std::move(machine_constraint)) {}

  bool follows(pb::AdType type) const { return types_.contains(type); }
  bool caught_up() const { return !place_; }
  // Adds another batch of the ads that were there at the start.
  void catch_up(const Store& store);
  // Call after every change to the store.
  void note(const pb::AdChange& change, const Store& store);

  bool full() const;
  std::optional<pb::AdChanges> take();

 private:
  bool is_constrained(pb::AdType type) const { return type == pb::AD_TYPE_MACHINE && machine_constraint_; }
  void add(pb::AdChange change);
  void add_whole(const Key& key, const classad::ClassAd& ad);

  std::set<pb::AdType> types_;
  std::optional<classad::Expr> machine_constraint_;
  std::set<std::string> chosen_machines_;  // Under a constraint, those that the subscriber has.
  std::optional<Key> place_ = Key();       // The last ad sent while catching up.
  pb::AdChanges pending_;
  std::size_t pending_bytes_ = 0;
};

}  // namespace gleaner::collector
