// condor_config_val: what the configuration says, and where it says it.
#include <algorithm>

#include "classad/classad.h"
#include "classad/print.h"
#include "config/config.h"
#include "config/knobs.h"
#include "config/lines.h"
#include "config/templates.h"
#include "tools/tool.h"

namespace gleaner::tools {
namespace {

using config::Config;

constexpr Option kConfigValOptions[] = {
    {"ra|w", "", "Print values as they were written, without expanding macros."},
    {"ex|pand", "", "Expand values, also with -dump and -summary."},
    {"ev|aluate", "", "Evaluate values as ClassAd expressions."},
    {"def|ault", "", "Print the defaults, whatever the files say."},
    {"v|erbose", "", "Also say where each value was set, how it was written, and its default."},
    {"du|mp", "", "Print every setting, or those whose names contain one of the operands."},
    {"sum|mary", "", "Print the settings that were made, grouped by file."},
    {"co|nfig", "", "List the files that were read."},
    {"ch|eck", "", "Only check the configuration: the status is 1 if there is an error or a warning."},
    {"k|nobs", "", "Describe every knob, or those whose names contain one of the operands."},
    {"mac|ro", "", "Expand each operand as text, such as '$Fn(LOG)'."},
    {"sub|system", "NAME", "Read the configuration as that daemon does."},
    {"lo|cal-name", "NAME", "Read it as the daemon with that local name does."},
    {"ro|ot-config", "FILE", "Start from this file in place of the usual one."},
    {"mas|ter", "", "The same as -subsystem MASTER; -collector, -negotiator, -schedd and -startd are alike."},
    {"col|lector", "", ""},
    {"ne|gotiator", "", ""},
    {"sc|hedd", "", ""},
    {"st|artd", "", ""},
};

config::Scope chosen_scope(const Arguments& arguments) {
  config::Scope scope;
  for (const std::string_view daemon : {"master", "collector", "negotiator", "schedd", "startd"}) {
    if (arguments.has(daemon)) scope.subsystem = upper(daemon);
  }
  scope.subsystem = arguments.value("subsystem").value_or(scope.subsystem);
  scope.local_name = arguments.value("local-name").value_or("");
  return scope;
}

bool is_chosen(std::string_view name, const std::vector<std::string>& fragments) {
  return fragments.empty() || std::any_of(fragments.begin(), fragments.end(), [&](const std::string& fragment) {
           return lower(name).find(lower(fragment)) != std::string::npos;
         });
}

// In a form that reads back as the same value.
void print_setting(std::string_view name, std::string_view value) {
  if (value.find('\n') == std::string_view::npos) return print("{} = {}\n", name, value);
  print("{} @=end\n{}\n@end\n", name, value);
}

class Viewer {
 public:
  Viewer(const Arguments& arguments, Config config, Config defaults)
      : arguments_(arguments), config_(std::move(config)), defaults_(std::move(defaults)) {}

  Result<int> look_up(const std::vector<std::string>& names) const {
    int status = 0;
    for (const std::string& name : names) {
      TRY_ASSIGN(const std::string value, value_of(name, arguments_.has("raw")));
      if (value.empty()) {
        report_undefined(name);
        status = 1;
      } else if (arguments_.has("verbose")) {
        describe(name, value);
      } else {
        print("{}\n", value);
      }
    }
    return status;
  }

  Result<int> dump(const std::vector<std::string>& fragments) const {
    for (const std::string& name : config_.names()) {
      if (!is_chosen(name, fragments)) continue;
      TRY_ASSIGN(const std::string value, value_of(name, !arguments_.has("expand")));
      arguments_.has("verbose") ? describe(name, value) : print_setting(name, value);
    }
    return 0;
  }

  Result<int> summarise() const {
    std::vector<const config::Macros::Table::value_type*> settings;
    for (const auto& setting : config_.macros().table()) {
      if (!setting.second.place.file.empty()) settings.push_back(&setting);
    }
    const auto order = [&](const auto* setting) {
      const config::Place& place = setting->second.place;
      return std::pair(std::find(config_.sources().begin(), config_.sources().end(), place.file), place.line);
    };
    std::stable_sort(settings.begin(), settings.end(), [&](auto* a, auto* b) { return order(a) < order(b); });
    std::string_view file;
    for (const auto* setting : settings) {
      const auto& [name, macro] = *setting;
      if (macro.place.file != file) print("{}# from {}\n", file.empty() ? "" : "\n", macro.place.file);
      file = macro.place.file;
      TRY_ASSIGN(const std::string value, config_.macros().expand(arguments_.has("expand") ? macro.value : ""));
      print_setting(name, arguments_.has("expand") ? value : macro.value);
    }
    return 0;
  }

