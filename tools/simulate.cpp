// `gleaner simulate`. It needs the daemons' code, so gleaner-simulator carries it out.
#include "base/files.h"
#include "config/macros.h"
#include "tools/tool.h"

namespace gleaner::tools {
namespace {

Result<int> run_simulate(const Arguments& arguments) {
  std::vector<std::string> command{program_dir() + "/gleaner-simulator"};
  int studies = 0;
  for (const Given& given : arguments.given) {
    const std::string value = given.values.empty() ? "" : given.value();
    const std::size_t equals = value.find('=');
    const bool defines = equals != std::string::npos && config::is_macro_name(value.substr(0, equals));
    const std::string name = !given.name.empty() ? given.name : defines ? "define" : "study";
    if (name == "study") ++studies;
    command.push_back(name + "=" + value);
  }
  if (studies == 1) return execute(command);
  return Diagnostic{"it takes one study", "`gleaner simulate -help` shows how to write one"};
}

constexpr Option kSimulateOptions[] = {
    {"c|onfig", "FILE", "The pool's configuration, in place of the one that the study names."},
    {"set", "STATEMENT", "A line to read after the configuration, such as 'StartIdleTime = 300'."},
    {"d|uration", "TIME", "How long to simulate, such as 36h or 30d, in place of the study's duration."},
    {"seed", "NUMBER", "In place of the study's seed. The same seed gives the same report."},
    {"p|lot", "FILE", "Also draw use, shares and the queue over time, as SVG."},
    {"j|son", "", "Print the report as JSON."},
};

}  // namespace

extern const Tool kSimulateTool{
    .name = "simulate",
    .summary = "try a policy on a virtual pool",
    .operands = "STUDY [NAME=VALUE]...",
    .description =
        "Runs Gleaner's own negotiator, queue and slot policy on a virtual clock, and reports use, waits, shares and "
        "lost work. It changes no real pool. Each NAME=VALUE fills in the study's $(NAME).\n\n"
        "A study of a week, with jobs always waiting:\n\n"
        "  config = pool.conf\n"
        "  duration = 7d\n"
        "  [machines desk]\n"
        "  count = 20\n"
        "  owners = office\n"
        "  [jobs alice]\n"
        "  runtime = 2h to 12h\n"
        "  backlog = 50\n"
        "  universe = standard\n\n"
        "In place of [jobs NAME], [history] replays this pool's jobs, and [trace FILE] those of a file in the Standard "
        "Workload Format. docs/simulation.md has the rest.",
    .options = kSimulateOptions,
    .run = run_simulate,
};

}  // namespace gleaner::tools
