#include "negotiator/round.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <queue>
#include <tuple>

#include "classad/match.h"

namespace gleaner::negotiator {
namespace {

// A sifting keeps at least this many of the best slots, and is repeated for more if they run out.
constexpr std::size_t kFewestKept = 256;
constexpr std::size_t kRowsAtOnce = 2048;

struct Candidate {
  std::array<double, 6> score{};  // The first that differs decides, and higher is better.
  NameStart name{};
  Slot* slot = nullptr;
  std::uint64_t version = 0;  // Of the slot, when it was judged.
  bool sifted = false;        // Only the two sides' requirements have been tried so far.

  bool operator<(const Candidate& other) const {
    if (score != other.score) return score < other.score;
    return name != other.name ? name > other.name : slot->name() > other.slot->name();
  }
};

struct Candidates : std::priority_queue<Candidate> {
  const Bid* bid = nullptr;
  std::size_t most_kept = 0;
  std::optional<Candidate> best_left_out;

  bool may_lack_the_best() const { return best_left_out && (empty() || top() < *best_left_out); }
};

bool bid_goes_before(const Bid* a, const Bid* b) { return goes_before(*a->demand, *b->demand); }

// One submitter's bids. Only those that have come first have had their slots judged.
struct Line {
  std::deque<Bid*> bids;
  std::map<Bid*, Candidates> candidates;

  // The first bid's next job may be further back than the one that it has just placed.
  void keep_order() {
    if (bids.size() < 2 || !bid_goes_before(bids[1], bids[0])) return;
    const auto behind =
        std::find_if(bids.begin() + 2, bids.end(), [this](const Bid* bid) { return bid_goes_before(bids[0], bid); });
    std::rotate(bids.begin(), bids.begin() + 1, behind);
  }
};

double orderable(const classad::Value& value) {
  const double rank = value.as_real().value_or(0);
  return std::isnan(rank) ? 0 : rank;
}

class Player {
 public:
  Player(std::span<Bid> bids, OpenSlots& open, const Ranks& ranks, Referee& referee)
      : bids_(bids), open_(open), ranks_(ranks), referee_(referee), now_(referee.view().now.boot) {}

  // Gives one job a slot, if any job in the line can have one.
  bool serve(Line& line) {
    for (; !line.bids.empty(); line.candidates.erase(line.bids.front()), line.bids.pop_front()) {
      Bid& bid = *line.bids.front();
      if (bid.demand->unmatched_jobs() <= 0) continue;
      const auto [entry, is_new] = line.candidates.try_emplace(&bid);
      Candidates& candidates = entry->second;
      if (is_new) candidates = candidates_for(bid, bid.reasons);
      if (bid.demand->nodes() > 1) {
        if (serve_gang(*bid.demand, candidates)) return true;
        continue;
      }
      Slot* best = best_for(*bid.demand, candidates);
      if (best == nullptr) continue;
      if (!best->choosy() || !serve_favourite(*best, *bid.demand)) award(*bid.demand, *best);
      return true;
    }
    return false;
  }

  Round finish() { return std::move(round_); }

 private:
  Candidates candidates_for(const Bid& bid, Reasons& reasons) {
    if (bid.slots.size() >= ranks_.fewest_to_sift) {
      return sift(bid, std::max(kFewestKept, 2 * static_cast<std::size_t>(bid.demand->unmatched_jobs())), reasons);
    }
    Candidates candidates;
    for (Slot* slot : bid.slots) consider(*bid.demand, *slot, candidates, reasons);
    return candidates;
  }

  // Does for all the bid's slots at once what consider() does for one, but for the checks that best_for() can make
  // later.
  Candidates sift(const Bid& bid, std::size_t most_kept, Reasons& reasons) {
    Demand& demand = *bid.demand;
    for (Slot* slot : demand.vetoed_at.empty() ? std::span<Slot* const>() : bid.slots)
      demand.vetoed_at.erase(slot->name());
    Candidates candidates;
    candidates.bid = &bid;
    candidates.most_kept = most_kept;
    std::vector<Candidate> found;
    const classad::Table::Rows offered = open_.rows_of(bid.slots);
    for (std::size_t first = 0; first < offered.size(); first += kRowsAtOnce) {
      const auto rows = std::span(offered).subspan(first, std::min(kRowsAtOnce, offered.size() - first));
      rank_rows(demand, suitable_rows(demand, rows, reasons), candidates.best_left_out, found);
      if (found.size() <= most_kept) continue;
      const auto cut = found.begin() + static_cast<std::ptrdiff_t>(most_kept);
      std::nth_element(found.begin(), cut, found.end(), [](const Candidate& a, const Candidate& b) { return b < a; });
      candidates.best_left_out = *cut;
      found.erase(cut, found.end());
    }
    for (const Candidate& each : found) candidates.push(each);
    return candidates;
  }

