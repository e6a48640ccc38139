// tests/dagman/dags.h: DAGs from text, with no files.
#pragma once

#include <map>

#include "dagman/parser.h"
#include "tests/support/testing.h"

namespace gleaner::dagman {

using Texts = std::map<std::string, std::string>;

// `text` is a.dag.
inline Result<Dag> parse_text(const std::string& text, Texts others = {}) {
  others["a.dag"] = text;
  return parse_dag({{"a.dag"}}, [&others](const std::string& path) -> Result<std::string> {
    if (!others.contains(path)) return system_error("read " + path, ENOENT);
    return others.at(path);
  });
}

// A JOB line for each letter.
inline std::string jobs(std::string_view names) {
  std::string text;
  for (const char name : names) text += std::string("JOB ") + name + " x.sub\n";
  return text;
}

}  // namespace gleaner::dagman
