#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace ingot::gguf {

/// Makes a GGUF file that has only metadata.
class MetadataWriter {
 public:
  void add(const std::string& key, const std::string& text);
  void add(const std::string& key, std::span<const std::string> texts);
  void add(const std::string& key, double number) { add(key, std::span(&number, 1)); }
  void add(const std::string& key, std::span<const double> numbers);
  [[nodiscard]] std::string file() const;

 private:
  void start(const std::string& key, uint32_t type, size_t count);

  std::string pairs_;
  uint64_t count_ = 0;
};

}  // namespace ingot::gguf
