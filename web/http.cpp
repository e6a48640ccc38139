#include "web/http.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <limits>
#include <sstream>

#include "base/text.h"

namespace gleaner::web {

namespace http = boost::beast::http;

namespace {

constexpr std::string_view kShortestLastChunk = "0\r\n\r\n";

Diagnostic body_too_large(std::size_t limit) {
  return refusal(Refusal::too_large, {"this request's body may have at most " + std::to_string(limit) + " bytes"});
}

}  // namespace

struct RequestReader::Parser {
  http::request_parser<http::string_body> beast;
  std::optional<std::size_t> body_limit;
  std::size_t head_bytes = 0;

  // False if it needs more bytes to get any further.
  Result<bool> advance(std::string_view& bytes) {
    const bool in_head = !beast.is_header_done();
    // Beast 1.81 fails an assertion if it is shown part of the shortest last chunk twice.
    if (bytes.size() < (!in_head && beast.chunked() ? kShortestLastChunk.size() : 1)) return false;
    // Its own limit forgets the headers of earlier calls and skips trailers, of which a long one makes it throw.
    const std::size_t room = kMaxHeadBytes - (in_head ? head_bytes : 0);
    const std::string_view offered = bytes.substr(0, room);
    boost::beast::error_code error;
    const std::size_t taken = beast.put(boost::asio::const_buffer(offered.data(), offered.size()), error);
    bytes.remove_prefix(taken);
    if (in_head) head_bytes += taken;
    if (!error) return true;
    if (error == http::error::body_limit) return body_too_large(body_limit.value_or(0));
    if (error == http::error::header_limit || (error == http::error::need_more && offered.size() == room)) {
      return refusal(Refusal::head_too_large,
                     {"a request's headers may have at most " + std::to_string(kMaxHeadBytes) + " bytes"});
    }
    if (error == http::error::need_more) return false;
    return refusal(Refusal::bad_request, {"that is not HTTP: " + error.message()});
  }

  Status advance_until(std::string& bytes, bool (http::basic_parser<true>::*done)() const) {
    std::string_view rest = bytes;
    for (bool going = true; going && !(beast.*done)();) {
      TRY_ASSIGN(going, advance(rest));
    }
    bytes.erase(0, bytes.size() - rest.size());
    return {};
  }
};

std::string Request::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

RequestReader::RequestReader() : parser_(std::make_unique<Parser>()) {
  parser_->beast.header_limit(kMaxHeadBytes);
  parser_->beast.body_limit(std::numeric_limits<std::uint64_t>::max());  // Until the caller has seen the head.
}

RequestReader::~RequestReader() = default;

Result<std::optional<Request>> RequestReader::read_head(std::string& bytes) {
  TRY(parser_->advance_until(bytes, &http::basic_parser<true>::is_header_done));
  if (!parser_->beast.is_header_done()) return std::nullopt;
  const auto& head = parser_->beast.get();
  Request request{.method = std::string(head.method_string()),
                  .target = std::string(head.target()),
                  .keep_alive = head.version() > 10 && head.keep_alive()};
  for (const auto& field : head) {
    const auto [place, is_new] = request.headers.try_emplace(lower(std::string(field.name_string())));
    place->second += (is_new ? "" : ",") + std::string(field.value());
  }
  return request;
}

Result<std::optional<std::string>> RequestReader::read_body(std::string& bytes, std::size_t limit) {
  if (!parser_->body_limit) {
    if (parser_->beast.content_length().value_or(0) > limit) return body_too_large(limit);
    parser_->body_limit = limit;
    parser_->beast.body_limit(limit);
  }
  TRY(parser_->advance_until(bytes, &http::basic_parser<true>::is_done));
  if (!parser_->beast.is_done()) return std::nullopt;
  return std::move(parser_->beast.get().body());
}

std::string response_head(int status, const Headers& headers) {
  http::response_header<> head;
  head.result(static_cast<unsigned>(status));
  for (const auto& [name, value] : headers) head.set(name, value);
  std::ostringstream text;
  text << head;
  return text.str();
}

}  // namespace gleaner::web
