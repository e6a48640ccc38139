#include "web/site.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "wire/sockets.h"

namespace gleaner::web {
namespace {

constexpr std::size_t kMaxPageBytes = std::size_t{16} << 20;

constexpr std::pair<std::string_view, std::string_view> kPageTypes[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".json", kJsonType},
    {".txt", kTextType},
    {".svg", "image/svg+xml"},
    {".png", "image/png"},
    {".woff2", "font/woff2"},
};

}  // namespace

bool is_loopback(std::string_view host) {
  in_addr address{};
  if (::inet_pton(AF_INET, std::string(host).c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "::1" || iequals(host, "localhost");
}

// Any port will do, since ssh may forward another. Under TLS the certificate has proved the name already.
Status Site::check_sender(const Request& request) const {
  const std::string host = request.header("host");
  const Result<wire::Address> address = wire::parse_address(host);
  if (!has_tls && !(address && is_loopback(address->host)) && !iequals(host, url.substr(url.find("//") + 2))) {
    return refusal(Refusal::wrong_host,
                   {"this server is not \"" + host + '"', "use " + url + ", or start it with -url behind a proxy"});
  }
  const std::string origin = request.header("origin");
  if (origin.empty() || iequals(origin, url) || iequals(origin, (has_tls ? "https://" : "http://") + host)) return {};
  return refusal(Refusal::forbidden, {"requests from another site's pages are refused"});
}

Result<Response> Site::page(const std::string& path) const {
  const std::string name = path.empty() ? "index.html" : path;
  const auto type = std::ranges::find_if(kPageTypes, [&](const auto& known) { return name.ends_with(known.first); });
  if (type != std::end(kPageTypes) && is_path_beneath(name)) {
    if (Result<std::string> content = read_file(join_path(pages, name), kMaxPageBytes)) {
      return Response{.type = std::string(type->second), .body = std::move(*content), .is_page = true};
    }
  }
  if (!path.empty()) return refusal(Refusal::not_found, {"there is no page /" + path});
  return Response{static_cast<int>(Refusal::not_found), std::string(kTextType),
                  "The dashboard is not installed; scripts/build makes it. The API is at /api/v1.\n"};
}

}  // namespace gleaner::web
