#include "backends/cpu/kernels/winograd.h"

#include "backends/cpu/kernels/stream.h"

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

/// The input under one tile.
struct Patch {
  INGOT_INLINE Patch(const WinogradParams<int64_t>& p, const char* input, const WinogradTile& tile)
      : depth(p.depth),
        stride((p.depth + p.pixel_gap) * p.element_size),
        is_bf16(p.element_size == 2),
        height(p.in_height),
        width(p.in_width),
        top(tile.y - p.pad_top),
        left(tile.x - p.pad_left),
        out_height(min(p.tile, p.out_height - tile.y)),
        out_width(min(p.tile, p.out_width - tile.x)),
        corner(input + ((tile.image * height + top) * width + left) * stride) {}

  [[nodiscard]] bool has(int64_t y, int64_t x) const {
    return static_cast<uint64_t>(top + y) < static_cast<uint64_t>(height) &&
           static_cast<uint64_t>(left + x) < static_cast<uint64_t>(width);
  }
  template <DType D>
  [[nodiscard]] INGOT_INLINE Floats read(int64_t y, int64_t x, int64_t channel, int64_t count) const {
    return decode<D>(load(as<Stored<D>>(corner + (y * width + x) * stride) + channel, count));
  }
  [[nodiscard]] float value(int64_t y, int64_t x, int64_t channel) const {
    const char* pixel = corner + (y * width + x) * stride;
    return is_bf16 ? bit_cast<float>(uint32_t{as<uint16_t>(pixel)[channel]} << 16) : as<float>(pixel)[channel];
  }

  /// The sum of a pixel's squares.
  [[nodiscard]] INGOT_INLINE float energy(int64_t y, int64_t x) const {
    if (!has(y, x)) return 0;
    Floats sum{};
    for_each_vector(depth, [&](int64_t channel, int64_t count) INGOT_LAMBDA {
      const Floats values = is_bf16 ? read<DType::bf16>(y, x, channel, count) : read<DType::f32>(y, x, channel, count);
      sum = multiply_add(values, values, sum);
    });
    return sum_of_lanes(sum);
  }

  int64_t depth, stride;
  bool is_bf16;
  int64_t height, width;
  int64_t top, left, out_height, out_width;
  const char* corner;
};

/// A tile may have this many times the energy of one output's window. That output then loses about 7 bits of
/// f32, or 3 of bf16.
constexpr float most_energy_ratio(bool is_bf16) { return is_bf16 ? 1 << 7 : 1 << 14; }

bool is_balanced(const Patch& patch, int64_t size, float total) {
  if (!(total < kInfinity)) return false;
  const float least = total / most_energy_ratio(patch.is_bf16);
  const int64_t middle = size / 2;
  if (patch.energy(middle - 1, middle - 1) >= least && patch.energy(middle - 1, middle) >= least &&
      patch.energy(middle, middle - 1) >= least && patch.energy(middle, middle) >= least) {
    return true;
  }
  float thirds[6][4] = {};
  for (int64_t y = 0; y < patch.out_height + 2; ++y) {
    float line[6] = {};
    for (int64_t x = 0; x < patch.out_width + 2; ++x) line[x] = patch.energy(y, x);
    for (int64_t x = 0; x < 4; ++x) thirds[y][x] = line[x] + line[x + 1] + line[x + 2];
  }
  for (int64_t y = 0; y < patch.out_height; ++y) {
    for (int64_t x = 0; x < patch.out_width; ++x) {
      const float window = thirds[y][x] + thirds[y + 1][x] + thirds[y + 2][x];
      // Zeros beside ordinary values are common, and have no size of their own: they count as one pixel of ones.
      if ((window > 0 ? window : static_cast<float>(patch.depth)) < least) return false;
    }
  }
  return true;
}

/// Returns whether the tile is balanced.
template <int Size, bool Interior, DType D = DType::f32>
bool transform_input(const Patch& given, int64_t point_bytes, char* to) {
  const Patch patch = given;  // stores through `to` cannot change a copy
  const int64_t depth = patch.depth;
  Floats energy{};
  Floats middle[2][2] = {};
  for_each_vector(depth, [&](int64_t channel, int64_t count) INGOT_LAMBDA {
    Floats half[Size][Size];
    INGOT_UNROLL for (int y = 0; y < Size; ++y) {
      Floats line[Size];
      Floats squares{};
      INGOT_UNROLL for (int x = 0; x < Size; ++x) {
        line[x] = Interior || patch.has(y, x) ? patch.read<D>(y, x, channel, count) : Floats{};
        squares = multiply_add(line[x], line[x], squares);
        if (const int i = y - Size / 2 + 1, j = x - Size / 2 + 1; i >= 0 && i < 2 && j >= 0 && j < 2)
          middle[i][j] = multiply_add(line[x], line[x], middle[i][j]);
      }
      energy += squares;
      const auto across = spread(line);
      INGOT_UNROLL for (int x = 0; x < Size; ++x) half[x][y] = across[x];
    }
    INGOT_UNROLL for (int x = 0; x < Size; ++x) {
      const auto down = spread(half[x]);
      INGOT_UNROLL for (int y = 0; y < Size; ++y)
          store(as<Stored<D>>(to + (y * Size + x) * point_bytes) + channel, encode<D>(down[y]));
    }
  });
  // Every window contains one of the four middle pixels, so this nearly always decides.
  const Floats least = at_most(at_most(middle[0][0], middle[0][1]), at_most(middle[1][0], middle[1][1]));
  if (const float margin = sum_of_lanes(least * most_energy_ratio(D == DType::bf16) - energy);
      margin >= 0 && margin < kInfinity)
    return true;
  return is_balanced(given, Size, sum_of_lanes(energy));
}

