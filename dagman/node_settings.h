// dagman/node_settings.h: the lines of a DAG that say one thing of a node, or of ALL_NODES: VARS, RETRY and their kin.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "dagman/words.h"

namespace gleaner::dagman {

struct NodeSetting {
  std::string_view node;  // Within the line.
  std::function<void(Node&)> apply;
  bool fits_final_node = false;
};

std::vector<std::string_view> node_setting_keywords();
bool is_node_setting(std::string_view keyword);
// `rest` follows the keyword.
Result<NodeSetting> parse_node_setting(std::string_view keyword, std::string_view rest, Origin origin);

}  // namespace gleaner::dagman
