// The checksum that native code keeps of its weights. It is not XXH3, because that code is built where there may be no
// library, heap or operating system.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot {

/// Each step can be undone, so a change of one word always shows.
class WeightChecksum {
 public:
  static constexpr std::size_t kBlock = 32;

  /// Takes whole blocks only, and returns how many bytes they have.
  std::size_t add(const char* bytes, std::size_t size) {
    uint64_t a = a_, b = b_, c = c_, d = d_;
    size -= size % kBlock;
    for (const char* block = bytes; block != bytes + size; block += kBlock) {
      a = mix(a, word_at(block));
      b = mix(b, word_at(block + 8));
      c = mix(c, word_at(block + 16));
      d = mix(d, word_at(block + 24));
    }
    a_ = a, b_ = b, c_ = c, d_ = d;
    return size;
  }

  [[nodiscard]] uint64_t value() const { return mix(mix(mix(mix(0, a_), b_), c_), d_); }

 private:
  static uint64_t word_at(const char* bytes) {
    uint64_t word = 0;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
  }

  static uint64_t mix(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    return state << 29 | state >> 35;
  }

  /// Four chains keep the multiplier busy.
  uint64_t a_ = 1, b_ = 2, c_ = 3, d_ = 4;
};

}  // namespace ingot
