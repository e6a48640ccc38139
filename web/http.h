// web/http.h: HTTP/1.1 messages as plain values. No I/O here.
// Boost.Beast reads and writes them, but only http.cpp includes it, which keeps every other file quick to compile.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gleaner::web {

inline constexpr std::size_t kMaxHeadBytes = std::size_t{16} << 10;

// Of one kind with the HTTP status that it is. As a Diagnostic's code, it can't be mistaken for an errno value.
enum class Refusal : std::int16_t {
  bad_request = 400,
  unknown_caller = 401,
  forbidden = 403,
  not_found = 404,
  wrong_method = 405,
  wrong_state = 409,
  too_large = 413,
  not_json = 415,
  wrong_host = 421,
  unacceptable = 422,
  too_many = 429,
  head_too_large = 431,
  unavailable = 503,
};

inline Diagnostic refusal(Refusal kind, Diagnostic problem) {
  problem.code = static_cast<int>(kind);
  return problem;
}

using Headers = std::map<std::string, std::string>;

struct Request {
  std::string method, target;
  Headers headers;  // By names in lower case. The values of one that is repeated are joined by commas.
  bool keep_alive = false;
  std::string body;

  std::string header(const std::string& name) const;  // "" if it is absent.
};

// Reads one request. Each call takes what it can use off the front of `bytes`, and is repeated until it gives
// something.
class RequestReader {
 public:
  RequestReader();
  ~RequestReader();

  Result<std::optional<Request>> read_head(std::string& bytes);
  Result<std::optional<std::string>> read_body(std::string& bytes, std::size_t limit);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

// The status line and the headers, down to the empty line.
std::string response_head(int status, const Headers& headers);

}  // namespace gleaner::web
