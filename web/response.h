// web/response.h: what the server answers, and the headers that keep a browser from being misled by it.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "web/http.h"

namespace gleaner::web {

using Json = nlohmann::json;

inline constexpr std::string_view kJsonType = "application/json";
inline constexpr std::string_view kTextType = "text/plain; charset=utf-8";
inline constexpr std::string_view kBytesType = "application/octet-stream";

struct Response {
  int status = 200;
  std::string type;
  std::string body;
  std::optional<std::int64_t> next_offset;  // Of part of a job's output.
  std::string allowed_methods;              // With a refusal of the method.
  bool is_page = false;                     // One of the dashboard's own files. Nothing else may run or load anything.
};

// Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value);
Response json_response(const Json& value, int status = 200);
Json problem_json(const Diagnostic& problem);
// One that is no Refusal counts as a daemon's being out of reach.
Response problem_response(const Diagnostic& problem);
// null in place of "".
Json text_or_null(const std::string& text);

Headers headers_of(const Response& response);

// A request's body, which must be an object with no other keys than these. An empty body is an empty object.
Result<Json> parse_object(std::string_view body, std::initializer_list<std::string_view> keys);
Status check_object(const Json& object, std::initializer_list<std::string_view> keys);
// Nothing if the object lacks it.
Result<std::optional<std::string>> string_in(const Json& object, const std::string& key);

}  // namespace gleaner::web
