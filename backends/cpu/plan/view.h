#pragma once

#include <optional>

#include "backends/cpu/plan/plan.h"
#include "core/ir/graph.h"

namespace ingot::cpu {

/// A tensor as an offset and strides into a buffer. Transposes, slices, broadcasts and most reshapes only make new
/// views.
struct View {
  int64_t buffer = kNoBuffer;
  DType dtype = DType::f32;
  Shape shape;
  Shape strides;  // in elements, as is the offset
  Dim offset;

  static View dense(int64_t buffer, const Type& type);

  friend bool operator==(const View&, const View&) = default;

  [[nodiscard]] Type type() const { return {dtype, shape}; }
  [[nodiscard]] bool is_dense() const;
  /// Whether no stride can be negative.
  [[nodiscard]] bool walks_forward() const;

  [[nodiscard]] View transposed(const Ints& perm) const;
  [[nodiscard]] View sliced(int64_t axis, const Dim& start, const Dim& size, int64_t step = 1) const;
  /// Sizes other than a static 1 must equal the target's.
  [[nodiscard]] View broadcast_to(const Shape& target) const;
  /// The same, but they may also be 1 when the program runs.
  [[nodiscard]] View stretched_to(const Shape& target) const;
  /// Empty if no strides can give that shape.
  [[nodiscard]] std::optional<View> reshaped(const Shape& target) const;
};

/// The views have one shape. Drops its axes of size 1, and merges adjacent axes that are contiguous in every view.
void merge_axes(std::vector<View>& views);

}  // namespace ingot::cpu
