// startd/redirect/fuse_mount.h: the one place that speaks libfuse. It hands the kernel's requests to a FileSystem.
#pragma once

#include <memory>
#include <string>

#include "base/result.h"

namespace gleaner::startd {

class FileSystem;

class FuseMount {
 public:
  static Result<std::unique_ptr<FuseMount>> mount(const std::string& mount_point, FileSystem& files);
  ~FuseMount();  // Disconnects and unmounts.

  // Readable when the kernel has a request.
  int fd() const;
  enum class Served { one, none_ready, disconnected };
  Served serve_one();
  // All use of the mount fails from now on.
  void disconnect();

  struct Session;

 private:
  explicit FuseMount(std::unique_ptr<Session> session);
  std::unique_ptr<Session> session_;
};

}  // namespace gleaner::startd
