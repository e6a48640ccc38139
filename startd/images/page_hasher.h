// startd/images/page_hasher.h: the SHA-256 digests of many pages at once. Hashing is most of what a checkpoint costs.
// A processor with no SHA instructions hashes several times faster with a page in each lane of its vector unit. Intel's
// multi-buffer library does that. It is large, so it is loaded only while it is of use, and nothing depends on it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace gleaner::startd {

class PageHasher {
 public:
  enum class Lanes { if_faster, if_possible };

  explicit PageHasher(Lanes wish = Lanes::if_faster);
  ~PageHasher();

  // One digest after another. `pages` is a whole number of them.
  std::string digests(std::string_view pages);
  bool uses_lanes() const { return library_ != nullptr; }

 private:
  class Library;

  bool should_load_;
  std::unique_ptr<Library> library_;
};

}  // namespace gleaner::startd
