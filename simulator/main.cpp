// gleaner-simulator, which carries out `gleaner simulate`. Its arguments are that tool's, each as NAME=VALUE.
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "base/fd.h"
#include "base/files.h"
#include "simulator/report.h"
#include "simulator/simulation.h"

namespace gleaner::simulator {
namespace {

struct Request {
  std::string study, plot;
  bool json = false;
  Variations variations;
};

Result<Request> read_request(const std::vector<std::string>& words) {
  Request request;
  for (const std::string& word : words) {
    const std::string name = word.substr(0, word.find('='));
    const std::string value = word.substr(std::min(name.size() + 1, word.size()));
    if (name == "study") request.study = value;
    if (name == "plot") request.plot = value;
    if (name == "json") request.json = true;
    if (name == "define") request.variations.definitions.push_back(value);
    if (name == "set") request.variations.knobs.push_back(value);
    if (name == "config") request.variations.config_file = value;
    if (name == "seed") request.variations.seed = value;
    if (name == "duration") request.variations.duration = value;
  }
  if (request.study.empty()) return Diagnostic{"this program is started by `gleaner simulate`", "run that instead"};
  return request;
}

void print_warnings(const std::vector<Diagnostic>& warnings) {
  for (const Diagnostic& warning : warnings) fmt::print(stderr, "{}\n", render(warning, "warning"));
}

Status carry_out(const std::vector<std::string>& words) {
  TRY_ASSIGN(const Request request, read_request(words));
  TRY_ASSIGN(std::string text, read_file(request.study));
  TRY_ASSIGN(const Study study, read_study(std::move(text), request.study, request.variations));
  print_warnings(study.warnings);
  // Before the long wait, but without emptying an earlier plot.
  if (!request.plot.empty()) TRY(open_file(request.plot, O_WRONLY | O_CREAT));
  // The owners' hours are those of the machines' clocks.
  ::setenv("TZ", "UTC0", 1);
  ::tzset();
  TRY_ASSIGN(const Books books, simulate(study));
  print_warnings(books.refusals);
  if (!request.plot.empty()) {
    const std::string title = fmt::format("{} {}", name_of(request.study), join(request.variations.definitions, " "));
    TRY(write_file(request.plot, plot(books, std::string(trim(title)))));
  }
  return write_all(STDOUT_FILENO, request.json ? report_json(books) : report_text(books));
}

}  // namespace
}  // namespace gleaner::simulator

int main(int count, char** words) {
  const gleaner::Status done = gleaner::simulator::carry_out({words + 1, words + count});
  if (done || done.error().code == EPIPE) return 0;
  fmt::print(stderr, "{}{}\n", done.error().file.empty() ? "gleaner simulate: " : "", render(done.error()));
  return 1;
}
