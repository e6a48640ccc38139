#include "config/templates.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/expander.h"

namespace gleaner::config {
namespace {

// Each expression that follows from another is written in terms of it, so that a later line can replace any one of
// START, SUSPEND, CONTINUE and PREEMPT and leave the rest making sense. Freezing a job frees no memory, so it leaves.
constexpr std::string_view kWorkstation = R"(
START = KeyboardIdle >= ($(StartIdleTime)) && OnBattery =!= True && (OwnerLoadAvg > 0.5) =!= True && MemoryIsShort =!= True
IS_OWNER = ((KeyboardIdle >= ($(StartIdleTime))) =!= True || OnBattery =?= True || (OwnerLoadAvg > 0.5) =?= True || MemoryIsShort =?= True) && ($(START:True)) =?= False
SUSPEND = (KeyboardIdle >= ($(ContinueIdleTime))) =!= True || OnBattery =?= True || (OwnerLoadAvg >= 0.8) =?= True || MemoryIsShort =?= True
WANT_SUSPEND = $(SUSPEND:False)
CONTINUE = ($(SUSPEND:False)) =!= True
PREEMPT = Activity == "Suspended" && (time() - EnteredCurrentActivity >= ($(MaxSuspendTime)) || MemoryIsShort =?= True)
WANT_VACATE = True
KILL = False
)";

// The names that HTCondor's administrators write their policies with.
constexpr std::string_view kPolicyFragments = R"(
KeyboardBusy = (KeyboardIdle < $(MINUTE))
KeyboardNotBusy = (!$(KeyboardBusy))
ConsoleBusy = (ConsoleIdle < $(MINUTE))
NonCondorLoadAvg = (LoadAvg - CondorLoadAvg)
CpuIdle = ($(NonCondorLoadAvg) <= $(BackgroundLoad))
CpuBusy = ($(NonCondorLoadAvg) >= $(HighLoad))
JustCpu = ($(CpuBusy) && $(KeyboardNotBusy))
MachineBusy = ($(CpuBusy) || $(KeyboardBusy))
ActivationTimer = (time() - (JobStart ?: time()))
LastCkpt = (time() - LastPeriodicCheckpoint)
)";

constexpr std::string_view kDesktop = R"(
use FEATURE : Policy_Expr_Fragments
use POLICY : Workstation
START = KeyboardIdle > ($(StartIdleTime)) && ($(CpuIdle) || !member(State, {"Unclaimed", "Owner"})) && OnBattery =!= True
IS_OWNER = ($(START:True)) =?= False
SUSPEND = $(KeyboardBusy) || (CpuBusyTime > 120 && $(ActivationTimer) > 90) =?= True || OnBattery =?= True
CONTINUE = KeyboardIdle > ($(ContinueIdleTime)) && $(CpuIdle) && $(ActivityTimer) > 10 && OnBattery =!= True
PREEMPT = ($(PREEMPT)) || (($(SUSPEND:False)) && ($(WANT_SUSPEND:False)) =!= True)
)";

constexpr std::string_view kAlwaysRunJobs = R"(
START = True
IS_OWNER = False
SUSPEND = False
WANT_SUSPEND = False
CONTINUE = True
PREEMPT = False
KILL = False
)";

// A job that is subject to SUSPEND is not looked at by PREEMPT, so WANT_SUSPEND must give way.
constexpr std::string_view kPreemptIf = R"(
PREEMPT = ($($(1))) =?= True || ($(PREEMPT:False))
WANT_SUSPEND = ($($(1))) =!= True && ($(WANT_SUSPEND:False))
MAXJOBRETIREMENTTIME = ifThenElse(($($(1))) =?= True, -1, $(MAXJOBRETIREMENTTIME:0))
)";

constexpr std::string_view kWantHoldIf = R"conf(
use POLICY : Preempt_If($(1))
WANT_HOLD = ($($(1))) =?= True || ($(WANT_HOLD:False))
WANT_HOLD_SUBCODE = ifThenElse(($($(1))) =?= True, $(2), $(WANT_HOLD_SUBCODE:undefined))
WANT_HOLD_REASON = ifThenElse(($($(1))) =?= True, "$(3+)", $(WANT_HOLD_REASON:undefined))
)conf";

constexpr std::string_view kRuntimeLimit = R"(
RUNTIME_EXCEEDED = time() - JobStart > ($(1:24 * $(HOUR)))
use POLICY : Preempt_If(RUNTIME_EXCEEDED)
)";

constexpr std::string_view kSecurity =
    "warning : `use SECURITY` has no effect: every link is encrypted, and hosts are known by the pool's certificates";

