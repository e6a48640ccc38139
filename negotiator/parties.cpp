#include "negotiator/parties.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "classad/match.h"
#include "job/parallel.h"

namespace gleaner::negotiator {
namespace {

using classad::ClassAd;
using classad::Expr;
using classad::Name;
namespace attr = job::attr;

const Name kIdleJobs{"IdleJobs"};
const Name kOldestQDate{"OldestQDate"};
const Name kStretches{"Stretches"};
const Name kAvailableGpus{"AvailableGPUs"};
const Name kPromisedTo{"PromisedTo"};
const Name kPreemptingRank{"PreemptingRank"};

constexpr std::size_t kMaxResources = 64;
// These keep every sum far from overflowing.
constexpr std::int64_t kMaxAmount = std::int64_t{1} << 50;
constexpr std::int64_t kMaxCores = 1'000'000;
constexpr std::int64_t kMaxIdleJobs = 1'000'000'000;

bool is_literal(const Expr& expr) { return expr.kind() == Expr::Kind::literal; }

Dependencies dependencies_of(const ClassAd& ad) {
  Dependencies found;
  std::set<Name> target;
  for (const auto& [name, expr] : ad) {
    if (is_literal(expr)) continue;
    const classad::References read = classad::references(expr, ad);
    const bool ticks = read.reads_clock || read.dynamic;
    if (ticks) found.ticking.push_back(name);
    if (name == attr::kRequirements) found.reads_clock = ticks;
    if (name == attr::kRequirements || name == attr::kRank) target.insert(read.target.begin(), read.target.end());
  }
  found.target.assign(target.begin(), target.end());
  return found;
}

}  // namespace

bool apply_to(ClassAd& ad, AdChange change) {
  if (change.whole) {
    ad = std::move(change.attributes);
    return true;
  }
  const bool only_values = std::all_of(change.attributes.begin(), change.attributes.end(), [&](const auto& each) {
    const Expr* old = ad.find(each.name);
    return old && is_literal(*old) && is_literal(each.expr);
  });
  ad.update(change.attributes);
  for (const Name& name : change.erased) ad.erase(name);
  return !only_values || !change.erased.empty();
}

std::string whole_name_of(const std::string& slot) {
  const std::size_t host = std::min(slot.find('@'), slot.size());
  return slot.substr(0, std::min(slot.find('_'), host)) + slot.substr(host);
}

bool Dependencies::reads_clock_of(const Dependencies& other) const {
  return std::any_of(other.ticking.begin(), other.ticking.end(),
                     [&](const Name& name) { return std::binary_search(target.begin(), target.end(), name); });
}

void Portion::add(const Portion& other, int sign) {
  claims += sign * other.claims;
  cores += sign * other.cores;
  for (const auto& [name, amount] : other.resources) {
    if ((resources[name] += sign * amount) == 0) resources.erase(name);
  }
}

void Slot::apply(AdChange change) {
  const ClassAd& ad = *advertised_;
  const bool was_dynamic = ad.get_bool(attr::kDynamicSlot).value_or(false);
  const bool reshaped = apply_to(*advertised_, std::move(change));
  // A dynamic slot is a piece that is already taken. It ends with its claim.
  const bool dynamic = ad.get_bool(attr::kDynamicSlot).value_or(false);
  if (reshaped || dynamic != was_dynamic) dependencies_ = dynamic ? Dependencies() : dependencies_of(ad);
  partitionable_ = ad.get_bool(attr::kPartitionableSlot).value_or(false);
  unclaimed_ = !dynamic && iequals(ad.get_string(attr::kState).value_or("Unclaimed"), "Unclaimed");
  user_ = partitionable_ || unclaimed_ ? "" : ad.get_string(attr::kRemoteUser).value_or("");
  cores_ = std::clamp<std::int64_t>(ad.get_int(attr::kCpus).value_or(1), 0, kMaxCores);
  resources_.clear();
  read_contest(dynamic);
  if (unclaimed_ || (!dynamic && !partitionable_ && (!user_.empty() || ad.get_string(attr::kState) == "Claimed")))
    read_resources();
  make_offer();
}

void Slot::read_contest(bool dynamic) {
  const ClassAd& ad = *advertised_;
  whole_name_ = dynamic ? whole_name_of(name_) : name_;
  const Expr* rank = ad.find(attr::kRank);
  choosy_ = rank != nullptr && !is_literal(*rank);
  promised_to_ = ad.get_string(kPromisedTo).value_or("");
  awaited_ = ad.contains(kPreemptingRank);
  const bool contestable = choosy_ && !partitionable_ && ad.get_string(attr::kState) == "Claimed" && !awaited_ &&
                           ad.get_bool("Draining") != true;
  rank_to_beat_ = contestable ? ad.get_real(attr::kCurrentRank) : std::nullopt;
}

void Slot::read_resources() {
  resources_.push_back({attr::kCpus, attr::kRequestCpus, cores_});
  for (const std::string& text :
       split("Memory Disk " + advertised_->get_string(attr::kMachineResources).value_or(""))) {
    const Name name(text);
    const std::optional<std::int64_t> amount = advertised_->get_int(name);
    const bool listed =
        std::any_of(resources_.begin(), resources_.end(), [&](auto& each) { return each.name == name; });
    if (!amount || listed) continue;
    resources_.push_back({name, "Request" + text, std::clamp<std::int64_t>(*amount, 0, kMaxAmount)});
    if (resources_.size() == kMaxResources) break;
  }
}

void Slot::make_offer() {
  ++version_;
  offer_ = ClassAd();
  offer_.chain_to(advertised_);
  for (Resource& resource : resources_) {
    const auto held = held_.resources.find(resource.name);
    resource.free = resource.advertised;
    if (held == held_.resources.end()) continue;
    resource.free = std::max<std::int64_t>(0, resource.advertised - held->second);
    offer_.set(resource.name, resource.free);
  }
  free_cores_ = unclaimed_ ? resources_.front().free : 0;
}

bool Slot::open() const { return free_cores_ > 0 && held_.claims < (partitionable_ ? kMaxClaimsInFlight : 1); }

double Slot::wanted_of(const Resource& resource, const ClassAd& job, const ClassAd& slot) {
  return std::max(std::ceil(job.get_real(resource.request, &slot).value_or(0)), resource.name == attr::kCpus ? 1.0 : 0);
}

bool Slot::would_suit(const ClassAd& job, std::span<const Slot* const> vacated) const {
  if (resources_.empty()) return false;
  ClassAd trial = offer_;
  for (const Resource& resource : resources_) {
    std::int64_t amount = resource.advertised;
    for (const Slot* piece : vacated) {
      if (piece != this)
        amount += std::clamp<std::int64_t>(piece->ad().get_int(resource.name).value_or(0), 0, kMaxAmount);
      amount = std::min(amount, kMaxAmount);
    }
    trial.set(resource.name, amount);
  }
  if (partitionable_ && trial.contains(kAvailableGpus)) {
    std::vector<Expr> gpus;
    const auto add_those_of = [&gpus](const ClassAd& ad) {
      if (const Expr* list = ad.find(kAvailableGpus))
        gpus.insert(gpus.end(), list->operands().begin(), list->operands().end());
    };
    add_those_of(offer_);
    for (const Slot* piece : vacated) add_those_of(piece->ad());
    trial.set(kAvailableGpus, Expr::list(std::move(gpus)));
  }
  const auto fits = [&](const Resource& each) { return wanted_of(each, job, trial) <= trial.get_real(each.name); };
  return std::ranges::all_of(resources_, fits) && classad::matches(job, trial);
}

std::optional<Portion> Slot::portion_for(const ClassAd& job) const {
  Portion portion{.claims = 1};
  for (const Resource& resource : resources_) {
    const double wanted = wanted_of(resource, job, offer_);
    if (!(wanted <= static_cast<double>(resource.free))) return std::nullopt;
    const std::int64_t taken = partitionable_ ? static_cast<std::int64_t>(wanted) : resource.free;
    if (taken > 0) portion.resources.emplace(resource.name, taken);
    if (resource.name == attr::kCpus) portion.cores = taken;
  }
  return portion;
}

void Slot::hold(const Portion& portion) {
  held_.add(portion);
  make_offer();
}

void Slot::release(const Portion& portion) {
  held_.add(portion, -1);
  make_offer();
}

bool Demand::apply(AdChange change) {
  const bool only_the_line_moved =
      !change.whole && change.erased.empty() &&
      std::all_of(change.attributes.begin(), change.attributes.end(), [](const auto& each) {
        return each.name == kIdleJobs || each.name == kOldestQDate || each.name == kStretches;
      });
  if (apply_to(ad_, std::move(change))) dependencies_ = dependencies_of(ad_);
  user_ = ad_.get_string(attr::kUser).value_or("");
  line_ = job::parse_stretches(ad_.get_string(kStretches).value_or(""));
  if (line_.empty())
    line_.push_back({{ad_.get_int(attr::kJobPrio).value_or(0), ad_.get_int(kOldestQDate).value_or(0)}});
  idle_jobs_ = std::clamp<std::int64_t>(ad_.get_int(kIdleJobs).value_or(0), 0, kMaxIdleJobs);
  nodes_ = job::node_count(ad_);
  if (only_the_line_moved) return false;
  submitter_ = job::submitter_of(ad_);
  const auto reads_slot = [this](const Name& name) {
    const Expr* expr = ad_.find(name);
    return expr != nullptr && !is_literal(*expr) && !classad::references(*expr, ad_).target.empty();
  };
  const bool varies =
      reads_slot(attr::kRequestCpus) || reads_slot(attr::kRequestGPUs) || reads_slot(attr::kConcurrencyLimits);
  fixed_charge_ = varies ? std::nullopt : std::optional(job::Charge::of(ad_, nullptr));
  return true;
}

const job::Position& Demand::position() const {
  std::int64_t ahead = held_jobs / nodes_;
  for (const job::Stretch& stretch : line_) {
    if (ahead < stretch.jobs) return stretch.first;
    ahead -= stretch.jobs;
  }
  return line_.back().first;
}

job::Charge Demand::charge_at(const Slot& slot) const {
  return fixed_charge_ ? *fixed_charge_ : job::Charge::of(ad_, &slot.ad());
}

}  // namespace gleaner::negotiator
