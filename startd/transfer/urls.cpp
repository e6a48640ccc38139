#include "startd/transfer/urls.h"

#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <thread>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "job/file_lists.h"
#include "startd/transfer/rights.h"

namespace gleaner::startd {
namespace {

// From curl's manual.
constexpr int kCurlHttpError = 22;
constexpr int kCurlWriteError = 23;

Diagnostic unfetched(const std::string& url, std::string_view why, int code) {
  return {.cause = fmt::format("cannot fetch the input {}: {}", printable(url), printable(why)),
          .remedy = "check the URL in transfer_input_files, and that workstations can reach it, then release the job",
          .code = code};
}

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = 0;
    const char* digits = text.data() + at + 1;
    const bool escape = text[at] == '%' && at + 2 < text.size() &&
                        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2 && byte != 0;
    plain += escape ? static_cast<char>(byte) : text[at];
    if (escape) at += 2;
  }
  return plain;
}

// Each by its name and by its real path.
std::vector<std::string> unreachable_dirs(const TransferSetup& setup) {
  std::vector<std::string> dirs{"/proc"};
  for (const std::string& dir : setup.hidden_dirs) {
    dirs.push_back(normal_path(dir));
    const auto folder = open_file(dir, O_PATH);
    if (const auto real = folder ? path_of(folder->get()) : folder.error()) dirs.push_back(*real);
  }
  return dirs;
}

// This process is outside the sandbox, so it checks where the file that it found really is, and then opens that one.
Result<Fd> open_if_visible(const std::string& path, const std::vector<std::string>& hidden_dirs) {
  const auto hidden = [&](const std::string& name) {
    return std::ranges::any_of(hidden_dirs, [&](const std::string& dir) { return is_within(name, dir); });
  };
  const Diagnostic missing{.cause = "the workstation has no such file that jobs may see", .code = ENOENT};
  if (hidden(normal_path(path))) return missing;
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
  const Fd handle(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  struct stat info{};
  if (!handle || ::fstat(handle.get(), &info) != 0 || !S_ISREG(info.st_mode)) return missing;
  TRY_ASSIGN(const std::string real, path_of(handle.get()));
  if (hidden(real)) return missing;
  auto file = open_file(fmt::format("/proc/self/fd/{}", handle.get()), O_RDONLY);
  if (!file) return system_error("read it", file.error().code);
  return file;
}

Status copy_local_file(TransferSession& session, const std::string& url, int target) {
  std::string_view path = std::string_view(url).substr(url.find("://") + 3);
  if (path.starts_with("localhost/")) path.remove_prefix(path.find('/'));
  if (!path.starts_with('/')) return unfetched(url, "a file: URL needs a whole path", EINVAL);
  const std::vector<std::string> hidden_dirs = unreachable_dirs(session.setup);
  Result<Fd> file = Fd();
  std::thread([&] {
    const Status changed = session.setup.owner ? take_rights_of(*session.setup.owner) : Status();
    file = changed ? open_if_visible(unescaped(path), hidden_dirs) : changed.error();
  }).join();
  if (!file) return unfetched(url, file.error().cause, file.error().code);
  for (std::uint64_t copied = 0; !session.cancelled();) {
    const auto block = read_at(file->get(), TransferSession::kBlockBytes, copied);
    if (!block) return unfetched(url, block.error().cause, block.error().code);
    if (block->empty()) return {};
    if (const Status written = write_all(target, *block); !written) {
      return session.local_failure("write " + printable(url), written.error().code);
    }
    copied += block->size();
    session.count(session.bytes_received, block->size());
  }
  return system_error("fetch an input", ECANCELED);
}

std::vector<std::string> network_settings() {
  std::vector<std::string> variables = current_environment();
  std::erase_if(variables, [](const std::string& variable) {
    const std::string name = lower(variable.substr(0, variable.find('=')));
    return !name.ends_with("_proxy") && !name.starts_with("ssl_cert_") && name != "curl_ca_bundle";
  });
  return variables;
}

}  // namespace

std::string url_methods() { return find_program("curl") ? "file,http,https" : ""; }

Status fetch_url(TransferSession& session, const std::string& url, int target) {
  const TransferSetup& setup = session.setup;
  const std::string scheme = job::url_scheme_of(url);
  if (scheme != "file" && scheme != "http" && scheme != "https") {
    return unfetched(url, "only file, http and https URLs are supported", EPROTONOSUPPORT);
  }
  if ((setup.owner ? setup.owner->uid : ::geteuid()) == 0) return unfetched(url, "URLs are not fetched as root", EPERM);
  if (scheme == "file") return copy_local_file(session, url, target);

  const Fd errors(::memfd_create("errors", MFD_CLOEXEC));
  if (!errors) return session.local_failure("fetch a URL", errno);
  // No --retry: curl can't take back what it has written to its standard output.
  auto curl = spawn({.argv = {"curl", "--disable", "--silent", "--show-error", "--fail", "--location", "--globoff",
                              "--proto", "=http,https", "--proto-redir", "=http,https", "--connect-timeout", "60",
                              "--speed-limit", "1", "--speed-time", "300", "--url", url},
                     .environment = network_settings(),
                     .dir = "/",
                     .fds = {{1, target}, {2, errors.get()}},
                     .account = setup.owner,
                     .parent_death_signal = SIGKILL});
  if (!curl) {
    session.workstation_at_fault = true;
    return unfetched(url, curl.error().cause, curl.error().code);
  }
  std::optional<Exit> exit;
  for (off_t counted = 0; !exit;) {
    if (session.cancelled()) return system_error("fetch an input", ECANCELED);
    exit = curl->wait_for(100ms);
    struct stat info{};
    if (::fstat(target, &info) != 0 || info.st_size <= counted) continue;
    session.count(session.bytes_received, info.st_size - std::exchange(counted, info.st_size));
  }
  if (exit->success()) return {};
  TRY_ASSIGN(const std::string said, read_at(errors.get(), 1000, 0));
  const std::string why(trim(said.substr(0, said.find('\n'))));
  session.workstation_at_fault = *exit == Exit{false, kCurlWriteError};
  const bool absent = *exit == Exit{false, kCurlHttpError} && why.ends_with("404");
  return unfetched(url, why.empty() ? "curl " + exit->describe() : why, absent ? ENOENT : EIO);
}

}  // namespace gleaner::startd
