// shadow/daemon.h: the shadow, which is the home side of all of one user's running jobs (wire/shadow.proto).
// The schedd starts it as that user, with no capabilities, configuration or credentials. It is given:
//   descriptor 3           a Unix stream to the schedd; the shadow leaves when it closes
//   descriptor 4           a handover channel of starters' sockets
//   GLEANER_SPOOL          this user's spool folder; a job's is CLUSTER.PROC beneath it
//   GLEANER_PRIVATE_DIRS   Gleaner's own folders, separated by colons, which are never served
//   GLEANER_MAIL           the mailer
//   GLEANER_DEBUG=1        for a fuller log
// To keep a local job it starts its own program again with the same arguments, which must lead back to run().
#pragma once

namespace gleaner::shadow {

int run();

}  // namespace gleaner::shadow
