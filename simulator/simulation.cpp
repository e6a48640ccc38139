#include "simulator/simulation.h"

#include <algorithm>

#include "simulator/workstation.h"

namespace gleaner::simulator {
namespace {

// Submits one stream's jobs.
class StreamUser {
 public:
  StreamUser(Site& site, SubmitHost& home, const Stream& stream, std::size_t number)
      : site_(site),
        home_(home),
        stream_(stream),
        chance_(site.chance(std::to_string(number) + stream.kind.account)),
        left_(stream.count),
        wanted_(stream.backlog),
        next_(site.agenda, [this] { submit(); }) {
    site.books.account(stream.kind.account);
    next_.at(stream.from);
  }

  // With its backlog in the queue, it has more to submit only when one of those starts.
  bool has_plans() const { return next_.pending(); }
  Duration last_planned() const { return stream_.endless() ? stream_.from : last_planned_; }

 private:
  void submit() {
    if (site_.agenda.now() > stream_.until) return;
    last_planned_ = site_.agenda.now();
    std::vector<Duration> runtimes(std::min(left_, stream_.backlog > 0 ? std::exchange(wanted_, 0) : stream_.batch));
    for (Duration& runtime : runtimes) runtime = chance_.draw(stream_.runtime);
    left_ -= std::ssize(runtimes);
    home_.submit(stream_.kind, runtimes, [this](bool started) {
      if (stream_.backlog == 0 || left_ == 0) return;
      ++wanted_;
      next_.within(started ? kLatency : 1min);  // Or a policy that drops every job would stop the clock.
    });
    if (!stream_.every || left_ == 0) return;
    const Duration next = site_.agenda.now() + chance_.draw(*stream_.every);
    if (next <= stream_.until) next_.at(last_planned_ = next);
  }

  Site& site_;
  SubmitHost& home_;
  const Stream& stream_;
  Chance chance_;
  std::int64_t left_, wanted_;
  Duration last_planned_ = stream_.from;
  Alarm next_;
};

class Simulation {
 public:
  Simulation(const Study& study, const Witness& witness) : site_{study, witness} {
    for (const Fleet& fleet : study.fleets) {
      for (std::int64_t number = 1; number <= fleet.count; ++number)
        workstations_.emplace_back(site_, manager_, home_, fleet, number, last_claim_);
      site_.books.machines += fleet.count;
      site_.books.cores += fleet.count * fleet.cores();
    }
    for (const Stream& stream : study.workload.streams) users_.emplace_back(site_, home_, stream, users_.size());
    if (!study.workload.arrivals.empty()) arrival_.at(study.workload.arrivals.front().at);
  }

  Result<Books> run() {
    if (site_.study.duration > 0s) {
      TRY(run_until(site_.study.duration));
    } else {
      while (!is_over()) TRY(run_until(site_.agenda.now() + 1min));
    }
    const classad::FixedTime fixed(site_.now().wall);
    for (Workstation& workstation : workstations_) workstation.close_books();
    home_.close_books();
    site_.books.end = site_.agenda.now();
    return site_.books;
  }

 private:
  Status run_until(Duration end) {
    while (site_.agenda.has_event_by(end)) {
      const Callback event = site_.agenda.take_event();
      const classad::FixedTime fixed(site_.now().wall);
      event();
      if (site_.failure) return *site_.failure;
    }
    site_.agenda.skip_to(end);
    return {};
  }

  bool is_over() {
    const Duration now = site_.agenda.now();
    if (now >= kLongestTime) return true;
    if (now <= site_.study.warm_up || arrival_.pending()) return false;
    if (home_.empty() && std::ranges::none_of(users_, &StreamUser::has_plans)) return true;
    const std::vector<Arrival>& arrivals = site_.study.workload.arrivals;
    Duration last = std::max(site_.study.warm_up, arrivals.empty() ? 0s : arrivals.back().at);
    for (const StreamUser& user : users_) last = std::max(last, user.last_planned());
    return now >= last + kWeek;
  }

  void arrive() {
    const std::vector<Arrival>& arrivals = site_.study.workload.arrivals;
    const Arrival& arrival = arrivals[arrived_++];
    home_.submit(*arrival.kind, {arrival.runtime});
    if (arrived_ < arrivals.size()) arrival_.at(arrivals[arrived_].at);
  }

  Site site_;
  Manager manager_{site_};
  SubmitHost home_{site_, manager_};
  std::uint64_t last_claim_ = 0;
  std::deque<Workstation> workstations_;
  std::deque<StreamUser> users_;
  std::size_t arrived_ = 0;
  Alarm arrival_{site_.agenda, [this] { arrive(); }};
};

}  // namespace

Result<Books> simulate(const Study& study, const Witness& witness) {
  const classad::FixedTime fixed(kFirstMidnight);
  return Simulation(study, witness).run();
}

}  // namespace gleaner::simulator
