#include "tools/pool_views.h"

#include <map>

#include "base/text.h"
#include "job/attributes.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;
namespace attr = job::attr;

enum class Show : std::uint8_t { text, count, load, gibibytes, duration, time_since, date, seconds };

struct PoolColumn {
  const char* heading;
  int width;
  const char* attribute;
  Show show = Show::text;
};

constexpr PoolColumn kName{"Name", -18, "Name"};
constexpr PoolColumn kLoad{"LoadAv", 6, "LoadAvg", Show::load};
constexpr PoolColumn kActivityTime{"ActvtyTime", 11, "EnteredCurrentActivity", Show::time_since};

constexpr PoolColumn kSlots[] = {
    kName,
    {"OpSys", -10, "OpSys"},
    {"Arch", -6, "Arch"},
    {"State", -9, "State"},
    {"Activity", -8, "Activity"},
    kLoad,
    {"Mem ", 4, "Memory", Show::count},
    kActivityTime,
};
constexpr PoolColumn kClaimed[] = {
    kName, {"OpSys", -11, "OpSys"},           {"Arch", -6, "Arch"},
    kLoad, {"RemoteUser", -20, "RemoteUser"}, {"ClientMachine", 0, "ClientMachine"},
};
constexpr PoolColumn kStates[] = {
    kName,
    {"Cpu", 3, "Cpus", Show::count},
    {"Mem", 5, "Memory", Show::count},
    kLoad,
    {"KbdIdle", 11, "KeyboardIdle", Show::duration},
    {"State", -9, "State"},
    {"StateTime", 11, "EnteredCurrentState", Show::time_since},
    {"Activ", -6, "Activity"},
    kActivityTime,
};
// Of the ads that machine_summaries() makes.
constexpr PoolColumn kCompact[] = {
    {"Machine", -12, "Machine"},
    {"Platform", -12, "Platform"},
    {"Slots", 5, "Slots", Show::count},
    {"Cpus", 4, "AllCpus", Show::count},
    {"Gpus", 4, "AllGPUs", Show::count},
    {"TotalGb", 8, "AllMemory", Show::gibibytes},
    {"FreCpu", 6, "FreeCpus", Show::count},
    {"FreeGb", 7, "FreeMemory", Show::gibibytes},
    {"CpuLoad", 8, "LoadAvg", Show::load},
    {"ST", 0, "ShortState"},
};
constexpr PoolColumn kSchedds[] = {
    {"Name", -15, "Name"},
    {"Machine", -12, "Machine"},
    {"RunningJobs", 11, "TotalRunningJobs", Show::count},
    {"IdleJobs", 10, "TotalIdleJobs", Show::count},
    {"HeldJobs", 10, "TotalHeldJobs", Show::count},
};
constexpr PoolColumn kSubmitters[] = {
    kName,
    {"Machine", -12, "Machine"},
    {"RunningJobs", 11, "RunningJobs", Show::count},
    {"IdleJobs", 10, "IdleJobs", Show::count},
    {"HeldJobs", 10, "HeldJobs", Show::count},
};
constexpr PoolColumn kNegotiators[] = {
    {"Name", -12, "Name"},
    {"LastCycleEnd", 12, "LastNegotiationCycleEnd0", Show::date},
    {"(Sec)", 5, "LastNegotiationCycleDuration0", Show::seconds},
    {"Slots", 7, "LastNegotiationCycleTotalSlots0", Show::count},
    {"Submitrs", 8, "LastNegotiationCycleActiveSubmitterCount0", Show::count},
    {"Jobs", 7, "LastNegotiationCycleNumIdleJobs0", Show::count},
    {"Matches", 7, "LastNegotiationCycleMatches0", Show::count},
    {"Rejections", 10, "LastNegotiationCycleRejections0", Show::count},
};
constexpr PoolColumn kDaemons[] = {
    kName, {"Machine", -18, "Machine"}, {"Uptime", 11, "DaemonStartTime", Show::time_since}};
