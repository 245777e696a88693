#include "core/quant/moments.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "core/ops/ops.h"
#include "core/quant/calibration.h"
#include "core/support/hash.h"

namespace ingot::quant {
namespace {

/// Time and memory grow with this, and the gain only slowly.
constexpr int64_t kBlockSize = 128;
/// Added to the diagonal, as a share of its mean. More is added where there are few windows for a block's size.
constexpr double kLeastDamping = 0.01;
constexpr size_t kSeedBytes = 1 << 16;

using Lanes [[gnu::vector_size(16)]] = float;
constexpr int64_t kLanes = 4;

/// `count` is a multiple of kLanes.
float dot(const float* a, const float* b, int64_t count) {
  Lanes sums{};
  for (int64_t i = 0; i < count; i += kLanes) {
    Lanes x;
    Lanes y;
    std::memcpy(&x, a + i, sizeof x);
    std::memcpy(&y, b + i, sizeof y);
    sums += x * y;
  }
  return sums[0] + sums[1] + sums[2] + sums[3];
}

/// Replaces the lower triangle by its Cholesky factor. False if the matrix is not positive definite.
bool factorize(std::vector<double>& matrix, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      double rest = matrix[i * size + j];
      for (int64_t k = 0; k < j; ++k) rest -= matrix[i * size + k] * matrix[j * size + k];
      if (j == i && !(rest > 0 && std::isfinite(rest))) return false;
      matrix[i * size + j] = j == i ? std::sqrt(rest) : rest / matrix[j * size + j];
    }
  }
  return true;
}

}  // namespace

bool InputMoments::suit(const Node& node) {
  return has_float_weights(node) && (!node.is(op::conv) || is_static(window_of(node).pads));
}

InputMoments::InputMoments(const Node& product)
    : product_(product),
      groups_(product.is(op::conv) ? product.integer("groups") : 1),
      length_(ingot::product(product.input_type(1).shape).value() / product.type().shape.back().value()),
      sums_(groups_ * length_) {
  const int64_t count = (length_ + kBlockSize - 1) / kBlockSize;
  for (int64_t group = 0; group < groups_; ++group) {
    for (int64_t block = 0; block < count; ++block) {
      const int64_t first = length_ * block / count;
      const int64_t size = length_ * (block + 1) / count - first;
      blocks_.push_back({group * length_ + first, size, std::vector<double>(size * size)});
    }
  }
}

Ints InputMoments::result_sizes(const Tensor& input) const {
  if (!product_.is(op::conv)) return {input.count() / length_};
  const Window window = window_of(product_);
  const Ints pads = to_ints(window.pads);
  Ints sizes{input.shape()[0]};
  for (int64_t axis = 0; axis < 2; ++axis) {
    const int64_t span = (product_.input_type(1).shape[axis + 1].value() - 1) * window.dilations[axis] + 1;
    sizes.push_back((input.shape()[axis + 1] + pads[2 * axis] + pads[2 * axis + 1] - span) / window.strides[axis] + 1);
  }
  return sizes;
}

void InputMoments::read_window(const Tensor& input, int64_t position, float* numbers, int64_t stride) const {
  const auto* values = input.data<float>();
  if (!product_.is(op::conv)) {
    for (int64_t k = 0; k < length_; ++k) numbers[k * stride] = values[position * length_ + k];
    return;
  }
  const Window window = window_of(product_);
  const Ints kernel = to_ints(product_.input_type(1).shape);
  const Ints sizes = result_sizes(input);
  const Ints& image = input.shape();
  const int64_t item = position / (sizes[1] * sizes[2]);
  const int64_t top = position / sizes[2] % sizes[1] * window.strides[0] - window.pads[0].value();
  const int64_t left = position % sizes[2] * window.strides[1] - window.pads[2].value();
  for (int64_t tap = 0; tap < kernel[1] * kernel[2]; ++tap) {
    const int64_t row = top + tap / kernel[2] * window.dilations[0];
    const int64_t column = left + tap % kernel[2] * window.dilations[1];
    if (row < 0 || row >= image[1] || column < 0 || column >= image[2]) continue;
    const float* pixel = values + ((item * image[1] + row) * image[2] + column) * image[3];
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t k = 0; k < kernel[3]; ++k) numbers[(group * length_ + tap * kernel[3] + k) * stride] = *pixel++;
    }
  }
}

