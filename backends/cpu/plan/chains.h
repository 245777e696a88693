// A plan's `chain` instructions, as runtime/chain.h takes them.
//
// The instruction's parameters are the number of stages, the items of a band, and each window's bytes. Where sizes vary
// the items are 0, and each run lays the bands out anew: within those bytes, if the arena is fixed. The windows'
// buffers have no room in the arena.
#pragma once

#include <span>

#include "backends/cpu/plan/plan.h"
#include "backends/cpu/runtime/chain.h"

namespace ingot::cpu {

inline constexpr int64_t kFirstWindowParam = 2;

/// The calls that the `chain` at this index runs.
std::span<const Instruction> stages_of(const Plan& plan, int64_t chain);
/// The buffers of its operands.
Ints windows_of(const Instruction& chain);
/// The slots of a call's Stage::values.
Slots stage_slots(const Instruction& call);
/// Each offset is a slot, for the caller to replace with its value.
std::vector<WindowUse> window_uses(std::span<const Instruction> stages, const Ints& windows);
/// Whether these calls can run as a chain with these windows, whatever else uses their buffers.
bool is_valid_chain(std::span<const Instruction> stages, const Ints& windows);

}  // namespace ingot::cpu
