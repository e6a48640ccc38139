#include "startd/presence/speed.h"

#include <algorithm>
#include <array>

#include "base/thread_time.h"

namespace gleaner::startd {
namespace {

// Makes the compiler believe that the data is read and changed here.
void escape(void* data) { asm volatile("" : : "r"(data) : "memory"); }

// Each round returns how many operations it did.
std::int64_t integer_round() {
  constexpr std::int64_t kSteps = 10'000, kOperationsInStep = 8;
  std::array<std::uint64_t, 256> table{};
  std::uint64_t state = 1, sum = 0;
  escape(&state);
  for (std::int64_t step = 0; step < kSteps; ++step) {
    state = state * 6364136223846793005U + 1;
    sum += table[state >> 56] ^ state;
    table[step & 255] = sum;
  }
  escape(table.data());
  return kSteps * kOperationsInStep;
}

// Takes multiples of one row from another, as solving linear equations does.
std::int64_t floating_round() {
  constexpr std::int64_t kPasses = 200, kLength = 200;
  std::array<double, kLength> pivot{}, row{};
  pivot.fill(1.5);
  for (std::int64_t pass = 0; pass < kPasses; ++pass) {
    escape(pivot.data());
    const double factor = 0.25 + static_cast<double>(pass);
    for (std::size_t i = 0; i < row.size(); ++i) row[i] -= factor * pivot[i];
    escape(row.data());
  }
  return 2 * kPasses * kLength;
}

std::int64_t best_per_second(std::int64_t (*round)(), Duration budget) {
  std::int64_t best = 0;
  for (Duration now = thread_time(), end = now + budget; now < end;) {
    const Duration before = now;
    const std::int64_t operations = round();
    now = thread_time();
    if (now > before) best = std::max(best, operations * Duration(1s).count() / (now - before).count());
  }
  return best;
}

}  // namespace

Speed measure_speed(Duration budget) {
  return {best_per_second(integer_round, budget / 2) / 1'000'000, best_per_second(floating_round, budget / 2) / 1000};
}

}  // namespace gleaner::startd