 private:
  Result<std::string> value_of(const std::string& name, bool raw) const {
    const Config& source = arguments_.has("default") ? defaults_ : config_;
    if (raw && !arguments_.has("evaluate")) return source.macros().raw(name);
    TRY_ASSIGN(const std::string text, source.macros().value(name));
    if (trim(text).empty() || !arguments_.has("evaluate")) return std::string(trim(text));
    TRY_ASSIGN(const classad::Expr expr, source.expression(name));
    const classad::Value value = classad::evaluate(expr, classad::ClassAd());
    return value.as_string().value_or(classad::to_old_string(value));
  }

  void describe(const std::string& name, const std::string& value) const {
    print_setting(name, value);
    const config::Macro* macro = config_.macros().find(name);
    if (!macro || macro->place.file.empty()) return print(" # at: <Default>\n");
    print(" # at: {}{}\n", macro->place.file, macro->place.line ? fmt::format(", line {}", macro->place.line) : "");
    if (macro->value != value) print(" # raw: {} = {}\n", name, printable(macro->value));
    if (const std::string usual = defaults_.macros().raw(name); !usual.empty()) print(" # default: {}\n", usual);
  }

  void report_undefined(const std::string& name) const {
    print_error("Not defined: {}\n", printable(name));
    const std::vector<std::string> names = config_.names();
    if (const auto meant = config::likely_meant(name, {names.begin(), names.end()})) {
      print_error("  did you mean {}?\n", *meant);
    }
  }

  const Arguments& arguments_;
  Config config_, defaults_;
};

int describe_knobs(const std::vector<std::string>& fragments) {
  for (const config::Knob& knob : config::knobs()) {
    if (!is_chosen(knob.name, fragments)) continue;
    print("{}{}{}\n    {}\n", knob.name, knob.default_value.empty() ? "" : " = ", knob.default_value, knob.meaning);
  }
  return 0;
}

// `request` is "", "CATEGORY" or "CATEGORY:NAME".
Result<int> describe_templates(std::string_view request) {
  const std::size_t colon = request.find(':');
  const std::string_view category = request.substr(0, colon);
  if (colon != std::string_view::npos) {
    TRY_ASSIGN(const config::Template* found, config::find_template(category, request.substr(colon + 1)));
    print("use {}:{} is\n", found->category, found->name);
    for (const std::string& line : split(found->text, "\n")) print("\t{}\n", line);
    return 0;
  }
  std::string_view heading;
  for (const config::Template& each : config::templates()) {
    if (!category.empty() && !iequals(each.category, category)) continue;
    if (std::exchange(heading, each.category) != each.category) print("use {} accepts\n", each.category);
    print("  {}{}\n", each.name, each.parameters.empty() ? "" : fmt::format("({})", each.parameters));
  }
  if (heading.empty()) return config::find_template(category, "").error();
  return 0;
}

Result<int> run(const Arguments& arguments) {
  const std::vector<std::string> operands = arguments.operands();
  if (arguments.has("knobs")) return describe_knobs(operands);
  if (!operands.empty() && iequals(operands[0], "use")) {
    return describe_templates(join({operands.begin() + 1, operands.end()}, ""));
  }

  const config::Scope scope = chosen_scope(arguments);
  const std::optional<std::string> root = arguments.value("root-config");
  TRY_ASSIGN(const Config config, root ? config::load_file(*root, scope) : config::load(scope));
  const std::vector<Diagnostic> warnings = config.warnings();
  for (const Diagnostic& warning : warnings) warn(warning);
  if (arguments.has("check")) return warnings.empty() ? 0 : 1;

  if (arguments.has("config")) {
    print("Configuration source{}:\n", config.sources().size() == 1 ? "" : "s");
    for (const std::string& source : config.sources()) print("\t{}\n", source);
    if (config.sources().empty()) print("\t<Default>\n");
  }
  TRY_ASSIGN(const Config defaults, Config::from_text("", scope));
  const Viewer viewer(arguments, config, defaults);
  if (arguments.has("summary")) return viewer.summarise();
  if (arguments.has("dump")) return viewer.dump(operands);
  if (operands.empty() && !arguments.has("config")) {
    return Diagnostic{"no name is given", "name a knob, as in `condor_config_val LOG`, or see them all with -dump"};
  }
  if (!arguments.has("macro")) return viewer.look_up(operands);
  for (const std::string& text : operands) {
    TRY_ASSIGN(const std::string expanded, config.macros().expand(text));
    print("{}\n", expanded);
  }
  return 0;
}

}  // namespace

extern const Tool kConfigValTool{
    .name = "condor_config_val",
    .summary = "print configuration values",
    .operands = "NAME... | use [CATEGORY[:TEMPLATE]]",
    .description =
        "Reads this machine's configuration files, and needs no daemon. The status is 1 if a name is not defined.\n\n"
        "`use` lists the templates, or prints one.",
    .options = kConfigValOptions,
    .run = run,
};

}  // namespace gleaner::tools
