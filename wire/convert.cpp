#include "wire/convert.h"

#include "classad/codec.h"
#include "classad/match.h"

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

std::string encode_projected(const classad::ClassAd& ad, const std::vector<classad::Name>& names) {
  const auto whole = [&ad] { return classad::encode(ad.parent() ? ad.flattened() : ad); };
  if (names.empty()) return whole();
  std::vector<classad::Attribute> kept;
  for (const classad::Name& name : names) {
    const classad::Expr* expr = ad.find(name);
    if (expr == nullptr) continue;
    kept.push_back({name, *expr});
    if (expr->kind() == classad::Expr::Kind::literal) continue;
    const classad::References used = classad::references(*expr, ad);
    if (used.dynamic) return whole();
    for (const classad::Name& other : used.mine) {
      if (const classad::Expr* value = ad.find(other)) kept.push_back({other, *value});
    }
  }
  return classad::encode(classad::ClassAd(std::move(kept)));
}

}  // namespace gleaner::wire
