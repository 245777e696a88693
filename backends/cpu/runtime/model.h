// What the runtime needs of a compiled model, be it a tape or generated code. Generated code includes
// this file, so it stays light.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/work.h"
#include "backends/cpu/runtime/isa.h"
#include "core/base/dtype.h"

namespace ingot::cpu {

/// A size that is set when the program runs: by an input's shape, by data, or by a loop.
struct Symbol {
  const char* name;
  int64_t slot;  // among the model's sizes
  int64_t min, max;
};

/// An input or output: a dense tensor in the arena.
struct Port {
  const char* name;
  DType dtype;
  int64_t rank;
  const int64_t* shape;  // slots among the model's sizes
  /// In a fixed arena.
  int64_t offset;
  int64_t capacity;
  /// In any other.
  int64_t buffer;
};

/// The size of an output's axis that it does not have in this run, as after a Squeeze of whichever axes are 1.
inline constexpr int64_t kAbsentAxis = -(int64_t{1} << 50);

/// A buffer in an arena that is laid out at run time.
struct Region {
  int64_t buffer;
  /// 0 if it grows.
  int64_t fixed_bytes;
  /// The instructions between which it is live.
  int64_t first, last;
  /// Where the buffers that it lies on end in Signature::below. They start where those of the region before it end.
  int64_t below_end;
  /// It keeps its contents from run to run, and never shrinks.
  bool is_state;
};

template <class T>
struct List {
  const T* items = nullptr;
  int64_t count = 0;

  [[nodiscard]] const T* begin() const { return items; }
  [[nodiscard]] const T* end() const { return items + count; }
  const T& operator[](int64_t index) const { return items[index]; }
};

struct Signature {
  List<Port> inputs, outputs;
  List<Symbol> symbols;
  /// For each instruction, the source node that errors should name.
  List<const char*> labels;
  int64_t size_count;
  /// Of a fixed arena, and of each thread's scratch memory beside it.
  int64_t arena_bytes;
  int64_t scratch_bytes;
  /// Of any other arena: its regions from the bottom up, and how many buffers the plan has.
  List<Region> regions = {};
  List<int64_t> below = {};
  int64_t buffer_count = 0;

  [[nodiscard]] constexpr bool has_fixed_arena() const { return buffer_count == 0; }
};

class Machine;

class Model {
 public:
  [[nodiscard]] virtual const Signature& signature() const = 0;
  /// A language model's tokenizer, as GGUF metadata; else empty.
  [[nodiscard]] virtual List<char> vocabulary() const = 0;
  /// Computes every size from the symbols.
  virtual void update_sizes(int64_t* sizes) = 0;
  /// False if it failed; the machine then has the cause.
  virtual bool execute(Machine& machine) = 0;

 protected:
  ~Model() = default;
};

/// Size arithmetic never traps: a size may be computed before its symbols are set. Products saturate, so that a tensor
/// too large for any memory does not pass for a small one.
constexpr int64_t size_add(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
constexpr int64_t size_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  return !__builtin_mul_overflow(a, b, &product) ? product : (a < 0) == (b < 0) ? INT64_MAX / 2 : INT64_MIN / 2;
}
constexpr int64_t size_broadcast(int64_t a, int64_t b) { return a == 1 ? b : a; }
constexpr int64_t size_min(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t size_max(int64_t a, int64_t b) { return a < b ? b : a; }
constexpr int64_t size_floor_div(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return size_mul(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// The whole of a native executable's main(): `ingot run`'s flags. `model` is not touched unless the CPU has `isa`.
int executable_main(int argc, char** argv, Isa isa, Model& model);
/// The same for a model with a vocabulary, which also takes `ingot generate`'s flags.
int text_main(int argc, char** argv, Isa isa, Model& model);

}  // namespace ingot::cpu
