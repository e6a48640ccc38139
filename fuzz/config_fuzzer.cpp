// Any bytes, read as a configuration, give either a message or values that can be looked up in every way.
#include <cstdint>
#include <cstdlib>
#include <string>

#include "config/config.h"
#include "config/lines.h"

namespace {

using namespace gleaner;

// The language can run commands and write files, which a fuzzer's input must not. Every way to do that starts with
// `include`, or with a LOCAL_CONFIG_ knob whose name is either spelt out or made by a macro.
bool reaches_outside(const std::string& text) {
  config::LineReader lines(text, "");
  while (const auto line = lines.next()) {
    const std::string name = lower(line->text.substr(0, line->text.find('=')));
    if (name.find("include") != std::string::npos || name.find("local_config") != std::string::npos) return true;
    if (name.size() < line->text.size() && name.find('$') != std::string::npos) return true;
  }
  return false;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  if (const auto text = config::decode_text(bytes, ""); text && reaches_outside(*text)) return -1;

  const auto config = config::Config::from_text(bytes, {"STARTD", "WS1"});
  if (!config) {
    if (config.error().file.empty()) std::abort();  // Every refusal says where.
    return 0;
  }
  (void)config->warnings();
  for (const auto& [name, macro] : config->macros().table()) {
    (void)config->list(name);
    (void)config->integer(name);
    (void)config->boolean(name);
    (void)config->seconds(name);
    (void)config->expression(name);
  }
  return 0;
}
