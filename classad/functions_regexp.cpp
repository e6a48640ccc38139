// The functions on regular expressions, which are PCRE2's, over bytes.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <memory>

#include "classad/ascii.h"
#include "classad/functions.h"

namespace gleaner::classad {
namespace {

using Type = Value::Type;
using Code = std::shared_ptr<pcre2_code>;

constexpr std::uint32_t kMaxBacktrackingKiB = 16 << 10;

// Never null, which older PCRE2 refuses even for empty text.
PCRE2_SPTR bytes(std::string_view view) { return reinterpret_cast<PCRE2_SPTR>(view.empty() ? "" : view.data()); }

std::uint32_t flags_for(std::string_view options) {
  std::uint32_t flags = 0;
  for (const char option : options) {
    if (option == 'i') flags |= PCRE2_CASELESS;
    if (option == 'm') flags |= PCRE2_MULTILINE;
    if (option == 's') flags |= PCRE2_DOTALL;
    if (option == 'x') flags |= PCRE2_EXTENDED;
  }
  return flags;
}

// Null if it does not compile. Matching tries one pattern on many ads, so each thread keeps its latest few.
Code compile(std::string_view pattern, std::uint32_t flags) {
  struct Compiled {
    std::string pattern;
    std::uint32_t flags = 0;
    Code code;
  };
  thread_local std::array<Compiled, 64> recent;
  Compiled& slot = recent[(std::hash<std::string_view>()(pattern) + flags) % recent.size()];
  if (slot.code && slot.flags == flags && slot.pattern == pattern) return slot.code;
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(bytes(pattern), pattern.size(), flags, &error, &offset, nullptr);
  if (code == nullptr) return nullptr;
  slot = {std::string(pattern), flags, Code(code, pcre2_code_free)};
  return slot.code;
}

// PCRE2's own limit starts afresh at each place in the subject, so it bounds little. Instead it calls us before each
// item of the pattern, and that is charged to the evaluation.
class Pattern {
 public:
  Pattern(Evaluator& evaluator, std::string_view pattern, std::string_view options) : evaluator_(evaluator) {
    if (!evaluator.spend(16 + pattern.size())) return;
    const std::uint32_t flags = flags_for(options);
    code_ = compile(pattern, flags | PCRE2_AUTO_CALLOUT);
    if (!code_) {
      // The calls make a pattern four times as large, perhaps too large. Then each place gets a fixed allowance.
      code_ = compile(pattern, flags);
      allowance_ = static_cast<std::uint32_t>(pattern.size());
    }
    if (!code_) return;
    data_.reset(pcre2_match_data_create_from_pattern(code_.get(), nullptr));
    context_.reset(pcre2_match_context_create(nullptr));
    if (!valid()) return;
    pcre2_set_heap_limit(context_.get(), kMaxBacktrackingKiB);
    pcre2_set_match_limit(context_.get(), allowance_ != 0 ? allowance_ : kMaxEvaluationSteps);
    pcre2_set_callout(context_.get(), charge, &evaluator_);
  }

  bool valid() const { return data_ && context_; }

  // Nothing if the pattern is not valid or takes too much work.
  std::optional<bool> search(std::string_view subject, std::size_t from = 0, std::uint32_t flags = 0) {
    if (!valid() || !evaluator_.spend(1 + allowance_ * (subject.size() - from + 1) / 8)) return std::nullopt;
    subject_ = subject;
    groups_ = pcre2_match(code_.get(), bytes(subject), subject.size(), from, flags, data_.get(), context_.get());
    if (groups_ > 0 || groups_ == PCRE2_ERROR_NOMATCH) return groups_ > 0;
    if (groups_ < PCRE2_ERROR_UTF8_ERR21) evaluator_.give_up();  // A limit, and not a subject that (*UTF) refuses.
    return std::nullopt;
  }

  // Of the last match.
  std::size_t start() const { return pcre2_get_ovector_pointer(data_.get())[0]; }
  std::size_t end() const { return pcre2_get_ovector_pointer(data_.get())[1]; }
  std::optional<std::string_view> group(int number) const {
    if (number >= groups_) return std::nullopt;
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data_.get()) + 2 * number;
    return bounds[0] < bounds[1] ? subject_.substr(bounds[0], bounds[1] - bounds[0]) : "";
  }

 private:
  // One item can scan the whole subject, and backtracking copies every group.
  static int charge(pcre2_callout_block* at, void* evaluator) {
    const std::size_t steps = 1 + at->subject_length / 1024 + at->capture_top / 16;
    return static_cast<Evaluator*>(evaluator)->spend(steps) ? 0 : PCRE2_ERROR_CALLOUT;
  }

