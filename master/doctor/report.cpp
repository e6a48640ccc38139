#include "master/doctor/report.h"

#include <fmt/core.h>

#include <cstdio>

#include "base/text.h"

namespace gleaner::doctor {
namespace {

void print_finding(std::string_view verdict, std::string_view topic, const Diagnostic& finding) {
  std::string place = finding.file;
  if (finding.line > 0) place += fmt::format(":{}", finding.line);
  fmt::print("{:<9}{:<15}{}\n", verdict, topic, printable(place + (place.empty() ? "" : ": ") + finding.cause));
  if (!finding.remedy.empty()) fmt::print("{:<24}fix: {}\n", "", printable(finding.remedy));
  std::fflush(stdout);
}

}  // namespace

void Report::pass(std::string_view topic, std::string_view words) { print_finding("ok", topic, {std::string(words)}); }

void Report::warn(std::string_view topic, const Diagnostic& problem) {
  ++warnings_;
  print_finding("warning", topic, problem);
}

void Report::fail(std::string_view topic, const Diagnostic& problem) {
  ++failures_;
  print_finding("FAILED", topic, problem);
}

void Report::skip(std::string_view topic, std::string_view reason) {
  ++skips_;
  print_finding("unknown", topic, {std::string(reason)});
}

void Report::judge(std::string_view topic, const Status& outcome, std::string_view words) {
  outcome ? pass(topic, words) : fail(topic, outcome.error());
}

int Report::conclude() const {
  if (failures_ + warnings_ + skips_ == 0) {
    fmt::print("\nAll is well.\n");
  } else {
    fmt::print("\nFailed: {}. Warnings: {}. Unknown: {}.\n", failures_, warnings_, skips_);
  }
  if (failures_ > 0) return 1;
  return skips_ > 0 ? 2 : 0;
}

}  // namespace gleaner::doctor
