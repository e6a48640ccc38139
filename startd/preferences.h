// startd/preferences.h: what a machine's owner has asked for with `gleaner owner`, and the configuration that it means.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "config/config.h"

namespace gleaner::startd {

inline constexpr UnixTime kUntilResumed = std::numeric_limits<UnixTime>::max();
inline constexpr std::size_t kMaxPreferenceBytes = 4096;

class Preferences {
 public:
  struct Shown {
    std::string name, value;  // As set() takes them.
    std::string meaning;
  };

  // The names are those of `gleaner owner set`: idle, hours, weekends, keep-cpus, keep-memory and prefer.
  Status set(std::string_view name, std::string_view value);
  Status unset(std::string_view name);
  std::vector<Shown> listed() const;

  // Lines to read after `base`, which they build on.
  std::string as_configuration(const config::Config& base) const;

  std::string stored() const;
  static Result<Preferences> from_stored(std::string_view text);

  std::optional<UnixTime> paused_until;

 private:
  struct Span {
    int from = 0, to = 0;  // Minutes of the day. It passes midnight if `to` is the less.
  };
  static Result<std::vector<Span>> parse_hours(std::string_view text);
  std::string allowed_times() const;

  std::optional<std::int64_t> idle_seconds_, kept_cpus_, kept_memory_;
  std::vector<Span> hours_;
  bool weekends_ = false;
  std::vector<std::string> preferred_;
};

}  // namespace gleaner::startd
