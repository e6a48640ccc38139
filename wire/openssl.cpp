#include "wire/openssl.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <array>
#include <ctime>

#include "base/digest.h"
#include "base/files.h"
#include "base/text.h"

namespace gleaner::wire {
namespace {

using Buffer = std::unique_ptr<BIO, FreeWith<BIO_free>>;

}  // namespace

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

Status write_identity(const std::string& path, EVP_PKEY* key, X509* certificate, X509* authority) {
  const Buffer buffer(BIO_new(BIO_s_mem()));
  if (PEM_write_bio_PrivateKey(buffer.get(), key, nullptr, nullptr, 0, nullptr, nullptr) != 1 ||
      PEM_write_bio_X509(buffer.get(), certificate) != 1 ||
      (authority != nullptr && PEM_write_bio_X509(buffer.get(), authority) != 1)) {
    return openssl_error("encode a certificate");
  }
  char* data = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(buffer.get(), &data));
  TRY(make_dirs(std::string(parent_of(path)), 0700));
  return replace_file_durably(path, {data, size}, 0600);
}

Result<Certificate> checked_certificate(std::string_view der, const EVP_PKEY* key, X509* authority) {
  Certificate certificate = from_der(der);
  if (!certificate || !is_issued_by(certificate.get(), authority) ||
      peer_of(certificate.get()).key != public_key_of(key)) {
    return Diagnostic{"the manager sent a certificate that is not this host's"};
  }
  return certificate;
}

Diagnostic openssl_error(std::string_view action) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return {.cause = fmt::format("cannot {}: {}", action, reason != nullptr ? reason : "OpenSSL gave no reason")};
}

std::string to_der(X509* certificate) {
  std::string der(std::max(0, i2d_X509(certificate, nullptr)), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  if (!der.empty()) i2d_X509(certificate, &end);
  return der;
}

Certificate from_der(std::string_view bytes) {
  const unsigned char* start = bytes_of(bytes);
  Certificate certificate(d2i_X509(nullptr, &start, static_cast<long>(bytes.size())));
  ERR_clear_error();
  return certificate;
}

std::string fingerprint_of(X509* certificate) { return sha256(to_der(certificate)); }

std::string public_key_of(const EVP_PKEY* key) {
  std::array<unsigned char, 32> raw{};
  std::size_t size = raw.size();
  if (key == nullptr || EVP_PKEY_get_id(key) != EVP_PKEY_ED25519 ||
      EVP_PKEY_get_raw_public_key(key, raw.data(), &size) != 1) {
    ERR_clear_error();
    return "";
  }
  return {raw.begin(), raw.end()};
}

bool is_issued_by(X509* certificate, X509* authority) {
  const std::unique_ptr<X509_STORE, FreeWith<X509_STORE_free>> trusted(X509_STORE_new());
  const std::unique_ptr<X509_STORE_CTX, FreeWith<X509_STORE_CTX_free>> chain(X509_STORE_CTX_new());
  const bool issued = trusted && chain && X509_STORE_add_cert(trusted.get(), authority) == 1 &&
                      X509_STORE_set_flags(trusted.get(), X509_V_FLAG_NO_CHECK_TIME) == 1 &&
                      X509_STORE_CTX_init(chain.get(), trusted.get(), certificate, nullptr) == 1 &&
                      X509_verify_cert(chain.get()) == 1;
  ERR_clear_error();
  return issued;
}

Peer peer_of(X509* certificate) {
  Peer peer{.key = public_key_of(X509_get0_pubkey(certificate))};
  std::vector<std::string> roles;
  const X509_NAME* subject = X509_get_subject_name(certificate);
  for (int i = 0; i < X509_NAME_entry_count(subject); ++i) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(subject, i);
    const ASN1_STRING* data = X509_NAME_ENTRY_get_data(entry);
    const std::string_view value(reinterpret_cast<const char*>(ASN1_STRING_get0_data(data)), ASN1_STRING_length(data));
    const int field = OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry));
    if (field == NID_commonName) peer.host = value;
    if (field == NID_organizationalUnitName) roles.emplace_back(value);
    if (field == NID_description) peer.token = static_cast<std::uint64_t>(parse_int(value).value_or(0));
  }
  peer.roles = roles_named(roles);
  if (std::tm end{}; ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end) == 1) peer.expires = ::timegm(&end);
  return peer;
}

}  // namespace gleaner::wire
