// qsub: a script and its options, as a submit description of one cluster.
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/files.h"
#include "job/arguments.h"
#include "job/attributes.h"
#include "job/overrun.h"
#include "tools/literal_text.h"
#include "tools/submit_sink.h"
#include "tools/torque/commands.h"
#include "tools/torque/depend.h"
#include "tools/torque/launch.h"
#include "tools/torque/request.h"

namespace gleaner::tools::torque {

namespace attr = job::attr;

namespace {

using Variables = std::map<std::string, std::string>;

// By the name that the user's shell has for it. On a file server the real one may be a path that no other machine has.
Result<std::string> present_folder() {
  TRY_ASSIGN(std::string folder, current_dir());
  const char* named = std::getenv("PWD");
  struct stat by_name{}, real{};
  if (named != nullptr && named[0] == '/' && ::stat(normal_path(named).c_str(), &by_name) == 0 &&
      ::stat(".", &real) == 0 && by_name.st_dev == real.st_dev && by_name.st_ino == real.st_ino) {
    folder = normal_path(named);
  }
  // A line's end would begin another statement of the submit description.
  if (printable(folder) == folder) return folder;
  return Diagnostic{fmt::format("the folder {} has a control character in its name", printable(folder)),
                    "rename it, or run qsub in another"};
}

// Puts in the cluster's ad what the submit language must not read, and its id in the environment.
class ScriptSink : public QueueSink {
 public:
  ScriptSink(const config::Config& config, classad::ClassAd additions, Variables variables, std::string id_suffix)
      : QueueSink(config, {}),
        additions_(std::move(additions)),
        variables_(std::move(variables)),
        id_suffix_(std::move(id_suffix)) {}

  Status add_cluster(std::int32_t cluster, const classad::ClassAd& ad) override {
    variables_["PBS_JOBID"] = id = std::to_string(cluster) + id_suffix_;
    std::vector<std::string> words;
    for (const auto& [name, value] : variables_) words.push_back(name + "=" + value);
    classad::ClassAd whole_ad = ad;
    whole_ad.update(additions_);
    whole_ad.set(attr::kEnvironment, without_substitutions(job::encode_words(words)));
    return QueueSink::add_cluster(cluster, whole_ad);
  }

  // The submit language's own are about its commands and HTCondor's habits, and the user wrote none of those.
  void warn(const Diagnostic& warning) override {
    if (warning.file.empty()) QueueSink::warn(warning);
  }

  std::string id;

 private:
  classad::ClassAd additions_;
  Variables variables_;
  std::string id_suffix_;
};

class Translation {
 public:
  Translation(Server& server, const Request& request, std::string script)
      : server_(server), request_(request), options_(request.plain), script_(std::move(script)) {}

  Result<int> submit(std::string_view script_name) {
    name_ = options_.value("N").value_or(printable(script_name));
    TRY_ASSIGN(here_, present_folder());
    TRY(check_user());
    TRY(choose_machines());
    set_variables();
    TRY(set_files());
    set_policy();
    TRY(set_additions());
    if (is_array()) {
      std::vector<std::string> indices;
      for (const std::int64_t index : request_.indices) indices.push_back(std::to_string(index));
      say("+" + pbs::kArrayId.str(), "$(Item)");
      submission_.queue = "in (" + join(indices, " ") + ")";
    }
    ScriptSink sink(server_.config, additions_, variables_, (is_array() ? "[]." : ".") + server_.name);
    const auto made = job::submit(submission_, server_.config, sink);
    if (!made) return Diagnostic{made.error().cause, made.error().remedy};  // Its place is in a text that nobody wrote.
    TRY(sink.commit());
    if (!options_.has("z")) print("{}\n", sink.id);
    for (const auto& some : {request_.warnings, warnings_, sink.warnings, sink.advice()}) {
      for (const Diagnostic& warning : some) warn(warning);
    }
    return 0;
  }

 private:
  bool is_array() const { return !request_.indices.empty(); }
  void say(std::string_view command, const auto& value) {
    submission_.before.push_back(fmt::format("{} = {}", command, value));
  }

