// Kernels for microcontrollers: scalar, and with one copy of the code for all layers. They take the same
// parameters and packed weights as the usual kernels.
#pragma once

#include "backends/cpu/kernels/any_program.h"
#include "backends/cpu/kernels/gemm.h"

namespace ingot::cpu::INGOT_ISA {

/// Rounds a scaled sum to a u8, as requantize.h does.
struct Requantizer {
  float low, high;
  int32_t zero_point;

  INGOT_INLINE uint8_t operator()(int32_t sum, float scale, float shift) const {
    // Adding this leaves no bits for a fraction, so the low bits hold the nearest integer.
    constexpr float kWhole = 0x1.8p23F;
    const float scaled = static_cast<float>(sum) * scale + shift;
    const float clamped = scaled < low ? low : scaled > high ? high : scaled;
    return static_cast<uint8_t>(bit_cast<uint32_t>(clamped + kWhole) + zero_point);
  }
};

/// Four bytes as two pairs of 16 bits: the even ones and the odd ones.
struct BytePairs {
  uint32_t even, odd;
};

template <bool IsSigned>
INGOT_INLINE BytePairs read_pairs(const char* from) {
  uint32_t word = 0;
  __builtin_memcpy(&word, from, sizeof word);
  BytePairs pairs{word & 0x00FF00FF, word >> 8 & 0x00FF00FF};
#ifdef __ARM_FEATURE_SIMD32
  if constexpr (IsSigned) {
    asm("sxtb16 %0, %2\n\tsxtb16 %1, %2, ror #8" : "=&r"(pairs.even), "=r"(pairs.odd) : "r"(word));
  } else {
    asm("uxtb16 %0, %2\n\tuxtb16 %1, %2, ror #8" : "=&r"(pairs.even), "=r"(pairs.odd) : "r"(word));
  }
#endif
  return pairs;
}

/// Adds four products of unsigned by signed bytes.
INGOT_INLINE void add_pairs(uint32_t& sum, BytePairs inputs, BytePairs weights) {
#ifdef __ARM_FEATURE_SIMD32
  asm("smlad %0, %1, %2, %0\n\tsmlad %0, %3, %4, %0"
      : "+&r"(sum)
      : "r"(inputs.even), "r"(weights.even), "r"(inputs.odd), "r"(weights.odd));
#else
  for (const int shift : {0, 16}) {
    sum += (inputs.even >> shift & 0xFF) * static_cast<int8_t>(weights.even >> shift) +
           (inputs.odd >> shift & 0xFF) * static_cast<int8_t>(weights.odd >> shift);
  }
#endif
}

/// A Cortex-M's registers hold the sums of one row and this many columns, which divides a panel.
inline constexpr int kSmallColumns = 4;

/// Adds one row's products with kSmallColumns columns to `totals`. The row's taps start at `inputs`.
[[gnu::noinline]] inline void add_small_tile(const char* const* inputs, int taps, int bytes, const char* weights,
                                             uint32_t* totals) {
  uint32_t sums[kSmallColumns];
  INGOT_UNROLL for (int i = 0; i < kSmallColumns; ++i) sums[i] = totals[i];
  for (const char* const* last = inputs + taps; inputs != last; ++inputs) {
    for (const char *input = *inputs, *end = input + bytes; input != end; input += 4, weights += kCacheLine) {
      const BytePairs pairs = read_pairs<false>(input);
      INGOT_UNROLL for (int i = 0; i < kSmallColumns; ++i) add_pairs(sums[i], pairs, read_pairs<true>(weights + 4 * i));
    }
  }
  INGOT_UNROLL for (int i = 0; i < kSmallColumns; ++i) totals[i] = sums[i];
}

/// As multiply_bytes().
inline void multiply_small_bytes(const Block& block) {
  constexpr int kMostTaps = 16;
  const auto columns = static_cast<int>(block.columns);
  const auto taps = static_cast<int>(block.taps);
  const auto steps = static_cast<int>(block.steps);
  const auto panel_stride = static_cast<intptr_t>(block.panel_stride);
  for (int row = 0; row < block.rows; ++row) {
    uint32_t sums[kBlockColumns] = {};
    if (block.bias != nullptr) __builtin_memcpy(sums, block.bias, 4 * columns);
    for (int first = 0; first < taps; first += kMostTaps) {
      const int count = taps - first < kMostTaps ? taps - first : kMostTaps;
      const char* inputs[kMostTaps];
      for (int tap = 0; tap < count; ++tap) {
        inputs[tap] = block.pointers == nullptr
                          ? block.input + row * block.input_stride
                          : block.pointers[(first + tap) * block.pointer_stride + row] + block.input_offset;
      }
      for (unsigned column = 0; column < static_cast<unsigned>(columns); column += kSmallColumns) {
        const char* panel =
            block.weights + column / unsigned{kPanelColumns} * panel_stride + first * steps * int{kCacheLine};
        add_small_tile(inputs, count, 4 * steps, panel + column % unsigned{kPanelColumns} * 4, sums + column);
      }
    }
    for (int column = 0; block.earlier_sums != nullptr && column < columns; ++column)
      sums[column] += as<uint32_t>(block.earlier_sums)[row * kBlockColumns + column];
    char* result = block.result + row * block.result_stride;
    if (block.scales == nullptr) {
      __builtin_memcpy(result, sums, 4 * columns);
      continue;
    }
    const Requantizer requantized{block.low, block.high, block.zero_point};
    const float* scales = block.scales;
    const float* shifts = block.shifts;
    for (int column = 0; column < columns; ++column)
      as<uint8_t>(result)[column] =
          requantized(static_cast<int32_t>(sums[column]), scales[column], shifts != nullptr ? shifts[column] : 0);
  }
}

[[gnu::noinline]] inline void shared_gemm(const GemmParams<int64_t>& p, Operands at, Work& work, AnyProgram program,
                                          void (*multiply_block)(const Block&)) {
  gemm(p, at, work, program, multiply_block);
}

template <class Program>
INGOT_INLINE void small_gemm(const GemmParams<int64_t>& p, Operands at, Work& work, const Program& program,
                             void (*multiply_block)(const Block&)) {
  shared_gemm(p, at, work, any_program(program), multiply_block);
}

/// Filters `Count` channels of one pixel. `pixels` and `filters` have `taps` entries, for the first channel.
template <int Count, class In, class Sum>
INGOT_INLINE void filter_channels(const In* const* pixels, int taps, const Sum* filters, int channels, int channel,
                                  Sum* sums) {
  // Integer sums may wrap on their way, as in the vector kernels.
  using Wrapping = std::conditional_t<sizeof(In) == 1, uint32_t, float>;
  Wrapping own[Count];
  INGOT_UNROLL for (int i = 0; i < Count; ++i) own[i] = sums[i];
  filters += channel;
  for (const In* const* last = pixels + taps; pixels != last; ++pixels, filters += channels) {
    const In* pixel = *pixels + channel;
    INGOT_UNROLL for (int i = 0; i < Count; ++i) own[i] += pixel[i] * filters[i];
  }
  INGOT_UNROLL for (int i = 0; i < Count; ++i) sums[i] = own[i];
}

/// Lists where each tap reads, for result `x` of the row whose window starts at `top`.
template <class In>
INGOT_INLINE void list_taps(const DepthwiseParams<int64_t>& p, const In* image, int top, int x, const In* padding,
                            const In** pixels) {
  const auto narrow = [](int64_t size) INGOT_LAMBDA { return static_cast<int>(size); };
  const int left = x * narrow(p.stride_x) - narrow(p.pad_left);
  for (int ky = 0; ky < narrow(p.kernel_height); ++ky) {
    for (int kx = 0; kx < narrow(p.kernel_width); ++kx) {
      const int row = top + ky * narrow(p.dilation_y);
      const int column = left + kx * narrow(p.dilation_x);
      const bool is_inside = row >= 0 && row < narrow(p.in_height) && column >= 0 && column < narrow(p.in_width);
      *pixels++ = is_inside ? image + (intptr_t{row} * narrow(p.in_width) + column) * narrow(p.channels + p.pixel_gap)
                            : padding;
    }
  }
}

/// As depthwise(), for a `group_depth` of 1.
template <class In>
[[gnu::noinline]] void shared_depthwise(const DepthwiseParams<int64_t>& p, Operands at, Work& work,
                                        AnyProgram program) {
  using Sum = std::conditional_t<sizeof(In) == 1, int32_t, float>;
  constexpr int kGroup = 4;
  const auto channels = static_cast<int>(p.channels);
  const auto taps = static_cast<int>(p.kernel_height * p.kernel_width);
  const bool requantizes = p.requantizes != 0;
  const Sum* bias = p.has_bias != 0 ? as<Sum>(at[3]) : nullptr;
  const float* residual = p.has_residual != 0 ? as<float>(at[4]) : nullptr;
  const float* scales = as<float>(at[5]);
  const float* shifts = p.has_shifts != 0 ? as<float>(at[6]) : nullptr;
  const Requantizer finish{float_from_bits(p.low), float_from_bits(p.high), static_cast<int32_t>(p.zero_point)};
  auto* pixels = as<const In*>(work.scratch + p.sums_bytes());
  char* padding = work.scratch + p.sums_bytes() + p.pointer_bytes();
  __builtin_memset(padding, static_cast<int>(p.pad_value), channels * sizeof(In));
  for (int64_t item; work.next(item);) {
    const In* image = as<In>(at[1]) + item / p.out_height * p.in_height * p.in_width * (p.channels + p.pixel_gap);
    const auto top = static_cast<int>(item % p.out_height * p.stride_y - p.pad_top);
    for (int x = 0; x < p.out_width; ++x) {
      list_taps(p, image, top, x, as<In>(padding), pixels);
      const auto first = static_cast<intptr_t>((item * p.out_width + x) * channels);
      char* result = p.has_program != 0 ? work.scratch : at[0] + first * (requantizes ? 1 : 4);
      const auto filter = [&]<int Count>(int channel) INGOT_LAMBDA {
        Sum sums[Count];
        INGOT_UNROLL for (int i = 0; i < Count; ++i) sums[i] = bias != nullptr ? bias[channel + i] : 0;
        filter_channels<Count>(pixels, taps, as<Sum>(at[2]), channels, channel, sums);
        INGOT_UNROLL for (int i = 0; i < Count; ++i) {
          const int c = channel + i;
          if constexpr (sizeof(In) == 4) {
            const float sum = residual != nullptr ? sums[i] + residual[first + c] : sums[i];
            as<float>(result)[c] = sum < finish.low ? finish.low : sum > finish.high ? finish.high : sum;
          } else if (requantizes) {
            as<uint8_t>(result)[c] = finish(sums[i], scales[c], shifts != nullptr ? shifts[c] : 0);
          } else {
            as<Sum>(result)[c] = sums[i];
          }
        }
      };
      int channel = 0;
      for (; channel + kGroup <= channels; channel += kGroup) filter.template operator()<kGroup>(channel);
      for (; channel < channels; ++channel) filter.template operator()<1>(channel);
      if (p.has_program != 0) program(Tile{0, item * p.out_width + x, 1, 0, channels, result, channels});
    }
  }
}

template <class In, class Program>
INGOT_INLINE void small_depthwise(const DepthwiseParams<int64_t>& p, Operands at, Work& work, const Program& program) {
  shared_depthwise<In>(p, at, work, any_program(program));
}

/// `reduce` for the least or the greatest float of each row, which is what the check of an input's range needs.
inline void small_extreme(const ReduceParams<int64_t>& p, Operands at, Work& work) {
  const float sign = static_cast<Opcode>(p.opcode) == Opcode::max ? 1 : -1;
  for (int64_t row; work.next(row);) {
    const float* input = as<float>(at[1]) + row * p.length;
    float greatest = -__builtin_inff();
    for (int64_t i = 0; i < p.length; ++i) {
      const float x = input[i] * sign;
      if (x > greatest || __builtin_isnan(x)) greatest = x;
    }
    as<float>(at[0])[row] = greatest * sign;
  }
}

}  // namespace ingot::cpu::INGOT_ISA
