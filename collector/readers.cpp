#include "collector/readers.h"

#include <fmt/core.h>

#include "classad/codec.h"
#include "classad/match.h"
#include "wire/convert.h"
#include "wire/frame.h"

namespace gleaner::collector {
namespace {

constexpr int kMaxProjection = 10'000;
// What an item adds to a message besides its text.
constexpr std::size_t kItemOverhead = 16;
// Waiting for memory is most of a query, so each ad is called for this long before its turn.
constexpr int kAdsAhead = 8;

// Most ads fail an early clause, and the rest of them is never read.
std::vector<classad::Name> names_read_first(const classad::Expr& constraint) {
  constexpr std::size_t kMostNames = 3;
  std::vector<classad::Name> names;
  for (const classad::Expr& clause : classad::conjuncts(constraint)) {
    const classad::References read = classad::references(clause, classad::ClassAd());
    names.insert(names.end(), read.mine.begin(), read.mine.end());
    names.insert(names.end(), read.target.begin(), read.target.end());
    if (names.size() >= kMostNames) break;
  }
  names.resize(std::min(names.size(), kMostNames));
  return names;
}

}  // namespace

Result<Query> Query::from(const pb::AdQuery& request) {
  if (request.projection_size() > kMaxProjection) {
    return Diagnostic{fmt::format("a query may name at most {} attributes", kMaxProjection), "ask for whole ads"};
  }
  TRY_ASSIGN(classad::Expr constraint, wire::decode_constraint(request.constraint()));
  return Query(request, std::move(constraint));
}

Query::Query(const pb::AdQuery& request, classad::Expr constraint)
    : type_(request.type()),
      constraint_(std::move(constraint)),
      first_read_(names_read_first(constraint_)),
      series_(request),
      remaining_(request.limit() == 0 ? UINT64_MAX : request.limit()),
      place_{.type = type_} {}

pb::AdBatch Query::next_batch(const Store& store, const TurnOver& turn_over) {
  pb::AdBatch batch;
  std::size_t bytes = 0;
  const auto first = store.ads().upper_bound(place_), end = store.ads().end();
  auto ahead = first;
  for (int step = 0; step < kAdsAhead && ahead != end; ++step) ++ahead;
  for (auto each = first; each != end && remaining_ > 0; ++each) {
    const auto& [key, entry] = *each;
    if (type_ != pb::AD_TYPE_ANY && key.type != type_) break;
    if (ahead != end) (ahead++)->second.ad.prefetch(first_read_);
    if (classad::holds(constraint_, entry.ad)) {
      bytes += series_.add(entry.ad, batch);
      --remaining_;
    }
    if (bytes >= wire::kBatchBytes || turn_over()) {
      place_ = key;
      return batch;
    }
  }
  batch.set_last(true);
  return batch;
}

void Subscription::catch_up(const Store& store) {
  if (!place_) return;
  auto each = store.ads().upper_bound(*place_);
  while (each != store.ads().end()) {
    const auto& [key, entry] = *each;
    if (!follows(key.type)) {
      each = store.ads().lower_bound({static_cast<pb::AdType>(key.type + 1), ""});
      continue;
    }
    if (!is_constrained(key.type) || classad::holds(*machine_constraint_, entry.ad)) add_whole(key, entry.ad);
    if (full()) {
      place_ = key;
      return;
    }
    ++each;
  }
  place_.reset();
  pending_.set_synchronised(true);
}

void Subscription::note(const pb::AdChange& change, const Store& store) {
  if (!follows(change.type())) return;
  const Key key{change.type(), change.name()};
  if (place_ && key > *place_) return;  // Catching up has yet to reach it.
  if (!is_constrained(key.type)) return add(change);
  const Store::Entry* entry = store.find(key);
  if (entry != nullptr && classad::holds(*machine_constraint_, entry->ad)) {
    return chosen_machines_.contains(key.name) ? add(change) : add_whole(key, entry->ad);
  }
  if (chosen_machines_.erase(key.name) == 0) return;
  pb::AdChange removal;
  removal.set_type(key.type);
  removal.set_name(key.name);
  removal.set_kind(pb::AdChange::REMOVE);
  add(std::move(removal));
}

void Subscription::add(pb::AdChange change) {
  pending_bytes_ += change.ByteSizeLong() + kItemOverhead;
  *pending_.add_changes() = std::move(change);
}

void Subscription::add_whole(const Key& key, const classad::ClassAd& ad) {
  if (is_constrained(key.type)) chosen_machines_.insert(key.name);
  pb::AdChange change;
  change.set_type(key.type);
  change.set_name(key.name);
  change.set_attributes(classad::encode(ad));
  add(std::move(change));
}

bool Subscription::full() const { return pending_bytes_ >= wire::kBatchBytes; }

std::optional<pb::AdChanges> Subscription::take() {
  if (pending_.changes().empty() && !pending_.synchronised()) return std::nullopt;
  pending_bytes_ = 0;
  return std::exchange(pending_, {});
}

}  // namespace gleaner::collector