INGOT_INLINE void finish(const WinogradOutput& out, int64_t offset, int64_t count, Floats value, Floats low,
                         Floats high) {
  if (out.residual != nullptr) value += load(out.residual + offset, count);
  store(out.result + offset, at_most(at_least(value, low), high), count);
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
        finish(out, y * out.row_stride + x * out.pixel_stride + column, count, across[x] + bias, low, high);
      }
    }
  });
}

/// Undoes G along one axis: the three taps, from the first three and the last of the transformed weights.
template <class At>
INGOT_INLINE std::array<Floats, 3> taps_from(int64_t tile, At at) {
  const float scale = tile == 2 ? 1 : 4;
  const float middle_scale = tile == 2 ? 1 : -3;
  return {at(0) * scale, (at(1) - at(2)) * middle_scale, at(tile + 1)};
}

}  // namespace

bool winograd_input(const WinogradParams<int64_t>& p, const char* input, const WinogradTile& tile, char* to) {
  const Patch patch(p, input, tile);
  const auto transform = patch.is_bf16                        ? transform_input<4, false, DType::bf16>
                         : p.tile == 2                        ? transform_input<4, false>
                         : patch.has(0, 0) && patch.has(5, 5) ? transform_input<6, true>
                                                              : transform_input<6, false>;
  return transform(patch, p.input_point_bytes(), to);
}

void winograd_directly(const WinogradParams<int64_t>& p, const char* input, const WinogradTile& tile,
                       const char* weights, const WinogradOutput& output) {
  const Patch patch(p, input, tile);
  const int64_t point_bytes = packed_bytes(p.steps(), output.columns);
  for_each_vector(output.columns, [&](int64_t column, int64_t count) {
    const char* panel = weights + column / kPanelColumns * p.steps() * kCacheLine + column % kPanelColumns * 4;
    Floats sums[4][4] = {};
    for (int64_t channel = 0; channel < p.depth; ++channel) {
      std::array<Floats, 3> rows[6] = {};
      for (const int64_t y : {int64_t{0}, int64_t{1}, int64_t{2}, p.tile + 1}) {
        rows[y] = taps_from(p.tile, [&](int64_t x) {
          const int64_t step = channel * p.element_size / 4;
          const Bits bits = load(as<uint32_t>(panel + (y * (p.tile + 2) + x) * point_bytes + step * kCacheLine));
          return Floats(!patch.is_bf16 ? bits : channel % 2 == 0 ? bits << 16 : bits & 0xFFFF0000);
        });
      }
      float values[6][6] = {};
      for (int64_t y = 0; y < p.tile + 2; ++y) {
        for (int64_t x = 0; x < p.tile + 2; ++x) values[y][x] = patch.has(y, x) ? patch.value(y, x, channel) : 0;
      }
      for (int across = 0; across < 3; ++across) {
        const auto taps = taps_from(p.tile, [&](int64_t y) { return rows[y][across]; });
        for (int down = 0; down < 3; ++down) {
          INGOT_UNROLL for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] =
              multiply_add(taps[down], values[i / 4 + down][i % 4 + across], sums[i / 4][i % 4]);
        }
      }
    }
    const Floats bias = output.bias != nullptr ? load(output.bias + column, count) : Floats{};
    for (int64_t y = 0; y < output.height; ++y) {
      for (int64_t x = 0; x < output.width; ++x) {
        finish(output, y * output.row_stride + x * output.pixel_stride + column, count, sums[y][x] + bias,
               splat(float_from_bits(p.low)), splat(float_from_bits(p.high)));
      }
    }
  });
}

void winograd_output(const WinogradParams<int64_t>& p, const char* sums, const WinogradOutput& output) {
  p.tile == 2 ? transform_output<4>(p, sums, output) : transform_output<6>(p, sums, output);
}

}  // namespace ingot::cpu::INGOT_ISA
