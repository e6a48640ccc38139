// job/description.h: what a submit description has said so far, as seen by the job that is being made.
// It holds the macros and the variables of the queue statement, and remembers which assignments nothing has used.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "config/config.h"
#include "config/macros.h"
#include "job/commands.h"
#include "job/ids.h"

namespace gleaner::job {

struct Submission;

// Which job of a queue statement is being made.
struct QueueItem {
  JobId id;
  std::int64_t step = 0;
  std::int64_t row = 0;
  std::vector<std::string> values;  // One for each of the statement's variables.
};

class Description {
 public:
  using Names = std::set<std::string, CaseLess>;

  Description(const Submission& submission, const config::Config& config);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  // +Name and -Name are other spellings of MY.Name.
  Status assign(std::string_view name, std::string_view value, const config::Place& place);
  void begin_queue(std::vector<std::string> variables, config::Place place);
  void end_queue() { variables_.clear(); }

  QueueItem position;
  bool has_nodes = false;  // Then $(Node) has a value.

  // Expanded and trimmed. Sets `varies` if another job of this statement may get another value.
  Result<std::string> value(std::string_view name, bool& varies);
  config::Expansion expansion();
  const config::Macros& macros() const { return macros_; }

  // The spellings under which a command was given, the weightiest first.
  std::span<const std::string> spellings(std::string_view command) const;
  // Where it was assigned, or else the queue statement.
  const config::Place& place_of(std::string_view name) const;
  const Names& custom_attributes() const { return custom_attributes_; }  // Without "MY.".
  const Names& custom_resources() const { return custom_resources_; }    // Without "request_".

  // A warning for each assignment that had no effect.
  std::vector<Diagnostic> unused() const;

 private:
  void classify(const std::string& name);
  std::optional<std::string> live_value(std::string_view name);

  config::Macros macros_;
  std::vector<std::string> variables_;
  config::Place queue_place_;
  std::unordered_map<std::string_view, std::vector<std::string>> spellings_;
  Names custom_attributes_, custom_resources_;
  std::map<std::string, std::int64_t, CaseLess> unused_;  // With the number of queue statements before it.
  std::int64_t queues_ = 0;
  bool used_live_value_ = false;
};

}  // namespace gleaner::job
