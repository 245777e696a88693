#include "backends/cpu/runtime/chain.h"

#include "backends/cpu/kernels/bands.h"
#include "backends/cpu/runtime/machine.h"

namespace ingot::cpu {
namespace {

/// A stage's edge at an item, and its program's space.
struct StageEdge {
  Edge edge;
  int64_t rows, columns;
  const int64_t* outer_extents;
};

template <class Params>
StageEdge edge_for(const Stage& stage, int64_t item, bool is_end) {
  const auto& p = *reinterpret_cast<const Params*>(stage.values);
  StageEdge found{is_end ? last_through(p, item) : first_from(p, item), 0, 0,
                  stage.values + sizeof p / sizeof(int64_t)};
  if constexpr (requires { p.space(); }) {
    found.rows = p.space()[1];
    found.columns = p.space()[2];
  }
  return found;
}

StageEdge edge_of(const Stage& stage, int64_t item, bool is_end) {
  switch (stage.kernel) {
#define X(name, Params) \
  case Kernel::name: return edge_for<Params<int64_t>>(stage, item, is_end);
    INGOT_BANDED_KERNELS(X)
#undef X
    default: return {};
  }
}

/// The lowest or highest element of a stream, among the points of the space from the edge on or up to it.
int64_t extreme_element(const StageEdge& at, int64_t rank, const int64_t* strides, bool is_end) {
  // From the innermost axis out. Beyond the edge along an axis, all of the axes inside it are touched: `whole` is the
  // extreme of those.
  int64_t best = 0;
  int64_t whole = 0;
  int64_t outer = at.edge.outer;
  const auto extreme = [&](int64_t a, int64_t b) { return is_end ? max(a, b) : min(a, b); };
  for (int64_t axis = rank + 1; axis >= 0; --axis) {
    const int64_t extent = axis < rank ? at.outer_extents[axis] : axis == rank ? at.rows : at.columns;
    const int64_t index = axis < rank ? outer % extent : axis == rank ? at.edge.row : at.edge.column;
    if (axis < rank) outer /= extent;
    const int64_t stride = strides[axis];
    const int64_t far = is_end ? 0 : extent - 1;
    const int64_t beyond = axis == rank ? at.edge.whole_row : index + (is_end ? -1 : 1);
    // The edge's own item may span several rows, which counts where the stride is negative.
    best += axis == rank ? extreme(index * stride, far * stride) : index * stride;
    if (beyond >= 0 && beyond < extent) best = extreme(best, whole + extreme(beyond * stride, far * stride));
    whole += extreme(0, (extent - 1) * stride);
  }
  return best;
}

/// The first byte of the window that the stage's items from `item` on touch; or one past the last, for those up to it.
int64_t byte_at(const Stage& stage, const StageEdge& at, const WindowUse& use, bool is_end) {
  if (use.stream < 0) return use.offset + (use.operand == 1 ? at.edge.input : at.edge.result);
  const int64_t* strides = at.outer_extents + stage.outer_rank + use.stream * (stage.outer_rank + 2);
  return use.offset + (extreme_element(at, stage.outer_rank, strides, is_end) + (is_end ? 1 : 0)) * use.element_bytes;
}

/// The first number from `low` on for which `holds` does, or `high`. Steps away from the guess double.
template <class Holds>
int64_t first_where(int64_t low, int64_t high, int64_t guess, Holds holds) {
  for (int64_t step = 1; low < high; step = min(step * 2, high)) {
    if (guess < low || guess >= high) guess = low + (high - low) / 2;
    if (holds(guess)) {
      high = guess;
      guess -= step;
    } else {
      low = guess + 1;
      guess += step;
    }
  }
  return low;
}

const Call& last_call(const Chain& chain) { return chain.stages[chain.stages.count - 1].call; }

int64_t line_start(int64_t byte) { return byte - byte % kCacheLine; }

int64_t stage_scratch_bytes(const Chain& chain) {
  int64_t bytes = 0;
  for (const Stage& stage : chain.stages) bytes = max(bytes, stage.call.scratch_bytes);
  return round_up(bytes, kScratchAlignment);
}

BandLayout layout_for(const Chain& chain, int64_t band_items) {
  const int64_t items = last_call(chain).items;
  BandLayout layout{.band_items = band_items};
  for (int64_t first = 0; first < items; first += band_items) {
    const Band band = band_of(chain, first, min(first + band_items, items));
    for (int window = 0; window < kMaxStages; ++window)
      layout.window_bytes[window] = max(layout.window_bytes[window], band.high[window] - line_start(band.low[window]));
  }
  for (int64_t& room : layout.window_bytes) room = round_up(room, kScratchAlignment);
  return layout;
}

/// One thread's windows.
class BandRunner {
 public:
  BandRunner(const Chain& chain, Work& work) : chain_(chain), work_(work) {
    char* next = work.scratch + stage_scratch_bytes(chain);
    for (int window = 0; window < kMaxStages; next += chain.layout.window_bytes[window++]) memory_[window] = next;
  }

