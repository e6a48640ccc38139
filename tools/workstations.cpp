// An administrator's commands to workstations: condor_drain, condor_vacate, condor_off and condor_on.
#include <algorithm>
#include <functional>
#include <set>

#include "base/text.h"
#include "classad/match.h"
#include "job/attributes.h"
#include "tools/pool_access.h"
#include "wire/startd_client.h"

namespace gleaner::tools {
namespace {

using AdminRequest = pb::AdminRequest;

struct Addressee {
  std::string host;
  std::string slot;    // If one was named.
  bool local = false;  // Meant because none was named.

  bool operator==(const Addressee&) const = default;
};

std::string name_in(const classad::ClassAd& ad) { return ad.get_string(job::attr::kName).value_or(""); }

bool has_all_that_is_read(const classad::ClassAd& ad, const classad::Expr& constraint) {
  const classad::References read = classad::references(constraint, ad);
  return !read.dynamic && read.target.empty() &&
         std::ranges::all_of(read.mine, [&](const classad::Name& name) { return ad.contains(name); });
}

class Addressees {
 public:
  enum class Unit { machine, slot };

  static Result<Addressees> of(const Arguments& arguments, Unit unit) {
    TRY_ASSIGN(config::Config config, load_config(arguments));
    Addressees found(std::move(config), unit);
    TRY(found.choose(arguments));
    return found;
  }

  // Goes on past a failure. Gives the exit status.
  int command(const std::function<AdminRequest(const Addressee&)>& request_for,
              const std::function<std::string(const Addressee&)>& confirmation) const {
    bool failed = some_unknown_;
    for (const Addressee& each : chosen_) {
      const Status done = wire::command_workstation(config_, each.host, request_for(each));
      if (done) {
        print("{}\n", confirmation(each));
        continue;
      }
      report({fmt::format("{}: {}", each.host, done.error().cause), done.error().remedy});
      if (done.error().code == EPERM) return 1;
      failed = true;
    }
    return failed ? 1 : 0;
  }

 private:
  Addressees(config::Config config, Unit unit) : config_(std::move(config)), unit_(unit) {}

  // In order of name. A slot's ad has only what is needed to address it.
  Result<std::vector<classad::ClassAd>> ads_of(pb::AdType type, const std::string& constraint = "") const {
    TRY_ASSIGN(wire::CollectorClient collector, wire::CollectorClient::connect(config_));
    pb::AdQuery query;
    query.set_type(type);
    query.set_constraint(constraint);
    if (type == pb::AD_TYPE_MACHINE) {
      for (const classad::Name& name : {job::attr::kName, job::attr::kMachine, job::attr::kPartitionableSlot}) {
        query.add_projection(name.str());
      }
    }
    TRY_ASSIGN(std::vector<classad::ClassAd> ads, fetch_ads(collector, query));
    std::ranges::sort(ads, {}, name_in);
    return ads;
  }

  // A workstation that is off has no slots, so nothing is known of it that is not in its master's ad.
  Result<std::vector<std::string>> slotless_hosts_that_fit(const std::string& constraint) const {
    TRY_ASSIGN(const classad::Expr expr, parse_user_expr(constraint, "-constraint"));
    TRY_ASSIGN(const std::vector<classad::ClassAd> masters, ads_of(pb::AD_TYPE_MASTER, constraint));
    TRY_ASSIGN(const std::vector<classad::ClassAd> slots, ads_of(pb::AD_TYPE_MACHINE));
    std::set<std::string> with_slots;
    for (const classad::ClassAd& slot : slots) with_slots.insert(slot.get_string(job::attr::kMachine).value_or(""));
    std::vector<std::string> hosts;
    for (const classad::ClassAd& master : masters) {
      if (!with_slots.contains(name_in(master)) && has_all_that_is_read(master, expr)) hosts.push_back(name_in(master));
    }
    return hosts;
  }

