// schedd/demand.h: the jobs that wait for a slot, grouped into shapes that matching can't tell apart.
// The negotiator sees one ad for each shape, however many jobs it has.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "job/line.h"
#include "schedd/black_holes.h"
#include "schedd/context.h"
#include "schedd/job.h"
#include "wire/published_ads.h"

namespace gleaner::schedd {

// A job that fails on a workstation prefers another for its next run.
inline const classad::Name kLastFailedMachine{"LastFailedMachine"};

struct InLine {
  bool operator()(const Job* a, const Job* b) const {
    return a->priority != b->priority ? a->priority > b->priority : a->id < b->id;
  }
};

struct Shape {
  std::uint64_t id = 0;  // Later shapes have higher ones.
  uid_t user = 0;
  std::string key;  // The same for the same shape, even once it has been empty.
  classad::ClassAd ad;
  std::string submitter;
  job::Stretches stretches;  // Of `line`.
  std::set<Job*, InLine> line;
  std::int64_t gathered = 0;  // Claims in hand for the next of its parallel jobs.

  Job& first() const { return **line.begin(); }
};

class Demand {
 public:
  explicit Demand(const Context& context) : context_(context) {}

  void add(Job& job);
  void withdraw(Job& job);
  // The job attributes that machines' policies read. Regroups every job if they have changed.
  void set_significant(std::vector<classad::Name> names);
  void set_gathered(std::uint64_t shape, std::size_t claims);
  void set_avoided(uid_t user, const std::vector<BlackHoles::Avoided>& machines);
  // The attributes of job/avoidance.h, or null if that user avoids nothing.
  const classad::ClassAd* avoidance_of(uid_t user) const;

  // These give null for a shape with no job in line.
  const Shape* by_name(std::string_view name) const;
  const Shape* by_key(const std::string& key) const;
  const Shape* by_id(std::uint64_t id) const;
  const std::map<std::uint64_t, Shape>& shapes() const { return shapes_; }

  std::string name_of(const Shape& shape) const;  // Of its Demand ad.
  std::vector<wire::AdUpdate> take_changes();

 private:
  // The shape of a cluster's jobs that set none of `names` for themselves: nearly all of them.
  struct ClusterShape {
    std::int32_t cluster = 0;
    std::set<classad::Name> names;
    std::uint64_t shape = 0;
  };

  std::set<classad::Name> visible_names(const classad::ClassAd& ad) const;
  Shape& shape_of(const classad::ClassAd& ad, const std::set<classad::Name>& names, uid_t user);
  Shape& shape_for(const Job& job);
  classad::ClassAd describe(const Shape& shape) const;

  const Context& context_;
  std::vector<classad::Name> significant_;
  std::map<std::uint64_t, Shape> shapes_;
  std::unordered_map<std::string_view, Shape*> by_key_;
  std::map<uid_t, classad::ClassAd> avoidances_;
  std::set<std::uint64_t> changed_;
  std::uint64_t last_id_ = 0;
  ClusterShape recent_;
};

}  // namespace gleaner::schedd
