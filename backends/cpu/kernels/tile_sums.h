// The sums of a tile of a product, in registers, and what is done with them at the end.
#pragma once

#include "backends/cpu/kernels/product_block.h"
#include "backends/cpu/kernels/requantize.h"

namespace ingot::cpu::INGOT_ISA {

template <class Lane, int Rows, int Vectors>
struct TileSums {
  Pack<Lane> sums[Rows][Vectors];
  int64_t row, column;
  /// The lanes of the last vector.
  int64_t last_count;
  /// A bit for each row that must not be read or written.
  unsigned absent_rows = 0;

  INGOT_INLINE TileSums(const Block& block, int64_t first_row, int64_t first_column)
      : row(first_row), column(first_column), last_count(block.columns - column - (Vectors - 1) * kWidth) {}

  [[nodiscard]] INGOT_INLINE int64_t count(int v) const { return v == Vectors - 1 ? last_count : kWidth; }

  /// Calls `body(sum, value)` with the value of the sum's column.
  template <class T, class Body>
  INGOT_INLINE void with_columns(const T* values, Body body) {
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Pack<T> value = load(values + column + v * kWidth, count(v));
      INGOT_UNROLL for (int r = 0; r < Rows; ++r) body(sums[r][v], value);
    }
  }

  /// Calls `body(sum, address, count)` with the sum's place in a matrix.
  template <class Byte, class Body>
  INGOT_INLINE void with_places(Byte* matrix, int64_t stride, Body body) {
    matrix += row * stride + column * 4;
    INGOT_UNROLL for (int r = 0; r < Rows; ++r, matrix += stride) {
      if ((absent_rows >> r & 1) != 0) continue;
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) body(sums[r][v], as<Lane>(matrix) + v * kWidth, count(v));
    }
  }

  template <class Body>
  INGOT_INLINE void each(Body body) {
    INGOT_UNROLL for (auto& line : sums) { INGOT_UNROLL for (auto& sum : line) body(sum); }
  }

  INGOT_INLINE void start(const Block& block) {
    if (block.bias == nullptr) {
      each([](auto& sum) INGOT_LAMBDA { sum = Pack<Lane>{}; });
    } else {
      with_columns(as<Lane>(block.bias), [](auto& sum, auto bias) INGOT_LAMBDA { sum = bias; });
    }
  }

  INGOT_INLINE void add_earlier(const char* earlier_sums) {
    with_places(earlier_sums, kBlockColumns * 4, [](auto& sum, const Lane* at, int64_t) INGOT_LAMBDA {
      // Integer sums may wrap.
      using Wrapping = std::conditional_t<std::is_same_v<Lane, float>, Floats, Bits>;
      sum = Pack<Lane>(Wrapping(sum) + Wrapping(load(at)));
    });
  }

  /// Prefetched first, the results' cache lines arrive during the sums, and not all at once at the end.
  INGOT_INLINE void prefetch_result(const Block& block) {
    if (!block.is_result_far) return;
    with_places(block.residual != nullptr ? block.residual : block.result, block.result_stride,
                [](auto, const Lane* at, int64_t) INGOT_LAMBDA { __builtin_prefetch(at, 0, 2); });
  }

  INGOT_INLINE void finish(const Block& block) {
    if (block.earlier_sums != nullptr) add_earlier(block.earlier_sums);
    if constexpr (std::is_same_v<Lane, float>) {
      if (block.scales != nullptr) scale_and_shift(block);
      if (block.residual != nullptr) {
        with_places(block.residual, block.result_stride,
                    [](Floats& sum, const float* at, int64_t lanes) INGOT_LAMBDA { sum += load(at, lanes); });
      }
      if (const Floats low = splat(block.low); block.low != -kInfinity)
        each([&](Floats& sum) INGOT_LAMBDA { sum = at_least(sum, low); });
      if (const Floats high = splat(block.high); block.high != kInfinity)
        each([&](Floats& sum) INGOT_LAMBDA { sum = at_most(sum, high); });
    } else if (block.scales != nullptr) {
      return requantize(block);
    }
    with_places(block.result, block.result_stride,
                [](auto sum, Lane* at, int64_t lanes) INGOT_LAMBDA { store(at, sum, lanes); });
  }

 private:
  INGOT_INLINE void scale_and_shift(const Block& block) {
    with_columns(block.scales,
                 [](auto& sum, Floats scale) INGOT_LAMBDA { sum = Pack<Lane>(convert<float, Lane>(sum) * scale); });
    if (block.shifts != nullptr)
      with_columns(block.shifts, [](auto& sum, Floats shift) INGOT_LAMBDA { sum = Pack<Lane>(Floats(sum) + shift); });
  }

  INGOT_INLINE void requantize(const Block& block) {
    scale_and_shift(block);
    const Floats low = splat(block.low);
    const Floats high = splat(block.high);
    const int32_t zero_point = block.zero_point;
    const int64_t stride = block.result_stride;
    auto* to = as<uint8_t>(block.result) + row * stride + column;
    INGOT_UNROLL for (int r = 0; r < Rows; ++r, to += stride) {
      Floats line[Vectors];
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) line[v] = at_most(at_least(Floats(sums[r][v]), low), high);
      store_requantized(to, line, zero_point, last_count);
    }
  }
};

/// Fetches the next block's weights during this one's sums. Each tile takes a share, which spreads the traffic evenly.
class Prefetcher {
 public:
  struct Share {
    const char* next;
    int64_t stride;
    /// If not 0, the share covers all panels.
    int64_t panel_stride;

    /// Whether one line is too few for that many steps. With narrower vectors a whole block has a tile for each panel,
    /// and a step is too short to spare the test.
    [[nodiscard]] INGOT_INLINE bool is_wide(int steps) const {
      return kWidth == kPanelColumns && (panel_stride != 0 || steps * stride > kCacheLine);
    }

    INGOT_INLINE void fetch(int steps, bool is_wide) {
      __builtin_prefetch(next, 0, 2);
      if (__builtin_expect(is_wide, 0)) {
        for (const char* line = next; line < next + steps * stride; line += kCacheLine) {
          __builtin_prefetch(line, 0, 2);
          if (panel_stride == 0) continue;
          INGOT_UNROLL for (int panel = 1; panel < kPanels; ++panel)
              __builtin_prefetch(line + panel * panel_stride, 0, 2);
        }
      }
      next += steps * stride;
    }
  };

  INGOT_INLINE Prefetcher(const Block& block, int64_t tiles) {
    if (block.next_weights == nullptr) return;
    spans_panels_ = tiles < kPanels;
    shares_ = static_cast<uint32_t>(spans_panels_ ? tiles : min(tiles / kPanels, 16));
    stride_ = (uint32_t{kCacheLine} + shares_ - 1) / shares_;
  }

  INGOT_INLINE Share next_share(const Block& block) {
    const uint64_t tile = tile_++;
    const uint64_t share = spans_panels_ ? tile : tile / kPanels;
    if (share >= shares_) return {block.weights, 0, 0};
    const char* first = block.next_weights + share * stride_ * block.taps * block.steps;
    return spans_panels_ ? Share{first, stride_, block.panel_stride}
                         : Share{first + tile % kPanels * block.panel_stride, stride_, 0};
  }

 private:
  static constexpr int kPanels = kBlockColumns / kPanelColumns;

  bool spans_panels_ = false;
  uint32_t shares_ = 0, stride_ = 0;
  uint64_t tile_ = 0;
};

}  // namespace ingot::cpu::INGOT_ISA
