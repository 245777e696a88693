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

NamedTensor read_value(const std::string& path) {
  const auto file = std::make_shared<CopiedFile>(path);
  return in_context(path, [&]() -> NamedTensor {
    if (is_npy(file->bytes())) return {"", parse_npy(file->bytes(), file)};
    // Protocol buffers do not say what they are, but no container is a whole tensor.
    try {
      return {"", parse_tensor_proto(file->bytes(), file)};
    } catch (const Error&) {
      if (std::optional<Contents> contents = parse_container_proto(file->bytes(), file)) return {"", {}, contents};
      throw;
    }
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

std::string value_path(const std::string& stem, const PortGroup& group, const Tensors& ports) {
  return group.container.is_tensor() ? tensor_path(stem, ports[group.first]) : stem + ".pb";
}

void write_value(OutputFile& file, const PortGroup& group, const Tensors& ports) {
  if (group.container.is_tensor()) return write_tensor(file, ports[group.first]);
  file.write(to_container_proto(group.container, contents_of(group, ports), kRunMark));
}

bool was_written_by_a_run(const std::string& path) {
  constexpr size_t kLongestHeader = 512, kTagAndLength = 2;
  const std::string start = file_start(path, kLongestHeader);
  return is_npy(start) ? has_own_npy_header(start) : start.find(kRunMark) == kTagAndLength;
}

}  // namespace ingot
