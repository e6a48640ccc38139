// startd/transfer/session.h: what the parts of one run's Transfer share.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

#include "base/fd.h"
#include "job/attributes.h"
#include "startd/transfer/transfer.h"
#include "wire/transfer.pb.h"

namespace gleaner::startd {

struct TransferSession {
  // File data moves in blocks of this size, this many at a time.
  static constexpr std::size_t kBlockBytes = wire::kBatchBytes;
  static constexpr std::size_t kWindow = 8;

  wire::ShadowCalls& shadow;
  const classad::ClassAd& job;
  TransferSetup setup;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  bool workstation_at_fault = false;  // For the failure in hand.

  bool cancelled() const { return setup.cancelled && setup.cancelled(); }
  void count(std::uint64_t& total, std::uint64_t bytes) const {
    total += bytes;
    if (setup.progress) setup.progress();
  }

  // A failure of this machine's disk. Names that clash or are too long would fail anywhere.
  Diagnostic local_failure(std::string_view action, int code) {
    workstation_at_fault = code != EEXIST && code != EISDIR && code != ENOTDIR && code != ENAMETOOLONG;
    Diagnostic problem = system_error(fmt::format("{} in the job's scratch folder", action), code);
    if (!workstation_at_fault) problem.remedy = "give the job's files and folders distinct names";
    return problem;
  }
};

}  // namespace gleaner::startd
