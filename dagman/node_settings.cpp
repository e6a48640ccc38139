#include "dagman/node_settings.h"

#include <algorithm>

#include "base/text.h"

namespace gleaner::dagman {
namespace {

Result<NodeSetting> read_vars(Words& words, Origin) {
  TRY_ASSIGN(const std::string_view name, words.word("the node"));
  TRY_ASSIGN(Variables read, words.variables());
  const auto shared = std::make_shared<const Variables>(std::move(read));
  return NodeSetting{name, [shared](Node& node) { node.variables.push_back(shared); }, true};
}

Result<NodeSetting> read_retry(Words& words, Origin) {
  TRY_ASSIGN(const std::string_view name, words.word("the node"));
  TRY_ASSIGN(const int count, words.number("the count", 0));
  std::optional<int> unless;
  if (words.accept("UNLESS-EXIT")) {
    TRY_ASSIGN(unless, words.number("the exit status"));
  }
  return NodeSetting{name, [count, unless](Node& node) {
                       node.retries = count;
                       node.unless_exit = unless;
                     }};
}

Status read_script_options(Words& words, Script& script) {
  while (true) {
    if (words.accept("DEFER")) {
      TRY_ASSIGN(script.defer_status, words.number("the exit status", 1, 255));
      TRY_ASSIGN(const int seconds, words.number("the time", 0));
      script.defer_pause = std::chrono::seconds(seconds);
    } else if (words.accept("DEBUG")) {
      TRY_ASSIGN(script.debug_file, words.path("the file"));
      const bool all = words.accept("ALL");
      script.debug_output = all || words.accept("STDOUT");
      script.debug_errors = all || words.accept("STDERR");
      if (!script.debug_output && !script.debug_errors) return words.problem("STDOUT, STDERR or ALL is missing");
    } else {
      return {};
    }
  }
}

Result<NodeSetting> read_script(Words& words, Origin origin) {
  Script script{origin};
  TRY(read_script_options(words, script));
  const bool pre = words.accept("PRE");
  if (!pre && !words.accept("POST")) return words.problem("PRE or POST is missing");
  TRY_ASSIGN(const std::string_view name, words.word("the node"));
  TRY_ASSIGN(script.words.emplace_back(), words.path("the program"));
  while (!words.empty()) script.words.emplace_back(words.next());
  const auto shared = std::make_shared<const Script>(std::move(script));
  return NodeSetting{name, [shared, pre](Node& node) { (pre ? node.pre : node.post) = shared; }, true};
}

Result<NodeSetting> read_pre_skip(Words& words, Origin) {
  TRY_ASSIGN(const std::string_view name, words.word("the node"));
  TRY_ASSIGN(const int status, words.number("the exit status", 1, 255));
  return NodeSetting{name, [status](Node& node) { node.pre_skip = status; }, true};
}

Result<NodeSetting> read_abort(Words& words, Origin) {
  TRY_ASSIGN(const std::string_view name, words.word("the node"));
  TRY_ASSIGN(const int cause, words.number("the exit status"));
  int status = cause >= 0 && cause <= 255 ? cause : 1;
  if (words.accept("RETURN")) {
    TRY_ASSIGN(status, words.number("the DAG's exit status", 0, 255));
  }
  return NodeSetting{name, [cause, status](Node& node) {
                       node.abort_on = cause;
                       node.abort_status = status;
                     }};
}

Result<NodeSetting> read_priority(Words& words, Origin) {
  TRY_ASSIGN(const std::string_view name, words.word("the node"));
  TRY_ASSIGN(const int priority, words.number("the priority"));
  return NodeSetting{name, [priority](Node& node) { node.priority = priority; }, true};
}

Result<NodeSetting> read_done(Words& words, Origin) {
  TRY_ASSIGN(const std::string_view name, words.word("the node"));
  return NodeSetting{name, [](Node& node) { node.done = true; }};
}

struct SettingRule {
  std::string_view keyword, usage;
  Result<NodeSetting> (*read)(Words&, Origin);
};

constexpr SettingRule kSettingRules[] = {
    {"VARS", "VARS NODE [PREPEND | APPEND] NAME=\"VALUE\"...", read_vars},
    {"RETRY", "RETRY NODE COUNT [UNLESS-EXIT STATUS]", read_retry},
    {"SCRIPT", "SCRIPT [DEFER STATUS SECONDS] [DEBUG FILE ALL] PRE|POST NODE PROGRAM [ARGUMENT...]", read_script},
    {"PRE_SKIP", "PRE_SKIP NODE STATUS", read_pre_skip},
    {"ABORT-DAG-ON", "ABORT-DAG-ON NODE STATUS [RETURN STATUS]", read_abort},
    {"PRIORITY", "PRIORITY NODE NUMBER", read_priority},
    {"DONE", "DONE NODE", read_done},
};

const SettingRule* find_setting_rule(std::string_view keyword) {
  const auto* found =
      std::ranges::find_if(kSettingRules, [&](const auto& rule) { return iequals(rule.keyword, keyword); });
  return found == std::end(kSettingRules) ? nullptr : found;
}

}  // namespace

std::vector<std::string_view> node_setting_keywords() {
  std::vector<std::string_view> keywords;
  for (const SettingRule& rule : kSettingRules) keywords.push_back(rule.keyword);
  return keywords;
}

bool is_node_setting(std::string_view keyword) { return find_setting_rule(keyword) != nullptr; }

Result<NodeSetting> parse_node_setting(std::string_view keyword, std::string_view rest, Origin origin) {
  const SettingRule& rule = *find_setting_rule(keyword);
  Words words(rest, rule.usage);
  TRY_ASSIGN(NodeSetting setting, rule.read(words, origin));
  TRY(words.end());
  return setting;
}

}  // namespace gleaner::dagman
