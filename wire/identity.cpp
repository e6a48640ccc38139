#include "wire/identity.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "wire/openssl.h"

namespace gleaner::wire {
namespace {

using Buffer = std::unique_ptr<BIO, FreeWith<BIO_free>>;
using Digest = std::unique_ptr<EVP_MD_CTX, FreeWith<EVP_MD_CTX_free>>;

constexpr std::array<std::string_view, 4> kRoleNames = {"manager", "submit", "workstation", "checkpoint"};
constexpr int kAuthorityDays = 30 * 365;
constexpr int kHostDays = 2 * 365;
constexpr int kClockSlackDays = 30;  // Hosts' clocks need not agree.

// Each folder has one file, a key and then certificates, so that replacing it is atomic.
std::string authority_file(const std::string& dir) { return dir + "/authority-v1.pem"; }
std::string host_file(const std::string& dir) { return dir + "/host-v1.pem"; }

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

struct Identity {
  Key key;
  Certificate certificate;
  Certificate authority;  // Null for the authority itself.
};

Result<Identity> read_identity(const std::string& path) {
  TRY_ASSIGN(const std::string text, read_file(path, std::size_t{1} << 20));
  const Buffer buffer(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  Identity identity{Key(PEM_read_bio_PrivateKey(buffer.get(), nullptr, nullptr, nullptr)),
                    Certificate(PEM_read_bio_X509(buffer.get(), nullptr, nullptr, nullptr)),
                    Certificate(PEM_read_bio_X509(buffer.get(), nullptr, nullptr, nullptr))};
  ERR_clear_error();
  if (!identity.key || !identity.certificate) {
    return Diagnostic{"this is not a key and its certificate", "restore it from a backup, or delete it", path};
  }
  return identity;
}

Status write_identity(const std::string& path, const Identity& identity) {
  const Buffer buffer(BIO_new(BIO_s_mem()));
  if (PEM_write_bio_PrivateKey(buffer.get(), identity.key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1 ||
      PEM_write_bio_X509(buffer.get(), identity.certificate.get()) != 1 ||
      (identity.authority && PEM_write_bio_X509(buffer.get(), identity.authority.get()) != 1)) {
    return openssl_error("encode a certificate");
  }
  char* data = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(buffer.get(), &data));
  TRY(make_dirs(std::string(parent_of(path)), 0700));
  return replace_file_durably(path, {data, size}, 0600);
}

bool add_name(X509* certificate, int field, std::string_view value) {
  // Giving the string's type skips X.520's limit of 64 characters, which a host's name may pass.
  return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, V_ASN1_UTF8STRING, bytes_of(value),
                                    static_cast<int>(value.size()), -1, 0) == 1;
}

bool add_extension(X509* certificate, int kind, const char* value) {
  const std::unique_ptr<X509_EXTENSION, FreeWith<X509_EXTENSION_free>> extension(
      X509V3_EXT_nconf_nid(nullptr, nullptr, kind, value));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

// A new key with its certificate, signed by `authority` or, with none, by itself.
Result<Identity> make_identity(std::string_view name, const std::vector<Role>& roles, const Identity* authority) {
  Identity made{Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519")), Certificate(X509_new())};
  const bool is_host = authority != nullptr;
  const Identity& issuer = is_host ? *authority : made;
  X509* certificate = made.certificate.get();
  bool good = made.key && certificate != nullptr && add_name(certificate, NID_commonName, name);
  for (const Role role : roles) {
    good = good && add_name(certificate, NID_organizationalUnitName, kRoleNames.at(static_cast<std::size_t>(role)));
  }
  good =
      good && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_id()) == 1 &&
      X509_time_adj_ex(X509_getm_notBefore(certificate), -kClockSlackDays, 0, nullptr) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(certificate), is_host ? kHostDays : kAuthorityDays, 0, nullptr) != nullptr &&
      X509_set_pubkey(certificate, made.key.get()) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(issuer.certificate.get())) == 1 &&
      add_extension(certificate, NID_basic_constraints, is_host ? "critical,CA:FALSE" : "critical,CA:TRUE,pathlen:0") &&
      add_extension(certificate, NID_key_usage, is_host ? "critical,digitalSignature" : "critical,keyCertSign") &&
      X509_sign(certificate, issuer.key.get(), nullptr) > 0;
  if (!good) return openssl_error("make a certificate");
  return made;
}

// TLS signs text that starts with spaces, so nothing signed here can pass for a handshake.
std::string signed_text(std::string_view purpose, std::string_view data) {
  return fmt::format("Gleaner {}:{}", purpose.size(), purpose).append(data);
}

}  // namespace

Diagnostic openssl_error(std::string_view action) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return {.cause = fmt::format("cannot {}: {}", action, reason != nullptr ? reason : "OpenSSL gave no reason")};
}

