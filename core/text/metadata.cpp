#include "core/text/metadata.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"

namespace ingot::text {
namespace {

enum ValueType : uint32_t { kU8, kI8, kU16, kI16, kU32, kI32, kF32, kBool, kString, kList, kU64, kI64, kF64 };
constexpr uint32_t kVersion = 3;
constexpr int kMaxNesting = 8;

[[noreturn]] void refuse(std::string_view key, const char* problem) {
  throw Error(Status::invalid, "the metadata " + std::string(key) + " " + problem);
}

void skip_values(ByteReader& reader, std::string_view key, uint32_t type, uint64_t count, int nesting = 0) {
  constexpr int kSizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  if (type > kF64) refuse(key, "has an unknown type");
  if (nesting > kMaxNesting) refuse(key, "nests lists too deeply");
  reader.take(count, kSizes[type]);
  for (uint64_t i = 0; type == kString && i < count; ++i) reader.string();
  for (uint64_t i = 0; type == kList && i < count; ++i) {
    const auto inner = reader.number<uint32_t>();
    skip_values(reader, key, inner, reader.number<uint64_t>(), nesting + 1);
  }
}

double read_real(ByteReader& reader, std::string_view key, uint32_t type) {
  switch (type) {
    case kBool:
    case kU8: return reader.number<uint8_t>();
    case kI8: return reader.number<int8_t>();
    case kU16: return reader.number<uint16_t>();
    case kI16: return reader.number<int16_t>();
    case kU32: return reader.number<uint32_t>();
    case kI32: return reader.number<int32_t>();
    case kF32: return reader.number<float>();
    case kU64: return static_cast<double>(reader.number<uint64_t>());
    case kI64: return static_cast<double>(reader.number<int64_t>());
    case kF64: return reader.number<double>();
    default: refuse(key, "is not a number");
  }
}

int64_t to_integer(std::string_view key, double value) {
  if (value != std::floor(value) || std::abs(value) > UINT32_MAX) refuse(key, "is not an integer of 32 bits");
  return static_cast<int64_t>(value);
}

template <class... T>
void append(std::string& bytes, T... values) {
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

}  // namespace

std::string_view ByteReader::take(uint64_t count, uint64_t each) {
  if (each > 0 && count > rest_.size() / each) throw Error(Status::invalid, "the GGUF file is cut off or damaged");
  const std::string_view taken = rest_.substr(0, count * each);
  rest_.remove_prefix(taken.size());
  return taken;
}

Metadata::Metadata(std::string_view file) {
  ByteReader reader(file);
  if (reader.take(4) != "GGUF") throw Error(Status::invalid, "this is not a GGUF file");
  const auto version = reader.number<uint32_t>();
  if (version == 2U << 24 || version == 3U << 24) throw Error(Status::unsupported, "the GGUF file is big-endian");
  if (version < 2 || version > kVersion) {
    throw Error(Status::unsupported,
                "the file is GGUF version " + std::to_string(version) + ", and Ingot reads 2 and 3");
  }
  tensor_count_ = reader.number<uint64_t>();
  for (auto pairs = reader.number<uint64_t>(); pairs > 0; --pairs) {
    const char* start = reader.rest().data();
    const std::string_view key = reader.string();
    Entry entry{reader.number<uint32_t>(), 1, {}, {}};
    if (entry.type == kList) entry = {reader.number<uint32_t>(), reader.number<uint64_t>(), {}, {}};
    const char* values = reader.rest().data();
    skip_values(reader, key, entry.type, entry.count);
    entry.values = {values, reader.rest().data()};
    entry.whole = {start, reader.rest().data()};
    if (!entries_.emplace(key, entry).second) refuse(key, "is there twice");
  }
  rest_ = reader.rest();
}

std::vector<std::string_view> Metadata::keys() const {
  std::vector<std::string_view> all;
  for (const auto& pair : entries_) all.push_back(pair.first);
  return all;
}

std::vector<double> Metadata::reals(std::string_view key) const {
  if (!has(key)) return {};
  const Entry& entry = entries_.at(key);
  ByteReader reader(entry.values);
  std::vector<double> values(entry.count);
  for (double& value : values) value = read_real(reader, key, entry.type);
  return values;
}

std::vector<int64_t> Metadata::integers(std::string_view key) const {
  std::vector<int64_t> values;
  for (const double value : reals(key)) values.push_back(to_integer(key, value));
  return values;
}

std::vector<std::string_view> Metadata::strings(std::string_view key) const {
  if (!has(key)) return {};
  const Entry& entry = entries_.at(key);
  if (entry.type != kString) refuse(key, "is not text");
  ByteReader reader(entry.values);
  std::vector<std::string_view> values(entry.count);
  for (std::string_view& value : values) value = reader.string();
  return values;
}

double Metadata::real(std::string_view key, std::optional<double> fallback) const {
  if (!has(key) && fallback) return *fallback;
  const std::vector<double> values = reals(key);
  if (values.empty()) refuse(key, "is missing");
  if (!std::isfinite(values[0])) refuse(key, "is not finite");
  if (std::ranges::count(values, values[0]) != std::ssize(values)) {
    throw Error(Status::unsupported, "the metadata " + std::string(key) + " differs from layer to layer");
  }
  return values[0];
}

int64_t Metadata::integer(std::string_view key, std::optional<int64_t> fallback) const {
  if (!has(key) && fallback) return *fallback;
  return to_integer(key, real(key));
}

std::string_view Metadata::string(std::string_view key, std::optional<std::string_view> fallback) const {
  if (!has(key) && fallback) return *fallback;
  const std::vector<std::string_view> values = strings(key);
  if (values.size() != 1) refuse(key, values.empty() ? "is missing" : "is a list");
  return values[0];
}

std::string Metadata::excerpt(std::span<const std::string_view> prefixes, const Lists& added) const {
  std::string pairs;
  uint64_t count = added.size();
  for (const auto& pair : entries_) {
    if (std::ranges::none_of(prefixes, [&](std::string_view prefix) { return pair.first.starts_with(prefix); }))
      continue;
    pairs += pair.second.whole;
    ++count;
  }
  for (const auto& [key, values] : added) {
    append<uint64_t>(pairs, key.size());
    append(pairs += key, kList, kU32, uint64_t{values.size()});
    pairs.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(uint32_t));
  }
  std::string file = "GGUF";
  append(file, kVersion, uint64_t{0}, count);
  return file + pairs;
}

}  // namespace ingot::text
