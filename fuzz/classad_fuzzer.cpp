// Any bytes, through every reader of ClassAd text. What is accepted must print, read back and evaluate.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "classad/codec.h"
#include "classad/match.h"
#include "classad/print.h"
#include "classad/syntax.h"

namespace gleaner::classad {
namespace {

void require(bool holds, const char* law) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", law);
  std::abort();
}

void exercise(const ClassAd& ad) {
  const Parsed<ClassAd> decoded = decode(encode(ad));
  require(decoded && *decoded == ad, "an ad survives the codec");
  require(to_xml(ad).starts_with("<c>") && to_json(ad).ends_with('}'), "an ad is printed whole");
  require(to_long(ad).empty() == ad.empty(), "every attribute has a line");
  if (ad.empty()) return;
  // One attribute is enough, since each evaluation may take its whole budget.
  const Expr& expr = ad.begin()->expr;
  require(!to_string(evaluate(expr, ad, &ad)).empty(), "a value has a text");
  references(flatten(expr, ad), ad);
}

void read_as_expression(std::string_view text, Syntax syntax) {
  const Parsed<Expr> whole = parse_by_grammar(text, {.syntax = syntax});
  const std::optional<Expr> quick = parse_quickly(text, {.syntax = syntax});
  require(!quick || (whole && *quick == *whole), "the quick parser agrees with the grammar");
  if (whole) exercise(whole->kind() == Expr::Kind::ad ? whole->ad() : ClassAd({{"a", *whole}}));
}

}  // namespace
}  // namespace gleaner::classad

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace gleaner::classad;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const FixedTime now(1'000'000'000);
  read_as_expression(text, Syntax::current);
  read_as_expression(text, Syntax::old);
  if (const Parsed<ClassAd> ad = decode(text)) exercise(*ad);
  if (const auto ads = parse_ads(text); ads && !ads->empty()) exercise(ads->front());
  return 0;
}
