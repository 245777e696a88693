#include "backends/cpu/kernels/depthwise.h"

#include <utility>

#include "backends/cpu/kernels/byte_dot.h"
#include "backends/cpu/kernels/requantize.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

/// Each input lane has only one non-zero byte, so the four-way integer dot product gives a single product.
template <bool HasDot, class Lanes>
INGOT_INLINE Lanes add_product(Lanes input, Lanes weight, Lanes sum) {
  if constexpr (HasDot) {
    return add_dots<true, true>(sum, Bits(input), weight);
  } else {
    return multiply_add(input, weight, sum);
  }
}

/// Gives every lane the channel `Member` of its own group.
template <int Depth, int Member, int... Lane>
INGOT_INLINE Floats member_of_groups(Floats x, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(x, x, (Lane / Depth * Depth + Member)...);
}

/// Adds one tap of filters that each read a group of `Depth` channels.
template <int Depth, int... Member>
INGOT_INLINE Floats add_groups(const float* pixel, int64_t channel, int64_t count, const Floats* factors, Floats sum,
                               std::integer_sequence<int, Member...>) {
  if constexpr (Depth > kWidth) {
    ((sum = multiply_add(factors[Member], pixel[channel / Depth * Depth + Member], sum)), ...);
  } else {
    const Floats x = load(pixel + channel, count);
    constexpr auto kLanes = std::make_integer_sequence<int, kWidth>();
    ((sum = multiply_add(member_of_groups<Depth, Member>(x, kLanes), factors[Member], sum)), ...);
  }
  return sum;
}

/// Filters kDepthwisePixels pixels that lie `phases` apart. `pointers` has, for each kernel row, the input pixels
/// that they read: each once if Width and Stride are known, else (Width 0) once for each tap. Each is read
/// `shift` elements further on.
template <class In, int Width, int Stride, bool HasDot, int Depth>
INGOT_INLINE void depthwise_pixels(const DepthwiseParams<int64_t>& p, Operands at, const char* const* pointers,
                                   int64_t shift, int64_t pixel, int64_t pixels, int64_t phases, char* result) {
  using Sum = std::conditional_t<sizeof(In) == 1, int32_t, float>;
  constexpr int kPixels = kDepthwisePixels;
  constexpr int kSpan = (kPixels - 1) * Stride + Width;
  const Sum* const filters = as<Sum>(at[2]);
  const Sum* const bias = as<Sum>(at[3]);
  const float* const residual = as<float>(at[4]);
  const int64_t channels = p.channels;
  const int64_t stride = phases * channels;
  const Floats low = splat(float_from_bits(p.low));
  const Floats high = splat(float_from_bits(p.high));
  for_each_vector(channels, [&](int64_t channel, int64_t count) INGOT_LAMBDA {
    const auto input = [&](int64_t index) INGOT_LAMBDA {
      return convert<Sum, In>(load(as<In>(pointers[index]) + (shift + channel), count));
    };
    const auto weight = [&](int64_t tap) INGOT_LAMBDA { return load(filters + tap * channels + channel, count); };
    Pack<Sum> sums[kPixels];
    INGOT_UNROLL for (auto& sum : sums) sum = p.has_bias != 0 ? load(bias + channel, count) : Pack<Sum>{};
    if constexpr (Depth > 1) {
      for (int64_t tap = 0; tap < p.kernel_height * p.kernel_width; ++tap) {
        Floats factors[Depth];
        INGOT_UNROLL for (int member = 0; member < Depth; ++member) factors[member] = weight(tap * Depth + member);
        INGOT_UNROLL for (int i = 0; i < kPixels; ++i) {
          sums[i] = add_groups<Depth>(as<float>(pointers[tap * kPixels + i]) + shift, channel, count, factors, sums[i],
                                      std::make_integer_sequence<int, Depth>());
        }
      }
    } else if constexpr (Width == 0) {
      for (int64_t tap = 0; tap < p.kernel_height * p.kernel_width; ++tap) {
        const Pack<Sum> factor = weight(tap);
        INGOT_UNROLL for (int i = 0; i < kPixels; ++i) sums[i] =
            multiply_add(input(tap * kPixels + i), factor, sums[i]);
      }
    } else {
      for (int64_t ky = 0; ky < p.kernel_height; ++ky) {
        Pack<Sum> factors[Width];
        INGOT_UNROLL for (int kx = 0; kx < Width; ++kx) factors[kx] = weight(ky * Width + kx);
        _Pragma("GCC unroll 32") for (int x = 0; x < kSpan; ++x) {
          const Pack<Sum> value = input(ky * kSpan + x);
          INGOT_UNROLL for (int i = 0; i < kPixels; ++i) {
            if (const int kx = x - i * Stride; kx >= 0 && kx < Width)
              sums[i] = add_product<HasDot>(value, factors[kx], sums[i]);
          }
        }
      }
    }
    if (sizeof(In) == 1 && p.requantizes != 0) {
      const Floats scale = load(as<float>(at[5]) + channel, count);
      const Floats offset = p.has_shifts != 0 ? load(as<float>(at[6]) + channel, count) : Floats{};
      INGOT_UNROLL for (int i = 0; i < kPixels; ++i) {
        if (i >= pixels) break;
        const Floats value[] = {at_most(at_least(convert<float, Sum>(sums[i]) * scale + offset, low), high)};
        store_requantized(as<uint8_t>(result) + i * stride + channel, value, static_cast<int32_t>(p.zero_point), count);
      }
      return;
    }
    INGOT_UNROLL for (int i = 0; i < kPixels; ++i) {
      if (i >= pixels) break;
      if constexpr (sizeof(In) == 4) {
        if (p.has_residual != 0) sums[i] += load(residual + pixel * channels + i * stride + channel, count);
        sums[i] = at_most(at_least(sums[i], low), high);
      }
      store(as<Sum>(result) + i * stride + channel, sums[i], count);
    }
  });
}