// clang-format off
constexpr Template kTemplates[] = {
    {"ROLE", "CentralManager", "", "Runs the collector and the negotiator.", "DAEMON_LIST = $(DAEMON_LIST) COLLECTOR NEGOTIATOR"},
    {"ROLE", "Submit", "", "Keeps a queue.", "DAEMON_LIST = $(DAEMON_LIST) SCHEDD"},
    {"ROLE", "Execute", "", "Runs jobs.", "DAEMON_LIST = $(DAEMON_LIST) STARTD"},
    {"ROLE", "Personal", "", "Is a whole pool by itself.",
     "CONDOR_HOST = 127.0.0.1\n"
     "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD"},

    {"POLICY", "Workstation", "", "Starts jobs once the owner is away and the machine is on mains power, freezes them on the first touch, and evicts them if the owner stays.", kWorkstation},
    {"POLICY", "Desktop", "", "HTCondor's form of that, with its thresholds and `Policy_Expr_Fragments`.", kDesktop},
    {"POLICY", "UWCS_Desktop", "", "The same as `Desktop`.", "use POLICY : Desktop"},
    {"POLICY", "Always_Run_Jobs", "", "Starts any job and never disturbs it.", kAlwaysRunJobs},
    {"POLICY", "Preempt_If", "macro", "Also evicts a job, with no retirement, when the expression in that macro is true.", kPreemptIf},
    {"POLICY", "Want_Hold_If", "macro, subcode, reason", "Holds a job when the expression in that macro is true.", kWantHoldIf},
    {"POLICY", "Limit_Job_Runtimes", "[seconds]", "Evicts a job that has run for that long, by default a day.", kRuntimeLimit},
    {"POLICY", "Preempt_If_Runtime_Exceeds", "[seconds]", "The same as `Limit_Job_Runtimes`.", kRuntimeLimit},
    {"POLICY", "Hold_If_Runtime_Exceeds", "[seconds]", "Holds such a job instead.",
     "RUNTIME_EXCEEDED = time() - JobStart > ($(1:24 * $(HOUR)))\n"
     "use POLICY : Want_Hold_If(RUNTIME_EXCEEDED, 103, the job ran for longer than this machine allows)"},
    {"POLICY", "Preempt_If_Memory_Exceeded", "", "Evicts a job that uses more memory than its slot has.",
     "MEMORY_EXCEEDED = MemoryUsage > Memory\n"
     "use POLICY : Preempt_If(MEMORY_EXCEEDED)"},
    {"POLICY", "Hold_If_Memory_Exceeded", "", "Holds such a job instead.",
     "MEMORY_EXCEEDED = MemoryUsage > Memory\n"
     "use POLICY : Want_Hold_If(MEMORY_EXCEEDED, 102, the job used more memory than its request_memory)"},

    {"FEATURE", "Policy_Expr_Fragments", "", "Defines `KeyboardBusy`, `CpuIdle`, `ActivationTimer`, `LastCkpt` and HTCondor's other macros for policies.", kPolicyFragments},
    {"FEATURE", "PartitionableSlot", "[type], [share]", "Offers the machine, or a share of it, as one slot that is carved to fit each job.",
     "NUM_SLOTS_TYPE_$(1:1) = 1\n"
     "SLOT_TYPE_$(1:1) = $(2+:100%)\n"
     "SLOT_TYPE_$(1:1)_PARTITIONABLE = True"},
    {"FEATURE", "StaticSlots", "[type], [count], [share]", "Offers fixed slots, by default one for each core.",
     "NUM_SLOTS_TYPE_$(1:1) = $(2:$(NUM_CPUS))\n"
     "SLOT_TYPE_$(1:1) = $(3+:auto)\n"
     "SLOT_TYPE_$(1:1)_PARTITIONABLE = False"},
    {"FEATURE", "StartdCronPeriodic", "name, period, program, [arguments]", "Adds a program's output to the machine's ad, again and again.",
     "use FEATURE : StartdCronOneShot($(1), $(3), $(4+))\n"
     "STARTD_CRON_$(1)_MODE = Periodic\n"
     "STARTD_CRON_$(1)_PERIOD = $(2)"},
    {"FEATURE", "StartdCronContinuous", "name, program, [arguments]", "The same, for a program that keeps running.",
     "use FEATURE : StartdCronOneShot($(1), $(2), $(3+))\n"
     "STARTD_CRON_$(1)_MODE = WaitForExit\n"
     "STARTD_CRON_$(1)_PERIOD = 1"},
    {"FEATURE", "StartdCronOneShot", "name, program, [arguments]", "The same, once, when the daemon starts.",
     "STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) $(1)\n"
     "STARTD_CRON_$(1)_MODE = OneShot\n"
     "STARTD_CRON_$(1)_EXECUTABLE = $(2)\n"
     "STARTD_CRON_$(1)_ARGS = $(3+)"},
    {"FEATURE", "GPUs", "[options]", "Offers the machine's [GPUs](gpus.md), as is the default outside `gleaner pool`.",
     "STARTD_DETECT_GPUS = $(1+:True)"},

    {"SECURITY", "Recommended", "[options]", "Is accepted with a warning, as every link is encrypted already.", kSecurity},
    {"SECURITY", "Recommended_v9_0", "[options]", "Likewise.", kSecurity},
    {"SECURITY", "Strong", "", "Likewise.", kSecurity},
    {"SECURITY", "With_Authentication", "", "Likewise.", kSecurity},
    {"SECURITY", "Host_Based", "", "Likewise.", kSecurity},
    {"SECURITY", "User_Based", "", "Likewise.", kSecurity},
};
// clang-format on

