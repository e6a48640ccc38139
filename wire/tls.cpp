// The TLS streams of wire/stream.h, wire/authority.h and wire/public_tls.h.
#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>

#include <array>
#include <atomic>
#include <csignal>

#include "wire/authority.h"
#include "wire/little_endian.h"
#include "wire/membership.h"
#include "wire/openssl.h"
#include "wire/public_tls.h"
#include "wire/stream.h"

namespace gleaner::wire {
namespace {

using Session = std::unique_ptr<SSL_SESSION, FreeWith<SSL_SESSION_free>>;

constexpr int kClaimIdBytes = 8;

class TlsStream : public Stream {
 public:
  enum class Side { client, server };

  TlsStream(Fd socket, SSL_CTX* context, Side side) : socket_(std::move(socket)), tls_(SSL_new(context)) {
    if (!tls_ || SSL_set_fd(tls(), socket_.get()) != 1) std::abort();  // Only for want of memory.
    SSL_set_app_data(tls(), this);
    if (side == Side::client) {
      SSL_set_connect_state(tls());
    } else {
      SSL_set_accept_state(tls());
    }
  }

  int fd() const final { return socket_.get(); }
  const Peer& peer() const final { return peer_; }

  Result<Wait> handshake() final {
    TRY_ASSIGN(const Progress progress, outcome(SSL_do_handshake(tls()), 0));
    if (progress.wait == Wait::none) {
      // One read for a record, and not two: links poll only once a read gives nothing. Not sooner, since a link that is
      // writing may finish the handshake, and would then wait on the socket for what was already taken from it.
      SSL_set_read_ahead(tls(), 1);
      TRY_ASSIGN(peer_, identify());
    }
    return progress.wait;
  }

  Result<Progress> read(std::span<char> buffer) final {
    std::size_t count = 0;
    const int result = SSL_read_ex(tls(), buffer.data(), buffer.size(), &count);
    Result<Progress> progress = outcome(result, count);
    TRY(check_read(progress));
    return progress;
  }

  Result<Progress> write(std::string_view bytes) final {
    if (bytes.size() <= SSL3_RT_MAX_PLAIN_LENGTH) return write_record(bytes);
    // Or each record would be a packet of its own, and wake the peer.
    hold_packets(true);
    std::size_t written = 0;
    Result<Progress> last = Progress{};
    while (written < bytes.size() && (last = write_record(bytes.substr(written))) && last->wait == Wait::none) {
      written += last->bytes;
    }
    hold_packets(false);
    TRY(last);
    return Progress{written, last->wait};
  }

 protected:
  SSL* tls() const { return tls_.get(); }
  // After the handshake: who the peer is, or why it won't do.
  virtual Result<Peer> identify() = 0;
  virtual Status check_read(const Result<Progress>&) const { return {}; }

 private:
  Result<Progress> write_record(std::string_view bytes) {
    std::size_t count = 0;
    const int result = SSL_write_ex(tls(), bytes.data(), bytes.size(), &count);
    return outcome(result, count);
  }

  void hold_packets(int hold) const { ::setsockopt(fd(), IPPROTO_TCP, TCP_CORK, &hold, sizeof hold); }

  Result<Progress> outcome(int result, std::size_t count) {
    if (result == 1) return Progress{count};
    switch (SSL_get_error(tls(), result)) {
      case SSL_ERROR_WANT_READ:
        return Progress{0, Wait::readable};
      case SSL_ERROR_WANT_WRITE:
        return Progress{0, Wait::writable};
      case SSL_ERROR_ZERO_RETURN:
      case SSL_ERROR_SYSCALL:
        ERR_clear_error();
        return link_closed();
      default:
        break;
    }
    const int reason = ERR_GET_REASON(ERR_peek_error());
    const Diagnostic problem = openssl_error("make a secure link");
    if (reason == SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED) return own_revocation();
    const long verdict = SSL_get_verify_result(tls());
    if (verdict == X509_V_OK) return problem;
    return Diagnostic{
        .cause = fmt::format("the peer's certificate is refused: {}", X509_verify_cert_error_string(verdict)),
        .remedy = "both hosts need credentials from the same pool",
        .code = EKEYREJECTED};
  }

  Fd socket_;
  std::unique_ptr<SSL, FreeWith<SSL_free>> tls_;
  Peer peer_;
};

class HostStream final : public TlsStream {
 public:
  HostStream(Fd socket, const Credentials& credentials, Side side, std::optional<Role> role, std::string host)
      : TlsStream(std::move(socket), credentials.keys().tls.get(), side),
        credentials_(credentials),
        role_(role),
        host_(std::move(host)) {
    if (const auto renewed = credentials.membership().renewed_certificate()) {
      SSL_use_certificate(tls(), from_der(*renewed).get());
    }
    SSL_set_verify(tls(), SSL_get_verify_mode(tls()), check_standing);
  }
  ~HostStream() override { credentials_.membership().forget_link(fd()); }

