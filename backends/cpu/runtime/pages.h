#pragma once

#include <string>

#include "backends/cpu/runtime/mapping.h"
#include "core/base/error.h"

namespace ingot::cpu {

/// Owns a Mapping.
class Pages {
 public:
  explicit Pages(int64_t bytes) : mapping_(map_zeros(bytes)) {
    if (mapping_.data == nullptr)
      throw Error(Status::invalid, "cannot reserve " + std::to_string(bytes >> 20) + " MB of memory");
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { unmap(mapping_); }

  [[nodiscard]] char* data() const { return mapping_.data; }

 private:
  Mapping mapping_;
};

}  // namespace ingot::cpu
