// wire/ad_series.h: the ads that answer a query, in an AdBatch or a JobBatch.
// Neighbours mostly agree, so a reader that says it can take them gets each ad as its differences from the one before.
// The first ad of a batch is always whole.
#pragma once

#include <string>
#include <vector>

#include "wire/convert.h"

namespace gleaner::wire {

class AdSeries {
 public:
  template <class Query>
  explicit AdSeries(const Query& query)
      : AdSeries({query.projection().begin(), query.projection().end()}, query.takes_differences()) {}

  bool names(const classad::Name& name) const;

  // Adds the attributes that the query names and those that they refer to, or with no names the whole ad and its chain.
  // Gives its weight towards kBatchBytes.
  template <class Batch>
  std::size_t add(const classad::ClassAd& ad, Batch& batch) {
    std::string& text = *batch.add_ads();
    const bool is_difference = write(ad, takes_differences_ && batch.ads_size() > 1, text);
    if (takes_differences_) batch.add_is_difference(is_difference);
    return text.size() + kWeightOfAnAd;
  }

 private:
  // Keeps a batch of tiny ads small enough that its reader works on it while the next is made.
  static constexpr std::size_t kWeightOfAnAd = 256;

  AdSeries(std::vector<classad::Name> names, bool takes_differences);
  void choose(const classad::ClassAd& ad);
  bool write(const classad::ClassAd& ad, bool may_differ, std::string& text);

  std::vector<classad::Name> names_;
  bool takes_differences_;
  std::vector<classad::Attribute> chosen_, previous_;  // In the order of an ad.
};

// Gives each ad of a batch to `sink`, whole.
template <class Batch, class Sink>
Status read_series(const Batch& batch, const Sink& sink) {
  classad::ClassAd ad;
  const auto is_difference = [&](int index) {
    return index < batch.is_difference_size() && batch.is_difference(index);
  };
  for (int index = 0; index < batch.ads_size(); ++index) {
    TRY_ASSIGN(classad::ClassAd given, decode_ad(batch.ads(index)));
    if (is_difference(index)) {
      ad.update(given);
    } else {
      ad = std::move(given);
    }
    sink(is_difference(index + 1) ? ad : std::exchange(ad, {}));
  }
  return {};
}

}  // namespace gleaner::wire
