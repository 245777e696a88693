#include "frontends/gguf/metadata_writer.h"

namespace ingot::gguf {
namespace {

constexpr uint32_t kFloatType = 6, kStringType = 8, kListType = 9, kFileVersion = 3;

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string counted(const std::string& text) { return bytes_of<uint64_t>(text.size()) + text; }

}  // namespace

void MetadataWriter::start(const std::string& key, uint32_t type, size_t count) {
  pairs_ +=
      counted(key) + (count == 1 ? bytes_of(type) : bytes_of(kListType) + bytes_of(type) + bytes_of<uint64_t>(count));
  ++count_;
}

void MetadataWriter::add(const std::string& key, const std::string& text) { add(key, std::span(&text, 1)); }

void MetadataWriter::add(const std::string& key, std::span<const std::string> texts) {
  start(key, kStringType, texts.size());
  for (const std::string& text : texts) pairs_ += counted(text);
}

void MetadataWriter::add(const std::string& key, std::span<const double> numbers) {
  start(key, kFloatType, numbers.size());
  for (const double number : numbers) pairs_ += bytes_of(static_cast<float>(number));
}

std::string MetadataWriter::file() const {
  return "GGUF" + bytes_of(kFileVersion) + bytes_of<uint64_t>(0) + bytes_of(count_) + pairs_;
}

}  // namespace ingot::gguf
