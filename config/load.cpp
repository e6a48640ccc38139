// Reading a configuration: which sources, in which order, and the statements that only this language has.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "base/account.h"
#include "base/files.h"
#include "classad/classad.h"
#include "config/config.h"
#include "config/detect.h"
#include "config/knobs.h"
#include "config/lines.h"
#include "config/overlay.h"
#include "config/review.h"
#include "config/system_file.h"
#include "config/templates.h"

namespace gleaner::config {
namespace {

constexpr std::string_view kEnvironmentPrefix = "_CONDOR_";

std::optional<std::string> default_value(std::string_view name, const Macros& macros) {
  const Knob* knob = find_knob(name);
  if (!knob) return htcondor_default(name);
  return knob->default_value.empty() ? detect(name, macros) : std::string(knob->default_value);
}

std::vector<std::string> prefixes_of(const Scope& scope) {
  if (scope.local_name.empty()) return {scope.subsystem};
  return {scope.subsystem + "." + scope.local_name, scope.local_name, scope.subsystem};
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool is_folder(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_backup(std::string_view name) {
  constexpr std::array<std::string_view, 10> kEndings = {
      "~", ".rpmsave", ".rpmnew", ".dpkg-old", ".dpkg-dist", ".dpkg-new", ".ucf-dist", ".cfsaved", ".swp", ".bak"};
  return name.starts_with('.') || name.starts_with('#') ||
         std::any_of(kEndings.begin(), kEndings.end(), [&](auto ending) { return name.ends_with(ending); });
}

// Commas separate paths, and so do spaces unless the piece exists as it stands.
std::vector<std::string> split_paths(std::string_view list) {
  std::vector<std::string> paths;
  for (const std::string& piece : split(list, ",\n")) {
    if (std::string whole(trim(piece)); path_exists(whole)) {
      paths.push_back(std::move(whole));
      continue;
    }
    for (std::string& word : split(piece)) paths.push_back(std::move(word));
  }
  return paths;
}

}  // namespace

class Loader {
 public:
  explicit Loader(const Scope& scope)
      : state_(std::make_shared<Config::State>(Config::State{scope, Macros(default_value, prefixes_of(scope))})),
        config_(state_) {
    predefine("SUBSYSTEM", upper(scope.subsystem));
    if (!scope.local_name.empty()) predefine("LOCALNAME", scope.local_name);
  }

  explicit Loader(const Config& base) : state_(std::make_shared<Config::State>(*base.state_)), config_(state_) {}

  const Config& config() const { return config_; }

  // What the statement assigns is assigned under our most particular prefix too.
  Status read_last_word(std::string statement, const std::string& file) {
    const Macros::Table before = state_->macros.table();
    TRY(read_text(std::move(statement), file));
    const std::string prefix = prefixes_of(state_->scope).front() + ".";
    for (const auto& [name, macro] : Macros::Table(state_->macros.table())) {
      const auto old = before.find(name);
      if (old != before.end() && old->second.value == macro.value && old->second.place.file == macro.place.file)
        continue;
      TRY(state_->macros.define(prefix + name, macro.value, macro.place));
    }
    return {};
  }

  Status read_text(std::string text, const std::string& file) {
    StatementReader reader(state_->macros);
    reader.include_beside_source();
    TRY(reader.push_text(std::move(text), file));
    TRY(read_statements(reader, nullptr));
    state_->sources.insert(state_->sources.end(), reader.sources_read().begin(), reader.sources_read().end());
    return {};
  }

  Status read_main(const std::string& source) {
    // The machine's name is known before any file is read, as files are often chosen by it.
    TRY(read_environment("NETWORK_HOSTNAME"));
    if (source.empty()) return {};
    if (!source.ends_with('|')) {
      const Result<std::string> here = source.starts_with('/') ? Result<std::string>("/") : current_dir();
      if (here) predefine("CONFIG_ROOT", parent_of(normal_path(join_path(*here, source))));
    }
    return read_source(source);
  }

  // A local file may name further folders and files. Each is read once.
  Status read_local_sources() {
    for (bool read_any = true; read_any;) {
      const std::size_t before = visited_.size();
      if (before > kMaxIncludes) {
        return config_.problem("LOCAL_CONFIG_FILE", "local configuration keeps naming more of itself", "end the chain");
      }
      TRY(read_local_folders());
      TRY(read_local_files());
      read_any = visited_.size() > before;
    }
    return {};
  }

  // All _CONDOR_ variables, or only the one for a given knob.
  Status read_environment(std::string_view only = {}) {
    for (char** each = environ; *each; ++each) {
      std::string_view entry = *each;
      if (!istarts_with(entry, kEnvironmentPrefix) || entry.find('=') == std::string::npos) continue;
      const Place place{"the environment variable " + std::string(entry.substr(0, entry.find('=')))};
      entry.remove_prefix(kEnvironmentPrefix.size());
      const std::string_view name = entry.substr(0, entry.find('='));
      if (!is_macro_name(name) || !(only.empty() || iequals(name, only))) continue;
      TRY(state_->macros.define(name, trim(entry.substr(name.size() + 1)), place));
    }
    return {};
  }

  // So that Config::text() never has a knob's fault to hide.
  Result<Config> finish() {
    const Macros& macros = state_->macros;
    for (const auto& [name, macro] : macros.table()) {
      const std::string_view knob = macros.unprefixed(name);
      if (macro.value.find('$') != std::string::npos && find_knob(knob)) TRY(macros.value(knob));
    }
    return config_;
  }

 private:
  void predefine(std::string_view name, std::string_view value) {
    std::string literal;
    for (const char c : value) literal += c == '$' ? "$(DOLLAR)" : std::string(1, c);
    (void)state_->macros.define(name, literal);  // Only a self reference can fail.
  }

  Status read_source(const std::string& source) {
    const bool is_command = source.ends_with('|');
    TRY_ASSIGN(std::string text,
               is_command ? read_command_output(source.substr(0, source.size() - 1)) : read_file(source));
    return read_text(std::move(text), source);
  }

  // What comes from a template is placed at its `use` line.
  Status read_statements(StatementReader& reader, const Place* use_line) {
    while (true) {
      TRY_ASSIGN(std::optional<Statement> statement, reader.next());
      if (!statement) break;
      if (use_line) statement->place = *use_line;
      if (const Status done = carry_out(*statement); !done) return statement->place.locate(done.error());
    }
    for (const Diagnostic& warning : reader.warnings()) {
      state_->warnings.push_back(use_line ? use_line->problem(warning.cause) : warning);
    }
    return {};
  }

  Status carry_out(const Statement& statement) {
    if (is_macro_name(statement.name)) return state_->macros.define(statement.name, statement.text, statement.place);
    if (statement.is_assignment()) {
      return Diagnostic{fmt::format("{} is not a macro's name", statement.name),
                        "drop the sign; to publish an attribute, list its name in STARTD_ATTRS"};
    }
    std::string_view text = statement.text;
    if (text.starts_with('[') && text.find('=') == std::string::npos) return {};  // A heading.
    if (text.starts_with('@')) text.remove_prefix(1);
    const std::size_t colon = text.find(':');
    if ((istarts_with(text, "use ") || istarts_with(text, "use\t")) && colon != std::string::npos) {
      return use(trim(text.substr(3, colon - 3)), text.substr(colon + 1), statement.place);
    }
    // A name made with macros, as in SLOT_TYPE_$(N) = 25%.
    if (const std::size_t equals = text.find('='); equals != std::string::npos && text.find("$(") < equals) {
      TRY_ASSIGN(const std::string name, state_->macros.expand(trim(text.substr(0, equals))));
      if (is_macro_name(name)) return state_->macros.define(name, trim(text.substr(equals + 1)), statement.place);
    }
    return Diagnostic{fmt::format("\"{}\" is not a setting", printable(statement.text.substr(0, 200))),
                      "write NAME = value; if this continues the line before it, end that line with a backslash"};
  }

  Status use(std::string_view category, std::string_view list, const Place& place) {
    // Arguments stay unexpanded, like any value, but a template's name is needed now.
    std::string names(trim(list));
    if (names.starts_with('$')) {
      TRY_ASSIGN(names, state_->macros.expand(names));
    }
    TRY_ASSIGN(std::vector<std::string> texts, instantiate_templates(category, names));
    for (std::string& text : texts) {
      StatementReader reader(state_->macros);
      TRY(reader.push_text(std::move(text), ""));
      TRY(read_statements(reader, &place));
    }
    return {};
  }

  Result<bool> is_excluded(const std::string& name) const {
    constexpr std::string_view kKnob = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP";
    TRY_ASSIGN(const std::string pattern, state_->macros.value(kKnob));
    if (pattern.empty()) return !state_->macros.find(kKnob) && is_backup(name);
    const auto test = classad::Expr::call("regexp", {classad::Expr::of(pattern), classad::Expr::of(name)});
    if (const std::optional<bool> found = classad::evaluate(test, classad::ClassAd()).as_bool()) return *found;
    return config_.problem(kKnob, fmt::format("\"{}\" is not a regular expression", printable(pattern)),
                           "write it in PCRE's syntax");
  }

  // An error in a file has its own place. One that has none is about the knob that named the file.
  Diagnostic placed_at(std::string_view knob, const Diagnostic& error, std::string remedy) const {
    if (!error.file.empty()) return error;
    return config_.problem(knob, error.cause, error.remedy.empty() ? std::move(remedy) : error.remedy);
  }

  Status read_folder(const std::string& folder) {
    const Result<std::vector<std::string>> names = list_dir(folder);
    if (!names) return names.error().code == ENOENT ? Status() : Status(names.error());
    for (const std::string& name : *names) {
      const std::string path = join_path(folder, name);
      TRY_ASSIGN(const bool excluded, is_excluded(name));
      if (!excluded && !is_folder(path)) TRY(read_source(path));
    }
    return {};
  }

  Status read_local_folders() {
    TRY_ASSIGN(const std::string list, state_->macros.value("LOCAL_CONFIG_DIR"));
    for (const std::string& folder : split_paths(list)) {
      if (!visited_.insert(folder).second) continue;
      if (const Status read = read_folder(folder); !read) {
        return placed_at("LOCAL_CONFIG_DIR", read.error(), "make it and its files readable by every user");
      }
    }
    return {};
  }

  // When a file changes LOCAL_CONFIG_FILE, the new list replaces what was left of the old one.
  Status read_local_files() {
    constexpr std::string_view kKnob = "LOCAL_CONFIG_FILE";
    TRY_ASSIGN(const std::string list, state_->macros.value(kKnob));
    for (const std::string& source : list.ends_with('|') ? std::vector{list} : split_paths(list)) {
      if (!visited_.insert(source).second) continue;
      if (!source.ends_with('|') && !path_exists(source)) {
        TRY_ASSIGN(const bool required, config_.boolean("REQUIRE_LOCAL_CONFIG_FILE"));
        if (!required) continue;
      }
      if (const Status read = read_source(source); !read) {
        return placed_at(kKnob, read.error(), "correct the name, or set REQUIRE_LOCAL_CONFIG_FILE = False");
      }
      if (const auto now = config_.find(kKnob); now && *now != trim(list)) break;
    }
    return {};
  }

  std::shared_ptr<Config::State> state_;
  Config config_;  // A view of state_.
  std::set<std::string> visited_;
};

Config::Config() : Config(Loader(Scope()).config()) {}

Result<Config> Config::from_text(std::string_view text, const Scope& scope) {
  Loader loader(scope);
  TRY(loader.read_text(std::string(text), "condor_config"));
  TRY(loader.read_local_sources());
  return loader.finish();
}

Result<Config> overlaid(const Config& base, std::string_view statements, const std::string& source) {
  Loader loader(base);
  for (std::string& statement : split(statements, "\n")) TRY(loader.read_last_word(std::move(statement), source));
  return loader.finish();
}

Result<Config> load_file(const std::string& path, const Scope& scope) {
  Loader loader(scope);
  TRY(loader.read_main(path));
  TRY(loader.read_local_sources());
  TRY(loader.read_environment());
  return loader.finish();
}

Result<Config> load(const Scope& scope) {
  Result<Config> config = load_file(main_file(), scope);
  if (config || !config.error().file.empty() || environment("CONDOR_CONFIG").empty()) return config;
  Diagnostic problem = config.error();
  problem.remedy = "set CONDOR_CONFIG to a readable configuration file, or unset it";
  return problem;
}

std::string main_file() {
  if (std::string named = environment("CONDOR_CONFIG"); !named.empty()) return iequals(named, "ONLY_ENV") ? "" : named;
  if (std::string personal = personal_pool_dir() + "/condor_config"; path_exists(personal)) return personal;
  return path_exists(kSystemFile) ? kSystemFile : "";
}

std::string personal_pool_dir() {
  std::string state = environment("XDG_STATE_HOME");
  if (!state.starts_with('/')) {
    std::string home = environment("HOME");
    if (home.empty()) {
      const Result<Account> account = find_account(::geteuid());
      home = account ? account->home : "/nonexistent";
    }
    state = join_path(home, ".local/state");
  }
  return join_path(state, "gleaner/pool");
}

}  // namespace gleaner::config
