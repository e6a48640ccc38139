// The tools that talk to the collector: condor_status, condor_advertise and condor_reschedule.
#include <unistd.h>

#include <cmath>

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "classad/codec.h"
#include "classad/print.h"
#include "job/attributes.h"
#include "tools/pool_access.h"
#include "tools/pool_views.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;
using classad::Expr;
namespace attr = job::attr;

struct Mode {
  std::string_view option;
  pb::AdType type;
  PoolView view;
};

// The first that is given wins.
constexpr Mode kModes[] = {
    {"schedd", pb::AD_TYPE_SCHEDULER, PoolView::schedds},
    {"submitters", pb::AD_TYPE_SUBMITTER, PoolView::submitters},
    {"negotiator", pb::AD_TYPE_NEGOTIATOR, PoolView::negotiators},
    {"collector", pb::AD_TYPE_COLLECTOR, PoolView::daemons},
    {"master", pb::AD_TYPE_MASTER, PoolView::daemons},
    {"generic", pb::AD_TYPE_GENERIC, PoolView::any},
    {"any", pb::AD_TYPE_ANY, PoolView::any},
    {"compact", pb::AD_TYPE_MACHINE, PoolView::compact},
    {"state", pb::AD_TYPE_MACHINE, PoolView::states},
    {"claimed", pb::AD_TYPE_MACHINE, PoolView::claimed},
};

Mode mode_of(const Arguments& arguments) {
  for (const Mode& mode : kModes) {
    if (arguments.has(mode.option)) return mode;
  }
  return {"", pb::AD_TYPE_MACHINE, PoolView::slots};
}

constexpr std::pair<std::string_view, std::string_view> kFilters[] = {
    {"available", "State == \"Unclaimed\" && Cpus > 0 && Memory > 0"},
    {"claimed", "State == \"Claimed\""},
    {"java", "HasJava"},
    {"gpus", "GPUs > 0 || TotalGPUs > 0"},
};

bool is_filtered(const Arguments& arguments) {
  return arguments.has("constraint") ||
         std::any_of(std::begin(kFilters), std::end(kFilters), [&](const auto& f) { return arguments.has(f.first); });
}

Result<std::string> status_constraint(const Arguments& arguments, bool one_per_machine) {
  std::vector<std::string> parts;
  std::vector<std::string> names;
  for (const std::string& name : arguments.operands()) {
    names.push_back(
        fmt::format("Name =!= undefined && Name == {0} || Machine =!= undefined && "
                    "(Machine == {0} || substr(Machine, 0, {2}) == {1})",
                    classad::quote(name), classad::quote(name + "."), name.size() + 1));
  }
  if (!names.empty()) parts.push_back(join(names, " || "));
  for (const auto& [option, filter] : kFilters) {
    if (arguments.has(option)) parts.emplace_back(filter);
  }
  if (one_per_machine) parts.emplace_back("DynamicSlot =!= true");
  return constraint_of(arguments, parts);
}

// Numbers, then text, then what is undefined.
struct SortKey {
  int kind = 0;
  double number = 0;
  std::string text;

  explicit SortKey(const classad::Value& value) {
    if (const auto real = value.as_real(); real && !std::isnan(*real)) {
      number = *real;
    } else {
      kind = value.is_undefined() ? 2 : 1;
      text = plain_text(value);
    }
  }
  bool operator<(const SortKey& other) const {
    if (kind != other.kind) return kind < other.kind;
    return kind == 0 ? number < other.number : natural_less(text, other.text);
  }
};

Result<std::vector<Expr>> sort_order(const Arguments& arguments) {
  std::vector<Expr> order;
  for (const std::string& text : arguments.values("sort")) {
    TRY_ASSIGN(order.emplace_back(), parse_user_expr(text, "-sort"));
  }
  for (const classad::Name& name : {attr::kMachine, attr::kName}) order.push_back(Expr::attribute(name));
  return order;
}

