#include "core/support/blocks.h"

#include <algorithm>
#include <cstring>

#include "core/base/minifloat.h"
#include "core/support/codebooks.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

uint16_t read_16(const uint8_t* bytes) { return bytes[0] | bytes[1] << 8; }

/// Unpacks `Count` fields of `Width` bits, and adds them to `to`, shifted left. Within each `Run` bytes, the first
/// `Run` fields are in the lowest bits, the next `Run` in the bits above those, and so on.
template <int Width, int Run, int Count>
void add_fields(const uint8_t* __restrict bytes, uint8_t* __restrict to, int left = 0) {
  for (int done = 0; done < Count; bytes += Run) {
    for (int shift = 0; shift < 8; shift += Width, done += Run) {
      for (int i = 0; i < Run; ++i) to[done + i] |= (bytes[i] >> shift & ((1 << Width) - 1)) << left;
    }
  }
}

/// Q4_K and Q5_K keep eight scales and eight minima of 6 bits in 12 bytes.
void split_six_bit_pairs(const uint8_t* bytes, BlockParts& parts) {
  for (int i = 0; i < 4; ++i) {
    parts.scales[i] = static_cast<int8_t>(bytes[i] & 63);
    parts.minima[i] = static_cast<int8_t>(bytes[i + 4] & 63);
    parts.scales[i + 4] = static_cast<int8_t>((bytes[i + 8] & 15) | (bytes[i] >> 6 << 4));
    parts.minima[i + 4] = static_cast<int8_t>((bytes[i + 8] >> 4) | (bytes[i + 4] >> 6 << 4));
  }
}

void split_short_block(const BlockInfo& format, const uint8_t* block, BlockParts& parts) {
  parts.scale = read_16(block);
  // These formats add their minimum, where the others subtract it.
  parts.minimum = format.has_minimum ? read_16(block + 2) ^ 0x8000 : 0;
  parts.scales[0] = parts.minima[0] = 1;
  const uint8_t* codes = block + (format.has_minimum ? 4 : 2);
  if (format.bits == 8) {
    for (int i = 0; i < 32; ++i) parts.codes[i] = codes[i] ^ 0x80;
    return;
  }
  std::memset(parts.codes, 0, 32);
  if (format.bits == 5) add_fields<1, 1, 32>(codes, parts.codes, 4);
  add_fields<4, 16, 32>(codes + (format.bits == 5 ? 4 : 0), parts.codes);
}

/// A byte is a fraction of 256, whose first digits in base 3 are the codes.
void split_ternary_digits(const uint8_t* bytes, int count, int digits, uint8_t* to) {
  for (int digit = 0, power = 1; digit < digits; ++digit, power *= 3) {
    for (int i = 0; i < count; ++i) *to++ = static_cast<uint8_t>(bytes[i] * power) * 3 >> 8;
  }
}

void split_mxfp4(const uint8_t* block, BlockParts& parts) {
  // Half of the block's power of two, as bf16, since the levels are doubled to be whole.
  parts.scale = block[0] < 2 ? 0x20 << block[0] : (block[0] - 1) << 7;
  parts.minimum = 0;
  parts.scales[0] = parts.minima[0] = 1;
  std::memset(parts.codes, 0, 32);
  add_fields<4, 16, 32>(block + 1, parts.codes);
}

}  // namespace

