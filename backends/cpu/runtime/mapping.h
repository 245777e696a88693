#pragma once

#include <cstdint>

namespace ingot::cpu {

/// Zeroed memory that costs nothing until it is touched, so an arena may be planned for sizes seldom reached.
struct Mapping {
  /// Null if the system refused.
  char* data = nullptr;
  void* start = nullptr;
  int64_t bytes = 0;

  [[nodiscard]] int64_t room() const { return static_cast<char*>(start) + bytes - data; }
};

Mapping map_zeros(int64_t bytes);
/// Keeps the contents, without a copy or a second mapping. Returns false, and changes nothing, if the system refused.
bool grow(Mapping& mapping, int64_t bytes);
void unmap(Mapping mapping);

}  // namespace ingot::cpu
