#include "negotiator/state_folder.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace gleaner::negotiator {

Result<StateFolder> StateFolder::open(const config::Config& config) {
  std::string path = join_path(config.text("SPOOL"), "negotiator");
  TRY(make_dirs(config.text("SPOOL")));
  TRY(make_dirs(path, 0700));
  TRY_ASSIGN(Fd folder, open_file(path, O_RDONLY | O_DIRECTORY));
  return StateFolder(std::move(folder), std::move(path));
}

std::string StateFolder::reachable_path(const std::string& name) const {
  return fmt::format("/proc/self/fd/{}/{}", folder_.get(), name);
}

Status StateFolder::load(const std::string& name, int version, wire::Message& message) const {
  const std::string path = join_path(path_, name), heading = fmt::format("gleaner {} ", name);
  const Result<std::string> content = read_file(reachable_path(name));
  if (!content) return content.error().code == ENOENT ? Status() : system_error("read " + path, content.error().code);
  const std::size_t end = content->find('\n');
  const auto format = content->starts_with(heading) && end != std::string::npos
                          ? parse_int(content->substr(heading.size(), end - heading.size()))
                          : std::nullopt;
  if (format > version) {
    return Diagnostic{fmt::format("this file is in format {}, and this Gleaner knows {}", *format, version),
                      "upgrade Gleaner", path};
  }
  if (format == version && message.ParseFromString(content->substr(end + 1))) return {};
  message.Clear();
  if (std::rename(reachable_path(name).c_str(), reachable_path(name + ".damaged").c_str()) != 0)
    return system_error("set aside " + path);
  log::error("{0} is damaged, so it starts empty; it is kept as {0}.damaged, and a backup may have it whole", path);
  return {};
}

Status StateFolder::save(const std::string& name, int version, const wire::Message& message) const {
  // The folder keeps others out. Root and the manager's user must each be able to read what the other wrote.
  const Status saved = replace_file_durably(
      reachable_path(name), fmt::format("gleaner {} {}\n", name, version) + message.SerializeAsString(), 0644);
  return saved ? saved : system_error("write " + join_path(path_, name), saved.error().code);
}

}  // namespace gleaner::negotiator
