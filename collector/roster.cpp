#include "collector/roster.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace gleaner::collector {
namespace {

constexpr std::string_view kTemporaryPrefix = "glidein-";
constexpr std::size_t kKeyBytesInName = 6;

template <class Record>
std::vector<std::string> words_of(const Record& record) {
  return {record.roles().begin(), record.roles().end()};
}

template <class Record>
void set_roles(Record& record, const std::vector<wire::Role>& roles) {
  record.clear_roles();
  for (const std::string& word : wire::role_names(roles)) record.add_roles(word);
}

template <class Record>
bool grants(const Record& record, wire::Role role) {
  return std::ranges::count(wire::roles_named(words_of(record)), role) > 0;
}

// Its key is in its name, so that it needs no record to keep others from that name.
std::string temporary_name(const Roster::Request& request) {
  const std::string start = fmt::format("{}{}.", kTemporaryPrefix, to_hex(request.key.substr(0, kKeyBytesInName)));
  return request.name.starts_with(start) ? request.name : start + request.name;
}

}  // namespace

Status check_host_name(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789._-";
  if (!name.empty() && name.size() <= kMaxHostName && name.find_first_not_of(kAllowed) == std::string_view::npos &&
      name[0] != '-' && name[0] != '.') {
    return {};
  }
  return Diagnostic{fmt::format("\"{}\" can't be a host's name", printable(name.substr(0, kMaxHostName))),
                    fmt::format("give --name with up to {} letters, digits, dots and dashes", kMaxHostName)};
}

pb::HostRecord record_of(const wire::Peer& host, const std::string& address, UnixTime now) {
  pb::HostRecord record;
  record.set_name(host.host);
  record.set_key(host.key);
  set_roles(record, host.roles);
  record.set_address(address);
  record.set_last_seen(now);
  record.set_expires(host.expires);
  record.set_token(host.token);
  return record;
}

Roster::Roster(const pb::Roster& stored) : revocations_(stored.revocations()), last_token_(stored.last_token()) {
  for (const pb::HostRecord& host : stored.hosts()) hosts_[host.name()] = host;
  for (const pb::TokenRecord& token : stored.tokens()) tokens_[token.number()] = token;
}

pb::Roster Roster::stored() const {
  pb::Roster all;
  for (const auto& [name, host] : hosts_) *all.add_hosts() = host;
  for (const auto& [number, token] : tokens_) *all.add_tokens() = token;
  *all.mutable_revocations() = revocations_;
  all.set_last_token(last_token_);
  return all;
}

Result<pb::TokenRecord> Roster::add_token(const std::string& digest, const std::vector<wire::Role>& roles,
                                          std::int64_t seconds, UnixTime now) {
  using wire::Role;
  const wire::Peer granted{.roles = roles};
  if (granted.has(Role::manager) || (!granted.has(Role::workstation) && !granted.has(Role::submit)) ||
      (granted.has(Role::temporary) && (granted.has(Role::submit) || granted.has(Role::checkpoint)))) {
    return Diagnostic{"a token can't grant those roles", "ask for workstation, submit, both, or glidein"};
  }
  if (seconds < 1 || seconds > kMaxTokenSeconds) {
    return Diagnostic{"a token can't last that long, or that short", "give from 1s to 366d"};
  }
  prune(now);
  if (tokens_.size() >= kMaxTokens) {
    return Diagnostic{fmt::format("{} tokens are good already", kMaxTokens),
                      "use one for many hosts, or withdraw some with `gleaner hosts revoke --token NUMBER`"};
  }
  pb::TokenRecord& token = tokens_[++last_token_];
  token.set_number(last_token_);
  token.set_digest(digest);
  set_roles(token, roles);
  token.set_expires(now + seconds);
  return token;
}

Result<wire::Peer> Roster::join(const Request& request, UnixTime now) {
  const auto found = std::ranges::find_if(
      tokens_, [&](const auto& each) { return each.second.digest() == request.digest && now < each.second.expires(); });
  if (found == tokens_.end()) {
    return Diagnostic{.cause = "the token has expired, or was withdrawn",
                      .remedy = "make a new one on the manager with `gleaner hosts token`",
                      .code = EKEYEXPIRED};
  }
  pb::TokenRecord& token = found->second;
  if (revocation_of(request.key, false)) return Diagnostic{.cause = "that key was revoked", .code = EKEYREVOKED};
  TRY(check_host_name(request.name));

  const auto member = std::ranges::find_if(hosts_, [&](const auto& each) { return each.second.key() == request.key; });
  wire::Peer host{.host = request.name, .roles = wire::roles_named(words_of(token)), .key = request.key};
  if (member != hosts_.end()) {
    std::vector<std::string> words = words_of(member->second);
    if (!host.has(wire::Role::temporary)) words.insert(words.end(), token.roles().begin(), token.roles().end());
    host = {.host = member->first, .roles = wire::roles_named(words), .key = request.key};
  } else if (host.has(wire::Role::temporary)) {
    host.host = temporary_name(request);
    host.token = token.number();
    token.set_uses(token.uses() + 1);
    return certified(std::move(host), now);
  } else if (const auto holder = hosts_.find(host.host); holder == hosts_.end()) {
    if (host.host.starts_with(kTemporaryPrefix)) {
      return Diagnostic{fmt::format("names that start with {} are for glideins", kTemporaryPrefix), "give --name"};
    }
    if (hosts_.size() >= kMaxHosts) return Diagnostic{fmt::format("the pool has its limit of {} hosts", kMaxHosts)};
  } else if (holder->second.revoked_after() == 0) {
    return Diagnostic{
        .cause =
            fmt::format("the name {} is taken by another host, last seen at {}", host.host, holder->second.address()),
        .remedy = fmt::format("give this one another with --name; or, if it replaces that one, run `gleaner hosts "
                              "revoke {}` on the manager and join with a new token",
                              host.host),
        .code = EEXIST};
  } else if (token.number() < holder->second.revoked_after()) {
    return Diagnostic{fmt::format("{} was revoked after this token was made", host.host),
                      "make a new one on the manager with `gleaner hosts token`"};
  }
  if (member == hosts_.end()) token.set_uses(token.uses() + 1);
  host = certified(std::move(host), now);
  free_name(host.host);
  (hosts_[host.host] = record_of(host, request.address, now)).set_token(token.number());
  return host;
}

