// master/doctor/report.h: the doctor's findings. Each is printed as it is made, since a check may take seconds.
#pragma once

#include <string_view>

#include "base/result.h"

namespace gleaner::doctor {

class Report {
 public:
  static void pass(std::string_view topic, std::string_view words);
  void warn(std::string_view topic, const Diagnostic& problem);  // It works, but less well than it could.
  void fail(std::string_view topic, const Diagnostic& problem);
  void skip(std::string_view topic, std::string_view reason);
  // Passes with those words, or fails.
  void judge(std::string_view topic, const Status& outcome, std::string_view words);

  int failures() const { return failures_; }
  // Prints the last line. Gives 1 if a check failed, or else 2 if one was skipped, or else 0.
  int conclude() const;

 private:
  int warnings_ = 0, failures_ = 0, skips_ = 0;
};

}  // namespace gleaner::doctor
