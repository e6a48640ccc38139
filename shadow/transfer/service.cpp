#include "shadow/transfer/service.h"

namespace gleaner::shadow {
namespace {

const std::string& boot_id() {
  static const std::string id = [] {
    auto text = read_file("/proc/sys/kernel/random/boot_id");
    return text ? *text : std::string();
  }();
  return id;
}

void record(const Status& outcome, pb::Stored& stored) {
  if (outcome || stored.has_problem()) return;
  stored.mutable_problem()->set_cause(outcome.error().cause);
  stored.mutable_problem()->set_remedy(outcome.error().remedy);
  stored.mutable_problem()->set_code(outcome.error().code);
}

}  // namespace

TransferService::TransferService(const classad::ClassAd& job, const job::RunId& run, const Places& places)
    : saved_(places.spool_of(run.job), run.number), inputs_(job, places, saved_), outputs_(job, run, places) {}

Result<pb::TransferReply> TransferService::serve(const pb::TransferRequest& request) {
  pb::TransferReply reply;
  if (request.has_list()) {
    TRY_ASSIGN(*reply.mutable_inputs(), inputs_.list(request.list()));
  } else if (request.has_read()) {
    TRY_ASSIGN(*reply.mutable_data(), inputs_.read(request.read()));
  } else if (request.has_put()) {
    TRY_ASSIGN(*reply.mutable_stored(), put(request.put()));
  } else {
    return Diagnostic{.cause = "the submit host does not know this kind of transfer",
                      .remedy = "upgrade Gleaner there",
                      .code = ENOSYS};
  }
  return reply;
}

Result<pb::Stored> TransferService::put(const pb::Put& request) {
  if (!request.boot().empty() && request.boot() != boot_id()) {
    return Diagnostic{.cause = "the submit host restarted during the transfer", .code = ESTALE};
  }
  pb::Stored stored;
  stored.set_boot(boot_id());
  if (request.save() != 0) {
    record(saved_.put(request), stored);
    return stored;
  }
  for (const pb::Piece& piece : request.pieces()) record(outputs_.put(piece), stored);
  if (request.finish()) {
    pb::StagedOutputs staged;
    record(outputs_.sync(staged), stored);
    stored.set_staged_outputs(staged.SerializeAsString());
  }
  return stored;
}

Status TransferService::settle(const std::string& staged_outputs, bool clean) {
  if (!clean) saved_.drop_partial();
  pb::StagedOutputs staged;
  if (staged.ParseFromString(staged_outputs)) return outputs_.settle(staged, clean);
  TRY(outputs_.settle({}, false));
  return Diagnostic{.cause = "the workstation's list of the job's outputs is damaged", .code = EBADMSG};
}

}  // namespace gleaner::shadow
