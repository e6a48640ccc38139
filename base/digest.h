// base/digest.h: SHA-256, which names content. It is the library gleaner_digest, so that tools don't load OpenSSL.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct evp_md_ctx_st;

namespace gleaner {

// A digest is this many raw bytes; to_hex() makes a file name of it.
inline constexpr std::size_t kDigestBytes = 32;

class Sha256 {
 public:
  Sha256();

  void update(std::string_view data);
  std::string finish();  // Once.

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view data);
// Of the whole file, whatever its offset, in bounded memory.
Result<std::string> sha256_of_file(int fd);

}  // namespace gleaner
