#include "collector/tokens.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>

#include "base/digest.h"
#include "base/random.h"
#include "wire/sockets.h"
#include "wire/token.h"

namespace gleaner::collector {
namespace {

constexpr std::size_t kSecretBytes = 16;
constexpr std::size_t kMaxAddresses = 8;

// IPv4 first. Loopback only if there is nothing else.
std::vector<std::string> interface_addresses(bool with_ipv6) {
  std::vector<std::string> found;
  ifaddrs* interfaces = nullptr;
  if (::getifaddrs(&interfaces) != 0) interfaces = nullptr;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* each = interfaces; each != nullptr && (with_ipv6 || family == AF_INET); each = each->ifa_next) {
      if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != family) continue;
      if ((each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
      std::array<char, NI_MAXHOST> text{};
      const socklen_t size = family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
      if (::getnameinfo(each->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) continue;
      // An address with a scope means nothing on another host.
      if (std::string_view(text.data()).find('%') == std::string_view::npos) found.emplace_back(text.data());
    }
  }
  ::freeifaddrs(interfaces);
  if (found.empty()) found.emplace_back("127.0.0.1");
  if (found.size() > kMaxAddresses) found.resize(kMaxAddresses);
  return found;
}

}  // namespace

Result<std::vector<std::string>> manager_addresses(const config::Config& config) {
  TRY_ASSIGN(const std::int64_t port, config.integer("SHARED_PORT_PORT"));
  std::vector<std::string> written = config.list("MANAGER_ADDRESSES");
  if (written.size() > kMaxAddresses) return config.problem("MANAGER_ADDRESSES", "there are too many", "give up to 8");
  if (written.empty()) {
    const std::string listened = config.text("NETWORK_INTERFACE");
    const bool all = listened == "*" || listened == "::" || listened == "0.0.0.0" || listened.empty();
    written = all ? interface_addresses(listened != "0.0.0.0") : std::vector{listened};
  }
  std::vector<std::string> addresses;
  for (const std::string& text : written) {
    auto address = wire::parse_address(text, static_cast<std::uint16_t>(port));
    if (!address) return config.problem("MANAGER_ADDRESSES", address.error().cause, address.error().remedy);
    addresses.push_back(address->text());
  }
  return addresses;
}

Result<pb::FromRegistrar> make_token(Roster& roster, const pb::ToRegistrar::NewToken& request,
                                     const config::Config& config, const std::string& fingerprint) {
  pb::Token token;
  TRY_ASSIGN(const std::vector<std::string> addresses, manager_addresses(config));
  for (const std::string& address : addresses) token.add_addresses(address);
  token.set_fingerprint(fingerprint);
  token.set_secret(random_bytes(kSecretBytes));
  const std::vector<wire::Role> roles = wire::roles_named({request.roles().begin(), request.roles().end()});
  token.set_temporary(std::ranges::count(roles, wire::Role::temporary) > 0);
  pb::FromRegistrar answer;
  TRY_ASSIGN(*answer.add_tokens(),
             roster.add_token(sha256(token.secret()), roles, request.seconds(), Now::read().wall));
  answer.set_token(wire::token_text(token));
  return answer;
}

}  // namespace gleaner::collector
