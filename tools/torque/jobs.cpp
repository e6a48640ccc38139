#include "tools/torque/jobs.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "job/attributes.h"
#include "tools/listing.h"
#include "tools/torque/status.h"
#include "tools/torque/values.h"
#include "wire/convert.h"

namespace gleaner::tools::torque {

namespace attr = job::attr;

namespace {

// Torque's tables cut an id to this many letters, or to a few more.
constexpr std::size_t kShortestCutId = 22;

// With or without a domain. "head1" is another host than "head10".
bool names_server(std::string_view given, const std::string& server) {
  const std::string dotted = fmt::format("{}.", given);
  return given.empty() || istarts_with(server + ".", dotted) || istarts_with(dotted, server + ".");
}

}  // namespace

pb::Selection JobName::selection(std::string_view more) const {
  pb::Selection selection;
  wire::to_wire(job::JobId{cluster, -1}, selection.add_ids());
  std::vector<std::string> ranges, all;
  const std::string index = fmt::format("ifThenElse(isUndefined({0}), ProcId, {0})", pbs::kArrayId.text());
  for (auto at = indices.begin(); at != indices.end();) {
    const std::int64_t first = *at;
    std::int64_t last = first;
    while (++at != indices.end() && *at == last + 1) ++last;
    ranges.push_back(fmt::format("({0} >= {1} && {0} <= {2})", index, first, last));
  }
  if (!ranges.empty()) all.push_back("(" + join(ranges, " || ") + ")");
  if (!more.empty()) all.push_back(fmt::format("({})", more));
  selection.set_constraint(join(all, " && "));
  return selection;
}

bool JobName::may_be_of(const std::string& host) const {
  return names_server(server, host) || (may_be_cut && istarts_with(host, server));
}

Result<JobName> parse_job_name(std::string_view text) {
  const Diagnostic refusal{fmt::format("illegally formed job identifier: {}", printable(text)),
                           "write it as qsub printed it, or as 12, 12[] or 12[3]"};
  const std::string_view own = text.substr(0, text.find_first_of(".@"));
  const std::string_view server = text.substr(std::min(own.size() + 1, text.size()));
  const std::string_view number = own.substr(0, own.find_first_of("[-"));
  std::string_view index = own.substr(number.size());
  const auto cluster = parse_count(number);
  if (!cluster || index.starts_with('[') != index.ends_with(']') || index == "-") return refusal;
  JobName name{static_cast<std::int32_t>(*cluster), {}, std::string(server.substr(server.find('@') + 1))};
  name.may_be_cut = text.size() >= kShortestCutId;
  if (index.empty() || index == "[]") return name;
  const auto chosen = parse_count(index.substr(1, index.size() - (index.ends_with(']') ? 2 : 1)));
  if (!chosen) return refusal;
  name.indices = {*chosen};
  return name;
}

Result<Server> Server::connect() {
  TRY_ASSIGN(config::Config config, config::load());
  TRY_ASSIGN(wire::ScheddClient schedd, wire::ScheddClient::connect(config));
  TRY_ASSIGN(const pb::JobBatch about, describe_schedd(schedd));
  return Server{std::move(config), std::move(schedd), about.schedd_name()};
}

Result<JobName> Server::name_of(std::string_view text) const {
  TRY_ASSIGN(JobName job, parse_job_name(text));
  if (job.may_be_of(name)) return job;
  return Diagnostic{fmt::format("{} is not a job of this submit host, {}", printable(text), name),
                    parse_count(job.server) ? fmt::format("write {}[{}]", job.cluster, job.server)
                                            : "run the command on the host that it names"};
}

Result<std::string> Server::queue_of(std::string_view destination) const {
  const std::size_t at = destination.find('@');
  if (at == std::string::npos || names_server(destination.substr(at + 1), name)) {
    return std::string(destination.substr(0, at));
  }
  return Diagnostic{fmt::format("{} is not a queue of this submit host, {}", printable(destination), name),
                    "run the command on the host that it names"};
}

Result<UnixTime> Server::oldest_shown() const {
  TRY_ASSIGN(const std::chrono::seconds kept, config.seconds("TORQUE_KEEP_COMPLETED"));
  return Now::read().wall + 1 - kept.count();
}

Result<std::vector<classad::ClassAd>> Server::jobs(const pb::Selection& selection, std::optional<UnixTime> since,
                                                   std::uint64_t limit) {
  pb::JobQuery query;
  *query.mutable_selection() = selection;
  query.set_limit(limit);
  for (const std::string& attribute : split(kStatusAttributes)) query.add_projection(attribute);
  // The queue is read first, so that a job that leaves it meanwhile is seen twice and not missed.
  std::map<job::JobId, classad::ClassAd> found;
  const auto keep = [&](classad::ClassAd ad) {
    const job::JobId id = id_of(ad);
    if (!query.history() || number_of(ad, attr::kEnteredCurrentStatus) >= since) found[id] = std::move(ad);
  };
  TRY(schedd.query(query, keep));
  if (since && (limit == 0 || found.size() < limit)) {
    query.set_history(true);
    // With an id the history's index does better.
    if (selection.ids().empty()) query.set_until(fmt::format("EnteredCurrentStatus < {}", *since));
    TRY(schedd.query(query, keep));
  }
  std::vector<classad::ClassAd> ads;
  for (auto& [id, ad] : found) ads.push_back(std::move(ad));
  return ads;
}

Diagnostic unknown_job(std::string_view text) {
  return {fmt::format("Unknown Job Id {}", printable(text)), "see qstat, or tracejob for a job that has ended"};
}

bool is_in_array(const classad::ClassAd& job) {
  return job.get_int(pbs::kArrayId) || number_of(job, attr::kTotalSubmitProcs) > 1;
}

std::int64_t index_of(const classad::ClassAd& job) { return job.get_int(pbs::kArrayId).value_or(id_of(job).proc); }

std::string torque_id(const classad::ClassAd& job, std::string_view server) {
  return fmt::format("{}{}.{}", id_of(job).cluster, is_in_array(job) ? fmt::format("[{}]", index_of(job)) : "", server);
}

}  // namespace gleaner::tools::torque
