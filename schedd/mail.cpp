#include "schedd/mail.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gleaner::schedd {
namespace {

constexpr std::size_t kMostAttributes = 50;

enum class Notification { never = 0, always = 1, complete = 2, error = 3 };

bool wants_mail(const Job& job) {
  const bool held = job.status == JobStatus::held;
  switch (static_cast<Notification>(job.ad.get_int(attr::kJobNotification).value_or(0))) {
    case Notification::always:
      return true;
    case Notification::complete:
      return !held;
    case Notification::error:
      return held || job.ad.get_bool(attr::kExitBySignal).value_or(false) ||
             job.ad.get_int(attr::kExitCode) != job.ad.get_int(attr::kJobSuccessExitCode).value_or(0);
    default:
      return false;
  }
}

std::string outcome_of(const Job& job) {
  if (job.status == JobStatus::held) return "is held";
  if (const auto signal = job.ad.get_int(attr::kExitSignal)) return fmt::format("was ended by signal {}", *signal);
  return fmt::format("exited with status {}", job.ad.get_int(attr::kExitCode).value_or(0));
}

}  // namespace

void notify(const Job& job, Context& context) {
  if (!wants_mail(job)) return;
  pb::Mail& mail = *context.outbox.to_shadow(job.cluster->user).mutable_mail();
  mail.set_to(bounded(job.ad.get_string(attr::kNotifyUser).value_or(job.cluster->owner)));
  mail.set_subject(fmt::format("[Gleaner] Job {} {}", job.id.text(), outcome_of(job)));
  std::string body =
      fmt::format("Job {}, submitted on {}, {}.\n\n", job.id.text(), context.settings.host, outcome_of(job));
  std::vector<std::string> shown =
      split("HoldReason Cmd Args Arguments Iwd LastRemoteHost RemoteWallClockTime RemoteUserCpu MemoryUsage " +
            job.ad.get_string(attr::kEmailAttributes).value_or(""));
  shown.resize(std::min(shown.size(), kMostAttributes));
  for (const std::string& name : shown) {
    const classad::Value value = job.ad.evaluate(name);
    if (!value.is_undefined()) body += fmt::format("{} = {}\n", printable(name), bounded(to_string(value)));
  }
  mail.set_body(std::move(body));
}

}  // namespace gleaner::schedd
