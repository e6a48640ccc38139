// wire/token.h: a token as the one word that an administrator copies. It needs no quotes in a shell.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "wire/enrol.pb.h"

namespace gleaner::wire {

std::string token_text(const pb::Token& token);
// White space within it is ignored, as a mail program may have folded it. One that was cut short is refused.
Result<pb::Token> parse_token(std::string_view text);

}  // namespace gleaner::wire
