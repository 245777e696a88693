#include <algorithm>
#include <cstring>
#include <queue>
#include <unordered_map>

#include "core/base/tensor_file.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "core/tosa/encoding.h"

namespace ingot::tosa {
namespace {

template <class T>
auto items(const flatbuffers::Vector<T>* list) {
  std::vector<typename flatbuffers::Vector<T>::return_type> result;
  for (flatbuffers::uoffset_t i = 0; list != nullptr && i < list->size(); ++i) result.push_back(list->Get(i));
  return result;
}

Ints ints(const flatbuffers::Vector<int32_t>* list) {
  return list == nullptr ? Ints() : Ints(list->begin(), list->end());
}

std::string_view view(const flatbuffers::Vector<uint8_t>* list) {
  return list == nullptr ? std::string_view()
                         : std::string_view(reinterpret_cast<const char*>(list->data()), list->size());
}

std::optional<DType> dtype_of(fb::Element element) {
  for (const auto& [known, dtype] : kElements) {
    if (known == element) return dtype;
  }
  return std::nullopt;
}

std::string source_of(const fb::Location* location) {
  const std::string text = location == nullptr ? "" : flatbuffers::GetString(location->text());
  const size_t wrapping = kLocationStart.size() + kLocationEnd.size();
  if (text.size() < wrapping || !text.starts_with(kLocationStart) || !text.ends_with(kLocationEnd)) return "";
  return text.substr(kLocationStart.size(), text.size() - wrapping);
}

/// A file may list operators in any order. Those on a cycle go last, for the validator to find.
void sort_operators(Block& block) {
  std::vector<bool> is_made(block.slots.size());
  for (const Operator& node : block.operators) {
    for (const size_t slot : node.outputs) is_made[slot] = true;
  }
  std::vector<std::vector<size_t>> readers(block.slots.size());
  std::vector<size_t> waits(block.operators.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < waits.size(); ++i) {
    for (const size_t slot : block.operators[i].inputs) {
      if (!is_made[slot]) continue;
      readers[slot].push_back(i);
      ++waits[i];
    }
    if (waits[i] == 0) ready.push(i);
  }
  std::vector<Operator> sorted;
  while (!ready.empty()) {
    sorted.push_back(block.operators[ready.top()]);
    ready.pop();
    for (const size_t slot : sorted.back().outputs) {
      for (const size_t reader : std::exchange(readers[slot], {})) {
        if (--waits[reader] == 0) ready.push(reader);
      }
    }
  }
  for (size_t i = 0; i < waits.size(); ++i) {
    if (waits[i] > 0) sorted.push_back(block.operators[i]);
  }
  block.operators = std::move(sorted);
}

class Reader {
 public:
  Reader(std::string_view bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes),
        owner_(std::move(owner)),
        verifier_(reinterpret_cast<const uint8_t*>(bytes.data()),
                  std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), kMaxDepth, kMaxTables) {}

  Blocks file() {
    if (!has_identifier(bytes_)) invalid("this is not a TOSA file: it lacks the identifier");
    if (!fb::VerifyFileBuffer(verifier_)) invalid("this TOSA file is cut off or damaged");
    const fb::File& root = *fb::GetFile(bytes_.data());
    if (const fb::Version& version = *root.version(); version.major_number() != 1) {
      unsupported("this file is TOSA {}.{}, and Ingot reads 1.0", version.major_number(), version.minor_number());
    }
    Blocks blocks;
    for (const fb::Region* region : items(root.regions())) {
      for (const fb::Block* each : items(region->blocks())) blocks.push_back(block(*each));
    }
    if (blocks.empty()) invalid("this TOSA file holds no graph");
    return blocks;
  }

 private:
  static constexpr int kMaxDepth = 16, kMaxTables = 1 << 26;

  /// Writers may pad `data`.
  [[nodiscard]] Tensor decode(DType dtype, const Ints& shape, std::string_view data, bool is_shape = false) const {
    const bool is_int48 = dtype == kInt48 && !is_shape;
    const int64_t size = is_int48 ? element_count(shape) * kInt48Bytes : onnx_raw_size(dtype, shape);
    if (std::ssize(data) < size) invalid("expected {} bytes of data, found {}", size, data.size());
    if (!is_int48) return from_onnx_raw(dtype, shape, data.substr(0, size), owner_);
    Tensor result(dtype, shape);
    for (int64_t i = 0; i < result.count(); ++i) {
      int64_t bits = 0;
      std::memcpy(&bits, data.data() + i * kInt48Bytes, kInt48Bytes);
      result.set_integer(i, bits << 16 >> 16);
    }
    return result;
  }

  [[nodiscard]] Slot tensor(const fb::Tensor& source) const {
    const std::string name = flatbuffers::GetString(source.name());
    return in_context("tensor " + display(name), [&] {
      const std::optional<DType> dtype = dtype_of(source.element());
      if (!dtype) unsupported("element type {} is not part of TOSA 1.0", static_cast<uint32_t>(source.element()));
      if (source.is_variable()) unsupported("variables, which keep state between runs, are not supported");
      Slot slot{name, *dtype, ints(source.shape())};
      if (source.is_unranked() || std::ranges::count(slot.shape, -1) > 0) unsupported("its shape is not fixed");
      element_count(slot.shape);
      std::string_view data = view(source.data());
      if (data.empty() && source.data_size() > 0) {
        data = bytes_.substr(std::min<uint64_t>(source.data_offset(), bytes_.size()), source.data_size());
      }
      if (!data.empty()) slot.data = decode(*dtype, slot.shape, data);
      return slot;
    });
  }

