// `gleaner init`, `join`, `start`, `stop`, `backup`, `restore` and `glidein`.
// They need keys, so gleanerd carries them out.
#include "base/files.h"
#include "tools/tool.h"

namespace gleaner::tools {
namespace {

Result<int> hand_to_gleanerd(const char* action, const Arguments& arguments) {
  std::vector<std::string> command{program_dir() + "/gleanerd", action};
  std::string operand;
  std::size_t for_sbatch = 0;
  for (const Given& given : arguments.given) {
    if (given.name.empty()) {
      operand += given.value();  // A token that was folded comes in pieces.
    } else {
      const std::string name = given.name == "sbatch" ? "sbatch-" + std::to_string(for_sbatch++) : given.name;
      command.push_back(name + "=" + (given.values.empty() ? "" : given.value()));
    }
  }
  if (!operand.empty()) command.push_back("operand=" + operand);
  return execute(command);
}

Result<int> run_join(const Arguments& arguments) {
  if (!arguments.operands().empty()) return hand_to_gleanerd("join", arguments);
  return Diagnostic{"a token is missing", "`gleaner hosts token` on the manager prints the line to run here"};
}

Result<int> run_on_folder(const char* action, const Arguments& arguments) {
  const std::vector<std::string> folders = arguments.operands();
  if (folders.size() == 1 && !folders[0].empty()) return hand_to_gleanerd(action, arguments);
  return Diagnostic{"name one folder", std::string("as in `gleaner ") + action + " /srv/backups/monday`"};
}

constexpr Option kGlideinOptions[] = {
    {"slurm", "COUNT", "Queue so many, each as a Slurm job."},
    {"cpus", "COUNT", "The cores of each, in place of 1."},
    {"memory", "MIB", "The memory of each, in place of 2048 for each core."},
    {"time", "DURATION", "The time to ask Slurm for, in place of 12h."},
    {"idle", "DURATION", "Leave after so long without a job, in place of 20m."},
    {"config", "FILE", "More configuration for each, such as a narrower START."},
    {"sbatch", "OPTION", "Pass this word to sbatch, as in --sbatch=--partition=short. It may be repeated."},
};

constexpr Option kSetupOptions[] = {
    {"name", "NAME", "This host's name in the pool, in place of its host name."},
    {"address", "ADDRESS",
     "HOST or HOST:PORT at which others reach this manager or submit host, if not one of its own. A manager may have "
     "several, with commas between."},
    {"listen", "ADDRESS", "The one address to listen on, in place of all. A workstation listens on none."},
    {"port", "PORT", "The TCP port to listen on, in place of 9618."},
    {"local-dir", "FOLDER",
     "Where to keep the state, in place of /var/lib/gleaner or, without root, `state` beside the configuration."},
    {"no-start", "", "Do not start the daemons."},
};

constexpr Option kStopOptions[] = {{"now", "", "Kill the jobs and daemons at once."}};

}  // namespace

extern const Tool kInitTool{
    .name = "init",
    .summary = "make this machine the manager of a new pool",
    .description =
        "It is also a submit host. The command writes /etc/gleaner/condor_config, or the file that CONDOR_CONFIG "
        "names, starts the daemons, and prints the line that adds a workstation.\n\n"
        "Running it again keeps the pool, its hosts and your own settings, and prints a new line.",
    .options = kSetupOptions,
    .run = [](const Arguments& arguments) { return hand_to_gleanerd("init", arguments); },
};

extern const Tool kJoinTool{
    .name = "join",
    .summary = "add this machine to a pool",
    .operands = "TOKEN",
    .description =
        "The token, from `gleaner init` or `gleaner hosts token`, says where the manager is and what this host may do. "
        "With - in its place it is read from the standard input, where other users can't see it. The command writes "
        "/etc/gleaner/condor_config, or the file that CONDOR_CONFIG names, starts the daemons, and waits until the "
        "host is in the pool.\n\n"
        "A host that joins again keeps its name, key and settings, and gains the token's roles.",
    .options = kSetupOptions,
    .run = run_join,
};

extern const Tool kStartTool{
    .name = "start",
    .summary = "start this machine's daemons",
    .description =
        "They run under systemd if gleaner.service is installed, and otherwise in the background. The command returns "
        "once the host is in the pool.",
    .run = [](const Arguments& arguments) { return hand_to_gleanerd("start", arguments); },
};

extern const Tool kStopTool{
    .name = "stop",
    .summary = "stop this machine's daemons",
    .description = "Jobs that run here are given time to checkpoint or end. The queue is kept.",
    .options = kStopOptions,
    .run = [](const Arguments& arguments) { return hand_to_gleanerd("stop", arguments); },
};

extern const Tool kBackupTool{
    .name = "backup",
    .summary = "copy this host's state, while it runs",
    .operands = "FOLDER",
    .description =
        "Makes FOLDER, with the host's main configuration file, keys, list of hosts, usage, queue, history and "
        "checkpoints. Users' own files are not in it. `gleaner restore` puts it back.",
    .run = [](const Arguments& arguments) { return run_on_folder("backup", arguments); },
};

extern const Tool kRestoreTool{
    .name = "restore",
    .summary = "bring a host back from a backup",
    .operands = "FOLDER",
    .description =
        "The host must have no state of its own. Jobs that were unfinished at the backup run again, standard ones from "
        "their checkpoints, and those submitted since are lost.",
    .run = [](const Arguments& arguments) { return run_on_folder("restore", arguments); },
};

extern const Tool kGlideinTool{
    .name = "glidein",
    .summary = "borrow a Slurm cluster's nodes for the pool",
    .operands = "[TOKEN]",
    .description =
        "Queues Slurm jobs that each join the pool as a workstation, without root, and run vanilla jobs until they are "
        "idle or their time is nearly up. The nodes must see this program at the same path.\n\n"
        "The token is from `gleaner hosts token --role glidein`, and with - in its place is read from the standard "
        "input. An administrator on the manager needs none.",
    .options = kGlideinOptions,
    .run = [](const Arguments& arguments) { return hand_to_gleanerd("glidein", arguments); },
};

}  // namespace gleaner::tools