 private:
  // Refusing here, and not in identify(), sends the peer an alert that says why.
  static int check_standing(int good, X509_STORE_CTX* chain) {
    if (good != 1 || X509_STORE_CTX_get_error_depth(chain) != 0) return good;
    const auto* link = static_cast<SSL*>(X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx()));
    const auto& self = static_cast<HostStream&>(*static_cast<TlsStream*>(SSL_get_app_data(link)));
    const Membership& membership = self.credentials_.membership();
    const Peer peer = peer_of(X509_STORE_CTX_get_current_cert(chain));
    const bool revoked = membership.is_revoked(peer);
    // Only callers are held to their certificates' ends: one who can't reach the manager can't renew.
    if (!revoked && (SSL_is_server(link) == 0 || !membership.has_ended(peer))) return 1;
    X509_STORE_CTX_set_error(chain, revoked ? X509_V_ERR_CERT_REVOKED : X509_V_ERR_CERT_HAS_EXPIRED);
    return 0;
  }

  Status check_read(const Result<Progress>& progress) const override {
    // Reads follow the handshake, so this is the manager's own word.
    if (!progress && progress.error().code == EKEYREVOKED && role_ == Role::manager) {
      credentials_.membership().hear_own_revocation();
    }
    if (!cut_) return {};
    return Diagnostic{.cause = peer().host + " was revoked", .code = EKEYREVOKED};
  }

  Result<Peer> identify() override {
    X509* certificate = SSL_get0_peer_certificate(tls());
    if (certificate == nullptr) return Diagnostic{.cause = "the peer has no certificate", .code = EACCES};
    Peer peer = peer_of(certificate);
    if ((role_ && !peer.has(*role_)) || (!host_.empty() && peer.host != host_)) {
      return Diagnostic{.cause = fmt::format("{} answered, and is not the host that was dialled", peer.host),
                        .remedy = "check the address",
                        .code = EACCES};
    }
    credentials_.membership().watch_link(fd(), peer, cut_);
    return peer;
  }

  Credentials credentials_;
  std::optional<Role> role_;
  std::string host_;
  std::atomic<bool> cut_ = false;
};

// The manager's side of a join. Any certificate will do: it shows only that the caller holds its key.
class WelcomeStream final : public TlsStream {
 public:
  WelcomeStream(Fd socket, const Credentials& credentials)
      : TlsStream(std::move(socket), credentials.keys().tls.get(), Side::server) {
    SSL_add1_chain_cert(tls(), credentials.keys().authority.get());
    SSL_set_max_cert_list(tls(), kMaxJoinBytes);
    SSL_set_verify(tls(), SSL_get_verify_mode(tls()), [](int, X509_STORE_CTX*) { return 1; });
  }

 private:
  Result<Peer> identify() override {
    Peer peer{.key = peer_of(SSL_get0_peer_certificate(tls())).key};
    if (peer.key.empty()) return Diagnostic{.cause = "the caller's key is not an Ed25519 key", .code = EACCES};
    return peer;
  }

  Status check_read(const Result<Progress>&) const override {
    if (BIO_number_read(SSL_get_rbio(tls())) <= kMaxJoinBytes) return {};
    return Diagnostic{.cause = fmt::format("the caller sent over {} bytes", kMaxJoinBytes), .code = EMSGSIZE};
  }
};

// The newcomer's side. Nothing can be sent on it before identify() is content.
class NewcomerStream final : public TlsStream {
 public:
  NewcomerStream(Fd socket, const Identity& own, std::string fingerprint)
      : TlsStream(std::move(socket), new_tls_context().get(), Side::client), fingerprint_(std::move(fingerprint)) {
    SSL_use_certificate(tls(), own.certificate.get());
    SSL_use_PrivateKey(tls(), own.key.get());
    SSL_set_verify(tls(), SSL_VERIFY_PEER, [](int, X509_STORE_CTX* chain) {
      X509_STORE_CTX_set_error(chain, X509_V_OK);
      return 1;
    });
  }

 private:
  Result<Peer> identify() override {
    const STACK_OF(X509)* chain = SSL_get_peer_cert_chain(tls());
    if (sk_X509_num(chain) == 2 && fingerprint_of(sk_X509_value(chain, 1)) == fingerprint_ &&
        is_issued_by(sk_X509_value(chain, 0), sk_X509_value(chain, 1))) {
      if (Peer peer = peer_of(sk_X509_value(chain, 0)); peer.has(Role::manager)) return peer;
    }
    return Diagnostic{.cause = "what answers there is not the manager that made the token, so it was told nothing",
                      .code = EKEYREJECTED};
  }

  std::string fingerprint_;
};

class ClaimStream final : public TlsStream {
 public:
  ClaimStream(Fd socket, Side side, job::ClaimId claim, ClaimKeyLookup find_key)
      : TlsStream(std::move(socket), context(), side), claim_(claim), find_key_(std::move(find_key)) {
    append_number(identity_, static_cast<std::uint64_t>(claim), kClaimIdBytes);
    if (side == Side::client) {
      SSL_set_psk_use_session_callback(tls(), offer_key);
    } else {
      SSL_set_psk_find_session_callback(tls(), look_up_key);
      SSL_set_verify(tls(), SSL_VERIFY_NONE, nullptr);  // The key is the proof, and identify() checks that it was used.
    }
  }