  Status choose(const Arguments& arguments) {
    TRY_ASSIGN(const std::vector<classad::ClassAd> masters, ads_of(pb::AD_TYPE_MASTER));
    for (const classad::ClassAd& master : masters) hosts_.push_back(name_in(master));
    std::vector<std::string> names = arguments.operands();
    for (std::string& name : arguments.values("name")) names.push_back(std::move(name));
    if (arguments.has("all")) {
      names = hosts_;
    } else if (arguments.has("constraint")) {
      TRY_ASSIGN(const std::string constraint, constraint_of(arguments));
      TRY_ASSIGN(const std::vector<classad::ClassAd> slots, ads_of(pb::AD_TYPE_MACHINE, constraint));
      for (const classad::ClassAd& slot : slots) {
        // A partitionable slot's name stands for all its pieces, and each of those is judged by its own ad.
        const bool whole = slot.get_bool(job::attr::kPartitionableSlot) == true;
        if (unit_ == Unit::machine || !whole) names.push_back(name_in(slot));
      }
      if (names.empty() && !slots.empty()) return {};  // What fits has no job to evict.
      if (unit_ == Unit::machine) {
        TRY_ASSIGN(const std::vector<std::string> machines, slotless_hosts_that_fit(constraint));
        names.insert(names.end(), machines.begin(), machines.end());
      }
    } else if (names.empty()) {
      return add_local();
    }
    if (names.empty()) return Diagnostic{"no workstation fits", "`condor_status -master` lists the pool's"};
    for (const std::string& name : names) add(name, false);
    return {};
  }

  Status add_local() {
    const std::vector<std::string> startds = config_.list("STARTD_NAMES");
    if (startds.empty()) add(config_.text("FULL_HOSTNAME"), true);
    for (const std::string& name : startds) {
      TRY_ASSIGN(const config::Config own, config::load({"STARTD", name}));
      add(own.text("FULL_HOSTNAME"), startds.size() == 1);
    }
    return {};
  }

  // HOST or SLOT@HOST, where the host's domain may be left out if that leaves no doubt.
  void add(const std::string& name, bool local) {
    const std::size_t host_at = name.rfind('@') + 1;
    const std::string given = name.substr(host_at);
    std::vector<std::string> fitting;
    std::ranges::copy_if(hosts_, std::back_inserter(fitting), [&](const auto& host) { return iequals(host, given); });
    if (fitting.empty()) {
      std::ranges::copy_if(hosts_, std::back_inserter(fitting),
                           [&](const auto& host) { return istarts_with(host, given + "."); });
    }
    if (fitting.size() != 1) {
      report({"unknown host " + printable(given), fitting.empty() ? "`condor_status -master` lists the workstations"
                                                                  : "name one of " + join(fitting, ", ")});
      some_unknown_ = true;
      return;
    }
    const bool is_slot = host_at > 0 && unit_ == Unit::slot;
    Addressee addressee{fitting[0], is_slot ? lower(name.substr(0, host_at)) + fitting[0] : "", local};
    if (std::ranges::count(chosen_, addressee) == 0) chosen_.push_back(std::move(addressee));
  }

