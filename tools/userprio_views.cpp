#include "tools/userprio_views.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"
#include "job/attributes.h"
#include "job/charge.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;

// One line of the table: a submitter, a group or the total.
struct Share {
  enum class Kind : std::uint8_t { group, submitter, total };

  const ClassAd& ad;
  Kind kind = Kind::submitter;
  UnixTime now = 0;
  std::size_t width = 0;  // Of the cell at hand.

  std::string real(const char* name, double scale = 1) const {
    const std::optional<double> value = ad.get_real(name);
    if (!value) return "";
    const std::string plain = fmt::format("{:.2f}", *value * scale);
    return plain.size() <= width ? plain : fmt::format("{:.{}g}", *value * scale, std::min<std::size_t>(width - 5, 6));
  }
  std::string whole(const char* name) const { return ad.contains(name) ? std::to_string(number_of(ad, name)) : ""; }
  std::string date(const char* name) const {
    return number_of(ad, name) > 0 ? local_time(number_of(ad, name), "%m/%d/%Y %H:%M") : "";
  }
  std::string surplus() const {
    if (kind == Kind::total) return "ByQuota";
    return text_of(ad, "Name") == "<none>" ? "yes" : text_of(ad, "SurplusPolicy");
  }
  std::string since_last_use() const {
    if (kind != Kind::total && number_of(ad, "ResourcesUsed") > 0) return "<now>";
    if (number_of(ad, "LastUsageTime") <= 0) return "";
    const std::string text = duration_text(std::max<std::int64_t>(0, now - number_of(ad, "LastUsageTime")));
    return text.substr(0, text.rfind(':'));
  }
};

// The options that show a column.
enum ShareView : std::uint8_t { kMostView = 1, kPriorityView = 2, kUsageView = 4, kQuotasView = 8, kFloorsView = 16 };

struct ShareColumn {
  std::string_view above, heading;
  int width;  // As in printf.
  int views;
  bool only_with_groups;
  std::string (*cell)(const Share&);
};

constexpr ShareColumn kShareColumns[] = {
    {"Effective", "Quota", 9, kQuotasView, true, [](const Share& s) { return s.real("EffectiveQuota"); }},
    {"Config", "Quota", 9, kMostView | kQuotasView, true, [](const Share& s) { return s.real("ConfigQuota"); }},
    {"Use", "Surplus", -7, kMostView | kQuotasView, true, [](const Share& s) { return s.surplus(); }},
    {"Subtree", "Quota", 9, kQuotasView, true, [](const Share& s) { return s.real("SubtreeQuota"); }},
    {"Effective", "Priority", 12, kMostView | kPriorityView, false, [](const Share& s) { return s.real("Priority"); }},
    {"Real", "Priority", 8, kPriorityView, false,
     [](const Share& s) { return s.real("Priority", 1 / std::max(1.0, s.ad.get_real("PriorityFactor").value_or(1))); }},
    {"Priority", "Factor", 9, kMostView | kPriorityView, false,
     [](const Share& s) { return s.real("PriorityFactor"); }},
    {"Wghted", "In Use", 6, kMostView | kUsageView, false,
     [](const Share& s) { return s.whole("WeightedResourcesUsed"); }},
    {"Total Usage", "(wghted-hrs)", 12, kMostView | kUsageView, false,
     [](const Share& s) { return s.real("WeightedAccumulatedUsage", 1.0 / 3600); }},
    {"Usage", "Start Time", 16, kUsageView, false, [](const Share& s) { return s.date("BeginUsageTime"); }},
    {"Last", "Usage Time", 16, kUsageView, false, [](const Share& s) { return s.date("LastUsageTime"); }},
    {"Time Since", "Last Usage", 10, kMostView, false, [](const Share& s) { return s.since_last_use(); }},
    {"Weighted", "Requested", 10, kMostView | kQuotasView, true,
     [](const Share& s) { return s.kind == Share::Kind::group ? s.whole("Requested") : ""; }},
    {"Submitter", "Floor", 9, kFloorsView, false,
     [](const Share& s) { return number_of(s.ad, "Floor") > 0 ? s.whole("Floor") : ""; }},
    {"Submitter", "Ceiling", 9, kMostView, false,
     [](const Share& s) { return s.ad.get_int("Ceiling") >= 0 ? s.whole("Ceiling") : ""; }},
};

bool is_group(const ClassAd& ad) { return ad.get_bool("IsAccountingGroup") == true; }

std::string group_of(const ClassAd& ad) { return text_of(ad, is_group(ad) ? "Name" : "AccountingGroup"); }

void add_usage(ClassAd& total, const ClassAd& part) {
  for (const char* name : {"ResourcesUsed", "WeightedResourcesUsed", "WeightedAccumulatedUsage", "Requested"})
    total.set(name, total.get_real(name).value_or(0) + part.get_real(name).value_or(0));
}

void roll_up(std::vector<ClassAd>& ads) {
  const std::vector<ClassAd> parts = ads;
  for (ClassAd& outer : ads) {
    if (!is_group(outer)) continue;
    for (const ClassAd& part : parts) {
      if (is_group(part) && istarts_with(group_of(part), group_of(outer) + ".")) add_usage(outer, part);
    }
  }
}

