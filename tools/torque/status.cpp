#include "tools/torque/status.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "job/attributes.h"
#include "job/dependencies.h"
#include "job/overrun.h"
#include "job/parallel.h"
#include "tools/columns.h"
#include "tools/listing.h"
#include "tools/torque/jobs.h"
#include "tools/torque/values.h"

namespace gleaner::tools::torque {

namespace attr = job::attr;

namespace {

using classad::ClassAd;
using job::JobStatus;

// Torque's exit statuses for what did not exit.
constexpr int kPastMemory = -10;
constexpr int kPastWalltime = -11;
constexpr int kSignalled = 256;
constexpr int kDeleted = kSignalled + 15;

JobStatus queue_status(const ClassAd& job) { return static_cast<JobStatus>(number_of(job, attr::kJobStatus)); }

bool ran_past_walltime(const ClassAd& job) {
  return job.get_int(attr::kHoldReasonCode) == static_cast<int>(job::HoldCode::job_execute_exceeded);
}

bool ran_past_memory(const ClassAd& job) {
  return job.get_int(attr::kHoldReasonCode) == static_cast<int>(job::HoldCode::job_out_of_resources) &&
         job.get_int(attr::kHoldReasonSubCode) == job::kOutOfMemory;
}

std::int64_t torque_exit_status(const ClassAd& job) {
  if (number_of(job, attr::kCompletionDate) == 0) {
    return ran_past_walltime(job) ? kPastWalltime : ran_past_memory(job) ? kPastMemory : kDeleted;
  }
  return job.get_bool(attr::kExitBySignal) == true ? kSignalled + number_of(job, attr::kExitSignal)
                                                   : number_of(job, attr::kExitCode);
}

std::string exec_hosts(const ClassAd& job, bool ended) {
  std::string slots = text_of(job, attr::kRemoteHosts);
  if (slots.empty()) slots = text_of(job, ended ? attr::kLastRemoteHost : attr::kRemoteHost);
  std::vector<std::string> hosts = split(slots);
  for (std::string& host : hosts) {
    host = host.substr(host.find('@') + 1) + "/" + cores_text(0, number_of(job, attr::kRequestCpus));
  }
  return join(hosts, "+");
}

void add_resource_list(const ClassAd& job, Fields& fields) {
  const std::int64_t nodes = std::max<std::int64_t>(number_of(job, attr::kMinHosts), 1);
  const std::int64_t gpus = number_of(job, attr::kRequestGPUs);
  std::map<std::string, std::string> list = {
      {"nodect", std::to_string(nodes)},
      {"nodes", fmt::format("{}:ppn={}{}", nodes, number_of(job, attr::kRequestCpus),
                            gpus > 0 ? fmt::format(":gpus={}", gpus) : "")}};
  for (const std::string& item : split(text_of(job, pbs::kResources))) {
    list[item.substr(0, item.find('='))] = item.substr(item.find('=') + 1);
  }
  if (const auto allowed = number_of(job, attr::kAllowedExecuteDuration); allowed > 0) {
    list["walltime"] = span_text(allowed);
  }
  for (const auto& [name, value] : list) fields.add("Resource_List." + name, value);
}

std::string comment_on(const ClassAd& job) {
  if (queue_status(job) == JobStatus::held || ran_past_walltime(job) || ran_past_memory(job))
    return text_of(job, attr::kHoldReason);
  if (queue_status(job) == JobStatus::removed) return text_of(job, attr::kRemoveReason);
  const std::string awaited = text_of(job, attr::kWaitingFor);
  return awaited.empty() ? "" : "Waiting for " + awaited;
}

}  // namespace

void Fields::add(std::string name, std::string_view value) {
  if (!value.empty()) fields_.emplace_back(std::move(name), printable(value));
}

std::string Fields::get(std::string_view name, std::string_view otherwise) const {
  const auto found = std::ranges::find_if(fields_, [name](const auto& field) { return field.first == name; });
  return found == fields_.end() ? std::string(otherwise) : found->second;
}

std::string Fields::lines(std::size_t indent) const {
  std::string text;
  for (const auto& [name, value] : fields_) text += fmt::format("{:{}}{} = {}\n", "", indent, name, value);
  return text;
}

std::string Fields::xml() const {
  std::string text;
  for (auto at = fields_.begin(); at != fields_.end();) {
    const std::string outer = at->first.substr(0, at->first.find('.'));
    if (outer == at->first) {
      text += xml_element(outer, (at++)->second);
      continue;
    }
    text += "<" + outer + ">";
    for (; at != fields_.end() && at->first.starts_with(outer + "."); ++at) {
      text += xml_element(at->first.substr(outer.size() + 1), at->second);
    }
    text += "</" + outer + ">";
  }
  return text;
}

std::string xml_element(std::string_view name, std::string_view text) {
  std::string tag(name), escaped;
  // A resource's name comes from a job's ad.
  std::ranges::replace_if(tag, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  for (const char c : text) escaped += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  return fmt::format("<{0}>{1}</{0}>", tag, escaped);
}

std::string cores_text(std::int64_t first, std::int64_t count) {
  return count > 1 ? fmt::format("{}-{}", first, first + count - 1) : std::to_string(first);
}

char state_of(const ClassAd& job, UnixTime now) {
  switch (queue_status(job)) {
    case JobStatus::idle:
      return job.contains(attr::kWaitingFor) ? 'H' : number_of(job, attr::kDeferralTime) > now ? 'W' : 'Q';
    case JobStatus::running:
      return 'R';
    case JobStatus::held:
      return 'H';
    case JobStatus::suspended:
      return 'S';
    default:
      return job.contains(attr::kRemoteHost) ? 'E' : 'C';
  }
}

Fields status_of(const ClassAd& job, std::string_view server, std::string_view usual_queue, UnixTime now) {
  const char state = state_of(job, now);
  const UnixTime started = number_of(job, attr::kJobCurrentStartDate);
  const bool ended = state == 'C';
  const bool has_run = started != 0 && std::string_view("RSEC").find(state) != std::string::npos;
  const auto date = [&job](const classad::Name& name) {
    return number_of(job, name) == 0 ? "" : local_time(number_of(job, name), "%a %b %e %H:%M:%S %Y");
  };
  const auto place = [&](const classad::Name& name) {
    return fmt::format("{}:{}", server, join_path(text_of(job, attr::kIwd), text_of(job, name)));
  };
  const std::string queue = job.get_string(pbs::kQueue).value_or(std::string(usual_queue));
  const std::string name =
      job.get_string(pbs::kJobName)
          .value_or(job.get_string(attr::kJobBatchName).value_or(std::string(name_of(text_of(job, attr::kCmd)))));
  Fields fields;
  fields.add("Job_Name", is_in_array(job) ? fmt::format("{}-{}", name, index_of(job)) : name);
  fields.add("Job_Owner", fmt::format("{}@{}", text_of(job, attr::kOwner), server));
  if (has_run) {
    const std::string memory = fmt::format("{}kb", number_of(job, attr::kResidentSetSize));
    fields.add("resources_used.cput",
               span_text(number_of(job, attr::kRemoteUserCpu) + number_of(job, attr::kRemoteSysCpu)));
    fields.add("resources_used.mem", memory);
    fields.add("resources_used.vmem", memory);
    fields.add("resources_used.walltime", span_text(ended ? number_of(job, attr::kLastRemoteWallClockTime)
                                                          : std::max<std::int64_t>(now - started, 0)));
  }
  fields.add("job_state", std::string(1, state));
  fields.add("queue", queue);
  fields.add("server", server);
  fields.add("Account_Name", text_of(job, attr::kAcctGroup));
  fields.add("ctime", date(attr::kQDate));
  fields.add("depend", text_of(job, attr::kJobDependencies));
  fields.add("Error_Path", place(attr::kErr));
  if (has_run) fields.add("exec_host", exec_hosts(job, ended));
  fields.add("Execution_Time", date(attr::kDeferralTime));
  fields.add("Hold_Types", queue_status(job) == JobStatus::held ? "u" : state == 'H' ? "s" : "n");
  fields.add("mtime", date(attr::kEnteredCurrentStatus));
  fields.add("Output_Path", place(attr::kOut));
  fields.add("Priority", number_of(job, attr::kJobPrio));
  fields.add("qtime", date(attr::kQDate));
  add_resource_list(job, fields);
  fields.add("Variable_List",
             fmt::format("PBS_O_QUEUE={},PBS_O_HOST={},PBS_O_WORKDIR={}", queue, server, text_of(job, attr::kIwd)));
  fields.add("euser", text_of(job, attr::kOwner));
  fields.add("comment", comment_on(job));
  if (ended) fields.add("exit_status", torque_exit_status(job));
  if (is_in_array(job)) fields.add("job_array_id", index_of(job));
  if (has_run) fields.add("start_time", date(attr::kJobCurrentStartDate));
  fields.add("start_count", number_of(job, attr::kNumJobStarts));
  if (ended) fields.add("comp_time", date(attr::kEnteredCurrentStatus));
  return fields;
}

}  // namespace gleaner::tools::torque
