#include "core/quant/sensitivity.h"

#include <array>

#include "core/ops/ops.h"
#include "core/passes/cloner.h"
#include "core/quant/parts.h"
#include "core/quant/streams.h"

namespace ingot::quant {
namespace {

/// A row of the last input holds a grid's steps per unit, its lowest and highest step, and its scale: 0 for no grid.
constexpr int64_t kGridNumbers = 4;

Module with_simulated_rounding(const Module& module, const std::unordered_map<const Value*, int64_t>& rows) {
  Cloner cloner(module);
  Builder& builder = cloner.builder();
  Vals inputs;
  for (const Value& input : module.program->inputs)
    inputs.push_back(builder.input(module.input_names[inputs.size()], input.type));
  const Val grids = builder.input("simulated grids", {DType::f32, {std::ssize(rows) * kGridNumbers}});
  const auto rounded = [&](const Value* value, Val x) {
    if (!rows.contains(value)) return x;
    const auto number = [&](int64_t index) {
      return cast(reshape(slice(grids, 0, rows.at(value) * kGridNumbers + index, 1), {}), x.dtype());
    };
    const Val scale = number(3);
    return select(less(0, scale), clamp(apply(op::round, x * number(0)), number(1), number(2)) * scale, x);
  };
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = rounded(&module.program->inputs[i], inputs[i]);
  cloner.walk(inputs, [&](const Node& node) {
    cloner.copy(node);
    for (const Value& output : node.outputs) cloner.bind(&output, rounded(&output, cloner[&output]));
  });
  return cloner.finish();
}

/// Sums for the plain numbers of one output, and for its shares.
struct Powers {
  std::array<double, 2> signal{}, noise{};

  void add(const Tensor& exact, const Tensor& found, const std::vector<bool>& shares) {
    if (exact.dtype() != DType::f32)
      return add(Tensor::of_reals(DType::f32, exact.shape(), exact.reals()),
                 Tensor::of_reals(DType::f32, found.shape(), found.reals()), shares);
    const auto* a = exact.data<float>();
    const auto* b = found.data<float>();
    for (int64_t i = 0, count = exact.count(); i < count; ++i) {
      if (!std::isfinite(a[i])) continue;
      // Between roots, small probabilities count too. Few samples have a close call, and these stand in for one.
      const bool is_share = shares[shares.size() > 1 ? i : 0];
      const float wanted = is_share ? std::sqrt(std::fabs(a[i])) : a[i];
      const double error = std::isfinite(b[i]) ? (is_share ? std::sqrt(std::fabs(b[i])) : b[i]) - wanted : wanted;
      signal[is_share ? 1 : 0] += double{wanted} * wanted;
      noise[is_share ? 1 : 0] += error * error;
    }
  }
};

}  // namespace

Sensitivity::Sensitivity(const Module& module, const std::vector<const Value*>& values, Samples samples,
                         const Host& host)
    : samples_(std::move(samples)) {
  for (const Value* value : values) rows_.emplace(value, rows_.size());
  run_ = host.make_runner(with_simulated_rounding(module, rows_));
  for (const Value* output : module.program->outputs) shares_.push_back(find_shares(module, output));
  exact_ = run({});
}

std::vector<Tensors> Sensitivity::run(const Grids& rounded) const {
  Tensor grids(DType::f32, {std::ssize(rows_) * kGridNumbers});
  for (const auto& [value, grid] : rounded) {
    const std::array<double, kGridNumbers> numbers{
        1 / grid.scale, static_cast<double>(lowest_integer(grid.dtype) - grid.zero_point),
        static_cast<double>(highest_integer(grid.dtype) - grid.zero_point), grid.scale};
    for (int64_t i = 0; i < kGridNumbers; ++i) grids.set_real(rows_.at(value) * kGridNumbers + i, numbers[i]);
  }
  StreamRunner stream(run_, samples_);
  std::vector<Tensors> results;
  for (int64_t index = 0; index < samples_.count; ++index) {
    Tensors sample = samples_.load(index);
    sample.push_back(grids);
    results.push_back(stream(index, sample));
  }
  return results;
}

double Sensitivity::noise(const Grids& rounded) const {
  const std::vector<Tensors> found = run(rounded);
  double total = 0;
  for (size_t output = 0; output < shares_.size(); ++output) {
    if (is_fed_back(samples_, output)) continue;
    Powers powers;
    for (size_t index = 0; index < found.size(); ++index)
      powers.add(exact_[index][output], found[index][output], shares_[output]);
    for (const size_t kind : {0, 1}) total += powers.signal[kind] > 0 ? powers.noise[kind] / powers.signal[kind] : 0;
  }
  return total;
}

}  // namespace ingot::quant