Peer peer_of(X509* certificate) {
  Peer peer;
  const X509_NAME* subject = X509_get_subject_name(certificate);
  for (int i = 0; i < X509_NAME_entry_count(subject); ++i) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(subject, i);
    const ASN1_STRING* data = X509_NAME_ENTRY_get_data(entry);
    const std::string_view value(reinterpret_cast<const char*>(ASN1_STRING_get0_data(data)), ASN1_STRING_length(data));
    const int field = OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry));
    if (field == NID_commonName) peer.host = value;
    for (std::size_t role = 0; field == NID_organizationalUnitName && role < kRoleNames.size(); ++role) {
      if (value == kRoleNames[role]) peer.roles.push_back(static_cast<Role>(role));
    }
  }
  return peer;
}

Status create_authority(const std::string& dir) {
  if (path_exists(authority_file(dir))) return {};
  TRY_ASSIGN(const Identity authority, make_identity("Gleaner pool " + to_hex(random_bytes(8)), {}, nullptr));
  return write_identity(authority_file(dir), authority);
}

Status issue_credentials(const std::string& authority_dir, const std::string& host, const std::vector<Role>& roles,
                         const std::string& host_dir) {
  TRY_ASSIGN(Identity authority, read_identity(authority_file(authority_dir)));
  TRY_ASSIGN(Identity identity, make_identity(host, roles, &authority));
  identity.authority = std::move(authority.certificate);
  return write_identity(host_file(host_dir), identity);
}

Result<Credentials> Credentials::load(const std::string& host_dir) {
  TRY_ASSIGN(Identity identity, read_identity(host_file(host_dir)));
  Peer self = peer_of(identity.certificate.get());
  auto keys = std::make_shared<const Keys>(
      Keys{std::move(identity.key), std::move(identity.certificate), std::move(self), new_tls_context()});
  SSL_CTX* tls = keys->tls.get();
  if (tls == nullptr || !identity.authority || SSL_CTX_use_certificate(tls, keys->certificate.get()) != 1 ||
      SSL_CTX_use_PrivateKey(tls, keys->key.get()) != 1 ||
      X509_STORE_add_cert(SSL_CTX_get_cert_store(tls), identity.authority.get()) != 1) {
    return openssl_error("use the credentials in " + host_dir);
  }
  return Credentials(std::move(keys));
}

const Peer& Credentials::self() const { return keys_->self; }

Result<Signature> Credentials::sign(std::string_view purpose, std::string_view data) const {
  const std::string text = signed_text(purpose, data);
  Signature signature{std::string(i2d_X509(keys_->certificate.get(), nullptr), '\0'),
                      std::string(EVP_PKEY_get_size(keys_->key.get()), '\0')};
  auto* certificate = reinterpret_cast<unsigned char*>(signature.certificate.data());
  std::size_t size = signature.bytes.size();
  const Digest digest(EVP_MD_CTX_new());
  if (i2d_X509(keys_->certificate.get(), &certificate) <= 0 ||
      EVP_DigestSignInit(digest.get(), nullptr, nullptr, nullptr, keys_->key.get()) != 1 ||
      EVP_DigestSign(digest.get(), reinterpret_cast<unsigned char*>(signature.bytes.data()), &size, bytes_of(text),
                     text.size()) != 1) {
    return openssl_error("sign");
  }
  signature.bytes.resize(size);
  return signature;
}

Result<Peer> Credentials::verify(std::string_view purpose, std::string_view data, const Signature& signature,
                                 Role role) const {
  const auto refuse = [](std::string cause) {
    ERR_clear_error();
    return Diagnostic{.cause = std::move(cause), .code = EKEYREJECTED};
  };
  const unsigned char* encoded = bytes_of(signature.certificate);
  const Certificate certificate(d2i_X509(nullptr, &encoded, static_cast<long>(signature.certificate.size())));
  const std::unique_ptr<X509_STORE_CTX, FreeWith<X509_STORE_CTX_free>> chain(X509_STORE_CTX_new());
  if (!certificate ||
      X509_STORE_CTX_init(chain.get(), SSL_CTX_get_cert_store(keys_->tls.get()), certificate.get(), nullptr) != 1) {
    return refuse("it has no signer's certificate");
  }
  // What was signed stays good when the signer's certificate runs out.
  X509_STORE_CTX_set_flags(chain.get(), X509_V_FLAG_NO_CHECK_TIME);
  if (X509_verify_cert(chain.get()) != 1) return refuse("its signer is not a host of this pool");
  Peer signer = peer_of(certificate.get());
  if (!signer.has(role)) {
    return refuse(fmt::format("its signer, {}, lacks the {} role", signer.host, kRoleNames.at(static_cast<int>(role))));
  }
  const std::string text = signed_text(purpose, data);
  const Digest digest(EVP_MD_CTX_new());
  if (EVP_DigestVerifyInit(digest.get(), nullptr, nullptr, nullptr, X509_get0_pubkey(certificate.get())) != 1 ||
      EVP_DigestVerify(digest.get(), bytes_of(signature.bytes), signature.bytes.size(), bytes_of(text), text.size()) !=
          1) {
    return refuse("its signature does not match");
  }
  return signer;
}

}  // namespace gleaner::wire
