#include "master/doctor/doctor.h"

#include <sys/stat.h>

#include <csignal>

#include "base/log.h"
#include "master/doctor/checks.h"

namespace gleaner::doctor {

int run() {
  ::signal(SIGPIPE, SIG_IGN);
  ::umask(022);
  log::configure("doctor", log::Level::error);
  Report report;
  Result<Patient> patient = check_configuration(report);
  if (!patient) {
    report.fail("configuration", patient.error());
    report.skip("all else", "it depends on the configuration");
    return report.conclude();
  }
  check_commands(report);
  if (patient->in_pool) {
    check_certificate(*patient, report);
    check_daemons(*patient, report);
    check_manager(*patient, report);
    check_submit_hosts(*patient, report);
  }
  check_disks(*patient, report);
  if (patient->workstation) check_workstation(*patient, report);
  return report.conclude();
}

}  // namespace gleaner::doctor
