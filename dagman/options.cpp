#include "dagman/options.h"

#include "base/files.h"
#include "base/text.h"

namespace gleaner::dagman {

std::vector<std::string> Options::to_arguments() const {
  std::vector<std::string> words;
  const auto add = [&words](const char* option, const std::string& value) {
    words.insert(words.end(), {option, value});
  };
  for (const std::string& dag : sources.files) add("-Dag", dag);
  for (const auto& [option, limit] :
       {std::pair{"-MaxJobs", max_jobs}, {"-MaxIdle", max_idle}, {"-MaxPre", max_pre}, {"-MaxPost", max_post}}) {
    if (limit) add(option, std::to_string(*limit));
  }
  if (priority != 0) add("-Priority", std::to_string(priority));
  if (!auto_rescue) add("-AutoRescue", "0");
  if (rescue_from != 0) add("-DoRescueFrom", std::to_string(rescue_from));
  if (!config_file.empty()) add("-Config", config_file);
  if (!outfile_dir.empty()) add("-outfile_dir", outfile_dir);
  if (always_run_post) words.emplace_back(*always_run_post ? "-AlwaysRunPost" : "-DontAlwaysRunPost");
  if (sources.use_dag_dir) words.emplace_back("-UseDagDir");
  if (force) words.emplace_back("-Force");
  if (suppress_notification) words.emplace_back("-suppress_notification");
  if (allow_missing) words.emplace_back("-allow_missing");
  return words;
}

std::string Options::out_file() const {
  const std::string beside = file(".dagman.out");
  return outfile_dir.empty() ? beside : join_path(outfile_dir, name_of(beside));
}

Sources sources_in(const std::vector<std::string>& arguments) {
  Sources sources;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (iequals(arguments[i], "-UseDagDir")) sources.use_dag_dir = true;
    if (iequals(arguments[i], "-Dag") && i + 1 < arguments.size()) sources.files.push_back(arguments[++i]);
  }
  return sources;
}

Result<Settings> settings_for(const Options& options, const Dag& dag, const config::Config& pool) {
  Settings settings;
  std::optional<config::Config> own;
  if (const std::string& file = options.config_file.empty() ? dag.config_file : options.config_file; !file.empty()) {
    TRY_ASSIGN(own, config::load_file(file));
    settings.warnings = own->warnings();
  }
  const auto source = [&](const char* knob) { return own && own->macros().find(knob) ? *own : pool; };
  const auto limit = [&](std::optional<std::int64_t> given, const char* knob) -> Result<std::int64_t> {
    if (given) return *given;
    TRY_ASSIGN(const std::int64_t value, source(knob).integer(knob));
    if (value < 0) return source(knob).problem(knob, std::string(knob) + " is negative", "write 0 for no limit");
    return value;
  };
  const auto flag = [&](const char* knob) { return source(knob).boolean(knob); };
  Limits& limits = settings.limits;
  TRY_ASSIGN(limits.jobs, limit(options.max_jobs, "DAGMAN_MAX_JOBS_SUBMITTED"));
  TRY_ASSIGN(limits.idle, limit(options.max_idle, "DAGMAN_MAX_JOBS_IDLE"));
  TRY_ASSIGN(limits.pre, limit(options.max_pre, "DAGMAN_MAX_PRE_SCRIPTS"));
  TRY_ASSIGN(limits.post, limit(options.max_post, "DAGMAN_MAX_POST_SCRIPTS"));
  TRY_ASSIGN(const bool always_run_post, flag("DAGMAN_ALWAYS_RUN_POST"));
  limits.always_run_post = options.always_run_post.value_or(always_run_post);
  TRY_ASSIGN(settings.append_variables, flag("DAGMAN_DEFAULT_APPEND_VARS"));
  return settings;
}

}  // namespace gleaner::dagman