constexpr PoolColumn kAny[] = {{"MyType", -18, "MyType"}, {"TargetType", -18, "TargetType"}, kName};

// In the order of PoolView.
constexpr std::span<const PoolColumn> kPoolViews[] = {kSlots,      kClaimed,     kStates,  kCompact, kSchedds,
                                                      kSubmitters, kNegotiators, kDaemons, kAny};

std::string cell(const PoolColumn& column, const ClassAd& ad, UnixTime now) {
  const classad::Name name(column.attribute);
  if (ad.evaluate(name).is_undefined()) return name == attr::kTargetType ? "None" : "[?]";
  switch (column.show) {
    case Show::count:
      return std::to_string(number_of(ad, name));
    case Show::load:
    case Show::seconds:
      return fmt::format("{:.3f}", ad.get_real(name).value_or(0));
    case Show::gibibytes:
      return fmt::format("{:.2f}", ad.get_real(name).value_or(0) / 1024);
    case Show::duration:
      return duration_text(number_of(ad, name));
    case Show::time_since: {
      // The ad's own clock may differ from ours, so go by its age when it was written, and the time since.
      const UnixTime heard = number_of(ad, attr::kLastHeardFrom);
      const UnixTime written = number_of(ad, "MyCurrentTime");
      return duration_text((heard > 0 && written > 0 ? written + now - heard : now) - number_of(ad, name));
    }
    case Show::date:
      return date_text(number_of(ad, name));
    case Show::text:
      break;
  }
  return text_of(ad, name);
}

std::string platform_of(const ClassAd& slot) { return text_of(slot, attr::kArch) + "/" + text_of(slot, attr::kOpSys); }

// An ad for each machine, in the order of their first slots. A machine's state is that of a claimed slot, if any.
std::vector<ClassAd> machine_summaries(const std::vector<ClassAd>& slots) {
  std::vector<ClassAd> summaries;
  std::map<std::string, std::size_t> places;
  for (const ClassAd& slot : slots) {
    const auto [place, is_new] = places.try_emplace(text_of(slot, attr::kMachine), summaries.size());
    if (is_new) summaries.push_back(slot);
    ClassAd& machine = summaries[place->second];
    const auto add = [&](const char* name, std::int64_t amount) {
      machine.set(name, number_of(machine, name) + amount);
    };
    const std::string state = text_of(slot, attr::kState);
    for (const auto& [resource, all, free] : {std::tuple{&attr::kCpus, "AllCpus", "FreeCpus"},
                                              {&attr::kMemory, "AllMemory", "FreeMemory"},
                                              {&attr::kGPUs, "AllGPUs", "FreeGPUs"}}) {
      add(all, number_of(slot, *resource));
      add(free, state == "Unclaimed" ? number_of(slot, *resource) : 0);
    }
    add("Slots", slot.get_bool(attr::kPartitionableSlot).value_or(false) ? 0 : 1);
    if (!is_new) {
      machine.set(attr::kLoadAvg,
                  machine.get_real(attr::kLoadAvg).value_or(0) + slot.get_real(attr::kLoadAvg).value_or(0));
    }
    if (is_new || state == "Claimed") {
      machine.set("Platform", platform_of(slot));
      machine.set(attr::kState, state);
      machine.set("ShortState", state.substr(0, 1) + lower(text_of(slot, attr::kActivity).substr(0, 1)));
    }
  }
  return summaries;
}

class PoolTable : public Listing {
 public:
  PoolTable(PoolView view, bool totals_only, Page page)
      : view_(view),
        columns_(kPoolViews[static_cast<std::size_t>(view)]),
        totals_only_(totals_only),
        page_(std::move(page)) {}

  std::vector<std::string> attributes() const override {
    std::vector<std::string> names = split("MyCurrentTime LastHeardFrom Arch OpSys State Activity");
    if (view_ == PoolView::compact)
      return split("Machine Arch OpSys State Activity Cpus Memory GPUs LoadAvg PartitionableSlot");
    for (const PoolColumn& column : columns_) names.emplace_back(column.attribute);
    return names;
  }

