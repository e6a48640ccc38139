// base/version.h: Gleaner's version, and the HTCondor version whose behaviour it follows.
#pragma once

#include <string>
#include <string_view>

namespace gleaner {

// Scripts and `if version` tests compare against this.
inline constexpr std::string_view kCondorVersion = "25.7.2";

std::string_view version();
std::string condor_version_line();   // $CondorVersion: ... $
std::string condor_platform_line();  // $CondorPlatform: ... $

// This machine's processor, as HTCondor spells it in Arch: X86_64, aarch64.
std::string machine_architecture();

}  // namespace gleaner