  classad::Table::Rows suitable_rows(Demand& demand, std::span<const OpenSlots::Row> offered, Reasons& reasons) {
    const classad::Table::Rows wanted = open_.table().accepted_by(demand.ad(), offered);
    classad::Table::Rows rows = open_.table().accepting(demand.ad(), wanted);
    round_.pairs_judged += offered.size();
    reasons.rejected_by_job += offered.size() - wanted.size();
    reasons.rejected_by_machine += wanted.size() - rows.size();
    reasons.suitable += rows.size();
    if (demand.dependencies().reads_clock || open_.may_read_clock(demand)) {
      for_those_left_out(offered, wanted, [&](Slot& slot) { rejected_by_job(demand, slot); });
    }
    for_those_left_out(wanted, rows, [&](Slot& slot) { rejected_by_machine(demand, slot); });
    return rows;
  }

  // Adds those that are better than `floor`. It reads the table, and not the slots, which are far apart in memory.
  void rank_rows(const Demand& demand, const classad::Table::Rows& rows, const std::optional<Candidate>& floor,
                 std::vector<Candidate>& found) {
    classad::Table& table = open_.table();
    const std::vector<classad::Value> pre_job = table.evaluate_in_rows(demand.ad(), ranks_.pre_job, rows);
    const std::vector<classad::Value> post_job = table.evaluate_in_rows(demand.ad(), ranks_.post_job, rows);
    const std::vector<double> by_job = table.ranked_by(demand.ad(), rows);
    const std::vector<double> by_machine = table.ranking(demand.ad(), rows);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      Candidate each = candidate(demand, *open_.all()[rows[i]], open_.summary(rows[i]), pre_job[i], by_job[i],
                                 by_machine[i], post_job[i]);
      each.sifted = true;
      if (!floor || *floor < each) found.push_back(each);
    }
  }

  template <class Visit>
  void for_those_left_out(std::span<const OpenSlots::Row> rows, std::span<const OpenSlots::Row> kept, Visit visit) {
    for (const OpenSlots::Row row : rows) {
      if (kept.empty() || kept.front() != row) {
        visit(*open_.all()[row]);
      } else {
        kept = kept.subspan(1);
      }
    }
  }

  Candidate candidate(const Demand& demand, Slot& slot, const OpenSlots::Summary& summary,
                      const classad::Value& pre_job, double by_job, double by_machine,
                      const classad::Value& post_job) const {
    return {{orderable(pre_job), by_job, referee_.favours(demand, slot) ? 1.0 : 0.0, by_machine, orderable(post_job),
             -static_cast<double>(summary.free_cores)},
            summary.name,
            &slot};
  }

  void consider(Demand& demand, Slot& slot, Candidates& candidates, Reasons& reasons) {
    demand.vetoed_at.erase(slot.name());
    const auto verdict = judge(demand, slot);
    ++(reasons.*verdict);
    if (verdict != &Reasons::suitable) return;
    const classad::ClassAd& job = demand.ad();
    Candidate judged = candidate(demand, slot, {slot.free_cores(), start_of(slot.name())},
                                 classad::evaluate(ranks_.pre_job, slot.ad(), &job), classad::rank(job, slot.ad()),
                                 classad::rank(slot.ad(), job), classad::evaluate(ranks_.post_job, slot.ad(), &job));
    judged.version = slot.version();
    candidates.push(judged);
  }

  std::size_t Reasons::* judge(Demand& demand, Slot& slot) {
    if (!slot.open()) return &Reasons::taken;
    const auto refusal = demand.refusals.find(slot.name());
    if (refusal != demand.refusals.end() && refusal->second.until > now_) return &Reasons::refused_lately;
    ++round_.pairs_judged;
    if (!classad::accepts(demand.ad(), slot.ad())) {
      rejected_by_job(demand, slot);
      return &Reasons::rejected_by_job;
    }
    if (!classad::accepts(slot.ad(), demand.ad())) {
      rejected_by_machine(demand, slot);
      return &Reasons::rejected_by_machine;
    }
    return slot.portion_for(demand.ad()) ? &Reasons::suitable : &Reasons::too_small;
  }

  void rejected_by_job(Demand& demand, Slot& slot) {
    if (demand.dependencies().reads_clock) round_.timed_demands.insert(&demand);
    if (demand.dependencies().reads_clock_of(slot.dependencies())) round_.timed_slots.insert(&slot);
  }

  void rejected_by_machine(Demand& demand, Slot& slot) {
    if (slot.dependencies().reads_clock) round_.timed_slots.insert(&slot);
    if (slot.dependencies().reads_clock_of(demand.dependencies())) round_.timed_demands.insert(&demand);
  }

  // It stays among the candidates, to be judged again if it changes.
  Slot* best_for(Demand& demand, Candidates& candidates) {
    Reasons counted_already;
    while (true) {
      if (candidates.may_lack_the_best())
        candidates = sift(*candidates.bid, 16 * candidates.most_kept, counted_already);
      if (candidates.empty()) return nullptr;
      Slot& slot = *candidates.top().slot;
      const bool as_judged = candidates.top().version == slot.version() && !candidates.top().sifted;
      if (as_judged && !referee_.veto(demand, slot)) return &slot;
      candidates.pop();
      if (!as_judged) consider(demand, slot, candidates, counted_already);
    }
  }

