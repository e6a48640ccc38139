#include "tools/pool_access.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "classad/parse.h"
#include "tools/analysis.h"
#include "wire/convert.h"

namespace gleaner::tools {
namespace {

// Enough slots to clear most requests without fetching a large pool.
constexpr std::uint64_t kSampleSlots = 4;

std::string_view without_port(std::string_view host) { return host.substr(0, host.rfind(':')); }

bool names_this_host(const config::Config& config, std::string_view host) {
  return iequals(host, "localhost") || host == "127.0.0.1" || iequals(host, config.text("FULL_HOSTNAME")) ||
         iequals(host, config.text("HOSTNAME"));
}

bool names_our_pool(const config::Config& config, std::string_view pool) {
  const std::string collector = config.text("COLLECTOR_HOST");
  if (iequals(pool, collector)) return true;
  const auto port_of = [](std::string_view address, std::string_view usual) {
    return address.find(':') == std::string_view::npos ? usual : address.substr(address.rfind(':') + 1);
  };
  const std::string_view port = port_of(collector, "9618");
  const std::string_view host = without_port(pool);
  return port_of(pool, port) == port &&
         (iequals(host, without_port(collector)) ||
          (names_this_host(config, host) && names_this_host(config, without_port(collector))));
}

std::optional<std::int32_t> parse_index(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  const auto number = parse_int(text);
  if (!number || *number > std::numeric_limits<std::int32_t>::max()) return std::nullopt;
  return static_cast<std::int32_t>(*number);
}

std::vector<Diagnostic> distinct_warnings(std::span<const classad::ClassAd> jobs, Slots slots) {
  std::vector<Diagnostic> all;
  for (const classad::ClassAd& job : jobs) {
    for (Diagnostic& warning : request_warnings(job, slots)) {
      const auto same = [&](const Diagnostic& other) { return other.cause == warning.cause; };
      if (std::none_of(all.begin(), all.end(), same)) all.push_back(std::move(warning));
    }
  }
  return all;
}

}  // namespace

Result<config::Config> load_config(const Arguments& arguments) {
  TRY_ASSIGN(config::Config config, config::load());
  if (const auto pool = arguments.value("pool"); pool && !names_our_pool(config, *pool)) {
    return Diagnostic{fmt::format("-pool {} is not this host's pool, whose manager is {}", printable(*pool),
                                  config.text("COLLECTOR_HOST")),
                      "run the command on a host of that pool"};
  }
  return config;
}

Result<wire::ScheddClient> connect_schedd(const config::Config& config, const Arguments& arguments) {
  const std::optional<std::string> name = arguments.value("name");
  return name ? connect_schedd(config, *name) : wire::ScheddClient::connect(config);
}

Result<wire::ScheddClient> connect_schedd(const config::Config& config, std::string_view host) {
  Result<wire::ScheddClient> schedd = wire::ScheddClient::connect(config);
  if (names_this_host(config, host)) return schedd;
  if (schedd) {
    TRY_ASSIGN(const pb::JobBatch ours, describe_schedd(*schedd));
    if (iequals(host, ours.schedd_name())) return schedd;
  }
  return wire::ScheddClient::connect_to(config, host);
}

Result<std::vector<std::string>> submit_hosts(const config::Config& config) {
  TRY_ASSIGN(auto collector, wire::CollectorClient::connect(config));
  pb::AdQuery query;
  query.set_type(pb::AD_TYPE_SCHEDULER);
  query.add_projection("Name");
  std::vector<std::string> names;
  TRY(collector.query(query, [&](const classad::ClassAd& ad) { names.push_back(ad.get_string("Name").value_or("")); }));
  std::ranges::sort(names);
  return names;
}

Result<pb::JobBatch> describe_schedd(wire::ScheddClient& schedd) {
  pb::JobQuery query;
  query.mutable_selection()->add_ids();  // No job is 0.0.
  query.set_totals_only(true);
  return schedd.query(query, [](const classad::ClassAd&) {});
}

Result<std::vector<classad::ClassAd>> fetch_ads(wire::CollectorClient& collector, const pb::AdQuery& query) {
  std::vector<classad::ClassAd> ads;
  TRY(collector.query(query, [&](classad::ClassAd ad) { ads.push_back(std::move(ad)); }));
  return ads;
}

std::vector<Diagnostic> pool_warnings(const config::Config& config, std::span<const classad::ClassAd> jobs) {
  auto collector = wire::CollectorClient::connect(config, 500ms);
  if (!collector) return {};
  pb::AdQuery query;
  query.set_type(pb::AD_TYPE_MACHINE);
  query.set_constraint("DynamicSlot =!= true");
  query.set_limit(kSampleSlots);
  auto slots = fetch_ads(*collector, query);
  if (slots && slots->size() == kSampleSlots && !distinct_warnings(jobs, *slots).empty()) {
    query.set_limit(0);
    slots = fetch_ads(*collector, query);
  }
  return slots ? distinct_warnings(jobs, *slots) : std::vector<Diagnostic>();
}

std::optional<job::JobId> parse_job_id(std::string_view text) {
  const std::size_t dot = std::min(text.find('.'), text.size());
  const auto cluster = parse_index(text.substr(0, dot));
  const auto proc = dot + 1 >= text.size() ? -1 : parse_index(text.substr(dot + 1));
  if (!cluster || !proc) return std::nullopt;
  return job::JobId{*cluster, *proc};
}

Status select_operand(std::string_view operand, pb::Selection& selection) {
  if (const auto id = parse_job_id(operand)) {
    wire::to_wire(*id, selection.add_ids());
  } else if (operand.find_first_not_of("0123456789.,+-") == std::string_view::npos ||
             operand.find_first_of(" =<>") != std::string_view::npos) {
    return Diagnostic{"\"" + printable(operand) + "\" is not a job, a cluster or a user",
                      "write a job as 12.3 and a cluster as 12, and put -constraint before an expression"};
  } else {
    selection.add_owners(std::string(operand.substr(0, operand.find('@'))));
  }
  return {};
}

Result<classad::Expr> parse_user_expr(std::string_view text, std::string_view what) {
  auto expr = classad::parse_expr(text, classad::Syntax::old);
  if (expr) return *expr;
  constexpr std::size_t kShown = 200;
  return Diagnostic{fmt::format("cannot read {} \"{}\": at column {}, {}", what, printable(text.substr(0, kShown)),
                                expr.error().column, expr.error().message),
                    "write a ClassAd expression, in single quotes for the shell, with strings in double quotes"};
}

Result<std::string> constraint_of(const Arguments& arguments, const std::vector<std::string>& more) {
  std::vector<std::string> parts;
  for (const std::string& text : arguments.values("constraint")) {
    TRY_ASSIGN(const classad::Expr expr, parse_user_expr(text, "the constraint"));
    parts.push_back(classad::to_string(expr));
  }
  parts.insert(parts.end(), more.begin(), more.end());
  return parts.size() > 1 ? "(" + join(parts, ") && (") + ")" : join(parts, "");
}

}  // namespace gleaner::tools
