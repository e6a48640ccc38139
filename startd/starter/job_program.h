// startd/starter/job_program.h: from a job's ad to the program to start, its environment and its signals. No I/O.
#pragma once

#include <string>
#include <vector>

#include "classad/classad.h"
#include "job/ids.h"
#include "startd/sandbox/plan.h"

namespace gleaner::startd {

job::Universe universe_of(const classad::ClassAd& job);

// As the job sees them.
struct JobPlaces {
  std::string scratch, home, job_ad, machine_ad;
};

// The program as the submit host would run it: in its Iwd, with its files where the ad names them.
Result<Program> program_of(const classad::ClassAd& job, const classad::ClassAd& slot, const JobPlaces& places);

// Turns a program whose path is a class or jar file, and whose first argument is the main class, into a call of `java`.
Status run_with_java(Program& program, const std::string& java, const classad::ClassAd& job,
                     const std::vector<std::string>& jars);

int kill_signal_of(const classad::ClassAd& job);
int remove_signal_of(const classad::ClassAd& job);

}  // namespace gleaner::startd
