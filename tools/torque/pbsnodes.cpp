// pbsnodes: the pool's workstations, each with its slots taken together.
#include <algorithm>

#include "job/attributes.h"
#include "tools/listing.h"
#include "tools/torque/commands.h"
#include "tools/torque/groups.h"
#include "tools/torque/jobs.h"
#include "tools/torque/status.h"

namespace gleaner::tools::torque {

namespace attr = job::attr;

namespace {

using Slots = std::vector<classad::ClassAd>;
using RunningJobs = std::map<std::string, std::string>;  // Torque's ids, by GlobalJobId.

bool is_in(const Slots& slots, const classad::Expr& group) {
  return std::ranges::any_of(slots, [&](const classad::ClassAd& slot) { return classad::holds(group, {}, &slot); });
}

std::string groups_of(const Slots& slots, const Groups& groups) {
  std::vector<std::string> names;
  for (const auto& [name, condition] : groups) {
    if (is_in(slots, condition)) names.push_back(name);
  }
  return join(names, ",");
}

// "HOST#12.0#TIME" for a job of another submit host, whose ad we don't have.
std::string job_on(const classad::ClassAd& slot, const RunningJobs& ours) {
  const std::string global = text_of(slot, attr::kGlobalJobId);
  if (const auto found = ours.find(global); found != ours.end()) return found->second;
  const std::vector<std::string> parts = split(global, "#");
  return parts.size() < 2 ? "" : parts[1].substr(0, parts[1].find('.')) + "." + parts[0];
}

Fields node_status(const Slots& slots, const Groups& properties, const Groups& queues, const RunningJobs& ours) {
  const classad::ClassAd& first = slots.front();
  std::vector<std::string> jobs;
  std::set<std::string> states;
  std::int64_t used = 0, free_cores = 0, free_mebibytes = 0;
  for (const classad::ClassAd& slot : slots) {
    const std::string state = *states.insert(text_of(slot, attr::kState)).first;
    const std::int64_t cores = number_of(slot, attr::kCpus);
    if (state == "Unclaimed") free_cores += cores;
    if (state == "Unclaimed" || state == "Owner") free_mebibytes += number_of(slot, attr::kMemory);
    if (const std::string id = job_on(slot, ours); !id.empty()) {
      jobs.push_back(cores_text(std::exchange(used, used + cores), cores) + "/" + id);
    }
  }
  const char* state = states.contains("Owner") ? "busy" : "job-exclusive";
  Fields fields;
  fields.add("state", states.contains("Drained") || first.get_bool("Draining") == true ? "offline"
                      : free_cores > 0                                                 ? "free"
                                                                                       : state);
  fields.add("np", number_of(first, attr::kTotalCpus));
  fields.add("properties", groups_of(slots, properties));
  fields.add("queues", groups_of(slots, queues));
  fields.add("ntype", "cluster");
  fields.add("jobs", join(jobs, ","));
  fields.add("status", fmt::format("rectime={},loadave={:.2f},ncpus={},physmem={}kb,availmem={}kb,idletime={},opsys={}",
                                   number_of(first, attr::kLastHeardFrom), first.get_real(attr::kLoadAvg).value_or(0),
                                   number_of(first, attr::kTotalCpus), number_of(first, attr::kTotalMemory) * 1024,
                                   free_mebibytes * 1024, number_of(first, attr::kKeyboardIdle),
                                   lower(text_of(first, attr::kOpSys))));
  fields.add("note", text_of(first, "DrainReason"));
  if (const auto gpus = number_of(first, attr::kTotalGPUs); gpus > 0) fields.add("gpus", gpus);
  return fields;
}

// A host that has no queue can still list the machines.
RunningJobs running_jobs() {
  RunningJobs ours;
  auto server = Server::connect();
  if (!server) return ours;
  pb::Selection running;
  running.set_constraint("RemoteHost =!= undefined");
  if (const auto jobs = server->jobs(running, std::nullopt)) {
    for (const classad::ClassAd& job : *jobs) ours[text_of(job, attr::kGlobalJobId)] = torque_id(job, server->name);
  }
  return ours;
}

Result<std::map<std::string, Slots>> machines_of(const config::Config& config) {
  TRY_ASSIGN(wire::CollectorClient collector, wire::CollectorClient::connect(config));
  pb::AdQuery query;
  query.set_type(pb::AD_TYPE_MACHINE);
  TRY_ASSIGN(Slots slots, fetch_ads(collector, query));
  std::map<std::string, Slots> machines;
  for (classad::ClassAd& slot : slots) machines[printable(text_of(slot, attr::kMachine))].push_back(std::move(slot));
  return machines;
}

// An operand is a machine, or ":PROPERTY".
Status keep_named(std::map<std::string, Slots>& machines, const std::vector<std::string>& operands,
                  const Groups& properties) {
  std::set<std::string> chosen;
  for (const std::string& operand : operands) {
    const bool is_property = operand.starts_with(':') && properties.contains(operand.substr(1));
    const classad::Expr wanted = is_property ? properties.at(operand.substr(1)) : machines_named({operand});
    bool found = is_property;
    for (const auto& [name, slots] : machines) {
      if (!is_in(slots, wanted)) continue;
      chosen.insert(name);
      found = true;
    }
    if (!found) return Diagnostic{"Unknown node " + printable(operand), "pbsnodes -a lists those that are up"};
  }
  std::erase_if(machines, [&](const auto& machine) { return !operands.empty() && !chosen.contains(machine.first); });
  return {};
}

Result<int> run_pbsnodes(const Arguments& arguments) {
  const std::map<std::string, std::string> states_listed = {{"all", "free job-exclusive busy offline"},
                                                            {"up", "free job-exclusive busy"},
                                                            {"active", "job-exclusive busy"},
                                                            {"free", "free"},
                                                            {"busy", "busy"},
                                                            {"offline", "offline"},
                                                            {"down", ""},
                                                            {"unknown", ""}};
  std::vector<std::string> operands = arguments.operands();
  std::string listed = "offline";
  if (arguments.has("l") && !operands.empty() && states_listed.contains(operands.front())) {
    listed = states_listed.at(operands.front());
    operands.erase(operands.begin());
  }
  TRY_ASSIGN(const config::Config config, config::load());
  TRY_ASSIGN(const Groups properties, properties_of(config));
  TRY_ASSIGN(const Groups queues, queues_of(config));
  TRY_ASSIGN(auto machines, machines_of(config));
  TRY(keep_named(machines, operands, properties));
  const RunningJobs ours = running_jobs();
  const bool as_xml = arguments.has("x") && !arguments.has("l");
  if (as_xml) write_out("<Data>");
  for (const auto& [name, slots] : machines) {
    const Fields fields = node_status(slots, properties, queues, ours);
    if (as_xml) {
      print("<Node>{}{}</Node>", xml_element("name", name), fields.xml());
    } else if (!arguments.has("l")) {
      print("{}\n{}\n", name, fields.lines(5));
    } else if (std::ranges::count(split(listed), fields.get("state")) > 0) {
      const std::string note = arguments.has("n") ? fields.get("note") : "";
      print("{:<20} {}\n", name,
            note.empty() ? fields.get("state") : fmt::format("{:<26} {}", fields.get("state"), note));
    }
  }
  if (as_xml) write_out("</Data>\n");
  return 0;
}

constexpr Option kPbsnodesOptions[] = {
    {"a", "", "Show all, which is the default."},
    {"x", "", "Print XML."},
    {"l", "", "List the offline ones, or those in a state that follows: all, up, active, free, busy or offline."},
    {"n", "", "Add to that list why each is offline."},
    {"o", "use condor_drain, or condor_off -peaceful to let its jobs finish", ""},
    {"c", "use condor_drain -cancel, or condor_on", ""},
    {"r", "use condor_drain -cancel, or condor_on", ""},
};

}  // namespace

const Tool kPbsnodes{
    .name = "pbsnodes",
    .summary = "show the pool's workstations",
    .operands = "[MACHINE | :PROPERTY]...",
    .description =
        "A machine is free if it has a core to give, job-exclusive if jobs hold them all, busy if its owner has it, "
        "and "
        "offline if it is drained. One that is down is not shown. qnodes is the same command.",
    .options = kPbsnodesOptions,
    .run = run_pbsnodes,
    .stands_alone = true,
};

}  // namespace gleaner::tools::torque
