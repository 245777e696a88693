#include "frontends/gguf/file.h"

#include <algorithm>
#include <bit>

#include "core/support/blocks.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::gguf {
namespace {

constexpr uint32_t kMaxAxes = 4;

struct TensorInfo {
  std::string name;
  Ints shape;
  uint32_t type;
  uint64_t offset;
};

TensorInfo read_info(text::ByteReader& reader) {
  TensorInfo tensor{std::string(reader.string())};
  const auto rank = reader.number<uint32_t>();
  if (rank > kMaxAxes) invalid("tensor {} has {} axes, and GGUF allows {}", display(tensor.name), rank, kMaxAxes);
  for (uint32_t axis = 0; axis < rank; ++axis) tensor.shape.insert(tensor.shape.begin(), reader.number<int64_t>());
  tensor.type = reader.number<uint32_t>();
  tensor.offset = reader.number<uint64_t>();
  return tensor;
}

BlockFormat format_numbered(uint32_t type) {
  const auto* const found = std::ranges::find(kBlockFormats, static_cast<int>(type), &BlockInfo::ggml_type);
  if (found != std::end(kBlockFormats) && found->ggml_type >= 0) return static_cast<BlockFormat>(found - kBlockFormats);
  const std::map<uint32_t, const char*> others{{9, "Q8_1"}, {15, "Q8_K"}, {19, "IQ1_S"}, {24, "I8"},    {25, "I16"},
                                               {26, "I32"}, {27, "I64"},  {28, "F64"},   {29, "IQ1_M"}, {40, "NVFP4"}};
  unsupported("the block type {} is not supported; Q2_K to Q8_0, IQ2 to IQ4, TQ, MXFP4 and floats are",
              others.contains(type) ? others.at(type) : fmt::format("number {}", type));
}

Weight read_weight(const TensorInfo& tensor, std::string_view data, const std::shared_ptr<MappedFile>& file) {
  const int64_t count = element_count(tensor.shape);
  if (count == 0) invalid("it is empty");
  text::ByteReader reader(data);
  reader.take(tensor.offset);
  if (tensor.type == 0) return {tensor.shape, {}, {DType::f32, tensor.shape, reader.take(count, 4).data(), file}};
  const BlockFormat format = format_numbered(tensor.type);
  const BlockInfo& kind = info(format);
  const int64_t row = tensor.shape.empty() ? 1 : tensor.shape.back();
  if (row % kind.length != 0) invalid("its rows of {} are not whole {} blocks of {}", row, kind.name, kind.length);
  const Ints stored{count / row, row / kind.length * kind.bytes};
  return {tensor.shape, format, {DType::u8, stored, reader.take(stored[0], stored[1]).data(), file}};
}

}  // namespace

BindingPtr Weight::decoded() const {
  if (!format) return Binding::of(stored);
  const auto load = [blocks = stored, kind = *format, sizes = shape] {
    return decode_matrix(kind, blocks).reshaped(sizes);
  };
  return std::make_shared<Binding>(Binding{{DType::f32, to_shape(shape)}, load, 1});
}

File::File(const std::string& path)
    : first_(std::make_shared<MappedFile>(path)),
      metadata_(in_context(path, [&] { return text::Metadata(first_->bytes()); })) {
  in_context(path, [&] {
    add_weights(first_, metadata_);
    if (metadata_.integer("split.count", 1) > 1) add_other_shards(path);
  });
}

void File::add_weights(const std::shared_ptr<MappedFile>& file, const text::Metadata& header) {
  text::ByteReader reader(header.rest());
  std::vector<TensorInfo> tensors;
  while (tensors.size() < header.tensor_count()) tensors.push_back(read_info(reader));
  const int64_t alignment = header.integer("general.alignment", 32);
  if (alignment < 1 || !std::has_single_bit(static_cast<uint64_t>(alignment)))
    invalid("general.alignment is {}, not a power of two", alignment);
  if (!tensors.empty()) reader.take((reader.rest().size() - file->bytes().size()) % alignment);
  for (const TensorInfo& tensor : tensors) {
    in_context("tensor " + display(tensor.name), [&] {
      if (!weights_.emplace(tensor.name, read_weight(tensor, reader.rest(), file)).second) invalid("it is there twice");
    });
  }
}

void File::add_other_shards(const std::string& path) {
  const int64_t count = metadata_.integer("split.count");
  const auto ending = [&](int64_t index) { return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count); };
  if (metadata_.integer("split.no") != 0)
    invalid("this is shard {} of {}; open the first, whose name ends in {}", metadata_.integer("split.no") + 1, count,
            ending(0));
  if (!path.ends_with(ending(0)))
    invalid("this is the first of {} shards, so its name must end in {} for the others to be found", count, ending(0));
  for (int64_t index = 1; index < count; ++index) {
    const std::string next = path.substr(0, path.size() - ending(0).size()) + ending(index);
    const auto file = std::make_shared<MappedFile>(other_shards_.emplace_back(next));
    in_context(next, [&] {
      const text::Metadata header(file->bytes());
      if (header.integer("split.no") != index || header.integer("split.count") != count)
        invalid("it is not shard {} of {}", index + 1, count);
      add_weights(file, header);
    });
  }
  const int64_t expected = metadata_.integer("split.tensors.count", std::ssize(weights_));
  if (expected != std::ssize(weights_))
    invalid("its shards hold {} tensors, and should hold {}", weights_.size(), expected);
}

}  // namespace ingot::gguf
