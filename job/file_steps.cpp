#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/files.h"
#include "config/lines.h"
#include "job/attributes.h"
#include "job/file_lists.h"
#include "job/parallel.h"
#include "job/steps.h"

namespace gleaner::job {
namespace {

using classad::Name;

constexpr std::string_view kNoFile = "/dev/null";

bool can_transfer(Universe universe) {
  return universe != Universe::standard && universe != Universe::local && universe != Universe::scheduler;
}

bool may_transfer(Draft& job) { return job.string(attr::kShouldTransferFiles) != "NO"; }

bool is_url(std::string_view name) { return !url_scheme_of(name).empty(); }

bool known_at_match(std::string_view path) {
  return path.find("$$(") != std::string_view::npos || differs_by_node(path);
}

bool checks_files(Draft& job) {
  return !job.boolean("skip_filechecks").value_or(false) && job.submission().check_files;
}

bool should_check(Draft& job, std::string_view path) {
  return checks_files(job) && !known_at_match(path) && !is_url(path);
}

// Leaves ".." to the kernel, since what comes before it may be a symbolic link.
std::string absolute_path(std::string_view folder, std::string_view path) {
  const std::string joined = join_path(folder, path);
  return joined.find("/..") == std::string::npos ? normal_path(joined) : joined;
}

std::string initial_folder(Draft& job) { return absolute_path(job.folder(), job.text("initialdir").value_or(".")); }

// Without file transfer a job can start in another folder than the one that its files are named from.
std::optional<std::string> remote_folder(Draft& job) {
  auto folder = job.text("remote_initialdir");
  return folder && !may_transfer(job) ? folder : std::nullopt;
}

std::string path_of(Draft& job, std::string_view name) {
  return join_path(remote_folder(job) ? initial_folder(job) : job.string(attr::kIwd), name);
}

std::optional<std::string> wanted_transfer_mode(Draft& job) {
  if (const auto yes = config::parse_boolean(job.text("should_transfer_files").value_or("")))
    return *yes ? "YES" : "NO";
  static const std::vector<std::string_view> modes{"YES", "NO", "IF_NEEDED"};
  const auto mode = choice(job, "should_transfer_files", modes);
  return mode ? std::optional<std::string>(modes[*mode]) : std::nullopt;
}

void set_transfer_mode(Draft& job) {
  const std::optional<std::string> wanted = wanted_transfer_mode(job);
  static const std::vector<std::string_view> times{"ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS"};
  const auto when = choice(job, "when_to_transfer_output", times);
  if (!can_transfer(job.universe())) {
    if (wanted == "YES") {
      job.warn("should_transfer_files", {"should_transfer_files has no effect in this universe",
                                         "remove it: the job uses this host's files where they are"});
    }
    return job.set(attr::kShouldTransferFiles, "NO");
  }
  const bool on_evict = when == 1;
  if (wanted == "NO" ? when.has_value() : wanted == "IF_NEEDED" && on_evict) {
    job.refuse_value("when_to_transfer_output", times[*when], "does not go with should_transfer_files = " + *wanted,
                     "set should_transfer_files = YES, or remove when_to_transfer_output");
  }
  const std::string site = upper(job.knob("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES"));
  const bool site_chooses = site == "YES" || (site == "NO" && !when);
  const std::string mode = wanted.value_or(on_evict ? "YES" : site_chooses ? site : "IF_NEEDED");
  job.set(attr::kShouldTransferFiles, mode);
  if (mode != "NO") job.set(attr::kWhenToTransferOutput, times[when.value_or(0)]);
}

void set_folder(Draft& job) {
  const std::string folder = initial_folder(job);
  if (!known_at_match(folder)) job.check("initialdir", job.files().check_folder(folder));
  const auto remote = remote_folder(job);
  job.set(attr::kIwd, remote ? absolute_path(folder, *remote) : folder);
  if (!remote && job.text("remote_initialdir")) {
    job.warn("remote_initialdir", {"remote_initialdir has no effect on a job whose files may be transferred",
                                   "add should_transfer_files = NO"});
  }
}

void set_executable(Draft& job) {
  const bool by_shell = shell_line(job).has_value();
  const auto name = by_shell ? "/bin/sh" : job.text("executable");
  if (!name) {
    if (job.description().custom_attributes().contains(attr::kCmd.text())) return;
    return job.refuse("executable", {"no executable is given", "add executable = PROGRAM above the queue statement"});
  }
  const Universe universe = job.universe();
  const bool transferred = job.boolean("transfer_executable").value_or(!by_shell);
  const bool on_this_host = transferred || !can_transfer(universe);
  const std::string path = on_this_host ? absolute_path(job.folder(), *name) : *name;
  job.set(attr::kCmd, path);
  if (!transferred) job.set(attr::kTransferExecutable, false);
  if (!on_this_host || known_at_match(path)) return;
  const bool runs_in_place = !may_transfer(job) && universe != Universe::java;
  job.check("executable", job.files().check_program(path, *name, runs_in_place && checks_files(job)));
  if (!runs_in_place && checks_files(job)) job.check("executable", job.files().check_readable(path));
  job.set(attr::kExecutableSize, job.files().size_in_kib(path));
}

void set_stream(Draft& job, std::string_view command, const Name& attribute, std::string_view transfer_command,
                const Name& transfer_attribute) {
  const std::string name = job.text(command).value_or(std::string(kNoFile));
  const bool transferred = job.boolean(transfer_command).value_or(true) && name != kNoFile;
  job.set(attribute, remote_folder(job) ? path_of(job, name) : name);
  if (!transferred) return job.set(transfer_attribute, false);
  if (!job.submission().check_files) return;
  const std::string path = path_of(job, name);
  if (!should_check(job, path)) return;
  job.check(command, attribute == attr::kIn ? job.files().check_readable(path) : job.files().check_writable(path));
}

void set_input(Draft& job) { set_stream(job, "input", attr::kIn, "transfer_input", attr::kTransferIn); }
void set_output(Draft& job) { set_stream(job, "output", attr::kOut, "transfer_output", attr::kTransferOut); }
void set_error(Draft& job) { set_stream(job, "error", attr::kErr, "transfer_error", attr::kTransferErr); }

void set_log(Draft& job) {
  if (job.boolean("log_xml").value_or(false)) {
    job.warn("log_xml", {"log_xml is not supported: the event log is written as text",
                         "remove it, unless a program reads the log as XML"});
  }
  const auto name = job.text("log");
  if (!name) return;
  const std::string path = absolute_path("/", path_of(job, *name));
  job.set(attr::kUserLog, path);
  if (job.submission().check_files && !known_at_match(path)) job.check("log", job.files().create_log(path));
}

// The value of a command that only means something when files are transferred.
std::optional<std::string> transfer_text(Draft& job, std::string_view command) {
  if (!can_transfer(job.universe())) return std::nullopt;
  auto text = job.text(command);
  if (!text || may_transfer(job) || trim(unquoted(*text)).empty()) return text;
  const Diagnostic problem{fmt::format("{} is given, but should_transfer_files is NO", command),
                           "set should_transfer_files = YES, or remove the list"};
  if (command == "transfer_input_files" || command == "transfer_output_files") {
    job.refuse(command, problem);
  } else {
    job.warn(command, problem);
  }
  return text;
}

void set_input_list(Draft& job, std::string_view command, const std::optional<std::string>& list, const Name& name) {
  const std::vector<std::string> files = comma_list(list.value_or(""));
  if (files.empty()) return;
  job.set(name, join(files, ","));
  for (const std::string& file : files) {
    if (is_url(file)) continue;
    const std::string path = path_of(job, file);
    if (should_check(job, path)) job.check(command, job.files().check_readable(path));
  }
}

void set_input_files(Draft& job) {
  set_input_list(job, "transfer_input_files", transfer_text(job, "transfer_input_files"), attr::kTransferInput);
  if (job.universe() == Universe::java) set_input_list(job, "jar_files", job.text("jar_files"), attr::kJarFiles);
}

void set_output_files(Draft& job) {
  if (const auto list = transfer_text(job, "transfer_output_files")) {
    job.set(attr::kTransferOutput, join(comma_list(*list), ","));
  }
  if (const auto list = transfer_text(job, "transfer_checkpoint_files")) {
    job.set(attr::kTransferCheckpoint, join(comma_list(*list), ","));
  }
}

void set_remaps(Draft& job) {
  const auto text = transfer_text(job, "transfer_output_remaps");
  if (!text) return;
  const std::string_view rules = trim(unquoted(*text));
  for (const std::string& rule : split(rules, ";")) {
    const bool has_escapes = rules.find('\\') != std::string_view::npos;
    if (has_escapes || trim(rule).empty() || rule.find('=') != std::string::npos) continue;
    job.refuse_value("transfer_output_remaps", *text, fmt::format("has no = in \"{}\"", trim(rule)),
                     "write \"name = new name; other = new other\"");
  }
  if (!rules.empty()) job.set(attr::kTransferOutputRemaps, rules);
}

std::string home_folder(const Draft& job) {
  for (const std::string& variable : job.submission().environment) {
    if (variable.starts_with("HOME=")) return variable.substr(5);
  }
  return "";
}

std::string submit_host_path(Draft& job, std::string path) {
  constexpr std::string_view kCommand = "submit_host_paths";
  std::string access = "ro";
  if (const std::size_t colon = path.rfind(':'); colon != std::string::npos && path.find('/', colon) == path.npos) {
    access = lower(trim(path.substr(colon + 1)));
    if (access != "ro" && access != "rw") job.refuse_value(kCommand, path, "has an unknown access", "use :ro or :rw");
    path = std::string(trim(path.substr(0, colon)));
  }
  if (path.starts_with('~')) {
    const std::string home = home_folder(job);
    if (home.empty() || (path != "~" && !path.starts_with("~/"))) {
      job.refuse_value(kCommand, path, "names a home folder that is not known", "write the whole path");
    }
    path = home + path.substr(1);
  }
  path = normal_path(path_of(job, path));
  if (path.find(',') != std::string::npos) job.refuse_value(kCommand, path, "has a comma in it", "rename the folder");
  if (should_check(job, path)) job.check(kCommand, job.files().check_readable(path));
  return path + ":" + access;
}

void set_checkpointing(Draft& job) {
  if (job.universe() != Universe::standard) {
    if (const auto code = job.integer("checkpoint_exit_code", 0, 255)) {
      job.set(attr::kSuccessCheckpointExitCode, *code);
      job.set(attr::kWantFTOnCheckpoint, true);
    }
    return;
  }
  if (const auto interval = job.amount("checkpoint_interval")) job.set(attr::kCheckpointInterval, *interval);
  std::vector<std::string> paths = comma_list(job.text("submit_host_paths").value_or(""));
  for (std::string& path : paths) path = submit_host_path(job, path);
  if (!paths.empty()) job.set(attr::kSubmitHostPaths, join(paths, ","));
}

// Up to a quarter more, so that jobs with inputs of about one size make the same request and are matched together.
std::int64_t rounded_up(std::int64_t size) {
  const std::int64_t grain =
      std::max<std::int64_t>(static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size)) / 4), 1);
  return (size + grain - 1) / grain * grain;
}

void set_disk_usage(Draft& job) {
  std::int64_t kib = 0;
  if (may_transfer(job)) {
    kib = job.evaluate(attr::kExecutableSize).as_int().value_or(0);
    std::vector<std::string> files = comma_list(job.string(attr::kTransferInput) + "," + job.string(attr::kJarFiles));
    if (std::string input = job.string(attr::kIn); input != kNoFile) files.push_back(std::move(input));
    for (const std::string& file : files) kib += is_url(file) ? 0 : job.files().size_in_kib(path_of(job, file));
    job.set(attr::kTransferInputSizeMB, kib / 1024);
  }
  job.set(attr::kDiskUsage, rounded_up(std::clamp<std::int64_t>(kib, 1, INT64_MAX / 2)));
}

}  // namespace

void add_file_steps(std::vector<Step>& steps) {
  steps.insert(steps.end(),
               {set_transfer_mode, set_folder, set_executable, set_input, set_output, set_error, set_input_files,
                set_output_files, set_remaps, set_checkpointing, set_disk_usage, set_log});
}

}  // namespace gleaner::job
