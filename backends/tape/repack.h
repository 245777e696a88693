// Converts weights whose layout today's kernels no longer read, when their tape is loaded.
#pragma once

#include <memory>
#include <span>

#include "backends/cpu/plan/plan.h"

namespace ingot::tape {

struct RetiredLayout {
  /// As tapes store it.
  std::string_view name;
  cpu::Layout successor;
  /// Returns one weight in the successor's layout, at any length. `fields` are those of a call of `reader` that reads
  /// it; one that varies has its upper bound. They come from the tape, so they may not fit `stored`.
  std::string (*convert)(cpu::Kernel reader, const Ints& fields, std::string_view stored);
};

/// The layouts that earlier releases wrote and this one does not.
std::span<const RetiredLayout> retired_layouts();

/// A weight whose bytes are still in a retired layout, although the plan gives it the successor.
struct OutdatedWeight {
  int64_t buffer;
  const RetiredLayout* layout;
};

/// Returns a copy of `weights` with the outdated ones converted, and moves the plan's buffers to match.
std::shared_ptr<const char> repack(cpu::Plan& plan, std::span<const OutdatedWeight> outdated, const char* weights);

}  // namespace ingot::tape
