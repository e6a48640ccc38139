#include "tools/torque/groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace gleaner::tools::torque {
namespace {

using classad::Expr;

bool is_name_letter(unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; }

bool is_list_of_machines(std::string_view text) {
  const auto fits = [](char c) { return is_name_letter(c) || std::string_view(".*, \t").find(c) != std::string::npos; };
  return std::ranges::all_of(text, fits) && !iequals(text, "true") && !iequals(text, "false");
}

Result<Groups> groups_with(const config::Config& config, std::string_view prefix) {
  Groups groups;
  for (const std::string& knob : config.names()) {
    const auto text = istarts_with(knob, prefix) ? config.find(knob) : std::nullopt;
    if (!text || knob.size() == prefix.size()) continue;
    Expr& condition = groups[knob.substr(prefix.size())];
    TRY_ASSIGN(condition, is_list_of_machines(*text) ? machines_named(split(*text)) : config.expression(knob));
  }
  return groups;
}

}  // namespace

bool GroupNameLess::operator()(std::string a, std::string b) const {
  for (std::string* name : {&a, &b}) std::ranges::replace(*name, '-', '_');
  return CaseLess()(a, b);
}

Result<Groups> queues_of(const config::Config& config) {
  TRY_ASSIGN(Groups queues, groups_with(config, "TORQUE_QUEUE_"));
  if (const auto usual = config.find("TORQUE_DEFAULT_QUEUE")) queues.try_emplace(*usual, Expr::of(true));
  return queues;
}

Result<Groups> properties_of(const config::Config& config) { return groups_with(config, "TORQUE_PROPERTY_"); }

Expr machines_named(const std::vector<std::string>& patterns) {
  std::vector<std::string> choices;
  for (const std::string& pattern : patterns) {
    std::string& choice = choices.emplace_back();
    for (const char c : pattern) choice += c == '*' ? ".*" : is_name_letter(c) ? std::string(1, c) : "[.]";
  }
  return Expr::call("regexp", {Expr::of("^(" + join(choices, "|") + ")([.]|$)"),
                               Expr::select(Expr::attribute("TARGET"), "Machine"), Expr::of("i")});
}

std::string names_of(const Groups& groups) {
  std::vector<std::string> names;
  for (const auto& [name, condition] : groups) names.push_back(name);
  return names.empty() ? "none" : join(names, ", ");
}

Diagnostic unknown_queue(const std::string& name, const Groups& queues) {
  return {fmt::format("Unknown queue \"{}\"", printable(name)), "there are: " + names_of(queues)};
}

}  // namespace gleaner::tools::torque
