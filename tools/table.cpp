// Every tool, in the order of `gleaner help`. Each is defined in its own file as `extern const Tool kNameTool{...}`.
#include "tools/tool.h"

// clang-format off
#define GLEANER_TOOLS(TOOL) \
  TOOL(kSubmitTool) \
  TOOL(kSubmitDagTool) \
  TOOL(kRunTool) \
  TOOL(kQueueTool) \
  TOOL(kWatchQueueTool) \
  TOOL(kWaitTool) \
  TOOL(kTailTool) \
  TOOL(kHistoryTool) \
  TOOL(kUsageTool) \
  TOOL(kStatusTool) \
  TOOL(kWebTool) \
  TOOL(kRemoveTool) \
  TOOL(kHoldTool) \
  TOOL(kReleaseTool) \
  TOOL(kEditTool) \
  TOOL(kPrioTool) \
  TOOL(kUserprioTool) \
  TOOL(kSuspendTool) \
  TOOL(kContinueTool) \
  TOOL(kVacateTool) \
  TOOL(kCheckpointTool) \
  TOOL(kOwnerTool) \
  TOOL(kReserveTool) \
  TOOL(kDrainTool) \
  TOOL(kVacateMachineTool) \
  TOOL(kOffTool) \
  TOOL(kOnTool) \
  TOOL(kAdvertiseTool) \
  TOOL(kRescheduleTool) \
  TOOL(kReconfigTool) \
  TOOL(kInitTool) \
  TOOL(kJoinTool) \
  TOOL(kHostsTool) \
  TOOL(kStartTool) \
  TOOL(kStopTool) \
  TOOL(kBackupTool) \
  TOOL(kRestoreTool) \
  TOOL(kGlideinTool) \
  TOOL(kDoctorTool) \
  TOOL(kPoolTool) \
  TOOL(kDagmanTool) \
  TOOL(kSimulateTool) \
  TOOL(kCompileTool) \
  TOOL(kConfigValTool) \
  TOOL(kVersionTool) \
  TOOL(kHelpTool)
// clang-format on

namespace gleaner::tools {

#define GLEANER_DECLARE(tool) extern const Tool tool;
GLEANER_TOOLS(GLEANER_DECLARE)

std::span<const Tool* const> all_tools() {
#define GLEANER_ADDRESS(tool) &(tool),
  static constexpr const Tool* kTools[] = {GLEANER_TOOLS(GLEANER_ADDRESS)};
  return kTools;
}

}  // namespace gleaner::tools
