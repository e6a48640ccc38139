// classad/name.h: the name of an attribute. Letter case is kept for printing and ignored when comparing.
// Names are one word wide and safe to make on any thread, or before main. The first few thousand spellings are
// interned for good; later ones are reference-counted, so that users and peers cannot grow the table.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace gleaner::classad {

class Name {
 public:
  Name() = default;  // The empty name.
  Name(std::string_view text);
  Name(const char* text) : Name(std::string_view(text)) {}
  Name(const std::string& text) : Name(std::string_view(text)) {}

  Name(const Name& other) : bits_(other.bits_) {
    if (!interned()) retain();
  }
  Name(Name&& other) noexcept : bits_(std::exchange(other.bits_, kEmpty)) {}
  Name& operator=(Name other) noexcept {
    std::swap(bits_, other.bits_);
    return *this;
  }
  ~Name() {
    if (!interned()) release();
  }

  // Valid while this name, or a copy of it, lives.
  std::string_view text() const;
  std::string str() const { return std::string(text()); }
  bool empty() const { return bits_ == kEmpty; }

  // The same for every spelling, and in every process.
  std::uint32_t hash() const { return interned() ? static_cast<std::uint32_t>(bits_ >> 32) : counted_hash(); }

  friend bool operator==(const Name& a, const Name& b) {
    return a.bits_ == b.bits_ || (a.hash() == b.hash() && alphabetical(a, b) == 0);
  }
  // A quick and stable order for containers. It is not alphabetical.
  friend std::weak_ordering operator<=>(const Name& a, const Name& b) {
    if (a.hash() != b.hash()) return a.hash() <=> b.hash();
    return a.bits_ == b.bits_ ? std::weak_ordering::equivalent : alphabetical(a, b) <=> 0;
  }
  // Negative, zero or positive: the order for people.
  static int alphabetical(const Name& a, const Name& b);

 private:
  static constexpr std::uint64_t kEmpty = 1;

  bool interned() const { return (bits_ & 1) != 0; }
  std::uint32_t counted_hash() const;
  void retain() const;
  void release() const;

  std::uint64_t bits_ = kEmpty;  // Odd: the hash, then a place in the table. Even: the address of a counted spelling.
};

}  // namespace gleaner::classad

template <>
struct std::hash<gleaner::classad::Name> {
  std::size_t operator()(const gleaner::classad::Name& name) const { return name.hash(); }
};
