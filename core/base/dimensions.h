// What the compiler and the runtime both know of a model's dimensions.
#pragma once

#include <cstdint>

namespace ingot {

/// A dimension that may be this large counts as having no bound: its memory is laid out when its size is known.
inline constexpr int64_t kNoBound = INT32_MAX;

/// Axes for which a model declares one name may still differ in size. So each after the first has a symbol of its own,
/// an alias, whose name starts with the declared one and this mark: `batch@mask.0`.
inline constexpr char kAliasMark = '@';

/// The dimension of a model with a recurrent state inside. It is 1 for a run that starts afresh: at first, and when the
/// caller sets it. Each run leaves it at 0.
inline constexpr const char* kRestartDimension = "restart_state";

}  // namespace ingot
