// base/result.h: failures as values. Assertions are for our own broken invariants.
#pragma once

#include <cassert>
#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace gleaner {

// What went wrong, what to do about it, and where.
struct Diagnostic {
  std::string cause;
  std::string remedy;
  std::string file;
  int line = 0;
  int code = 0;  // An errno value, where the system gave one.
};

// "sweep.sub:7: error: CAUSE\n  fix: REMEDY", leaving out the parts that are empty.
std::string render(const Diagnostic& diagnostic, std::string_view severity = "error");
// "CAUSE; REMEDY", for a log line or a hold reason.
std::string one_line(const Diagnostic& diagnostic);
// "cannot ACTION: No such file or directory", with the code.
Diagnostic system_error(std::string_view action, int code = errno);

template <class T>
class [[nodiscard]] Result {
 public:
  template <class U = T>
    requires(std::is_convertible_v<U &&, T> && !std::is_same_v<std::remove_cvref_t<U>, Diagnostic> &&
             !std::is_same_v<std::remove_cvref_t<U>, Result>)
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Diagnostic error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Diagnostic& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Diagnostic> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Diagnostic error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_; }
  const Diagnostic& error() const { return error_.value(); }

 private:
  std::optional<Diagnostic> error_;
};

using Status = Result<void>;

}  // namespace gleaner

// Returns the failure of a Result or Status to the caller.
#define TRY(expression)                                                           \
  do {                                                                            \
    if (auto&& try_result = (expression); !try_result) return try_result.error(); \
  } while (false)

// TRY_ASSIGN(auto fd, open_file(path)): the same, keeping the value.
#define TRY_ASSIGN(target, expression) GLEANER_TRY_ASSIGN(GLEANER_JOIN(try_result_, __COUNTER__), target, expression)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define GLEANER_TRY_ASSIGN(result, target, expression) \
  auto result = (expression);                          \
  if (!result) return result.error();                  \
  target = std::move(*result)
// NOLINTEND(bugprone-macro-parentheses)
#define GLEANER_JOIN(a, b) GLEANER_JOIN_EXPANDED(a, b)
#define GLEANER_JOIN_EXPANDED(a, b) a##b
