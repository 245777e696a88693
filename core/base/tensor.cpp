#include "core/base/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "core/base/error.h"
#include "core/base/minifloat.h"

namespace ingot {
namespace {

template <class T>
void copy_strided(const Tensor& from, StridedCursor cursor, Tensor& to) {
  const T* source = from.data<T>();
  T* target = to.mutable_data<T>();
  for (int64_t i = 0; i < to.count(); ++i, cursor.advance()) target[i] = source[cursor.offset()];
}

int64_t truncate(double value) {
  if (value >= 0x1p63 && value < 0x1p64) return static_cast<int64_t>(static_cast<uint64_t>(value));
  return std::fabs(value) < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN;
}

}  // namespace

int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) throw Error(Status::invalid, "the shape " + to_text(shape) + " has a negative size");
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) || count > kMaxTensorElements) {
      throw Error(Status::invalid, "the shape " + to_text(shape) + " is past the limit of 2^42 elements");
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

Ints dense_strides(std::span<const int64_t> shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string to_text(std::span<const int64_t> values) {
  std::string text = "[";
  for (size_t i = 0; i < values.size(); ++i) text.append(i > 0 ? ", " : "").append(std::to_string(values[i]));
  return text + "]";
}

std::string describe(const Tensor& tensor) { return name_of(tensor.dtype()) + to_text(tensor.shape()); }

std::string conversion_advice(DType found, DType wanted) {
  if (found == wanted) return "";
  if (wanted > DType::f64 || wanted == DType::bf16) return std::string("; convert it to ") + name_of(wanted);
  const char* kind = is_float(wanted) ? "float" : is_signed_integer(wanted) ? "int" : "uint";
  return std::string(found == DType::f64 ? "; NumPy makes float64 by default, so" : ";") +
         " convert it with .astype(np." +
         (wanted == DType::boolean ? "bool_" : kind + std::to_string(info(wanted).bits)) + ")";
}

Tensor::Tensor(DType dtype, Ints shape) : dtype_(dtype), shape_(std::move(shape)), count_(element_count(shape_)) {
  void* memory = std::calloc(std::max<int64_t>(count_, 1), size_of(dtype));
  if (memory == nullptr) throw Error(Status::invalid, "not enough memory for a tensor of " + describe(*this));
  data_ = std::shared_ptr<void>(memory, std::free);
}

Tensor::Tensor(DType dtype, Ints shape, const void* data, const std::shared_ptr<const void>& owner)
    : dtype_(dtype), shape_(std::move(shape)), count_(element_count(shape_)), data_(owner, data) {
  if (count_ == 0 || reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0) {
    *this = Tensor(dtype, shape_);
    if (count_ > 0) std::memcpy(mutable_data<char>(), data, byte_size());
  }
}

Tensor Tensor::of_reals(DType dtype, Ints shape, std::span<const double> values) {
  Tensor tensor(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_real(i, values[i]);
  return tensor;
}

Tensor Tensor::of_integers(DType dtype, Ints shape, std::span<const int64_t> values) {
  Tensor tensor(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_integer(i, values[i]);
  return tensor;
}

double Tensor::other_real(int64_t index) const {
  if (dtype_ == DType::f64) return data<double>()[index];
  if (dtype_ == DType::u64) return static_cast<double>(data<uint64_t>()[index]);
  if (!is_float(dtype_)) return static_cast<double>(integer(index));
  return decode_minifloat(dtype_, size_of(dtype_) == 2 ? data<uint16_t>()[index] : data<uint8_t>()[index]);
}

int64_t Tensor::integer(int64_t index) const {
  if (is_float(dtype_)) return truncate(real(index));
  const bool is_signed = is_signed_integer(dtype_);
  switch (size_of(dtype_)) {
    case 1: return is_signed ? int64_t{data<int8_t>()[index]} : data<uint8_t>()[index];
    case 2: return is_signed ? int64_t{data<int16_t>()[index]} : data<uint16_t>()[index];
    case 4: return is_signed ? int64_t{data<int32_t>()[index]} : data<uint32_t>()[index];
    default: return data<int64_t>()[index];
  }
}

void Tensor::set_real(int64_t index, double value) {
  if (dtype_ == DType::f32) {
    mutable_data<float>()[index] = static_cast<float>(value);
  } else if (dtype_ == DType::f64) {
    mutable_data<double>()[index] = value;
  } else if (!is_float(dtype_)) {
    set_integer(index, dtype_ == DType::boolean ? static_cast<int64_t>(value != 0) : truncate(value));
  } else if (size_of(dtype_) == 2) {
    mutable_data<uint16_t>()[index] = encode_minifloat(dtype_, value);
  } else {
    mutable_data<uint8_t>()[index] = encode_minifloat(dtype_, value);
  }
}

void Tensor::set_integer(int64_t index, int64_t value) {
  if (is_float(dtype_)) return set_real(index, static_cast<double>(value));
  if (dtype_ == DType::boolean) value = static_cast<int64_t>(value != 0);
  if (const int bits = info(dtype_).bits; bits < 8) {
    value &= (1 << bits) - 1;
    if (value > highest_integer(dtype_)) value -= 1 << bits;
  }
  std::memcpy(mutable_data<char>() + index * size_of(dtype_), &value, size_of(dtype_));  // little-endian
}

std::vector<double> Tensor::reals() const {
  std::vector<double> values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = real(i);
  return values;
}

Ints Tensor::integers() const {
  Ints values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = integer(i);
  return values;
}

Tensor Tensor::strided(Ints shape, std::span<const int64_t> strides, int64_t offset) const {
  Tensor result(dtype_, std::move(shape));
  const StridedCursor cursor(result.shape(), strides, offset);
  switch (size_of(dtype_)) {
    case 1: copy_strided<uint8_t>(*this, cursor, result); break;
    case 2: copy_strided<uint16_t>(*this, cursor, result); break;
    case 4: copy_strided<uint32_t>(*this, cursor, result); break;
    default: copy_strided<uint64_t>(*this, cursor, result);
  }
  return result;
}

Tensor Tensor::transposed(std::span<const int64_t> perm) const {
  const Ints dense = dense_strides(shape_);
  Ints shape;
  Ints strides;
  for (const int64_t axis : perm) {
    shape.push_back(shape_[axis]);
    strides.push_back(dense[axis]);
  }
  return strided(shape, strides);
}

StridedCursor::StridedCursor(std::span<const int64_t> shape, std::span<const int64_t> strides, int64_t offset)
    : offset_(offset) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) axes_.push_back({shape[axis], strides[axis], 0});
  }
}

}  // namespace ingot
