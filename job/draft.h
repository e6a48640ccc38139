// job/draft.h: the ad of the job that is being made, and the steps that make it from the description's commands.
// A step is run again for the next job only if a command that it read varies by job, or an attribute that it read
// has changed. So a step must take all that it knows from here, and no two steps may set the same attribute.
// The first refusal is kept, and after it the getters give nothing: steps need not check for failure.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "classad/classad.h"
#include "job/description.h"
#include "job/file_checks.h"
#include "job/submit.h"

namespace gleaner::job {

class Draft;
using Step = std::function<void(Draft&)>;

class Draft {
 public:
  using Warn = std::function<void(const Diagnostic&)>;

  Draft(const Submission& submission, const config::Config& config, Description& description, std::string folder,
        Warn warn);

  // Starts over, for a new queue statement. `defaults` shows through wherever no step sets an attribute.
  void reset(const classad::ClassAd& defaults, std::vector<Step> steps);
  // Brings the ad up to date with the description's position.
  Status update();
  const classad::ClassAd& ad() const { return ad_; }

  // A command's value, or the site's default for it. An empty value is none.
  // `command` is a name in job/commands.h, or else the whole name of a macro.
  std::optional<std::string> text(std::string_view command);
  std::optional<bool> boolean(std::string_view command);
  std::optional<std::int64_t> integer(std::string_view command, std::int64_t least = INT32_MIN,
                                      std::int64_t most = INT32_MAX);
  std::optional<classad::Expr> expression(std::string_view command);
  std::optional<classad::Expr> amount(std::string_view command);  // As SubmitCommand::Kind::amount.
  std::optional<classad::Expr> parse(std::string_view command, const std::string& value);

  // What earlier steps have set.
  bool has(const classad::Name& name);  // And it is not the literal undefined.
  const classad::Expr* find(const classad::Name& name);
  classad::Value evaluate(const classad::Name& name);
  std::string string(const classad::Name& name) { return evaluate(name).as_string().value_or(""); }
  Universe universe();

  // Does nothing to an attribute that the description sets itself, with +Name.
  void set(const classad::Name& name, classad::Expr expr);
  template <class T>
  void set(const classad::Name& name, const T& value) {
    set(name, classad::Expr::of(value));
  }
  void set_custom(const classad::Name& name, classad::Expr expr);

  // These place the complaint where the command was given.
  void refuse(std::string_view command, Diagnostic problem);
  void refuse_value(std::string_view command, std::string_view value, std::string_view fault, std::string remedy);
  void check(std::string_view command, const Status& status);
  void warn(std::string_view command, Diagnostic problem);

  const std::string& knob(std::string_view name);
  std::optional<classad::Expr> knob_expression(std::string_view name);
  const Submission& submission() const { return submission_; }
  const Description& description() const { return description_; }
  void define_node_macro(bool defined) { description_.has_nodes = defined; }
  const std::string& folder() const { return folder_; }  // The current one.
  FileChecks& files() { return files_; }

 private:
  struct Reading {
    classad::Name name;
    classad::Expr expr;  // Undefined if it was absent.
    bool presence_only = false;
  };
  struct StepState {
    Step run;
    bool always = false;
    bool done = false;
    std::vector<Reading> read;
    std::vector<classad::Name> written;
  };

  bool is_current(const StepState& step) const;
  Diagnostic locate(std::string_view command, Diagnostic problem) const;

  const Submission& submission_;
  const config::Config& config_;
  Description& description_;
  std::string folder_;
  Warn warn_;
  FileChecks files_;
  std::map<std::string, std::string, std::less<>> knobs_;
  std::unordered_map<std::string_view, std::string> site_defaults_;  // By command.
  std::unordered_map<std::string, classad::Expr> parsed_;

  classad::ClassAd defaults_, ad_;
  std::vector<StepState> steps_;
  StepState* running_ = nullptr;
  std::optional<Diagnostic> refusal_;
};

}  // namespace gleaner::job
