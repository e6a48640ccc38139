// web/routes.h: which operation a request asks for, and with what. web/openapi.yaml describes the same routes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "web/http.h"

namespace gleaner::web {

enum class Operation : std::uint8_t {
  describe_server,
  get_openapi,
  sign_in,
  get_session,
  sign_out,
  list_jobs,
  list_machines,
  get_activity,
  watch,
  get_metrics,
  submit,
  list_history,
  get_job,
  hold,
  release,
  remove,
  get_output,
  list_files,
  get_file,
  get_dag,
  get_usage,
  list_shares,
};

enum class Served : std::uint8_t {
  to_anyone,
  to_token,   // From what the server knows already.
  by_errand,  // By a process that runs as the token's user.
};

struct Route {
  std::string_view method, path;
  Operation operation;
  Served served;
  std::string_view parameters;  // Of the query, with spaces between.
  std::size_t body_limit = 0;
};

inline constexpr std::size_t kMaxSubmissionBytes = std::size_t{64} << 20;
inline constexpr std::int64_t kMaxPageJobs = 1000;

std::span<const Route> all_routes();

struct Call {
  const Route* route = nullptr;  // Null if the path is outside the API.
  std::string id;
  std::string path;  // What {path} stands for; outside the API, the whole path.
  std::map<std::string, std::string> query;

  std::string text(const std::string& name) const;  // "" if it is absent.
  Result<std::optional<std::int64_t>> number(const std::string& name, std::int64_t least,
                                             std::int64_t most = INT32_MAX) const;
  // One of `words`, and the first if it is absent.
  Result<std::string> choice(const std::string& name, const std::vector<std::string>& words) const;
};

// HEAD counts as GET.
Result<Call> parse_call(std::string_view method, std::string_view target);
// Those that parse_call() takes with this target, as the header Allow lists them.
std::string methods_for(std::string_view target);

// The parameters that listings of jobs share.
struct JobRange {
  std::string owner;
  std::optional<std::int64_t> cluster;
  bool only_dags = false;
  std::int64_t offset = 0, limit = 0;
};
Result<JobRange> job_range_of(const Call& call);

}  // namespace gleaner::web
