// master/doctor/checks.h: the doctor's checks, which work whether or not the daemons run, and do not disturb them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "classad/classad.h"
#include "config/config.h"
#include "master/doctor/report.h"
#include "wire/identity.h"

namespace gleaner::doctor {

inline constexpr std::string_view kNeedsRoot = "can't tell without root";
inline constexpr const char* kRestart = "`gleaner stop` and `gleaner start`";

// What earlier checks have found out, for later ones.
struct Patient {
  config::Config config;  // As the first startd sees it, if there is one, and otherwise the master.
  bool in_pool = false;   // If not, it is checked as the workstation that it could become.
  bool manager = false, submit_host = false, workstation = false;
  std::optional<wire::Credentials> credentials;
  std::string manager_name;
  std::vector<classad::ClassAd> submit_hosts;
  std::optional<classad::ClassAd> slot;  // One that the running startd has published.
};

// host.cpp
Result<Patient> check_configuration(Report& report);
void check_commands(Report& report);
void check_daemons(const Patient& patient, Report& report);
void check_disks(const Patient& patient, Report& report);

// links.cpp
void check_certificate(Patient& patient, Report& report);
void check_manager(Patient& patient, Report& report);
void check_submit_hosts(const Patient& patient, Report& report);

// workstation.cpp
void check_workstation(const Patient& patient, Report& report);

}  // namespace gleaner::doctor
