#pragma once

#include <cstdint>

namespace ingot::cpu {

/// Zeroed memory that costs nothing until it is touched, so an arena may be planned for sizes seldom reached.
class Pages {
 public:
  explicit Pages(int64_t bytes);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] char* data() const { return data_; }

 private:
  int64_t mapped_bytes_;
  void* mapping_;
  char* data_;
};

}  // namespace ingot::cpu
