// qstat: jobs and queues, in Torque's layouts. Scripts count on these columns and on the lines above them.
#include <algorithm>
#include <iterator>

#include "job/attributes.h"
#include "tools/listing.h"
#include "tools/torque/commands.h"
#include "tools/torque/groups.h"
#include "tools/torque/jobs.h"
#include "tools/torque/status.h"
#include "tools/torque/values.h"

namespace gleaner::tools::torque {
namespace {

struct Entry {
  std::string id;
  Fields fields;
  std::int64_t cores = 0;

  char state() const { return fields.get("job_state").front(); }
};

// An array is as far along as its most active job.
std::size_t activity_of(char state) { return std::string_view("CWHQSER").find(state); }

Entry array_entry(std::span<const classad::ClassAd> jobs, const Entry& liveliest, std::string_view server) {
  Entry whole{fmt::format("{}[].{}", id_of(jobs.front()).cluster, server), {}, liveliest.cores};
  for (const auto& [name, value] : liveliest.fields.all()) {
    const bool of_one_job = name.starts_with("resources_used") || name.starts_with("start_") ||
                            name.ends_with("_Path") || name == "exec_host" || name == "exit_status" ||
                            name == "job_array_id";
    if (!of_one_job) whole.fields.add(name, name == "Job_Name" ? value.substr(0, value.rfind('-')) : value);
  }
  return whole;
}

std::vector<Entry> entries_of(std::span<const classad::ClassAd> jobs, const Server& server, bool expand_arrays) {
  const UnixTime now = Now::read().wall;
  const std::string usual_queue = server.config.find("TORQUE_DEFAULT_QUEUE").value_or("--");
  const auto entry = [&](const classad::ClassAd& job) {
    const std::int64_t nodes = std::clamp<std::int64_t>(number_of(job, job::attr::kMinHosts), 1, INT32_MAX);
    return Entry{torque_id(job, server.name), status_of(job, server.name, usual_queue, now),
                 nodes * std::clamp<std::int64_t>(number_of(job, job::attr::kRequestCpus), 0, INT32_MAX)};
  };
  std::vector<Entry> entries;
  while (!jobs.empty()) {
    std::size_t count = 1;
    if (expand_arrays || !is_in_array(jobs.front())) {
      entries.push_back(entry(jobs.front()));
    } else {
      while (count < jobs.size() && id_of(jobs[count]).cluster == id_of(jobs.front()).cluster) ++count;
      const auto activity = [now](const classad::ClassAd& job) { return activity_of(state_of(job, now)); };
      const auto members = jobs.first(count);
      entries.push_back(array_entry(members, entry(*std::ranges::max_element(members, {}, activity)), server.name));
    }
    jobs = jobs.subspan(count);
  }
  return entries;
}

// A space in a name would shift the columns that scripts count.
std::string name_in_table(const Entry& entry) {
  std::string name = entry.fields.get("Job_Name", "--");
  std::ranges::replace(name, ' ', '_');
  return name;
}

// The end of a long name is what tells one job from the next, and has an array's index.
std::string end_of_name(const Entry& entry) {
  constexpr std::size_t kWidth = 16, kDots = 3;
  std::string name = name_in_table(entry);
  if (name.size() <= kWidth) return name;
  std::size_t start = name.size() - (kWidth - kDots);
  while (start < name.size() && (name[start] & 0xC0) == 0x80) ++start;  // Not within a letter of UTF-8.
  return std::string(kDots, '.') + name.substr(start);
}

void print_brief(const std::vector<Entry>& entries) {
  write_out(
      "Job ID                    Name             User            Time Use S Queue\n"
      "------------------------- ---------------- --------------- -------- - -----\n");
  for (const Entry& entry : entries) {
    print("{:<25.25} {:<16.16} {:<15.15} {:>8} {} {:<15.15}\n", entry.id, end_of_name(entry), entry.fields.get("euser"),
          entry.fields.get("resources_used.cput", "0"), entry.state(), entry.fields.get("queue"));
  }
}

void print_wide(const std::vector<Entry>& entries, const Arguments& arguments, std::string_view server) {
  print("\n{}: \n{:82}Req'd       Req'd       Elap\n", server, "");
  write_out(
      "Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time\n"
      "----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - "
      "---------\n");
  for (const Entry& entry : entries) {
    const auto cell = [&entry](std::string_view name) { return entry.fields.get(name, "-- "); };
    print("{:<23.23} {:<11.11} {:<8.8} {:<16.16} {:>6} {:>5} {:>6} {:>9.9} {:>9} {} {:>9}", entry.id, cell("euser"),
          cell("queue"), name_in_table(entry), "-- ", cell("Resource_List.nodect"), entry.cores,
          cell("Resource_List.mem"), cell("Resource_List.walltime"), entry.state(), cell("resources_used.walltime"));
    if (arguments.has("n")) print("{}   {}", arguments.has("1") ? "" : "\n", cell("exec_host"));
    if (arguments.has("s")) print("{}   {}", arguments.has("1") ? "" : "\n", cell("comment"));
    write_out("\n");
  }
}

void print_jobs(const std::vector<Entry>& entries, const Arguments& arguments, std::string_view server) {
  if (entries.empty()) return;
  const auto has = [&arguments](const char* letter) { return arguments.has(letter); };
  if (has("x")) {
    write_out("<Data>");
    for (const Entry& entry : entries) print("<Job>{}{}</Job>", xml_element("Job_Id", entry.id), entry.fields.xml());
    write_out("</Data>\n");
  } else if (has("f")) {
    for (const Entry& entry : entries) print("Job Id: {}\n{}\n", entry.id, entry.fields.lines(4));
  } else if (has("a") || has("u") || has("n") || has("s") || has("r") || has("i")) {
    print_wide(entries, arguments, server);
  } else {
    print_brief(entries);
  }
}

// What one operand names: a job, a queue, or with "" all.
Result<std::vector<Entry>> entries_named(Server& server, const Arguments& arguments, const std::string& operand) {
  TRY_ASSIGN(const UnixTime since, server.oldest_shown());
  if (operand.find_first_of("0123456789") == 0) {
    TRY_ASSIGN(const JobName name, server.name_of(operand));
    TRY_ASSIGN(const auto jobs, server.jobs(name.selection(), since));
    if (!jobs.empty()) return entries_of(jobs, server, arguments.has("t") || !name.indices.empty());
    Diagnostic unknown = unknown_job(operand);
    unknown.code = ESRCH;
    return unknown;
  }
  TRY_ASSIGN(const std::string queue, server.queue_of(operand));
  TRY_ASSIGN(const Groups queues, queues_of(server.config));
  if (!queue.empty() && !queues.contains(queue)) return unknown_queue(queue, queues);
  pb::Selection selection;
  for (const std::string& user : split(join(arguments.values("u"), ","))) selection.add_owners(user);
  TRY_ASSIGN(const auto jobs, server.jobs(selection, since));
  std::vector<Entry> entries = entries_of(jobs, server, arguments.has("t"));
  const auto is_elsewhere = [&](const Entry& entry) {
    return queues.find(entry.fields.get("queue")) != queues.find(queue);
  };
  if (!queue.empty()) std::erase_if(entries, is_elsewhere);
  return entries;
}

Result<int> show_jobs(Server& server, const Arguments& arguments) {
  std::vector<std::string> operands = arguments.operands();
  if (operands.empty()) operands.emplace_back();
  std::vector<Entry> entries;
  int status = 0;
  for (const std::string& operand : operands) {
    auto named = entries_named(server, arguments, operand);
    if (named) {
      std::ranges::move(*named, std::back_inserter(entries));
    } else {
      report(named.error());
      status = named.error().code == ESRCH ? kUnknownJob : 1;
    }
  }
  const std::string hidden = arguments.has("r") ? "QHWC" : arguments.has("i") ? "RSEC" : arguments.has("c") ? "C" : "";
  std::erase_if(entries, [&hidden](const Entry& entry) { return hidden.find(entry.state()) != std::string::npos; });
  print_jobs(entries, arguments, server.name);
  return status;
}

// By queue, and then by state. '*' is all states.
using Tallies = std::map<std::string, std::map<char, std::int64_t>, GroupNameLess>;

void print_queue_limits(Tallies& tallies, std::string_view server) {
  print("\nserver: {}\n\n", server);
  write_out(
      "Queue            Memory CPU Time Walltime Node  Run Que Lm  State\n"
      "---------------- ------ -------- -------- ----  --- --- --  -----\n");
  std::int64_t all_running = 0, all_queued = 0;
  for (auto& [name, count] : tallies) {
    const std::int64_t running = count['R'] + count['S'], queued = count['Q'] + count['H'] + count['W'];
    print("{:<16.16}   --      --       --      --  {:>3} {:>3} --   E R\n", name, running, queued);
    all_running += running;
    all_queued += queued;
  }
  print("{0:47}----- -----\n{0:47}{1:>5} {2:>5}\n", "", all_running, all_queued);
}

void print_queue_counts(Tallies& tallies, bool in_full) {
  if (!in_full) {
    write_out(
        "Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt\n"
        "----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---\n");
  }
  for (auto& [name, count] : tallies) {
    const std::int64_t running = count['R'] + count['S'];
    if (in_full) {
      print(
          "Queue: {}\n    queue_type = Execution\n    total_jobs = {}\n"
          "    state_count = Transit:0 Queued:{} Held:{} Waiting:{} Running:{} Exiting:{} Complete:{}\n"
          "    enabled = True\n    started = True\n\n",
          name, count['*'], count['Q'], count['H'], count['W'], running, count['E'], count['C']);
    } else {
      print("{:<16.16} {:>5} {:>6}   yes   yes {:>5} {:>5} {:>5} {:>5} {:>5} {:>5} E {:>5}\n", name, 0, count['*'],
            count['Q'], running, count['H'], count['W'], 0, count['E'], count['C']);
    }
  }
}

Result<int> show_queues(Server& server, const Arguments& arguments) {
  TRY_ASSIGN(const Groups queues, queues_of(server.config));
  Tallies tallies;
  for (const std::string& operand : arguments.operands()) {
    TRY_ASSIGN(const std::string name, server.queue_of(operand));
    if (!name.empty() && !queues.contains(name)) return unknown_queue(name, queues);
    if (!name.empty()) tallies[queues.find(name)->first];
  }
  if (tallies.empty()) {
    for (const auto& [name, condition] : queues) tallies[name];
  }
  TRY_ASSIGN(const UnixTime since, server.oldest_shown());
  TRY_ASSIGN(const auto jobs, server.jobs({}, since));
  const std::string usual_queue = server.config.text("TORQUE_DEFAULT_QUEUE");
  const UnixTime now = Now::read().wall;
  for (const classad::ClassAd& job : jobs) {
    const auto tally = tallies.find(job.get_string(pbs::kQueue).value_or(usual_queue));
    if (tally == tallies.end()) continue;
    ++tally->second[state_of(job, now)];
    ++tally->second['*'];
  }
  if (arguments.has("Q")) {
    print_queue_counts(tallies, arguments.has("f"));
  } else {
    print_queue_limits(tallies, server.name);
  }
  return 0;
}

Result<int> run_qstat(const Arguments& arguments) {
  TRY_ASSIGN(Server server, Server::connect());
  return arguments.has("q") || arguments.has("Q") ? show_queues(server, arguments) : show_jobs(server, arguments);
}

constexpr Option kQstatOptions[] = {
    {"f", "", "Show each job's attributes."},
    {"x", "", "The same, as XML."},
    {"a", "", "Use the wide table, with what each job asked for."},
    {"u", "USERS", "Only these users' jobs, in the wide table."},
    {"r", "", "Only running jobs, in the wide table."},
    {"i", "", "Only waiting jobs, in the wide table."},
    {"n", "", "Add each job's machines to the wide table."},
    {"s", "", "Add why it is held, waits or was removed."},
    {"1", "", "Keep those on the job's own line."},
    {"t", "", "Show each job of an array."},
    {"c", "", "Leave out completed jobs."},
    {"q", "", "Show the queues."},
    {"Q", "", "Show the queues, with their jobs counted by state."},
    {"B", "use -Q, or condor_status -schedd", ""},
};

}  // namespace

const Tool kQstat{
    .name = "qstat",
    .summary = "show jobs or queues",
    .operands = "[JOB | QUEUE]...",
    .description =
        "Shows all of this submit host's jobs, however they were submitted, and those that ended in the last "
        "TORQUE_KEEP_COMPLETED seconds.\n\n"
        "  Q  Queued     H  Held, or waiting for other jobs   S  Suspended   C  Completed\n"
        "  R  Running    W  Waiting for its time              E  Exiting",
    .options = kQstatOptions,
    .run = run_qstat,
    .stands_alone = true,
};

}  // namespace gleaner::tools::torque
