#include "base/digest.h"

#include <openssl/evp.h>

#include <cstdint>
#include <new>

#include "base/fd.h"

namespace gleaner {
namespace {

const EVP_MD* algorithm() {
  static const EVP_MD* const fetched = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return fetched;
}

// With its default provider, OpenSSL's hashing fails only for want of memory.
void check(int outcome) {
  if (outcome != 1) throw std::bad_alloc();
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check(context_ ? EVP_DigestInit_ex(context_.get(), algorithm(), nullptr) : 0);
}

void Sha256::update(std::string_view data) { check(EVP_DigestUpdate(context_.get(), data.data(), data.size())); }

std::string Sha256::finish() {
  std::string digest(kDigestBytes, '\0');
  check(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr));
  return digest;
}

std::string sha256(std::string_view data) {
  Sha256 hash;
  hash.update(data);
  return hash.finish();
}

Result<std::string> sha256_of_file(int fd) {
  constexpr std::size_t kBlock = std::size_t{256} << 10;
  Sha256 hash;
  for (std::uint64_t offset = 0;; offset += kBlock) {
    TRY_ASSIGN(const std::string block, read_at(fd, kBlock, offset));
    hash.update(block);
    if (block.size() < kBlock) return hash.finish();
  }
}

}  // namespace gleaner
