// wire/openssl.h: keys and certificates as OpenSSL has them. Nothing outside wire/ includes it.
#pragma once

#include <openssl/ssl.h>
#include <openssl/x509.h>

#include <memory>

#include "wire/identity.h"
#include "wire/membership.h"

namespace gleaner::wire {

template <auto Free>
struct FreeWith {
  template <class T>
  void operator()(T* object) const {
    Free(object);
  }
};
using Key = std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>>;
using Certificate = std::unique_ptr<X509, FreeWith<X509_free>>;
using TlsContext = std::unique_ptr<SSL_CTX, FreeWith<SSL_CTX_free>>;

struct Credentials::Keys {
  std::string dir;
  Key key;
  Certificate authority;
  Peer self;
  TlsContext tls;  // Its store holds the pool's authority and nothing else.
  std::unique_ptr<Membership> membership;
};

// A key and then its certificates are one file, so that replacing them is atomic.
struct Identity {
  Key key;
  Certificate certificate;
  Certificate authority;  // Null if the certificate is signed by its own key.
};
inline std::string host_file(const std::string& dir) { return dir + "/host-v1.pem"; }
Result<Identity> read_identity(const std::string& path);
Status write_identity(const std::string& path, EVP_PKEY* key, X509* certificate, X509* authority);
// Refuses one that is not for this key and from this authority.
Result<Certificate> checked_certificate(std::string_view der, const EVP_PKEY* key, X509* authority);

// "cannot ACTION: " and OpenSSL's reason, which it takes from this thread's queue.
Diagnostic openssl_error(std::string_view action);
inline const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
std::string to_der(X509* certificate);
Certificate from_der(std::string_view bytes);  // Null if it is not one.
std::string fingerprint_of(X509* certificate);
std::string public_key_of(const EVP_PKEY* key);         // Empty unless it is an Ed25519 key.
bool is_issued_by(X509* certificate, X509* authority);  // Whatever the dates.
Peer peer_of(X509* certificate);
TlsContext new_tls_context();

}  // namespace gleaner::wire
