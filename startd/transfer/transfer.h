// startd/transfer/transfer.h: one run's file transfer, between its scratch folder and the shadow.
// Calls block, and are for one thread at a time. They use bounded memory whatever a file's size, follow no link out of
// the scratch folder, and open no FIFO or device in it. The library is gleaner_transfer.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/account.h"
#include "base/clock.h"
#include "classad/classad.h"
#include "job/ids.h"
#include "startd/transfer/input_cache.h"
#include "wire/shadow_link.h"

namespace gleaner::startd {

// The URL schemes that this machine can fetch, for HasFileTransferPluginMethods: "file,http,https", or empty.
std::string url_methods();

struct TransferFailure {
  Diagnostic problem;  // one_line() of it is the reason, and its code is the hold's subcode.
  // Nothing: the job is not to blame. The call was cancelled (ECANCELED), or this workstation's disk failed.
  std::optional<job::HoldCode> hold;
};
using TransferOutcome = std::optional<TransferFailure>;  // Nothing: all went well.

struct TransferSetup {
  int scratch = -1;             // The job's folder, open for reading. Not owned.
  std::string scratch_as_seen;  // Its path in the job's view of the machine. Empty: the same as here.
  // Owns what arrives and all that may be sent, and fetches URLs.
  // Nothing: this process's own user, who then must not be root to fetch any.
  std::optional<Account> owner;
  // Folders that the sandbox hides from the job, which a file: URL must not reach either.
  std::vector<std::string> hidden_dirs;
  InputCache* cache = nullptr;  // May be null.
  std::string submitter;        // The submit host and its user: whose part of the cache to use.
  // Both may be empty. `progress` is called as data moves. `cancelled` is asked during waits that are not the link's.
  std::function<void()> progress;
  std::function<bool()> cancelled;
};

// Where the job's files are, relative to the scratch folder. An empty name: it is not transferred, or is /dev/null.
struct JobFiles {
  std::string executable;
  std::string input;
  // These two are the same name if the job's are. They exist, perhaps with an earlier run's lines: open with O_APPEND.
  std::string output, error;
  std::vector<std::string> jars;
  bool from_checkpoint = false;  // An earlier run's saved files came too.
};

class Transfer {
 public:
  // `shadow` and `job` must outlive this.
  Transfer(wire::ShadowCalls& shadow, const classad::ClassAd& job, TransferSetup setup);
  ~Transfer();

  // No process of the job's user may be able to reach into the scratch folder yet.
  // First, and once. What is in the scratch folder when it returns is not output unless the job changes it, and
  // .job.ad, .machine.ad and .update.ad never are.
  [[nodiscard]] TransferOutcome fetch_inputs();
  const JobFiles& files() const;

  // For stream_output and stream_error: call stream() whenever this descriptor is readable. -1 if nothing is streamed.
  int stream_event() const;
  [[nodiscard]] TransferOutcome stream();

  // Keeps the job's working files at the submit host for its next run. Call it with none of the job's processes left.
  enum class Saving : std::uint8_t {
    checkpoint,  // It exited with its checkpoint_exit_code.
    eviction,    // Does nothing unless when_to_transfer_output is ON_EXIT_OR_EVICT.
  };
  [[nodiscard]] TransferOutcome save(Saving why);
  bool saves_on_eviction() const;

  // Stages the outputs at the submit host. Call it with none of the job's processes left.
  enum class Outputs : std::uint8_t {
    all,
    streams_only,  // Standard output and error: for a job that is being held, or that failed under ON_SUCCESS.
  };
  [[nodiscard]] TransferOutcome send_outputs(Outputs which);
  // For RunEnd.staged_outputs. After a failure that holds the job, it still lists all that could be sent.
  const std::string& staged_outputs() const;

  std::uint64_t bytes_sent() const;
  std::uint64_t bytes_received() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace gleaner::startd
