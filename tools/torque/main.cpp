// The program `gleaner-torque`: picks one of Torque's commands by the name it was started under, or by its first
// argument.
#include <algorithm>
#include <csignal>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "base/version.h"
#include "tools/manual.h"
#include "tools/torque/commands.h"

namespace gleaner::tools::torque {
namespace {

Result<int> run_torque_tool(const Tool& tool, std::span<const std::string> words) {
  const Result<Arguments> arguments = parse_letters(tool, words);
  if (!arguments) {
    report(arguments.error());
    return kBadUsage;
  }
  if (arguments->has("help")) {
    write_out(help_text(tool));
  } else if (arguments->has("man")) {
    write_out(man_page(tool));
  } else if (arguments->has("version")) {
    print("Version: Gleaner {}\n", version());
  } else {
    return tool.run(*arguments);
  }
  return 0;
}

Result<int> dispatch_torque(std::span<const std::string> argv) {
  const std::map<std::string_view, const Tool*> tools = {
      {"pbsnodes", &kPbsnodes}, {"qdel", &kQdel},   {"qhold", &kQhold}, {"qnodes", &kPbsnodes},
      {"qrls", &kQrls},         {"qstat", &kQstat}, {"qsub", &kQsub},   {"tracejob", &kTracejob}};
  for (std::size_t i = 0; i < std::min<std::size_t>(argv.size(), 2); ++i) {
    const auto found = tools.find(name_of(argv[i]));
    if (found == tools.end()) continue;
    name_reports(found->first);
    return run_torque_tool(*found->second, argv.subspan(i + 1));
  }
  std::vector<std::string> names;
  for (const auto& [name, tool] : tools) names.emplace_back(name);
  if (argv.size() != 2 || argv[1] != "--names") return Diagnostic{"no command is named", "run " + join(names, ", ")};
  print("{}\n", join(names, "\n"));
  return 0;
}

}  // namespace
}  // namespace gleaner::tools::torque

int main(int argc, char** argv) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  const std::vector<std::string> words(argv, argv + argc);
  return gleaner::tools::conclude(gleaner::tools::torque::dispatch_torque(words));
}
