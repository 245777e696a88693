// What PlanBuilder does once all calls are there: it orders them, forms chains, and lays out memory.
#include <algorithm>
#include <set>
#include <utility>

#include "backends/cpu/plan/call_order.h"
#include "backends/cpu/plan/memory.h"
#include "backends/cpu/plan/plan_builder.h"
#include "backends/cpu/plan/scratch.h"
#include "core/support/fail.h"

namespace ingot::cpu {

Instruction PlanBuilder::reservation(const Block& block) {
  Instruction reserve{.action = Action::reserve};
  for (const auto& [buffer, type] : block.needs) {
    // Axis by axis, because a product saturates where the terms of a polynomial might cancel.
    Slot bytes = slot(size_of(type.dtype));
    for (const Dim& dim : type.shape) bytes = dim == 1 ? bytes : add_size(Size::Kind::mul, bytes, slot(dim));
    reserve.params.push_back(bytes);
    reserve.operands.push_back({buffer});
  }
  return reserve;
}

void PlanBuilder::arrange_blocks() {
  std::vector<Instruction> old = std::exchange(plan_.instructions, {});
  Ints new_index(old.size() + 1);
  Ints new_target(old.size() + 1);
  for (size_t number = 0; number < blocks_.size(); ++number) {
    const Block& block = blocks_[number];
    const int64_t end = number + 1 < blocks_.size() ? blocks_[number + 1].start : std::ssize(old);
    const auto take = [&](bool guards) {
      for (int64_t index = block.start; index < end; ++index) {
        if ((old[index].action == Action::guard) != guards) continue;
        new_index[index] = position();
        plan_.instructions.push_back(std::move(old[index]));
      }
    };
    new_target[block.start] = position();
    take(true);
    if (!assumed_sizes_.empty() && !block.needs.empty() && end > block.start)
      plan_.instructions.push_back(reservation(block));
    take(false);
  }
  new_index.back() = position();
  for (Instruction& each : plan_.instructions) {
    if (each.action == Action::jump_unless) each.target = new_target[each.target];
  }
  for (InPlace& wish : in_place_) wish.instruction = new_index[wish.instruction];
}

Ints PlanBuilder::sizes_at(const AssumedSizes& typical) const {
  Ints sizes(plan_.sizes.size());
  for (const SymbolInfo& symbol : plan_.symbols)
    sizes[symbol.slot] = typical.of(Dim::symbol(symbol.name, {symbol.min, symbol.max}));
  evaluate_sizes(plan_, sizes.data());
  return sizes;
}

void PlanBuilder::reorder(const Ints& order) {
  std::vector<Instruction> old = std::exchange(plan_.instructions, {});
  Ints new_index(old.size() + 1, std::ssize(old));
  for (const int64_t index : order) {
    new_index[index] = position();
    plan_.instructions.push_back(std::move(old[index]));
  }
  for (InPlace& wish : in_place_) wish.instruction = new_index[wish.instruction];
  std::ranges::stable_sort(in_place_, {}, &InPlace::instruction);
}

void PlanBuilder::add_chains(const std::vector<ChosenChain>& chains) {
  std::vector<Instruction> old = std::exchange(plan_.instructions, {});
  Ints new_index(old.size() + 1);
  Ints new_target(old.size() + 1);
  std::set<int64_t> windows;
  auto next = chains.begin();
  for (int64_t index = 0; index < std::ssize(old); ++index) {
    new_target[index] = position();
    if (next != chains.end() && next->first == index) {
      Instruction chain{.action = Action::chain, .params = {slot(next->stages), slot(next->layout.band_items)}};
      for (const int64_t window : next->windows) {
        chain.params.push_back(slot(next->layout.window_bytes[chain.operands.size()]));
        chain.operands.push_back({window});
        windows.insert(window);
      }
      // An error names the stage that can meet a bad index.
      for (const Instruction& stage : std::span(old).subspan(index, next->stages)) {
        if (stage.kernel == Kernel::gather || stage.kernel == Kernel::blend)
          merge_sources(chain.sources, stage.sources);
      }
      plan_.instructions.push_back(std::move(chain));
      ++next;
    }
    new_index[index] = position();
    plan_.instructions.push_back(std::move(old[index]));
  }
  new_index.back() = new_target.back() = position();
  for (Instruction& each : plan_.instructions) {
    if (each.action == Action::jump_unless) each.target = new_target[each.target];
    for (size_t i = each.params.size(); each.action == Action::reserve && i-- > 0;) {
      if (!windows.contains(each.operands[i].buffer)) continue;
      each.params.erase(each.params.begin() + static_cast<int64_t>(i));
      each.operands.erase(each.operands.begin() + static_cast<int64_t>(i));
    }
  }
  for (InPlace& wish : in_place_) wish.instruction = new_index[wish.instruction];
}

Compiled PlanBuilder::finish(const AssumedSizes& typical, int64_t cache_bytes) {
  const bool is_fixed = assumed_sizes_.empty();
  arrange_blocks();
  find_lifetimes(plan_, state_);
  for (Buffer& buffer : plan_.buffers) buffer.grows &= !is_fixed;
  if (const Ints order = order_for_chains(plan_, cache_bytes); !std::ranges::is_sorted(order)) {
    reorder(order);
    find_lifetimes(plan_, state_);
  }
  if (const std::vector<ChosenChain> chains = choose_chains(plan_, sizes_at(typical), cache_bytes); !chains.empty()) {
    add_chains(chains);
    find_lifetimes(plan_, state_);
  }
  merge_in_place(plan_, in_place_);
  for (Buffer& buffer : plan_.buffers) {
    if (buffer.first > buffer.last) buffer = {.grows = buffer.grows};
  }
  plan_.arena_bytes = place_buffers(plan_.buffers);
  if (plan_.arena_bytes > kMaxArenaBytes) too_large("the arena");
  plan_.scratch_bytes = is_fixed ? most_scratch_bytes(plan_) : 0;
  if (plan_.scratch_bytes > kMaxArenaBytes / 1024) too_large("a kernel's working memory");
  weights_.emplace_back(plan_.weight_bytes, [](const ByteSink&) {});
  const auto write_weights = [weights = std::move(weights_)](const ByteSink& sink) {
    int64_t written = 0;
    const ByteSink counting = [&](std::string_view bytes) {
      sink(bytes);
      written += std::ssize(bytes);
    };
    for (const auto& [offset, write] : weights) {
      if (written > offset || offset - written >= kCacheLine) bug("a weight was packed to the wrong size");
      if (written < offset) counting(std::string(offset - written, '\0'));
      write(counting);
    }
  };
  return {std::move(plan_), write_weights, assumed_sizes_};
}

}  // namespace ingot::cpu
