#pragma once

#include <map>

#include "core/base/file.h"
#include "core/ir/module.h"

namespace ingot::onnx_import {

/// Maps the data files beside a model, each once.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  /// `fields` holds the tensor's location, offset and length.
  BindingPtr bind(DType dtype, const Ints& shape, std::map<std::string, std::string> fields);

  /// The paths of the files opened so far.
  [[nodiscard]] std::vector<std::string> paths() const;

 private:
  std::shared_ptr<MappedFile> open(const std::string& location);

  std::string model_path_;
  std::map<std::string, std::shared_ptr<MappedFile>> files_;
};

/// Borrows ONNX's raw bytes. Types narrower than a byte are unpacked only when they are read.
BindingPtr bind_raw(DType dtype, const Ints& shape, std::string_view raw, const std::shared_ptr<const void>& owner);

void refuse_lfs_pointer(std::string_view bytes);

}  // namespace ingot::onnx_import
