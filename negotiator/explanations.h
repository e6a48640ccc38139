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

struct Place {
  std::size_t number = 0;  // From 1.
  std::string standing;    // In words.
};

// Of the submitters that have jobs waiting, though they may want different slots.
std::map<std::string, Place> places_in_line(const View& view);

}  // namespace gleaner::negotiator
