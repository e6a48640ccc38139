// The program `gleaner-web`. It is the command `gleaner web`, and each errand that its server starts.
#include <csignal>

#include "tools/manual.h"
#include "tools/web_server/command.h"
#include "tools/web_server/errand.h"

int main(int argc, char** argv) {
  using namespace gleaner;
  (void)std::signal(SIGPIPE, SIG_IGN);
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (words.size() == 3 && words[0] == "errand") return tools::web_server::run_errand(words[1], words[2]);

  const tools::Tool& tool = *tools::find_tool("web");
  tools::name_reports(tool.command());
  const Result<tools::Arguments> arguments = tools::parse_arguments(tool, words);
  Status outcome = arguments ? tools::web_server::run_command(*arguments) : arguments.error();
  if (outcome) outcome = tools::finish_output();
  if (!outcome) tools::report(outcome.error());
  return outcome ? 0 : 1;
}
