#pragma once

#include <cstdint>

namespace ingot::cpu {

/// Zeroed memory that costs nothing until it is touched, so an arena may be planned for sizes seldom reached.
struct Mapping {
  /// Null if the system refused.
  char* data = nullptr;
  void* start = nullptr;
  int64_t bytes = 0;
};

Mapping map_zeros(int64_t bytes);
void unmap(Mapping mapping);

}  // namespace ingot::cpu
