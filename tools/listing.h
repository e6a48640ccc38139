// tools/listing.h: ads in, text out. Here are the forms that condor_q, condor_history and condor_status share:
// -autoformat, -format, -long, -json and -xml. Scripts get values as they are; a terminal gets no control characters.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "classad/classad.h"
#include "tools/columns.h"
#include "tools/tool.h"

namespace gleaner::tools {

class Listing {
 public:
  virtual ~Listing() = default;
  // What add() reads. Empty: whole ads.
  virtual std::vector<std::string> attributes() const = 0;
  virtual void add(const classad::ClassAd& ad) = 0;
  virtual void finish() = 0;
};

struct Page {
  Writer write;
  UnixTime now = 0;
  bool terminal = false;
  std::size_t line_limit = 0;  // 0: none.
};

// Standard output, as wide as -wide says.
Result<Page> standard_page(const Arguments& arguments);

inline constexpr Option kListingOptions[] = {
    {"c|onstraint", "EXPR", "Show only those for which the expression is true."},
    {"af auto|format", "[:FLAGS] EXPR...",
     "Print these values. Flags: j job id, h headings, l labels, V quoted strings, r unevaluated, t tabs, "
     "a comma for commas, n a line for each value, g an empty line between ads."},
    {"f|ormat", "FORMAT EXPR",
     "Print a value as printf would, unless it is undefined. %v takes any value, %V quotes strings, and %r does not "
     "evaluate."},
    {"l|ong", "[:FORM]", "Print whole ads. The form is long, new, json, jsonl or xml."},
    {"js|on", "", "Print whole ads as a JSON array."},
    {"jsonl", "", "Print whole ads as JSON, one on a line."},
    {"x|ml", "", "Print whole ads as XML."},
    {"at|tributes", "NAME,NAME", "Print only these attributes of whole ads."},
    {"w|ide", "[:WIDTH]", "Do not cut lines to the terminal's width."},
};

// A tool's own options, and then kListingOptions.
template <std::size_t N>
constexpr auto with_listing_options(const Option (&own)[N]) {
  std::array<Option, N + std::size(kListingOptions)> all{};
  std::copy_n(kListingOptions, std::size(kListingOptions), std::copy_n(own, N, all.begin()));
  return all;
}

// With no ad to show, condor_q and condor_status print no JSON at all, and condor_history an empty array.
enum class EmptyJson : std::uint8_t { nothing, array };

// Null if the arguments ask for none of these forms.
Result<std::unique_ptr<Listing>> requested_listing(const Arguments& arguments, const Page& page,
                                                   EmptyJson empty_json = EmptyJson::nothing);

// The attributes that these may read, as Listing::attributes() gives them.
std::vector<std::string> attributes_read_by(const std::vector<classad::Expr>& exprs);

job::JobId id_of(const classad::ClassAd& job);
// A string without its quotes, and any other value as the language writes it.
std::string plain_text(const classad::Value& value);
// The attribute as plain text, or "" if it is undefined.
std::string text_of(const classad::ClassAd& ad, const classad::Name& name);
// The attribute as a whole number, or 0. It is clamped so that sums and differences can't overflow.
std::int64_t number_of(const classad::ClassAd& ad, const classad::Name& name);

}  // namespace gleaner::tools