  void add(const ClassAd& ad) override { ads_.push_back(ad); }

  void finish() override {
    if (ads_.empty()) return;
    if (view_ == PoolView::compact) ads_ = machine_summaries(ads_);
    const bool has_totals = view_ <= PoolView::submitters;
    if (!totals_only_ || !has_totals) write_rows();
    if (has_totals) page_.write("\n");
    if (view_ <= PoolView::compact) {
      write_states();
    } else if (has_totals) {
      write_job_totals();
    }
  }

 private:
  void write_rows() const {
    std::vector<Column> headings;
    for (const PoolColumn& column : columns_) headings.push_back({column.heading, column.width});
    Table table(std::move(headings), page_.write);
    table.add({});
    for (const ClassAd& ad : ads_) {
      Row row;
      for (const PoolColumn& column : columns_) row.push_back(cell(column, ad, page_.now));
      table.add(std::move(row));
    }
    table.finish();
  }

  void write_states() const {
    constexpr std::string_view kNames[] = {"Owner",      "Claimed", "Unclaimed", "Matched",
                                           "Preempting", "Drained", "Backfill",  "BkIdle"};
    using Counts = std::map<std::string, int>;  // By state, and under "" in all.
    std::map<std::string, Counts> platforms;
    Counts total;
    for (const ClassAd& ad : ads_) {
      for (Counts* counts : {&platforms[platform_of(ad)], &total}) {
        ++(*counts)[""];
        if (const std::string state = text_of(ad, attr::kState); !state.empty()) ++(*counts)[state];
      }
    }
    std::vector<Column> headings = {{"", 14}, {"Total", 5}};
    for (const std::string_view name : kNames)
      headings.push_back({name == "Drained" ? " Drain" : std::string(name), 1});
    Table table(std::move(headings), page_.write);
    const auto add_row = [&](const std::string& label, Counts& counts) {
      Row row = {label, std::to_string(counts[""])};
      for (const std::string_view name : kNames) row.push_back(std::to_string(counts[std::string(name)]));
      table.add(std::move(row));
    };
    table.add({});
    for (auto& [platform, counts] : platforms) add_row(platform, counts);
    table.add({});
    add_row("Total", total);
    table.finish();
  }

  void write_job_totals() const {
    std::vector<Column> headings = {{"", 14}};
    Row row = {"Total"};
    for (const PoolColumn& column : columns_) {
      if (column.show != Show::count) continue;
      std::int64_t sum = 0;
      for (const ClassAd& ad : ads_) sum += number_of(ad, column.attribute);
      headings.push_back({column.attribute, 18});
      row.push_back(std::to_string(sum));
    }
    Table table(std::move(headings), page_.write);
    table.add({});
    table.add(std::move(row));
    table.finish();
  }

  PoolView view_;
  std::span<const PoolColumn> columns_;
  bool totals_only_;
  Page page_;
  std::vector<ClassAd> ads_;
};

std::string_view leading_digits(std::string_view text) {
  return {text.begin(), std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; })};
}

}  // namespace

std::unique_ptr<Listing> pool_table(PoolView view, bool totals_only, const Page& page) {
  return std::make_unique<PoolTable>(view, totals_only, page);
}

bool natural_less(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    const std::string_view left = leading_digits(a);
    const std::string_view right = leading_digits(b);
    const bool numbers = !left.empty() && !right.empty();
    if (numbers && left != right) return left.size() != right.size() ? left.size() < right.size() : left < right;
    if (a[0] != b[0]) return static_cast<unsigned char>(a[0]) < static_cast<unsigned char>(b[0]);
    a.remove_prefix(numbers ? left.size() : 1);
    b.remove_prefix(numbers ? left.size() : 1);
  }
  return a.size() < b.size();
}

}  // namespace gleaner::tools
