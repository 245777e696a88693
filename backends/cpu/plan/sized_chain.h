// Calls at given sizes, for estimates.
#pragma once

#include <optional>

#include "backends/cpu/plan/chains.h"
#include "backends/cpu/plan/kernel_info.h"

namespace ingot::cpu {

/// Nothing if the call is empty at these sizes, or cannot have them.
std::optional<Launch> launch_at(const Instruction& call, const Ints& sizes);

/// A chain with its bands laid out, which cannot be run.
class SizedChain {
 public:
  SizedChain(std::span<const Instruction> calls, const Ints& windows, const Ints& sizes, int64_t cache_bytes);
  SizedChain(const SizedChain&) = delete;
  SizedChain& operator=(const SizedChain&) = delete;
  ~SizedChain() = default;

  /// Null unless launch_at() knows every stage.
  [[nodiscard]] const Chain* chain() const { return chain_.stages.count > 0 ? &chain_ : nullptr; }
  /// What a thread computes again when it starts in the middle.
  [[nodiscard]] double overlap_cycles() const;

 private:
  std::vector<Ints> values_;
  std::vector<Stage> stages_;
  std::vector<WindowUse> uses_;
  Chain chain_{};
};

}  // namespace ingot::cpu
