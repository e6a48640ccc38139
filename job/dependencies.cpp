#include "job/dependencies.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"

namespace gleaner::job {
namespace {

constexpr std::array<std::string_view, 4> kDependencyEvents = {"", "ok", "notok", "any"};

std::optional<std::int32_t> dependency_number(std::string_view text) {
  const auto number = parse_int(text);
  if (!number || *number < 0 || *number > INT32_MAX) return std::nullopt;
  return static_cast<std::int32_t>(*number);
}

std::optional<Dependency> parse_dependency(std::string_view text) {
  const std::size_t colon = text.find(':');
  std::optional<Dependency> dependency = dependency_named(text.substr(0, colon));
  if (!dependency || colon == std::string_view::npos) return std::nullopt;
  text.remove_prefix(colon + 1);
  const std::size_t end = std::min(text.find_first_of(".["), text.size());
  const auto first = dependency_number(text.substr(0, end));
  if (first.value_or(0) == 0) return std::nullopt;
  text.remove_prefix(end);
  if (dependency->order == Dependency::Order::on) {
    dependency->count = *first;
    return text.empty() ? dependency : std::nullopt;
  }
  dependency->job = {*first, -1};
  if (text.starts_with('.')) {
    const auto proc = dependency_number(text.substr(1));
    dependency->job.proc = proc.value_or(0);
    return proc ? dependency : std::nullopt;
  }
  if (dependency->order == Dependency::Order::before) return std::nullopt;
  if (text.empty()) return dependency;
  dependency->count = text.ends_with(']') ? dependency_number(text.substr(1, text.size() - 2)).value_or(0) : 0;
  return dependency->count > 0 ? dependency : std::nullopt;
}

}  // namespace

std::string keyword_of(const Dependency& dependency) {
  if (dependency.order == Dependency::Order::on) return "on";
  return fmt::format("{}{}", dependency.order == Dependency::Order::after ? "after" : "before",
                     kDependencyEvents.at(static_cast<std::size_t>(dependency.event)));
}

std::optional<Dependency> dependency_named(std::string_view word) {
  for (const auto order : {Dependency::Order::after, Dependency::Order::before, Dependency::Order::on}) {
    for (std::size_t event = 0; event < kDependencyEvents.size(); ++event) {
      const Dependency dependency{order, static_cast<Dependency::Event>(event)};
      if (iequals(word, keyword_of(dependency))) return dependency;
    }
  }
  return std::nullopt;
}

Result<std::vector<Dependency>> parse_dependencies(std::string_view text) {
  constexpr std::size_t kShown = 100;
  const std::vector<std::string> words = split(text);
  if (words.size() > kMaxDependencies) {
    return Diagnostic{fmt::format("a job may have at most {} dependencies", kMaxDependencies),
                      "submit the others as one array or cluster, and depend on that"};
  }
  std::vector<Dependency> dependencies;
  for (const std::string& word : words) {
    const auto dependency = parse_dependency(word);
    if (!dependency) {
      return Diagnostic{fmt::format("\"{}\" is not a dependency", printable(word.substr(0, kShown))),
                        "write afterok:12.0 for a job, or afterok:12 for a cluster"};
    }
    dependencies.push_back(*dependency);
  }
  return dependencies;
}

std::string dependencies_text(const std::vector<Dependency>& dependencies) {
  std::vector<std::string> words;
  for (const Dependency& each : dependencies) {
    std::string& word = words.emplace_back(keyword_of(each) + ":");
    if (each.order == Dependency::Order::on) {
      word += std::to_string(each.count);
    } else if (each.job.proc >= 0) {
      word += each.job.text();
    } else {
      word += std::to_string(each.job.cluster) + (each.count > 0 ? fmt::format("[{}]", each.count) : "");
    }
  }
  return join(words, " ");
}

}  // namespace gleaner::job
