#include "job/line.h"

#include <fmt/core.h>

#include <charconv>
#include <iterator>

namespace gleaner::job {
namespace {

bool directly_follows(JobId later, JobId earlier) {
  return later.cluster == earlier.cluster && later.proc - 1 == earlier.proc;
}

}  // namespace

void Stretches::add(const Position& job) {
  Key key{~job.priority, job.id};
  Stretch joined{job, 1};
  auto next = stretches_.lower_bound(key);
  if (next != stretches_.begin()) {
    const auto before = std::prev(next);
    if (before->first.first == key.first && directly_follows(job.id, before->first.second)) {
      joined = {before->second.first, before->second.jobs + 1};
      stretches_.erase(before);
    }
  }
  if (next != stretches_.end() && next->first.first == key.first && directly_follows(next->second.first.id, job.id)) {
    next->second = {joined.first, joined.jobs + next->second.jobs};
  } else {
    stretches_.emplace_hint(next, key, joined);
  }
}

void Stretches::remove(std::int64_t priority, JobId id) {
  const auto found = stretches_.lower_bound({~priority, id});
  Stretch& stretch = found->second;
  const std::int64_t ahead = id.proc - stretch.first.id.proc;
  if (ahead > 0)
    stretches_.emplace_hint(found, Key{~priority, {id.cluster, id.proc - 1}}, Stretch{stretch.first, ahead});
  if ((stretch.jobs -= ahead + 1) == 0) {
    stretches_.erase(found);
  } else {
    stretch.first.id.proc = id.proc + 1;
  }
}

std::string Stretches::text() const {
  std::string out;
  for (std::size_t told = 0; const auto& [key, stretch] : stretches_) {
    if (told++ == kMaxStretchesTold) break;
    const Position& first = stretch.first;
    fmt::format_to(std::back_inserter(out), "{}{}:{}:{}:{}:{}", out.empty() ? "" : ",", stretch.jobs, first.priority,
                   first.queued_at, first.id.cluster, first.id.proc);
  }
  return out;
}

std::vector<Stretch> parse_stretches(std::string_view text) {
  std::vector<Stretch> stretches;
  const auto read = [&text](auto& number, char separator) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    const bool separated = text.starts_with(separator);
    if (separated) text.remove_prefix(1);
    return error == std::errc() && (separated || text.empty());
  };
  while (!text.empty() && stretches.size() < kMaxStretchesTold) {
    auto& [first, jobs] = stretches.emplace_back();
    const bool whole = read(jobs, ':') && read(first.priority, ':') && read(first.queued_at, ':') &&
                       read(first.id.cluster, ':') && read(first.id.proc, ',');
    if (!whole || jobs <= 0) return {};
  }
  return stretches;
}

}  // namespace gleaner::job
