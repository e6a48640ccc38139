// job/charge.h: what one running job counts for in shares and limits, and whose it is.
// A job is charged for what it asked for, so a workstation can't raise the charge by describing a larger slot. A
// request that is an expression may say less in the slot than it did when the slot was carved, so then the slot counts.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "classad/classad.h"

namespace gleaner::job {

inline constexpr std::int64_t kMaxChargedCores = 4096;  // And as many GPUs.
inline constexpr std::size_t kMaxLimitsPerJob = 32;
inline constexpr std::size_t kMaxAccountingName = 256;

struct Charge {
  std::string user;       // Who submitted it: NAME@DOMAIN.
  std::string submitter;  // Whose share it uses: the same, or its AccountingGroup@DOMAIN.
  std::int64_t cores = 0, gpus = 0;
  std::map<std::string, double> licences;  // Its concurrency limits, in lower case.

  static Charge of(const classad::ClassAd& job, const classad::ClassAd* slot);
  // Attributes for which of() gives this charge.
  classad::ClassAd ad() const;
  bool operator==(const Charge&) const = default;
};

// Its AccountingGroup, with no domain.
std::string account_in(const classad::ClassAd& job);
std::string submitter_of(const classad::ClassAd& job);
// "a.b" for "a.b.c", and "" for "a".
inline std::string_view enclosing_group(std::string_view account) {
  const std::size_t dot = account.rfind('.');
  return account.substr(0, dot == std::string_view::npos ? 0 : dot);
}

}  // namespace gleaner::job
