#include "classad/classad.h"

#include <algorithm>
#include <ctime>
#include <numeric>

#include "classad/evaluator.h"

namespace gleaner::classad {
namespace {

thread_local std::optional<std::int64_t> fixed_time;

// Hashes are spread evenly, so in a large ad a hash says where its name is, mostly to within kNear places.
constexpr std::size_t kNear = 8;
std::size_t likely_place(const Name& name, std::size_t size) { return (std::uint64_t{name.hash()} * size) >> 32; }

// The index of the first attribute that is not before `name`.
std::size_t place_of(const std::vector<Attribute>& attributes, const Name& name) {
  const Attribute* all = attributes.data();
  const std::uint32_t hash = name.hash();
  const auto is_before = [&](std::size_t index) {
    const std::uint32_t there = all[index].name.hash();
    return there < hash || (there == hash && all[index].name < name);
  };
  std::size_t low = 0;
  std::size_t high = attributes.size();
  if (high > kNear) {
    const std::size_t guess = likely_place(name, high);
    if (is_before(guess)) {
      for (low = guess + 1; low < high && low < guess + kNear; ++low) {
        if (!is_before(low)) return low;
      }
    } else {
      for (high = guess; high > 0 && high + kNear > guess; --high) {
        if (is_before(high - 1)) return high;
      }
    }
  }
  while (low < high) {
    const std::size_t middle = (low + high) / 2;
    if (is_before(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

constexpr auto kByName = [](const Attribute& a, const Attribute& b) { return a.name < b.name; };

// A stable sort. Hashes are spread evenly, so dealing by their top bits leaves very little to put right.
std::vector<Attribute> by_name(std::vector<Attribute>& attributes) {
  const auto pile_of = [&](const Attribute& each) { return likely_place(each.name, attributes.size()); };
  std::vector<std::size_t> starts(attributes.size() + 1);
  for (const Attribute& each : attributes) ++starts[pile_of(each) + 1];
  constexpr std::size_t kLargestPile = 16;
  if (*std::ranges::max_element(starts) > kLargestPile) {
    std::stable_sort(attributes.begin(), attributes.end(), kByName);
    return std::move(attributes);
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Attribute> sorted(attributes.size());
  for (Attribute& each : attributes) {
    const std::size_t place = starts[pile_of(each)]++;
    sorted[place] = std::move(each);
  }
  for (std::size_t next = 1; next < sorted.size(); ++next) {
    for (std::size_t at = next; at > 0 && kByName(sorted[at], sorted[at - 1]); --at)
      std::swap(sorted[at], sorted[at - 1]);
  }
  return sorted;
}

}  // namespace

ClassAd::ClassAd(std::vector<Attribute> attributes) : attributes_(std::move(attributes)) {
  if (!std::is_sorted(attributes_.begin(), attributes_.end(), kByName)) attributes_ = by_name(attributes_);
  std::size_t kept = 0;
  for (Attribute& attribute : attributes_) {
    if (kept > 0 && attributes_[kept - 1].name == attribute.name) {
      attributes_[kept - 1].expr = std::move(attribute.expr);
    } else {
      Attribute& place = attributes_[kept++];
      if (&place != &attribute) place = std::move(attribute);
    }
  }
  attributes_.resize(kept);
  attributes_.shrink_to_fit();
}

void ClassAd::set(Name name, Expr expr) {
  const std::size_t place = place_of(attributes_, name);
  if (place < size() && attributes_[place].name == name) {
    attributes_[place].expr = std::move(expr);
    return;
  }
  // Doubling would waste a third of a million-job queue.
  if (size() == attributes_.capacity()) attributes_.reserve(size() + size() / 8 + 4);
  attributes_.insert(begin() + static_cast<std::ptrdiff_t>(place), Attribute{std::move(name), std::move(expr)});
}

bool ClassAd::erase(const Name& name) {
  if (find_own(name) == nullptr) return false;
  attributes_.erase(begin() + static_cast<std::ptrdiff_t>(place_of(attributes_, name)));
  return true;
}

void ClassAd::update(const ClassAd& other) {
  std::vector<Attribute> added;
  for (const Attribute& attribute : other) {
    if (find_own(attribute.name) != nullptr) {
      set(attribute.name, attribute.expr);
    } else {
      added.push_back(attribute);
    }
  }
  if (added.empty()) return;
  std::vector<Attribute> merged(size() + added.size());
  std::merge(std::move_iterator(attributes_.begin()), std::move_iterator(attributes_.end()),
             std::move_iterator(added.begin()), std::move_iterator(added.end()), merged.begin(), kByName);
  attributes_ = std::move(merged);
}

const Expr* ClassAd::find_own(const Name& name) const {
  const std::size_t place = place_of(attributes_, name);
  return place < size() && attributes_[place].name == name ? &attributes_[place].expr : nullptr;
}

const Expr* ClassAd::find(const Name& name) const {
  for (const ClassAd* ad = this; ad != nullptr; ad = ad->parent_.get()) {
    if (const Expr* expr = ad->find_own(name)) return expr;
  }
  return nullptr;
}

void ClassAd::prefetch(std::span<const Name> names) const {
  constexpr std::size_t kPerCacheLine = 64 / sizeof(Attribute);
  for (const Name& name : names) {
    const std::size_t guess = likely_place(name, size());
    for (std::size_t at = guess - std::min(guess, kNear); at < std::min(size(), guess + kNear); at += kPerCacheLine) {
      __builtin_prefetch(&attributes_[at]);
    }
  }
}

ClassAd ClassAd::flattened() const {
  if (!parent_) return *this;
  ClassAd whole = parent_->flattened();
  whole.update(*this);
  return whole;
}

Value ClassAd::evaluate(const Name& name, const ClassAd* target) const {
  const Expr* expr = find(name);
  return expr != nullptr ? classad::evaluate(*expr, *this, target) : Value();
}

std::optional<bool> ClassAd::get_bool(const Name& name, const ClassAd* target) const {
  return evaluate(name, target).as_bool();
}

std::optional<std::int64_t> ClassAd::get_int(const Name& name, const ClassAd* target) const {
  return evaluate(name, target).as_int();
}

std::optional<double> ClassAd::get_real(const Name& name, const ClassAd* target) const {
  return evaluate(name, target).as_real();
}

std::optional<std::string> ClassAd::get_string(const Name& name, const ClassAd* target) const {
  return evaluate(name, target).as_string();
}

bool ClassAd::operator==(const ClassAd& other) const {
  if (attributes_ != other.attributes_) return false;
  return parent_ == other.parent_ || (parent_ && other.parent_ && *parent_ == *other.parent_);
}

Value evaluate(const Expr& expr, const ClassAd& my, const ClassAd* target) {
  if (std::optional<Value> value = expr.literal()) return std::move(*value);
  return Evaluator(my, target).run(expr);
}

bool holds(const Expr& expr, const ClassAd& my, const ClassAd* target) {
  return evaluate(expr, my, target).as_bool().value_or(false);
}

FixedTime::FixedTime(std::int64_t unix_seconds) : previous_(std::exchange(fixed_time, unix_seconds)) {}

FixedTime::~FixedTime() { fixed_time = previous_; }

std::int64_t current_time() {
  if (fixed_time) return *fixed_time;
  timespec now{};  // time() lags by a tick, so a timer set for a whole second could wake to find the one before.
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec;
}

}  // namespace gleaner::classad
