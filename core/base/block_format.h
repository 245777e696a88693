// The packed weight types of GGUF. All integer ones come down to: weight = scale × (code − offset) − minimum.
#pragma once

#include <cstdint>

namespace ingot {

/// Tapes store their names in kBlockFormats, so those do not change.
enum class BlockFormat : uint8_t {
  f16,
  bf16,
  q4_0,
  q4_1,
  q5_0,
  q5_1,
  q8_0,
  q2_k,
  q3_k,
  q4_k,
  q5_k,
  q6_k,
  iq4_nl,
  iq4_xs
};

struct BlockInfo {
  const char* name;
  int ggml_type;
  int length;  // weights in a block
  int bytes;   // of a block, in the file
  int bits;    // of a code
  int group;   // weights that share a scale
  int offset;
  bool has_minimum;
  /// Codes index kNonlinearCodes.
  bool is_nonlinear;

  [[nodiscard]] constexpr bool is_float() const { return bits == 16; }
  /// Scales and minima are small integers, times one f16 each for the block.
  [[nodiscard]] constexpr bool has_two_levels() const { return length > group; }
};

inline constexpr BlockInfo kBlockFormats[] = {
    {"f16", 1, 1, 2, 16, 1, 0},
    {"bf16", 30, 1, 2, 16, 1, 0},
    {"q4_0", 2, 32, 18, 4, 32, 8},
    {"q4_1", 3, 32, 20, 4, 32, 0, true},
    {"q5_0", 6, 32, 22, 5, 32, 16},
    {"q5_1", 7, 32, 24, 5, 32, 0, true},
    {"q8_0", 8, 32, 34, 8, 32, 128},
    {"q2_k", 10, 256, 84, 2, 16, 0, true},
    {"q3_k", 11, 256, 110, 3, 16, 4},
    {"q4_k", 12, 256, 144, 4, 32, 0, true},
    {"q5_k", 13, 256, 176, 5, 32, 0, true},
    {"q6_k", 14, 256, 210, 6, 16, 32},
    {"iq4_nl", 20, 32, 18, 4, 32, 128, false, true},
    {"iq4_xs", 23, 256, 136, 4, 32, 128, false, true},
};
inline constexpr int kBlockFormatCount = sizeof kBlockFormats / sizeof kBlockFormats[0];
inline constexpr int kLongestBlock = 256;

/// The levels of the IQ4 types, plus 128.
inline constexpr uint8_t kNonlinearCodes[16] = {1,   24,  45,  63,  79,  93,  106, 118,
                                                129, 141, 153, 166, 181, 197, 217, 241};

constexpr const BlockInfo& info(BlockFormat format) { return kBlockFormats[static_cast<int>(format)]; }

}  // namespace ingot