/// The same for a 3×3 filter of stride 1 on two lines, which share most of what they load. `pointers` has four rows.
INGOT_INLINE void depthwise_two_lines(const DepthwiseParams<int64_t>& p, Operands at, const char* const* pointers,
                                      int64_t shift, int64_t pixels, float* result, int64_t line_stride) {
  constexpr int kPixels = kDepthwisePixels;
  constexpr int kSpan = kPixels + 2;
  const float* const filters = as<float>(at[2]);
  const float* const bias = p.has_bias != 0 ? as<float>(at[3]) : nullptr;
  const int64_t channels = p.channels;
  const Floats low = splat(float_from_bits(p.low));
  const Floats high = splat(float_from_bits(p.high));
  const bool clamps = low[0] != -kInfinity || high[0] != kInfinity;
  for_each_vector(channels, [&](int64_t channel, int64_t count) INGOT_LAMBDA {
    Floats factors[3][3];
    INGOT_UNROLL for (int tap = 0; tap < 9; ++tap) factors[tap / 3][tap % 3] =
        load(filters + tap * channels + channel, count);
    Floats sums[2][kPixels];
    const Floats start = bias != nullptr ? load(bias + channel, count) : Floats{};
    INGOT_UNROLL for (int i = 0; i < kPixels; ++i) sums[0][i] = sums[1][i] = start;
    INGOT_UNROLL for (int y = 0; y < 4; ++y) {
      INGOT_UNROLL for (int x = 0; x < kSpan; ++x) {
        const Floats value = load(as<float>(pointers[y * kSpan + x]) + (shift + channel), count);
        INGOT_UNROLL for (int line = max(y - 2, 0); line < min(y + 1, 2); ++line) {
          INGOT_UNROLL for (int i = max(x - 2, 0); i < min(x + 1, kPixels); ++i) sums[line][i] =
              multiply_add(value, factors[y - line][x - i], sums[line][i]);
        }
      }
    }
    INGOT_UNROLL for (int i = 0; i < kPixels; ++i) {
      if (i >= pixels) break;
      INGOT_UNROLL for (int line = 0; line < 2; ++line) {
        const Floats sum = sums[line][i];
        store(result + line * line_stride + i * channels + channel, clamps ? at_most(at_least(sum, low), high) : sum,
              count);
      }
    }
  });
}

