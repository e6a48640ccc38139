// negotiator/limits.h: the most that may run at once: concurrency limits, caps on users and groups, the quotas of
// groups that take no surplus, and the ceilings that condor_userprio sets.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "config/named.h"
#include "negotiator/policy.h"

namespace gleaner::negotiator {

struct Ceilings {
  std::map<std::string, std::optional<double>> licences;  // Nothing: the knob is not a number.
  std::map<std::string, double> default_in_set;
  std::optional<double> default_licences;
  std::array<config::NamedCap, 3> per_user, per_group;  // Jobs, cores and GPUs.

  static Result<Ceilings> from(const config::Config& config);
};

// What a job takes, with all of its nodes.
struct Need {
  job::Charge each;
  std::int64_t nodes = 1;
};

struct Shortage {
  std::set<std::string> limits;  // Those of which too little is free, in words.
  bool several = false;          // It needs more than one unit of some,
  bool hopeless = false;         // or more than the whole.
};

class Limits : public Policy {
 public:
  void configure(Ceilings ceilings) { ceilings_ = std::move(ceilings); }

  // The first limit that would be passed if a job started, once another, if any, had ended.
  std::optional<std::string> obstacle(const job::Charge& starting, const job::Charge* ending, const View& view) const;
  Shortage shortage(const Need& need, const View& view) const;
  // A limit that has too little for both, in words.
  std::optional<std::string> contested(const Need& need, const job::Charge& other, bool other_runs,
                                       const View& view) const;

  std::optional<std::string> veto(const Demand& demand, const Slot& slot, const View& view) const override;
  bool relented(const View& view) override;
  // If it counts against a limit that has been passed.
  bool reclaims(const job::Charge& running, const View& view) const override;
  void explain(const Demand& demand, const View& view, std::vector<std::string>& reasons) const override;

 private:
  // What is in use of one limit, besides any job that is ending, and what the job at hand takes.
  struct Gauge {
    double used = 0, taken = 0, most = 0;
    std::string_view unit, whose, source;
    bool is_licence = false;
    double freed = 0;  // By the job that is ending.

    std::string name() const;
  };

  template <class Visit>
  bool any_gauge(const job::Charge& charge, const job::Charge* ending, const Shares& shares, Visit visit) const;
  std::optional<Gauge> licence_gauge(const std::string& name) const;
  bool apply_at_all(const job::Charge& charge, const Shares& shares) const;

  Ceilings ceilings_;
  std::uint64_t seen_relief_ = 0;
};

}  // namespace gleaner::negotiator
