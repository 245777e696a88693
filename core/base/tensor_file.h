// Tensors on disk: NumPy's .npy and ONNX's TensorProto (.pb).
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/base/named_tensors.h"

namespace ingot {

/// The content, not the file's name, decides the format.
Tensor read_tensor(const std::string& path);
/// The same, but the file may also hold an ONNX sequence or optional. The result has no name.
NamedTensor read_value(const std::string& path);
/// The name that a .pb file gives its tensor. Empty if it gives none, and for a .npy file.
std::string tensor_name(const std::string& path);

class OutputFile;
/// `stem`.npy, or `stem`.pb where NumPy has no such type.
std::string tensor_path(const std::string& stem, const Tensor& tensor);
/// In the format that tensor_path() names, and marked as a run's.
void write_tensor(OutputFile& file, const Tensor& tensor);
/// Returns the path.
std::string write_tensor(const std::string& stem, const Tensor& tensor);
/// The same for one of a model's own inputs or outputs, from the tensors of all its ports.
std::string value_path(const std::string& stem, const PortGroup& group, const Tensors& ports);
void write_value(OutputFile& file, const PortGroup& group, const Tensors& ports);
/// Whether write_tensor() or write_value() made the file.
bool was_written_by_a_run(const std::string& path);

bool is_npy(std::string_view bytes);
bool numpy_has(DType dtype);
/// The result may borrow from `bytes`, which `owner` keeps alive.
Tensor parse_npy(std::string_view bytes, const std::shared_ptr<const void>& owner);
std::string npy_header(const Tensor& tensor);
/// Whether the file starts as only Ingot's do.
bool has_own_npy_header(std::string_view bytes);

DType dtype_from_onnx(int64_t code);
Tensor parse_tensor_proto(std::string_view bytes, const std::shared_ptr<const void>& owner);
std::string_view tensor_proto_name(std::string_view bytes);
/// `doc_string` comes first in the bytes.
std::string to_tensor_proto(const Tensor& tensor, std::string_view name = {}, std::string_view doc_string = {});
/// ONNX's raw data: little-endian, with types narrower than a byte packed from the low bits up.
Tensor from_onnx_raw(DType dtype, Ints shape, std::string_view raw, const std::shared_ptr<const void>& owner);
/// Refuses raw data of the wrong size.
void check_onnx_raw_size(DType dtype, const Ints& shape, int64_t size);
int64_t onnx_raw_size(DType dtype, const Ints& shape);

}  // namespace ingot
