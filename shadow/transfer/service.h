// shadow/transfer/service.h: the submit host's end of one run's file transfer (wire/transfer.proto).
// Requests are untrusted: they reach only the inputs and outputs that the job's ad declares. Each is harmless when
// repeated, and a new service for the same run can take over at any point. For one thread at a time.
#pragma once

#include <string>

#include "shadow/transfer/inputs.h"
#include "shadow/transfer/outputs.h"
#include "shadow/transfer/saved_files.h"

namespace gleaner::shadow {

class TransferService {
 public:
  // `job` and `places` must outlive this.
  TransferService(const classad::ClassAd& job, const job::RunId& run, const Places& places);

  Result<pb::TransferReply> serve(const pb::TransferRequest& request);
  // Puts `staged_outputs` in place, durably, and deletes what else the run staged. Safe to repeat.
  Status settle(const std::string& staged_outputs, bool clean);

 private:
  Result<pb::Stored> put(const pb::Put& request);

  SavedFiles saved_;
  InputSender inputs_;
  OutputStager outputs_;
};

}  // namespace gleaner::shadow
