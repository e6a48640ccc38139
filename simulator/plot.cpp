#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "simulator/chance.h"
#include "simulator/report.h"

namespace gleaner::simulator {
namespace {

constexpr double kLeft = 64, kPlotWidth = 720, kLegendWidth = 200;
constexpr double kTitleHeight = 40, kPanelHeight = 140, kAbovePanel = 28, kBelowPanel = 30;
constexpr std::size_t kPoints = 360;
constexpr std::size_t kLongestLabel = 24;

// Okabe and Ito's colours, which the colour-blind can tell apart.
constexpr std::string_view kBlue = "#0072b2", kSky = "#56b4e9", kGreen = "#009e73", kYellow = "#f0e442",
                           kOrange = "#e69f00", kRed = "#d55e00", kPink = "#cc79a7", kGrey = "#cfcfcf";
constexpr std::array kAccountColours{kBlue, kOrange, kGreen, kPink, kSky, kRed, kYellow};

struct Band {
  std::string label;
  std::string_view colour;
  std::vector<double> values;
};

// Bytes that are not UTF-8 would make the whole picture unreadable, so only whole characters pass.
std::string as_xml(const std::string& text, std::size_t most_characters) {
  const std::string plain = printable(text);
  std::string xml;
  for (std::size_t at = 0; at < plain.size(); ++at) {
    if (most_characters-- == 0) return xml + "...";
    const auto first = static_cast<unsigned char>(plain[at]);
    const std::size_t more = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : first >= 0xc0 ? 1 : 0;
    unsigned code = more == 0 ? first : first & (0x3fU >> more);
    std::size_t found = 0;
    for (; found < more && (plain[at + 1] & 0xc0) == 0x80; ++found) code = code << 6 | (plain[++at] & 0x3f);
    const bool valid = first < 0x80 || (more > 0 && found == more && code >= 0xa0 && code <= 0x10ffff &&
                                        (code < 0xd800 || code > 0xdfff) && code != 0xfffe && code != 0xffff);
    const bool is_markup = code == '<' || code == '>' || code == '&';
    xml += first < 0x80 && !is_markup ? std::string(1, plain[at]) : fmt::format("&#{};", valid ? code : 0xfffd);
  }
  return xml;
}

// 1, 2 or 5 times a power of ten, and no less than 1.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(std::max(least, 1.0))));
  return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

class Picture {
 public:
  explicit Picture(const Books& books) : books_(books) {}

  std::vector<double> means(const Series& series) const { return series.means(books_.end, kPoints); }

  // The bands are stacked, with the first at the bottom.
  void add_panel(std::string_view heading, const std::vector<Band>& bands, double least_top) {
    top_ = height_ + kAbovePanel;
    height_ = top_ + kPanelHeight + kBelowPanel;
    std::vector<std::vector<double>> edges{std::vector<double>(kPoints)};
    for (const Band& band : bands) {
      edges.push_back(edges.back());
      for (std::size_t at = 0; at < kPoints; ++at) edges.back()[at] += band.values[at];
    }
    most_ = std::max({least_top, 1.0, std::ranges::max(edges.back())});
    label(kLeft, top_ - 8, heading, R"(font-weight="bold")");
    for (std::size_t at = bands.size(); at > 0; --at) {
      fill_up_to(edges[at], bands[at - 1].colour);
      const double y = top_ + 17.0 * static_cast<double>(bands.size() - at);
      body_ += fmt::format("<rect x=\"{}\" y=\"{}\" width=\"12\" height=\"12\" fill=\"{}\"/>\n",
                           kLeft + kPlotWidth + 14, y, bands[at - 1].colour);
      label(kLeft + kPlotWidth + 32, y + 10, as_xml(bands[at - 1].label, kLongestLabel));
    }
    draw_amounts();
    draw_times();
  }

  std::string svg(const std::string& title) const {
    return fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
        "font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n<title>{2}</title>\n"
        "<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n"
        "<text x=\"{3}\" y=\"28\" font-size=\"16\" font-weight=\"bold\">{2}</text>\n{4}</svg>\n",
        kLeft + kPlotWidth + kLegendWidth, height_, as_xml(title, 90), kLeft, body_);
  }

 private:
  double x_of(Duration time) const { return kLeft + kPlotWidth * seconds_in(time) / seconds_in(books_.end); }
  double y_of(double amount) const { return top_ + kPanelHeight * (1 - amount / most_); }

  void label(double x, double y, std::string_view text, std::string_view style = "") {
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, text);
  }

