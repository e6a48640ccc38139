#include "shadow/run.h"

#include "job/attributes.h"
#include "shadow/files/file_service.h"
#include "shadow/images/store.h"
#include "shadow/transfer/service.h"
#include "wire/convert.h"

namespace gleaner::shadow {
namespace {

template <class Request, class Serve>
Result<wire::Frame> reply_to(const wire::Frame& frame, const Serve& serve) {
  Request request;
  TRY(frame.parse(request));
  TRY_ASSIGN(const auto reply, serve(request));
  return wire::make_frame(reply, frame.channel, frame.id);
}

}  // namespace

Run::Run(const job::RunId& id, std::string encoded_ad, const Places& places)
    : id_(id), places_(places), encoded_ad_(std::move(encoded_ad)) {}

Run::~Run() = default;

Status Run::decode_ad() {
  if (ad_) return {};
  TRY_ASSIGN(ad_, wire::decode_ad(encoded_ad_));
  std::string().swap(encoded_ad_);
  return {};
}

TransferService& Run::transfer() {
  if (!transfer_) transfer_ = std::make_unique<TransferService>(*ad_, id_, places_);
  return *transfer_;
}

wire::Frame Run::serve(const wire::Frame& request) {
  auto reply = answer(request);
  return reply ? std::move(*reply) : wire::failure_frame(reply.error(), request.id);
}

Result<wire::Frame> Run::answer(const wire::Frame& request) {
  TRY(decode_ad());
  const bool standard = ad_->get_int(job::attr::kJobUniverse) == static_cast<int>(job::Universe::standard);
  if (request.channel == wire::Channel::transfer) {
    return reply_to<pb::TransferRequest>(request, [&](const auto& message) { return transfer().serve(message); });
  }
  if (request.channel == wire::Channel::files && standard) {
    if (!files_) files_ = std::make_unique<FileService>(id_, *ad_, places_.spool_of(id_.job), places_.private_dirs);
    return reply_to<pb::FilesRequest>(request,
                                      [&](const auto& message) { return files_->handle(request.id, message); });
  }
  if (request.channel == wire::Channel::images && standard) {
    ImageStore store(places_.spool_of(id_.job));
    return reply_to<pb::ImagesRequest>(request, [&](const auto& message) { return store.serve(message); });
  }
  return Diagnostic{.cause = "the shadow serves no such request for a job of this universe", .code = EPERM};
}

Status Run::settle(const std::string& staged_outputs, bool clean) {
  files_.reset();
  if (clean && staged_outputs.empty() && !transfer_) return {};
  TRY(decode_ad());
  return transfer().settle(staged_outputs, clean);
}

}  // namespace gleaner::shadow
