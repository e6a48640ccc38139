// startd/sandbox/plan.h: the steps that make a sandbox and start a program in it, for gleaner-init to carry out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "job/ids.h"
#include "startd/sandbox/init_protocol.h"

namespace gleaner::startd {

// Why a run can't go on.
struct Setback {
  Diagnostic problem;
  std::optional<job::HoldCode> hold;  // Nothing: the job is not to blame, and may do better elsewhere.
};

// Paths are as the job sees them, and are opened with its rights alone.
struct Program {
  std::string path;  // Empty: start no program, and exit with status 0.
  std::vector<std::string> argv, environment;
  std::string dir = "/";
  std::string input = "/dev/null", output = "/dev/null", error = "/dev/null";
  bool keep_output = false;  // Append to what is there.
  std::int64_t core_bytes = 0;
  std::optional<std::int64_t> stack_bytes;
  std::uint64_t most_threads = 0;         // Kept to only if the job has ids of its own. 0 is no limit.
  std::vector<std::string> hidden_files;  // Of this machine. Opening one is refused, where there are namespaces.
  bool own_shared_memory = false;         // Where there are namespaces, even if it runs as its submitter.
  // Another program to start first, with its arguments, in the same folder and environment. The job does not wait for
  // it.
  std::vector<std::string> companion;
  int listener = -1;  // Not owned. It becomes kListenerFd of the companion, or else of the program.
};

class Plan {
 public:
  void add(Op op, std::vector<std::string> texts = {}, std::int64_t first = 0, std::int64_t second = 0);
  void mount(std::string source, std::string target, std::string type, unsigned long flags, std::string data = {});
  // Puts the folder `source` over `target`, if there is such a place.
  void cover(std::string source, std::string target);
  // The job's last steps.
  void run(const Program& program);

  // As init reads it.
  std::string bytes() const;
  Result<Fd> write() const;
  Status write_over(const Fd& earlier) const;
  Setback explain(std::uint32_t failed_step, int code) const;

 private:
  struct Step {
    Op op;
    std::vector<std::string> texts;
    std::int64_t first, second;
  };
  std::vector<Step> steps_;
  std::optional<std::size_t> program_step_;  // From here on, a failure is the job's.
};

}  // namespace gleaner::startd
