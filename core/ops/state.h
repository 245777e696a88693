// Values that last from one run to the next. `past` is a size that the caller sets: how many steps, or tokens, came
// before this run's. Where it is 0, the model starts afresh.
#pragma once

#include "core/ops/ops.h"

namespace ingot {

/// By default a run takes at most this many tokens, and up to this context all memory is planned in advance.
inline constexpr int64_t kPlannedTokens = 4096;
/// The symbol `past` of a language model. Unless the user has chosen the context, a long one's caches grow with use.
Dim past_tokens(int64_t context, bool is_chosen);

/// What next_state() was last given under this name; or `initial`, where `past` is 0. Its shape is fixed.
Val state(Val initial, const std::string& name, const Dim& past);
void next_state(Val x, const std::string& name);

/// The first `past` rows that earlier runs gave this node, followed by x. There are at most `context` in all. A back
/// end may forget all but the last `kept` of the rows that it has seen.
Val history(Val x, const Dim& past, int64_t context, int64_t kept);

/// Refuses a run whose `past` is neither 0 nor at most `slack` before the furthest point that runs of `steps` have
/// reached, since then the state no longer holds what is needed.
void limit_rewinding(Builder& builder, const Dim& past, const Dim& steps, int64_t slack);

/// The gated delta rule of linear attention. q and k are [tokens, key heads, depth], v is [tokens, heads, value depth],
/// `decay` and `rate` are [tokens, heads], and the memory is [heads, depth, value depth]. Head h uses key head
/// h % key heads. For each token the memory decays, what it recalls for k moves toward v at that rate, and q is looked
/// up. Returns those results, and the last memory.
Vals delta_rule(Val q, Val k, Val v, Val decay, Val rate, Val memory);
Tensors evaluate_delta_rule(const Tensors& inputs);

}  // namespace ingot
