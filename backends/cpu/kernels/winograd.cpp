#include "backends/cpu/kernels/winograd.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

/// Bᵀ d
INGOT_INLINE std::array<Floats, 4> spread(const Floats (&d)[4]) {
  return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
}

INGOT_INLINE std::array<Floats, 6> spread(const Floats (&d)[6]) {
  const Floats even_4 = multiply_add(d[2], -4.0F, d[4]);
  const Floats odd_4 = multiply_add(d[1], -4.0F, d[3]);
  const Floats even_1 = d[4] - d[2];
  const Floats odd_1 = d[3] - d[1];
  return {multiply_add(d[0] - d[2], 4.0F, even_1),
          even_4 + odd_4,
          even_4 - odd_4,
          multiply_add(odd_1, 2.0F, even_1),
          multiply_add(odd_1, -2.0F, even_1),
          multiply_add(odd_1, -4.0F, d[5] - d[3])};
}

/// Aᵀ m
INGOT_INLINE std::array<Floats, 2> collect(const Floats (&m)[4]) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }

INGOT_INLINE std::array<Floats, 4> collect(const Floats (&m)[6]) {
  const Floats sum_1 = m[1] + m[2];
  const Floats sum_2 = m[3] + m[4];
  const Floats difference_1 = m[1] - m[2];
  const Floats difference_2 = m[3] - m[4];
  return {m[0] + sum_1 + sum_2, multiply_add(difference_2, 2.0F, difference_1), multiply_add(sum_2, 4.0F, sum_1),
          multiply_add(difference_2, 8.0F, difference_1) + m[5]};
}

template <int Size, bool Interior>
void transform_input(const float* corner, int64_t top, int64_t left, const WinogradParams<int64_t>& p, char* to) {
  const int64_t depth = p.depth;
  const int64_t row_stride = p.in_width * depth;
  const int64_t point_bytes = p.input_point_bytes();
  const uint64_t height = p.in_height;
  const uint64_t width = p.in_width;
  for_each_vector(depth, [&](int64_t channel, int64_t count) INGOT_LAMBDA {
    Floats half[Size][Size];
    INGOT_UNROLL for (int y = 0; y < Size; ++y) {
      Floats line[Size];
      INGOT_UNROLL for (int x = 0; x < Size; ++x) {
        const bool inside =
            Interior || (static_cast<uint64_t>(top + y) < height && static_cast<uint64_t>(left + x) < width);
        line[x] = inside ? load(corner + y * row_stride + x * depth + channel, count) : Floats{};
      }
      const auto across = spread(line);
      INGOT_UNROLL for (int x = 0; x < Size; ++x) half[x][y] = across[x];
    }
    INGOT_UNROLL for (int x = 0; x < Size; ++x) {
      const auto down = spread(half[x]);
      INGOT_UNROLL for (int y = 0; y < Size; ++y)
          store(as<float>(to + (y * Size + x) * point_bytes) + channel, down[y]);
    }
  });
}

template <int Size>
void transform_output(const WinogradParams<int64_t>& p, const char* sums, const WinogradOutput out) {
  const int64_t point_bytes = p.sums_point_bytes();
  const Floats low = splat(float_from_bits(p.low));
  const Floats high = splat(float_from_bits(p.high));
  for_each_vector(out.columns, [&](int64_t column, int64_t count) INGOT_LAMBDA {
    Floats half[Size - 2][Size];
    INGOT_UNROLL for (int x = 0; x < Size; ++x) {
      Floats line[Size];
      INGOT_UNROLL for (int y = 0; y < Size; ++y) line[y] =
          load(as<float>(sums + (y * Size + x) * point_bytes) + column, count);
      const auto down = collect(line);
      INGOT_UNROLL for (int y = 0; y < Size - 2; ++y) half[y][x] = down[y];
    }
    const Floats bias = out.bias != nullptr ? load(out.bias + column, count) : Floats{};
    INGOT_UNROLL for (int y = 0; y < Size - 2; ++y) {
      const auto across = collect(half[y]);
      INGOT_UNROLL for (int x = 0; x < Size - 2; ++x) {
        if (y >= out.height || x >= out.width) continue;
        const int64_t offset = y * out.row_stride + x * out.pixel_stride + column;
        Floats value = across[x] + bias;
        if (out.residual != nullptr) value += load(out.residual + offset, count);
        store(out.result + offset, at_most(at_least(value, low), high), count);
      }
    }
  });
}

}  // namespace

void winograd_input(const WinogradParams<int64_t>& p, const char* input, int64_t tile, char* to) {
  const int64_t across = ceil_div(p.out_width, p.tile);
  const int64_t down = ceil_div(p.out_height, p.tile);
  const int64_t top = tile / across % down * p.tile - p.pad_top;
  const int64_t left = tile % across * p.tile - p.pad_left;
  const float* corner = as<float>(input) + ((tile / across / down * p.in_height + top) * p.in_width + left) * p.depth;
  const bool interior = top >= 0 && left >= 0 && top + p.tile + 2 <= p.in_height && left + p.tile + 2 <= p.in_width;
  const auto transform = p.tile == 2 ? transform_input<4, false>
                         : interior  ? transform_input<6, true>
                                     : transform_input<6, false>;
  transform(corner, top, left, p, to);
}

void winograd_output(const WinogradParams<int64_t>& p, const char* sums, const WinogradOutput& output) {
  p.tile == 2 ? transform_output<4>(p, sums, output) : transform_output<6>(p, sums, output);
}

}  // namespace ingot::cpu::INGOT_ISA
