#include "collector/registrar.h"

#include <cstdlib>

#include "base/digest.h"
#include "base/log.h"
#include "base/text.h"
#include "collector/tokens.h"
#include "wire/membership.h"

namespace gleaner::collector {
namespace {

constexpr Duration kLongestReviewInterval = 1min;
constexpr std::int64_t kClockStepSeconds = 60;

Diagnostic no_authority() {
  return {"this manager lacks the key of the pool's authority, so no host can join",
          "restore authority-v1.pem to the folder that `condor_config_val AUTHORITY_DIR` names, and restart it"};
}

}  // namespace

Registrar::Registrar(wire::Daemon& daemon, RosterFile file, std::optional<wire::Authority> authority)
    : daemon_(daemon), file_(std::move(file)), authority_(std::move(authority)), next_review_(daemon.loop()) {}

Status Registrar::start() {
  TRY_ASSIGN(roster_, file_.load());
  roster_.saw(daemon_.credentials().self(), "", Now::read().wall);
  daemon_.credentials().membership().set_revocations(roster_.revocations());
  return {};
}

Status Registrar::configure() {
  constexpr std::string_view kKnob = "HOST_CERTIFICATE_LIFETIME";
  TRY_ASSIGN(const std::chrono::seconds lifetime, daemon_.config().seconds(kKnob));
  if (lifetime < 4s) return daemon_.config().problem(kKnob, "no host could renew in time", "give 4 seconds or more");
  roster_.set_certificate_seconds(lifetime.count());
  review_interval_ = std::min<Duration>(Duration(lifetime) / 8, kLongestReviewInterval);
  next_review_.after(review_interval_, [this] { review(); });
  return {};
}

void Registrar::save() {
  for (const auto& [link, member] : members_) roster_.saw(member.peer, member.address, Now::read().wall);
  if (const Status saved = file_.save(roster_); !saved) log::error("{}", one_line(saved.error()));
}

void Registrar::welcome(Fd socket) {
  std::string address = wire::peer_ip(socket.get());
  if (!allowance_.take(address, BootClock::now())) return log::debug("{} asks to join too often", address);
  if (newcomers_.size() >= kMaxNewcomers) newcomers_.erase(newcomers_.begin());
  const std::uint64_t number = ++last_newcomer_;
  const auto answer = [this, number, address = std::move(address)](const wire::Frame& frame) {
    wire::Link& link = *newcomers_.at(number);
    if (const Result<pb::Joined> joined = admit(link.peer().key, frame, address)) {
      link.send(wire::make_frame(*joined, wire::Channel::enrolment));
    } else {
      log::info("refused a join from {}: {}", address, joined.error().cause);
      link.refuse(joined.error());
    }
    newcomers_.erase(number);  // One question a call.
  };
  newcomers_[number] = std::make_unique<wire::Link>(
      daemon_.loop(), wire::welcome_stream(std::move(socket), daemon_.credentials()),
      wire::Link::Handlers{.frame = answer, .closed = [this, number](const Diagnostic&) { newcomers_.erase(number); }},
      wire::Link::Pings::yes);
}

Result<pb::Joined> Registrar::admit(const std::string& key, const wire::Frame& frame, const std::string& address) {
  pb::Join request;
  if (frame.channel != wire::Channel::enrolment || !request.ParseFromString(frame.payload)) {
    return Diagnostic{.cause = "that is not a request to join", .code = EPROTO};
  }
  if (!authority_) return no_authority();
  // If the disk then fails, the roster knows a host that has no certificate, which can ask again.
  const bool takes_revoked_name = roster_.is_revoked_name(request.name());
  TRY_ASSIGN(const wire::Peer host,
             roster_.join({key, sha256(request.secret()), request.name(), address}, Now::read().wall));
  unsaved_ = true;
  if (!host.has(wire::Role::temporary)) TRY(file_.save(roster_));
  if (takes_revoked_name) tell_all(News::all);  // Submit hosts must no longer hold it against its bearer.
  pb::Joined joined;
  TRY_ASSIGN(*joined.mutable_certificate(), authority_->certify(host));
  joined.set_authority(authority_->certificate());
  joined.set_seen_from(address);
  log::info("{} joined from {} as {}", host.host, address, join(wire::role_names(host.roles), ", "));
  return joined;
}

Status Registrar::arrived(wire::Link& link, std::string address) {
  const wire::Peer& peer = link.peer();
  const UnixTime now = Now::read().wall;
  if (peer.has(wire::Role::temporary) && peer.expires < now) {
    return Diagnostic{"this glidein was away until its certificate ended", "start a new one"};
  }
  const bool takes_revoked_name = roster_.is_revoked_name(peer.host);
  roster_.saw(peer, address, now);
  if (takes_revoked_name) tell_all(News::all);
  unsaved_ = true;
  tell(link, members_[&link] = {peer, std::move(address)}, News::all);
  return {};
}

void Registrar::departed(wire::Link& link) {
  const auto member = members_.extract(&link);
  if (!member) return;
  roster_.saw(member.mapped().peer, member.mapped().address, Now::read().wall);
  unsaved_ = true;
}

Result<pb::FromRegistrar> Registrar::serve(const pb::ToRegistrar& request) {
  if (request.has_list()) return list();
  Roster changed = roster_;
  TRY_ASSIGN(pb::FromRegistrar answer, change(changed, request));
  TRY(file_.save(changed));
  roster_ = std::move(changed);
  for (pb::TokenRecord& token : *answer.mutable_tokens()) token.clear_digest();
  if (request.has_new_token()) {
    log::info("made token {}", answer.tokens(0).number());
    return answer;
  }
  log::info("revoked {}{}", request.revoke().checkpoint_only() ? "the checkpoint role of " : "",
            request.has_revoke() ? request.revoke().name() : fmt::format("token {}", request.revoke_token()));
  daemon_.credentials().membership().set_revocations(roster_.revocations());
  tell_all(News::all);
  return answer;
}

Result<pb::FromRegistrar> Registrar::change(Roster& roster, const pb::ToRegistrar& request) const {
  pb::FromRegistrar answer;
  if (request.has_new_token()) {
    if (!authority_) return no_authority();
    return make_token(roster, request.new_token(), daemon_.config(), authority_->fingerprint());
  }
  if (request.has_revoke_token()) {
    TRY(roster.revoke_token(request.revoke_token(), Now::read().wall));
    return answer;
  }
  if (!request.has_revoke())
    return Diagnostic{"this collector doesn't know that request", "upgrade the pool's manager"};
  std::vector<wire::Peer> connected;
  for (const auto& [link, member] : members_) {
    if (member.peer.host == request.revoke().name()) connected.push_back(member.peer);
  }
  TRY_ASSIGN(const auto withdrawn, roster.revoke(request.revoke(), connected, Now::read().wall));
  if (withdrawn) *answer.add_tokens() = *withdrawn;
  return answer;
}

pb::FromRegistrar Registrar::list() {
  const UnixTime now = Now::read().wall;
  roster_.prune(now);
  pb::Roster stored = roster_.stored();
  std::map<std::string, pb::HostRecord> hosts;
  for (pb::HostRecord& host : *stored.mutable_hosts()) hosts[host.name()].Swap(&host);
  for (const auto& [link, member] : members_) {
    if (daemon_.credentials().membership().is_revoked(member.peer)) continue;
    pb::HostRecord& host =
        hosts.try_emplace(member.peer.host, record_of(member.peer, member.address, now)).first->second;
    host.set_connected(true);
    host.set_last_seen(now);
  }
  pb::FromRegistrar answer;
  for (auto& [name, host] : hosts) answer.add_hosts()->Swap(&host);
  answer.mutable_tokens()->Swap(stored.mutable_tokens());
  for (pb::TokenRecord& token : *answer.mutable_tokens()) token.clear_digest();
  return answer;
}

void Registrar::tell(wire::Link& link, Member& member, News news) {
  if (daemon_.credentials().membership().is_revoked(member.peer)) return;
  pb::Standing standing;
  standing.set_time(Now::read().wall);
  standing.set_manager(daemon_.host());
  if (const auto renewed = authority_ ? roster_.renewal(member.peer, standing.time()) : std::nullopt) {
    const Result<std::string> certificate = authority_->certify(*renewed);
    if (certificate) standing.set_certificate(*certificate);
    if (certificate) member.peer = *renewed;
    unsaved_ = true;
  }
  if (news == News::all) *standing.mutable_revocations() = roster_.revocations();
  if (news == News::all || !standing.certificate().empty()) link.send(make_frame(standing, wire::Channel::enrolment));
}

void Registrar::tell_all(News news) {
  for (auto& [link, member] : members_) tell(*link, member, news);
}

void Registrar::review() {
  const Now now = Now::read();
  const std::int64_t step = now.wall - last_review_.wall - whole_seconds(now.boot - last_review_.boot);
  last_review_ = now;
  // Hosts reckon our time from when they last heard it.
  tell_all(std::abs(step) > kClockStepSeconds ? News::all : News::renewal);
  if (std::exchange(unsaved_, false)) save();
  next_review_.after(review_interval_, [this] { review(); });
}

}  // namespace gleaner::collector
