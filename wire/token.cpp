#include "wire/token.h"

#include <openssl/evp.h>

#include <algorithm>

#include "base/digest.h"
#include "base/text.h"
#include "wire/openssl.h"

namespace gleaner::wire {
namespace {

constexpr std::string_view kTokenStart = "gleaner1_";
constexpr std::size_t kTokenCheckBytes = 4;
constexpr std::size_t kMaxTokenText = 4096;

std::string check_bytes(std::string_view body) { return sha256(body).substr(0, kTokenCheckBytes); }

}  // namespace

// Base64 in the alphabet for URLs, without padding.
std::string token_text(const pb::Token& token) {
  std::string bytes = token.SerializeAsString();
  bytes += check_bytes(bytes);
  std::string text(2 * bytes.size(), '\0');
  text.resize(
      EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), bytes_of(bytes), static_cast<int>(bytes.size())));
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return std::string(kTokenStart) + text;
}

Result<pb::Token> parse_token(std::string_view text) {
  std::string word = join(split(text, " \t\r\n"), "");
  if (!word.starts_with(kTokenStart) || word.size() > kMaxTokenText) {
    return Diagnostic{"that is not a token, or is one from a later version of Gleaner",
                      "copy the line that `gleaner hosts token` prints on the manager"};
  }
  word.erase(0, kTokenStart.size());
  std::ranges::replace(word, '-', '+');
  std::ranges::replace(word, '_', '/');
  const std::size_t size = word.size() * 3 / 4;
  word.append((4 - word.size() % 4) % 4, '=');
  std::string bytes(word.size(), '\0');
  pb::Token token;
  if (size > kTokenCheckBytes && EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), bytes_of(word),
                                                 static_cast<int>(word.size())) > 0) {
    const std::string body = bytes.substr(0, size - kTokenCheckBytes);
    if (bytes.substr(body.size(), kTokenCheckBytes) == check_bytes(body) && token.ParseFromString(body)) return token;
  }
  return Diagnostic{"the token is damaged or cut short", "copy the whole line again"};
}

}  // namespace gleaner::wire