void split_block(BlockFormat format, const uint8_t* block, BlockParts& parts) {
  if (const BlockInfo& kind = info(format); kind.has_zero_points()) {
    std::memcpy(&parts.wide_scale, block, sizeof parts.wide_scale);
    parts.zero_point = block[4];
    for (int i = 0; i < kind.length; ++i)
      parts.codes[i] = kind.bits == 8 ? block[5 + i] : block[5 + i / 2] >> i % 2 * 4 & 15;
    return;
  }
  if (format == BlockFormat::mxfp4) return split_mxfp4(block, parts);
  if (!info(format).has_two_levels()) return split_short_block(info(format), block, parts);
  parts = {};
  auto* scales = reinterpret_cast<uint8_t*>(parts.scales);
  switch (format) {
    case BlockFormat::q2_k:
      for (int i = 0; i < 16; ++i) {
        parts.scales[i] = static_cast<int8_t>(block[i] & 15);
        parts.minima[i] = static_cast<int8_t>(block[i] >> 4);
      }
      add_fields<2, 32, 256>(block + 16, parts.codes);
      parts.scale = read_16(block + 80);
      parts.minimum = read_16(block + 82);
      return;
    case BlockFormat::q3_k:
      add_fields<1, 32, 256>(block, parts.codes, 2);
      add_fields<2, 32, 256>(block + 32, parts.codes);
      add_fields<4, 8, 16>(block + 96, scales);
      add_fields<2, 4, 16>(block + 104, scales, 4);
      for (int8_t& scale : parts.scales) scale -= 32;
      parts.scale = read_16(block + 108);
      return;
    case BlockFormat::q6_k:
      add_fields<4, 64, 256>(block, parts.codes);
      add_fields<2, 32, 256>(block + 128, parts.codes, 4);
      std::memcpy(scales, block + 192, 16);
      parts.scale = read_16(block + 208);
      return;
    case BlockFormat::iq4_xs:
      parts.scale = read_16(block);
      add_fields<2, 1, 8>(block + 2, scales, 4);
      add_fields<4, 1, 8>(block + 4, scales);
      for (int8_t& scale : parts.scales) scale -= 32;
      add_fields<4, 16, 256>(block + 8, parts.codes);
      return;
    case BlockFormat::tq1_0:
      split_ternary_digits(block, 32, 5, parts.codes);
      split_ternary_digits(block + 32, 16, 5, parts.codes + 160);
      split_ternary_digits(block + 48, 4, 4, parts.codes + 240);
      std::ranges::fill(parts.scales, 1);
      parts.scale = read_16(block + 52);
      return;
    case BlockFormat::tq2_0:
      add_fields<2, 32, 256>(block, parts.codes);
      std::ranges::fill(parts.scales, 1);
      parts.scale = read_16(block + 64);
      return;
    case BlockFormat::iq2_xxs:
    case BlockFormat::iq2_xs:
    case BlockFormat::iq2_s:
    case BlockFormat::iq3_xxs:
    case BlockFormat::iq3_s: return split_codebook_block(format, block, parts);
    default:
      parts.scale = read_16(block);
      parts.minimum = read_16(block + 2);
      split_six_bit_pairs(block + 4, parts);
      if (format == BlockFormat::q5_k) add_fields<1, 32, 256>(block + 16, parts.codes, 4);
      add_fields<4, 32, 256>(block + (format == BlockFormat::q5_k ? 48 : 16), parts.codes);
  }
}

void decode_blocks(BlockFormat format, const uint8_t* blocks, int64_t weights, float* to) {
  const BlockInfo& kind = info(format);
  if (format == BlockFormat::f32) return void(std::copy_n(blocks, weights * 4, reinterpret_cast<uint8_t*>(to)));
  const DType half = format == BlockFormat::bf16 || kind.scale_type == ScaleType::bf16 ? DType::bf16 : DType::f16;
  BlockParts parts;
  for (const float* end = to + weights; to != end; blocks += kind.bytes) {
    if (kind.is_float()) {
      *to++ = static_cast<float>(decode_minifloat(half, read_16(blocks)));
      continue;
    }
    split_block(format, blocks, parts);
    if (kind.has_zero_points()) {
      for (int i = 0; i < kind.length; ++i)
        *to++ = parts.wide_scale * static_cast<float>(parts.codes[i] - parts.zero_point);
      continue;
    }
    const auto scale = static_cast<float>(decode_minifloat(half, parts.scale)) * kind.unit;
    const auto minimum = static_cast<float>(decode_minifloat(half, parts.minimum));
    for (int i = 0; i < kind.length; ++i) {
      const int code = kind.level(parts.codes[i]);
      const int group = i / kind.group;
      *to++ = scale * static_cast<float>(parts.scales[group]) * static_cast<float>(code - kind.offset) -
              minimum * static_cast<float>(parts.minima[group]);
    }
  }
}

Tensor decode_matrix(BlockFormat format, const Tensor& blocks) {
  Tensor result(DType::f32, {blocks.shape()[0], weights_in(format, blocks.shape()[1])});
  decode_blocks(format, blocks.data<uint8_t>(), result.count(), result.mutable_data<float>());
  return result;
}

BlockFormat block_format_named(std::string_view name) {
  for (int format = 0; format < kBlockFormatCount; ++format) {
    if (kBlockFormats[format].name == name) return static_cast<BlockFormat>(format);
  }
  invalid("no block format is named {}", name);
}

int64_t weights_in(BlockFormat format, int64_t bytes) {
  const BlockInfo& kind = info(format);
  if (bytes % kind.bytes != 0) invalid("{} bytes are not whole {} blocks of {}", bytes, kind.name, kind.bytes);
  return bytes / kind.bytes * kind.length;
}

}  // namespace ingot