void InputMoments::observe(const Tensor& input, int64_t windows) {
  if (input.count() == 0) return;
  const int64_t positions = element_count(result_sizes(input));
  windows = std::min(windows, positions);
  const int64_t stride = (windows + kLanes - 1) / kLanes * kLanes;
  std::vector<float> numbers(sums_.size() * stride);
  std::mt19937_64 random(Hasher().add(input.bytes().substr(input.byte_size() / 2, kSeedBytes)).low_bits());
  for (int64_t i = 0; i < windows; ++i) {
    const int64_t first = positions * i / windows;
    const auto offset = static_cast<int64_t>(random() % (positions * (i + 1) / windows - first));
    read_window(input, first + offset, &numbers[i], stride);
  }
  for (Block& block : blocks_) {
    const float* own = &numbers[block.first * stride];
    for (int64_t i = 0; i < block.size; ++i) {
      sums_[block.first + i] += std::accumulate(own + i * stride, own + (i + 1) * stride, 0.0);
      for (int64_t j = 0; j <= i; ++j)
        block.products[i * block.size + j] += dot(own + i * stride, own + j * stride, stride);
    }
  }
  windows_ += windows;
}

std::vector<float> InputMoments::feedback(const Block& block, bool ignores_mean) const {
  const int64_t size = block.size;
  const auto count = static_cast<double>(windows_);
  const double* sums = &sums_[block.first];
  std::vector<double> matrix(size * size);
  double trace = 0;
  for (int64_t i = 0; i < size; ++i) {
    // Rounding to f32 hides the order in which the samples were added.
    for (int64_t j = 0; j <= i; ++j)
      matrix[i * size + j] =
          static_cast<float>(block.products[i * size + j] - (ignores_mean ? sums[i] * sums[j] / count : 0));
    trace += matrix[i * size + i];
  }
  const double damping = std::max(kLeastDamping / static_cast<double>(size), 1 / (2 * count)) * trace;
  for (int64_t i = 0; i < size; ++i) matrix[i * size + i] += damping;

  std::vector<float> shares(size * size);
  if (!factorize(matrix, size)) return shares;
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t i = 0; i < j; ++i)
      shares[j * size + i] = static_cast<float>(matrix[j * size + i] / matrix[i * size + i]);
  }
  return shares;
}

std::vector<int8_t> InputMoments::round(const Tensor& rows, const std::vector<double>& scales, float top,
                                        bool ignores_mean) const {
  if (last_.first == scales) return last_.second;
  std::vector<int8_t> stored(rows.count());
  const int64_t rows_per_group = rows.shape()[0] / groups_;
  for (const Block& block : blocks_) {
    const std::vector<float> shares = feedback(block, ignores_mean);
    std::vector<float> pushed(block.size);
    const int64_t first_row = block.first / length_ * rows_per_group;
    for (int64_t row = first_row; row < first_row + rows_per_group; ++row) {
      const int64_t start = row * length_ + block.first % length_;
      const auto per_step = static_cast<float>(1 / scales[row]);
      std::ranges::fill(pushed, 0);
      for (int64_t j = block.size - 1; j >= 0; --j) {
        const float wanted = rows.data<float>()[start + j] * per_step;
        // Zeros stay zeros, since NPUs skip and compress them.
        const float chosen = wanted == 0 ? 0 : std::rint(std::clamp(wanted - pushed[j], -top, top));
        stored[start + j] = static_cast<int8_t>(chosen);
        for (int64_t i = 0; i < j; ++i) pushed[i] += shares[j * block.size + i] * (chosen - wanted);
      }
    }
  }
  last_ = {scales, stored};
  return stored;
}

}  // namespace ingot::quant
