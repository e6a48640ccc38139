// The tools that need no pool.
#include "base/files.h"
#include "base/version.h"
#include "tools/tool.h"

namespace gleaner::tools {
namespace {

Result<int> run_version(const Arguments& arguments) {
  if (arguments.has("arch")) print("{}\n", machine_architecture());
  if (arguments.has("opsys")) print("LINUX\n");
  if (arguments.given.empty()) print("{}\n{}\n", condor_version_line(), condor_platform_line());
  return 0;
}

constexpr Option kVersionOptions[] = {
    {"a|rch", "", "Print only this machine's Arch."},
    {"o|psys", "", "Print only this machine's OpSys."},
};

Result<int> run_compile(const Arguments& arguments) {
  if (arguments.operands().empty()) return Diagnostic{"no command is given", "write condor_compile gcc -o prog prog.c"};
  return execute(arguments.operands());
}

Result<int> run_pool(const Arguments& arguments) {
  std::vector<std::string> command = arguments.operands();
  command.insert(command.begin(), {program_dir() + "/gleanerd", "pool"});
  return execute(command);
}

}  // namespace

extern const Tool kVersionTool{
    .name = "condor_version",
    .summary = "print the version",
    .description = "The first number is the HTCondor version whose behaviour Gleaner follows.",
    .options = kVersionOptions,
    .run = run_version,
};

extern const Tool kCompileTool{
    .name = "condor_compile",
    .summary = "run a compiler, unchanged",
    .operands = "COMMAND [ARGUMENT]...",
    .description = "Gleaner's standard universe needs no relinking. This keeps old makefiles working.",
    .run = run_compile,
    .operands_are_a_command = true,
};

extern const Tool kPoolTool{
    .name = "pool",
    .summary = "run a pool on this machine",
    .operands = "ACTION [ARGUMENT]...",
    .description = "The actions are run, start, stop, status, touch and crash. `gleaner pool --help` explains them.",
    .run = run_pool,
    .operands_are_a_command = true,
};

}  // namespace gleaner::tools