  /// False if a window is too small, as only a damaged plan can make it.
  bool run(int64_t first, int64_t end) {
    const bool goes_on = first == next_item_;
    const Band band = band_of(chain_, first, end, goes_on ? &band_ : nullptr);
    for (int64_t window = 0; window < chain_.stages.count; ++window) {
      if (band.low[window] < band.high[window] && !slide(window, band, goes_on)) return false;
    }
    band_ = band;
    next_item_ = end;
    for (int64_t stage = 0; stage < chain_.stages.count; ++stage) {
      if (band.first[stage] < band.end[stage]) run_stage(stage);
    }
    return true;
  }

 private:
  bool slide(int64_t window, const Band& band, bool goes_on) {
    const int64_t room = chain_.layout.window_bytes[window];
    const int64_t start = line_start(band.low[window]);
    if (band.high[window] - start > room) return false;
    const int64_t kept = goes_on ? min(band_.high[window], start_[window] + room) - start : 0;
    if (kept > 0 && start >= start_[window]) {
      if (band.high[window] - start_[window] <= room) return true;
      __builtin_memmove(memory_[window], memory_[window] + (start - start_[window]), kept);
    }
    start_[window] = start;
    return true;
  }

  void run_stage(int64_t index) {
    const Stage& stage = chain_.stages[index];
    char* operands[kMaxOperands];
    for (int64_t i = 0; i < stage.operand_count; ++i) operands[i] = stage.call.operands[i];
    for (const WindowUse& use : chain_.uses) {
      if (use.stage == index) operands[use.operand] = memory_[use.window] + (use.offset - start_[use.window]);
    }
    Call call = stage.call;
    call.operands = operands;
    Work work{band_.first[index], band_.end[index], work_.scratch, 1, work_.cache_bytes};
    if (chain_.launcher.run_stage != nullptr) {
      chain_.launcher.run_stage(chain_.launcher.owner, call, work);
    } else {
      call.function(call.context, operands, work);
    }
    work_.bad_index |= work.bad_index;
  }

