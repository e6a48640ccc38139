// simulator/report.h: a simulation's books, for people and for programs.
#pragma once

#include "simulator/books.h"

namespace gleaner::simulator {

std::string report_text(const Books& books);
std::string report_json(const Books& books);
// An SVG picture of use, shares and the queue over time.
std::string plot(const Books& books, const std::string& title);

}  // namespace gleaner::simulator
