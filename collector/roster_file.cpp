// The file is the line "gleaner roster VERSION", the SHA-256 of the rest, and a Roster message.
#include "collector/roster_file.h"

#include <fmt/core.h>
#include <sys/file.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/text.h"

namespace gleaner::collector {
namespace {

constexpr std::string_view kRosterHeading = "gleaner roster ";
constexpr std::int64_t kRosterFormat = 1;

}  // namespace

std::string RosterFile::dir_in(const config::Config& config) { return join_path(config.text("SPOOL"), "enrolment"); }

bool RosterFile::exists(const config::Config& config) { return path_exists(join_path(dir_in(config), "roster")); }

Result<RosterFile> RosterFile::open(const config::Config& config) {
  const std::string dir = dir_in(config);
  TRY(make_dirs(config.text("SPOOL")));
  TRY(make_dirs(dir, 0700));
  TRY_ASSIGN(Fd folder, open_file(dir, O_RDONLY | O_DIRECTORY));
  if (::flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    return Diagnostic{"another collector is using this folder", "stop it, or give this one its own SPOOL", dir, 0,
                      EWOULDBLOCK};
  }
  return RosterFile(std::move(folder), join_path(dir, "roster"));
}

std::string RosterFile::reachable_path() const { return fmt::format("/proc/self/fd/{}/roster", folder()); }

Result<Roster> RosterFile::load() const {
  const Result<std::string> content = read_file(reachable_path());
  if (!content) {
    if (content.error().code == ENOENT) return Roster();
    return system_error("read " + path_, content.error().code);
  }
  const std::string_view all = *content;
  const std::size_t end = all.find('\n');
  const auto format = all.starts_with(kRosterHeading) && end != std::string_view::npos
                          ? parse_int(all.substr(kRosterHeading.size(), end - kRosterHeading.size()))
                          : std::nullopt;
  if (format > kRosterFormat) {
    return Diagnostic{
        fmt::format("this list of hosts is in format {}, and this Gleaner knows {}", *format, kRosterFormat),
        "upgrade Gleaner", path_};
  }
  if (format == kRosterFormat && all.size() > end + kDigestBytes) {
    const std::string body(all.substr(end + 1 + kDigestBytes));
    if (pb::Roster stored; all.substr(end + 1, kDigestBytes) == sha256(body) && stored.ParseFromString(body)) {
      return Roster(stored);
    }
  }
  return Diagnostic{"this list of hosts is damaged",
                    "restore it from a backup; deleting it would let revoked hosts back in", path_};
}

Status RosterFile::save(const Roster& roster) const {
  const std::string body = roster.stored().SerializeAsString();
  // The folder keeps others out. Root and the collector's user must each be able to read what the other wrote.
  const Status saved = replace_file_durably(
      reachable_path(), fmt::format("{}{}\n", kRosterHeading, kRosterFormat) + sha256(body) + body, 0644);
  return saved ? saved : system_error("write " + path_, saved.error().code);
}

}  // namespace gleaner::collector
