#include "simulator/link.h"

#include "simulator/chance.h"

namespace gleaner::simulator {
namespace {

constexpr double kMbitsInGib = 8 * 1073.741824;

}  // namespace

Link::Link(Agenda& agenda, std::int64_t mbits)
    : agenda_(agenda), gib_per_second_(static_cast<double>(mbits) / kMbitsInGib), next_passes_(agenda, [this] {
        const Callback passed = std::move(images_.begin()->second);
        remove(images_.begin());
        passed();
      }) {}

Link::Images::iterator Link::add(double gib, Callback passed) {
  catch_up();
  const auto image = images_.emplace(carried_ + gib, std::move(passed));
  plan();
  return image;
}

void Link::remove(Images::iterator image) {
  catch_up();
  images_.erase(image);
  plan();
}

void Link::catch_up() {
  const double seconds = seconds_in(agenda_.now() - carried_until_);
  carried_until_ = agenda_.now();
  if (!images_.empty()) carried_ += seconds * gib_per_second_ / static_cast<double>(images_.size());
}

void Link::plan() {
  if (images_.empty()) return next_passes_.cancel();
  const double seconds = (images_.begin()->first - carried_) * static_cast<double>(images_.size()) / gib_per_second_;
  next_passes_.after(from_seconds(std::min(seconds, seconds_in(kLongestTime))));
}

void Transfer::start(double gib, Duration at_least) {
  cancel();
  image_ = link_.add(gib, [this, earliest = link_.agenda_.now() + at_least] {
    image_.reset();
    arrival_.at(earliest);
  });
}

void Transfer::cancel() {
  if (image_) link_.remove(*std::exchange(image_, std::nullopt));
  arrival_.cancel();
}

}  // namespace gleaner::simulator
