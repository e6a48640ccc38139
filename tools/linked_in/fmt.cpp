// The entry points of fmt, compiled into the programs because distributions ship only its shared library.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

// Formatting a date needs this. Only Debian 12's package has to do without the shared library.
#if FMT_VERSION < 100000
template std::locale fmt::detail::locale_ref::get<std::locale>() const;
#endif

namespace gleaner::tools {

// Taking a function's address makes the compiler emit it, and the rest of the program then links to that copy.
extern std::string (*const kFormat)(fmt::string_view, fmt::format_args) = &fmt::vformat;
extern void (*const kPrint)(std::FILE*, fmt::string_view, fmt::format_args) = &fmt::vprint;
extern void (*const kPrintOut)(fmt::string_view, fmt::format_args) = &fmt::vprint;

}  // namespace gleaner::tools
