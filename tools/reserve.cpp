// `gleaner reserve`: machines or cores that are set aside for some users.
#include <algorithm>
#include <ctime>
#include <map>

#include "base/amounts.h"
#include "base/text.h"
#include "job/attributes.h"
#include "tools/pool_access.h"
#include "tools/reservation_terms.h"
#include "wire/negotiator_client.h"

namespace gleaner::tools {
namespace {

using CoresByMachine = std::map<std::string, std::int64_t>;

Result<pb::Reservations> ask_about_reservations(const config::Config& config, const pb::Reserve& wanted) {
  pb::ToNegotiator request;
  *request.mutable_reserve() = wanted;
  TRY_ASSIGN(const pb::FromNegotiator reply, wire::ask_negotiator(config, request));
  return reply.reservations();
}

Result<CoresByMachine> machines_to_reserve(const config::Config& config) {
  TRY_ASSIGN(wire::CollectorClient collector, wire::CollectorClient::connect(config));
  pb::AdQuery query;
  query.set_type(pb::AD_TYPE_MACHINE);
  for (const classad::Name& name : {job::attr::kMachine, job::attr::kCpus}) query.add_projection(name.str());
  TRY_ASSIGN(const std::vector<classad::ClassAd> slots, fetch_ads(collector, query));
  CoresByMachine machines;
  for (const classad::ClassAd& slot : slots) {
    machines[lower(slot.get_string(job::attr::kMachine).value_or(""))] +=
        std::clamp<std::int64_t>(slot.get_int(job::attr::kCpus).value_or(0), 0, INT32_MAX);
  }
  return machines;
}

// A machine may be named without its domain.
Result<std::string> full_machine_name(const std::string& given, const CoresByMachine& machines) {
  if (given.find('@') != std::string::npos) {
    return Diagnostic{fmt::format("{} is a slot", printable(given)), "name its machine, and use --cores for a part"};
  }
  if (machines.contains(given)) return given;
  std::vector<std::string> meant;
  for (const auto& [name, cores] : machines) {
    if (name.starts_with(given + ".")) meant.push_back(name);
  }
  if (meant.size() < 2) return meant.empty() ? given : meant[0];
  return Diagnostic{printable(fmt::format("{} could be {} or {}", given, meant[0], meant[1])), "give its whole name"};
}

// Only warnings, since a machine may be switched off until it is needed.
void warn_of_missing_room(const pb::Reservation& reservation, const CoresByMachine& machines) {
  for (const std::string& name : reservation.machines()) {
    if (machines.contains(name)) continue;
    warn({fmt::format("the pool has no machine {} now", printable(name)), "if the name is wrong, cancel this"});
  }
  std::int64_t total = 0;
  for (const auto& [name, cores] : machines) {
    if (reservation.machines().empty() || std::ranges::count(reservation.machines(), name) != 0) total += cores;
  }
  if (total < reservation.cores()) warn({fmt::format("it could have only {} now", counted(total, "core"))});
}

Status add_reservation(const config::Config& config, const std::string& name, const Arguments& arguments) {
  pb::Reserve request;
  pb::Reservation& reservation = *request.mutable_add();
  TRY_ASSIGN(reservation, reservation_from(name, arguments, std::time(nullptr)));
  TRY_ASSIGN(const CoresByMachine machines, machines_to_reserve(config));
  for (std::string& machine : *reservation.mutable_machines()) {
    TRY_ASSIGN(machine, full_machine_name(lower(machine), machines));
  }
  TRY_ASSIGN(const pb::Reservations added, ask_about_reservations(config, request));
  show_reservations(added, write_out);
  warn_of_missing_room(reservation, machines);
  return {};
}

Result<int> run_reserve(const Arguments& arguments) {
  const std::vector<std::string> words = arguments.operands();
  const std::string action = words.empty() ? "list" : words[0];
  if (action != "list" && action != "add" && action != "cancel") {
    return Diagnostic{fmt::format("there is no action \"{}\"", printable(action)), "use list, add NAME or cancel NAME"};
  }
  for (const Given& given : arguments.given) {
    if (given.name.empty() || action == "add") continue;
    return Diagnostic{fmt::format("--{} goes only with `add`", given.name), "write `gleaner reserve add NAME` first"};
  }
  if (const std::size_t most = action == "list" ? 1 : 2; words.size() > most) {
    return Diagnostic{fmt::format("\"{}\" was not expected", printable(words[most])),
                      "put commas between names, and quotes around days and hours"};
  }
  if (action != "list" && words.size() < 2) {
    return Diagnostic{"the reservation's name is missing", fmt::format("as in `gleaner reserve {} class`", action)};
  }

  TRY_ASSIGN(const config::Config config, config::load());
  pb::Reserve request;
  if (action == "add") {
    TRY(add_reservation(config, words[1], arguments));
  } else if (action == "cancel") {
    request.set_cancel(words[1]);
    TRY(ask_about_reservations(config, request));
    print("The reservation {} is cancelled.\n", printable(words[1]));
  } else {
    request.set_list(true);
    TRY_ASSIGN(const pb::Reservations listed, ask_about_reservations(config, request));
    listed.entries().empty() ? write_out("There are no reservations.\n") : show_reservations(listed, write_out);
  }
  return 0;
}

constexpr Option kReserveOptions[] = {
    {"user|s", "NAMES", "The users that it is for, with commas between."},
    {"group|s", "NAMES", "The accounting groups that it is for, with their subgroups."},
    {"machine|s", "NAMES", "The machines to set aside."},
    {"cores", "COUNT", "Set aside only so many cores, of those machines or of any."},
    {"from", "TIME", "When it starts: 2027-03-01, 2027-03-01T08:30, or 2h from now. The default is now."},
    {"until", "TIME", "When it ends. The default is when it is cancelled."},
    {"for", "SPAN", "How long it lasts, as in 90m, in place of --until."},
    {"weekly", "DAYS_AND_HOURS", "Repeat it between those times, as in \"mon,wed 9-12\" or \"mon-fri 22:00-6:00\"."},
    {"notice", "SPAN",
     "For so long beforehand, start others' jobs there only if they will be gone. The default is 1h."},
};

}  // namespace

extern const Tool kReserveTool{
    .name = "reserve",
    .summary = "set machines or cores aside for users or a group",
    .operands = "[list | add NAME | cancel NAME]",
    .description =
        "For the pool's administrators, on the manager.\n\n"
        "  gleaner reserve add demo --users ann --machines gpu1 --for 3h\n"
        "  gleaner reserve add class --groups course --cores 32 --weekly \"tue 9-12\"\n"
        "  gleaner reserve cancel demo\n\n"
        "While a reservation is in force, only its users' jobs start in its room, and others' are evicted from it. "
        "A machine's owner still comes first.",
    .options = kReserveOptions,
    .run = run_reserve,
};

}  // namespace gleaner::tools
