// Synthetic samples, for when the user gives none.
#include <algorithm>
#include <cmath>
#include <random>

#include "core/ops/language.h"
#include "core/quant/samples.h"

namespace ingot::quant {
namespace {

constexpr int64_t kSyntheticSamples = 8;
/// No synthetic float is larger.
constexpr double kSyntheticReach = 3.4;

/// How many rows the smallest table has that `input` indexes, or 0.
int64_t table_rows(const Graph& graph, const Value& input) {
  int64_t rows = 0;
  for_each_node(graph, [&](const Node& node) {
    if (!node.is(op::gather) && !node.is(op::block_gather)) return;
    const Value* indices = node.inputs[1];
    while (produced_by(indices, op::cast) != nullptr || produced_by(indices, op::reshape) != nullptr) {
      indices = indices->producer->inputs[0];
    }
    if (indices != &input) return;
    const int64_t axis = node.is(op::gather) ? node.integer("axis") : 0;
    const int64_t extent = node.input_type(0).shape[axis].bounds().min;
    rows = rows == 0 ? extent : std::min(rows, extent);
  });
  return rows;
}

/// Floats are roughly Gaussian noise on a piecewise constant level, like a picture or a signal. Integers are indices or
/// bytes, or else mostly ones, like a mask.
Tensor synthetic_tensor(const Type& type, int64_t rows, std::mt19937_64& random) {
  const auto uniform = [&] { return std::ldexp(static_cast<double>(random() >> 11), -52) - 1; };
  Tensor tensor(type.dtype, to_ints(type.shape));
  double level = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (is_float(type.dtype)) {
      if (random() % 32 == 0 || i == 0) level = uniform();
      double sum = level;
      for (int term = 0; term < 3; ++term) sum += 0.8 * uniform();
      tensor.set_real(i, sum);
    } else {
      const uint64_t choices = rows > 0 ? rows : is_integer(type.dtype) && size_of(type.dtype) == 1 ? 256 : 0;
      tensor.set_integer(i, choices > 0 ? static_cast<int64_t>(random() % choices) : i == 0 || random() % 8 != 0);
    }
  }
  return tensor;
}

void spread_over(Tensor& tensor, const std::optional<Range>& range) {
  for (int64_t i = 0; range && i < tensor.count(); ++i)
    tensor.set_real(i, std::lerp(range->low, range->high, (tensor.real(i) / kSyntheticReach + 1) / 2));
}

}  // namespace

Samples synthetic_samples(const Module& module, const InputRanges& ranges) {
  const auto load = [program = module.program, ranges](int64_t index) {
    std::mt19937_64 random(index);
    Tensors sample;
    for (const Value& input : program->inputs) {
      const size_t place = sample.size();
      Tensor& tensor =
          sample.emplace_back(synthetic_tensor(fixed_type(input.type), table_rows(*program, input), random));
      if (place < ranges.size()) spread_over(tensor, ranges[place]);
    }
    return sample;
  };
  return {kSyntheticSamples, load, true};
}

}  // namespace ingot::quant
