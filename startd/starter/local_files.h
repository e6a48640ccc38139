// startd/starter/local_files.h: the parts of a standard job's root that are this workstation's: a small /dev, what
// /sys says of its processors, and the folders that travel with a checkpoint: /tmp, /dev/shm and /dev/gleaner.
// It mounts, so the calling thread must have a mount namespace of its own.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "classad/classad.h"
#include "startd/criu/criu.h"
#include "startd/images/tree.h"
#include "startd/sandbox/sandbox.h"
#include "startd/starter/job_program.h"

namespace gleaner::startd {

// Gives the calling thread, and the threads and processes that it starts, mounts that nobody else sees.
Status take_own_mount_namespace();

class LocalFiles {
 public:
  static Result<std::unique_ptr<LocalFiles>> create(Sandbox& sandbox, const JobUser& user);
  ~LocalFiles();

  static JobPlaces places();
  const std::string& dir() const { return dir_; }

  // One or the other, before the job starts.
  Status fill_afresh(int init_program, const classad::ClassAd& job, const classad::ClassAd& slot) const;
  Status unpack_from(const std::string& images) const;
  Status pack_into(const std::string& images) const;

  // `served` are the redirected root's paths under /tmp, and `outputs` files that the job is about to make.
  RootTree tree(const std::string& redirected, const std::vector<std::string>& served,
                const std::vector<std::string>& outputs) const;
  std::vector<ExternalMount> mounts(const std::vector<std::string>& served) const;

 private:
  LocalFiles(std::string dir, std::string devices, std::string system, TreeOwners owners)
      : dir_(std::move(dir)), devices_(std::move(devices)), system_(std::move(system)), owners_(owners) {}
  Status make_devices() const;
  Status show_processors() const;

  std::string dir_, devices_, system_;
  TreeOwners owners_;
};

}  // namespace gleaner::startd
