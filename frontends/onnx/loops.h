// A loop whose carried values may change their sizes, and may be sequences.
#pragma once

#include "frontends/onnx/call.h"

namespace ingot::onnx_import {

inline constexpr int64_t kEndless = int64_t{1} << 62;

struct Loop {
  Dim limit = kEndless;
  /// A bool scalar: whether to start.
  Val condition;
  Items initial;
  /// Imports one turn. It returns whether to go on, the next carried values, and then any tensors to stack.
  std::function<Items(Val index, const Items& carried)> turn;
  size_t stacked_count = 0;
};

/// The last carried values, and then the stacks.
Items import_loop(Call& call, const Loop& loop);

/// The items from `begin` on, which must be tensors.
Vals tensors_of(const Items& items, size_t begin = 0);

}  // namespace ingot::onnx_import
