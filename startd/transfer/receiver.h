// startd/transfer/receiver.h: writes a job's inputs into its scratch folder, before any of its processes exists.
// The shadow is its user's to control, so every name that it gives is checked.
#pragma once

#include <set>
#include <string>

#include "startd/transfer/session.h"

namespace gleaner::startd {

class InputReceiver {
 public:
  explicit InputReceiver(TransferSession& session) : session_(session) {}

  // Fills in all of `files` but the output and error.
  Status receive_all(JobFiles& files);
  bool too_large() const { return too_large_; }
  // The top-level names that came from an earlier run.
  const std::set<std::string>& saved_names() const { return saved_names_; }

 private:
  Status receive(const pb::InputFile& file);
  Status fill(const pb::InputFile& file, int target);
  Status read_large(const pb::InputFile& file, int target);

  TransferSession& session_;
  bool too_large_ = false;
  std::set<std::string> saved_names_;
};

}  // namespace gleaner::startd
