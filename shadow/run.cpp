#include "shadow/run.h"

#include <fmt/core.h>

#include "job/attributes.h"
#include "shadow/files/file_service.h"
#include "shadow/images/store.h"
#include "shadow/transfer/service.h"
#include "shadow/transfer/staging.h"
#include "wire/convert.h"

namespace gleaner::shadow {
namespace {

// A file in a job's spool: its format's version, and how often the job had run to its end when the spool was begun.
// Most spools are begun at 0, and have no such file.
constexpr std::string_view kCompletionsFile = "completions";
constexpr std::string_view kCompletionsVersion = "1 ";

std::string completions_record(std::int64_t count) { return fmt::format("{}{}\n", kCompletionsVersion, count); }

std::int64_t completions_of(const classad::ClassAd& job) {
  return job.get_int(job::attr::kNumJobCompletions).value_or(0);
}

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

// A job that ran to its end and was queued again keeps its results and starts from the beginning, even if the order
// to discard its spool was lost.
Status Run::drop_spent_spool() {
  if (spool_ != Spool::unchecked) return {};
  const std::string spool = places_.spool_of(id_.job), path = join_path(spool, kCompletionsFile);
  const auto stored = read_file(path);
  if (!stored && stored.error().code != ENOENT) return stored.error();
  if (stored && !stored->starts_with(kCompletionsVersion)) {
    return Diagnostic{.cause = path + " was written by a newer Gleaner",
                      .remedy = "upgrade Gleaner on the submit host",
                      .code = ENOTSUP};
  }
  const std::int64_t count = completions_of(*ad_);
  const bool current = stored ? *stored == completions_record(count) : count == 0;
  if (!current && path_exists(spool)) {
    TRY(remove_tree(spool));
    TRY(sync_dir(places_.spool));
  }
  spool_ = current || count == 0 ? Spool::marked : Spool::unmarked;
  return {};
}

Status Run::mark_spool() {
  if (spool_ == Spool::marked) return {};
  const std::string spool = places_.spool_of(id_.job);
  TRY(make_dirs_durably(spool, 0700));
  TRY(replace_file_durably(join_path(spool, kCompletionsFile), completions_record(completions_of(*ad_)), 0600));
  spool_ = Spool::marked;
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
  TRY(drop_spent_spool());
  const bool standard = ad_->get_int(job::attr::kJobUniverse) == static_cast<int>(job::Universe::standard);
  if (request.channel == wire::Channel::transfer) {
    return reply_to<pb::TransferRequest>(request, [&](const auto& message) -> Result<pb::TransferReply> {
      if (message.put().save() != 0) TRY(mark_spool());
      return transfer().serve(message);
    });
  }
  if (standard) TRY(mark_spool());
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
