#include "shadow/daemon.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/allocator.h"
#include "base/log.h"
#include "base/steps.h"
#include "base/text.h"
#include "shadow/event_logs.h"
#include "shadow/keeper.h"
#include "shadow/local_jobs.h"
#include "shadow/mail.h"
#include "shadow/run.h"
#include "shadow/starter_links.h"
#include "wire/convert.h"
#include "wire/link.h"
#include "wire/sockets.h"

namespace gleaner::shadow {
namespace {

constexpr int kHandoverFd = 4;
constexpr Duration kPatienceAtExit = 3s;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Places find_places() {
  Places places{.spool = setting("GLEANER_SPOOL")};
  for (const std::string& dir : split(setting("GLEANER_PRIVATE_DIRS"), ":")) {
    const auto folder = open_file(dir, O_PATH);
    const auto real = folder ? path_of(folder->get()) : Result<std::string>(folder.error());
    places.private_dirs.push_back(real ? *real : normal_path(dir));
  }
  return places;
}

class Shadow {
 public:
  explicit Shadow(wire::Loop& loop)
      : loop_(loop),
        workers_(loop),
        starters_(loop, workers_, grants_),
        logs_(loop, workers_,
              [this](const pb::Logged& logged) {
                pb::FromShadow message;
                *message.mutable_logged() = logged;
                schedd_.send(message);
              }),
        local_jobs_(loop,
                    [this](const pb::LocalReport& report) {
                      pb::FromShadow message;
                      *message.mutable_report() = report;
                      schedd_.send(message);
                    }),
        schedd_(loop, wire::local_stream(Fd(kScheddFd)),
                {.frame = [this](const wire::Frame& frame) { receive(frame); },
                 .closed = [&loop](const Diagnostic&) { loop.stop(); }}),
        handovers_(loop, handover_.get()) {
    handovers_.when_readable([this] { take_sockets(); });
  }

  // False if a worker is stuck on a disk.
  bool leave() {
    logs_.flush();
    local_jobs_.stop_all();
    return workers_.wait_until_idle(kPatienceAtExit);
  }

 private:
  void take_sockets() {
    for (;;) {
      auto routed = wire::take_over(handover_.get());
      if (!routed) {
        log::debug("no more starters can come: {}", one_line(routed.error()));
        return loop_.stop();
      }
      if (!*routed) break;
      starters_.accept(std::move((*routed)->socket));
    }
    handovers_.when_readable([this] { take_sockets(); });
  }

  void receive(const wire::Frame& frame) {
    pb::ToShadow message;
    if (const Status parsed = frame.parse(message); !parsed) {
      log::error("cannot understand the schedd: {}", one_line(parsed.error()));
      return loop_.stop();
    }
    switch (message.body_case()) {
      case pb::ToShadow::kClaimKey:
        return set_key(message.claim_key());
      case pb::ToShadow::kGrant:
        return grant(*message.mutable_grant());
      case pb::ToShadow::kSettle:
        return settle(std::move(*message.mutable_settle()));
      case pb::ToShadow::kLog:
        return logs_.append(message.log());
      case pb::ToShadow::kDiscard:
        return discard(wire::from_wire(message.discard()));
      case pb::ToShadow::kRunLocal:
        return local_jobs_.start(message.run_local());
      case pb::ToShadow::kOrderLocal:
        return local_jobs_.order(message.order_local());
      case pb::ToShadow::kMail:
        return in_background("mail", [this, mail = message.mail()] { return send_mail(mailer_, mail); });
      default:
        log::warning("the schedd sent a kind of message that this shadow does not know");
    }
  }

  void set_key(const pb::ClaimKey& message) {
    const job::ClaimId claim{message.claim()};
    grants_.set_key(claim, message.key());
    if (message.key().empty()) starters_.close_claim(claim);
  }

