// A chain runs several calls, its stages, band by band under one barrier. The tensors between them are never whole:
// each thread keeps a window on each in its scratch memory, which slides along as the thread goes from band to band.
//
// A band is a stretch of the last stage's items. Going back from there, kernels/bands.h tells which bytes of a window a
// stage reads, and so which items its writers must run. A kernel is given the address that its tensor would start at,
// and does not know that only a part is there. A thread that jumps to another band computes the overlap again.
#pragma once

#include "backends/cpu/kernels/kernel_list.h"
#include "backends/cpu/kernels/program.h"
#include "backends/cpu/runtime/call.h"
#include "backends/cpu/runtime/model.h"

namespace ingot::cpu {

inline constexpr int kMaxStages = 16;
/// The most operands of a call: the kernel's own, and its program's streams.
inline constexpr int kMaxOperands = 8 + kMaxStreams;

struct Stage {
  Kernel kernel;
  /// The kernel's fields, then its program's outer extents, then the strides of each stream.
  const int64_t* values;
  int64_t outer_rank;
  int64_t operand_count = 0;
  Call call = {};
};

/// An operand that lies in a window. A window's writers all come before its readers.
struct WindowUse {
  int64_t stage, operand, window;
  bool writes;
  /// The program's stream, or -1 for one of the kernel's own operands.
  int64_t stream;
  int64_t element_bytes;
  int64_t offset;
};

struct BandLayout {
  /// Of the last stage. 0 if the layout is not known yet; any `window_bytes` are then room for the windows to share.
  int64_t band_items = 0;
  int64_t window_bytes[kMaxStages] = {};

  [[nodiscard]] int64_t bytes() const {
    int64_t total = 0;
    for (const int64_t room : window_bytes) total += room;
    return total;
  }
};

struct Chain {
  int64_t instruction;
  List<Stage> stages;
  /// By stage.
  List<WindowUse> uses;
  BandLayout layout;
  Launcher launcher = {};
};

bool runs_in_bands(Kernel kernel);

/// For each stage, the items that it runs for one band; for each window, the bytes that those touch.
struct Band {
  int64_t first[kMaxStages], end[kMaxStages];
  int64_t low[kMaxStages], high[kMaxStages];
};

/// The band for these items of the last stage. If the thread has just run the band `before`, it goes on from there.
Band band_of(const Chain& chain, int64_t first, int64_t end, const Band* before = nullptr);

/// Chooses bands that fill a small part of the cache, and finds the room that each window needs. Bands are
/// narrowed, as far as they can be, until the windows take at most `most_bytes`.
BandLayout lay_out_bands(const Chain& chain, int64_t cache_bytes, int64_t most_bytes = INT64_MAX);

/// The whole chain as one call, whose items are the bands. It points to `chain`, which must have its layout.
Call call_of(const Chain& chain);

}  // namespace ingot::cpu