  template <class Table>
  const Table& table(const fb::Operator& source) {
    const auto* result = reinterpret_cast<const Table*>(source.fields());
    if (result == nullptr || source.fields_tag() != source.code() || !result->Verify(verifier_)) {
      invalid("the attributes of a {} are missing or damaged", name_of(static_cast<Op>(source.code())));
    }
    return *result;
  }

  Fields fields(const fb::Operator& source, DType result) {
    const auto op = static_cast<Op>(source.code());
    switch (layout_of(op)) {
      case Layout::none: break;
      case Layout::axis: return {.axis = table<fb::AxisFields>(source).axis()};
      case Layout::axis_and_nan: {
        const auto& t = table<fb::AxisFields>(source);
        return {.axis = t.axis(), .nan_mode = NanMode{t.nan_mode()}};
      }
      case Layout::pool: {
        const auto& t = table<fb::PoolFields>(source);
        Fields f{.kernel = ints(t.kernel()), .stride = ints(t.stride()), .pad = ints(t.pad())};
        if (op == Op::max_pool2d) f.nan_mode = NanMode{t.accumulator_or_nan_mode()};
        if (op == Op::avg_pool2d) f.accumulator = dtype_of(fb::Element{t.accumulator_or_nan_mode()});
        return f;
      }
      case Layout::conv: {
        const auto& t = table<fb::ConvFields>(source);
        return {.stride = ints(t.stride()),
                .pad = ints(t.pad()),
                .dilation = ints(t.dilation()),
                .accumulator = dtype_of(t.accumulator())};
      }
      case Layout::transpose_conv: {
        const auto& t = table<fb::TransposeConvFields>(source);
        return {.stride = ints(t.stride()), .pad = ints(t.pad()), .accumulator = dtype_of(t.accumulator())};
      }
      case Layout::clamp: {
        const auto& t = table<fb::ClampFields>(source);
        return {.low = decode(result, {}, view(t.low())).real(0),
                .high = decode(result, {}, view(t.high())).real(0),
                .nan_mode = NanMode{t.nan_mode()}};
      }
      case Layout::flag: {
        const bool flag = table<fb::FlagFields>(source).flag();
        return op == Op::fft2d ? Fields{.inverse = flag} : Fields{.round = flag};
      }
      case Layout::mode: {
        const uint32_t mode = table<fb::ModeFields>(source).mode();
        return op == Op::resize ? Fields{.resize_mode = ResizeMode{mode}} : Fields{.nan_mode = NanMode{mode}};
      }
      case Layout::perm: return {.perm = ints(table<fb::PermFields>(source).perm())};
      case Layout::rescale: {
        const auto& t = table<fb::RescaleFields>(source);
        return {.rounding = Rounding{t.rounding()},
                .scale32 = t.scale32(),
                .per_channel = t.per_channel(),
                .input_unsigned = t.input_unsigned(),
                .output_unsigned = t.output_unsigned()};
      }
      case Layout::blocks: {
        const auto& t = table<fb::BlockFields>(source);
        return {.blocks = {flatbuffers::GetString(t.first()), flatbuffers::GetString(t.second())}};
      }
    }
    return {};
  }

  Block block(const fb::Block& source) {
    Block result{flatbuffers::GetString(source.name())};
    for (const fb::Tensor* each : items(source.tensors())) result.slots.push_back(tensor(*each));
    for (const fb::Shape* each : items(source.shapes())) {
      const Ints shape{each->rank()};
      Slot& slot = result.slots.emplace_back(Slot{flatbuffers::GetString(each->name()), DType::i64, shape, {}, true});
      const std::string_view data = view(each->data());
      if (!data.empty() || shape[0] == 0) slot.data = decode(DType::i64, shape, data, true);
    }
    std::unordered_map<std::string, size_t> places;
    for (const Slot& slot : result.slots) {
      if (!places.emplace(slot.name, places.size()).second) invalid("two tensors are named {}", display(slot.name));
    }
    const auto slots = [&](const auto* names) {
      std::vector<size_t> found;
      for (const flatbuffers::String* name : items(names)) {
        const auto place = places.find(name->str());
        if (place == places.end()) invalid("tensor {} is used and never declared", display(name->str()));
        found.push_back(place->second);
      }
      return found;
    };
    for (const fb::Operator* each : items(source.operators())) {
      const Op op{each->code()};
      if (op < Op::argmax || op > Op::const_shape) unsupported("operator {} is not part of TOSA 1.0", each->code());
      if (op == Op::custom || (op >= Op::variable && op <= Op::variable_read)) {
        unsupported("the TOSA operator {} is not supported", name_of(op));
      }
      Operator node{op, slots(each->inputs()), slots(each->outputs()), {}, source_of(each->location())};
      if (node.outputs.empty()) invalid("a {} has no result", name_of(op));
      node.fields = fields(*each, result.slots[node.outputs[0]].dtype);
      result.operators.push_back(std::move(node));
    }
    result.inputs = slots(source.inputs());
    result.outputs = slots(source.outputs());
    sort_operators(result);
    return result;
  }

  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
  flatbuffers::Verifier verifier_;
};

}  // namespace

bool has_identifier(std::string_view bytes) { return bytes.size() >= 8 && fb::FileBufferHasIdentifier(bytes.data()); }

Blocks read(std::string_view bytes, const std::shared_ptr<const void>& owner) { return Reader(bytes, owner).file(); }

}  // namespace ingot::tosa