wire::Peer Roster::certified(wire::Peer host, UnixTime now) const {
  const bool temporary = host.has(wire::Role::temporary);
  host.expires = now + (temporary ? std::min(certificate_seconds_, kMaxTemporarySeconds) : certificate_seconds_);
  if (revocation_of(host.key, true)) std::erase(host.roles, wire::Role::checkpoint);
  return host;
}

void Roster::saw(const wire::Peer& host, const std::string& address, UnixTime now) {
  if (host.has(wire::Role::temporary)) return;
  pb::HostRecord& record = hosts_[host.host];
  if (record.key() != host.key) {
    if (revocation_of(host.key, false)) return;  // Its link is only now closing.
    record = record_of(host, address, now);
    free_name(host.host);
  }
  if (!address.empty()) record.set_address(address);
  record.set_last_seen(now);
}

std::optional<wire::Peer> Roster::renewal(const wire::Peer& host, UnixTime now) {
  const auto found = hosts_.find(host.host);
  pb::HostRecord* record = found != hosts_.end() && found->second.key() == host.key ? &found->second : nullptr;
  wire::Peer next = host;
  if (record != nullptr) next.roles = wire::roles_named(words_of(*record));
  next = certified(std::move(next), now);
  if (next.roles == host.roles && host.expires - now > (next.expires - now) / 2) return std::nullopt;
  if (record != nullptr) record->set_expires(next.expires);
  return next;
}

Result<std::optional<pb::TokenRecord>> Roster::revoke(const pb::ToRegistrar::Revoke& request,
                                                      const std::vector<wire::Peer>& connected, UnixTime now) {
  const auto found = hosts_.find(request.name());
  if (found == hosts_.end() && connected.empty()) {
    return Diagnostic{fmt::format("the pool has no host named \"{}\"", printable(request.name())),
                      "`gleaner hosts` lists those that it has"};
  }
  const bool temporary = found == hosts_.end();
  pb::HostRecord passing;
  pb::HostRecord& host = temporary ? (passing = record_of(connected[0], "", now)) : found->second;
  if (!request.checkpoint_only() && grants(host, wire::Role::manager)) {
    return Diagnostic{host.name() + " is the manager, and there is no pool without it"};
  }
  if (request.checkpoint_only() && !grants(host, wire::Role::checkpoint)) {
    return Diagnostic{host.name() + " does not have the checkpoint role"};
  }
  std::vector<std::string> keys{host.key()};
  for (const wire::Peer& peer : connected) keys.push_back(peer.key);
  for (const std::string& key : keys) {
    if (revocation_of(key, request.checkpoint_only())) continue;
    pb::Revocation& entry = *revocations_.add_entries();
    entry.set_key(key);
    entry.set_checkpoint_only(request.checkpoint_only());
    if (!request.checkpoint_only()) entry.set_name(host.name());
    if (temporary) entry.set_until(now + kMaxTemporarySeconds);
  }
  if (request.checkpoint_only()) {
    std::vector<wire::Role> roles = wire::roles_named(words_of(host));
    std::erase(roles, wire::Role::checkpoint);
    set_roles(host, roles);
  } else if (host.revoked_after() == 0) {
    host.set_revoked_after(last_token_ + 1);
  }
  prune(now);
  return withdraw(host.token());
}

Status Roster::revoke_token(std::uint64_t number, UnixTime now) {
  if (number == 0 || number > last_token_) {
    return Diagnostic{fmt::format("there has been no token {}", number), "`gleaner hosts tokens` lists them"};
  }
  // Hosts outlast the record of their token.
  if (const auto token = withdraw(number); !token || grants(*token, wire::Role::temporary)) {
    pb::Revocation& entry = *revocations_.add_entries();
    entry.set_token(number);
    entry.set_until(now + kMaxTemporarySeconds);
  }
  return {};
}

void Roster::prune(UnixTime now) {
  std::erase_if(tokens_, [now](const auto& each) { return each.second.expires() <= now; });
  auto& entries = *revocations_.mutable_entries();
  const auto spent = [now](const pb::Revocation& entry) { return entry.until() != 0 && entry.until() < now; };
  entries.erase(std::remove_if(entries.begin(), entries.end(), spent), entries.end());
}

const pb::Revocation* Roster::revocation_of(const std::string& key, bool checkpoint_only) const {
  for (const pb::Revocation& entry : revocations_.entries()) {
    if (entry.key() == key && entry.checkpoint_only() == checkpoint_only) return &entry;
  }
  return nullptr;
}

bool Roster::is_revoked_name(const std::string& name) const {
  return !name.empty() && std::ranges::count(revocations_.entries(), name, &pb::Revocation::name) > 0;
}

void Roster::free_name(const std::string& name) {
  for (pb::Revocation& entry : *revocations_.mutable_entries()) {
    if (entry.name() == name) entry.clear_name();
  }
}

std::optional<pb::TokenRecord> Roster::withdraw(std::uint64_t token) {
  auto node = tokens_.extract(token);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

}  // namespace gleaner::collector
