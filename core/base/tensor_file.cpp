#include "core/base/tensor_file.h"

#include "core/base/error.h"
#include "core/base/file.h"

namespace ingot {

Tensor read_tensor(const std::string& path) {
  const auto file = std::make_shared<MappedFile>(path);
  return in_context(path, [&] {
    return is_npy(file->bytes()) ? parse_npy(file->bytes(), file) : parse_tensor_proto(file->bytes(), file);
  });
}

std::string write_tensor(const std::string& stem, const Tensor& tensor) {
  if (!numpy_has(tensor.dtype())) {
    write_file(stem + ".pb", to_tensor_proto(tensor));
    return stem + ".pb";
  }
  OutputFile file(stem + ".npy");
  file.write(npy_header(tensor));
  file.write(tensor.bytes());
  file.commit();
  return stem + ".npy";
}

}  // namespace ingot
