// The program `gleaner`: picks a tool by the name it was started under, or by its first argument.
#include <csignal>

#include "base/files.h"
#include "base/version.h"
#include "tools/manual.h"

namespace gleaner::tools {
namespace {

Result<int> run_tool(const Tool& tool, std::vector<std::string> words) {
  name_reports(tool.command());
  // gleanerd reads the options of `pool`, and explains them.
  if (tool.name == "pool") words.insert(words.begin(), "--");
  TRY_ASSIGN(const Arguments arguments, parse_arguments(tool, words));
  if (arguments.has("help")) {
    write_out(help_text(tool));
    return 0;
  }
  if (arguments.has("version")) {
    print("{}\n{}\n", condor_version_line(), condor_platform_line());
    return 0;
  }
  return tool.run(arguments);
}

Result<int> dispatch(std::span<const std::string> argv) {
  if (const std::string_view name = argv.empty() ? "" : name_of(argv[0]); name.starts_with("condor_")) {
    const Tool* tool = find_tool(name);
    if (!tool) return unknown_tool(name);
    return run_tool(*tool, {argv.begin() + 1, argv.end()});
  }
  if (argv.size() < 2) {
    write_error(overview_text(all_tools()));
    return 1;
  }
  std::string_view name = argv[1];
  while (name.starts_with('-')) name.remove_prefix(1);
  const Tool* tool = find_tool(name == "h" ? "help" : name);
  if (!tool) return unknown_tool(argv[1]);
  return run_tool(*tool, {argv.begin() + 2, argv.end()});
}

}  // namespace
}  // namespace gleaner::tools

int main(int argc, char** argv) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  const std::vector<std::string> words(argv, argv + argc);
  return gleaner::tools::conclude(gleaner::tools::dispatch(words));
}
