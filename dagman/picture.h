// dagman/picture.h: a DAG's graph and its nodes' present states, for programs that draw it.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/result.h"
#include "classad/classad.h"

namespace gleaner::dagman {

struct Picture {
  struct Node {
    std::string name;
    // waiting, ready, pre, queued, post, done, failed or futile. The queue says whether a queued node's jobs run.
    std::string state;
    std::string details;  // Why it failed.
    int retries = 0;
    bool is_subdag = false;              // Its one job manages another DAG.
    std::vector<std::int32_t> clusters;  // Of its latest try.
  };

  std::vector<Node> nodes;
  // Where many parents have many children, the edges meet in a join, which is no node. Joins follow the nodes in
  // the numbering.
  std::size_t joins = 0;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> edges;  // Parent and child.
};

// Whether this job is a condor_dagman.
bool manages_a_dag(const classad::ClassAd& job);

// `job` is the whole ad of a condor_dagman job, in the queue or the history. This reads files that the job's owner
// names and writes, so it must run with that user's rights. Fails if the DAG has since been run by another job.
Result<Picture> picture_of(const classad::ClassAd& job);

}  // namespace gleaner::dagman
