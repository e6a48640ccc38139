#include "negotiator/outlook.h"

#include <algorithm>
#include <cmath>

#include "classad/match.h"
#include "job/attributes.h"

namespace gleaner::negotiator {

Outlook::Outlook(const Layout& layout, const Machine& machine, const Demand& demand, bool may_evict, Time now)
    : each_(machine.taken_by(demand)),
      unclaimed_(machine.unclaimed()),
      capacity_(unclaimed_),
      all_cores_(each_.cores() * static_cast<double>(demand.nodes())),
      rank_(classad::rank(machine.whole->ad(), demand.ad())),
      may_evict_(may_evict),
      now_(now) {
  for (Piece& piece : layout.pieces_of(machine)) {
    capacity_ += piece.size;
    const classad::ClassAd& ad = piece.slot->ad();
    const bool movable =
        !piece.slot->awaited() &&
        (piece.asked_to_leave || is_movable(ad, piece.size, ad.get_real(job::attr::kCurrentRank).value_or(rank_)));
    if (movable || piece.ends_by) (movable ? movable_ : ending_).push_back(std::move(piece));
  }
  std::ranges::stable_sort(ending_, {}, &Piece::ends_by);
}

std::int64_t Outlook::most_nodes() const {
  double most = each_.kinds() == 0 ? 0 : kMaxClaimsInFlight;
  for (std::size_t kind = 0; kind < each_.kinds(); ++kind) {
    if (each_[kind] > 0) most = std::min(most, std::floor(capacity_[kind] / each_[kind]));
  }
  return static_cast<std::int64_t>(most);
}

// Only the larger moves the smaller, so two jobs never take turns at moving each other.
bool Outlook::is_movable(const classad::ClassAd& ad, const Amounts& size, double rank) const {
  return may_evict_ && is_standard(ad) && rank <= rank_ &&
         std::pair(size.cores(), size.memory()) < std::pair(all_cores_, each_.memory());
}

Outlook::Wait Outlook::wait_for(std::int64_t nodes) const {
  Amounts lacking = room(nodes);
  lacking -= unclaimed_;
  for (const Piece& piece : movable_) lacking -= piece.size;
  Wait wait{.until = now_};
  for (auto piece = ending_.begin(); piece != ending_.end() && !Amounts().covers(lacking); ++piece) {
    lacking -= piece->size;
    wait.until = std::max(now_, *piece->ends_by);
  }
  for (std::size_t kind = 0; kind < lacking.kinds(); ++kind) {
    if (lacking[kind] <= 0) continue;
    wait.unforeseen_cores = std::max(wait.unforeseen_cores, capacity_.cores() * lacking[kind] / capacity_[kind]);
  }
  return wait;
}

Amounts Outlook::to_keep(std::int64_t nodes, Time until) const {
  Amounts kept = room(nodes);
  for (const Piece& piece : movable_) kept -= piece.size;
  for (const Piece& piece : ending_) {
    if (*piece.ends_by <= until) kept -= piece.size;
  }
  return kept;
}

bool Outlook::is_ready(std::int64_t nodes) const { return unclaimed_.covers(to_keep(nodes, Time::min())); }

std::vector<Slot*> Outlook::to_move(std::int64_t nodes) const {
  return cheapest_to_free(room(nodes) -= unclaimed_, movable_, now_);
}

}  // namespace gleaner::negotiator
