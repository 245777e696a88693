// Tensors on disk: NumPy's .npy and ONNX's TensorProto (.pb).
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/base/tensor.h"

namespace ingot {

/// The content, not the file's name, decides the format.
Tensor read_tensor(const std::string& path);
/// Writes `stem`.npy, or `stem`.pb where NumPy has no such type, and returns the path.
std::string write_tensor(const std::string& stem, const Tensor& tensor);

bool is_npy(std::string_view bytes);
bool numpy_has(DType dtype);
/// The result may borrow from `bytes`, which `owner` keeps alive.
Tensor parse_npy(std::string_view bytes, const std::shared_ptr<const void>& owner);
std::string npy_header(const Tensor& tensor);

DType dtype_from_onnx(int64_t code);
Tensor parse_tensor_proto(std::string_view bytes, const std::shared_ptr<const void>& owner);
std::string to_tensor_proto(const Tensor& tensor);
/// ONNX's raw data: little-endian, with types narrower than a byte packed from the low bits up.
Tensor from_onnx_raw(DType dtype, Ints shape, std::string_view raw, const std::shared_ptr<const void>& owner);
/// Refuses raw data of the wrong size.
void check_onnx_raw_size(DType dtype, const Ints& shape, int64_t size);
int64_t onnx_raw_size(DType dtype, const Ints& shape);

}  // namespace ingot
