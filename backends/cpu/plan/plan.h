// The plan: kernel calls over one arena and one block of packed weights. A tape stores it; native code prints it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "backends/cpu/kernels/fields.h"
#include "backends/cpu/kernels/kernel_list.h"
#include "backends/cpu/kernels/program.h"
#include "backends/cpu/runtime/model.h"
#include "core/base/tensor.h"

namespace ingot::cpu {

/// An index into Plan::sizes. Every number that may depend on a symbol is one of these.
using Slot = int64_t;
using Slots = std::vector<Slot>;

/// A constant, a symbol, or an operation on two earlier sizes.
struct Size {
  enum class Kind : uint8_t { constant, symbol, add, mul, floor_div, min, max, broadcast };
  Kind kind;
  int64_t left;  // a constant's value; else with `right`, earlier slots
  int64_t right;
};

inline constexpr const char* kSizeKindNames[] = {"constant",  "symbol", "add", "mul",
                                                 "floor_div", "min",    "max", "broadcast"};

/// Of a size that is no symbol, given those before it.
inline int64_t evaluate(const Size& size, const int64_t* sizes) {
  switch (size.kind) {
    case Size::Kind::add: return size_add(sizes[size.left], sizes[size.right]);
    case Size::Kind::mul: return size_mul(sizes[size.left], sizes[size.right]);
    case Size::Kind::floor_div: return size_floor_div(sizes[size.left], sizes[size.right]);
    case Size::Kind::min: return size_min(sizes[size.left], sizes[size.right]);
    case Size::Kind::max: return size_max(sizes[size.left], sizes[size.right]);
    case Size::Kind::broadcast: return size_broadcast(sizes[size.left], sizes[size.right]);
    default: return size.left;
  }
}

struct SymbolInfo {
  std::string name;
  Slot slot;
  int64_t min, max;
};

struct Buffer {
  bool is_weight = false;
  int64_t offset = 0;
  int64_t bytes = 0;
  /// In the arena, the instructions between which it is live.
  int64_t first = 0, last = 0;
  /// Of a weight.
  Layout layout = Layout::plain;
  /// Its size is set by `reserve` instructions. A plan with such a buffer has no fixed arena: its offsets and these
  /// buffers' bytes are those at assumed sizes, and the offsets say only which buffer lies above which.
  bool grows = false;
};

inline constexpr int64_t kNoBuffer = -1;

struct Location {
  int64_t buffer = kNoBuffer;
  Slot byte_offset = 0;
};

/// An operand of an elementwise program. Strides count elements: the outer axes', the row's, the column's.
struct StreamInfo {
  Location location;
  Slots strides;
};

struct Program {
  std::vector<Step> steps;
  Slots outer_extents;
  std::vector<StreamInfo> streams;  // the first is the result
};

enum class Action : uint8_t {
  call,         // kernel(params, operands, program)
  guard,        // fails with `message` if params[0] is negative
  measure,      // sets symbols[0] to the i64 at operands[0]
  assign,       // sets symbols[i] to params[i], all at once
  jump_unless,  // goes to `target` if params[0] is not positive
  reserve,      // gives the buffer of operands[i] room for params[i] bytes; live buffers keep their contents
  chain,        // runs the next params[0] calls band by band, with the buffers of `operands` as windows; see chains.h
  device,  // runs graph params[0] on an NPU; the first params[1] operands are its inputs, and the other params bytes
};

inline constexpr const char* kActionNames[] = {"call",        "guard",   "measure", "assign",
                                               "jump_unless", "reserve", "chain",   "device"};

struct Instruction {
  Action action = Action::call;
  Kernel kernel = Kernel::map;
  /// For a call, both are in the order that the kernel's struct declares.
  Slots params;
  std::vector<Location> operands;
  Program program;
  Ints symbols;
  int64_t target = 0;
  std::string message;
  std::vector<std::string> sources;
  /// For profiles: the multiplications and additions that define a product, whichever algorithm runs it; else 0.
  Slot operations = 0;
};

struct PortInfo {
  std::string name;
  DType dtype;
  Slots shape;
  int64_t buffer;
};

struct Plan {
  std::vector<Size> sizes;
  std::vector<SymbolInfo> symbols;
  std::vector<Buffer> buffers;
  std::vector<PortInfo> inputs, outputs;
  std::vector<Instruction> instructions;
  int64_t arena_bytes = 0;
  /// For each thread, if the arena is fixed. It follows from the calls, so a tape does not store it.
  int64_t scratch_bytes = 0;
  int64_t weight_bytes = 0;
  /// The weight that holds a language model's tokenizer.
  int64_t vocabulary = kNoBuffer;

  [[nodiscard]] bool has_fixed_arena() const;
};

using ByteSink = std::function<void(std::string_view)>;

/// A plan whose weights are packed as they are written, so that they are never all in memory.
struct Compiled {
  Plan plan;
  std::function<void(const ByteSink&)> write_weights;
  /// The unbounded symbols that decide buffers' sizes, with the values that the plan's figures are for.
  std::map<std::string, int64_t> assumed_sizes = {};
};

/// Computes the sizes that follow from the symbols' values.
void evaluate_sizes(const Plan& plan, int64_t* sizes);
/// "gemm", "guard"
std::string name_of(const Instruction& instruction);
/// The source node that an error should name.
std::string label_of(const Instruction& instruction);
/// For each instruction, and for the end, whether a jump goes there.
std::vector<bool> jump_targets(const Plan& plan);
/// Calls `visit` on the operands, then on the program's streams.
void for_each_location(const Instruction& instruction, const std::function<void(const Location&)>& visit);

}  // namespace ingot::cpu
