// wire/openssl.h: what identity.cpp and tls.cpp share. Nothing else includes it.
#pragma once

#include <openssl/ssl.h>
#include <openssl/x509.h>

#include <memory>

#include "wire/identity.h"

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
  Key key;
  Certificate certificate;
  Peer self;
  TlsContext tls;  // Its store holds the pool's authority and nothing else.
};

// "cannot ACTION: " and OpenSSL's reason, which it takes from this thread's queue.
Diagnostic openssl_error(std::string_view action);
Peer peer_of(X509* certificate);
TlsContext new_tls_context();

}  // namespace gleaner::wire
