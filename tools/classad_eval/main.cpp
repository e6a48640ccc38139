// classad_eval: evaluates ClassAd expressions, to try out a requirement or a policy without a pool.
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/text.h"
#include "classad/parse.h"

namespace gleaner {
namespace {

using classad::ClassAd;

constexpr const char* kHelp = R"(Usage: classad_eval [OPTION | AD | ASSIGNMENT | EXPRESSION]...

Evaluates ClassAd expressions. Arguments act from left to right.

  EXPRESSION         Print its value
  'Name = EXPR'      Set an attribute of MY; put ; between several
  '[a = 1; b = 2]'   Likewise
  -my-file FILE      Use the ad in FILE as MY (also -file)
  -target-file FILE  Use the ad in FILE as TARGET
  -quiet             Don't print the ads before a value
  -help              Print this text

A file holds one ad: in brackets, as JSON, or as `condor_q -long` prints it.

Example:
  classad_eval -quiet 'Memory = 4096' 'Memory >= 2 * 1024'
)";

// Says what went wrong, and is false.
bool complain(const std::string& message) {
  std::fprintf(stderr, "classad_eval: %s\n", message.c_str());
  return false;
}

std::optional<ClassAd> read_ad(const std::string& path) {
  const Result<std::string> text = read_file(path);
  if (!text) {
    complain(render(text.error()));
    return std::nullopt;
  }
  auto ads = classad::parse_ads(*text);
  if (!ads) {
    complain(path + ", " + to_string(ads.error()));
  } else if (ads->size() > 1) {
    complain(path + " holds " + std::to_string(ads->size()) + " ads; give a file with one");
  } else {
    return ads->empty() ? ClassAd() : std::move(ads->front());
  }
  return std::nullopt;
}

// "-x" could be an option or minus x. One dash and a single word is an expression unless it names an option.
bool is_option(std::string_view argument, std::string_view name) {
  return argument.starts_with('-') && argument.substr(argument.starts_with("--") ? 2 : 1) == name;
}

class Session {
 public:
  bool run(std::span<char*> arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const std::string argument = arguments[i];
      const bool for_target = is_option(argument, "target-file");
      if (for_target || is_option(argument, "my-file") || is_option(argument, "file")) {
        if (++i == arguments.size()) return complain(argument + " needs the name of a file");
        std::optional<ClassAd> ad = read_ad(arguments[i]);
        if (!ad) return false;
        (for_target ? target_.emplace() : my_) = std::move(*ad);
        shown_ = false;
      } else if (is_option(argument, "quiet")) {
        quiet_ = true;
      } else if (argument.starts_with("--") && classad::is_valid_name(argument.substr(2, 1))) {
        return complain("unknown option " + argument + "; see classad_eval -help");
      } else if (!act_on(argument)) {
        return false;
      }
    }
    return true;
  }

 private:
  bool act_on(const std::string& argument) {
    const auto expr = classad::parse_expr(argument);
    if (expr && expr->kind() != classad::Expr::Kind::ad) {
      show(evaluate(*expr, my_, target_ ? &*target_ : nullptr));
      return true;
    }
    shown_ = false;
    if (expr) {
      my_.update(expr->ad());
      return true;
    }
    const auto assignments = classad::parse_ad("[" + argument + "\n]");
    if (assignments && !assignments->empty()) {
      my_.update(*assignments);
      return true;
    }
    classad::SyntaxError error = expr.error();
    if (const auto sign = static_cast<std::size_t>(error.column) - 1;
        error.line == 1 && argument[sign] == '=' &&
        classad::is_valid_name(trim(std::string_view(argument).substr(0, sign)))) {
      // It was meant as an assignment, so the mistake is further on.
      const auto value = classad::parse_expr(std::string(sign + 1, ' ') + argument.substr(sign + 1));
      if (!value) error = value.error();
    }
    return complain("in '" + argument + "', " + to_string(error));
  }

  void show(const classad::Value& value) {
    if (!quiet_ && !std::exchange(shown_, true)) {
      std::puts(to_string(my_).c_str());
      if (target_) std::puts(to_string(*target_).c_str());
    }
    std::puts(to_string(value).c_str());
  }

  ClassAd my_;
  std::optional<ClassAd> target_;
  bool quiet_ = false;
  bool shown_ = false;
};

}  // namespace
}  // namespace gleaner

int main(int argc, char** argv) {
  const std::span<char*> arguments(argv + 1, argv + argc);
  bool help = arguments.empty();
  for (const char* argument : arguments)
    help = help || gleaner::is_option(argument, "help") || gleaner::is_option(argument, "h");
  if (help) {
    std::fputs(gleaner::kHelp, arguments.empty() ? stderr : stdout);
    return arguments.empty() ? 1 : 0;
  }
  if (!gleaner::Session().run(arguments)) return 1;
  return std::fflush(stdout) == 0 || gleaner::complain("could not write the output") ? 0 : 1;
}
