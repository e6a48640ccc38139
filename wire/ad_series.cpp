#include "wire/ad_series.h"

#include <algorithm>

#include "classad/codec.h"
#include "classad/match.h"

namespace gleaner::wire {

AdSeries::AdSeries(std::vector<classad::Name> names, bool takes_differences)
    : names_(std::move(names)), takes_differences_(takes_differences) {
  std::ranges::stable_sort(names_);
  names_.erase(std::unique(names_.begin(), names_.end()), names_.end());
}

bool AdSeries::names(const classad::Name& name) const { return std::ranges::binary_search(names_, name); }

void AdSeries::choose(const classad::ClassAd& ad) {
  const auto take = [this](const classad::ClassAd& all) { chosen_.assign(all.begin(), all.end()); };
  const auto take_whole = [&] { ad.parent() ? take(ad.flattened()) : take(ad); };
  if (names_.empty()) return take_whole();
  chosen_.clear();
  std::vector<classad::Attribute> needed;
  for (const classad::Name& name : names_) {
    const classad::Expr* expr = ad.find(name);
    if (expr == nullptr) continue;
    chosen_.push_back({name, *expr});
    if (expr->kind() == classad::Expr::Kind::literal) continue;
    const classad::References used = classad::references(*expr, ad);
    if (used.dynamic) return take_whole();
    for (const classad::Name& other : used.mine) {
      if (const classad::Expr* value = ad.find(other)) needed.push_back({other, *value});
    }
  }
  if (needed.empty()) return;
  needed.insert(needed.begin(), chosen_.begin(), chosen_.end());
  take(classad::ClassAd(std::move(needed)));
}

bool AdSeries::write(const classad::ClassAd& ad, bool may_differ, std::string& text) {
  chosen_.swap(previous_);
  choose(ad);
  const auto spelling = [](const classad::Attribute& each) { return each.name.text(); };
  const bool is_difference = may_differ && std::ranges::equal(chosen_, previous_, {}, spelling, spelling);
  for (std::size_t index = 0; index < chosen_.size(); ++index) {
    if (is_difference && chosen_[index].expr.identity() == previous_[index].expr.identity()) continue;
    classad::encode(chosen_[index], text);
  }
  return is_difference;
}

}  // namespace gleaner::wire
