#include "backends/cpu/runtime/pages.h"

#include <sys/mman.h>

#include "core/base/error.h"

namespace ingot::cpu {

Pages::Pages(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= kHugePage / 4;
  mapped_bytes_ = bytes + (huge ? 2 * kHugePage : 1);
  mapping_ = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping_ == MAP_FAILED) {
    throw Error(Status::invalid,
                "cannot reserve " + std::to_string(bytes >> 20) +
                    " MB of memory; if the model has dynamic sizes, compile it with tighter --dim bounds");
  }
  data_ = static_cast<char*>(mapping_);
  if (!huge) return;
  madvise(mapping_, mapped_bytes_, MADV_HUGEPAGE);
  data_ += -reinterpret_cast<uintptr_t>(data_) % kHugePage;
}

Pages::~Pages() { munmap(mapping_, mapped_bytes_); }

}  // namespace ingot::cpu