std::string fill_in(std::string_view text, const std::vector<std::string>& arguments) {
  std::string out;
  for (std::size_t at = text.find("$("); at != std::string::npos; at = text.find("$(")) {
    const char digit = text[at + 2];
    if (digit < '1' || digit > '9') {
      out += text.substr(0, at + 2);
      text.remove_prefix(at + 2);
      continue;
    }
    const std::size_t close = closing_bracket(text, at + 1);
    const std::string_view body = text.substr(at + 3, close - at - 3);
    const auto first = arguments.begin() + std::min<std::ptrdiff_t>(digit - '1', std::ssize(arguments));
    const auto last = body.starts_with('+') || first == arguments.end() ? arguments.end() : first + 1;
    const std::string given = join({first, last}, ", ");
    out += text.substr(0, at);
    out += given.empty() && body.find(':') != std::string::npos ? body.substr(body.find(':') + 1) : given;
    text.remove_prefix(close + 1);
  }
  return out.append(text);
}

Result<std::string> instantiate(const Template& chosen, std::string_view argument_text) {
  const std::vector<std::string_view> pieces = split_arguments(argument_text);
  const std::vector<std::string> arguments(pieces.begin(), pieces.end());
  const std::vector<std::string> parameters = split(chosen.parameters);
  bool suits = !parameters.empty() || trim(argument_text).empty();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].starts_with('[') && (i >= arguments.size() || arguments[i].empty())) suits = false;
  }
  if (suits) return fill_in(chosen.text, arguments);
  return Diagnostic{fmt::format("the template {} has the wrong number of arguments", chosen.name),
                    fmt::format("write use {} : {}({})", chosen.category, chosen.name, chosen.parameters)};
}

}  // namespace

std::span<const Template> templates() { return kTemplates; }

Result<const Template*> find_template(std::string_view category, std::string_view name) {
  std::vector<std::string> names;
  for (const Template& each : kTemplates) {
    if (!iequals(each.category, category)) continue;
    if (iequals(each.name, name)) return &each;
    names.emplace_back(each.name);
  }
  if (names.empty()) {
    return Diagnostic{fmt::format("\"{}\" is not a category of template", printable(category)),
                      "use ROLE, POLICY, FEATURE or SECURITY"};
  }
  return Diagnostic{fmt::format("Gleaner has no {} template \"{}\"", upper(category), printable(name)),
                    "use one of " + join(names, ", ")};
}

Result<std::vector<std::string>> instantiate_templates(std::string_view category, std::string_view list) {
  std::vector<std::string> texts;
  do {
    list = trim(list);
    const std::string_view name = list.substr(0, list.find_first_of(" \t,("));
    TRY_ASSIGN(const Template* chosen, find_template(category, name));
    list = trim(list.substr(name.size()));
    std::string_view arguments;
    if (list.starts_with('(')) {
      const std::size_t close = closing_bracket(list, 0);
      if (close == std::string::npos)
        return Diagnostic{fmt::format("the arguments of {} never end", name), "add a closing bracket"};
      arguments = list.substr(1, close - 1);
      list.remove_prefix(close + 1);
    }
    TRY_ASSIGN(texts.emplace_back(), instantiate(*chosen, arguments));
    list.remove_prefix(std::min(list.find_first_not_of(" \t,"), list.size()));
  } while (!list.empty());
  return texts;
}

}  // namespace gleaner::config
