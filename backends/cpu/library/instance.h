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

/// Lives at the start of its own memory, before its machine's words. Without a host, the arena follows those, and the
/// scratch memory is at the end.
class Instance {
 public:
  static constexpr int64_t kAlignment = 64;
  /// The same for every target, so that the compiler can state the memory in a header.
  static constexpr int64_t kOwnBytes = 1024;

  static constexpr int64_t aligned(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }
  /// Without the arena and the scratch memory, and with room to align any address.
  static constexpr int64_t least_bytes(const Signature& signature) {
    return kAlignment + kOwnBytes + aligned(Machine::word_count(signature) * 8);
  }
  /// With those of a fixed arena, for one thread.
  static constexpr int64_t memory_bytes(const Signature& signature) {
    return least_bytes(signature) + aligned(signature.arena_bytes) + signature.scratch_bytes;
  }

  /// Null if the memory is too small. With an `allocator`, it needs only least_bytes().
  static Instance* create_in(Model& model, void* memory, std::size_t bytes, Allocator allocator = {},
                             Launcher launcher = {});

  /// Each returns 0, or else a status whose cause is in error().
  int set_dim(const char* name, int64_t value);
  int set_input_shape(int index, const int64_t* shape, int rank);
  int compute(const Span* inputs);
  int read_outputs(const Span* outputs);
  int run(const Span* inputs, const Span* outputs);

  /// Each fills `shape`, and returns the rank; or -1 if there is no such tensor.
  int input_shape(int index, int64_t* shape) const { return shape_of(signature_.inputs, index, shape); }
  int output_shape(int index, int64_t* shape) const { return shape_of(signature_.outputs, index, shape); }
  /// -1 if there is no such tensor, or if it cannot have the current sizes.
  [[nodiscard]] int64_t input_bytes(int index) const { return bytes_of(signature_.inputs, index); }
  [[nodiscard]] int64_t output_bytes(int index) const { return bytes_of(signature_.outputs, index); }

  [[nodiscard]] const char* error() const { return machine_.error(); }
  Message& new_error() { return machine_.new_error(); }

  /// The launcher's.
  [[nodiscard]] void* owner() const { return owner_; }

 private:
  /// The caller's memory, as far as the arena and the scratch memory share it.
  struct SharedBlock {
    char* start;
    int64_t bytes;
    int64_t arena_bytes = 0, scratch_bytes = 0;

    static char* resize(void* self, Allocator::Part part, int64_t wanted);
  };

  Instance(Model& model, Span memory, Allocator allocator, Launcher launcher);

  int shape_of(const List<Port>& ports, int index, int64_t* shape) const;
  [[nodiscard]] int64_t bytes_of(const List<Port>& ports, int index) const;
  bool check_axis(const Port& port, int64_t axis, const int64_t* shape);
  bool take_inputs(const Span* inputs);
  bool give_outputs(const Span* outputs);
  bool is_usable(const char* role, const Port& port, Span buffer);

  Model& model_;
  const Signature& signature_;
  Span memory_;
  void* owner_;
  SharedBlock block_;
  /// Whether the arena holds the outputs of a run at the current sizes.
  bool has_outputs_ = false;
  Machine machine_;
};

// hosted.cpp: instances that own their memory and threads.

/// `threads` is 0 for every available core. Null if the system refuses the memory.
Instance* create_instance(Model& model, int threads);
/// Also takes null, and an instance in its caller's memory.
void destroy_instance(Instance* instance);

}  // namespace ingot::cpu
