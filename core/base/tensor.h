#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/dtype.h"

namespace ingot {

using Ints = std::vector<int64_t>;

inline constexpr int64_t kMaxRank = 16;
inline constexpr int64_t kMaxTensorElements = int64_t{1} << 42;

/// Refuses negative sizes, and products above kMaxTensorElements.
int64_t element_count(std::span<const int64_t> shape);
Ints dense_strides(std::span<const int64_t> shape);
/// "[1, 3, 224]"
std::string to_text(std::span<const int64_t> values);

/// A dense row-major array. Copies share their elements.
class Tensor {
 public:
  Tensor() = default;
  /// Filled with zeros.
  Tensor(DType dtype, Ints shape);
  /// Borrows `data`, which `owner` keeps alive. Misaligned data is copied.
  Tensor(DType dtype, Ints shape, const void* data, const std::shared_ptr<const void>& owner);

  static Tensor of_reals(DType dtype, Ints shape, std::span<const double> values);
  static Tensor of_integers(DType dtype, Ints shape, std::span<const int64_t> values);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Ints& shape() const { return shape_; }
  [[nodiscard]] int64_t rank() const { return std::ssize(shape_); }
  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] int64_t byte_size() const { return count_ * size_of(dtype_); }
  [[nodiscard]] std::string_view bytes() const { return {data<char>(), static_cast<size_t>(byte_size())}; }

  template <class T>
  [[nodiscard]] const T* data() const {
    return static_cast<const T*>(data_.get());
  }
  /// Only for a tensor that the caller has just made.
  template <class T>
  T* mutable_data() {
    return const_cast<T*>(data<T>());
  }

  [[nodiscard]] double real(int64_t index) const {
    return dtype_ == DType::f32 ? data<float>()[index] : other_real(index);
  }
  [[nodiscard]] int64_t integer(int64_t index) const;
  /// Rounds to a float type; truncates, then wraps, to an integer type.
  void set_real(int64_t index, double value);
  /// Wraps to an integer type.
  void set_integer(int64_t index, int64_t value);

  [[nodiscard]] std::vector<double> reals() const;
  [[nodiscard]] Ints integers() const;
  /// The same bytes under another type of the same total size.
  [[nodiscard]] Tensor viewed_as(DType dtype, Ints shape) const {
    return {dtype, std::move(shape), data_.get(), data_};
  }
  [[nodiscard]] Tensor reshaped(Ints shape) const { return viewed_as(dtype_, std::move(shape)); }
  /// A dense copy of the elements at `offset + index · strides`, for every index within `shape`.
  [[nodiscard]] Tensor strided(Ints shape, std::span<const int64_t> strides, int64_t offset = 0) const;
  [[nodiscard]] Tensor transposed(std::span<const int64_t> perm) const;

 private:
  [[nodiscard]] double other_real(int64_t index) const;

  DType dtype_ = DType::f32;
  Ints shape_;
  int64_t count_ = 0;
  std::shared_ptr<const void> data_;
};

using Tensors = std::vector<Tensor>;

/// "f32[1, 3, 224]"
std::string describe(const Tensor& tensor);
/// "; convert it …", to follow a refusal of an input. Empty if the types are the same.
std::string conversion_advice(DType found, DType wanted);

/// Walks a shape in row-major order, keeping the offset that each index has under some strides.
class StridedCursor {
 public:
  StridedCursor(std::span<const int64_t> shape, std::span<const int64_t> strides, int64_t offset = 0);
  [[nodiscard]] int64_t offset() const { return offset_; }
  void advance() {
    for (Axis& axis : axes_) {
      offset_ += axis.stride;
      if (++axis.index < axis.extent) return;
      offset_ -= axis.stride * axis.extent;
      axis.index = 0;
    }
  }

 private:
  struct Axis {
    int64_t extent, stride, index;
  };
  std::vector<Axis> axes_;  // innermost first
  int64_t offset_;
};

}  // namespace ingot