  const Chain& chain_;
  Work& work_;
  char* memory_[kMaxStages];
  /// The byte of its tensor that each window starts at.
  int64_t start_[kMaxStages] = {};
  Band band_{};
  int64_t next_item_ = -1;
};

void run_bands(const void* context, Operands, Work& work) {
  constexpr int64_t kMostPieces = 4;
  const auto& chain = *static_cast<const Chain*>(context);
  const int64_t band_items = chain.layout.band_items;
  const int64_t pieces = min(ceil_div(kUsualCacheBytes, work.cache_bytes), kMostPieces);
  const int64_t part_items = ceil_div(band_items, work.parts);
  const int64_t piece_items = ceil_div(part_items, pieces);
  BandRunner runner(chain, work);
  for (int64_t item; work.next(item);) {
    const int64_t band_start = item / work.parts * band_items;
    const int64_t start = band_start + item % work.parts * part_items;
    const int64_t end = min(min(start + part_items, band_start + band_items), last_call(chain).items);
    for (int64_t first = start; first < end; first += piece_items)
      work.bad_index |= !runner.run(first, min(first + piece_items, end));
  }
}

}  // namespace

bool runs_in_bands(Kernel kernel) {
#define X(name, Params) kernel == Kernel::name ||
  return INGOT_BANDED_KERNELS(X) false;
#undef X
}

Band band_of(const Chain& chain, int64_t first, int64_t end, const Band* before) {
  const int64_t last = chain.stages.count - 1;
  Band band;
  // What each window's readers need. The band's own `low` and `high` also hold what its writers write beyond that.
  int64_t needed_low[kMaxStages];
  int64_t needed_high[kMaxStages];
  for (int window = 0; window < kMaxStages; ++window) {
    band.low[window] = needed_low[window] = INT64_MAX;
    band.high[window] = needed_high[window] = 0;
    band.first[window] = band.end[window] = 0;
  }
  band.first[last] = first;
  band.end[last] = end;
  const double progress = static_cast<double>(end) / static_cast<double>(last_call(chain).items);
  const WindowUse* uses_end = chain.uses.end();
  for (int64_t index = last; index >= 0; --index) {
    const WindowUse* uses = uses_end;
    while (uses != chain.uses.begin() && uses[-1].stage == index) --uses;
    const List<WindowUse> own{uses, uses_end - uses};
    uses_end = uses;
    const Stage& stage = chain.stages[index];
    const int64_t items = stage.call.items;
    if (items <= 0) continue;
    for (const WindowUse& use : own) {
      if (!use.writes) continue;
      const auto byte = [&](int64_t item, bool is_end) {
        return byte_at(stage, edge_of(stage, item, is_end), use, is_end);
      };
      const int64_t done = before != nullptr ? before->end[index] : 0;
      const int64_t guess = before != nullptr ? 2 * done - before->first[index]
                                              : static_cast<int64_t>(progress * static_cast<double>(items));
      band.end[index] =
          first_where(done, items, guess, [&](int64_t item) { return byte(item, false) >= needed_high[use.window]; });
      band.first[index] = first_where(done, band.end[index], before != nullptr ? done : band.end[index] - 1,
                                      [&](int64_t item) { return byte(item, true) > needed_low[use.window]; });
    }
    for (const bool is_end : {false, true}) {
      const int64_t item = is_end ? band.end[index] - 1 : band.first[index];
      if (item < 0 || item >= items) continue;
      const StageEdge edge = edge_of(stage, item, is_end);
      for (const WindowUse& use : own) {
        const int64_t byte = max(byte_at(stage, edge, use, is_end), 0);
        const auto widen = [&](int64_t* bytes) {
          bytes[use.window] = is_end ? max(bytes[use.window], byte) : min(bytes[use.window], byte);
        };
        widen(is_end ? band.high : band.low);
        if (!use.writes) widen(is_end ? needed_high : needed_low);
      }
    }
  }
  return band;
}

BandLayout lay_out_bands(const Chain& chain, int64_t cache_bytes, int64_t most_bytes) {
  constexpr int64_t kMostBands = 4096;
  const int64_t band_bytes = cache_bytes / 4;
  const Stage& last = chain.stages[chain.stages.count - 1];
  const int64_t items = last.call.items;
  BandLayout layout{.band_items = 1};
  if (items <= 0) return layout;
  const Band whole = band_of(chain, 0, items);
  int64_t bytes = 0;
  for (int window = 0; window < kMaxStages; ++window) bytes += max(whole.high[window] - whole.low[window], 0);
  // A product's items for one block of rows share what they prepare, so they stay together.
  const int64_t together = first_where(1, items, 1, [&](int64_t item) {
    return last.kernel == Kernel::map || edge_of(last, item, false).edge.result > 0;
  });
  for (int64_t bands = min(bytes / band_bytes + 1, kMostBands);; bands *= 2) {
    layout = layout_for(chain, round_up(ceil_div(items, bands), together));
    if (layout.bytes() <= most_bytes || layout.band_items == together) return layout;
  }
}

Call call_of(const Chain& chain) {
  const int64_t band_items = chain.layout.band_items;
  Call call{.instruction = chain.instruction,
            .function = run_bands,
            .context = &chain,
            .operands = nullptr,
            .items = ceil_div(last_call(chain).items, band_items),
            .cost = 0,
            .scratch_bytes = stage_scratch_bytes(chain) + chain.layout.bytes(),
            .most_parts = band_items,
            .stages = chain.stages.count};
  for (const Stage& stage : chain.stages) call.cost += min(stage.call.cost, INT64_MAX / kMaxStages);
  return call;
}

// It is here so that a model without chains needs nothing of this file.
bool Machine::launch(Chain chain) {
  if (chain.layout.band_items == 0)
    chain.layout =
        lay_out_bands(chain, kUsualCacheBytes, signature_.has_fixed_arena() ? chain.layout.bytes() : INT64_MAX);
  chain.launcher = launcher_;
  return launch(call_of(chain));
}

}  // namespace ingot::cpu
