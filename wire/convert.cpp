#include "wire/convert.h"

#include "classad/codec.h"

namespace gleaner::wire {

Result<classad::ClassAd> decode_ad(std::string_view bytes) {
  auto ad = classad::decode(bytes);
  if (!ad) return Diagnostic{.cause = "an ad is malformed at " + to_string(ad.error()), .code = EPROTO};
  return std::move(*ad);
}

Result<classad::Expr> decode_constraint(std::string_view text) {
  if (text.empty()) return classad::Expr::of(true);
  auto expr = classad::parse_expr(text);
  if (!expr) {
    return Diagnostic{.cause = "the constraint does not parse at " + to_string(expr.error()),
                      .remedy = "write a ClassAd expression, as in Owner == \"alice\"",
                      .code = EINVAL};
  }
  return *expr;
}

}  // namespace gleaner::wire
