#include "web/routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace gleaner::web {
namespace {

constexpr std::size_t kSmallBodyBytes = 4096;
constexpr std::int64_t kUsualPageJobs = 100;

constexpr Route kRoutes[] = {
    {"GET", "/api/v1", Operation::describe_server, Served::to_anyone},
    {"GET", "/api/v1/openapi.yaml", Operation::get_openapi, Served::to_anyone},
    {"POST", "/api/v1/session", Operation::sign_in, Served::to_anyone, "", kSmallBodyBytes},
    {"GET", "/api/v1/session", Operation::get_session, Served::to_token},
    {"DELETE", "/api/v1/session", Operation::sign_out, Served::to_token},
    {"GET", "/api/v1/jobs", Operation::list_jobs, Served::to_token,
     "owner cluster offset limit dags state machine dag search order"},
    {"POST", "/api/v1/jobs", Operation::submit, Served::by_errand, "", kMaxSubmissionBytes},
    {"GET", "/api/v1/history", Operation::list_history, Served::by_errand, "owner cluster offset limit dags"},
    {"GET", "/api/v1/jobs/{id}", Operation::get_job, Served::by_errand},
    {"POST", "/api/v1/jobs/{id}/hold", Operation::hold, Served::by_errand, "", kSmallBodyBytes},
    {"POST", "/api/v1/jobs/{id}/release", Operation::release, Served::by_errand, "", kSmallBodyBytes},
    {"POST", "/api/v1/jobs/{id}/remove", Operation::remove, Served::by_errand, "", kSmallBodyBytes},
    {"GET", "/api/v1/jobs/{id}/output", Operation::get_output, Served::by_errand, "stream offset limit"},
    {"GET", "/api/v1/jobs/{id}/files", Operation::list_files, Served::by_errand, "folder"},
    {"GET", "/api/v1/jobs/{id}/files/{path}", Operation::get_file, Served::by_errand},
    {"GET", "/api/v1/dags/{id}", Operation::get_dag, Served::by_errand},
    {"GET", "/api/v1/machines", Operation::list_machines, Served::to_token},
    {"GET", "/api/v1/activity", Operation::get_activity, Served::to_token, "seconds points"},
    {"GET", "/api/v1/usage", Operation::get_usage, Served::by_errand, "by since until"},
    {"GET", "/api/v1/shares", Operation::list_shares, Served::by_errand},
    {"GET", "/api/v1/events", Operation::watch, Served::to_token, "owner cluster"},
    {"GET", "/metrics", Operation::get_metrics, Served::to_token},
};

Result<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
      if (end - digits.data() != 2 || byte == 0) {
        return refusal(Refusal::bad_request, {"the address has a % that stands for no character", "write % as %25"});
      }
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::optional<Call> match_route(const Route& route, const std::vector<std::string>& parts) {
  const std::vector<std::string> pattern = split(route.path, "/");
  if (parts.size() < pattern.size()) return std::nullopt;
  Call call{&route};
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == "{path}") {
      call.path = join({parts.begin() + static_cast<std::ptrdiff_t>(i), parts.end()}, "/");
      return call;
    }
    if (pattern[i] == "{id}") {
      call.id = parts[i];
    } else if (pattern[i] != parts[i]) {
      return std::nullopt;
    }
  }
  return parts.size() == pattern.size() ? std::optional(call) : std::nullopt;
}

// One for each method that the path takes.
std::vector<Call> calls_to(const std::string& path) {
  const std::vector<std::string> parts = split(path, "/");
  std::vector<Call> calls;
  for (const Route& route : kRoutes) {
    if (std::optional<Call> call = match_route(route, parts)) calls.push_back(std::move(*call));
  }
  if (calls.empty() && (parts.empty() || parts.front() != "api")) calls.push_back({.path = join(parts, "/")});
  return calls;
}

std::string_view method_of(const Call& call) { return call.route != nullptr ? call.route->method : "GET"; }

Status read_query(std::string query, Call& call) {
  std::ranges::replace(query, '+', ' ');
  const std::vector<std::string> known = split(call.route->parameters);
  for (const std::string& pair : split(query, "&")) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    TRY_ASSIGN(const std::string name, percent_decoded(pair.substr(0, equals)));
    TRY_ASSIGN(const std::string value, percent_decoded(pair.substr(std::min(equals + 1, pair.size()))));
    if (std::ranges::find(known, name) == known.end()) {
      return refusal(Refusal::bad_request, {fmt::format("{} has no parameter \"{}\"", call.route->path, name),
                                            known.empty() ? "it takes none" : "it takes " + join(known, ", ")});
    }
    if (!value.empty() && !call.query.emplace(name, value).second) {
      return refusal(Refusal::bad_request, {fmt::format("the parameter {} is given twice", name)});
    }
  }
  return {};
}

}  // namespace

std::span<const Route> all_routes() { return kRoutes; }

std::string Call::text(const std::string& name) const {
  const auto found = query.find(name);
  return found == query.end() ? "" : found->second;
}

Result<std::optional<std::int64_t>> Call::number(const std::string& name, std::int64_t least, std::int64_t most) const {
  if (!query.contains(name)) return std::nullopt;
  const std::optional<std::int64_t> value = parse_int(text(name));
  if (value && *value >= least && *value <= most) return value;
  return refusal(Refusal::bad_request, {fmt::format("{} can't be \"{}\"", name, text(name)),
                                        fmt::format("give a whole number from {} to {}", least, most)});
}

Result<std::string> Call::choice(const std::string& name, const std::vector<std::string>& words) const {
  if (!query.contains(name)) return words.front();
  if (std::ranges::find(words, text(name)) != words.end()) return text(name);
  return refusal(Refusal::bad_request,
                 {fmt::format("{} can't be \"{}\"", name, text(name)), "give one of " + join(words, ", ")});
}

Result<Call> parse_call(std::string_view method, std::string_view target) {
  const std::size_t mark = std::min(target.find('?'), target.size());
  TRY_ASSIGN(const std::string path, percent_decoded(target.substr(0, mark)));
  std::vector<Call> calls = calls_to(path);
  if (calls.empty()) return refusal(Refusal::not_found, {"there is no route " + path, "GET /api/v1 lists them"});
  const auto call = std::ranges::find(calls, method == "HEAD" ? "GET" : method, method_of);
  if (call == calls.end()) {
    return refusal(Refusal::wrong_method,
                   {fmt::format("{} does not take {}", path, method), "it takes " + methods_for(target)});
  }
  if (call->route != nullptr) TRY(read_query(std::string(target.substr(std::min(mark + 1, target.size()))), *call));
  return std::move(*call);
}

std::string methods_for(std::string_view target) {
  const Result<std::string> path = percent_decoded(target.substr(0, target.find('?')));
  if (!path) return "";
  std::vector<std::string> methods;
  for (const Call& call : calls_to(*path)) {
    methods.emplace_back(method_of(call));
    if (methods.back() == "GET") methods.emplace_back("HEAD");
  }
  return join(methods, ", ");
}

Result<JobRange> job_range_of(const Call& call) {
  TRY_ASSIGN(const auto cluster, call.number("cluster", 1));
  TRY_ASSIGN(const auto offset, call.number("offset", 0));
  TRY_ASSIGN(const auto limit, call.number("limit", 0, kMaxPageJobs));
  TRY_ASSIGN(const std::string dags, call.choice("dags", {"false", "true"}));
  return JobRange{call.text("owner"), cluster, dags == "true", offset.value_or(0), limit.value_or(kUsualPageJobs)};
}

}  // namespace gleaner::web
