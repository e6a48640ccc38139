#include "startd/sandbox/host_ids.h"

#include <unistd.h>

#include "base/files.h"
#include "base/random.h"

namespace gleaner::startd {

Result<HostIds> HostIds::lease(const IdRange& range) {
  const std::string path = join_path(kMachineStateDir, "job-ids");
  if (!path_exists(path)) TRY(make_dirs(kMachineStateDir));
  TRY_ASSIGN(Fd file, open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  const std::uint32_t pairs = range.count / 2;
  // From a random place, so that a file which one job left behind is unlikely to belong to the next.
  const std::uint64_t start = random_id();
  for (std::uint32_t i = 0; i < pairs; ++i) {
    const auto first = static_cast<uid_t>(range.first + (start + i) % pairs * 2);
    struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = 2};
    if (::fcntl(file.get(), F_OFD_SETLK, &lock) == 0) return HostIds(first, std::move(file));
    if (errno != EAGAIN && errno != EACCES) return system_error("lock " + path);
  }
  return Diagnostic{.cause = "every id for jobs is in use", .remedy = "raise JOB_ID_COUNT"};
}

}  // namespace gleaner::startd
