// tools/pool_access.h: what the tools that talk to daemons share: where to connect, and which jobs are meant.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/tool.h"
#include "wire/client.h"

namespace gleaner::tools {

inline constexpr Option kNameOption{"n|ame", "HOST",
                                    "The submit host. Jobs can be read from any host, but changed only on their own."};
inline constexpr Option kPoolOption{"pool", "HOST", "The pool's manager, which must be the configured one."};

// Loads the configuration, and checks -pool.
Result<config::Config> load_config(const Arguments& arguments);
// To this host's, or to the one that -name gives.
Result<wire::ScheddClient> connect_schedd(const config::Config& config, const Arguments& arguments);
Result<wire::ScheddClient> connect_schedd(const config::Config& config, std::string_view host);
// The names of those in the pool, in order.
Result<std::vector<std::string>> submit_hosts(const config::Config& config);
// The schedd's name and address.
Result<pb::JobBatch> describe_schedd(wire::ScheddClient& schedd);

Result<std::vector<classad::ClassAd>> fetch_ads(wire::CollectorClient& collector, const pb::AdQuery& query);

// The request_warnings() of new jobs, each once. There are none, and soon, if the collector does not answer.
std::vector<Diagnostic> pool_warnings(const config::Config& config, std::span<const classad::ClassAd> jobs);

// "7.2", or "7" with a proc of -1.
std::optional<job::JobId> parse_job_id(std::string_view text);
// Adds a job, a cluster or a user.
Status select_operand(std::string_view operand, pb::Selection& selection);

// `what` names the place for an error, as in "-constraint".
Result<classad::Expr> parse_user_expr(std::string_view text, std::string_view what);
// Every -constraint and all of `more`, joined by &&. Empty if there is none.
Result<std::string> constraint_of(const Arguments& arguments, const std::vector<std::string>& more = {});

}  // namespace gleaner::tools
