// What the C API does, for compiled libraries and for tapes. This needs no heap, exceptions or operating system.
#pragma once

#include <cstddef>

#include "backends/cpu/runtime/machine.h"

namespace ingot::cpu {

/// Laid out as the C API's buffer is.
struct Span {
  void* data;
  std::size_t bytes;
};

/// Lives at the start of its own memory, before the sizes, the arena and each thread's scratch.
class Instance {
 public:
  static constexpr int64_t kAlignment = 64;
  /// The same for every target, so that the compiler can state the memory in a header.
  static constexpr int64_t kOwnBytes = 1024;

  static constexpr int64_t aligned(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }
  /// With room to align any address.
  static constexpr int64_t memory_bytes(const Signature& signature, int threads = 1) {
    return kAlignment + kOwnBytes + aligned(signature.size_count * 8) + aligned(signature.arena_bytes) +
           signature.scratch_bytes * threads;
  }

  /// Null if the memory is too small.
  static Instance* create_in(Model& model, void* memory, std::size_t bytes, Launcher launcher = {});

  /// Each returns 0, or else a status whose cause is in error().
  int set_dim(const char* name, int64_t value);
  int run(const Span* inputs, const Span* outputs);

  /// Each fills `shape`, and returns the rank; or -1 if there is no such tensor.
  int input_shape(int index, int64_t* shape) const { return shape_of(signature_.inputs, index, shape); }
  int output_shape(int index, int64_t* shape) const { return shape_of(signature_.outputs, index, shape); }

  [[nodiscard]] const char* error() const { return machine_.error(); }
  Message& new_error() { return machine_.new_error(); }

  [[nodiscard]] char* scratch() const { return machine_.arena + aligned(signature_.arena_bytes); }
  [[nodiscard]] void* owner() const { return owner_; }

 private:
  Instance(Model& model, Span memory, char* sizes, Launcher launcher);

  int shape_of(const List<Port>& ports, int index, int64_t* shape) const;
  bool take_inputs(const Span* inputs);
  bool give_outputs(const Span* outputs);
  bool is_usable(const char* role, const Port& port, Span buffer);

  Model& model_;
  const Signature& signature_;
  Span memory_;
  void* owner_;
  Machine machine_;
};

// hosted.cpp: instances that own their memory and threads.

/// `threads` is 0 for every available core. Null if the system refuses the memory.
Instance* create_instance(Model& model, int threads);
/// Also takes null, and an instance in its caller's memory.
void destroy_instance(Instance* instance);

}  // namespace ingot::cpu
