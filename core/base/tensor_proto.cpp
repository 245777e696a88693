// TensorProto, SequenceProto and OptionalProto straight from the wire format, because native executables cannot link
// protobuf.
#include <algorithm>
#include <cstring>

#include "core/base/containers.h"
#include "core/base/error.h"
#include "core/base/tensor_file.h"

namespace ingot {
namespace {

enum Field {
  dims = 1,
  data_type = 2,
  floats = 4,
  int32s = 5,
  int64s = 7,
  own_name = 8,
  raw_data = 9,
  doubles = 10,
  uint64s = 11,
  documentation = 12
};
/// SequenceProto and OptionalProto number these alike.
enum ContainerField { container_name = 1, element_kind = 2, held_tensor = 3, held_sequence = 5 };
enum ElementKind { tensor_kind = 1, sequence_kind = 3 };
enum WireType { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

[[noreturn]] void damaged() { throw Error(Status::invalid, "expected a .npy file or a whole ONNX tensor (.pb)"); }

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) damaged();
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(bytes, 1)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  damaged();
}

/// A field's bytes. Packed or not, a repeated field is then a run of elements.
std::string_view take_payload(std::string_view& bytes, uint64_t wire_type) {
  switch (wire_type) {
    case fixed64: return take(bytes, 8);
    case fixed32: return take(bytes, 4);
    case delimited: return take(bytes, take_varint(bytes));
    case varint: {
      const std::string_view before = bytes;
      take_varint(bytes);
      return before.substr(0, before.size() - bytes.size());
    }
    default: damaged();
  }
}

void append_varints(std::string_view payload, Ints& values) {
  while (!payload.empty()) values.push_back(static_cast<int64_t>(take_varint(payload)));
}

void put_varint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

void put_text(std::string& bytes, int field, std::string_view text) {
  if (text.empty()) return;
  put_varint(bytes, field << 3 | delimited);
  put_varint(bytes, text.size());
  bytes += text;
}

}  // namespace

DType dtype_from_onnx(int64_t code) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (kDTypes[i].onnx == code) return static_cast<DType>(i);
  }
  if (code <= 0) throw Error(Status::invalid, "the element type is not set");
  if (code == 8) throw Error(Status::unsupported, "string tensors are not supported");
  if (code == 14 || code == 15) throw Error(Status::unsupported, "complex tensors are not supported");
  throw Error(Status::unsupported, "ONNX element type " + std::to_string(code) + " is not supported");
}

int64_t onnx_raw_size(DType dtype, const Ints& shape) { return (element_count(shape) * info(dtype).bits + 7) / 8; }

void check_onnx_raw_size(DType dtype, const Ints& shape, int64_t size) {
  if (size == onnx_raw_size(dtype, shape)) return;
  throw Error(Status::invalid, "expected " + std::to_string(onnx_raw_size(dtype, shape)) + " bytes for " +
                                   name_of(dtype) + to_text(shape) + ", found " + std::to_string(size));
}

Tensor from_onnx_raw(DType dtype, Ints shape, std::string_view raw, const std::shared_ptr<const void>& owner) {
  check_onnx_raw_size(dtype, shape, std::ssize(raw));
  const int bits = info(dtype).bits;
  if (bits >= 8) return {dtype, std::move(shape), raw.data(), owner};
  Tensor codes(is_float(dtype) ? DType::u4 : dtype, shape);
  for (int64_t i = 0; i < codes.count(); ++i) codes.set_integer(i, raw[i * bits / 8] >> (i * bits % 8));
  return codes.viewed_as(dtype, std::move(shape));
}

Tensor parse_tensor_proto(std::string_view bytes, const std::shared_ptr<const void>& owner) {
  Ints shape;
  Ints type;
  Ints integers;
  std::string_view raw;
  const auto typed = std::make_shared<std::string>();
  while (!bytes.empty()) {
    const uint64_t tag = take_varint(bytes);
    const std::string_view payload = take_payload(bytes, tag & 7);
    switch (tag >> 3) {
      case dims: append_varints(payload, shape); break;
      case data_type: append_varints(payload, type); break;
      case raw_data: raw = payload; break;
      case floats:
      case doubles: typed->append(payload); break;
      case int32s:
      case int64s:
      case uint64s: append_varints(payload, integers); break;
      default: break;
    }
  }
  if (type.size() != 1 || std::ssize(shape) > kMaxRank) damaged();
  const DType dtype = dtype_from_onnx(type[0]);
  if (!raw.empty()) return from_onnx_raw(dtype, shape, raw, owner);
  // The integer fields hold an element's bits, or one packed byte, in each entry.
  for (const int64_t& entry : integers) typed->append(reinterpret_cast<const char*>(&entry), size_of(dtype));
  return from_onnx_raw(dtype, shape, *typed, typed);
}

std::string_view tensor_proto_name(std::string_view bytes) {
  std::string_view name;
  while (!bytes.empty()) {
    const uint64_t tag = take_varint(bytes);
    const std::string_view payload = take_payload(bytes, tag & 7);
    if (tag == (own_name << 3 | delimited)) name = payload;
  }
  return name;
}

std::string to_tensor_proto(const Tensor& tensor, std::string_view name, std::string_view doc_string) {
  std::string bytes;
  put_text(bytes, documentation, doc_string);
  for (const int64_t extent : tensor.shape()) {
    put_varint(bytes, dims << 3 | varint);
    put_varint(bytes, extent);
  }
  put_varint(bytes, data_type << 3 | varint);
  put_varint(bytes, info(tensor.dtype()).onnx);
  put_text(bytes, own_name, name);
  put_varint(bytes, raw_data << 3 | delimited);
  put_varint(bytes, onnx_raw_size(tensor.dtype(), tensor.shape()));
  const int bits = info(tensor.dtype()).bits;
  if (bits >= 8) return bytes.append(tensor.bytes());
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (i * bits % 8 == 0) bytes += '\0';
    bytes.back() = static_cast<char>(bytes.back() | (tensor.data<uint8_t>()[i] & ((1 << bits) - 1)) << (i * bits % 8));
  }
  return bytes;
}

std::optional<Contents> parse_container_proto(std::string_view bytes, const std::shared_ptr<const void>& owner) {
  if (bytes.empty()) return std::nullopt;
  Contents contents;
  for (bool is_inner = false; !bytes.empty();) {
    const uint64_t tag = take_varint(bytes);
    const std::string_view payload = take_payload(bytes, tag & 7);
    if (tag == (held_tensor << 3 | delimited)) {
      contents.elements.push_back(parse_tensor_proto(payload, owner));
      contents.is_present = true;
    } else if (tag == (held_sequence << 3 | delimited) && bytes.empty() && !is_inner) {
      bytes = payload;
      contents.is_present = is_inner = true;
    } else if (tag != (container_name << 3 | delimited) && tag != (element_kind << 3 | varint)) {
      return std::nullopt;
    }
  }
  return contents;
}

std::string to_container_proto(Container container, const Contents& contents, std::string_view name) {
  std::string bytes;
  put_text(bytes, container_name, name);
  put_varint(bytes, element_kind << 3 | varint);
  put_varint(bytes, container.has_presence_flag() ? sequence_kind : tensor_kind);
  if (!container.has_presence_flag()) {
    for (const Tensor& element : contents.elements) put_text(bytes, held_tensor, to_tensor_proto(element));
  } else if (contents.is_present) {
    put_text(bytes, held_sequence, to_container_proto({.is_sequence = true}, contents, ""));
  }
  return bytes;
}

}  // namespace ingot