  Status check_user() const {
    for (const std::string& user : split(options_.value("u").value_or(""))) {
      if (user.substr(0, user.find('@')) == submission_.owner) continue;
      return Diagnostic{fmt::format("-u: a job can't run as {}", user), "remove it: a job is its submitter's"};
    }
    return {};
  }

  Status choose_machines() {
    TRY_ASSIGN(const Groups queues, queues_of(server_.config));
    TRY_ASSIGN(std::string wanted, server_.queue_of(options_.value("q").value_or("")));
    if (wanted.empty()) wanted = server_.config.text("TORQUE_DEFAULT_QUEUE");
    const auto queue = queues.find(wanted);
    if (queue == queues.end()) {
      if (!wanted.empty()) return unknown_queue(wanted, queues);
      return Diagnostic{"there is no default queue", "give -q with one of: " + names_of(queues)};
    }
    queue_ = queue->first;
    const Resources& resources = request_.resources;
    TRY_ASSIGN(std::vector<classad::Expr> conditions, resources.conditions(server_.config));
    conditions.push_back(queue->second);
    std::vector<std::string> clauses;
    for (const classad::Expr& condition : conditions) {
      if (condition != classad::Expr::of(true)) clauses.push_back("(" + classad::to_string(condition) + ")");
    }
    if (!clauses.empty()) say("requirements", without_macros(join(clauses, " && ")));
    say("universe", resources.nodes > 1 ? "parallel" : "vanilla");
    if (resources.nodes > 1) {
      say("machine_count", resources.nodes);
      say("run_on", "first_node");
    }
    say("request_cpus", resources.cpus);
    if (resources.gpus > 0) say("request_gpus", resources.gpus);
    if (const auto memory = resources.node_mebibytes()) say("request_memory", *memory);
    if (resources.disk_kib) say("request_disk", *resources.disk_kib);
    return {};
  }

  // "/bin/bash", or several as "PATH@HOST" of which the one for any host counts.
  std::string chosen_shell() const {
    for (const std::string& shell : split(options_.value("S").value_or(""), ",")) {
      if (shell.find('@') == std::string::npos) return shell;
    }
    const passwd* account = ::getpwuid(::geteuid());
    std::string own = account != nullptr && account->pw_shell != nullptr ? account->pw_shell : "";
    if (!own.empty() && !own.ends_with("nologin") && !own.ends_with("false")) return own;
    return path_exists("/bin/bash") ? "/bin/bash" : "/bin/sh";
  }

  void set_variables() {
    Variables own;
    for (const std::string& variable : submission_.environment) {
      const std::size_t equals = variable.find('=', 1);
      if (equals != std::string::npos) own[variable.substr(0, equals)] = variable.substr(equals + 1);
    }
    if (options_.has("V")) variables_ = own;
    // Those of a job that calls qsub are not the new job's.
    std::erase_if(variables_, [](const auto& entry) {
      const std::string& name = entry.first;
      return name.starts_with("PBS_") || name.starts_with("_CONDOR_") || name == "GLEANER_HOSTFILE";
    });
    for (const char* name : {"HOME", "LANG", "LOGNAME", "MAIL", "PATH", "SHELL", "TZ"}) {
      if (own.contains(name)) variables_[fmt::format("PBS_O_{}", name)] = own.at(name);
    }
    for (const std::string& variable : request_.variables) {
      const std::string name = variable.substr(0, variable.find('='));
      variables_[name] = name == variable ? own[name] : variable.substr(name.size() + 1);
    }
    const Resources& resources = request_.resources;
    const auto folder = [this](const std::string& path) { return normal_path(join_path(here_, path)); };
    if (const auto start = options_.value("d")) variables_["PBS_O_INITDIR"] = folder(*start);
    if (resources.walltime) variables_["PBS_WALLTIME"] = std::to_string(*resources.walltime);
    const Launch launch{chosen_shell(), script_.starts_with("#!"), variables_.contains("PATH"), request_.umask};
    Variables ours{{"PBS_O_WORKDIR", folder(options_.value("w").value_or(options_.value("d").value_or(".")))},
                   {"PBS_O_HOST", server_.name},
                   {"PBS_O_SERVER", server_.name},
                   {"PBS_SERVER", server_.name},
                   {"PBS_O_QUEUE", queue_},
                   {"PBS_QUEUE", queue_},
                   {"PBS_JOBNAME", name_},
                   {"PBS_ENVIRONMENT", "PBS_BATCH"},
                   {"PBS_NODENUM", "0"},
                   {"PBS_VNODENUM", "0"},
                   {"PBS_NUM_NODES", std::to_string(resources.nodes)},
                   {"PBS_NUM_PPN", std::to_string(resources.cpus)},
                   {"PBS_NP", std::to_string(resources.nodes * resources.cpus)},
                   {"USER", submission_.owner},
                   {"LOGNAME", submission_.owner},
                   {"SHELL", launch.shell},
                   {std::string(kLauncherVariable), launcher_text(launch)}};
    ours.merge(variables_);
    variables_ = std::move(ours);
  }

