// condor_userprio.
#include <ctime>

#include "base/text.h"
#include "job/attributes.h"
#include "tools/pool_access.h"
#include "tools/userprio_views.h"
#include "wire/negotiator_client.h"

namespace gleaner::tools {
namespace {

struct AccountEdit {
  std::string_view option;
  pb::EditAccount::Action action;
  std::string_view confirmation;  // Of the submitter and the value.
};

constexpr AccountEdit kAccountEdits[] = {
    {"setfactor", pb::EditAccount::SET_FACTOR, "The priority factor of {0} was set to {1:f}"},
    {"setprio", pb::EditAccount::SET_PRIORITY, "The priority of {0} was set to {1:f}"},
    {"setceiling", pb::EditAccount::SET_CEILING, "The ceiling of {0} was set to {1:.0f}"},
    {"setfloor", pb::EditAccount::SET_FLOOR, "The floor of {0} was set to {1:.0f}"},
    {"setaccum", pb::EditAccount::SET_ACCUMULATED, "The Accumulated Usage of {0} was set to {1:f}"},
    {"setbegin", pb::EditAccount::SET_FIRST_USED, "The Begin Usage Time of {0} was set to {1:.0f}"},
    {"setlast", pb::EditAccount::SET_LAST_USED, "The Last Usage Time of {0} was set to {1:.0f}"},
    {"resetusage", pb::EditAccount::RESET_USAGE, "The accumulated usage of {0} was reset"},
    {"resetall", pb::EditAccount::RESET_ALL_USAGE, "The accumulated usage was reset for all users"},
    {"delete", pb::EditAccount::DELETE, "The accountant record named {0} was deleted"},
};

Status edit_account(const config::Config& config, const AccountEdit& kind, const Given& given) {
  pb::ToNegotiator request;
  pb::EditAccount& edit = *request.mutable_edit_account();
  edit.set_action(kind.action);
  if (!given.values.empty()) edit.set_submitter(given.value());
  if (given.values.size() > 1) {
    const std::optional<double> value = parse_real(given.values[1]);
    if (!value)
      return Diagnostic{fmt::format("-{} needs a number, not \"{}\"", kind.option, printable(given.values[1]))};
    edit.set_value(*value);
  }
  TRY(wire::ask_negotiator(config, request));
  write_out(fmt::format(fmt::runtime(kind.confirmation), printable(edit.submitter()), edit.value()) + "\n");
  return {};
}

Result<UnixTime> active_from(const Arguments& arguments, UnixTime now) {
  if (arguments.has("allusers") || !arguments.operands().empty()) return 0;
  const auto given = std::ranges::find(arguments.given, "activefrom", &Given::name);
  if (given == arguments.given.end()) return now - 86400;
  const auto part = [&](std::size_t place, std::int64_t least, std::int64_t most) {
    const std::int64_t number = parse_int(given->values[place]).value_or(0);
    return number >= least && number <= most ? static_cast<int>(number) : 0;
  };
  const int month = part(0, 1, 12), day = part(1, 1, 31), year = part(2, 1970, 9999);
  if (month == 0 || day == 0 || year == 0) return Diagnostic{"-activefrom needs a date", "write it as in 12 25 2026"};
  std::tm date{.tm_mday = day, .tm_mon = month - 1, .tm_year = year - 1900, .tm_isdst = -1};
  return std::mktime(&date);
}

Status list_resources(wire::CollectorClient& collector, const std::string& submitter, const Page& page) {
  pb::AdQuery query;
  query.set_type(pb::AD_TYPE_CLAIM);
  TRY_ASSIGN(const std::vector<classad::ClassAd> claims, fetch_ads(collector, query));
  show_claims(submitter, claims, page);
  return {};
}

Result<int> run_userprio(const Arguments& arguments) {
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  bool edited = false;
  for (const Given& given : arguments.given) {
    const auto* kind = std::ranges::find(kAccountEdits, given.name, &AccountEdit::option);
    if (kind == std::end(kAccountEdits)) continue;
    TRY(edit_account(config, *kind, given));
    edited = true;
  }
  if (edited) return 0;

  TRY_ASSIGN(const Page page, standard_page(arguments));
  TRY_ASSIGN(auto collector, wire::CollectorClient::connect(config));
  if (const auto submitter = arguments.value("getreslist")) {
    TRY(list_resources(collector, *submitter, page));
    return 0;
  }
  pb::AdQuery query;
  query.set_type(pb::AD_TYPE_NEGOTIATOR);
  TRY_ASSIGN(const std::vector<classad::ClassAd> negotiators, fetch_ads(collector, query));
  if (negotiators.empty()) return Diagnostic{"the pool's negotiator is not running", "see its log on the manager"};
  query.set_type(pb::AD_TYPE_ACCOUNTING);
  TRY_ASSIGN(const std::string constraint, constraint_of(arguments));
  query.set_constraint(constraint);
  TRY_ASSIGN(std::vector<classad::ClassAd> ads, fetch_ads(collector, query));

  TRY_ASSIGN(const std::unique_ptr<Listing> listing, requested_listing(arguments, page));
  TRY_ASSIGN(const UnixTime since, active_from(arguments, page.now));
  const std::vector<std::string> names = arguments.operands();
  std::erase_if(ads, [&](const classad::ClassAd& ad) {
    const std::string name = text_of(ad, job::attr::kName);
    const auto is_meant = [&name](const std::string& each) { return name == each || name.starts_with(each + "@"); };
    if (!names.empty()) return std::ranges::none_of(names, is_meant);
    const bool always_shown = listing || (arguments.has("quotas") && ad.get_bool("IsAccountingGroup") == true);
    return !always_shown && number_of(ad, "LastUsageTime") < since && number_of(ad, "Requested") == 0;
  });
  if (!listing) {
    show_priorities(std::move(ads), arguments, since, page);
    return 0;
  }
  for (const classad::ClassAd& ad : ads) listing->add(ad);
  listing->finish();
  return 0;
}

constexpr Option kOwnUserprioOptions[] = {
    {"all", "", "Show every column."},
    {"allu|sers", "", "Show all submitters, and not only those of the last day."},
    {"active|from", "MONTH DAY YEAR", "Show the submitters that have used the pool since that date."},
    {"mo|st", "", "Show the most useful columns, as with no option."},
    {"pr|iority", "", "Show priorities."},
    {"u|sage", "", "Show usage."},
    {"q|uotas", "", "Show groups and their quotas."},
    {"fl|at", "", "Show submitters under their whole names, and not under their groups."},
    {"hi|erarchical", "", "Show submitters under their groups, as with no option."},
    {"groupo|rder", "", "Show the groups first, and then the submitters."},
    {"groupr|ollup", "", "Count each group's subgroups in its usage."},
    {"getr|eslist", "SUBMITTER", "Show the slots that it holds."},
    {"setf|actor", "SUBMITTER FACTOR", "Set its priority factor. A larger one gives a smaller share."},
    {"setp|rio", "SUBMITTER PRIORITY", "Set its real priority, which then follows its usage again."},
    {"setc|eiling", "SUBMITTER CORES", "Let it have at most so many cores, or with -1 any number."},
    {"setfl|oor", "SUBMITTER CORES", "Serve it first while it has fewer cores than this."},
    {"seta|ccum", "SUBMITTER SECONDS", "Set its total usage, in core-seconds."},
    {"setb|egin", "SUBMITTER TIME", "Set when it first used the pool, in seconds since 1970."},
    {"setl|ast", "SUBMITTER TIME", "Set when it last did."},
    {"resetu|sage", "SUBMITTER", "Forget its usage, which gives it the best priority. Its settings stay."},
    {"resetall", "", "The same for every submitter."},
    {"del|ete", "SUBMITTER", "Forget its usage and its settings."},
    {"collector", "", ""},  // These three choose what is always so.
    {"negotiator", "", ""},
    {"modular", "", ""},
    kPoolOption,
};
constexpr auto kUserprioOptions = with_listing_options(kOwnUserprioOptions);

}  // namespace

extern const Tool kUserprioTool{
    .name = "condor_userprio",
    .summary = "show or change submitters' shares of the pool",
    .operands = "[SUBMITTER]...",
    .description =
        "A submitter's real priority follows the cores that it has used lately. Times its factor, that is its "
        "effective "
        "priority, and the lower that is, the more cores it gets.\n\n"
        "A submitter is USER@DOMAIN, or GROUP.USER@DOMAIN for jobs with an accounting_group. Only the pool's "
        "administrators may change anything, and only on the manager.",
    .options = kUserprioOptions,
    .run = run_userprio,
};

}  // namespace gleaner::tools
