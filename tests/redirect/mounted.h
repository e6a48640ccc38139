// tests/redirect/mounted.h: a redirected root on a real FUSE mount, which the test's own thread uses as a job would.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "startd/redirect/redirected_root.h"
#include "tests/redirect/submit_host.h"

#define SKIP_WITHOUT_FUSE()                                                                       \
  SKIP_UNLESS(::gleaner::test::enter_private_mounts() && ::access("/dev/fuse", R_OK | W_OK) == 0, \
              "needs root and /dev/fuse")

namespace gleaner::test {

class Mounted {
 public:
  explicit Mounted(SubmitHost& host, double crash_chance = 0, unsigned seed = 0);
  ~Mounted();

  // Ends the present run, if there is one, as a power cut would, and starts another.
  Status start(std::optional<startd::FileSnapshot> resume = {});
  void stop();
  Result<startd::FileSnapshot> snapshot();
  Status finish();
  // The startd's side has a descriptor table of its own, or a test that was killed in a request would never end.
  void as_startd(const std::function<void(startd::RedirectedRoot&)>& action);
  void empty_cache();

  std::string at(const std::string& path) const { return dir_ / "root" + path; }
  std::string work(std::string_view name = {}) const { return at(host_.work(name)); }
  LocalShadow& shadow() { return *shadow_; }
  std::vector<std::string> notes();  // And failures.

 private:
  void run(const std::function<void()>& action);

  SubmitHost& host_;
  TempDir dir_;
  double crash_chance_;
  unsigned seed_;
  std::unique_ptr<startd::ContentCache> cache_;
  std::unique_ptr<LocalShadow> shadow_;
  std::unique_ptr<startd::RedirectedRoot> root_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> notes_;
  const std::function<void()>* action_ = nullptr;
  bool ending_ = false;
  std::thread startd_;
};

}  // namespace gleaner::test