std::vector<const ClassAd*> sorted(const std::vector<ClassAd>& ads, const std::vector<Expr>& order) {
  std::vector<std::pair<std::vector<SortKey>, const ClassAd*>> keyed(ads.size());
  for (std::size_t i = 0; i < ads.size(); ++i) {
    for (const Expr& key : order) keyed[i].first.emplace_back(classad::evaluate(key, ads[i]));
    keyed[i].second = &ads[i];
  }
  std::stable_sort(keyed.begin(), keyed.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<const ClassAd*> in_order;
  in_order.reserve(ads.size());
  for (const auto& each : keyed) in_order.push_back(each.second);
  return in_order;
}

Result<int> run_status(const Arguments& arguments) {
  const Mode mode = mode_of(arguments);
  TRY_ASSIGN(const Page page, standard_page(arguments));
  TRY_ASSIGN(std::unique_ptr<Listing> listing, requested_listing(arguments, page));
  TRY_ASSIGN(const std::vector<Expr> order, sort_order(arguments));
  TRY_ASSIGN(const auto limit, arguments.number("limit", 1));
  pb::AdQuery query;
  query.set_type(mode.type);
  TRY_ASSIGN(*query.mutable_constraint(), status_constraint(arguments, listing && mode.view == PoolView::compact));
  if (!listing) listing = pool_table(mode.view, arguments.has("total"), page);
  const std::vector<std::string> shown = listing->attributes();
  if (const std::vector<std::string> keys = attributes_read_by(order); !shown.empty() && !keys.empty()) {
    for (const std::string& name : shown) query.add_projection(name);
    for (const std::string& name : keys) query.add_projection(name);
  }
  // With -sort, the limit takes the first in that order.
  if (!arguments.has("sort")) query.set_limit(static_cast<std::uint64_t>(limit.value_or(0)));

  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(auto collector, wire::CollectorClient::connect(config));
  TRY_ASSIGN(const std::vector<ClassAd> ads, fetch_ads(collector, query));
  std::vector<const ClassAd*> in_order = sorted(ads, order);
  if (limit) in_order.resize(std::min(in_order.size(), static_cast<std::size_t>(*limit)));
  for (const ClassAd* ad : in_order) listing->add(*ad);
  listing->finish();
  if (ads.empty() && !arguments.operands().empty() && !is_filtered(arguments)) {
    return Diagnostic{"nothing in the pool is named " + printable(join(arguments.operands(), " or ")),
                      "`condor_status -any` lists the names"};
  }
  return 0;
}

struct AdKind {
  std::string_view update, invalidate;
  pb::AdType type;
};

constexpr AdKind kAdKinds[] = {
    {"UPDATE_STARTD_AD", "INVALIDATE_STARTD_ADS", pb::AD_TYPE_MACHINE},
    {"UPDATE_SCHEDD_AD", "INVALIDATE_SCHEDD_ADS", pb::AD_TYPE_SCHEDULER},
    {"UPDATE_SUBMITTOR_AD", "INVALIDATE_SUBMITTOR_ADS", pb::AD_TYPE_SUBMITTER},
    {"UPDATE_MASTER_AD", "INVALIDATE_MASTER_ADS", pb::AD_TYPE_MASTER},
    {"UPDATE_AD_GENERIC", "INVALIDATE_ADS_GENERIC", pb::AD_TYPE_GENERIC},
};

Result<std::vector<ClassAd>> read_ads(const std::string& file) {
  const bool from_input = file == "-";
  TRY_ASSIGN(const std::string text, from_input ? read_to_end(STDIN_FILENO, kMaxWholeFile) : read_file(file));
  auto ads = classad::parse_ads(text);
  const std::string place = from_input ? "standard input" : file;
  const std::string remedy = "write `Name = value` lines, with an empty line between ads";
  if (!ads) return Diagnostic{ads.error().message, remedy, place, ads.error().line};
  if (ads->empty()) return Diagnostic{"there is no ad", remedy, place};
  return std::move(*ads);
}

// The ads that an invalidation means: the one with its Name, or else those that meet its Requirements.
Result<std::vector<ClassAd>> ads_to_invalidate(wire::CollectorClient& collector, pb::AdType type,
                                               const std::vector<ClassAd>& requests) {
  pb::AdQuery query;
  query.set_type(type);
  TRY_ASSIGN(std::vector<ClassAd> ads, fetch_ads(collector, query));
  std::erase_if(ads, [&](const ClassAd& ad) {
    return std::none_of(requests.begin(), requests.end(), [&](const ClassAd& request) {
      if (request.contains(attr::kName)) return iequals(text_of(request, attr::kName), text_of(ad, attr::kName));
      return request.get_bool(attr::kRequirements, &ad).value_or(false);
    });
  });
  return ads;
}

Status publish(wire::CollectorClient& collector, pb::AdType type, pb::AdChange::Kind kind,
               const std::vector<ClassAd>& ads) {
  constexpr std::size_t kBatchBytes = std::size_t{128} << 10;  // It fits in a socket's buffer.
  auto ad = ads.begin();
  return collector.publish([&] {
    pb::AdChanges batch;
    for (std::size_t bytes = 0; bytes < kBatchBytes && ad != ads.end(); ++ad) {
      pb::AdChange& change = *batch.add_changes();
      change.set_type(type);
      change.set_kind(kind);
      change.set_name(text_of(*ad, attr::kName));
      if (kind != pb::AdChange::REMOVE) change.set_attributes(classad::encode(*ad));
      bytes += change.name().size() + change.attributes().size();
    }
    return batch;
  });
}

Result<int> run_advertise(const Arguments& arguments) {
  const std::vector<std::string> operands = arguments.operands();
  const std::string command = operands.empty() ? "" : upper(operands[0]);
  const auto* kind = std::find_if(std::begin(kAdKinds), std::end(kAdKinds), [&](const AdKind& each) {
    return command == each.update || command == each.invalidate;
  });
  if (kind == std::end(kAdKinds) || operands.size() > 2) {
    return Diagnostic{"expected a command such as UPDATE_STARTD_AD, and then a file",
                      "`condor_advertise -help` lists the commands"};
  }
  const std::string file = operands.size() > 1 ? operands[1] : "-";
  TRY_ASSIGN(const std::vector<ClassAd> ads, read_ads(file));
  if (ads.size() > 1 && !arguments.has("multiple")) {
    return Diagnostic{fmt::format("there are {} ads", ads.size()), "give -multiple to send them all", file};
  }
  for (std::size_t i = 0; command == kind->update && i < ads.size(); ++i) {
    if (!ads[i].get_string(attr::kName))
      return Diagnostic{fmt::format("ad {} has no Name", i + 1), "add Name = \"...\"", file};
  }
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  TRY_ASSIGN(auto collector, wire::CollectorClient::connect(config));
  if (command == kind->update) {
    TRY(publish(collector, kind->type, pb::AdChange::REPLACE, ads));
  } else {
    TRY_ASSIGN(const std::vector<ClassAd> meant, ads_to_invalidate(collector, kind->type, ads));
    TRY(publish(collector, kind->type, pb::AdChange::REMOVE, meant));
  }
  print("Sent {0} of {0} ad{1} to {2}.\n", ads.size(), ads.size() == 1 ? "" : "s", config.text("COLLECTOR_HOST"));
  return 0;
}

Result<int> run_reschedule(const Arguments& arguments) {
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  if (arguments.has("name")) TRY(connect_schedd(config, arguments));
  TRY_ASSIGN(auto collector, wire::CollectorClient::connect(config));
  TRY(collector.reschedule());
  print("Sent \"Reschedule\" command to local schedd\n");
  return 0;
}

constexpr auto kStatusOptions = with_listing_options({
    {"av|ailable", "", "Show the slots that could take a job now."},
    {"cl|aimed r|un", "", "Show the slots that are running jobs, and whose."},
    {"com|pact", "", "Show a line for each machine."},
    {"stat|e", "", "Show how long each keyboard has been idle, and each slot in its state."},
    {"ja|va", "", "Show the slots that have Java."},
    {"gp|us", "", "Show the slots of machines that have GPUs."},
    {"star|td", "", "Show slots, as is the default."},
    {"sc|hedd", "", "Show the submit hosts."},
    {"subm|itters", "", "Show the users who have jobs."},
    {"n|egotiator", "", "Show the negotiator and its last pass."},
    {"col|lector", "", "Show the collector."},
    {"m|aster", "", "Show the workstations, one to a line."},
    {"ge|neric", "", "Show the ads that UPDATE_AD_GENERIC made."},
    {"an|y", "", "Show ads of every type."},
    {"t|otal totals", "", "Show only the totals."},
    {"so|rt", "EXPR", "Sort by this value, lowest first. Repeat it to break ties."},
    {"lim|it", "COUNT", "Show at most so many ads."},
    kPoolOption,
});

constexpr Option kAdvertiseOptions[] = {
    {"m|ultiple", "", "Send all the ads in the file."},
    {"t|cp", "", "Use a reliable link, as is always done."},
    kPoolOption,
};

constexpr Option kRescheduleOptions[] = {kNameOption, kPoolOption};

}  // namespace

