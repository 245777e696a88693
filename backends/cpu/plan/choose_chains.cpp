#include "backends/cpu/plan/choose_chains.h"

#include <algorithm>
#include <optional>

#include "backends/cpu/plan/chains.h"
#include "backends/cpu/plan/cost.h"
#include "backends/cpu/plan/sized_chain.h"

namespace ingot::cpu {
namespace {

/// What a tensor costs, beyond the same work in the core's own cache, when it is written and read through a shared one.
constexpr double kCyclesPerFarByte = 1.0 / 12;
constexpr double kCyclesPerStageAndBand = 500;
/// Chains are chosen for about this many threads, each of which computes the overlap of its first band.
constexpr double kThreads = 4;
constexpr int64_t kLeastBands = 4;

double as_real(int64_t size) { return static_cast<double>(size); }

bool differ(std::span<const Instruction> calls, const Ints& sizes, const Ints& others) {
  return std::ranges::any_of(calls, [&](const Instruction& call) {
    return std::ranges::any_of(stage_slots(call), [&](Slot slot) { return sizes[slot] != others[slot]; });
  });
}

struct Candidate {
  ChosenChain chain;
  double saved_cycles;
};

class ChainChooser {
 public:
  ChainChooser(const Plan& plan, const Ints& sizes, int64_t cache_bytes)
      : plan_(plan), sizes_(sizes), cache_bytes_(cache_bytes), is_target_(jump_targets(plan)) {}

  /// best[end] is the most that chains among the first `end` instructions save.
  [[nodiscard]] std::vector<ChosenChain> choose() const {
    const int64_t count = std::ssize(plan_.instructions);
    std::vector<double> best(count + 1);
    std::map<int64_t, ChosenChain> ending_at;
    for (int64_t end = 1; end <= count; ++end) {
      best[end] = best[end - 1];
      for (int64_t first = end - 2; first >= max(end - kMaxStages, 0) && may_be_inner_stage(first, end); --first) {
        const std::optional<Candidate> found = candidate(first, end);
        if (!found || best[first] + found->saved_cycles <= best[end]) continue;
        best[end] = best[first] + found->saved_cycles;
        ending_at[end] = found->chain;
      }
    }
    std::vector<ChosenChain> chains;
    for (int64_t end = count; end > 0;) {
      const auto found = ending_at.find(end);
      end = found == ending_at.end() ? end - 1 : chains.emplace_back(found->second).first;
    }
    std::ranges::reverse(chains);
    for (ChosenChain& chain : chains) {
      const auto calls = std::span(plan_.instructions).subspan(chain.first, chain.stages);
      if (!is_fixed(calls)) chain.layout = plan_.has_fixed_arena() ? room_within_bounds(calls, chain) : BandLayout();
    }
    return chains;
  }

 private:
  [[nodiscard]] bool may_be_inner_stage(int64_t index, int64_t end) const {
    const int64_t written = written_buffer(plan_.instructions[index]);
    if (written == kNoBuffer || is_target_[index + 1]) return false;
    const Buffer& buffer = plan_.buffers[written];
    return buffer.last < end && (buffer.grows || buffer.bytes >= cache_bytes_ / 16);
  }

  [[nodiscard]] bool is_fixed(std::span<const Instruction> calls) const {
    const auto is_constant = [&](Slot slot) { return plan_.sizes[slot].kind == Size::Kind::constant; };
    bool all = true;
    for (const Instruction& call : calls) {
      all &= std::ranges::all_of(stage_slots(call), is_constant);
      for_each_location(call, [&](const Location& location) { all &= is_constant(location.byte_offset); });
    }
    return all;
  }

