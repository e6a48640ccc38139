#include "simulator/study.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "config/overlay.h"

namespace gleaner::simulator {
namespace {

constexpr std::int64_t kDiskKib = std::int64_t{500} << 20;

// Read first, so that nothing depends on the machine that runs the simulation.
constexpr std::string_view kSimulatedSite = R"(
use POLICY : Workstation
FULL_HOSTNAME = pool
ACCEPT_PARALLEL_JOBS = True
NUM_CPUS = 4
MEMORY = 2048 * $(NUM_CPUS)
)";

class StudyReader {
 public:
  explicit StudyReader(const Variations& variations) : variations_(variations) {}

  Result<Study> read(std::vector<Section> sections, const std::string& file) {
    TRY(read_top(sections.front()));
    TRY_ASSIGN(const config::Config tools, config_for({}));
    study_.warnings = tools.warnings();
    TRY_ASSIGN(const config::Config negotiator, config_for({"NEGOTIATOR"}));
    TRY_ASSIGN(study_.negotiator, negotiator::Settings::from(negotiator));
    TRY_ASSIGN(const config::Config schedd, config_for({"SCHEDD"}));
    TRY_ASSIGN(study_.schedd, schedd::Settings::from(schedd, kSubmitHostName));

    sections.erase(sections.begin());
    std::ranges::stable_partition(sections, [](const Section& section) { return section.kind == "machines"; });
    for (Section& section : sections) TRY(read_section(section, tools));
    Workload& workload = study_.workload;
    if (study_.fleets.empty()) return Diagnostic{"the study has no machines", "add a section [machines NAME]", file};
    if (workload.streams.empty() && workload.arrivals.empty())
      return Diagnostic{"the study has no jobs", "add a section [jobs NAME], [trace FILE] or [history]", file};
    if (study_.duration > 0s && study_.duration <= study_.warm_up)
      return Diagnostic{"the study ends before its warm_up does", "give it a longer duration", file};
    std::ranges::stable_sort(workload.arrivals, {}, &Arrival::at);
    study_.warnings.insert(study_.warnings.end(), workload.warnings.begin(), workload.warnings.end());
    return std::move(study_);
  }

 private:
  Status read_top(Section& section) {
    const config::Place command_line{"the command line"};
    if (variations_.seed) section.entries.push_back({"seed", *variations_.seed, command_line});
    if (variations_.duration) section.entries.push_back({"duration", *variations_.duration, command_line});
    TRY(section.take("seed", study_.seed, 0, INT64_MAX));
    TRY(section.take("duration", study_.duration));
    TRY(section.take("warm_up", study_.warm_up));
    const std::optional<Section::Entry> named = section.take("config");
    if (variations_.config_file) {
      TRY(use_config(*variations_.config_file));
    } else if (named) {
      if (const Status used = use_config(path_named_at(named->place, named->value)); !used)
        return named->place.locate(used.error());
    }
    return section.finish();
  }

  Status use_config(const std::string& path) {
    TRY(read_file(path));
    std::string literal;
    for (const char letter : path) literal += letter == '$' ? "$(DOLLAR)" : std::string(1, letter);
    config_text_ += fmt::format("CONFIG_ROOT = {}\ninclude : {}\n", parent_of(literal), literal);
    return {};
  }

  Result<config::Config> config_for(const config::Scope& scope) const {
    TRY_ASSIGN(const config::Config config, config::Config::from_text(config_text_, scope));
    return variations_.knobs.empty() ? config : config::overlaid(config, join(variations_.knobs, "\n"), "-set");
  }

  Status read_section(Section& section, const config::Config& tools) {
    if (section.kind == "machines") return read_machines(section);
    if (section.kind == "checkpoints") return read_checkpoints(section);
    if (section.kind == "jobs") return study_.workload.add_jobs(section, tools);
    if (section.kind == "trace") return study_.workload.add_trace(section, tools, largest_machine_);
    if (section.kind == "history") return study_.workload.add_history(section);
    return section.place.problem(fmt::format("a study has no section [{}]", printable(section.kind)),
                                 "there are machines, jobs, trace, history and checkpoints");
  }

  Status read_checkpoints(Section& section) {
    CheckpointCosts& costs = study_.checkpoints;
    TRY(section.take("move_seconds", costs.move_seconds, 3600));
    TRY(section.take("freeze_seconds", costs.freeze_seconds, 3600));
    TRY(section.take_percentage("changed", costs.changed));
    TRY(section.take("link_mbits", costs.link_mbits, 1, 10'000'000));
    return section.finish();
  }

  Status read_machines(Section& section) {
    Fleet fleet{lower(section.name)};
    const bool is_word = !fleet.name.empty() && std::ranges::all_of(fleet.name, [](char letter) {
      return (letter >= 'a' && letter <= 'z') || letter == '_';
    });
    if (!is_word || std::ranges::count(study_.fleets, fleet.name, &Fleet::name) != 0)
      return section.place.problem("these machines need a name of their own, in letters", "write [machines desk]");
    std::int64_t cpus = 0, memory = 0, gpus = 0;
    TRY(section.take("count", fleet.count, 1, kMostMachines));
    TRY(section.take("cpus", cpus, 1, startd::kMaxSlots));
    TRY(section.take("memory", memory, 1, INT32_MAX));
    TRY(section.take("gpus", gpus, 0, 64));
    if (const auto owners = section.take("owners"); owners && iequals(owners->value, "office")) {
      TRY_ASSIGN(fleet.owners, OfficeHours::take_from(section));
    } else if (owners && !iequals(owners->value, "none")) {
      return owners->place.problem(fmt::format("there are no owners \"{}\"", printable(owners->value)),
                                   "write owners = office, or owners = none");
    }
    TRY(section.finish());
    if ((machines_ += fleet.count) > kMostMachines)
      return section.place.problem(fmt::format("a study has at most {} machines", kMostMachines), "give fewer");

    TRY_ASSIGN(config::Config config, config_for({"STARTD", fleet.name}));
    for (const auto& [knob, amount] : {std::pair{"NUM_CPUS", cpus}, {"MEMORY", memory}}) {
      if (amount == 0) continue;
      TRY_ASSIGN(config, config::overlaid(config, fmt::format("{} = {}", knob, amount), section.place.file));
    }
    std::vector<std::string> devices;
    while (std::ssize(devices) < gpus) devices.push_back(fmt::format("GPU-{}", devices.size()));
    if (gpus == 0) devices = config.list("MACHINE_RESOURCE_GPUs");
    TRY_ASSIGN(fleet.settings, startd::Settings::from(config, fleet.name));
    TRY_ASSIGN(fleet.layout, startd::read_layout(config, kDiskKib, devices));
    largest_machine_ = std::max(largest_machine_, fleet.cores());
    study_.fleets.push_back(std::move(fleet));
    return {};
  }

  const Variations& variations_;
  std::string config_text_{kSimulatedSite};
  std::int64_t machines_ = 0, largest_machine_ = 1;
  Study study_;
};

}  // namespace

Result<Study> read_study(std::string text, const std::string& file, const Variations& variations) {
  TRY_ASSIGN(std::vector<Section> sections, read_sections(std::move(text), file, variations.definitions));
  return StudyReader(variations).read(std::move(sections), file);
}

}  // namespace gleaner::simulator
