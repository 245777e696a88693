#include <algorithm>

#include "core/support/fail.h"
#include "core/support/text.h"
#include "core/tosa/encoding.h"

namespace ingot::tosa {
namespace {

using flatbuffers::Offset;

constexpr size_t kDataAlignment = 8;
/// A flatbuffer's offsets are signed 32-bit numbers. This leaves room for the tables.
constexpr int64_t kMaxDataBytes = (int64_t{1} << 31) - (int64_t{1} << 26);

fb::Element element_of(std::optional<DType> dtype) {
  for (const auto& [element, known] : kElements) {
    if (known == dtype) return element;
  }
  return fb::Element::none;
}

std::string packed(const Tensor& tensor) {
  std::string bytes;
  if (tensor.dtype() == kInt48) {
    for (int64_t i = 0; i < tensor.count(); ++i) bytes += tensor.bytes().substr(i * size_of(kInt48), kInt48Bytes);
    return bytes;
  }
  bytes.resize((tensor.count() + 1) / 2);
  for (int64_t i = 0; i < tensor.count(); ++i) bytes[i / 2] |= static_cast<char>((tensor.integer(i) & 15) << i % 2 * 4);
  return bytes;
}

class Writer {
 public:
  explicit Writer(size_t expected_size) : out_(expected_size) {}

  std::string file(const Blocks& blocks) {
    std::vector<Offset<fb::Region>> regions;
    for (const Block& each : blocks) {
      const std::vector one{block(each)};
      regions.push_back(fb::CreateRegionDirect(out_, each.name.c_str(), &one));
    }
    fb::FinishFileBuffer(out_, fb::CreateFileDirect(out_, fb::CreateVersion(out_, 1, 0, 0, false), &regions));
    return {reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()};
  }

 private:
  auto ints(const Ints& values) { return out_.CreateVector(std::vector<int32_t>(values.begin(), values.end())); }

  auto bytes(std::string_view data) {
    out_.ForceVectorAlignment(data.size(), 1, kDataAlignment);
    return out_.CreateVector(reinterpret_cast<const uint8_t*>(data.data()), data.size());
  }

  auto elements(const Slot& slot) {
    if (!slot.data) return bytes({});
    const bool is_packed = !slot.is_shape && (slot.dtype == kInt48 || slot.dtype == DType::i4);
    return is_packed ? bytes(packed(*slot.data)) : bytes(slot.data->bytes());
  }

  auto bound(DType dtype, double value) {
    std::string data(Tensor::of_reals(dtype, {}, {&value, 1}).bytes());
    data.resize(kDataAlignment);
    return bytes(data);
  }

  using Names = std::vector<Offset<flatbuffers::String>>;

  auto names(const Names& all, const std::vector<size_t>& slots) {
    Names list;
    for (const size_t slot : slots) list.push_back(all[slot]);
    return out_.CreateVector(list);
  }

  Offset<void> fields(const Block& owner, const Operator& node) {
    const Fields& f = node.fields;
    const auto axis = static_cast<int32_t>(f.axis);
    const auto nan_mode = static_cast<uint32_t>(f.nan_mode);
    const fb::Element accumulator = element_of(f.accumulator);
    // Braces fix the order in which vectors are written, and with it the file's bytes.
    const std::array lists{ints(f.kernel), ints(f.stride), ints(f.pad), ints(f.dilation), ints(f.perm)};
    const auto [kernel, stride, pad, dilation, perm] = lists;
    switch (layout_of(node.op)) {
      case Layout::none: break;
      case Layout::axis: return fb::CreateAxisFields(out_, axis).Union();
      case Layout::axis_and_nan: return fb::CreateAxisFields(out_, axis, nan_mode).Union();
      case Layout::pool: {
        const uint32_t last = node.op == Op::max_pool2d ? nan_mode : static_cast<uint32_t>(accumulator);
        return fb::CreatePoolFields(out_, kernel, stride, pad, last).Union();
      }
      case Layout::conv: return fb::CreateConvFields(out_, pad, stride, dilation, false, accumulator).Union();
      case Layout::transpose_conv: return fb::CreateTransposeConvFields(out_, pad, stride, false, accumulator).Union();
      case Layout::clamp: {
        const DType dtype = owner.slots[node.outputs[0]].dtype;
        const std::array bounds{bound(dtype, f.low), bound(dtype, f.high)};
        return fb::CreateClampFields(out_, bounds[0], bounds[1], nan_mode).Union();
      }
      case Layout::flag: return fb::CreateFlagFields(out_, node.op == Op::fft2d ? f.inverse : f.round).Union();
      case Layout::mode:
        return fb::CreateModeFields(out_, node.op == Op::resize ? static_cast<uint32_t>(f.resize_mode) : nan_mode)
            .Union();
      case Layout::perm: return fb::CreatePermFields(out_, perm).Union();
      case Layout::rescale:
        return fb::CreateRescaleFields(out_, f.scale32, static_cast<uint32_t>(f.rounding), f.per_channel,
                                       f.input_unsigned, f.output_unsigned)
            .Union();
      case Layout::blocks: return fb::CreateBlockFieldsDirect(out_, f.blocks[0].c_str(), f.blocks[1].c_str()).Union();
    }
    return fb::CreateNoFields(out_).Union();
  }

  Offset<fb::Location> location(std::string source) {
    if (source.empty()) return {};
    std::ranges::replace_if(
        source, [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; }, '_');
    return fb::CreateLocation(out_,
                              out_.CreateSharedString(fmt::format("{}{}{}", kLocationStart, source, kLocationEnd)));
  }

  Offset<fb::Block> block(const Block& source) {
    std::vector<Offset<fb::Tensor>> tensors;
    std::vector<Offset<fb::Shape>> shapes;
    Names slots;
    for (const Slot& slot : source.slots) {
      const auto name = slots.emplace_back(out_.CreateSharedString(slot.name));
      const auto data = elements(slot);
      if (slot.is_shape) {
        shapes.push_back(fb::CreateShape(out_, name, static_cast<uint32_t>(slot.shape[0]), data));
      } else {
        tensors.push_back(fb::CreateTensor(out_, name, ints(slot.shape), element_of(slot.dtype), data));
      }
    }
    std::vector<Offset<fb::Operator>> operators;
    for (const Operator& node : source.operators) {
      const Offset<fb::NoFields> table(fields(source, node).o);
      const std::array ends{names(slots, node.inputs), names(slots, node.outputs)};
      operators.push_back(fb::CreateOperator(out_, static_cast<uint32_t>(node.op), static_cast<uint8_t>(node.op), table,
                                             ends[0], ends[1], location(node.source)));
    }
    const auto name = out_.CreateString(source.name);
    const auto operator_list = out_.CreateVector(operators);
    const auto tensor_list = out_.CreateVector(tensors);
    const std::array ends{names(slots, source.inputs), names(slots, source.outputs)};
    return fb::CreateBlock(out_, name, operator_list, tensor_list, ends[0], ends[1], out_.CreateVector(shapes));
  }

  flatbuffers::FlatBufferBuilder out_;
};

}  // namespace

std::string write(const Blocks& blocks) {
  constexpr int64_t kBytesPerSlot = 256;
  int64_t size = 0;
  for (const Block& block : blocks) {
    for (const Slot& slot : block.slots) size += kBytesPerSlot + (slot.data ? slot.data->byte_size() : 0);
  }
  if (size > kMaxDataBytes) unsupported("the constants take {}, and a TOSA file holds 2 GB", byte_text(size));
  return Writer(size + kBytesPerSlot).file(blocks);
}

}  // namespace ingot::tosa
