#include "startd/starter/peek.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "base/fd.h"
#include "base/files.h"
#include "startd/transfer/rights.h"

namespace gleaner::startd {
namespace {

constexpr std::int64_t kMostBytes = std::int64_t{1} << 20;
constexpr std::size_t kMostPeeksPerClaim = 8;
constexpr int kMostPeekThreads = 256;

std::atomic<int> peek_threads = 0;  // One that hangs outlives its claim.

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

pb::Peeked failed_peek(const std::string& problem) {
  pb::Peeked peeked;
  peeked.set_problem(problem);
  return peeked;
}

struct Peeks::Waiting {
  std::mutex mutex;
  std::map<std::uint64_t, Reply> replies;
  std::uint64_t last_number = 0;
};

Peeks::Peeks() : waiting_(std::make_shared<Waiting>()) {}

Peeks::~Peeks() {
  const std::lock_guard lock(waiting_->mutex);
  for (const auto& [number, reply] : waiting_->replies) reply(failed_peek("the job is not running"));
  waiting_->replies.clear();
}

void Peeks::start(JobOutputs outputs, const pb::Peek& peek, Reply reply) {
  const std::lock_guard lock(waiting_->mutex);
  if (waiting_->replies.size() >= kMostPeeksPerClaim || peek_threads >= kMostPeekThreads) {
    return reply(failed_peek("earlier requests are still waiting for the workstation's disk; try again later"));
  }
  const std::uint64_t number = ++waiting_->last_number;
  waiting_->replies[number] = std::move(reply);
  ++peek_threads;
  std::thread([waiting = waiting_, number, outputs = std::move(outputs), peek] {
    pb::Peeked peeked;
    if (const Status read = read_into(peeked, outputs, peek); !read) peeked.set_problem(one_line(read.error()));
    --peek_threads;
    const std::lock_guard answering(waiting->mutex);
    if (const auto asker = waiting->replies.extract(number)) asker.mapped()(std::move(peeked));
  }).detach();
}

}  // namespace gleaner::startd
