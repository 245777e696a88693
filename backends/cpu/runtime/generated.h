// The types and helpers that generated code uses.
#pragma once

#include "backends/cpu/kernels/kernel_list.h"
#include "backends/cpu/kernels/program.h"
#include "backends/cpu/kernels/vector.h"
#include "backends/cpu/runtime/machine.h"

/// The packed weights, which the assembler has included.
extern "C" [[gnu::visibility("hidden")]] char* const ingot_weights;

namespace ingot::cpu::INGOT_ISA {

#define X(name, Params) \
  static_assert(std::tuple_size_v<decltype(Params<int64_t>().footprint())> + kMaxStreams <= kMaxOperands);
INGOT_KERNELS(X)
#undef X

/// Where an operand starts.
struct Place {
  int64_t offset = 0;
  enum : int32_t { nowhere, arena, weights } memory = nowhere;
  int32_t plus_size = -1;  // a slot, if the offset depends on one
  int32_t buffer = -1;     // that the offset counts from, in an arena that is not fixed
};

inline char* address(const Machine& machine, const Place& place) {
  if (place.memory == Place::nowhere) return nullptr;
  return (place.memory == Place::arena ? machine.arena.data() : ingot_weights) + place.offset +
         (place.buffer < 0 ? 0 : machine.arena.placement(place.buffer).offset) +
         (place.plus_size < 0 ? 0 : machine.sizes[place.plus_size]);
}

/// A kernel call. These are data, because a C++ compiler's time grows faster than a function's length.
struct Layer {
  KernelFunction kernel;  // its context is the model's sizes
  void (*measure)(const int64_t* sizes, Call& call);
  int64_t operands;
};

template <auto ParamsFor>
void measure(const int64_t* sizes, Call& call) {
  const auto params = ParamsFor(sizes);
  call.items = params.work();
  call.cost = params.cost();
  if constexpr (requires { params.scratch(); }) call.scratch_bytes = params.scratch();
  if constexpr (requires { params.most_parts(); }) call.most_parts = params.most_parts();
}

struct Reservation {
  int32_t buffer, bytes_slot;
};

[[gnu::noinline]] inline bool reserve(Machine& machine, int64_t instruction, List<Reservation> reservations) {
  for (const Reservation& each : reservations) machine.want(instruction, each.buffer, machine.sizes[each.bytes_slot]);
  return machine.settle(instruction);
}

/// Runs the instructions from `first` on. `places` lists their operands end to end.
[[gnu::noinline]] inline bool launch(Machine& machine, int64_t first, List<Layer> layers, const Place* places) {
  char* operands[kMaxOperands];
  for (const Layer& layer : layers) {
    for (int64_t i = 0; i < layer.operands; ++i) operands[i] = address(machine, *places++);
    Call call{first++, layer.kernel, machine.sizes, operands};
    layer.measure(machine.sizes, call);
    if (!machine.launch(call)) return false;
  }
  return true;
}

/// Runs a chain. Its `stages` get their calls from `layers`.
[[gnu::noinline]] inline bool launch(Machine& machine, const Chain& chain, Stage* stages, const Layer* layers,
                                     const Place* places) {
  char* operands[kMaxStages][kMaxOperands];
  for (int64_t index = 0; index < chain.stages.count; ++index) {
    Stage& stage = stages[index];
    stage.operand_count = layers[index].operands;
    for (int64_t i = 0; i < stage.operand_count; ++i) operands[index][i] = address(machine, *places++);
    stage.call = {chain.instruction + 1 + index, layers[index].kernel, machine.sizes, operands[index]};
    layers[index].measure(machine.sizes, stage.call);
  }
  return machine.launch(chain);
}

}  // namespace ingot::cpu::INGOT_ISA