  // All of a parallel job's nodes get a slot, or none does. So two such jobs never hold half the pool each.
  bool serve_gang(Demand& demand, Candidates& candidates) {
    const std::int64_t wanted = demand.nodes_at_once();
    // Until the schedd's answers have caught up with its ad, a job may only seem to lack some nodes.
    if (wanted < demand.nodes() && demand.held_jobs > 0) return false;
    std::vector<Award> granted;
    demand.shortfall.clear();
    for (Slot* best = nullptr; std::ssize(granted) < wanted && (best = best_for(demand, candidates)) != nullptr;) {
      granted.push_back(grant(demand, *best));
    }
    if (std::ssize(granted) == wanted) {
      for (Award& each : granted) record(std::move(each));
      return true;
    }
    const auto& slots = referee_.view().slots;
    const auto vetoed = demand.vetoed_at.empty() ? slots.end() : slots.find(*demand.vetoed_at.begin());
    if (const auto reason =
            granted.empty() || vetoed == slots.end() ? std::nullopt : referee_.veto(demand, vetoed->second)) {
      demand.shortfall =
          fmt::format("Only {} of its {} nodes could start. With those: {}", granted.size(), wanted, *reason);
    }
    for (const Award& each : granted) {
      referee_.take_back(each);
      open_.reread(*each.slot);
    }
    return false;
  }

  // If the machine prefers another waiting job to this one, gives that job its own best slot.
  bool serve_favourite(Slot& slot, const Demand& demand) {
    Bid* favourite = nullptr;
    double highest = classad::rank(slot.ad(), demand.ad());
    for (Bid& bid : bids_) {
      if (bid.demand->unmatched_jobs() <= 0 || bid.demand->nodes() > 1) continue;
      const double rank = classad::rank(slot.ad(), bid.demand->ad());
      const bool wins_tie = favourite != nullptr && rank == highest && goes_before(*bid.demand, *favourite->demand);
      if (!(rank > highest || wins_tie) || judge(*bid.demand, slot) != &Reasons::suitable) continue;
      if (referee_.veto(*bid.demand, slot)) continue;
      favourite = &bid;
      highest = rank;
    }
    if (favourite == nullptr) return false;
    const auto [entry, is_new] = favourites_.try_emplace(favourite);
    Reasons counted_elsewhere;
    if (is_new) entry->second = candidates_for(*favourite, counted_elsewhere);
    Slot* best = best_for(*favourite->demand, entry->second);
    award(*favourite->demand, best != nullptr ? *best : slot);
    return true;
  }

  void award(Demand& demand, Slot& slot) { record(grant(demand, slot)); }

  Award grant(Demand& demand, Slot& slot) {
    // A request that is random may not fit twice. The startd then refuses it.
    Award granted = referee_.grant(demand, slot, slot.portion_for(demand.ad()).value_or(Portion{.claims = 1}));
    open_.reread(slot);
    return granted;
  }

  void record(Award granted) {
    const auto [place, is_new] = award_of_.try_emplace({granted.slot, granted.demand}, round_.awards.size());
    if (!is_new && round_.awards[place->second].charge == granted.charge)
      return round_.awards[place->second].portion.add(granted.portion);
    place->second = round_.awards.size();
    round_.awards.push_back(std::move(granted));
  }

  std::span<Bid> bids_;
  OpenSlots& open_;
  std::map<Bid*, Candidates> favourites_;
  const Ranks& ranks_;
  Referee& referee_;
  Time now_;
  Round round_;
  std::map<std::pair<Slot*, Demand*>, std::size_t> award_of_;
};

}  // namespace

Round play_round(std::span<Bid> bids, OpenSlots& open, const Ranks& ranks, Referee& referee) {
  std::map<std::string, Line> lines;
  for (Bid& bid : bids) lines[bid.demand->submitter()].bids.push_back(&bid);

  // An award moves a whole group, so each group has a queue of its own. Of two submitters who stand level, the one
  // whose next job has waited longer goes first.
  using Turn = std::tuple<double, double, std::int64_t, job::JobId, std::string>;
  const Shares& shares = referee.view().shares;
  std::map<std::size_t, std::set<Turn>> turns;
  const auto queue_up = [&](const std::string& submitter, const Line& line) {
    const Standing standing = shares.standing(submitter);
    const job::Position& next = line.bids.front()->demand->position();
    turns[shares.groups().of(submitter)].emplace(standing.front(), standing.back(), next.queued_at, next.id, submitter);
  };
  for (auto& [submitter, line] : lines) {
    std::ranges::sort(line.bids, bid_goes_before);
    queue_up(submitter, line);
  }

  Player player(bids, open, ranks, referee);
  while (!turns.empty()) {
    const auto group = std::ranges::min_element(turns, {}, [&shares](const auto& each) {
      return shares.standing(std::get<std::string>(*each.second.begin()));
    });
    const std::string submitter = std::get<std::string>(group->second.extract(group->second.begin()).value());
    if (group->second.empty()) turns.erase(group);
    Line& line = lines.at(submitter);
    if (!player.serve(line)) continue;
    line.keep_order();
    queue_up(submitter, line);
  }
  return player.finish();
}

}  // namespace gleaner::negotiator
