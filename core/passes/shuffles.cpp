// A convolution that reads all channels can take them in any order. So it reads them where they were made, and its
// weights take the shuffles on the way.
#include <algorithm>
#include <map>

#include "core/passes/passes.h"

namespace ingot {
namespace {

constexpr int64_t kChannelAxis = 3;
/// These two keep the time linear, and the concat short.
constexpr int kMostTraced = 256;
constexpr size_t kMostRuns = 32;

/// Channels that lie side by side in `source`, from `start` on. `places` says where the reader has each.
struct ChannelRun {
  Val source;
  int64_t start;
  Ints places;
};

/// For each channel of a value that is read, its place at the reader.
using Places = std::map<int64_t, int64_t>;

/// The number of groups that `x` interleaves, or 0 if it is no shuffle.
int64_t shuffled_groups(Val x) {
  if (!x.is(op::reshape) || !x.operand(0).is(op::transpose)) return 0;
  const Val turned = x.operand(0);
  const bool keeps_pixels = turned.node().ints("perm") == Ints{0, 1, 2, 4, 3} &&
                            std::equal(x.shape().begin(), x.shape().end() - 1, turned.shape().begin());
  return keeps_pixels && turned.dim(4).is_static() ? turned.dim(4).value() : 0;
}

/// Whether `x` is a slice or a concat of channels that are known when compiling.
bool selects_channels(Val x) {
  if ((!x.is(op::slice) && !x.is(op::concat)) || x.node().integer("axis") != kChannelAxis) return false;
  return std::ranges::all_of(x.operands(), [](Val each) { return each.dim(kChannelAxis).is_static(); }) &&
         (x.is(op::concat) || x.node().dims("start")[0].is_static());
}

class ChannelTracer {
 public:
  std::vector<ChannelRun> runs;
  bool met_shuffle = false;

  void trace(Val x, const Places& places) {
    if (places.empty()) return;
    if (++traced_ > kMostTraced) return add_runs(x, places);
    if (const int64_t groups = shuffled_groups(x); groups > 0) {
      met_shuffle = true;
      const int64_t width = x.dim(kChannelAxis).value() / groups;
      const Val grouped = x.operand(0).operand(0);
      trace(reshape(grouped.is(op::reshape) ? grouped.operand(0) : grouped, x.shape()),
            moved(places, [&](int64_t channel) { return channel % groups * width + channel / groups; }));
    } else if (!selects_channels(x)) {
      add_runs(x, places);
    } else if (x.is(op::concat)) {
      trace_parts(x, places);
    } else {
      const int64_t start = x.node().dims("start")[0].value();
      const int64_t step = x.node().integer("step");
      trace(x.operand(0), moved(places, [&](int64_t channel) { return start + channel * step; }));
    }
  }

 private:
  static Places moved(const Places& places, const std::function<int64_t(int64_t)>& source_of) {
    Places result;
    for (const auto& [channel, place] : places) result[source_of(channel)] = place;
    return result;
  }

  void trace_parts(Val whole, const Places& places) {
    int64_t start = 0;
    for (const Val part : whole.operands()) {
      const int64_t end = start + part.dim(kChannelAxis).value();
      trace(part, moved({places.lower_bound(start), places.lower_bound(end)},
                        [&](int64_t channel) { return channel - start; }));
      start = end;
    }
  }

  void add_runs(Val source, const Places& places) {
    int64_t next = -1;
    for (const auto& [channel, place] : places) {
      if (channel != next) runs.push_back({source, channel, {}});
      runs.back().places.push_back(place);
      next = channel + 1;
    }
  }

  int traced_ = 0;
};

/// A value with its channels in another order. `places` has the old place of each.
struct Reordered {
  Val value;
  Ints places;
};

Val in_order(Val constant, const Ints& places, int64_t axis) {
  return gather(constant, constant.builder().constant(Tensor::of_integers(DType::i64, {std::ssize(places)}, places)),
                axis);
}

Reordered without_shuffles(Val x) {
  if (shuffled_groups(x) == 0 && !selects_channels(x)) return {};
  Places all;
  for (int64_t channel = 0; channel < x.dim(kChannelAxis).value(); ++channel) all[channel] = channel;
  ChannelTracer tracer;
  tracer.trace(x, all);
  if (!tracer.met_shuffle || tracer.runs.size() > kMostRuns) return {};
  Vals parts;
  Ints places;
  for (const ChannelRun& run : tracer.runs) {
    parts.push_back(slice(run.source, kChannelAxis, run.start, std::ssize(run.places)));
    places.insert(places.end(), run.places.begin(), run.places.end());
  }
  return {concat(parts, kChannelAxis), places};
}

/// Depthwise convolutions and activations treat each channel alone, so they pass any order on.
Reordered in_any_order(Val x, int most_steps = 8) {
  const bool is_depthwise =
      x.is(op::conv) && x.operand(1).dim(kChannelAxis) == 1 && x.dim(kChannelAxis) == x.node().integer("groups");
  if (!is_depthwise && !is_kind(x, OpKind::elementwise)) return without_shuffles(x);
  Vals operands = x.operands();
  const auto is_constant = [](Val each) { return each.is(op::constant); };
  if (most_steps == 0 || !x.has_one_use() || operands[0].rank() != x.rank() || operands[0].dim(-1) != x.dim(-1) ||
      !std::all_of(operands.begin() + 1, operands.end(), is_constant))
    return {};
  const auto [input, places] = in_any_order(operands[0], most_steps - 1);
  if (!input) return {};
  for (Val& constant : std::span(operands).subspan(1)) {
    const int64_t axis = is_depthwise ? 0 : constant.rank() - 1;
    if (constant.count() != 1 && constant.dim(axis) != 1) constant = in_order(constant, places, axis);
  }
  operands[0] = input;
  return {with_operands(x, operands), places};
}

Val shuffle_into_weights(Val x) {
  if (!x.is(op::conv) || x.node().integer("groups") != 1 || !x.operand(1).is(op::constant)) return {};
  const auto [input, places] = in_any_order(x.operand(0));
  if (!input) return {};
  Vals operands = x.operands();
  operands[0] = input;
  operands[1] = in_order(operands[1], places, kChannelAxis);
  return with_operands(x, operands);
}

}  // namespace

Rule shuffle_rule() { return {"shuffle-into-weights", shuffle_into_weights}; }

}  // namespace ingot
