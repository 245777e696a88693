#pragma once

#include "backends/cpu/kernels/work.h"

namespace ingot::cpu {

/// What a plan is made for. It is right on any CPU.
struct Tuning {
  /// False if no CPU that it runs on multiplies in pairs, which saves their scratch memory.
  bool may_use_pairs = true;
  /// Whether elementwise work may join the program before it, which then has several results.
  bool merges_programs = true;
  int64_t cache_bytes = kUsualCacheBytes;
  /// Memory counts for more than speed.
  bool is_small = false;
};

/// For a microcontroller. Its "cache" is the size above which a tensor is worth computing in bands.
inline constexpr Tuning kSmallTuning{.may_use_pairs = false, .cache_bytes = 64 << 10, .is_small = true};

}  // namespace ingot::cpu
