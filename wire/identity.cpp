#include "wire/identity.h"

#include <fmt/core.h>
#include <openssl/err.h>

#include <algorithm>
#include <array>

#include "wire/membership.h"
#include "wire/openssl.h"

namespace gleaner::wire {
namespace {

using Digest = std::unique_ptr<EVP_MD_CTX, FreeWith<EVP_MD_CTX_free>>;

constexpr std::array<std::string_view, 5> kRoleNames = {"manager", "submit", "workstation", "checkpoint", "temporary"};

// TLS signs text that starts with spaces, so nothing signed here can pass for a handshake.
std::string signed_text(std::string_view purpose, std::string_view data) {
  return fmt::format("Gleaner {}:{}", purpose.size(), purpose).append(data);
}

}  // namespace

std::vector<std::string> role_names(const std::vector<Role>& roles) {
  std::vector<std::string> names;
  for (const Role role : roles) names.emplace_back(kRoleNames.at(static_cast<std::size_t>(role)));
  return names;
}

std::vector<Role> roles_named(const std::vector<std::string>& names) {
  std::vector<Role> roles;
  for (std::size_t role = 0; role < kRoleNames.size(); ++role) {
    if (std::ranges::count(names, kRoleNames[role]) > 0) roles.push_back(static_cast<Role>(role));
  }
  return roles;
}

Result<Credentials> Credentials::load(const std::string& host_dir) {
  TRY_ASSIGN(Identity identity, read_identity(host_file(host_dir)));
  const auto keys = std::make_shared<Keys>(Keys{host_dir, std::move(identity.key), std::move(identity.authority),
                                                peer_of(identity.certificate.get()), new_tls_context()});
  SSL_CTX* tls = keys->tls.get();
  if (tls == nullptr || !keys->authority || SSL_CTX_use_certificate(tls, identity.certificate.get()) != 1 ||
      SSL_CTX_use_PrivateKey(tls, keys->key.get()) != 1 ||
      X509_STORE_add_cert(SSL_CTX_get_cert_store(tls), keys->authority.get()) != 1) {
    return openssl_error("use the credentials in " + host_dir);
  }
  keys->membership = std::make_unique<Membership>(*keys, to_der(identity.certificate.get()));
  TRY(keys->membership->recall());
  return Credentials(keys);
}

const Peer& Credentials::self() const { return keys_->self; }
Membership& Credentials::membership() const { return *keys_->membership; }

Result<Signature> Credentials::sign(std::string_view purpose, std::string_view data) const {
  const std::string text = signed_text(purpose, data);
  Signature signature{membership().certificate(), std::string(EVP_PKEY_get_size(keys_->key.get()), '\0')};
  std::size_t size = signature.bytes.size();
  const Digest digest(EVP_MD_CTX_new());
  if (EVP_DigestSignInit(digest.get(), nullptr, nullptr, nullptr, keys_->key.get()) != 1 ||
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
  const Certificate certificate = from_der(signature.certificate);
  if (!certificate) return refuse("it has no signer's certificate");
  if (!is_issued_by(certificate.get(), keys_->authority.get())) return refuse("its signer is not a host of this pool");
  Peer signer = peer_of(certificate.get());
  if (!signer.has(role)) {
    return refuse(fmt::format("its signer, {}, lacks the {} role", signer.host, role_names({role})[0]));
  }
  if (membership().is_revoked(signer, role)) return refuse(fmt::format("its signer, {}, was revoked", signer.host));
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
