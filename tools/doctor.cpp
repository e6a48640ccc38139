// `gleaner doctor`. It needs keys and the startd's trials, so gleanerd carries it out.
#include "base/files.h"
#include "tools/tool.h"

namespace gleaner::tools {

extern const Tool kDoctorTool{
    .name = "doctor",
    .summary = "check this machine and its links, and say how to mend what is wrong",
    .description =
        "It checks what this host's roles need: the configuration, certificate, daemons and disks; the way to the "
        "manager and the submit hosts; and on a workstation namespaces, cgroups, FUSE, CRIU and the sources of the "
        "owner's idle time. A machine that is in no pool is checked as a workstation. It mends nothing, and does not "
        "disturb running jobs.\n\n"
        "The exit status is 1 if a check failed; otherwise 2 if one could not be made, as without root; otherwise 0. "
        "Warnings do not count.",
    .run = [](const Arguments&) -> Result<int> { return execute({program_dir() + "/gleanerd", "doctor"}); },
};

}  // namespace gleaner::tools