  config::Config config_;
  Unit unit_;
  std::vector<std::string> hosts_;
  std::vector<Addressee> chosen_;
  bool some_unknown_ = false;
};

// Of the options that say how soon, the last.
AdminRequest admin_request(const Arguments& arguments, std::string_view tool) {
  AdminRequest request;
  for (const Given& given : arguments.given) {
    if (AdminRequest::Haste haste{}; AdminRequest::Haste_Parse(upper(given.name), &haste)) request.set_haste(haste);
  }
  request.set_reason(arguments.value("reason").value_or(fmt::format("by {}", tool)));
  return request;
}

Result<std::string> expression_for(const Arguments& arguments, const std::string& option) {
  const auto text = arguments.value(option);
  if (!text) return std::string();
  TRY_ASSIGN(const classad::Expr expr, parse_user_expr(*text, "-" + option));
  return classad::to_string(expr);
}

Result<int> run_drain(const Arguments& arguments) {
  if (arguments.operands().empty() && !arguments.has("all") && !arguments.has("constraint") && !arguments.has("name")) {
    report({"must specify one target machine", "write, say, condor_drain ws1"});
    return 2;
  }
  AdminRequest request = admin_request(arguments, "command");
  if (arguments.has("cancel")) {
    request.set_cancel_drain(arguments.value("request-id").value_or(""));
  } else {
    AdminRequest::Drain& drain = *request.mutable_drain();
    TRY_ASSIGN(*drain.mutable_check(), expression_for(arguments, "check"));
    TRY_ASSIGN(*drain.mutable_start(), expression_for(arguments, "start"));
    for (const Given& given : arguments.given) {
      AdminRequest::Drain::Then then{};
      const std::string word = upper(given.name.substr(0, given.name.find("-on-completion")));
      if (AdminRequest::Drain::Then_Parse(word, &then)) drain.set_then(then);
    }
  }
  TRY_ASSIGN(const Addressees addressees, Addressees::of(arguments, Addressees::Unit::machine));
  return addressees.command(
      [&](const Addressee&) { return request; },
      [&](const Addressee& each) {
        return (request.has_drain() ? "Sent request to drain the startd " : "Sent request to cancel draining on ") +
               each.host;
      });
}

Result<int> run_vacate_machines(const Arguments& arguments) {
  TRY_ASSIGN(const Addressees addressees, Addressees::of(arguments, Addressees::Unit::slot));
  AdminRequest request = admin_request(arguments, "condor_vacate");
  return addressees.command(
      [&](const Addressee& each) {
        request.set_vacate(each.slot);
        return request;
      },
      [&](const Addressee& each) {
        return fmt::format("Sent \"Vacate-{}{}\" command to {}", each.slot.empty() ? "All-Claims" : "Claim",
                           request.haste() == AdminRequest::FAST ? "-Fast" : "",
                           each.local ? "local startd" : "startd " + (each.slot.empty() ? each.host : each.slot));
      });
}

// `verb` and `manner` make HTCondor's name for the command.
Result<int> switch_startds(const Arguments& arguments, const AdminRequest& request, std::string_view verb,
                           std::string_view manner) {
  std::string daemon = lower(arguments.value("daemon").value_or(""));
  for (const char* name : {"startd", "schedd", "collector", "negotiator", "kbdd", "master"}) {
    if (arguments.has(name)) daemon = name;
  }
  if (daemon == "master" && request.has_turn_on()) daemon.clear();
  if (!daemon.empty() && daemon != "startd") {
    return Diagnostic{
        fmt::format("only a workstation's startd can be turned off and on, not the {}", printable(daemon)),
        "stop a whole pool with `gleaner pool stop`"};
  }
  TRY_ASSIGN(const Addressees addressees, Addressees::of(arguments, Addressees::Unit::machine));
  const std::string command = daemon.empty() ? fmt::format("\"{}-All-Daemons{}\" command", verb, manner)
                                             : fmt::format("\"{}-Daemon{}\" command for \"startd\"", verb, manner);
  return addressees.command([&](const Addressee&) { return request; },
                            [&](const Addressee& each) {
                              return fmt::format("Sent {} to {}", command,
                                                 each.local ? "local master" : "master " + each.host);
                            });
}

Result<int> run_off(const Arguments& arguments) {
  AdminRequest request = admin_request(arguments, "condor_off");
  request.set_turn_off(true);
  const AdminRequest::Haste haste = request.haste();
  return switch_startds(arguments, request, "Kill",
                        haste == AdminRequest::FAST       ? "-Fast"
                        : haste == AdminRequest::PEACEFUL ? "-Peacefully"
                                                          : "");
}

Result<int> run_on(const Arguments& arguments) {
  AdminRequest request;
  request.set_turn_on(true);
  return switch_startds(arguments, request, "Spawn", "");
}

constexpr Option kAllMachinesOption{"a|ll", "", "Every workstation of the pool."};
constexpr Option kMachineOption{"n|ame", "MACHINE", "The same as naming it as an operand."};
constexpr Option kMachinesWhereOption{"const|raint", "EXPR", "Those whose ads this is true of."};
constexpr Option kGracefulOption{"g|raceful force-graceful", "",
                                 "Give jobs their retirement and their time to vacate. This is the default."};
constexpr Option kFastOption{"f|ast", "", "Kill jobs at once."};
constexpr Option kReasonOption{"rea|son", "TEXT", "Why, for DrainReason, the jobs' logs and the machine's owner."};

constexpr Option kDrainOptions[] = {
    kGracefulOption,
    {"q|uick", "", "Give jobs only their time to vacate."},
    kFastOption,
    kReasonOption,
    {"resu|me-on-completion", "", "Take jobs again once the last has left."},
    {"reco|nfig-on-completion", "", "The same, after reading the configuration again."},
    {"rest|art-on-completion", "", "The same, after restarting the startd."},
    {"e|xit-on-completion", "", "Turn the workstation off then, as condor_off does."},
    {"ch|eck", "EXPR", "Drain only if this is true of every slot."},
    {"s|tart", "EXPR", "Take jobs by this START until the others have left. Those jobs are then evicted."},
    {"ca|ncel", "", "Stop draining, and take jobs again."},
    {"req|uest-id", "ID", "With -cancel: only if DrainingRequestId is this."},
    kAllMachinesOption,
    kMachineOption,
    kMachinesWhereOption,
    kPoolOption,
};

constexpr Option kVacateMachineOptions[] = {kGracefulOption, kFastOption,          kAllMachinesOption,
                                            kMachineOption,  kMachinesWhereOption, kPoolOption};

// clang-format off
#define GLEANER_SWITCH_OPTIONS \
  kAllMachinesOption, kMachineOption, kMachinesWhereOption, kPoolOption, \
  {"startd", "", "The daemon, which is the only one that can be."}, {"daemon subsystem", "NAME", "The same, as -daemon startd."}, \
  {"master", "", ""}, {"schedd", "", ""}, {"collector", "", ""}, {"negotiator", "", ""}, {"kbdd", "", ""}
// clang-format on

constexpr Option kOffOptions[] = {kGracefulOption, {"pe|aceful", "", "Let jobs run to their end."},
                                  kFastOption,     {"drain", "", ""},  // It always does.
                                  kReasonOption,   GLEANER_SWITCH_OPTIONS};
constexpr Option kOnOptions[] = {GLEANER_SWITCH_OPTIONS};

}  // namespace

extern const Tool kDrainTool{
    .name = "condor_drain",
    .summary = "empty a workstation of jobs, and keep it empty",
    .operands = "MACHINE...",
    .description =
        "Only the pool's administrators may. The slots show as Drained until -cancel, or until the startd restarts. "
        "In a graceful drain every job may run for as long as the one with the most retirement left.",
    .options = kDrainOptions,
    .run = run_drain,
};

extern const Tool kVacateMachineTool{
    .name = "condor_vacate",
    .summary = "evict the jobs of a workstation or a slot",
    .operands = "[MACHINE | SLOT]...",
    .description =
        "Only the pool's administrators may. The jobs go back to the queue, and the slots are free for any job at "
        "once. With no name, this host's workstations are meant.",
    .options = kVacateMachineOptions,
    .run = run_vacate_machines,
};

extern const Tool kOffTool{
    .name = "condor_off",
    .summary = "take a workstation out of the pool",
    .operands = "[MACHINE]...",
    .description =
        "Only the pool's administrators may. Its jobs leave and its slots vanish, until condor_on: a restart does not "
        "bring them back. With no name, this host's workstations are meant. Other daemons keep running.",
    .options = kOffOptions,
    .run = run_off,
};

extern const Tool kOnTool{
    .name = "condor_on",
    .summary = "bring a workstation back after condor_off",
    .operands = "[MACHINE]...",
    .description = "Only the pool's administrators may. With no name, this host's workstations are meant.",
    .options = kOnOptions,
    .run = run_on,
};

}  // namespace gleaner::tools