  void line(double x, double y, char direction, double length, std::string_view style) {
    body_ += fmt::format("<path d=\"M{:.1f} {:.1f}{}{}\" stroke=\"#222\" {}/>\n", x, y, direction, length, style);
  }

  void fill_up_to(const std::vector<double>& edge, std::string_view colour) {
    body_ += fmt::format(R"(<path fill="{}" d="M{} {})", colour, kLeft, y_of(0));
    for (std::size_t at = 0; at < kPoints; ++at) {
      const auto y = [&](std::size_t point) { return std::round(2 * y_of(edge[point])) / 2; };
      if (at + 1 < kPoints && y(at) == y(at + 1)) continue;
      body_ += fmt::format("V{}H{}", y(at), kLeft + kPlotWidth * static_cast<double>(at + 1) / kPoints);
    }
    body_ += fmt::format("V{}z\"/>\n", y_of(0));
  }

  void draw_amounts() {
    const double step = round_step(most_ / 5);
    for (int mark = 0; mark * step <= most_; ++mark) {
      line(kLeft, y_of(mark * step), 'h', kPlotWidth, mark == 0 ? "" : R"(stroke-opacity="0.15")");
      label(kLeft - 6, y_of(mark * step) + 4, fmt::format("{:.0f}", mark * step), R"(text-anchor="end")");
    }
  }

  void draw_times() {
    constexpr std::array<Duration, 9> kSteps{1min, 5min, 15min, 1h, 3h, 6h, kDay, 2 * kDay, kWeek};
    const auto fits = std::ranges::find_if(kSteps, [this](Duration step) { return books_.end / step <= 10; });
    const Duration step = fits != kSteps.end() ? *fits : (books_.end / (10 * kWeek) + 1) * kWeek;
    for (Duration time{}; time <= books_.end; time += step) {
      line(x_of(time), y_of(0), 'v', 4, "");
      label(x_of(time), y_of(0) + 17,
            step < kDay ? fmt::format("{}:{:02}", time / 1h, time / 1min % 60) : fmt::format("day {}", time / kDay),
            R"(text-anchor="middle")");
    }
    if (books_.counted_from == 0s) return;
    line(x_of(books_.counted_from), top_, 'v', kPanelHeight, R"(stroke-dasharray="4 3")");
  }

  const Books& books_;
  std::string body_;
  double height_ = kTitleHeight, top_ = 0, most_ = 1;
};

std::vector<Band> bands_of_use(const Books& books, const Picture& picture) {
  std::vector<Band> bands{{"work that was kept", kBlue, picture.means(books.kept)},
                          {"under way at the end", kSky, picture.means(books.unsaved)},
                          {"lost to eviction", kRed, picture.means(books.lost)},
                          {"checkpoints and restores", kYellow, picture.means(books.checkpointing)}};
  std::vector<double> idle = picture.means(books.offered);
  for (const Band& band : bands) {
    for (std::size_t at = 0; at < kPoints; ++at) idle[at] = std::max(idle[at] - band.values[at], 0.0);
  }
  bands.push_back({"offered, with no job", kGrey, std::move(idle)});
  return bands;
}

std::vector<Band> bands_of_shares(const Books& books, const Picture& picture) {
  std::vector<const std::pair<const std::string, Account>*> accounts;
  accounts.reserve(books.accounts.size());
  for (const auto& entry : books.accounts) accounts.push_back(&entry);
  if (accounts.size() > kAccountColours.size())
    std::ranges::stable_sort(accounts, {}, [](const auto* entry) { return -entry->second.held.hours(); });
  std::vector<Band> bands;
  for (const auto* entry : accounts) {
    std::vector<double> held = picture.means(entry->second.held);
    if (bands.size() < kAccountColours.size()) {
      bands.push_back({entry->first, kAccountColours[bands.size()], std::move(held)});
      continue;
    }
    if (bands.size() == kAccountColours.size()) bands.push_back({"the others", kGrey, std::vector<double>(kPoints)});
    for (std::size_t at = 0; at < kPoints; ++at) bands.back().values[at] += held[at];
  }
  return bands;
}

}  // namespace

std::string plot(const Books& books, const std::string& title) {
  Picture picture(books);
  const auto cores = static_cast<double>(books.cores);
  picture.add_panel("Cores that policy offered, by what became of them", bands_of_use(books, picture), cores);
  picture.add_panel("Cores held, by whose jobs", bands_of_shares(books, picture), cores);
  picture.add_panel("Jobs in line", {{"waiting for a slot", kGreen, picture.means(books.waiting)}}, 0);
  return picture.svg(title);
}

}  // namespace gleaner::simulator
