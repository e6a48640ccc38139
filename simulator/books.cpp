#include "simulator/books.h"

#include <algorithm>

namespace gleaner::simulator {
namespace {

// Shares out an amount per second among the steps that the stretch overlaps.
void pour(std::vector<double>& steps, Duration step, Stretch stretch, double amount) {
  for (std::int64_t at = stretch.from / step; at < std::ssize(steps) && at * step < stretch.until; ++at) {
    steps[at] += amount * seconds_in(std::min(stretch.until, (at + 1) * step) - std::max(stretch.from, at * step));
  }
}

}  // namespace

void Series::add(Stretch stretch, double amount) {
  if (amount == 0 || stretch.until <= stretch.from) return;
  seconds_ += amount * seconds_in(std::max(stretch.until, counted_from_) - std::max(stretch.from, counted_from_));
  widen_to(stretch.until);
  pour(steps_, step_, stretch, amount);
}

void Series::widen_to(Duration end) {
  steps_.resize(kMaxSteps);
  for (; end > step_ * std::ssize(steps_); step_ *= 2) {
    for (std::size_t at = 0; at < kMaxSteps; ++at)
      steps_[at] = 2 * at < kMaxSteps ? steps_[2 * at] + steps_[2 * at + 1] : 0;
  }
}

// All are blurred alike, whenever they were last added to, so that their sums come out right.
std::vector<double> Series::means(Duration end, std::size_t count) const {
  Series whole = *this;
  whole.widen_to(end);
  std::vector<double> parts(count);
  const Duration part = std::max(end / std::ssize(parts), 1ns);
  for (std::int64_t at = 0; at * whole.step_ < end; ++at) {
    const Stretch step{at * whole.step_, std::min(end, (at + 1) * whole.step_)};
    pour(parts, part, step, whole.steps_[at] / seconds_in(step.until - step.from) / seconds_in(part));
  }
  return parts;
}

void Level::set(double amount, Duration now) {
  series_.add({std::exchange(since_, now), now}, std::exchange(amount_, amount));
}

}  // namespace gleaner::simulator
