// `gleaner init`, `join`, `start` and `stop`. They need keys, so gleanerd carries them out.
#include "base/files.h"
#include "tools/tool.h"

namespace gleaner::tools {
namespace {

Result<int> hand_to_gleanerd(const char* action, const Arguments& arguments) {
  std::vector<std::string> command{program_dir() + "/gleanerd", action};
  std::string token;
  for (const Given& given : arguments.given) {
    if (given.name.empty()) token += given.value();  // One that was folded comes in pieces.
    if (!given.name.empty()) command.push_back(given.name + "=" + (given.values.empty() ? "" : given.value()));
  }
  if (!token.empty()) command.push_back("token=" + token);
  return execute(command);
}

Result<int> run_join(const Arguments& arguments) {
  if (!arguments.operands().empty()) return hand_to_gleanerd("join", arguments);
  return Diagnostic{"a token is missing", "`gleaner hosts token` on the manager prints the line to run here"};
}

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

}  // namespace gleaner::tools
