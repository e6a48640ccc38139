#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "config/lines.h"
#include "job/arguments.h"
#include "job/attributes.h"
#include "job/steps.h"

namespace gleaner::job {
namespace {

using classad::Expr;
using classad::Name;

void set_custom_attribute(Draft& job, const Name& name, const std::string& macro) {
  const std::optional<Expr> expr = job.expression(macro);
  if (name == attr::kClusterId || name == attr::kProcId || name == attr::kOwner || name == attr::kUser ||
      name == attr::kQDate) {
    return job.warn(macro, {fmt::format("+{} is ignored: the queue sets that attribute", name.text()), "remove it"});
  }
  job.set_custom(name, expr.value_or(Expr()));
}

void set_plain_attribute(Draft& job, const SubmitCommand& command, const Name& name) {
  const auto set = [&](const auto& value) {
    if (value) job.set(name, *value);
  };
  switch (command.kind) {
    case SubmitCommand::Kind::expression:
      return set(job.expression(command.name));
    case SubmitCommand::Kind::amount:
      return set(job.amount(command.name));
    case SubmitCommand::Kind::integer:
      return set(job.integer(command.name, INT64_MIN, INT64_MAX));
    case SubmitCommand::Kind::boolean:
      return set(job.boolean(command.name));
    case SubmitCommand::Kind::string:
      return set(job.text(command.name));
    case SubmitCommand::Kind::list:
      if (const auto text = job.text(command.name)) job.set(name, join(split(unquoted(*text)), ","));
      return;
    case SubmitCommand::Kind::name:
      if (const auto text = job.text(command.name)) job.set(name, unquoted(*text));
      return;
    case SubmitCommand::Kind::computed:
      return;
  }
}

Universe chosen_universe(Draft& job) {
  constexpr std::array<std::pair<std::string_view, Universe>, 6> kUniverses{{{"vanilla", Universe::vanilla},
                                                                             {"standard", Universe::standard},
                                                                             {"java", Universe::java},
                                                                             {"local", Universe::local},
                                                                             {"scheduler", Universe::scheduler},
                                                                             {"parallel", Universe::parallel}}};
  const std::string name = job.text("universe").value_or("vanilla");
  std::vector<std::string_view> names;
  for (const auto& [spelling, universe] : kUniverses) {
    if (iequals(name, spelling) || parse_int(name) == static_cast<int>(universe)) return universe;
    names.push_back(spelling);
  }
  const auto meant = config::likely_meant(name, names);
  const bool elsewhere = iequals(name, "docker") || iequals(name, "container") || iequals(name, "grid") ||
                         iequals(name, "vm") || iequals(name, "mpi") || iequals(name, "globus");
  job.refuse_value(
      "universe", name, elsewhere ? "is not supported by Gleaner" : "is not a universe",
      meant ? fmt::format("did you mean {}?", *meant) : "use vanilla, standard, java, parallel, local or scheduler");
  return Universe::vanilla;
}

void set_universe(Draft& job) {
  const Universe universe = chosen_universe(job);
  job.set(attr::kJobUniverse, static_cast<int>(universe));
  if (job.text("container_image")) {
    job.refuse("container_image", {"Gleaner does not run jobs in container images",
                                   "use universe = standard, whose jobs see this host's software wherever they run"});
  }
}

// Each style keeps its own attribute, since scripts ask for Args or for Arguments by name.
void set_words(Draft& job, std::string_view command, const Name& new_style, const Name& old_style) {
  const std::string text = job.text(command).value_or("\"\"");
  const auto words = parse_submit_arguments(text);
  if (!words) return job.refuse_value(command, text, "is malformed: " + words.error().cause, words.error().remedy);
  if (text.starts_with('"')) return job.set(new_style, encode_words(*words));
  job.set(old_style, join(*words, " "));
}

void set_arguments(Draft& job) {
  if (const auto line = shell_line(job)) return job.set(attr::kArguments, encode_words({"-c", *line}));
  set_words(job, "arguments", attr::kArguments, attr::kArgs);
}

void set_java_vm_arguments(Draft& job) {
  if (job.universe() != Universe::java) return;
  set_words(job, "java_vm_args", attr::kJavaVMArguments, attr::kJavaVMArgs);
  if (job.string(attr::kArguments).empty() && job.string(attr::kArgs).empty()) {
    job.refuse("universe", {"a java job's first argument must be its main class", "add arguments = CLASS"});
  }
}

// getenv: true, false, or patterns, of which those that start with '!' exclude.
std::vector<std::string> inherited_variables(Draft& job) {
  const std::string wanted = job.text("getenv").value_or("false");
  if (const auto all = config::parse_boolean(wanted)) {
    return *all ? job.submission().environment : std::vector<std::string>();
  }
  std::vector<std::string> included;
  std::vector<std::string> excluded;
  for (const std::string& pattern : split(unquoted(wanted), ",; \t")) {
    if (pattern.starts_with('!')) {
      excluded.push_back(pattern.substr(1));
    } else {
      included.push_back(iequals(pattern, "true") ? "*" : pattern);
    }
  }
  if (included.empty()) included = {"*"};
  std::vector<std::string> variables;
  for (const std::string& variable : job.submission().environment) {
    const std::string name = variable.substr(0, variable.find('='));
    const auto fits = [&](const std::string& glob) { return ::fnmatch(glob.c_str(), name.c_str(), FNM_CASEFOLD) == 0; };
    if (std::any_of(included.begin(), included.end(), fits) && std::none_of(excluded.begin(), excluded.end(), fits)) {
      variables.push_back(variable);
    }
  }
  return variables;
}

void set_environment(Draft& job) {
  std::vector<std::string> variables = inherited_variables(job);
  std::erase_if(variables, [](const std::string& text) { return text.find('=', 1) == std::string::npos; });
  if (const auto text = job.text("environment")) {
    const auto own = parse_submit_environment(*text);
    if (!own) return job.refuse_value("environment", *text, "is malformed: " + own.error().cause, own.error().remedy);
    variables.insert(variables.end(), own->begin(), own->end());
  }
  job.set(attr::kEnvironment, encode_words(without_repeated_names(std::move(variables))));
}

}  // namespace

std::optional<std::string> shell_line(Draft& job) {
  if (job.description().spellings("shell").empty() || job.text("executable")) return std::nullopt;
  return job.text("shell");
}

std::string_view unquoted(std::string_view text) {
  return text.size() >= 2 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2) : text;
}

