#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>

#include "core/base/error.h"
#include "core/base/tensor_file.h"

namespace ingot {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
/// NumPy puts a space before the brace. Every reader takes both, and so Ingot knows its files.
constexpr std::string_view kOwnHeaderEnd = "),}";

[[noreturn]] void damaged(const std::string& why) { throw Error(Status::invalid, "not a whole .npy file: " + why); }

std::string type_code(DType dtype) { return info(dtype).kind + std::to_string(size_of(dtype)); }

/// What follows `'key':` in the header's Python dictionary.
std::string_view field(std::string_view header, const std::string& key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t value = colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (value == std::string_view::npos) damaged("its header has no " + key);
  return header.substr(value);
}

Ints parse_shape(std::string_view text) {
  Ints shape;
  text = text.substr(0, text.find(')'));
  for (size_t at = 0; (at = text.find_first_of("-0123456789", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), shape.emplace_back());
    if (error != std::errc() || std::ssize(shape) > kMaxRank) damaged("its shape cannot be read");
    at = end - text.data();
  }
  return shape;
}

DType parse_dtype(std::string_view code) {
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (numpy_has(dtype) && code == type_code(dtype)) return dtype;
  }
  throw Error(Status::invalid, "expected numbers or booleans, found NumPy type '" + std::string(code) + "'");
}

Tensor byte_swapped(const Tensor& tensor) {
  Tensor swapped(tensor.dtype(), tensor.shape());
  const int64_t size = size_of(tensor.dtype());
  for (int64_t at = 0; at < tensor.byte_size(); at += size) {
    std::reverse_copy(tensor.data<char>() + at, tensor.data<char>() + at + size, swapped.mutable_data<char>() + at);
  }
  return swapped;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

bool numpy_has(DType dtype) { return dtype <= DType::f64 && dtype != DType::bf16; }

Tensor parse_npy(std::string_view bytes, const std::shared_ptr<const void>& owner) {
  if (!is_npy(bytes) || bytes.size() < 12) damaged("it ends inside its header");
  const size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, bytes.data() + 8, length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  if (length > bytes.size()) damaged("it ends inside its header");
  const std::string_view header = bytes.substr(0, length);
  bytes.remove_prefix(length);

  const std::string_view descr = field(header, "descr");
  if (descr.size() < 5) damaged("its type cannot be read");
  const DType dtype = parse_dtype(descr.substr(2, descr.find(descr[0], 2) - 2));
  Ints shape = parse_shape(field(header, "shape"));
  if (const int64_t needed = element_count(shape) * size_of(dtype); std::ssize(bytes) < needed) {
    damaged("expected " + std::to_string(needed) + " bytes of data, found " + std::to_string(bytes.size()));
  }
  Tensor tensor(dtype, shape, bytes.data(), owner);
  if (descr[1] == '>') tensor = byte_swapped(tensor);
  if (!field(header, "fortran_order").starts_with("True")) return tensor;
  Ints reversed(shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::ranges::reverse(shape);
  return tensor.reshaped(shape).transposed(reversed);
}

std::string npy_header(const Tensor& tensor) {
  std::string text = "{'descr': '<" + type_code(tensor.dtype()) + "', 'fortran_order': False, 'shape': (";
  for (const int64_t extent : tensor.shape()) text += std::to_string(extent) + ",";
  text += kOwnHeaderEnd;
  while ((kMagic.size() + 4 + text.size() + 1) % kHeaderAlignment != 0) text += ' ';
  text += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return std::string(kMagic).append(version_and_length, 4) + text;
}

bool has_own_npy_header(std::string_view bytes) {
  // The length before the text may hold any byte.
  std::string_view header = bytes.substr(std::min(kMagic.size() + 4, bytes.size()));
  header = header.substr(0, header.find('\n'));
  const auto has = [&](std::string_view text) { return header.find(text) != std::string_view::npos; };
  if (!header.starts_with("{'descr': '<") || !has("'fortran_order': False, 'shape': (")) return false;
  // Ingot 0.1 wrote the space. Its headers differ from NumPy's in "(2,3,)" for "(2, 3)", and "<u1" for "|u1".
  const std::string_view shape = header.substr(header.find('('), header.find(')') - header.find('('));
  const bool has_own_shape =
      std::ranges::count(shape, ',') > 1 && shape.ends_with(',') && std::ranges::count(shape, ' ') == 0;
  return has(kOwnHeaderEnd) || has_own_shape || has("1', 'fortran_order'");
}

}  // namespace ingot
