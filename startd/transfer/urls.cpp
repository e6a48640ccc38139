#include "startd/transfer/urls.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "job/file_lists.h"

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

// curl runs outside the sandbox, so it is given the file's real path, and only if the job could see that.
Result<std::string> visible_file_url(const TransferSetup& setup, const std::string& url) {
  std::string_view path = std::string_view(url).substr(url.find("://") + 3);
  if (path.starts_with("localhost/")) path.remove_prefix(path.find('/'));
  if (!path.starts_with('/')) return unfetched(url, "a file: URL needs a whole path", EINVAL);
  const auto hidden = [&](const std::string& name) {
    return is_within(name, "/proc") ||
           std::ranges::any_of(setup.hidden_dirs, [&](const std::string& dir) { return is_within(name, dir); });
  };
  const Diagnostic missing = unfetched(url, "the workstation has no such file that jobs may see", ENOENT);
  const auto file = open_file(unescaped(path), O_PATH);
  struct stat info{};
  if (!file || ::fstat(file->get(), &info) != 0 || !S_ISREG(info.st_mode)) return missing;
  TRY_ASSIGN(const std::string real, path_of(file->get()));
  if (hidden(real) || hidden(normal_path(unescaped(path)))) return missing;
  std::string escaped = "file://";
  for (const char letter : real) escaped += letter == '/' ? "/" : "%" + to_hex({&letter, 1});
  return escaped;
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
  TRY_ASSIGN(const std::string address, scheme == "file" ? visible_file_url(setup, url) : Result<std::string>(url));

  const Fd errors(::memfd_create("errors", MFD_CLOEXEC));
  if (!errors) return session.local_failure("fetch a URL", errno);
  // No --retry: curl can't take back what it has written to its standard output.
  auto curl = spawn({.argv = {"curl", "--disable", "--silent", "--show-error", "--fail", "--location", "--globoff",
                              "--proto", "=file,http,https", "--proto-redir", "=http,https", "--connect-timeout", "60",
                              "--speed-limit", "1", "--speed-time", "300", "--url", address},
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
