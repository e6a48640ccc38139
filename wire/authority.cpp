#include "wire/authority.h"

#include <openssl/x509v3.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "wire/openssl.h"

namespace gleaner::wire {
namespace {

constexpr UnixTime kYear = UnixTime{365} * 86400;

std::string authority_file(const std::string& dir) { return dir + "/authority-v1.pem"; }
std::string newcomer_file(const std::string& dir) { return dir + "/joining-v1.pem"; }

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

enum class Holder : std::uint8_t { host, authority };

// Signed by `issuer` or, with none, by `key` itself.
Result<Certificate> make_certificate(Holder holder, const Peer& subject, EVP_PKEY* key, const Identity* issuer) {
  Certificate made(X509_new());
  X509* certificate = made.get();
  bool good = key != nullptr && certificate != nullptr && add_name(certificate, NID_commonName, subject.host);
  for (const std::string& role : role_names(subject.roles)) {
    good = good && add_name(certificate, NID_organizationalUnitName, role);
  }
  const bool is_host = holder == Holder::host;
  good =
      good && (subject.token == 0 || add_name(certificate, NID_description, std::to_string(subject.token))) &&
      X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_id()) == 1 &&
      ASN1_TIME_set(X509_getm_notBefore(certificate), 0) != nullptr &&  // Good from the start, by any clock.
      ASN1_TIME_set(X509_getm_notAfter(certificate), subject.expires) != nullptr &&
      X509_set_pubkey(certificate, key) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(issuer ? issuer->certificate.get() : certificate)) == 1 &&
      add_extension(certificate, NID_basic_constraints, is_host ? "critical,CA:FALSE" : "critical,CA:TRUE,pathlen:0") &&
      add_extension(certificate, NID_key_usage, is_host ? "critical,digitalSignature" : "critical,keyCertSign") &&
      X509_sign(certificate, issuer ? issuer->key.get() : key, nullptr) > 0;
  if (!good) return openssl_error("make a certificate");
  return made;
}

// Makes a key and its certificate, and stores them.
Result<Identity> make_identity(const std::string& path, Holder holder, const Peer& subject, const Identity* issuer) {
  Identity made{Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"))};
  TRY_ASSIGN(made.certificate, make_certificate(holder, subject, made.key.get(), issuer));
  TRY(write_identity(path, made.key.get(), made.certificate.get(), issuer ? issuer->certificate.get() : nullptr));
  return made;
}

}  // namespace

Status create_authority(const std::string& dir) {
  if (path_exists(authority_file(dir))) return {};
  const Peer subject{.host = "Gleaner pool " + to_hex(random_bytes(8)), .expires = Now::read().wall + 30 * kYear};
  TRY(make_identity(authority_file(dir), Holder::authority, subject, nullptr));
  return {};
}

Status issue_credentials(const std::string& authority_dir, const std::string& host, const std::vector<Role>& roles,
                         const std::string& host_dir) {
  TRY_ASSIGN(const Identity authority, read_identity(authority_file(authority_dir)));
  const Peer subject{.host = host, .roles = roles, .expires = Now::read().wall + 2 * kYear};
  TRY(make_identity(host_file(host_dir), Holder::host, subject, &authority));
  return {};
}

Result<Authority> Authority::load(const std::string& dir) {
  TRY_ASSIGN(Identity identity, read_identity(authority_file(dir)));
  return Authority(std::make_shared<const Identity>(std::move(identity)));
}

std::string Authority::certificate() const { return to_der(identity_->certificate.get()); }
std::string Authority::fingerprint() const { return fingerprint_of(identity_->certificate.get()); }

Result<std::string> Authority::certify(const Peer& host) const {
  const Key key(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, bytes_of(host.key), host.key.size()));
  TRY_ASSIGN(const Certificate made, make_certificate(Holder::host, host, key.get(), identity_.get()));
  return to_der(made.get());
}

std::string pool_fingerprint(const Credentials& credentials) {
  return fingerprint_of(credentials.keys().authority.get());
}

Newcomer::Newcomer(std::string dir, Identity identity)
    : dir_(std::move(dir)), identity_(std::make_shared<const Identity>(std::move(identity))) {}

Result<Newcomer> Newcomer::open(const std::string& host_dir) {
  for (const std::string& path : {newcomer_file(host_dir), host_file(host_dir)}) {
    if (!path_exists(path)) continue;
    TRY_ASSIGN(Identity identity, read_identity(path));
    return Newcomer(host_dir, std::move(identity));
  }
  return with_new_key(host_dir);
}

Result<Newcomer> Newcomer::with_new_key(const std::string& host_dir) {
  TRY_ASSIGN(Identity identity, make_identity(newcomer_file(host_dir), Holder::host, {.host = "newcomer"}, nullptr));
  return Newcomer(host_dir, std::move(identity));
}

Result<Credentials> Newcomer::settle(std::string_view certificate, std::string_view authority,
                                     const std::string& fingerprint) const {
  const Certificate issuer = from_der(authority);
  if (!issuer || fingerprint_of(issuer.get()) != fingerprint) {
    return Diagnostic{"the manager's authority is not the one in the token"};
  }
  TRY_ASSIGN(const Certificate own, checked_certificate(certificate, identity_->key.get(), issuer.get()));
  TRY(write_identity(host_file(dir_), identity_->key.get(), own.get(), issuer.get()));
  ::unlink(newcomer_file(dir_).c_str());
  return Credentials::load(dir_);
}

}  // namespace gleaner::wire
