// negotiator/state_folder.h: $(SPOOL)/negotiator. Each file in it is the line "gleaner NAME VERSION" and one message,
// and is replaced whole.
#pragma once

#include <string>

#include "base/fd.h"
#include "config/config.h"
#include "wire/frame.h"

namespace gleaner::negotiator {

class StateFolder {
 public:
  static Result<StateFolder> open(const config::Config& config);
  int descriptor() const { return folder_.get(); }

  // A missing file leaves the message empty. So does a damaged one, which is logged and kept as NAME.damaged.
  Status load(const std::string& name, int version, wire::Message& message) const;
  Status save(const std::string& name, int version, const wire::Message& message) const;

 private:
  StateFolder(Fd folder, std::string path) : folder_(std::move(folder)), path_(std::move(path)) {}
  // The user that the negotiator becomes may not be able to walk the whole path.
  std::string reachable_path(const std::string& name) const;

  Fd folder_;
  std::string path_;
};

}  // namespace gleaner::negotiator
