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
  iq4_xs,
  iq2_xxs,
  iq2_xs,
  iq2_s,
  iq3_xxs,
  iq3_s,
  tq1_0,
  tq2_0,
  mxfp4,
  f32,
  n4,
  n4_16,
  n8
};

/// What the codes of a format stand for, where that is not themselves. Each has the format's offset added.
enum class Levels : uint8_t { linear, iq4, iq2, iq3_xxs, mxfp4, iq3_s };
inline constexpr uint8_t kLevels[][16] = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
                                          {1, 24, 45, 63, 79, 93, 106, 118, 129, 141, 153, 166, 181, 197, 217, 241},
                                          {72, 89, 107, 64, 56, 39, 21, 64, 64, 64, 64, 64, 64, 64, 64, 64},
                                          {68, 76, 84, 92, 100, 108, 116, 126, 60, 52, 44, 36, 28, 20, 12, 2},
                                          {64, 65, 66, 67, 68, 70, 72, 76, 64, 63, 62, 61, 60, 58, 56, 52},
                                          {65, 67, 69, 71, 73, 75, 77, 79, 63, 61, 59, 57, 55, 53, 51, 49}};

/// With the last, which is for ONNX's weights, a block is an f32 scale, a u8 zero point, and the codes in their order.
/// Its minimum is the scale times the zero point.
enum class ScaleType : uint8_t { f16, bf16, f32_and_zero_point };

struct BlockInfo {
  const char* name;
  int ggml_type;
  int length;  // weights in a block
  int bytes;   // of a block, in the file
  int bits;    // of a code
  int group;   // weights that share a scale
  int offset;
  bool has_minimum;
  Levels levels = Levels::linear;
  /// A factor on every scale.
  float unit = 1;
  ScaleType scale_type = ScaleType::f16;

  [[nodiscard]] constexpr bool is_float() const { return bits >= 16; }
  [[nodiscard]] constexpr int level(int code) const {
    return levels == Levels::linear ? code : kLevels[static_cast<int>(levels)][code];
  }
  [[nodiscard]] constexpr int largest_code() const {
    int largest = 0;
    for (int code = 0; code < 1 << bits; ++code) largest = level(code) > largest ? level(code) : largest;
    return largest;
  }
  [[nodiscard]] constexpr bool has_zero_points() const { return scale_type == ScaleType::f32_and_zero_point; }
  /// Whether a product can take its input as it is, and not only rounded to 8 bits.
  [[nodiscard]] constexpr bool can_be_exact() const {
    return has_zero_points() || (bits == 4 && offset == 8) || is_float();
  }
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
    {"iq4_nl", 20, 32, 18, 4, 32, 128, false, Levels::iq4},
    {"iq4_xs", 23, 256, 136, 4, 32, 128, false, Levels::iq4},
    {"iq2_xxs", 16, 256, 66, 3, 32, 64, false, Levels::iq2, 0.125F},
    {"iq2_xs", 17, 256, 74, 3, 16, 64, false, Levels::iq2, 0.125F},
    {"iq2_s", 22, 256, 82, 3, 16, 64, false, Levels::iq2, 0.125F},
    {"iq3_xxs", 18, 256, 98, 4, 32, 64, false, Levels::iq3_xxs, 0.25F},
    {"iq3_s", 21, 256, 110, 4, 32, 64, false, Levels::iq3_s},
    {"tq1_0", 34, 256, 54, 2, 32, 1},
    {"tq2_0", 35, 256, 66, 2, 32, 1},
    {"mxfp4", 39, 32, 17, 4, 32, 64, false, Levels::mxfp4, 1, ScaleType::bf16},
    {"f32", 0, 1, 4, 32, 1, 0},
    {"n4", -1, 32, 21, 4, 32, 0, true, Levels::linear, 1, ScaleType::f32_and_zero_point},
    {"n4_16", -1, 16, 13, 4, 16, 0, true, Levels::linear, 1, ScaleType::f32_and_zero_point},
    {"n8", -1, 32, 37, 8, 32, 0, true, Levels::linear, 1, ScaleType::f32_and_zero_point},
};
inline constexpr int kBlockFormatCount = sizeof kBlockFormats / sizeof kBlockFormats[0];
inline constexpr int kLongestBlock = 256;

constexpr const BlockInfo& info(BlockFormat format) { return kBlockFormats[static_cast<int>(format)]; }

}  // namespace ingot
