// startd/redirect/files_link.h: file requests to the shadow, with writes and sequential reads pipelined.
// A write is acknowledged before the shadow has made it. If it then fails, all further use of that file fails, and
// so does check_writes() for good: what the job believes it wrote must never be checkpointed or called a result.
// For one thread, but for stop(). A failure's code is the errno value for the job.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "wire/files.pb.h"
#include "wire/shadow_link.h"

namespace gleaner::startd {

enum class NodeId : std::uint64_t { none = 0, root = 1 };

class FilesLink {
 public:
  FilesLink(wire::ShadowCalls& calls, std::function<void(std::string)> on_note,
            std::function<void(const Diagnostic&)> on_failure);

  // On the job's behalf, once all earlier requests are answered. A failure frame ends the run.
  Result<pb::FilesReply> call(const pb::FilesRequest& request);
  // The same, with more requests in the same round trip, which change nothing. `use` gets those that succeed.
  Result<pb::FilesReply> call_and_guess(const pb::FilesRequest& request, const std::vector<pb::FilesRequest>& guesses,
                                        const std::function<void(std::size_t, pb::FilesReply)>& use);
  // On the starter's behalf: a failure frame is only returned.
  Result<pb::FilesReply> ask(const pb::FilesRequest& request);

  // Small writes that follow one another are gathered, for as long as the caller lets send_overdue() wait.
  Status write(NodeId node, pb::FilesRequest request);
  void send_overdue();
  // `request` has its offset and size set. Reads ahead if the node's reads are sequential.
  // The bytes last until the next call of any kind.
  Result<std::string_view> read(NodeId node, pb::FilesRequest request, std::uint64_t file_size);
  // Copies `size` bytes into `file`. Fails with ESTALE if there are fewer. `local_failure` says that `file` is to
  // blame.
  Status download(pb::FilesRequest request, std::uint64_t size, int file, bool& local_failure);
  void forget_reads(NodeId node) { streams_.erase(node); }

  bool idle() const { return outstanding_.empty() && !gathered_; }
  void settle();
  // These two settle first.
  Status check_writes(NodeId node);
  Status check_writes();
  void note(std::string text) const;

  // Fails all later requests. True if one is in progress, which the caller must cancel.
  bool stop();

 private:
  struct Chunk {
    std::uint64_t offset = 0;
    std::optional<Result<pb::FilesReply>> reply;
  };
  struct Outstanding {
    wire::ShadowCalls::Ticket ticket = 0;
    std::shared_ptr<Chunk> chunk;  // For a read. The rest is for a write.
    NodeId node = NodeId::none;
    std::string path;
    std::size_t bytes = 0;
    bool append = false;
  };
  struct Gathered {
    NodeId node = NodeId::none;
    pb::FilesRequest request;
    Time since;
  };
  struct Stream {
    std::uint64_t next = 0;  // Where a sequential read would start.
    std::deque<std::shared_ptr<Chunk>> chunks;
  };

  wire::ShadowCalls::Ticket send(const pb::FilesRequest& request);
  Result<pb::FilesReply> receive(wire::ShadowCalls::Ticket ticket);
  Result<pb::FilesReply> for_job(Result<pb::FilesReply> reply);
  void send_gathered();
  void settle_one();
  std::shared_ptr<Chunk> request_chunk(pb::FilesRequest& request, std::uint64_t offset);
  const Result<pb::FilesReply>& await(const Chunk& chunk);

  wire::ShadowCalls& calls_;
  std::function<void(std::string)> on_note_;
  std::function<void(const Diagnostic&)> on_failure_;
  std::atomic<bool> stopped_ = false, in_progress_ = false;
  std::optional<Diagnostic> broken_, lost_write_;
  std::optional<Gathered> gathered_;
  std::deque<Outstanding> outstanding_;
  std::size_t outstanding_bytes_ = 0;
  std::map<NodeId, int> write_errors_;
  std::map<NodeId, Stream> streams_;
  std::string last_read_;
};

}  // namespace gleaner::startd
