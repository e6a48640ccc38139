// `gleaner owner`. The startd reads the values and writes the answers, so that they are those of its own version.
#include <algorithm>

#include "base/text.h"
#include "tools/tool.h"
#include "wire/startd_client.h"

namespace gleaner::tools {
namespace {

constexpr Option kOwnerOptions[] = {
    {"idle", "TIME", "Start jobs only when nobody has touched the machine for this long, as in 10m."},
    {"hours", "FROM-TO", "Run jobs only in these hours, as in 19:00-07:00 or 12:00-13:00,18:00-08:00."},
    {"weekend|s", "", "Run jobs all Saturday and Sunday: besides -hours, or else only then."},
    {"keep-cpu|s keep-core|s", "COUNT", "Never give jobs this many of the cores."},
    {"keep-mem|ory", "SIZE", "Never give jobs this much of the memory, as in 4G."},
    {"prefer", "USERS", "Let the jobs of these users, as in alice,bob, displace others."},
    {"all", "", "With unset: undo every setting."},
    {"machine n|ame workstation", "NAME", "Which workstation, where this host has several."},
};

// These options are the settings, and each may also be an operand of `unset`.
bool is_owners_setting(const Given& given) {
  return !given.name.empty() && given.name != "all" && given.name != "machine";
}

Result<pb::OwnerRequest> owners_request(const std::string& action, std::vector<std::string> operands,
                                        const Arguments& arguments) {
  pb::OwnerRequest request;
  if (action == "set") {
    for (const Given& given : arguments.given) {
      if (!is_owners_setting(given)) continue;
      pb::OwnerRequest::Setting& setting = *request.mutable_change()->add_set();
      setting.set_name(given.name);
      setting.set_value(join(given.values, ""));
    }
    if (!request.has_change()) return Diagnostic{"nothing to set", "write, say, gleaner owner set --idle 10m"};
  } else if (std::ranges::any_of(arguments.given, is_owners_setting)) {
    return Diagnostic{fmt::format("`gleaner owner {}` takes no settings", printable(action)),
                      "make one as in `gleaner owner set --idle 10m`, and undo it as in `gleaner owner unset idle`"};
  } else if (action == "unset") {
    request.mutable_change()->set_unset_all(arguments.has("all"));
    if (operands.empty() && !arguments.has("all"))
      return Diagnostic{"nothing to unset", "name a setting, or give --all"};
    for (const std::string& name : std::exchange(operands, {})) request.mutable_change()->add_unset(lower(name));
  } else if (action == "pause") {
    request.mutable_pause();
    if (!operands.empty()) request.mutable_pause()->set_length(join(std::exchange(operands, {}), " "));
  } else if (action == "resume") {
    request.set_resume(true);
  } else if (action == "status") {
    request.set_status(true);
  } else if (action == "expressions") {
    request.set_expressions(true);
  } else {
    return Diagnostic{fmt::format("there is no action \"{}\"", printable(action)),
                      "use status, pause, resume, set, unset or expressions"};
  }
  if (operands.empty()) return request;
  return Diagnostic{fmt::format("\"{}\" is not a workstation of this host", printable(operands[0])),
                    "see `gleaner owner -help`"};
}

// The local names of the startds that are meant. Takes those among the operands out.
Result<std::vector<std::string>> owners_startds(const config::Config& config, std::vector<std::string>& operands,
                                                const Arguments& arguments) {
  const std::vector<std::string> ours = config.list("STARTD_NAMES");
  std::vector<std::string> chosen;
  const auto choose = [&](const std::string& word) {
    const bool known = ours.empty()
                           ? iequals(word, config.text("HOSTNAME")) || iequals(word, config.text("FULL_HOSTNAME"))
                           : std::ranges::any_of(ours, [&](const auto& name) { return iequals(name, word); });
    if (known) chosen.push_back(ours.empty() ? "" : word);
    return known;
  };
  std::erase_if(operands, choose);
  for (const std::string& name : arguments.values("machine")) {
    if (choose(name)) continue;
    return Diagnostic{fmt::format("\"{}\" is not a workstation of this host", printable(name)),
                      ours.empty() ? "run the command on that machine" : "name one of " + join(ours, ", ")};
  }
  return chosen;
}

Result<int> run_owner(const Arguments& arguments) {
  TRY_ASSIGN(const config::Config config, config::load());
  std::vector<std::string> operands = arguments.operands();
  TRY_ASSIGN(std::vector<std::string> startds, owners_startds(config, operands, arguments));
  const std::string action = operands.empty() ? "status" : lower(operands.front());
  if (!operands.empty()) operands.erase(operands.begin());
  TRY_ASSIGN(const pb::OwnerRequest request, owners_request(action, std::move(operands), arguments));
  if (startds.empty()) {
    startds = config.list("STARTD_NAMES");
    if (startds.size() > 1 && !request.has_status()) {
      return Diagnostic{"this host has several workstations: " + join(startds, ", "),
                        fmt::format("name one, as in `gleaner owner {} {} ...`", action, startds[0])};
    }
    if (startds.empty()) startds.emplace_back();
  }
  for (const std::string& startd : startds) {
    TRY_ASSIGN(const std::string words, wire::ask_as_owner(config, startd, request));
    print("{}{}", &startd == startds.data() ? "" : "\n", words);
  }
  return 0;
}

}  // namespace

extern const Tool kOwnerTool{
    .name = "owner",
    .summary = "see and decide how your own machine is shared",
    .operands = "[ACTION] [WORKSTATION] [ARGUMENT]...",
    .description =
        "  status            What is running, for whom, why or why not, and what the machine has given\n"
        "  pause [TIME]      Send jobs away and take none for that long, as in 2h, or until you resume\n"
        "  resume            End a pause\n"
        "  set OPTION...     Make the settings below, and keep those made before\n"
        "  unset SETTING...  Undo settings, as in `unset hours weekends`\n"
        "  expressions       Print the configuration that your settings mean\n\n"
        "Changes take effect at once and outlast a restart. They may be made by whoever is logged in at the machine's "
        "own screen, or is named in MACHINE_OWNERS, and by administrators. In a `gleaner pool` with several "
        "workstations, name one: `gleaner owner pause ws2 2h`.",
    .options = kOwnerOptions,
    .run = run_owner,
};

}  // namespace gleaner::tools
