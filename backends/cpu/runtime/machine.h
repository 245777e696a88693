// A model's memory and sizes while it runs. This needs no heap, exceptions or operating system.
#pragma once

#include "backends/cpu/runtime/arena.h"
#include "backends/cpu/runtime/chain.h"

namespace ingot::cpu {

/// Text of a bounded length. What does not fit is dropped.
class Message {
 public:
  Message& operator<<(const char* text);
  Message& operator<<(int64_t number);
  [[nodiscard]] const char* text() const { return text_; }

 private:
  char text_[512] = {};
  unsigned length_ = 0;
};

/// A method that returns false has left the cause in error().
class Machine {
 public:
  /// How many words a machine keeps its sizes and its layout in.
  static constexpr int64_t word_count(const Signature& signature) {
    return signature.size_count + signature.buffer_count * int64_t{sizeof(Arena::Placement) / sizeof(int64_t)};
  }

  /// Every symbol starts at its lower bound, but an unbounded batch at 1.
  Machine(Model& model, int64_t* words, Allocator allocator, Launcher launcher = {});

  int64_t* const sizes;
  Arena arena;

  /// False if the memory of a fixed arena was refused.
  [[nodiscard]] bool has_memory() const;
  /// Makes room for the inputs, at the current sizes.
  bool begin_run();
  /// After a run that has succeeded.
  void end_run(Model& model);
  /// A `reserve` instruction is a want() for each of its buffers, and then settle().
  void want(int64_t instruction, int64_t buffer, int64_t bytes) { arena.want(buffer, bytes, instruction <= furthest_); }
  bool settle(int64_t instruction);

  bool launch(Call call);
  bool launch(Chain chain);
  /// Refuses a value outside the symbol's bounds. The sizes that follow from it are stale until updated.
  bool set_symbol(int64_t symbol, int64_t value);
  bool fail_guard(const char* message);

  /// Fills `shape` with the current sizes, and returns the rank.
  int shape_of(const Port& port, int64_t* shape) const;
  /// At the current sizes; -1 if no tensor can have them.
  [[nodiscard]] int64_t bytes_of(const Port& port) const;
  /// Null if it has no room at the current sizes.
  [[nodiscard]] char* data_of(const Port& port) const;
  /// The symbol in that slot, or -1.
  [[nodiscard]] int64_t symbol_at(int64_t slot) const;

  [[nodiscard]] const char* error() const { return error_.text(); }
  Message& new_error() { return error_ = Message(); }

 private:
  /// The first input with an axis in that slot, or null.
  const Port* input_with(int64_t slot, int64_t& axis) const;
  void list_input_sizes();
  bool fail_for_memory(int64_t bytes);
  bool resize_scratch(int64_t bytes);

  const Signature& signature_;
  Allocator allocator_;
  Launcher launcher_;
  char* scratch_ = nullptr;
  int64_t scratch_bytes_ = 0;
  /// A hash of the input sizes that the arena is laid out for, or 0. Any layout is safe, so a collision costs only
  /// memory.
  uint64_t laid_out_for_ = 0;
  /// The last `reserve` that this run has reached. One that is not after it is in a loop.
  int64_t furthest_ = -1;
  Message error_;
};

}  // namespace ingot::cpu
