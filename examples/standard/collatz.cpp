// collatz RANGES RESULTS: for each range of numbers, finds the one with the longest Collatz chain.
// An ordinary program: it knows nothing of Gleaner or of checkpoints.
#include <cstdint>
#include <fstream>
#include <iostream>
#include <random>

namespace {

int chain_length(std::uint64_t number) {
  int steps = 0;
  for (; number > 1; ++steps) number = number % 2 == 0 ? number / 2 : 3 * number + 1;
  return steps;
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) {
    std::cerr << "usage: collatz RANGES RESULTS\n";
    return 2;
  }
  std::ifstream ranges;
  ranges.rdbuf()->pubsetbuf(nullptr, 0);  // Each range is read when its turn comes.
  ranges.open(words[1]);
  std::ofstream results(words[2]);
  if (!ranges || !results) {
    std::cerr << "collatz: cannot open " << words[ranges ? 2 : 1] << '\n';
    return 1;
  }

  // Only this process's memory holds the token, so a run that started over would end with another.
  const unsigned token = std::random_device()();
  std::cerr << "began " << token << '\n';

  for (std::uint64_t first = 0, last = 0; ranges >> first >> last;) {
    std::uint64_t best = first;
    int longest = 0;
    for (std::uint64_t number = first; number <= last; ++number) {
      const int length = chain_length(number);
      if (length <= longest) continue;
      longest = length;
      best = number;
    }
    results << first << " to " << last << ": " << best << " takes " << longest << " steps" << std::endl;
  }
  if (!ranges.eof() || !results) {
    std::cerr << "collatz: cannot " << (results ? "read a range" : "write the results") << '\n';
    return 1;
  }
  std::cerr << "ended " << token << '\n';
}
