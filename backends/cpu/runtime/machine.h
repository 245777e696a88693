// A model's memory and sizes while it runs. This needs no heap, exceptions or operating system.
#pragma once

#include "backends/cpu/runtime/model.h"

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

struct Call {
  int64_t instruction;
  KernelFunction function;
  const void* context;
  Operands operands;
  int64_t items, cost;
};

/// A hook that runs kernel calls, to thread or to time them. It returns false if an index was out of range.
struct Launcher {
  bool (*run)(void* owner, const Call& call) = nullptr;
  void* owner = nullptr;
};

/// A method that returns false has left the cause in error().
class Machine {
 public:
  /// Every symbol starts at its lower bound.
  Machine(Model& model, char* arena_memory, int64_t* size_memory, char* scratch, Launcher launcher = {});

  char* const arena;
  int64_t* const sizes;

  bool launch(const Call& call);
  /// Refuses a value outside the symbol's bounds. The sizes that follow from it are stale until updated.
  bool set_symbol(int64_t symbol, int64_t value);
  bool fail_guard(const char* message);

  /// At the current sizes; -1 if that is more than the port's room.
  [[nodiscard]] int64_t bytes_of(const Port& port) const;

  [[nodiscard]] const char* error() const { return error_.text(); }
  Message& new_error() { return error_ = Message(); }

 private:
  [[nodiscard]] bool is_input_size(int64_t slot) const;

  const Signature& signature_;
  char* scratch_;
  Launcher launcher_;
  Message error_;
};

}  // namespace ingot::cpu
