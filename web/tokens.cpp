#include "web/tokens.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/digest.h"
#include "base/random.h"
#include "base/text.h"

namespace gleaner::web {
namespace {

constexpr std::uint32_t kTokenFileVersion = 1;
constexpr std::size_t kSecretBytes = 24;
constexpr std::size_t kIdBytes = 5;

bool is_stored(const pb::WebToken& token) {
  return token.kind() == pb::WebToken::SCRIPT || token.kind() == pb::WebToken::METRICS;
}

std::string stored_form(const std::map<std::string, pb::WebToken>& tokens) {
  pb::WebTokenFile file;
  file.set_version(kTokenFileVersion);
  for (const auto& [digest, token] : tokens) {
    if (is_stored(token)) *file.add_tokens() = token;
  }
  return file.SerializeAsString();
}

}  // namespace

std::string id_of(const pb::WebToken& token) { return to_hex(token.digest().substr(0, kIdBytes)); }

Result<Tokens> Tokens::restore(const std::string& saved, Save save) {
  pb::WebTokenFile file;
  if (!file.ParseFromString(saved) || (!saved.empty() && file.version() == 0)) {
    return Diagnostic{"the file of tokens is damaged", "delete it, which revokes them all"};
  }
  if (file.version() > kTokenFileVersion) {
    return Diagnostic{"the file of tokens is from a later version of Gleaner", "use that version, or delete the file"};
  }
  Tokens tokens;
  tokens.save_ = std::move(save);
  for (const pb::WebToken& token : file.tokens()) tokens.tokens_[token.digest()] = token;
  return tokens;
}

Status Tokens::become(ByDigest tokens, UnixTime now) {
  std::erase_if(tokens, [&](const auto& entry) { return entry.second.expires() <= now; });
  if (const std::string bytes = stored_form(tokens); bytes != stored_form(tokens_)) TRY(save_(bytes));
  tokens_ = std::move(tokens);
  return {};
}

Result<Tokens::Issued> Tokens::issue(pb::WebToken wanted, std::int64_t lifetime, UnixTime now) {
  if (lifetime < 0 || lifetime > kMaxTokenSeconds) {
    return Diagnostic{fmt::format("a token can last at most {} days", kMaxTokenSeconds / kSecondsPerDay)};
  }
  if (lifetime == 0) lifetime = wanted.kind() == pb::WebToken::LINK ? kLinkSeconds : kUsualTokenSeconds;
  ByDigest tokens = tokens_;
  const std::vector<pb::WebToken> alike = list(
      [&](const pb::WebToken& token) { return token.uid() == wanted.uid() && token.kind() == wanted.kind(); }, now);
  if (alike.size() >= kMaxTokensPerUser) {
    if (is_stored(wanted)) {
      return Diagnostic{fmt::format("{} has {} tokens, which is the limit", wanted.user(), alike.size()),
                        "`gleaner web tokens` lists them, and `gleaner web revoke ID` ends one"};
    }
    tokens.erase(alike.front().digest());
  }
  const std::string secret = to_hex(random_bytes(kSecretBytes));
  wanted.set_digest(sha256(secret));
  wanted.set_made(now);
  wanted.set_expires(now + lifetime);
  tokens[wanted.digest()] = wanted;
  TRY(become(std::move(tokens), now));
  return Issued{secret, std::move(wanted)};
}

// Looking up the digest tells one who times it nothing of any secret.
const pb::WebToken* Tokens::find(const std::string& secret, UnixTime now) const {
  const auto found = tokens_.find(sha256(secret));
  return found != tokens_.end() && now < found->second.expires() ? &found->second : nullptr;
}

std::vector<pb::WebToken> Tokens::list(const Choice& chosen, UnixTime now) const {
  std::vector<pb::WebToken> found;
  for (const auto& [digest, token] : tokens_) {
    if (now < token.expires() && chosen(token)) found.push_back(token);
  }
  std::ranges::sort(found, {}, &pb::WebToken::made);
  return found;
}

Result<std::vector<pb::WebToken>> Tokens::revoke(const Choice& chosen, UnixTime now) {
  std::vector<pb::WebToken> revoked = list(chosen, now);
  ByDigest tokens = tokens_;
  for (const pb::WebToken& token : revoked) tokens.erase(token.digest());
  TRY(become(std::move(tokens), now));
  return revoked;
}

}  // namespace gleaner::web