 private:
  // It has no certificate and trusts none, so only a key can complete a handshake.
  static SSL_CTX* context() {
    static SSL_CTX* const shared = new_tls_context().release();
    return shared;
  }

  static ClaimStream& owner_of(SSL* tls) {
    return static_cast<ClaimStream&>(*static_cast<TlsStream*>(SSL_get_app_data(tls)));
  }

  static int offer_key(SSL* tls, const EVP_MD*, const unsigned char** id, std::size_t* size, SSL_SESSION** session) {
    ClaimStream& self = owner_of(tls);
    *id = reinterpret_cast<const unsigned char*>(self.identity_.data());
    *size = self.identity_.size();
    *session = self.keyed_session().release();
    return *session != nullptr ? 1 : 0;
  }

  static int look_up_key(SSL* tls, const unsigned char* id, std::size_t size, SSL_SESSION** session) {
    ClaimStream& self = owner_of(tls);
    if (size != kClaimIdBytes) return 0;
    self.claim_ = job::ClaimId{read_number({reinterpret_cast<const char*>(id), size})};
    *session = self.keyed_session().release();
    return *session != nullptr ? 1 : 0;
  }

  Session keyed_session() const {
    constexpr std::array<unsigned char, 2> kAes128GcmSha256 = {0x13, 0x01};
    const std::optional<std::string> key = find_key_(claim_);
    Session session(SSL_SESSION_new());
    if (!key || key->size() != kClaimKeyBytes || !session ||
        SSL_SESSION_set1_master_key(session.get(), reinterpret_cast<const unsigned char*>(key->data()), key->size()) !=
            1 ||
        SSL_SESSION_set_cipher(session.get(), SSL_CIPHER_find(tls(), kAes128GcmSha256.data())) != 1 ||
        SSL_SESSION_set_protocol_version(session.get(), TLS1_3_VERSION) != 1) {
      return nullptr;
    }
    return session;
  }

  Result<Peer> identify() override {
    if (SSL_session_reused(tls()) != 1)
      return Diagnostic{.cause = "the peer did not use the claim's key", .code = EACCES};
    return Peer{.claim = claim_};
  }

  job::ClaimId claim_;
  ClaimKeyLookup find_key_;
  std::string identity_;
};

class PublicStream final : public TlsStream {
 public:
  PublicStream(Fd socket, SSL_CTX* context) : TlsStream(std::move(socket), context, Side::server) {}

 private:
  Result<Peer> identify() override { return Peer(); }
};

}  // namespace

TlsContext new_tls_context() {
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes to sockets with write().
  TlsContext context(SSL_CTX_new(TLS_method()));
  SSL_CTX* tls = context.get();
  if (tls == nullptr || SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(tls, "TLS_AES_128_GCM_SHA256") != 1) {
    return nullptr;
  }
  SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Hosts' clocks need not agree, so dates are for Membership to judge.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls), X509_V_FLAG_NO_CHECK_TIME);
  SSL_CTX_set_num_tickets(tls, 0);
  SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
  // Frames carry their lengths, so a cut stream can't pass for a whole one.
  SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS |
                            SSL_MODE_NO_AUTO_CHAIN);
  return context;
}

StreamPtr host_server_stream(Fd socket, const Credentials& credentials) {
  return std::make_unique<HostStream>(std::move(socket), credentials, TlsStream::Side::server, std::nullopt, "");
}

StreamPtr host_client_stream(Fd socket, const Credentials& credentials, Role role, const std::string& host) {
  return std::make_unique<HostStream>(std::move(socket), credentials, TlsStream::Side::client, role, host);
}

StreamPtr welcome_stream(Fd socket, const Credentials& credentials) {
  return std::make_unique<WelcomeStream>(std::move(socket), credentials);
}

StreamPtr Newcomer::stream(Fd socket, const std::string& fingerprint) const {
  return std::make_unique<NewcomerStream>(std::move(socket), *identity_, fingerprint);
}

StreamPtr claim_server_stream(Fd socket, ClaimKeyLookup find_key) {
  return std::make_unique<ClaimStream>(std::move(socket), TlsStream::Side::server, job::ClaimId{}, std::move(find_key));
}

StreamPtr claim_client_stream(Fd socket, job::ClaimId claim, const std::string& key) {
  return std::make_unique<ClaimStream>(std::move(socket), TlsStream::Side::client, claim,
                                       [key](job::ClaimId) { return std::optional(key); });
}

Result<StreamMaker> public_server_streams(const std::string& certificate_file, const std::string& key_file) {
  const std::shared_ptr<SSL_CTX> context = new_tls_context();
  if (!context) return openssl_error("set up TLS");
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_NONE, nullptr);
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()) != 1) {
    return openssl_error("use the certificate in " + certificate_file);
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return openssl_error("use the key in " + key_file);
  }
  return StreamMaker([context](Fd socket) { return std::make_unique<PublicStream>(std::move(socket), context.get()); });
}

}  // namespace gleaner::wire
