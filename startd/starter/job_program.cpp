#include "startd/starter/job_program.h"

#include <fmt/core.h>

#include <csignal>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "job/arguments.h"
#include "job/attributes.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;
using classad::ClassAd;

// Libraries that would otherwise start a thread for each of the machine's cores.
constexpr const char* kThreadCounts[] = {
    "CUBACORES",        "GOMAXPROCS",           "JULIA_NUM_THREADS", "MKL_NUM_THREADS",  "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",  "OPENBLAS_NUM_THREADS", "PYTHON_CPU_COUNT",  "ROOT_MAX_THREADS", "TF_LOOP_PARALLEL_ITERATIONS",
    "OMP_THREAD_LIMIT", "TF_NUM_THREADS"};

// The job may set these itself.
std::vector<std::string> default_environment(const ClassAd& slot, const JobPlaces& places) {
  std::vector<std::string> variables{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + places.home};
  const std::int64_t cpus = slot.get_int(attr::kCpus).value_or(1);
  for (const char* name : kThreadCounts) variables.push_back(fmt::format("{}={}", name, cpus));
  return variables;
}

// These are the workstation's to say, whatever `getenv` carried along.
void add_slot_environment(std::vector<std::string>& variables, const ClassAd& slot, const JobPlaces& places) {
  for (const char* name : {"_CONDOR_SCRATCH_DIR", "TMPDIR", "TMP", "TEMP"}) {
    variables.push_back(fmt::format("{}={}", name, places.scratch));
  }
  const std::string slot_name = slot.get_string(attr::kName).value_or("slot1");
  variables.insert(variables.end(), {"BATCH_SYSTEM=HTCondor", "_CONDOR_JOB_AD=" + places.job_ad,
                                     "_CONDOR_MACHINE_AD=" + places.machine_ad,
                                     "_CONDOR_SLOT=" + slot_name.substr(0, slot_name.find('@'))});
  std::erase_if(variables, [](const std::string& variable) { return istarts_with(variable, "_CONDOR_Assigned"); });
  variables.emplace_back("CUDA_VISIBLE_DEVICES=");
  for (const std::string& resource : split(slot.get_string(attr::kMachineResources).value_or(""))) {
    if (const auto assigned = slot.get_string(classad::Name("Assigned" + resource))) {
      variables.push_back(fmt::format("_CONDOR_Assigned{}={}", resource, *assigned));
    }
  }
}

std::optional<int> signal_named_by(const ClassAd& job, const classad::Name& attribute) {
  const std::string name = job.get_string(attribute).value_or("");
  const std::optional<std::int64_t> given = name.empty() ? job.get_int(attribute) : parse_int(name);
  if (name.empty() && !given) return std::nullopt;
  const std::string_view short_name = std::string_view(name).substr(istarts_with(name, "SIG") ? 3 : 0);
  for (int number = 1; number < NSIG; ++number) {
    const char* abbreviation = ::sigabbrev_np(number);
    if (given == number || (abbreviation != nullptr && iequals(short_name, abbreviation))) return number;
  }
  return std::nullopt;
}

}  // namespace

job::Universe universe_of(const ClassAd& job) {
  return static_cast<job::Universe>(job.get_int(attr::kJobUniverse).value_or(static_cast<int>(job::Universe::vanilla)));
}

Result<Program> program_of(const ClassAd& job, const ClassAd& slot, const JobPlaces& places) {
  Program program;
  program.path = job.get_string(attr::kCmd).value_or("");
  if (program.path.empty()) return Diagnostic{"the job names no executable", "set Cmd with condor_qedit"};
  TRY_ASSIGN(program.argv, job::arguments_of(job));
  program.argv.insert(program.argv.begin(), program.path);

  std::vector<std::string> variables = default_environment(slot, places);
  // With no locale, a JVM can't open a path that has an accent.
  if (universe_of(job) == job::Universe::java) variables.emplace_back("LC_CTYPE=C.UTF-8");
  TRY_ASSIGN(const auto own, job::environment_of(job));
  variables.insert(variables.end(), own.begin(), own.end());
  add_slot_environment(variables, slot, places);
  program.environment = job::without_repeated_names(std::move(variables));

  program.dir = job.get_string(attr::kIwd).value_or("/");
  for (const auto& [path, name] : {std::pair{&program.input, &attr::kIn}, std::pair{&program.output, &attr::kOut},
                                   std::pair{&program.error, &attr::kErr}}) {
    if (const auto given = job.get_string(*name); given && !given->empty()) *path = join_path(program.dir, *given);
  }
  program.core_bytes = job.get_int(attr::kCoreSize).value_or(0);
  program.stack_bytes = job.get_int(attr::kStackSize);
  return program;
}

Status run_with_java(Program& program, const std::string& java, const ClassAd& job,
                     const std::vector<std::string>& jars) {
  std::vector<std::string> class_path = jars;
  class_path.emplace_back(program.path.ends_with(".jar") ? std::string_view(program.path) : parent_of(program.path));
  class_path.emplace_back(".");
  TRY_ASSIGN(const auto options, job::java_vm_arguments_of(job));
  program.path = java;
  program.argv[0] = java;
  program.argv.insert(program.argv.begin() + 1, options.begin(), options.end());
  program.argv.insert(program.argv.begin() + 1, {"-classpath", join(class_path, ":")});
  return {};
}

int kill_signal_of(const ClassAd& job) { return signal_named_by(job, attr::kKillSig).value_or(SIGTERM); }

int remove_signal_of(const ClassAd& job) {
  return signal_named_by(job, attr::kRemoveKillSig).value_or(kill_signal_of(job));
}

}  // namespace gleaner::startd
