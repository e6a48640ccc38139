#include "tools/torque/depend.h"

#include <algorithm>

#include "base/text.h"
#include "tools/listing.h"
#include "tools/torque/values.h"

namespace gleaner::tools::torque {
namespace {

using job::Dependency;

// The kinds for arrays differ only in that they may have a count.
Result<Dependency> kind_named(std::string word) {
  const std::string given = word;
  if (word.ends_with("array")) word.resize(word.size() - std::string_view("array").size());
  if (const auto kind = job::dependency_named(given == "afterstartarray" ? "after" : word)) return *kind;
  return Diagnostic{fmt::format("the dependency \"{}\" has no meaning here", given),
                    "use after, afterok, afternotok or afterany, their forms for arrays, the same with before, or on"};
}

// Takes the "[5]" out of "12[][5].host" or "12[].host[5]".
std::int32_t take_member_count(std::string& target) {
  const std::size_t array = target.find("[]");
  const std::size_t open = array == std::string::npos ? array : target.find('[', array + 1);
  const std::size_t close = target.find(']', open);
  const auto count =
      close == std::string::npos ? 0 : parse_count(target.substr(open + 1, close - open - 1)).value_or(0);
  if (count > 0) target.erase(open, close - open + 1);
  return static_cast<std::int32_t>(count);
}

bool awaits_more(const classad::ClassAd& ad) {
  const auto theirs = job::parse_dependencies(text_of(ad, job::attr::kJobDependencies));
  return theirs && std::ranges::count(*theirs, Dependency::Order::on, &Dependency::order) > 0;
}

Result<Dependency> resolve_target(Server& server, Dependency dependency, std::string target) {
  if (dependency.order == Dependency::Order::on) {
    dependency.count = static_cast<std::int32_t>(parse_count(target).value_or(0));
    if (dependency.count > 0) return dependency;
    return Diagnostic{fmt::format("on:{} gives no count", target), "write how many jobs will name this one"};
  }
  dependency.count = take_member_count(target);
  TRY_ASSIGN(const JobName name, server.name_of(target));
  TRY_ASSIGN(const std::vector<classad::ClassAd> found, server.jobs(name.selection(), 0, 1));
  if (found.empty()) return unknown_job(target);
  dependency.job = id_of(found.front());
  if (is_in_array(found.front()) && name.indices.empty()) dependency.job.proc = -1;
  if (dependency.order == Dependency::Order::before && (dependency.job.proc < 0 || !awaits_more(found.front()))) {
    return Diagnostic{fmt::format("no job can be put before {}", target),
                      "submit that one with -W depend=on:COUNT, and not as an array"};
  }
  return dependency;
}

}  // namespace

Result<std::vector<Dependency>> resolve_depend(Server& server, std::string_view list, bool for_array) {
  std::vector<Dependency> dependencies;
  for (const std::string& clause : split(list, ",")) {
    const std::vector<std::string> words = split(clause, ": ");
    TRY_ASSIGN(const Dependency kind, kind_named(words.empty() ? "" : lower(words.front())));
    if (words.size() < 2) return Diagnostic{fmt::format("\"{}\" names no job", clause), "write afterok:JOB"};
    if (for_array && kind.order != Dependency::Order::after) {
      return Diagnostic{fmt::format("an array can't have the dependency \"{}\"", words.front()),
                        "have the later job name the earlier one, with afterok or afterokarray"};
    }
    for (auto target = words.begin() + 1; target != words.end() && dependencies.size() <= job::kMaxDependencies;
         ++target) {
      TRY_ASSIGN(dependencies.emplace_back(), resolve_target(server, kind, *target));
    }
  }
  // Only so that too many are refused now, in the schedd's words.
  return job::parse_dependencies(job::dependencies_text(dependencies));
}

}  // namespace gleaner::tools::torque
