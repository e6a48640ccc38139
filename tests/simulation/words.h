// tests/simulation/words.h: messages as the trace shows them.
#pragma once

#include <string>

#include "wire/claim.pb.h"
#include "wire/collector.pb.h"
#include "wire/shadow.pb.h"

namespace gleaner::simulation {

std::string words_for(const pb::FromWorkstation& message);
std::string words_for(const pb::ToWorkstation& message);
std::string words_for(const pb::ToCollector& message);
std::string words_for(const pb::ToShadow& message);
std::string words_for(const pb::Match& match);

}  // namespace gleaner::simulation