  /// Beside a fixed arena, the windows' room must be known when compiling. A run narrows its bands to fit it. The
  /// narrowest bands need most where the sizes are largest, but for rounding and for images of a few pixels' width: so
  /// each size is also tried smaller.
  [[nodiscard]] BandLayout room_within_bounds(std::span<const Instruction> calls, const ChosenChain& chosen) const {
    BandLayout most = chosen.layout;
    for (const SymbolInfo& symbol : plan_.symbols) {
      Ints sizes = sizes_;
      for (int64_t less = symbol.max - symbol.min; less > 0; less /= 2) {
        sizes[symbol.slot] = symbol.min + less - 1;
        evaluate_sizes(plan_, sizes.data());
        if (!differ(calls, sizes, sizes_)) continue;
        const SizedChain sized(calls, chosen.windows, sizes, cache_bytes_);
        if (sized.chain() != nullptr && sized.chain()->layout.bytes() > most.bytes()) most = sized.chain()->layout;
      }
    }
    most.band_items = 0;
    for (int64_t& room : most.window_bytes) room = round_up(room + room / 2, kScratchAlignment);
    return most;
  }

  [[nodiscard]] std::optional<Candidate> candidate(int64_t first, int64_t end) const {
    const auto calls = std::span(plan_.instructions).subspan(first, end - first);
    Ints windows;
    for (const Instruction& call : calls.first(calls.size() - 1)) {
      const int64_t buffer = written_buffer(call);
      if (plan_.buffers[buffer].first < first) return std::nullopt;
      if (std::ranges::count(windows, buffer) == 0) windows.push_back(buffer);
    }
    if (!is_valid_chain(calls, windows)) return std::nullopt;

    const SizedChain sized(calls, windows, sizes_, cache_bytes_);
    const Chain* chain = sized.chain();
    if (chain == nullptr) return std::nullopt;
    return Candidate{{first, end - first, windows, chain->layout},
                     saved_cycles(*chain, calls) - sized.overlap_cycles() * kThreads};
  }

  [[nodiscard]] double saved_cycles(const Chain& chain, std::span<const Instruction> calls) const {
    const Call call = call_of(chain);
    const int64_t items = chain.stages[chain.stages.count - 1].call.items;
    if (call.items < kLeastBands) return 0;

    const double cache = as_real(cache_bytes_);
    double held = as_real(call.scratch_bytes);
    // The weights that would stay in the cache if their stage ran alone.
    double near_weights = 0;
    for (int64_t stage = 0; stage < chain.stages.count; ++stage) {
      const double bytes = cost_of(plan_, calls[stage], sizes_).weight_bytes;
      held += bytes;
      if (bytes + as_real(chain.stages[stage].call.scratch_bytes) < cache * 3 / 4) near_weights += bytes;
    }
    const Band whole = band_of(chain, 0, items);
    double saved = 0;
    for (int64_t window = 0; window < chain.stages.count; ++window) {
      const int64_t bytes = whole.high[window] - whole.low[window];
      const int64_t room = chain.layout.window_bytes[window];
      if (room > 0 && room > bytes / 2) return 0;
      // A tensor of up to half the cache would have stayed there. Bands that overflow it are still near.
      saved += std::max(as_real(bytes) - cache / 2, 0.0) * kCyclesPerFarByte * (held > cache ? 0.85 : 1);
      // The largest tensors set the size of the arena, so they count more.
      saved += std::max(as_real(bytes) - cache * 2, 0.0) * kCyclesPerFarByte * 2;
    }
    if (held > cache) saved -= near_weights * as_real(call.items) * kCyclesPerFarByte / 4;
    return saved - kCyclesPerStageAndBand * as_real(call.items * call.stages) * cache / kUsualCacheBytes;
  }

  const Plan& plan_;
  const Ints& sizes_;
  int64_t cache_bytes_;
  std::vector<bool> is_target_;
};

}  // namespace

std::vector<ChosenChain> choose_chains(const Plan& plan, const Ints& sizes, int64_t cache_bytes) {
  return ChainChooser(plan, sizes, cache_bytes).choose();
}

}  // namespace ingot::cpu
