// The functions on strings, on lists kept in strings, and on versions.
#include <algorithm>
#include <bitset>
#include <cstring>

#include "classad/ascii.h"
#include "classad/functions.h"

namespace gleaner::classad {
namespace {

using Type = Value::Type;

class ByteSet {
 public:
  explicit ByteSet(std::string_view bytes) {
    for (const char c : bytes) bits_.set(static_cast<unsigned char>(c));
  }
  bool has(char c) const { return bits_[static_cast<unsigned char>(c)]; }

 private:
  std::bitset<256> bits_;
};

int sign(int number) { return static_cast<int>(number > 0) - static_cast<int>(number < 0); }

Value concatenate(const Call& call) {
  std::string joined;
  for (std::size_t i = 0; i < call.size(); ++i) {
    const Value part = call.text_of(call[i]);
    if (part.type() != Type::string) return wrong(part);
    joined += text(part);
  }
  return call.string(joined);
}

// join(list), join(separator, list) or join(separator, item...).
Value join(const Call& call) {
  std::vector<Value> items = call.all();
  Value separator = Value::of("");
  if (!items.empty() && (items.size() > 1 || items[0].type() != Type::list)) {
    separator = call.text_of(items[0]);
    items.erase(items.begin());
  }
  if (separator.is_error()) return separator;
  if (items.size() == 1 && items[0].type() == Type::list) {
    const Value list = std::move(items[0]);
    items.clear();
    for (std::size_t i = 0; i < Evaluator::items(list).size(); ++i) items.push_back(call.item(list, i));
  }
  const bool has_separator = !separator.is_undefined();
  const std::string_view between = separator.as_string_view().value_or("");
  std::string joined;
  bool any_defined = false;
  for (const Value& item : items) {
    if (item.is_undefined()) continue;
    const Value part = call.text_of(item);
    if (part.is_error() || !call.evaluator.spend_reading(between.size())) return Value::error();
    joined.append(joined.empty() ? "" : between).append(text(part));
    any_defined = true;
  }
  return any_defined || (items.empty() && has_separator) ? call.string(joined) : Value();
}

Value substring(const Call& call) {
  const std::vector<Value> values = call.all();
  if (std::any_of(values.begin(), values.end(), [](const Value& value) { return value.is_undefined(); })) return {};
  if (values[0].type() != Type::string || values[1].type() != Type::integer || values.back().type() != Type::integer) {
    return Value::error();
  }
  // A negative offset or length counts from the end.
  const auto within = [](std::int64_t count, std::string_view whole) {
    return static_cast<std::size_t>(
        std::clamp<std::int64_t>(count < 0 ? count + std::ssize(whole) : count, 0, std::ssize(whole)));
  };
  std::string_view rest = text(values[0]);
  rest.remove_prefix(within(*values[1].as_int(), rest));
  return call.string(values.size() == 3 ? rest.substr(0, within(*values[2].as_int(), rest)) : rest);
}

template <char (*kConvert)(char)>
Value change_case(const Call& call) {
  const Value value = call.text_of(call[0]);
  if (value.type() != Type::string) return wrong(value);
  std::string changed(text(value));
  for (char& c : changed) c = kConvert(c);
  return call.string(changed);
}

int compare_exactly(std::string_view a, std::string_view b) { return sign(a.compare(b)); }

int compare_versions(std::string_view a, std::string_view b) {
  return sign(strverscmp(std::string(a).c_str(), std::string(b).c_str()));
}

template <int (*kCompare)(std::string_view, std::string_view)>
Value compare(const Call& call) {
  const Value a = call.text_of(call[0]);
  const Value b = call.text_of(call[1]);
  if (a.is_undefined() || b.is_undefined()) return {};
  return a.is_error() || b.is_error() ? Value::error() : Value::of(kCompare(text(a), text(b)));
}

template <Op kOp>
Value version_is(const Call& call) {
  return call.evaluator.combine(kOp, compare<compare_versions>(call), Value::of(0));
}

Value version_in_range(const Call& call) {
  const Value values[] = {call.text_of(call[0]), call.text_of(call[1]), call.text_of(call[2])};
  if (values[1].is_undefined() || values[2].is_undefined()) return {};
  if (!all_strings(values)) return Value::error();
  return Value::of(compare_versions(text(values[1]), text(values[0])) <= 0 &&
                   compare_versions(text(values[0]), text(values[2])) <= 0);
}

// Within a run of delimiters, each repeat of one that is not a blank makes an empty field.
Value split(const Call& call) {
  const std::vector<Value> values = call.all();
  if (!all_strings(values) || !call.evaluator.spend(text(values[0]).size() / 4)) return Value::error();
  const std::string_view whole = text(values[0]);
  const ByteSet delimiters(values.size() == 2 ? text(values[1]) : ", \t");
  std::vector<Value> fields;
  std::size_t at = 0;

  while (at < whole.size() && call.evaluator.spend(2)) {
    const std::size_t start = at;
    while (at < whole.size() && !delimiters.has(whole[at])) ++at;
    if (at > start) fields.push_back(call.string(whole.substr(start, at - start)));
    for (char previous = '\0'; at < whole.size() && delimiters.has(whole[at]); ++at) {
      if (is_space(whole[at])) continue;
      if (whole[at] == previous && call.evaluator.spend(2)) fields.push_back(Value::of(""));
      previous = whole[at];
    }
  }
  return call.list(std::move(fields));
}

// Without an @, a user's name is all user and a slot's is all host.
template <bool kBareIsFirst>
Value split_at_sign(const Call& call) {
  const Value value = call[0];
  if (value.type() != Type::string) return Value::error();
  const std::string_view whole = text(value);
  const std::size_t at = whole.find('@');
  if (at != std::string_view::npos) return call.list({Value::of(whole.substr(0, at)), Value::of(whole.substr(at + 1))});
  return kBareIsFirst ? call.list({value, Value::of("")}) : call.list({Value::of(""), value});
}

// The tests of membership cut at any white space.
constexpr std::string_view kMemberDelimiters = ", \t\r\n";

std::string_view delimiters_at(std::span<const Value> values, std::size_t index,
                               std::string_view usual = kListDelimiters) {
  return index < values.size() ? values[index].as_string_view().value_or(usual) : usual;
}

std::vector<std::string_view> untrimmed_list(const Call& call, std::string_view whole, std::string_view delimiters) {
  const ByteSet ends(delimiters);
  std::vector<std::string_view> items;
  if (!call.evaluator.spend(whole.size() / 8)) return items;
  for (std::size_t start = 0, at = 0; at <= whole.size(); ++at) {
    if (at < whole.size() && !ends.has(whole[at])) continue;
    if (at > start && call.evaluator.spend(2)) items.push_back(whole.substr(start, at - start));
    start = at + 1;
  }
  return items;
}

Value string_list_size(const Call& call) {
  const std::vector<Value> values = call.all();
  if (!all_strings(values)) return Value::error();
  return Value::of(string_list(call, text(values[0]), delimiters_at(values, 1)).size());
}

template <Summary kSummary>
Value string_list_summary(const Call& call) {
  constexpr bool kAdds = kSummary == Summary::sum || kSummary == Summary::average;
  const std::vector<Value> values = call.all();
  if (!all_strings(values)) return Value::error();
  const auto items = string_list(call, text(values[0]), delimiters_at(values, 1));
  if (items.empty()) return kAdds ? Value::of(0.0) : Value();
  std::optional<double> result;
  bool integers = true;
  for (const std::string_view item : items) {
    const auto number = to_real(Value::of(item));
    if (!number) return Value::error();
    integers = integers && item.find_first_not_of("+-0123456789") == std::string_view::npos;
    if (kAdds) {
      result = result.value_or(0) + *number;
    } else if (!result || (kSummary == Summary::minimum ? *number < *result : *number > *result)) {
      result = number;
    }
  }
  const Value summary = Value::of(*result / (kSummary == Summary::average ? static_cast<double>(items.size()) : 1));
  return integers && summary.as_int() ? Value::of(*summary.as_int()) : summary;
}

// For the functions that take an undefined list as an empty one, unless both of their operands are undefined.
std::optional<Value> refuse_lenient(std::span<const Value> values) {
  for (const Value& value : values) {
    if (value.type() != Type::string && !value.is_undefined()) return Value::error();
  }
  return values[0].is_undefined() && values[1].is_undefined() ? std::optional(Value()) : std::nullopt;
}

template <int (*kCompare)(std::string_view, std::string_view)>
Value string_list_member(const Call& call) {
  const std::vector<Value> values = call.all();
  if (auto refusal = refuse_lenient(values)) return *refusal;
  const std::string_view wanted = values[0].as_string_view().value_or("");
  const std::string_view delimiters = delimiters_at(values, 2, kMemberDelimiters);
  for (const auto item : string_list(call, values[1].as_string_view().value_or(""), delimiters)) {
    if (kCompare(item, wanted) == 0) return Value::of(true);
  }
  return Value::of(false);
}

// How many of `items` are among `others`.
std::size_t count_common(std::span<const std::string_view> items, std::vector<std::string_view> others,
                         int (*order)(std::string_view, std::string_view)) {
  const auto before = [order](std::string_view a, std::string_view b) { return order(a, b) < 0; };
  std::sort(others.begin(), others.end(), before);
  return static_cast<std::size_t>(std::count_if(items.begin(), items.end(), [&](std::string_view item) {
    return std::binary_search(others.begin(), others.end(), item, before);
  }));
}

template <int (*kCompare)(std::string_view, std::string_view)>
Value string_list_subset(const Call& call) {
  const std::vector<Value> values = call.all();
  if (auto refusal = refuse_lenient(values)) return *refusal;
  const std::string_view delimiters = delimiters_at(values, 2, kMemberDelimiters);
  const auto items = string_list(call, values[0].as_string_view().value_or(""), delimiters);
  auto others = string_list(call, values[1].as_string_view().value_or(""), delimiters);
  return Value::of(count_common(items, std::move(others), kCompare) == items.size());
}

// Unlike the others, it does not trim its items.
Value string_lists_intersect(const Call& call) {
  const std::vector<Value> values = call.all();
  if (auto result = exceptional(values)) return *result;
  if (!all_strings(values)) return Value::error();
  const std::string_view delimiters = delimiters_at(values, 2).empty() ? kListDelimiters : delimiters_at(values, 2);
  const auto items = untrimmed_list(call, text(values[0]), delimiters);
  return Value::of(count_common(items, untrimmed_list(call, text(values[1]), delimiters), compare_exactly) > 0);
}

constexpr Function kStringFunctions[] = {
    {"strcat", 0, Function::kMany, concatenate},
    {"join", 0, Function::kMany, join},
    {"substr", 2, 3, substring},
    {"toUpper", 1, 1, change_case<upper>},
    {"toLower", 1, 1, change_case<lower>},
    {"strcmp", 2, 2, compare<compare_exactly>},
    {"stricmp", 2, 2, compare<compare_folded>},
    {"split", 1, 2, split},
    {"splitUserName", 1, 1, split_at_sign<true>},
    {"splitSlotName", 1, 1, split_at_sign<false>},
    {"stringListSize", 1, 2, string_list_size},
    {"stringListSum", 1, 2, string_list_summary<Summary::sum>},
    {"stringListAvg", 1, 2, string_list_summary<Summary::average>},
    {"stringListMin", 1, 2, string_list_summary<Summary::minimum>},
    {"stringListMax", 1, 2, string_list_summary<Summary::maximum>},
    {"stringListMember", 2, 3, string_list_member<compare_exactly>},
    {"stringListIMember", 2, 3, string_list_member<compare_folded>},
    {"stringListSubsetMatch", 2, 3, string_list_subset<compare_exactly>},
    {"stringListISubsetMatch", 2, 3, string_list_subset<compare_folded>},
    {"stringListsIntersect", 2, 3, string_lists_intersect},
    {"versioncmp", 2, 2, compare<compare_versions>},
    {"versionLT", 2, 2, version_is<Op::less>},
    {"versionLE", 2, 2, version_is<Op::less_equal>},
    {"versionEQ", 2, 2, version_is<Op::equal>},
    {"versionGE", 2, 2, version_is<Op::greater_equal>},
    {"versionGT", 2, 2, version_is<Op::greater>},
    {"version_in_range", 3, 3, version_in_range},
};

}  // namespace

std::span<const Function> string_functions() { return kStringFunctions; }

std::vector<std::string_view> string_list(const Call& call, std::string_view text, std::string_view delimiters) {
  std::vector<std::string_view> items = untrimmed_list(call, text, delimiters);
  std::transform(items.begin(), items.end(), items.begin(), trimmed);
  std::erase(items, "");
  return items;
}

}  // namespace gleaner::classad
