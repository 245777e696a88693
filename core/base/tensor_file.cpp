#include "core/base/tensor_file.h"

#include "core/base/error.h"
#include "core/base/file.h"

namespace ingot {
namespace {

constexpr std::string_view kRunMark = "Written by a run of Ingot";

}  // namespace

Tensor read_tensor(const std::string& path) {
  const auto file = std::make_shared<CopiedFile>(path);
  return in_context(path, [&] {
    return is_npy(file->bytes()) ? parse_npy(file->bytes(), file) : parse_tensor_proto(file->bytes(), file);
  });
}

std::string tensor_name(const std::string& path) {
  const MappedFile file(path);
  return is_npy(file.bytes()) ? "" : in_context(path, [&] { return std::string(tensor_proto_name(file.bytes())); });
}

std::string tensor_path(const std::string& stem, const Tensor& tensor) {
  return stem + (numpy_has(tensor.dtype()) ? ".npy" : ".pb");
}

void write_tensor(OutputFile& file, const Tensor& tensor) {
  if (!numpy_has(tensor.dtype())) return file.write(to_tensor_proto(tensor, "", kRunMark));
  file.write(npy_header(tensor));
  file.write(tensor.bytes());
}

std::string write_tensor(const std::string& stem, const Tensor& tensor) {
  std::string path = tensor_path(stem, tensor);
  OutputFile file(path);
  write_tensor(file, tensor);
  file.commit();
  return path;
}

bool was_written_by_a_run(const std::string& path) {
  constexpr size_t kLongestHeader = 512, kTagAndLength = 2;
  const std::string start = file_start(path, kLongestHeader);
  return is_npy(start) ? has_own_npy_header(start) : start.find(kRunMark) == kTagAndLength;
}

}  // namespace ingot