template <class In, int Width, int Stride, bool HasDot = false, int Depth = 1>
void depthwise_rows(const DepthwiseParams<int64_t> p, Operands at, Work& work, AnyProgram program) {
  char* sums = work.scratch;
  auto* pointers = as<const char*>(sums + p.sums_bytes());
  char* padding = sums + p.sums_bytes() + p.pointer_bytes();
  __builtin_memset(padding, static_cast<int>(p.pad_value), p.channels * sizeof(In));
  const int64_t span = Width == 0 ? p.kernel_width * kDepthwisePixels : (kDepthwisePixels - 1) * Stride + Width;
  const int64_t phases = Width == 0 ? 1 : p.dilation_x;
  const int64_t reach = (kDepthwisePixels - 1) * p.stride_x * phases + (p.kernel_width - 1) * p.dilation_x;
  const int64_t pixel_bytes = (p.channels + p.pixel_gap) * sizeof(In);
  const int64_t result_bytes = p.channels * (p.requantizes != 0 ? 1 : 4);
  // With few channels, the sums of several steps are kept for one call of the program.
  const int64_t most_pending = p.line_sums_bytes() / (p.channels * 4) - kDepthwisePixels * phases;
  // The input pixel for which the pointers were listed, if none of them is padding. They then serve any such place.
  int64_t listed_for = -1;
  // Two lines need 24 registers.
  constexpr bool kMayPair = sizeof(In) == 4 && Width == 3 && Stride == 1 && (kWidth == 16 || kIsNeon);
  const bool may_pair =
      kMayPair && p.kernel_height == 3 && p.stride_y == 1 && p.dilation_y == 1 && phases == 1 && p.has_residual == 0;
  const auto list_pointers = [&](int64_t first_row, int64_t top, int64_t left, int64_t height) INGOT_LAMBDA {
    for (int64_t ky = 0; ky < height; ++ky) {
      const int64_t in_y = top + ky * p.dilation_y;
      const uint64_t width = in_y >= 0 && in_y < p.in_height ? p.in_width : 0;
      for (int64_t i = 0; i < span; ++i) {
        const int64_t in_x =
            left + (Width == 0 ? i % kDepthwisePixels * p.stride_x + i / kDepthwisePixels * p.dilation_x : i * phases);
        pointers[ky * span + i] = static_cast<uint64_t>(in_x) < width
                                      ? at[1] + ((first_row + ky * p.dilation_y) * p.in_width + in_x) * pixel_bytes
                                      : padding;
      }
    }
  };
  for (int64_t item; work.next(item);) {
    const int64_t top = item % p.out_height * p.stride_y - p.pad_top;
    const int64_t first_row = item / p.out_height * p.in_height + top;
    const bool is_pair = may_pair && work.begin < work.end && item % p.out_height + 1 < p.out_height;
    if (is_pair) ++work.begin;
    if (may_pair) listed_for = -1;  // the list may have a row too few
    const int64_t height = p.kernel_height + (is_pair ? 1 : 0);
    const bool has_all_rows = top >= 0 && top + (height - 1) * p.dilation_y < p.in_height;
    int64_t pending = 0;
    for (int64_t x = 0; x < p.out_width; x += kDepthwisePixels * phases) {
      const int64_t pixel = item * p.out_width + x;
      const int64_t pixels = min(kDepthwisePixels * phases, p.out_width - x);
      char* result = p.has_program != 0 ? sums + pending * result_bytes : at[0] + pixel * result_bytes;
      for (int64_t phase = 0; phase < min(phases, pixels); ++phase) {
        const int64_t left = (x + phase) * p.stride_x - p.pad_left;
        const int64_t corner =
            has_all_rows && left >= 0 && left + reach < p.in_width ? first_row * p.in_width + left : -1;
        if (corner < 0 || listed_for < 0) {
          listed_for = corner;
          list_pointers(first_row, top, left, height);
        }
        if (is_pair) {
          depthwise_two_lines(p, at, pointers, (corner - listed_for) * (p.channels + p.pixel_gap), pixels,
                              as<float>(result),
                              p.has_program != 0 ? p.line_sums_bytes() / 4 : p.out_width * p.channels);
          continue;
        }
        depthwise_pixels<In, Width, Stride, HasDot, Depth>(
            p, at, pointers, (corner - listed_for) * (p.channels + p.pixel_gap), pixel + phase,
            phases == 1 ? pixels : ceil_div(pixels - phase, phases), phases, result + phase * result_bytes);
      }
      pending += pixels;
      if (p.has_program == 0 || (pending <= most_pending && x + pixels < p.out_width)) continue;
      for (int64_t line = 0; line <= (is_pair ? 1 : 0); ++line) {
        program(Tile{0, pixel + pixels - pending + line * p.out_width, pending, 0, p.channels,
                     sums + line * p.line_sums_bytes(), p.channels});
      }
      pending = 0;
    }
  }
}

template <class In>
INGOT_INLINE void depthwise_of(const DepthwiseParams<int64_t>& p, Operands at, Work& work, AnyProgram program) {
  const int64_t width = p.dilation_x <= (p.stride_x == 1 ? kMostPhases : 1) ? p.kernel_width : 0;
  if constexpr (sizeof(In) == 1 && kWidth > 4) {
    if (width == 3 && p.stride_x == 1 && has_dot()) return depthwise_rows<In, 3, 1, true>(p, at, work, program);
    if (width == 3 && p.stride_x == 2 && has_dot()) return depthwise_rows<In, 3, 2, true>(p, at, work, program);
  }
  if (width == 3 && p.stride_x == 1) return depthwise_rows<In, 3, 1>(p, at, work, program);
  if (width == 3 && p.stride_x == 2) return depthwise_rows<In, 3, 2>(p, at, work, program);
  if (width == 5 && p.stride_x == 1) return depthwise_rows<In, 5, 1>(p, at, work, program);
  if constexpr (sizeof(In) == 4) {
    if (width == 5 && p.stride_x == 2) return depthwise_rows<In, 5, 2>(p, at, work, program);
    if (width == 7 && p.stride_x == 1) return depthwise_rows<In, 7, 1>(p, at, work, program);
  }
  depthwise_rows<In, 0, 0>(p, at, work, program);
}

}  // namespace

void depthwise_with(const DepthwiseParams<int64_t>& p, Operands at, Work& work, AnyProgram program) {
  if (p.group_depth == 2) return depthwise_rows<float, 0, 0, false, 2>(p, at, work, program);
  if (p.group_depth == 4) return depthwise_rows<float, 0, 0, false, 4>(p, at, work, program);
  if (p.group_depth == 8) return depthwise_rows<float, 0, 0, false, 8>(p, at, work, program);
  p.element_size == 1 ? depthwise_of<uint8_t>(p, at, work, program) : depthwise_of<float>(p, at, work, program);
}

}  // namespace ingot::cpu::INGOT_ISA
