// config/config.h: the configuration as one program sees it. Immutable, cheap to copy, safe from any thread.
// Values expand and evaluate on each lookup, so keep what a hot path needs. Defaults are in config/knobs.cpp.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "classad/expr.h"
#include "config/macros.h"

namespace gleaner::config {

// Who is asking: LOCAL_NAME.X beats SUBSYSTEM.X, which beats X.
struct Scope {
  std::string subsystem = "TOOL", local_name;
};

class Config {
 public:
  Config();  // The defaults alone.
  // `text` as the main file. _CONDOR_ variables are not read.
  static Result<Config> from_text(std::string_view text, const Scope& scope = {});

  // Expanded. Nothing if undefined or empty. A knob that can't be expanded is refused on loading; any other such
  // macro is a warning, and is undefined here.
  std::optional<std::string> find(std::string_view name) const;
  std::string text(std::string_view name) const;               // "" if undefined.
  std::vector<std::string> list(std::string_view name) const;  // Split at commas and white space.

  // These evaluate the value as a ClassAd expression. An undefined knob is an error, as is a negative duration.
  // A duration may also be written 30s, 5m, 2h or 1d. Errors name the file and line that set the knob.
  Result<std::int64_t> integer(std::string_view name) const;
  Result<double> real(std::string_view name) const;
  Result<bool> boolean(std::string_view name) const;
  Result<std::chrono::seconds> seconds(std::string_view name) const;
  // The literal `undefined` if the knob is.
  Result<classad::Expr> expression(std::string_view name) const;

  // A complaint about a knob's value, placed where it was set.
  Diagnostic problem(std::string_view name, std::string cause, std::string remedy = {}) const;

  // Every name that was assigned or has a default, once each and in order, less this scope's prefixes.
  std::vector<std::string> names() const;
  // `warning :` statements, HTCondor knobs that do nothing here, and likely typos.
  std::vector<Diagnostic> warnings() const;

  const Scope& scope() const;
  const Macros& macros() const;
  const std::vector<std::string>& sources() const;  // The files and commands that were read, in order.

 private:
  friend class Loader;
  struct State {
    Scope scope;
    Macros macros;
    std::vector<std::string> sources;
    std::vector<Diagnostic> warnings;  // From `warning :` statements.
  };
  explicit Config(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// Reads main_file(), then LOCAL_CONFIG_DIR, LOCAL_CONFIG_FILE and the _CONDOR_ variables.
Result<Config> load(const Scope& scope = {});
// The same from a given main file; "" for none.
Result<Config> load_file(const std::string& path, const Scope& scope = {});

// $CONDOR_CONFIG, or else the first that exists of the personal pool's file and /etc/gleaner/condor_config, or "".
std::string main_file();
// ${XDG_STATE_HOME:-~/.local/state}/gleaner/pool. Its main file is condor_config.
std::string personal_pool_dir();

}  // namespace gleaner::config
