#pragma once

#include "core/base/block_format.h"
#include "core/base/file.h"
#include "core/ir/module.h"
#include "core/text/metadata.h"

namespace ingot::gguf {

/// A tensor, borrowed from the mapped file.
struct Weight {
  Ints shape;  // outermost axis first, which is the reverse of the file's order
  /// Empty for f32.
  std::optional<BlockFormat> format;
  /// f32 of that shape, or else u8[rows, bytes].
  Tensor stored;

  /// As f32.
  [[nodiscard]] BindingPtr decoded() const;
};

/// A GGUF file, or all the shards of a split one.
class File {
 public:
  explicit File(const std::string& path);

  [[nodiscard]] const text::Metadata& metadata() const { return metadata_; }
  [[nodiscard]] const std::map<std::string, Weight>& weights() const { return weights_; }

  [[nodiscard]] const std::vector<std::string>& other_shards() const { return other_shards_; }

 private:
  void add_weights(const std::shared_ptr<MappedFile>& file, const text::Metadata& header);
  void add_other_shards(const std::string& path);

  std::shared_ptr<MappedFile> first_;
  text::Metadata metadata_;
  std::map<std::string, Weight> weights_;
  std::vector<std::string> other_shards_;
};

}  // namespace ingot::gguf
