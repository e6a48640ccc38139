find_package(nlohmann_json 3.11 REQUIRED)

gleaner_protocol(tokens)
gleaner_library(web LINK gleaner_wire gleaner_job gleaner_dagman gleaner_digest gleaner_tokens_pb)
target_link_libraries(gleaner_web PRIVATE Boost::headers PUBLIC nlohmann_json::nlohmann_json)
set_source_files_properties(http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # So that Beast is seldom compiled.

file(READ openapi.yaml openapi)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.yaml)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/web/openapi.cpp @ONLY CONTENT [[
#include "web/openapi.h"

constexpr std::string_view kOpenApiText = R"yaml(@openapi@)yaml";

std::string_view gleaner::web::openapi_text() { return kOpenApiText; }
]])
target_sources(gleaner_web PRIVATE ${PROJECT_BINARY_DIR}/generated/web/openapi.cpp)

add_subdirectory(dashboard)
