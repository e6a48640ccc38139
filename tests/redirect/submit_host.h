// tests/redirect/submit_host.h: a job's folders and its file service, and a shadow in this process that can crash.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <random>
#include <string>

#include "shadow/files/file_service.h"
#include "tests/support/testing.h"
#include "tests/trees/trees.h"
#include "wire/shadow_link.h"

namespace gleaner::test {

class SubmitHost {
 public:
  enum class Disks {
    one,
    two,           // The spool is on another file system, so removed files are copied there.
    one_in_memory  // For tests that sync thousands of times. Needs private mounts.
  };

  explicit SubmitHost(Disks disks = Disks::one);
  SubmitHost(const SubmitHost&) = delete;
  SubmitHost& operator=(const SubmitHost&) = delete;
  ~SubmitHost();

  std::string work(std::string_view name = {}) const {
    return name.empty() ? dir / "work" : dir / "work/" + std::string(name);
  }
  const std::string& spool() const { return spool_; }

  // As after the shadow's death, and as for the job's next run.
  void restart_service() { service_.reset(); }
  void next_run();
  // Without capabilities, as the shadow runs.
  Result<pb::FilesReply> handle(std::uint64_t number, const pb::FilesRequest& request);
  pb::FilesReply ask(const pb::FilesRequest& request) { return must(handle(++last_request, request)); }
  pb::FilesReply begin(std::uint64_t epoch = 0);  // A new run.
  std::uint64_t start_epoch();

  TempDir dir;
  classad::ClassAd job;
  std::uint64_t last_request = 0;

 private:
  Disks disks_;
  std::string spool_;
  job::RunId run_{{7, 0}, 0};
  std::unique_ptr<shadow::FileService> service_;
};

// Serves requests late and in batches. With the given chance, it loses their replies and serves them again.
class LocalShadow final : public wire::ShadowCalls {
 public:
  LocalShadow(SubmitHost& host, double crash_chance, unsigned seed)
      : host_(host), crash_(crash_chance), random_(seed) {}

  Ticket send(wire::Channel channel, const wire::Message& request) override;
  Status wait(Ticket ticket, wire::Message& reply) override;
  void cancel();

  std::atomic<bool> down = false;  // Waits then last until cancel().
  std::atomic<int> waits = 0, crashes = 0, reads = 0, round_trips = 0;

 private:
  SubmitHost& host_;
  std::bernoulli_distribution crash_;
  std::mt19937 random_;
  std::atomic<bool> cancelled_ = false;
  bool sent_since_wait_ = false;
  std::deque<std::pair<Ticket, pb::FilesRequest>> unanswered_;
};

namespace request {
pb::FilesRequest stat(const std::string& path);
pb::FilesRequest list(const std::string& path);
pb::FilesRequest read(const std::string& path);
pb::FilesRequest write(const std::string& path, std::uint64_t offset, const std::string& data);
pb::FilesRequest append(const std::string& path, const std::string& data);
pb::FilesRequest make(const std::string& path, unsigned mode = 0100644, const std::string& target = {});
pb::FilesRequest link(const std::string& path, const std::string& to);
pb::FilesRequest remove(const std::string& path, bool folder = false, const std::string& other_name = {});
pb::FilesRequest rename(const std::string& path, const std::string& to);
pb::FilesRequest truncate(const std::string& path, std::uint64_t size);
pb::FilesRequest chmod(const std::string& path, unsigned mode);
}  // namespace request

}  // namespace gleaner::test