std::vector<const ShareColumn*> share_columns(int views, bool with_groups) {
  std::vector<const ShareColumn*> columns;
  for (const ShareColumn& column : kShareColumns) {
    if ((column.views & views) != 0 && (with_groups || !column.only_with_groups)) columns.push_back(&column);
  }
  return columns;
}

}  // namespace

void show_priorities(std::vector<ClassAd> ads, const Arguments& arguments, UnixTime since, const Page& page) {
  int views = arguments.has("all") ? kMostView | kPriorityView | kUsageView | kQuotasView : 0;
  for (const auto& [option, view] :
       {std::pair{"most", kMostView}, {"priority", kPriorityView}, {"usage", kUsageView}, {"quotas", kQuotasView}}) {
    if (arguments.has(option)) views |= view;
  }
  if (views == 0) views = kMostView;
  if (arguments.has("grouprollup")) roll_up(ads);
  if (views == kPriorityView) std::erase_if(ads, is_group);
  const bool has_groups = std::ranges::any_of(ads, is_group), groups_first = arguments.has("grouporder");
  const bool nested = has_groups && !groups_first && !arguments.has("flat");
  const bool root_first = !nested || views == kQuotasView || views == kUsageView;
  const auto order = [&](const ClassAd& ad) {
    const std::string group = groups_first && !is_group(ad) ? "" : lower(group_of(ad));
    return std::tuple(groups_first && !is_group(ad), (group == "<none>") != root_first, group, !is_group(ad),
                      ad.get_real("Priority"), text_of(ad, job::attr::kName));
  };
  std::ranges::sort(ads, {}, order);

  const bool has_floors = std::ranges::any_of(ads, [](const ClassAd& ad) { return number_of(ad, "Floor") > 0; });
  if (has_floors && (views & kMostView) != 0) views |= kFloorsView;
  const auto columns = share_columns(views, has_groups || arguments.has("quotas"));
  std::vector<Row> rows;
  const auto add_row = [&](const std::string& name, Share share) {
    Row& row = rows.emplace_back(Row{printable(name)});
    for (const ShareColumn* column : columns) {
      share.width = static_cast<std::size_t>(std::abs(column->width));
      row.push_back(printable(column->cell(share)));
    }
  };
  ClassAd total;
  add_usage(total, {});
  std::size_t submitters = 0;
  UnixTime updated = ads.empty() ? page.now : 0;
  for (const ClassAd& ad : ads) {
    updated = std::max(updated, number_of(ad, job::attr::kLastHeardFrom));
    std::string name = text_of(ad, job::attr::kName);
    if (!is_group(ad)) {
      ++submitters;
      add_usage(total, ad);
      if (views == kQuotasView) continue;
      if (nested) name = "  " + name.substr(istarts_with(name, group_of(ad) + ".") ? group_of(ad).size() + 1 : 0);
    }
    add_row(name, {ad, is_group(ad) ? Share::Kind::group : Share::Kind::submitter, page.now});
  }
  total.set("LastUsageTime", since);
  add_row(fmt::format("Number of users: {}", submitters), {total, Share::Kind::total, page.now});

  std::size_t name_width = nested ? 20 : 0;
  for (const Row& row : rows) name_width = std::max(name_width, row[0].size());
  std::string above = fmt::format("{:<{}}", nested ? "Group" : "", name_width);
  std::string heading = fmt::format("{:<{}}",
                                    views == kQuotasView ? (nested ? "Name" : "Group Name")
                                    : nested             ? "  User Name"
                                                         : "User Name",
                                    name_width);
  std::string rule(name_width, '-');
  for (const ShareColumn* column : columns) {
    above += fmt::format(" {:^{}}", column->above, std::abs(column->width));
    heading += fmt::format(" {:^{}}", column->heading, std::abs(column->width));
    rule += " " + std::string(static_cast<std::size_t>(std::abs(column->width)), '-');
  }
  page.write(fmt::format("Last Priority Update: {}\n{}\n{}\n{}\n", date_text(updated), above, heading, rule));
  for (const Row& row : rows) {
    std::string line = fmt::format("{:<{}}", row[0], name_width);
    for (std::size_t each = 0; each < columns.size(); ++each) {
      const int width = columns[each]->width;
      line += width < 0 ? fmt::format(" {:<{}}", row[each + 1], -width) : fmt::format(" {:>{}}", row[each + 1], width);
    }
    page.write((&row == &rows.back() ? rule + "\n" : "") + line + "\n");
  }
}

void show_claims(const std::string& submitter, std::span<const ClassAd> claims, const Page& page) {
  std::multimap<std::string, UnixTime> held;
  for (const ClassAd& claim : claims) {
    if (job::submitter_of(claim) == submitter) held.emplace(text_of(claim, "Slot"), number_of(claim, "StartTime"));
  }
  Table table({{"Resource Name", -31}, {"Start Time", 11}, {"Match Time", 12}}, page.write);
  table.add({"-------------", "----------", "----------"});
  for (const auto& [slot, start] : held)
    table.add({slot, date_text(start), duration_text(std::max<std::int64_t>(0, page.now - start))});
  table.add({"-------------", "----------", "----------"});
  table.finish();
  page.write(fmt::format("Number of Resources Used: {}\n", held.size()));
}

}  // namespace gleaner::tools
