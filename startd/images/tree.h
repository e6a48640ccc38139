// startd/images/tree.h: a job's local /tmp as one file, which travels among the images of its checkpoint.
// It keeps files, folders, symbolic and hard links, FIFOs, holes, modes and times. Sockets and devices are left out.
// The tree is the job's: no link is followed, no other mount is entered, and nothing but files and folders is opened.
#pragma once

#include <sys/types.h>

#include "base/result.h"

namespace gleaner::startd {

// A sandbox's host ids. What the job owned is the job's again after a move; all else goes to its namespace's root.
struct TreeOwners {
  uid_t job_uid = 0;
  gid_t job_gid = 0;
  uid_t root_uid = 0;
  gid_t root_gid = 0;
};

// Writes the folder `tree` to the empty file `archive`. The job must be frozen.
Status pack_tree(int tree, int archive, const TreeOwners& owners);
// Fills the folder `tree`, which may already hold folders but nothing else, and gives it the packed one's mode.
Status unpack_tree(int archive, int tree, const TreeOwners& owners);

}  // namespace gleaner::startd