std::vector<std::string> comma_list(std::string_view text) {
  std::vector<std::string> items = split(unquoted(text), ",\n");
  for (std::string& item : items) item = std::string(trim(item));
  std::erase(items, "");
  return items;
}

std::optional<std::size_t> choice(Draft& job, std::string_view command, const std::vector<std::string_view>& choices) {
  const auto value = job.text(command);
  if (!value) return std::nullopt;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (iequals(unquoted(*value), choices[i])) return i;
  }
  job.refuse_value(command, *value, "is not one of its choices",
                   "use one of " + join({choices.begin(), choices.end()}, ", "));
  return std::nullopt;
}

void add_program_steps(const Description& description, std::vector<Step>& steps) {
  steps.emplace_back([](Draft& job) { job.define_node_macro(chosen_universe(job) == Universe::parallel); });
  for (const std::string& attribute : description.custom_attributes()) {
    steps.emplace_back(
        [name = Name(attribute), macro = "MY." + attribute](Draft& job) { set_custom_attribute(job, name, macro); });
  }
  for (const SubmitCommand& command : submit_commands()) {
    if (command.kind == SubmitCommand::Kind::computed || description.spellings(command.name).empty()) continue;
    steps.emplace_back(
        [&command, name = Name(command.attribute)](Draft& job) { set_plain_attribute(job, command, name); });
  }
  steps.insert(steps.end(), {set_universe, set_arguments, set_java_vm_arguments, set_environment});
}

}  // namespace gleaner::job