  Evaluator& evaluator_;
  Code code_;
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data_{nullptr, pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context_{nullptr, pcre2_match_context_free};
  std::uint32_t allowance_ = 0;
  std::string_view subject_;
  int groups_ = 0;
};

std::string_view text_at(std::span<const Value> values, std::size_t index, std::string_view otherwise = "") {
  return index < values.size() ? text(values[index]) : otherwise;
}

Value verdict(std::optional<bool> matched) { return matched ? Value::of(*matched) : Value::error(); }

Value regexp(const Call& call) {
  const std::vector<Value> values = call.all();
  if (auto result = exceptional(values)) return *result;
  if (!all_strings(values)) return Value::error();
  return verdict(Pattern(call.evaluator, text(values[0]), text_at(values, 2)).search(text(values[1])));
}

Value regexp_member(const Call& call) {
  const std::vector<Value> values = call.all();
  if (auto result = exceptional(values)) return *result;
  const Value& list = values[1];
  if (values[0].type() != Type::string || list.type() != Type::list || !all_strings(std::span(values).subspan(2))) {
    return Value::error();
  }
  Pattern pattern(call.evaluator, text(values[0]), text_at(values, 2));
  Value otherwise = Value::of(false);
  for (std::size_t i = 0; i < Evaluator::items(list).size(); ++i) {
    const Value item = call.item(list, i);
    if (item.is_undefined()) {
      otherwise = item;
      continue;
    }
    const auto matched = item.type() == Type::string ? pattern.search(text(item)) : std::nullopt;
    if (!matched || *matched) return verdict(matched);
  }
  return otherwise;
}

Value string_list_regexp_member(const Call& call) {
  const std::vector<Value> values = call.all();
  if (!all_strings(values)) return Value::error();
  const auto items = string_list(call, text(values[1]), text_at(values, 2, kListDelimiters));

  std::string options(text_at(values, 3));
  std::transform(options.begin(), options.end(), options.begin(), lower);
  Pattern pattern(call.evaluator, text(values[0]), options);
  if (items.empty()) return pattern.valid() ? Value() : Value::error();
  for (const std::string_view item : items) {
    if (const auto matched = pattern.search(item); !matched || *matched) return verdict(matched);
  }
  return Value::of(false);
}

// Appends the replacement, with \0 to \9 filled in. False if it names a group that the match lacks.
bool expand(Evaluator& evaluator, const Pattern& pattern, std::string_view replacement, std::string& out) {
  if (!evaluator.spend(replacement.size() / 8)) return false;
  for (std::size_t i = 0; i < replacement.size(); ++i) {
    if (replacement[i] != '\\' || i + 1 == replacement.size() || !is_digit(replacement[i + 1])) {
      out += replacement[i];
      continue;
    }
    const auto group = pattern.group(replacement[++i] - '0');
    if (!group || !evaluator.spend_reading(group->size())) return false;
    out += *group;
  }
  return true;
}

// The option f keeps the text around the matches, and g goes on after the first.
template <bool kKeepRest, bool kEveryMatch>
Value substitute(const Call& call) {
  const std::vector<Value> values = call.all();
  if (auto result = exceptional(values)) return *result;
  if (!all_strings(values)) return Value::error();
  const std::string_view subject = text(values[1]);
  const std::string_view options = text_at(values, 3);
  const bool keep_rest = kKeepRest || options.find('f') != std::string_view::npos;
  const bool every_match = kEveryMatch || options.find('g') != std::string_view::npos;

  Pattern pattern(call.evaluator, text(values[0]), options);
  std::string out;
  std::size_t done = 0;
  std::uint32_t flags = 0;
  do {
    const std::optional<bool> matched = pattern.search(subject, done, flags);
    if (!matched) return Value::error();
    if (!*matched) break;
    if (keep_rest && pattern.start() > done) out += subject.substr(done, pattern.start() - done);
    if (!expand(call.evaluator, pattern, text(values[2]), out)) return Value::error();
    done = pattern.end();
    flags = pattern.start() == done ? PCRE2_NOTEMPTY_ATSTART : 0;
  } while (every_match);
  if (keep_rest) out += subject.substr(done);
  return call.string(out);
}

constexpr Function kRegexpFunctions[] = {
    {"regexp", 2, 3, regexp},
    {"regexpMember", 2, 3, regexp_member},
    {"regexps", 3, 4, substitute<false, false>},
    {"replace", 3, 4, substitute<true, false>},
    {"replaceAll", 3, 4, substitute<true, true>},
    {"stringList_regexpMember", 2, 4, string_list_regexp_member},
};

}  // namespace

std::span<const Function> regexp_functions() { return kRegexpFunctions; }

std::optional<bool> matches_ignoring_case(Evaluator& evaluator, std::string_view pattern, std::string_view subject) {
  return Pattern(evaluator, pattern, "i").search(subject);
}

}  // namespace gleaner::classad
