#include "tools/tool.h"
#include "wire/master_client.h"

namespace gleaner::tools {
namespace {

Result<int> run_reconfig(const Arguments&) {
  TRY_ASSIGN(const config::Config config, config::load());
  pb::ToMaster request;
  request.set_reconfigure(true);
  TRY(wire::ask_master(config, request));
  for (const Diagnostic& warning : config.warnings()) fmt::print(stderr, "{}\n", render(warning, "warning"));
  print("Sent \"Reconfig\" command to local master\n");
  return 0;
}

constexpr Option kReconfigOptions[] = {{"full", "", ""}};  // Old scripts ask for what always happens.

}  // namespace

extern const Tool kReconfigTool{
    .name = "condor_reconfig",
    .summary = "have this machine's daemons read the configuration again",
    .description =
        "Only the pool's administrators may. A configuration with an error is refused, and the daemons keep the one "
        "that they have. A daemon that would not run before is tried again.",
    .options = kReconfigOptions,
    .run = run_reconfig,
};

}  // namespace gleaner::tools
