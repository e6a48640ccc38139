// web/openapi.h: web/openapi.yaml, which the build puts into the program.
#pragma once

#include <string_view>

namespace gleaner::web {

std::string_view openapi_text();

}  // namespace gleaner::web