  // As the submit language has it, with each of the job's variables put in.
  Result<std::string> expanded(std::string_view path) const {
    std::string text;
    for (std::size_t dollar = 0; (dollar = path.find('$')) != std::string::npos;) {
      text += path.substr(0, dollar);
      const bool braced = path.substr(dollar).starts_with("${");
      path.remove_prefix(dollar + (braced ? 2 : 1));
      const auto end = std::ranges::find_if(path, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
      const std::string name(path.begin(), end);
      path.remove_prefix(name.size());
      constexpr std::string_view kLessHost = "%%.*";
      const bool less_host = braced && name == "PBS_JOBID" && path.starts_with(kLessHost);
      if (less_host) path.remove_prefix(kLessHost.size());
      if (name.empty() || (braced && !path.starts_with('}'))) {
        return Diagnostic{"a $ in a path can only put in a variable", "write $NAME, ${NAME} or ${PBS_JOBID%%.*}"};
      }
      if (braced) path.remove_prefix(1);
      const std::string known = variables_.contains(name) ? name : "PBS_O_" + name;
      if (name == "PBS_JOBID") {
        text += fmt::format("$(Cluster){}{}", is_array() ? "[$(Item)]" : "", less_host ? "" : "." + server_.name);
      } else if (name == "PBS_ARRAYID" && is_array()) {
        text += "$(Item)";
      } else if (variables_.contains(known)) {
        text += without_macros(printable(variables_.at(known)));
        if (name == "PBS_JOBNAME" && is_array()) text += "-$(Item)";
      } else if (name != "PBS_ARRAYID") {
        return Diagnostic{fmt::format("the job has no variable ${}", name), "pass it with -v, or write its value"};
      }
    }
    return text + std::string(path);
  }

  // Torque's qsub enters the folder of -d as soon as it reads that option, so a later path starts from there.
  std::string folder_for(const std::string& letter) const {
    std::string entered = here_, folder = here_;
    for (const Given& option : options_.given) {
      if (option.name == "d") entered = normal_path(join_path(here_, option.value()));
      if (option.name == letter) folder = entered;
    }
    return folder;
  }

  // `letter` is "o" or "e".
  Result<std::string> stream_path(const std::string& letter) const {
    std::string file = name_;
    std::ranges::replace(file, '/', '_');
    file = fmt::format("{}.{}$(Cluster)", without_macros(file), letter);
    std::string given = options_.value(letter).value_or("");
    if (options_.value("k").value_or("").find(letter) != std::string::npos) given = "$HOME/";
    const std::string_view host = std::string_view(given).substr(0, given.find(':'));
    const bool within_braces = std::ranges::count(host, '{') > std::ranges::count(host, '}');
    if (host.size() < std::min(given.size(), given.find('/')) &&
        !within_braces) {  // After it, a path starts from home.
      given.erase(0, host.size() + 1);
      if (!given.empty() && given.find_first_of("/$~") != 0) given.insert(0, "$HOME/");
    }
    if (given.starts_with("~/")) given.replace(0, 1, "$HOME");
    if (given == "/dev/null") return given;
    const auto path = expanded(given.empty() ? "$PBS_O_WORKDIR/" : given);
    if (!path) return Diagnostic{fmt::format("-{}: {}", letter, path.error().cause), path.error().remedy};
    const std::string start = folder_for(letter);
    const std::string whole = join_path(without_macros(start), *path);
    const bool is_folder = whole.ends_with('/') || path_exists(join_path(start, *path) + "/.");
    return (is_folder ? join_path(whole, file) : whole) + (is_array() ? "-$(Item)" : "");
  }

  Status set_files() {
    const std::string joined = options_.value("j").value_or("n");
    TRY_ASSIGN(const std::string output, stream_path(joined == "eo" ? "e" : "o"));
    TRY_ASSIGN(const std::string error, stream_path(joined == "oe" ? "o" : "e"));
    say("output", output);
    say("error", error);
    say("initialdir", without_macros(variables_.at(options_.has("d") ? "PBS_O_INITDIR" : "PBS_O_WORKDIR")));
    // Some /bin/sh drop the variables in which bash exports functions.
    const bool has_functions = std::ranges::any_of(
        variables_, [](const Variables::value_type& entry) { return entry.first.starts_with("BASH_FUNC_"); });
    say("executable", has_functions && path_exists("/bin/bash") ? "/bin/bash" : "/bin/sh");
    say("transfer_executable", "false");
    say("should_transfer_files", "NO");
    submission_.queue = "1";
    return {};
  }

  void set_policy() {
    const Resources& resources = request_.resources;
    std::vector<std::string> ends;  // Torque ends a job where HTCondor holds it or runs it again.
    if (resources.walltime) {
      say("allowed_execute_duration", *resources.walltime);
      ends.push_back(fmt::format("HoldReasonCode =?= {}", static_cast<int>(job::HoldCode::job_execute_exceeded)));
    }
    if (resources.node_mebibytes()) {
      ends.push_back(fmt::format("(HoldReasonCode =?= {} && HoldReasonSubCode =?= {})",
                                 static_cast<int>(job::HoldCode::job_out_of_resources), job::kOutOfMemory));
    }
    if (resources.cpu_time) ends.push_back(fmt::format("RemoteUserCpu + RemoteSysCpu > {}", *resources.cpu_time));
    if (options_.value("r") == "n") ends.emplace_back("(JobStatus == 1 && NumJobStarts > 0)");
    if (!ends.empty()) say("periodic_remove", join(ends, " || "));
    if (options_.has("h")) say("hold", "true");
    if (request_.priority) say("priority", *request_.priority);
    if (request_.start_time) {
      say("deferral_time", *request_.start_time);
      say("deferral_window", INT32_MAX);
    }
    if (const auto account = options_.value("A")) say("accounting_group", without_macros(*account));
    if (const auto address = options_.value("M")) say("notify_user", without_macros(*address));
    const std::string mail = options_.value("m").value_or(options_.has("M") ? "a" : "n");
    const bool at_end = mail.find('e') != std::string::npos, at_fault = mail.find_first_of("af") != std::string::npos;
    if (at_end || at_fault) say("notification", !at_fault ? "Complete" : at_end ? "Always" : "Error");
    if (mail.find('b') != std::string::npos)
      warnings_.push_back({"-m b has no effect: no mail is sent when a job begins"});
  }

  Status set_additions() {
    std::vector<std::string> words{"-c", fmt::format("eval \"${}\"", kLauncherVariable), name_};
    words.insert(words.end(), request_.script_arguments.begin(), request_.script_arguments.end());
    additions_.set(attr::kArguments, without_substitutions(job::encode_words(words)));
    for (const classad::Name& label : {pbs::kJobName, attr::kJobBatchName, attr::kJobDescription}) {
      additions_.set(label, without_substitutions(name_));
    }
    additions_.set(pbs::kQueue, queue_);
    additions_.set(pbs::kScript, packed_script(script_));
    std::vector<std::string> resources;
    for (const auto& [name, value] : request_.resources.as_given) resources.push_back(name + "=" + value);
    additions_.set(pbs::kResources, without_substitutions(join(resources, ",")));
    if (request_.most_running) additions_.set(attr::kMaxRunningInCluster, *request_.most_running);
    if (!request_.depend) return {};
    const auto dependencies = resolve_depend(server_, *request_.depend, is_array());
    if (!dependencies) return Diagnostic{"-W depend: " + dependencies.error().cause, dependencies.error().remedy};
    additions_.set(attr::kJobDependencies, job::dependencies_text(*dependencies));
    return {};
  }

  Server& server_;
  const Request& request_;
  const Arguments& options_;
  std::string script_, name_, queue_, here_;
  job::Submission submission_ = new_submission();
  Variables variables_;
  classad::ClassAd additions_;
  std::vector<Diagnostic> warnings_;
};

Result<int> run_qsub(const Arguments& arguments) {
  const std::vector<std::string> operands = arguments.operands();
  if (operands.size() > 1) {
    return Diagnostic{fmt::format("\"{}\" follows the script", printable(operands[1])), "give its arguments with -F"};
  }
  const std::string path = operands.empty() ? "-" : operands[0];
  TRY_ASSIGN(std::string script, read_script(path));
  const char* usual_prefix = std::getenv("PBS_DPREFIX");
  const std::string prefix = arguments.value("C").value_or(usual_prefix != nullptr ? usual_prefix : "#PBS");
  Request request(Now::read().wall);
  TRY(request.take_directives(script, path == "-" ? "STDIN" : path, prefix));
  for (const Given& option : arguments.given) TRY(request.take(option));
  TRY_ASSIGN(Server server, Server::connect());
  return Translation(server, request, std::move(script)).submit(path == "-" ? "STDIN" : name_of(path));
}

constexpr Option kQsubOptions[] = {
    {"N", "NAME", "The job's name. The default is the script's, or STDIN."},
    {"o", "PATH", "The file or folder for standard output. The default is NAME.oID."},
    {"e", "PATH", "The same for standard error."},
    {"j", "oe|eo|n", "Join the two, in the output's file or in the error's."},
    {"k", "o|e|oe|n", "Write those files in the home folder."},
    {"d", "FOLDER", "Where the script starts, and PBS_O_WORKDIR. It starts at home otherwise."},
    {"w", "FOLDER", "PBS_O_WORKDIR alone."},
    {"q", "QUEUE", "The group of machines to run on."},
    {"l", "LIST", "Resources, as in nodes=2:ppn=4:gpus=1:PROPERTY,mem=8gb,walltime=12:00:00."},
    {"t", "INDICES", "Submit an array, as in 1-100 or 1,5,20-30. With %5 after it, five run at once."},
    {"W", "LIST", "depend=afterok:JOB and its kin, or umask=027."},
    {"v", "LIST", "Variables for the job, as in A=1,B. A bare name has its value here."},
    {"V", "", "Give the job this whole environment."},
    {"F", "WORDS", "The script's arguments."},
    {"h", "", "Submit it held."},
    {"a", "TIME", "Start no sooner than [[[[CC]YY]MM]DD]hhmm[.SS]."},
    {"p", "NUMBER", "Its priority among your jobs."},
    {"A", "GROUP", "Its accounting group."},
    {"r", "y|n", "With n, a job that loses its machine ends, and is not run again."},
    {"m", "a|e|n", "Mail when it fails, when it ends, or never."},
    {"M", "ADDRESS", "Where the mail goes."},
    {"S", "SHELL", "The shell, in place of your own. A #! line still names the interpreter."},
    {"C", "PREFIX", "What directives begin with, in place of #PBS."},
    {"c", "none", "Make no checkpoints, which is so in any case."},
    {"u", "USER", "Whom it runs as, which can only be you."},
    {"z", "", "Do not print the job's id."},
    {"I", "there are no interactive jobs; `gleaner run` shows a command's output as it comes", ""},
    {"P", "remove it: a job is its submitter's", ""},
    {"n", "ask for all of a machine's cores with ppn", ""},
    {"L", "use -l nodes=COUNT:ppn=CORES", ""},
};

}  // namespace

const Tool kQsub{
    .name = "qsub",
    .summary = "submit a script as a job",
    .operands = "[SCRIPT]",
    .description =
        "Reads the script from standard input if none is named, and prints the job's id. Lines at the top that begin "
        "with #PBS give options too, and the command line beats them.",
    .options = kQsubOptions,
    .run = run_qsub,
    .stands_alone = true,
};

}  // namespace gleaner::tools::torque
