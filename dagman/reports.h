// dagman/reports.h: what a DAG tells people and programs of its progress, in HTCondor's forms. No I/O here.
#pragma once

#include "classad/classad.h"
#include "dagman/options.h"

namespace gleaner::dagman {

// DAG_NodesDone and its kin, for condor_dagman's own job.
classad::ClassAd progress_attributes(const Dag& dag, const Engine& engine);
// For FILE.dagman.out.
std::vector<std::string> progress_table(const Dag& dag, const Engine& engine);
std::string status_file_text(const Options& options, const Dag& dag, const Engine& engine, UnixTime now);
std::string dot_text(const Dag& dag, const Engine& engine, std::string_view header);

}  // namespace gleaner::dagman
