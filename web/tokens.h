// web/tokens.h: who may call the API, as whom, and until when. No I/O here.
// Only scripts' tokens are stored. A browser's ends with the server, since it would be shown to whoever next has the
// port.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "web/tokens.pb.h"

namespace gleaner::web {

inline constexpr std::int64_t kSecondsPerDay = 86'400;
inline constexpr std::int64_t kLinkSeconds = 600;
inline constexpr std::int64_t kUsualTokenSeconds = 30 * kSecondsPerDay;
inline constexpr std::int64_t kMaxTokenSeconds = 366 * kSecondsPerDay;
// Of each kind. One more link or browser takes the place of the oldest; one more of another kind is refused.
inline constexpr std::size_t kMaxTokensPerUser = 64;

// What names it in lists. It is no secret.
std::string id_of(const pb::WebToken& token);

class Tokens {
 public:
  using Choice = std::function<bool(const pb::WebToken&)>;
  using Save = std::function<Status(const std::string& bytes)>;

  // From what was last saved, if anything. A change that can't be saved is not made.
  static Result<Tokens> restore(const std::string& saved, Save save);

  struct Issued {
    std::string secret;
    pb::WebToken token;
  };
  // `wanted` has a kind and a user. A lifetime of 0 is the usual one.
  Result<Issued> issue(pb::WebToken wanted, std::int64_t lifetime, UnixTime now);
  // Null if there is none, or it has expired.
  const pb::WebToken* find(const std::string& secret, UnixTime now) const;
  std::vector<pb::WebToken> list(const Choice& chosen, UnixTime now) const;  // Oldest first.
  Result<std::vector<pb::WebToken>> revoke(const Choice& chosen, UnixTime now);

 private:
  using ByDigest = std::map<std::string, pb::WebToken>;
  Status become(ByDigest tokens, UnixTime now);

  ByDigest tokens_;
  Save save_;
};

}  // namespace gleaner::web
