// A model's memory, and where its buffers lie in it. This needs no heap, exceptions or operating system.
#pragma once

#include "backends/cpu/runtime/model.h"

namespace ingot::cpu {

/// A hook that provides memory. It returns at least `bytes`, for the arena or for each thread's scratch; or null, and
/// then nothing has changed. The arena may move, but keeps its contents.
struct Allocator {
  enum class Part { arena, scratch };
  char* (*resize)(void* owner, Part part, int64_t bytes) = nullptr;
  void* owner = nullptr;
};

/// A fixed arena is only its memory. Any other is laid out for the sizes at hand, as plan/stacking.h explains.
class Arena {
 public:
  struct Placement {
    int64_t offset, room;
    /// In the layout that is being made.
    int64_t next_offset, next_room;
  };

  /// `placements` has room for the signature's `buffer_count`. data() is null if a fixed arena's memory was refused.
  Arena(const Signature& signature, Placement* placements, Allocator allocator);

  [[nodiscard]] char* data() const { return data_; }
  [[nodiscard]] const Placement& placement(int64_t buffer) const { return placements_[buffer]; }
  /// How much the last layout took, or would have taken.
  [[nodiscard]] int64_t bytes() const { return bytes_; }

  /// Starts again from the least sizes. Only state keeps its contents.
  void clear();
  /// Asks for room, which the next settle() makes. With `may_grow_again`, it takes some to spare.
  void want(int64_t buffer, int64_t bytes, bool may_grow_again = false);
  /// Makes the room that is wanted, and moves the buffers that are live before `instruction`. If the memory is refused
  /// it returns false, and the arena must be cleared.
  bool settle(int64_t instruction);

 private:
  const Signature& signature_;
  Placement* placements_;
  Allocator allocator_;
  char* data_ = nullptr;
  int64_t bytes_ = 0;
  bool is_settled_ = true;
};

}  // namespace ingot::cpu
