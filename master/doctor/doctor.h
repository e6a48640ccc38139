// master/doctor/doctor.h: `gleaner doctor`, which checks what this host's roles need and mends nothing.
#pragma once

namespace gleaner::doctor {

// Prints the findings, and gives the exit status.
int run();

}  // namespace gleaner::doctor
