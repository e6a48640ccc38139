// gleaner usage: the core and GPU hours that jobs have had, summed over the pool's submit hosts.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "base/text.h"
#include "classad/print.h"
#include "tools/columns.h"
#include "tools/periods.h"
#include "tools/pool_access.h"
#include "wire/registrar_client.h"
#include "wire/use.h"

namespace gleaner::tools {
namespace {

constexpr std::array<std::string_view, 3> kUsageKeys = {"user", "group", "machine"};

struct UsageReport {
  std::vector<std::string> keys;  // In the order asked for.
  bool by_period = false;
  UnixTime since = 0, until = 0;
  std::map<std::pair<UnixTime, Row>, pb::Use> sums;
  std::set<std::string> hosts;  // Those whose jobs are in the sums.
  bool estimated = false;

  void add(const pb::UseBatch& batch) {
    estimated = estimated || batch.estimated();
    for (const pb::Use& use : batch.uses()) {
      Row names;
      for (const std::string& key : keys) {
        names.push_back(key == "user" ? use.user() : key == "group" ? use.group() : use.machine());
      }
      const auto [sum, is_first] = sums.try_emplace({use.since(), std::move(names)}, use);
      if (!is_first) wire::add_use(sum->second, use);
    }
  }
};

Result<std::vector<std::string>> usage_keys(const Arguments& arguments) {
  if (!arguments.has("by")) return std::vector<std::string>{"user"};
  std::vector<std::string> keys;
  for (const std::string& key : split(lower(join(arguments.values("by"), ",")))) {
    if (key == "pool" || std::ranges::count(keys, key) > 0) continue;
    if (std::ranges::count(kUsageKeys, key) == 0) {
      return Diagnostic{fmt::format("use can't be summed by \"{}\"", printable(key)),
                        "give user, group, machine or several with commas between, or pool for one sum"};
    }
    keys.push_back(key);
  }
  return keys;
}

Result<pb::UseQuery> usage_query(const Arguments& arguments, const UsageReport& usage) {
  pb::UseQuery query;
  std::vector<UnixTime> edges{usage.since, usage.until};
  if (const auto unit = arguments.value("every")) {
    TRY_ASSIGN(edges, period_edges(usage.since, usage.until, *unit));
  }
  query.mutable_edges()->Add(edges.begin(), edges.end());
  query.set_by_user(std::ranges::count(usage.keys, "user") > 0);
  query.set_by_group(std::ranges::count(usage.keys, "group") > 0);
  query.set_by_machine(std::ranges::count(usage.keys, "machine") > 0);
  const auto named = [&](std::string_view option) { return split(join(arguments.values(option), ",")); };
  for (const std::string& user : named("user")) query.add_users(user.substr(0, user.find('@')));
  for (const std::string& group : named("group")) query.add_groups(group);
  for (const std::string& machine : named("machine")) query.add_machines(machine);
  return query;
}

// Submit hosts that left the pool after the period began. Only the manager knows, and it tells only administrators.
std::vector<std::string> absent_submit_hosts(const config::Config& config, const std::vector<std::string>& present,
                                             UnixTime since) {
  std::vector<std::string> absent;
  pb::ToRegistrar request;
  request.set_list(true);
  const auto roster = wire::ask_registrar(config, request);
  if (!roster) return absent;
  for (const pb::HostRecord& host : roster->hosts()) {
    const bool submits = std::ranges::count(host.roles(), "submit") > 0 && host.revoked_after() == 0;
    if (submits && !host.connected() && host.last_seen() >= since && std::ranges::count(present, host.name()) == 0) {
      absent.push_back(printable(host.name()));
    }
  }
  return absent;
}

// False if some submit host's part is missing, which has been reported.
Result<bool> gather_usage(const Arguments& arguments, const pb::UseQuery& query, UsageReport& usage) {
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  std::vector<std::string> hosts = arguments.values("name");
  bool whole = true;
  if (hosts.empty()) {
    auto listed = submit_hosts(config);
    if (!listed) return Diagnostic{listed.error().cause, "to ask this submit host alone, add -name localhost"};
    hosts = std::move(*listed);
    if (const auto absent = absent_submit_hosts(config, hosts, usage.since); !absent.empty()) {
      report({"the jobs of submit hosts that are away are left out: " + join(absent, ", "),
              "start them, or name the others with -name"});
      whole = false;
    }
    if (hosts.empty()) hosts.emplace_back("localhost");
  }
  for (const std::string& host : hosts) {
    const auto ask = [&]() -> Status {
      TRY_ASSIGN(wire::ScheddClient schedd, connect_schedd(config, host));
      TRY_ASSIGN(const pb::JobBatch about, describe_schedd(schedd));
      if (usage.hosts.contains(about.schedd_name())) return {};  // It was named twice.
      TRY_ASSIGN(const pb::UseBatch batch, schedd.use(query));
      usage.add(batch);
      usage.hosts.insert(about.schedd_name());
      return {};
    };
    const Status answered = ask();
    if (answered) continue;
    if (hosts.size() == 1) return answered.error();
    report({fmt::format("the jobs of {} are left out: {}", printable(host), answered.error().cause),
            answered.error().remedy});
    whole = false;
  }
  return whole;
}

std::array<std::pair<std::string_view, double>, 6> hours_spent(const pb::Seconds& seconds) {
  constexpr double kHour = 3600;
  return {{{"", wire::total_of(seconds) / kHour},
           {"kept", seconds.kept() / kHour},
           {"lost", seconds.lost() / kHour},
           {"discarded", seconds.discarded() / kHour},
           {"suspended", seconds.suspended() / kHour},
           {"running", seconds.running() / kHour}}};
}

// Names and values, as CSV and JSON have them.
std::vector<std::pair<std::string, double>> usage_figures(const pb::Use& use) {
  std::vector<std::pair<std::string, double>> figures;
  for (const auto& [unit, seconds] : {std::pair{"core_hours", &use.cores()}, {"gpu_hours", &use.gpus()}}) {
    for (const auto& [part, hours] : hours_spent(*seconds)) {
      figures.emplace_back(fmt::format("{}{}{}", unit, part.empty() ? "" : "_", part), std::round(hours * 1e6) / 1e6);
    }
  }
  return figures;
}

std::string zoned_time(UnixTime when) { return local_time(when, "%FT%T%z").insert(22, ":"); }

// A spreadsheet takes a cell that begins with one of these signs for a formula.
std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  text = printable(text);
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + "\"";
}

void print_usage_csv(const UsageReport& usage) {
  Row heading{"since", "until"};
  heading.insert(heading.end(), usage.keys.begin(), usage.keys.end());
  for (const auto& [name, hours] : usage_figures({})) heading.push_back(name);
  print("{}\n", join(heading, ","));
  for (const auto& [key, use] : usage.sums) {
    Row row{zoned_time(use.since()), zoned_time(use.until())};
    for (const std::string& name : key.second) row.push_back(csv_cell(name));
    for (const auto& [name, hours] : usage_figures(use)) row.push_back(fmt::format("{:.6f}", hours));
    print("{}\n", join(row, ","));
  }
}

void print_usage_json(const UsageReport& usage) {
  const char* separator = "";
  write_out("[");
  for (const auto& [key, use] : usage.sums) {
    classad::ClassAd row;
    row.set("since", zoned_time(use.since()));
    row.set("until", zoned_time(use.until()));
    for (std::size_t i = 0; i < usage.keys.size(); ++i) row.set(usage.keys[i], key.second[i]);
    for (const auto& [name, hours] : usage_figures(use)) row.set(name, hours);
    print("{}\n{}", std::exchange(separator, ","), classad::to_json(row));
  }
  write_out("\n]\n");
}

void print_usage_table(const UsageReport& usage) {
  pb::Use total;
  for (const auto& [key, use] : usage.sums) wire::add_use(total, use);
  const auto minute = [](UnixTime when) { return local_time(when, "%F %H:%M"); };
  print("{} from {} to {}\n", usage.sums.empty() ? "Nothing was used" : "Use", minute(usage.since),
        minute(usage.until));
  const std::vector<std::string> hosts(usage.hosts.begin(), usage.hosts.end());
  print("Submit hosts counted: {}\n", hosts.empty() ? "none" : printable(join(hosts, ", ")));
  if (usage.sums.empty()) return;
  std::vector<Column> columns;
  if (usage.by_period) columns.push_back({"FROM", -1});
  for (const std::string& key : usage.keys) columns.push_back({upper(key), -1});
  const std::size_t names = columns.size();
  for (const auto& [part, hours] : hours_spent({})) columns.push_back({part.empty() ? "CORE_HOURS" : upper(part), 1});
  columns.insert(columns.end(), {{"GPU_HOURS", 1}, {"GPU_KEPT", 1}, {"GPU_LOST", 1}});
  write_out("\n");
  Table table(std::move(columns), write_out, {.separator = "  "});
  const auto add = [&table](Row row, const pb::Use& use) {
    for (const auto& [part, hours] : hours_spent(use.cores())) row.push_back(fmt::format("{:.2f}", hours));
    const auto gpus = hours_spent(use.gpus());
    for (std::size_t i = 0; i < 3; ++i) row.push_back(fmt::format("{:.2f}", gpus.at(i).second));
    table.add(std::move(row));
  };
  for (const auto& [key, use] : usage.sums) {
    Row row;
    if (usage.by_period) row.push_back(local_time(use.since(), "%FT%H:%M"));
    for (const std::string& name : key.second) row.push_back(name.empty() ? "-" : name);
    add(std::move(row), use);
  }
  if (usage.sums.size() > 1) {
    Row row(names);
    row.at(0) = "Total";
    table.add({});
    add(std::move(row), total);
  }
  table.finish();
}

Result<int> run_usage(const Arguments& arguments) {
  if (arguments.has("csv") && arguments.has("json")) return Diagnostic{"-csv and -json don't go together", "give one"};
  const UnixTime now = Now::read().wall;
  UsageReport usage{.by_period = arguments.has("every")};
  TRY_ASSIGN(usage.keys, usage_keys(arguments));
  TRY_ASSIGN(usage.until, parse_report_time(arguments.value("until").value_or("now"), now));
  // Without -since, the days are counted back from the period's end.
  TRY_ASSIGN(usage.since,
             parse_report_time(arguments.value("since").value_or("30d"), arguments.has("since") ? now : usage.until));
  if (usage.since >= usage.until) return Diagnostic{"the period ends before it begins", "give an earlier -since"};
  TRY_ASSIGN(const pb::UseQuery query, usage_query(arguments, usage));
  TRY_ASSIGN(const bool whole, gather_usage(arguments, query, usage));
  (arguments.has("csv") ? print_usage_csv : arguments.has("json") ? print_usage_json : print_usage_table)(usage);
  if (usage.estimated) {
    warn({"of the oldest runs only each day's totals are left, so the parts of those days are estimates",
          "begin and end the periods at midnight"});
  }
  return whole ? 0 : 1;
}

constexpr Option kUsageOptions[] = {
    {"s|ince", "TIME", "The start of the period. The default is 30 days before its end."},
    {"un|til", "TIME", "The moment after its last. The default is now."},
    {"b|y", "KEYS", "Sum by user (the default), group, machine, several with commas between, or pool."},
    {"e|very", "UNIT", "Sum each hour, day, week, month or year apart."},
    {"u|ser", "NAMES", "Count only these users' jobs."},
    {"g|roup", "NAMES", "Count only these accounting groups, and those beneath them."},
    {"m|achine", "NAMES", "Count only these machines."},
    {"c|sv", "", "Print CSV."},
    {"j|son", "", "Print a JSON array."},
    {"n|ame", "HOST", "Ask only this submit host. It may be repeated."},
    kPoolOption,
};

}  // namespace

extern const Tool kUsageTool{
    .name = "usage",
    .summary = "report core and GPU hours, and how much of the work was kept",
    .description =
        "Sums what runs held, over all of the pool's submit hosts. A run counts for its part in the period. "
        "TIME is local, as in 2026-03, 2026-03-01 or 2026-03-01T08:30, or so long ago, as in 7d.\n\n"
        "  KEPT       The run exited, or a checkpoint saved it\n"
        "  LOST       An eviction or a workstation's failure undid it\n"
        "  DISCARDED  The job was held or removed before it was saved\n"
        "  SUSPENDED  The job held its cores and did not run\n"
        "  RUNNING    The run is still going, and has not saved it yet\n\n"
        "The status is 1 if a submit host did not answer, or is known to be away.",
    .options = kUsageOptions,
    .run = run_usage,
};

}  // namespace gleaner::tools