extern const Tool kStatusTool{
    .name = "condor_status",
    .summary = "show the pool's machines and daemons",
    .operands = "[MACHINE | SLOT]...",
    .description =
        "A machine's free resources are in its slot1, and each running job has a slot such as slot1_1. A slot in the "
        "state Owner takes no job, because someone is using the machine.\n\n"
        "  condor_status -compact\n"
        "  condor_status -avail -sort Memory -af:h Machine Cpus Memory",
    .options = kStatusOptions,
    .run = run_status,
};

extern const Tool kAdvertiseTool{
    .name = "condor_advertise",
    .summary = "send ads to the collector",
    .operands = "COMMAND [FILE]",
    .description =
        "Reads ads from FILE or standard input. Each needs a Name, and lives for CLASSAD_LIFETIME. An INVALIDATE "
        "command drops the ad with the given Name, or else all that meet the given Requirements. The commands are:\n\n"
        "  UPDATE_STARTD_AD     INVALIDATE_STARTD_ADS\n"
        "  UPDATE_SCHEDD_AD     INVALIDATE_SCHEDD_ADS\n"
        "  UPDATE_SUBMITTOR_AD  INVALIDATE_SUBMITTOR_ADS\n"
        "  UPDATE_MASTER_AD     INVALIDATE_MASTER_ADS\n"
        "  UPDATE_AD_GENERIC    INVALIDATE_ADS_GENERIC",
    .options = kAdvertiseOptions,
    .run = run_advertise,
};

extern const Tool kRescheduleTool{
    .name = "condor_reschedule",
    .summary = "have the negotiator look at every job again",
    .description = "Jobs are matched as soon as anything changes, so this is seldom needed.",
    .options = kRescheduleOptions,
    .run = run_reschedule,
};

}  // namespace gleaner::tools
