// Usage: match_all MACHINES.ads JOBS.ads
// Times the ClassAd library on one thread: parsing, and then matching every job with every machine and ranking the
// pairs that match. Prints one line of JSON. The time for matching includes making the table.
#include <malloc.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <sstream>

#include "classad/parse.h"
#include "classad/table.h"

namespace {

using namespace gleaner::classad;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kRowsAtOnce = 512;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

double heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

std::string text_of(const char* path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::vector<ClassAd> ads_in(const std::string& text, const char* path) {
  Parsed<std::vector<ClassAd>> ads = parse_ads(text);
  if (ads && !ads->empty()) return std::move(*ads);
  std::fprintf(stderr, "%s: %s\n", path, ads ? "no ads could be read" : to_string(ads.error()).c_str());
  std::exit(1);
}

double total(const std::vector<double>& ranks) { return std::accumulate(ranks.begin(), ranks.end(), 0.0); }

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: match_all MACHINES.ads JOBS.ads\n", stderr);
    return 2;
  }
  const std::string text = text_of(argv[1]);
  const double heap_before = heap_bytes();
  const Clock::time_point parsing = Clock::now();
  const std::vector<ClassAd> machines = ads_in(text, argv[1]);
  const double parse_s = seconds_since(parsing);
  const double heap = heap_bytes() - heap_before;
  const std::vector<ClassAd> jobs = ads_in(text_of(argv[2]), argv[2]);

  const Clock::time_point matching = Clock::now();
  std::vector<const ClassAd*> rows;
  rows.reserve(machines.size());
  for (const ClassAd& machine : machines) rows.push_back(&machine);
  Table table(std::move(rows));
  const Table::Rows all = table.all();
  std::size_t matches = 0;
  double job_ranks = 0;
  double machine_ranks = 0;
  // Every job meets one part of the table while that is in the processor's cache.
  for (std::size_t first = 0; first < all.size(); first += kRowsAtOnce) {
    const auto part = std::span(all).subspan(first, std::min(kRowsAtOnce, all.size() - first));
    for (const ClassAd& job : jobs) {
      const Table::Rows matched = table.accepting(job, table.accepted_by(job, part));
      matches += matched.size();
      job_ranks += total(table.ranked_by(job, matched));
      machine_ranks += total(table.ranking(job, matched));
    }
  }
  const double match_s = seconds_since(matching);

  const auto count = static_cast<double>(machines.size());
  std::printf(R"({"machines": %zu, "jobs": %zu, "parse_mb_per_s": %.1f, "bytes_per_ad": %.0f, "pairs_per_s": %.0f, )"
              R"("matches": %zu, "job_rank_sum": %.2f, "machine_rank_sum": %.2f})"
              "\n",
              machines.size(), jobs.size(), static_cast<double>(text.size()) / parse_s / 1e6, heap / count,
              static_cast<double>(jobs.size()) * count / match_s, matches, job_ranks, machine_ranks);
}
