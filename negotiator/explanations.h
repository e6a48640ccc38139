// negotiator/explanations.h: what policy keeps each demand waiting, in sentences for its jobs' owner.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "negotiator/policy.h"

namespace gleaner::negotiator {

inline constexpr std::size_t kMaxReasons = 12;

// By the demand's name. One that only waits for a slot, in its turn, has none.
using Explanations = std::map<std::string, std::vector<std::string>>;

Explanations explain_waiting(const View& view, std::span<Policy* const> policies);

}  // namespace gleaner::negotiator
