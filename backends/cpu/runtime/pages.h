#pragma once

#include <string>

#include "backends/cpu/runtime/mapping.h"
#include "core/base/error.h"

namespace ingot::cpu {

/// Owns a Mapping.
class Pages {
 public:
  explicit Pages(int64_t bytes) : mapping_(map_zeros(bytes)) {
    if (mapping_.data != nullptr) return;
    throw Error(Status::invalid,
                "cannot reserve " + std::to_string(bytes >> 20) +
                    " MB of memory; if the model has dynamic sizes, compile it with tighter --dim bounds");
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { unmap(mapping_); }

  [[nodiscard]] char* data() const { return mapping_.data; }

 private:
  Mapping mapping_;
};

}  // namespace ingot::cpu
