#include "classad/name.h"

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>

#include "classad/ascii.h"

namespace gleaner::classad {
namespace {

struct CountedSpelling {
  std::atomic<std::size_t> references;
  std::uint32_t hash;
  std::string text;
};

CountedSpelling* counted(std::uint64_t bits) {
  return reinterpret_cast<CountedSpelling*>(bits);  // NOLINT(performance-no-int-to-ptr)
}

// Setting bit 5 of each byte folds letter case. What else it folds only collides, which equality sorts out.
std::uint32_t hash_of(std::string_view text) {
  constexpr std::uint64_t kFold = 0x2020202020202020;
  constexpr std::uint64_t kMix = 0x9e3779b97f4a7c15;
  std::uint64_t hash = text.size();
  std::uint64_t word = 0;
  for (; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    hash = (hash ^ (word | kFold)) * kMix;
    hash ^= hash >> 29;
  }
  word = 0;
  for (const char c : text) word = word << 8 | static_cast<unsigned char>(c);
  return static_cast<std::uint32_t>(((hash ^ (word | kFold)) * kMix) >> 32);
}

// Spellings are only added, so reading needs no lock. It is all zeros at first, so it works before main.
class Spellings {
 public:
  // Where the spelling is kept, or 0 if there is no room for it.
  std::uint16_t intern(std::string_view text, std::uint32_t hash) {
    if (text.size() > kLongest) return 0;
    for (std::size_t probe = 0; probe < kMaxProbes; ++probe) {
      std::atomic<std::uint16_t>& slot = slots_[(hash + probe) % slots_.size()];
      std::uint16_t place = slot.load(std::memory_order_acquire);
      if (place == 0) place = fill(slot, text);
      if (place == 0 || at(place) == text) return place;
    }
    return 0;
  }

  std::string_view at(std::size_t place) const {
    const char* entry = &cells_[place * kCell];
    return {entry + 1, static_cast<unsigned char>(*entry)};
  }

 private:
  static constexpr std::size_t kCell = 8;
  static constexpr std::size_t kCells = 32768;
  static constexpr std::size_t kLongest = 127;
  static constexpr std::size_t kMaxProbes = 16;

  std::uint16_t fill(std::atomic<std::uint16_t>& slot, std::string_view text) {
    const std::lock_guard lock(mutex_);
    if (const std::uint16_t taken = slot.load(std::memory_order_acquire)) return taken;
    const std::size_t place = last_used_ + 1;  // Cell 0 is the empty name.
    const std::size_t last = place + text.size() / kCell;
    if (last >= kCells) return 0;
    cells_[place * kCell] = static_cast<char>(text.size());
    text.copy(&cells_[place * kCell + 1], text.size());
    last_used_ = last;
    slot.store(static_cast<std::uint16_t>(place), std::memory_order_release);
    return static_cast<std::uint16_t>(place);
  }

  std::mutex mutex_;
  std::size_t last_used_ = 0;
  std::array<std::atomic<std::uint16_t>, 16384> slots_{};
  std::array<char, kCells * kCell> cells_{};  // Each entry is a length byte, then the text.
};

constinit Spellings table;

}  // namespace

Name::Name(std::string_view text) {
  if (text.empty()) return;
  const std::uint32_t hash = hash_of(text);
  if (const std::uint64_t place = table.intern(text, hash)) {
    bits_ = std::uint64_t{hash} << 32 | place << 1 | 1;
  } else {
    bits_ = reinterpret_cast<std::uint64_t>(new CountedSpelling{1, hash, std::string(text)});
  }
}

std::string_view Name::text() const {
  return interned() ? table.at((bits_ & 0xffffffff) >> 1) : std::string_view(counted(bits_)->text);
}

int Name::alphabetical(const Name& a, const Name& b) { return compare_folded(a.text(), b.text()); }

std::uint32_t Name::counted_hash() const { return counted(bits_)->hash; }

void Name::retain() const { counted(bits_)->references.fetch_add(1, std::memory_order_relaxed); }

void Name::release() const {
  if (counted(bits_)->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete counted(bits_);
}

}  // namespace gleaner::classad
