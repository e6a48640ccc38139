// base/log.h: a daemon's log, one line an entry on standard error. Safe from any thread.
#pragma once

#include <fmt/core.h>

#include <string_view>

namespace gleaner::log {

enum class Level { debug, info, warning, error };

// Call before starting threads. `name` goes on every line.
void configure(std::string_view name, Level least);
void write(Level level, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, format, fmt::make_format_args(args...));
}
template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, format, fmt::make_format_args(args...));
}
template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, format, fmt::make_format_args(args...));
}
template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, format, fmt::make_format_args(args...));
}

}  // namespace gleaner::log
