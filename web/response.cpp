#include "web/response.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace gleaner::web {
namespace {

constexpr int kMaxJsonDepth = 8;
// Keys, values and brackets. A body of many tiny ones would take far more memory and time than its size suggests.
constexpr int kMaxJsonParts = 20'000;

constexpr std::string_view kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'";
constexpr std::string_view kDataPolicy = "default-src 'none'; frame-ancestors 'none'; sandbox";

}  // namespace

std::string json_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Response json_response(const Json& value, int status) {
  return {status, std::string(kJsonType), json_text(value) + "\n"};
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json problem_json(const Diagnostic& problem) {
  return {{"cause", problem.cause},
          {"file", text_or_null(problem.file)},
          {"remedy", text_or_null(problem.remedy)},
          {"line", problem.line > 0 ? Json(problem.line) : Json()}};
}

Response problem_response(const Diagnostic& problem) {
  const bool is_refusal = problem.code >= static_cast<int>(Refusal::bad_request);
  return json_response(problem_json(problem), is_refusal ? problem.code : static_cast<int>(Refusal::unavailable));
}

Headers headers_of(const Response& response) {
  Headers headers{{"Cache-Control", response.is_page ? "no-cache" : "no-store"},
                  {"Content-Security-Policy", std::string(response.is_page ? kPagePolicy : kDataPolicy)},
                  {"Cross-Origin-Opener-Policy", "same-origin"},
                  {"Cross-Origin-Resource-Policy", "same-origin"},
                  {"Referrer-Policy", "same-origin"},
                  {"X-Content-Type-Options", "nosniff"}};
  if (!response.type.empty()) headers["Content-Type"] = response.type;
  if (response.type == kBytesType) headers["Content-Disposition"] = "attachment";
  if (response.next_offset) headers["Gleaner-Next-Offset"] = std::to_string(*response.next_offset);
  if (!response.allowed_methods.empty()) headers["Allow"] = response.allowed_methods;
  if (response.status == static_cast<int>(Refusal::unknown_caller)) headers["WWW-Authenticate"] = "Bearer";
  return headers;
}

Result<Json> parse_object(std::string_view body, std::initializer_list<std::string_view> keys) {
  if (body.empty()) return Json::object();
  int parts = 0;
  const auto keep_limits = [&parts](int depth, Json::parse_event_t, Json&) {
    if (++parts > kMaxJsonParts) throw std::length_error(fmt::format("it has over {} parts", kMaxJsonParts));
    if (depth > kMaxJsonDepth) throw std::length_error(fmt::format("it nests deeper than {}", kMaxJsonDepth));
    return true;
  };
  try {
    Json object = Json::parse(body, keep_limits);
    TRY(check_object(object, keys));
    return object;
  } catch (const std::exception& error) {
    constexpr std::size_t kShown = 300;
    const std::string_view why = error.what();  // The library's begin with their class in brackets.
    const std::size_t start = why.starts_with('[') ? why.find(' ') + 1 : 0;
    return refusal(Refusal::bad_request, {fmt::format("cannot read the body as JSON: {}", why.substr(start, kShown))});
  }
}

Status check_object(const Json& object, std::initializer_list<std::string_view> keys) {
  const std::string remedy = fmt::format("give an object with these keys: {}", fmt::join(keys, ", "));
  if (!object.is_object()) return refusal(Refusal::bad_request, {"that is not a JSON object", remedy});
  for (const auto& item : object.items()) {
    if (std::ranges::find(keys, item.key()) != keys.end()) continue;
    return refusal(Refusal::bad_request, {fmt::format("\"{:.100}\" means nothing here", item.key()), remedy});
  }
  return {};
}

Result<std::optional<std::string>> string_in(const Json& object, const std::string& key) {
  const auto found = object.find(key);
  if (found == object.end()) return std::nullopt;
  if (!found->is_string()) return refusal(Refusal::bad_request, {fmt::format("\"{}\" must be a string", key)});
  return found->get<std::string>();
}

}  // namespace gleaner::web