  void grant(pb::Grant& message) {
    const job::ClaimId claim{message.claim()};
    const job::RunId run = wire::from_wire(message.run());
    grants_.grant(claim, run, std::make_shared<Run>(run, std::move(*message.mutable_job_ad()), places_),
                  message.node());
    starters_.granted(claim);
  }

  void settle(pb::Settle message) {
    const job::RunId id = wire::from_wire(message.run());
    std::shared_ptr<Run> run = grants_.end(id, message.node());
    if (!run && !message.job_ad().empty())
      run = std::make_shared<Run>(id, std::move(*message.mutable_job_ad()), places_);
    pb::FromShadow reply;
    *reply.mutable_settled()->mutable_run() = message.run();
    reply.mutable_settled()->set_node(message.node());
    // So ends a job on a shared file system, and waking a worker would be most of the work.
    if (run && message.clean() && message.staged_outputs().empty() && workers_.is_idle(queue_of(id.job)) &&
        !run->has_served()) {
      return schedd_.send(reply);
    }
    workers_.run(queue_of(id.job),
                 [this, run = std::move(run), message = std::move(message), reply]() mutable -> wire::Callback {
                   Status outcome;
                   if (run) {
                     outcome = run->settle(message.staged_outputs(), message.clean());
                   } else if (!message.staged_outputs().empty()) {
                     outcome =
                         Diagnostic{.cause = "the shadow was not told where the job's outputs go", .code = EINVAL};
                   }
                   if (!outcome) {
                     reply.mutable_settled()->set_problem(one_line(outcome.error()));
                     reply.mutable_settled()->set_error_number(outcome.error().code);
                   }
                   return [this, reply = std::move(reply)] { schedd_.send(reply); };
                 });
  }

  void discard(const job::JobId& job) {
    const std::string spool = places_.spool_of(job);
    if (workers_.is_idle(queue_of(job)) && !path_exists(spool)) return;
    in_background(queue_of(job), [spool] {
      reach_step("discarding");
      return remove_tree(spool);
    });
  }

  void in_background(const std::string& queue, std::function<Status()> work) {
    workers_.run(queue, [work = std::move(work)] {
      if (const Status outcome = work(); !outcome) log::warning("{}", one_line(outcome.error()));
      return wire::Callback();
    });
  }

  wire::Loop& loop_;
  const Places places_ = find_places();
  const std::string mailer_ = setting("GLEANER_MAIL");
  const Fd handover_{kHandoverFd};
  Grants grants_;
  Workers workers_;
  StarterLinks starters_;
  EventLogs logs_;
  LocalJobs local_jobs_;
  wire::Link schedd_;
  wire::Watch handovers_;
};

}  // namespace

int run() {
  log::configure("shadow", setting("GLEANER_DEBUG") == "1" ? log::Level::debug : log::Level::info);
  const std::string spool = setting("GLEANER_SPOOL");
  const bool keeper = !setting(kKeeperVariable).empty();
  if (!spool.starts_with('/') || ::fcntl(kScheddFd, F_SETFD, FD_CLOEXEC) != 0 ||
      (!keeper && ::fcntl(kHandoverFd, F_SETFD, FD_CLOEXEC) != 0)) {
    log::error("a shadow is started by the schedd, and not by hand");
    return 2;
  }
  // These would end every job's service for one job's bad file. The call that raised them fails instead.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  set_nonblocking(kScheddFd);
  if (keeper) return keep_job(spool);

  // Each running job holds a socket.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  set_nonblocking(kHandoverFd);
  keep_freed_buffers();
  ::prctl(PR_SET_NAME, "gleaner-shadow");  // Or `top` would call it "exe".

  wire::Loop loop;
  Shadow shadow(loop);
  loop.on_signal(SIGTERM, [&loop] { loop.stop(); });
  loop.run();
  if (!shadow.leave()) std::_Exit(0);  // All that it does is safe to cut short.
  return 0;
}

}  // namespace gleaner::shadow
