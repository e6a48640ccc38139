#include "startd/starter/peek.h"

#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/fd.h"
#include "base/files.h"

namespace gleaner::startd {
namespace {

constexpr std::int64_t kMostBytes = std::int64_t{1} << 20;

// Changes the calling thread's ids for good. The C library's setgroups would change every thread's.
Status take_rights_of(const Account& user) {
  if (::geteuid() != 0) return {};
  if (::syscall(SYS_setgroups, user.groups.size(), user.groups.data()) != 0) return system_error("change groups");
  ::setfsgid(user.gid);
  ::setfsuid(user.uid);
  if (static_cast<uid_t>(::setfsuid(-1)) != user.uid) return system_error("change user", EPERM);
  return {};
}

// A job's links would be followed in this process's view of the machine, which shows more than the job's.
Result<Fd> open_for(const JobOutputs& outputs, const pb::Peek& peek) {
  constexpr int kFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
  const std::string& stream = peek.standard_error() ? outputs.error : outputs.output;
  const std::string path = peek.file().empty() ? stream : join_path(outputs.dir, peek.file());
  if (path == "/dev/null") return Diagnostic{"the job's stream goes to no file", "name one with output or error"};
  const std::string dir = peek.file().empty() ? std::string(parent_of(stream)) : outputs.dir;
  TRY(take_rights_of(outputs.user));
  TRY_ASSIGN(const Fd folder, open_file(dir, O_PATH | O_DIRECTORY));
  return open_beneath(folder.get(), peek.file().empty() ? std::string(name_of(stream)) : peek.file(), kFlags);
}

Status read_into(pb::Peeked& peeked, const JobOutputs& outputs, const pb::Peek& peek) {
  TRY_ASSIGN(const Fd file, open_for(outputs, peek));
  struct stat info{};
  if (::fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode)) return Diagnostic{"that is not a plain file"};
  const std::int64_t limit = std::min<std::int64_t>(peek.limit(), kMostBytes);
  const std::int64_t offset =
      std::clamp<std::int64_t>(peek.offset() < 0 ? info.st_size - limit : peek.offset(), 0, info.st_size);
  TRY_ASSIGN(*peeked.mutable_data(), read_at(file.get(), limit, offset));
  peeked.set_next_offset(offset + std::ssize(peeked.data()));
  return {};
}

}  // namespace

pb::Peeked peek_at(const JobOutputs& outputs, const pb::Peek& peek) {
  pb::Peeked peeked;
  std::thread([&] {
    if (const Status read = read_into(peeked, outputs, peek); !read) peeked.set_problem(one_line(read.error()));
  }).join();
  return peeked;
}

}  // namespace gleaner::startd
