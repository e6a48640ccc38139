// Heat spreads along a rod, on three OpenMP threads, while a fourth keeps a history.
#include <future>
#include <vector>

#include "steps.h"

int main() {
  show_token();
  std::vector<double> rod(20'000), next(rod.size());
  FILE* history = fopen("history", "w");
  for (long step = 1; may_take(step); ++step) {
    rod[mix(1, step) % rod.size()] += 1000;
    auto kept = std::async(std::launch::async, [=] { return fwrite(&rod[step % 100], sizeof(double), 50, history); });
    for (int sweep = 0; sweep < 20; ++sweep) {
#pragma omp parallel for num_threads(3)
      for (std::size_t i = 1; i < rod.size() - 1; ++i) next[i] = (rod[i - 1] + rod[i] + rod[i + 1]) / 3 + 1e-3;
      rod.swap(next);
    }
    double moment = 0;
    for (std::size_t i = 0; i < rod.size(); ++i) moment += rod[i] * i;
    CHECK(kept.get() == 50 && printf("%ld %a\n", step, moment) > 0 && fflush(stdout) == 0);
  }
}
