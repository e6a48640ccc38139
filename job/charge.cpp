#include "job/charge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "job/attributes.h"

namespace gleaner::job {
namespace {

constexpr double kMaxLicenceCount = 1e9;

std::int64_t charged_amount(std::optional<double> requested, std::int64_t least) {
  if (!requested || !(*requested > static_cast<double>(least))) return least;
  return static_cast<std::int64_t>(std::ceil(std::min(*requested, static_cast<double>(kMaxChargedCores))));
}

std::optional<double> amount_held(const classad::ClassAd& job, const classad::Name& request,
                                  const classad::ClassAd* slot, const classad::Name& resource) {
  const classad::Expr* asked = job.find(request);
  const bool computed = asked != nullptr && asked->kind() != classad::Expr::Kind::literal;
  if (computed && slot != nullptr && slot->get_bool(attr::kDynamicSlot) == true) return slot->get_real(resource);
  return job.get_real(request, slot);
}

std::map<std::string, double> licences_in(const std::string& list) {
  std::map<std::string, double> licences;
  for (const std::string& entry : split(lower(list))) {
    const std::size_t colon = std::min(entry.find(':'), entry.size());
    const double count = colon == entry.size() ? 1 : parse_real(entry.substr(colon + 1)).value_or(1);
    const std::string name = entry.substr(0, std::min(colon, kMaxAccountingName));
    if (name.empty() || (licences.size() == kMaxLimitsPerJob && !licences.contains(name))) continue;
    licences[name] = std::min(licences[name] + (count > 0 ? count : 1), kMaxLicenceCount);
  }
  return licences;
}

}  // namespace

std::string account_in(const classad::ClassAd& job) {
  const std::string account = job.get_string(attr::kAccountingGroup).value_or("");
  return account.substr(0, std::min(account.find('@'), kMaxAccountingName));
}

std::string submitter_of(const classad::ClassAd& job) {
  std::string user = job.get_string(attr::kUser).value_or("");
  const std::string name = account_in(job);
  return name.empty() ? user : name + user.substr(std::min(user.rfind('@'), user.size()));
}

Charge Charge::of(const classad::ClassAd& job, const classad::ClassAd* slot) {
  return {.user = job.get_string(attr::kUser).value_or(""),
          .submitter = submitter_of(job),
          .cores = charged_amount(amount_held(job, attr::kRequestCpus, slot, attr::kCpus), 1),
          .gpus = charged_amount(amount_held(job, attr::kRequestGPUs, slot, attr::kGPUs), 0),
          .licences = licences_in(job.get_string(attr::kConcurrencyLimits, slot).value_or(""))};
}

classad::ClassAd Charge::ad() const {
  classad::ClassAd made;
  made.set(attr::kUser, user);
  if (submitter != user) made.set(attr::kAccountingGroup, submitter.substr(0, submitter.find('@')));
  made.set(attr::kRequestCpus, cores);
  if (gpus > 0) made.set(attr::kRequestGPUs, gpus);
  std::vector<std::string> limits;
  for (const auto& [name, count] : licences) limits.push_back(fmt::format("{}:{}", name, count));
  if (!limits.empty()) made.set(attr::kConcurrencyLimits, join(limits, ","));
  return made;
}

}  // namespace gleaner::job
